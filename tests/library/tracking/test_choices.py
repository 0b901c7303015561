"""`why` names the cells that decided which columns a total spans, or which item of a list a row got."""

import pytest

from headwater.tracking import provenance, session, track
from tests.library.tracking.test_perturbation import check, inputs

IDIOMS = """
df = df.sort_values('q'); df['x'] = range(len(df))
df = df.sort_values('q'); df['x'] = range(1, 7)
df = df.sort_values('q'); df.insert(0, 'x', range(6))
df = df[['p', 'n']].iloc[[0, 3, 5]].dropna(axis=1).sum(axis=1)
df = df[['p', 'n']].iloc[[0, 3, 5]].dropna(axis=1).apply(lambda row: row.sum(), axis=1)
df = pd.get_dummies(df.k, drop_first=True).sum(axis=1)
x = df[['p', 'q']]; df = x[x.columns[x.max() < 50]].sum(axis=1)
x = df[['p', 'q']]; df = x[[c for c in x if x[c].max() < 50]].sum(axis=1)
x = df[['p', 'q']]; df = x.drop(columns=[c for c in x if x[c].max() > 50]).sum(axis=1)
""".strip().splitlines()


@pytest.mark.slow
@pytest.mark.parametrize("idiom", IDIOMS)
def test_an_idiom(idiom):
    assert check(idiom)


def test_a_total_of_columns_that_are_written_out_stays_exact():
    with session():
        df = track(inputs()["df"], "df")
        assert float(df.n.mean()) > 0
        answer = provenance(df[["p", "q"]].sum(axis=1).to_frame("x")).why(0, "x")
    assert ({item[:3] for item in answer}, answer.doubt) == ({("df", 0, "p"), ("df", 0, "q")}, "")
