"""What people write. Each case gives plain pandas' result, and the right input cells behind a cell."""

import copy
import pickle
from textwrap import dedent

import numpy as np
import pandas as pd
import pytest
from pandas import concat as imported_early

from headwater.tracking import provenance, track

# The code, a row and column of the frame `df` that it leaves, and the input cells behind that one.
# "a1" is column a of row 1, "a*" all of column a, and a final "?" marks a superset.
# Those after a "/" only decided which cells were used.
CASES = [
    ("df = df.dropna()", 1, "a", "a2"),
    ("df.dropna(inplace=True); df.reset_index(drop=True, inplace=True)", 1, "b", "b2"),
    ("df['x'] = df.a + df.b", 2, "x", "a2 b2"),
    ("df.a += df.b", 2, "a", "a2 b2"),
    ("df.loc[df.b > 15, 'a'] = df.b * 2", 2, "a", "b2"),
    ("df.loc[df.b > 15, 'a'] = 0", 0, "a", "a0 / b0"),
    ("df.loc[df.b > 15, ['a', 'b']] = 0", 2, "a", "b2"),
    ("df.loc[df.b > 15, 'x'] = df.a[df.b > 15].to_numpy()", 2, "x", "a2 b2 / b0"),
    ("df.iloc[0, 1] = df.iloc[3, 1]", 0, "b", "b3"),
    ("df.at[0, 'a'] = df.at[2, 'a']", 0, "a", "a2"),
    ("df.loc[len(df)] = [df.a.max(), 5, 'p', 'new']", 4, "a", "a*"),
    ("df.loc[len(df)] = [df.a.max(), 5, 'p', 'new']", 4, "b", ""),
    ("df.loc[len(df)] = df.iloc[2]", 4, "s", "s2"),
    ("df['a'] = df.a.fillna(df.a.mean())", 1, "a", "a*"),
    ("df['a'] = df.a.fillna(df.b)", 1, "a", "a1 b1"),
    ("df = df.fillna(df.mean(numeric_only=True))", 1, "a", "a*"),
    ("df[['a', 'b']] = df[['a', 'b']].fillna(0)", 2, "a", "a2"),
    ("df['a'] = df.a.fillna(df.a.mode()[0])", 1, "a", "a*"),
    ("df['a'] = df.a.fillna(df.groupby('k').a.transform('mean'))", 1, "a", "a1 a3 / k1 k3"),
    ("df = df.ffill()", 1, "a", "a0 a1"),
    ("df['a'] = df.a.interpolate()", 1, "a", "a0 a1 a2"),
    ("df['x'] = (df.b - df.b.mean()) / df.a.std()", 0, "x", "a* b*"),
    ("df = df[['a', 'b']] - df[['a', 'b']].mean()", 0, "b", "b*"),
    ("df = df[['a', 'b']].div(df.b, axis=0)", 2, "a", "a2 b2"),
    ("df = df.replace({'k': {'p': 'z'}}).astype({'b': float})", 2, "k", "k2"),
    ("df['x'] = df.k.map({'p': 1}).astype('Int64')", 2, "x", "k2"),
    ("df['x'] = df.k.map(df.groupby('k').b.sum())", 2, "x", "k2 b0 b2 / k0"),
    ("df['x'] = df.k.map(df.k.value_counts())", 2, "x", "k0 k2"),
    ("df['x'] = df.b.apply(lambda v: v + 1)", 2, "x", "b2"),
    ("df['x'] = df.apply(lambda row: row['a'] + row.b, axis=1)", 2, "x", "a2 b2"),
    ("df['x'] = df.apply(lambda row: len(str(list(row))), axis=1)", 2, "x", "a2 b2 k2 s2 ?"),
    ("df[['k', 's']] = df[['k', 's']].apply(lambda c: c.str.upper())", 2, "s", "s2"),
    ("df[['x', 'y']] = df.s.str.split('-', expand=True)", 2, "y", "s2"),
    ("df['x'] = df.s.str[0].str.cat(df.k)", 2, "x", "s2 k2"),
    ("df['x'] = pd.to_datetime(df.b, unit='D').dt.day", 2, "x", "b2"),
    ("df['x'] = pd.cut(df.b, [0, 15, 99])", 2, "x", "b2"),
    ("df['x'] = pd.qcut(df.b, 2, labels=False)", 2, "x", "b*"),
    ("df['x'] = df.k.astype('category').cat.codes", 2, "x", "k*"),
    ("df['x'] = np.log(df.b) + np.maximum(df.a, 2)", 2, "x", "a2 b2"),
    ("df['x'] = np.where(df.k == 'p', df.a, np.where(df.b > 1, 0, 1))", 2, "x", "a2 k2"),
    ("df['x'] = np.select([df.k == 'p', df.b > 1], [df.a, 5], 0)", 3, "x", "b3 k3"),
    ("df['x'] = df.a.where(df.k == 'p', df.b)", 3, "x", "b3 k3"),
    ("df['x'] = df.b.values", 3, "x", "b3"),
    ("df['x'] = df[['a', 'b']].sum(axis=1)", 3, "x", "a3 b3"),
    ("df['x'] = df.b.isin(df.a)", 3, "x", "a* b3"),
    ("df = df.assign(x=lambda d: d.a * 2, y=lambda d: d.x + d.b)", 3, "y", "a3 b3"),
    ("df = df.eval('x = a + b')", 3, "x", "a3 b3"),
    ("df.insert(0, 'x', df.pop('b'))", 3, "x", "b3"),
    ("df = df.rename(columns={'a': 'b', 'b': 'a'})", 3, "a", "b3"),
    ("df.columns = [c.upper() for c in df.columns]; del df['A']", 3, "B", "b3"),
    ("df = df.pipe(lambda d: d.sort_values('b', ascending=False)).head(2)", 1, "s", "s2"),
    ("df['x'] = df.b.sort_values(ascending=False)", 1, "x", "b1"),
    ("least = 25; df = df.query('b > @least')", 0, "s", "s2"),
    ("df = df.set_index('k').drop_duplicates().sort_index().reset_index()", 1, "k", "k2"),
    ("df = df.set_index('k').loc['q']", 1, "b", "b3"),
    ("df = df.set_index('k').query('b > 15').drop('p')", 1, "b", "b3"),
    ("df = df.sample(2, random_state=1)", 1, "b", "b2"),
    ("df = df.assign(s=df.s.str.split('-')).explode('s')", 3, "s", "s1"),
    ("df = pd.get_dummies(df)", 2, "k_q", "k2"),
    ("df = pd.get_dummies(df.rename(columns={'s': 'k_p'}), drop_first=True)", 2, "k_p_y-3", "s2"),
    ("df = pd.concat([df, pd.get_dummies(df.k, prefix='is')], axis=1)", 2, "is_p", "k2"),
    ("df = pd.concat([df[df.b > 25], df[df.b < 25]], ignore_index=True)", 2, "b", "b0"),
    ("df = pd.concat(part.head(1) for _, part in df.groupby('k'))", 1, "b", "b1"),
    ("df = pd.concat({'one': df, 'two': df})", 6, "b", "b2"),
    ("df = pd.merge(df, df, on='k')", 1, "b_y", "b2 / k0 k2"),
    ("df = df.merge(df[['a', 's']], how='cross')", 1, "s_y", "s1"),
    ("df = df[:1].merge(df[2:], on='b', how='outer', indicator=True)", 2, "b", "b3"),
    ("df = df.join(df.groupby('k').b.max().rename('x'), on='k')", 0, "x", "b0 b2 / k0 k2"),
    ("df = df[['a']].join(df[['b']][::-1])", 0, "b", "b0"),
    ("df = df.groupby('k').agg(x=('a', 'sum'), y=('b', 'max')).reset_index()", 1, "y", "b1 b3 / k1 k3"),
    ("df = df.groupby(['k']).agg({'a': ['min', 'max'], 'b': 'sum'})", 0, ("a", "max"), "a0 a2 / k0 k2"),
    ("df = df.groupby('k').size().reset_index(name='x')", 0, "x", "k0 k2"),
    ("df = df.groupby(df.b > 25)[['a', 'b']].mean()", 1, "a", "a2 a3 / b2 b3"),
    ("df = df.groupby('k', sort=False).tail(1)", 0, "b", "b2"),
    ("df['x'] = df.groupby('k').b.shift()", 2, "x", "b0 / k0 k2"),
    ("df['x'] = df.groupby('k').b.cumsum()", 1, "x", "b1 / k1"),
    ("df['x'] = df.groupby('k').b.transform(lambda g: g - g.min())", 1, "x", "b1 b3 / k1 k3 ?"),
    ("df['x'] = df.b.diff() + df.a.cumsum()", 2, "x", "a0 a1 a2 b1 b2"),
    ("df['x'] = df.b.rolling(3, center=True, min_periods=1).mean()", 0, "x", "b0 b1"),
    ("df['x'] = df.b.expanding().max()", 1, "x", "b0 b1"),
    ("df = copy.deepcopy(df)", 1, "b", "b1"),
    ("df['x'] = df.b * RATE; df.a.max(); df['y'] = df.x.map(RATES)", 1, "y", "b1"),
    ("df['x'] = np.minimum(df.a, df.b).between(df.a, df.b)", 2, "x", "a2 b2"),
    ("df['x'] = df.duplicated('k')", 2, "x", "k0 k2"),
    ("g = df.groupby('k'); df['b'] = g.a.shift(); df['k'] = 1; df['x'] = g.b.cumsum()", 2, "x", "a0 / k0 k2"),
    ("df = pd.concat([part.assign(x=key) for key, part in df.groupby('s')])", 2, "x", "s2"),
    ("df = df.drop(df[df.b < 15].index)", 0, "b", "b1 / b0 b2 b3"),
    ("s = df.b\nfor _ in range(40): s = s.where(s > 20, s + 1)\ndf['x'] = s", 1, "x", "b1"),
    (
        "df = df.assign(d=pd.to_datetime(df.b, unit='D')).resample('MS', on='d').a.sum().to_frame()",
        1,
        "a",
        "a3 / b3",
    ),
    ("df['x'] = df.rolling(2).b.sum()", 1, "x", "b0 b1"),
    ("df['x'] = df[df.k == 'p'].b.sum()", 0, "x", "b0 b2 / k0 k1 k2 k3"),
    ("df['x'] = df.sort_values('s').b.sum()", 0, "x", "b*"),
    ("df = df.sort_values('s'); df['x'] = df.b.shift()", 1, "x", "b0 / s0 s1 s2 s3"),
    (
        "top = df.groupby('k').b.sum().nlargest(1).index; df = df[df.k.isin(top)]",
        0,
        "s",
        "s1 / b0 b1 b2 b3 k0 k1 k2 k3",
    ),
    ("df.a.max(); df['x'] = df.b.rolling(2).sum().clip(0, 2) + 2", 1, "x", "b0 b1"),
    ("assert df.b.min() > 0\nfor c in 'ab':\n  if df[c].dtype == int: df[c] = df[c] * 2", 1, "b", "b1"),
    # What is not understood.
    ("df['x'] = df.b / len(df[df.a > 2])", 1, "x", "b1 / a0 a1 a2 a3 ?"),
    ("df['x'] = df.a.fillna(df.a[1:2].mean()).isna()", 1, "x", "a1 ?"),
    ("df = df[['k', 'b']]; g = df.groupby('k'); df['b'] += 1; df = g.sum()", 0, "b", "b* k* ?"),
    ("s = df.k.map({'p': 'yes', 'q': 'no'}).to_frame(); df['x'] = str(s.values[0, 0]) * 2", 0, "x", "k* ?"),
    ("df['x'] = df.b * (df.a.mean() * 2)", 1, "x", "a* b* k* s* ?"),
    ("df['x'] = df.b + int(df.a.max())", 1, "x", "a* b1 ?"),
    ("m = float(df.a.mean()) / 2; df['x'] = df.b.map(lambda v: v + m)", 1, "x", "a* b1 ?"),
    ("df['x'] = df.k.map(df.set_index('k').b.to_dict())", 1, "x", "b* k* ?"),
    ("df['x'] = df.b.to_numpy()[::-1]", 1, "x", "a* b* k* s* ?"),
    ("v = df.b.to_numpy(copy=True); v[1] = v[2]; df['x'] = v", 1, "x", "a* b* k* s* ?"),
    ("df['x'] = [v * 2 for v in df.b]", 1, "x", "b* ?"),
    ("df['x'] = original.b", 1, "x", "a* b* k* s* ?"),
    ("df['x'] = pd.DataFrame({'b': df.b}).b.sum().item()", 1, "x", "b* ?"),
    ("df['x'] = imported_early([df.a, df.b], axis=1).sum(axis=1)", 1, "x", "a* b* k* s* ?"),
    ("df = df[['k', 'b']].pivot_table(index='k', values='b')", 1, "b", "b* k* ?"),
    ("df = df[['a', 'b']].T", 1, 2, "a* b* ?"),
    ("df = df[['a', 'b']]; df.update(df.shift())", 1, "b", "a* b* ?"),
]


def frame():
    return pd.DataFrame(
        {"a": [1, np.nan, 3, 4], "b": [10, 20, 30, 40], "k": list("pqpq"), "s": ["w-1", "x-2", "y-3", "z-4"]}
    )


def outcome(code, data, start):
    scope = {"pd": pd, "np": np, "copy": copy, "imported_early": imported_early, "original": data}
    scope |= {"df": start(data), "RATE": 1.5, "RATES": {30.0: 1}}
    exec(dedent(code), scope)
    return scope["df"]


@pytest.mark.parametrize(("code", "row", "column", "behind"), CASES, ids=[case[0] for case in CASES])
def test_an_idiom(code, row, column, behind):
    data = frame()
    result = outcome(code, data, track)
    answer = provenance(result).why(row, column)
    cells = {
        (int(n), name)
        for name, at in behind.rstrip("?").replace("/", "").split()
        for n in at.replace("*", "0123")
    }
    assert ({(item.row, item.column) for item in answer}, bool(answer.doubt)) == (cells, "?" in behind), (
        answer
    )
    deciding = {f"{item.column}{item.row}" for item in answer if item.relation == "decided"}
    assert deciding >= set(behind.rstrip("?").partition("/")[2].split())
    pd.testing.assert_frame_equal(result, outcome(code, frame(), pd.DataFrame.copy))
    pd.testing.assert_frame_equal(data, frame())


def test_branches_do_not_change_each_other():
    trunk = track(frame())
    branch = trunk.copy()
    branch["b"] = branch.a
    assert [item.column for item in provenance(trunk).why(0, "b")] == ["b"]
    assert [item.column for item in provenance(branch).why(0, "b")] == ["a"]


def test_a_row_that_another_branch_keeps_is_not_removed():
    df = track(frame())
    both = pd.concat([df[df.b > 25], df[df.b < 15]])
    assert [(item.row, item.by.number) for item in provenance(both).invalidations() if not item.column] == [
        (1, 2)
    ]


def test_a_call_that_pandas_refuses_raises_its_error_and_changes_nothing():
    df = track(frame())
    with pytest.raises(ValueError, match="Length of values"):
        df["x"] = [1]
    assert provenance(df).operations().total == 0


def test_other_libraries_see_a_frame():
    import duckdb
    import pyarrow as pa

    df = track(frame())
    assert duckdb.from_df(df).fetchall() == duckdb.from_df(frame()).fetchall()
    assert pa.table(df).equals(pa.table(frame()))
    assert (repr(df), df.to_csv(), df._repr_html_()) == (
        repr(frame()),
        frame().to_csv(),
        frame()._repr_html_(),
    )
    pd.testing.assert_frame_equal(pickle.loads(pickle.dumps(df)), frame())
    pd.testing.assert_frame_equal(frame().merge(df, on="k"), frame().merge(frame(), on="k"))
