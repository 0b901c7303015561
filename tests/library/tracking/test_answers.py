import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from prov.model import ProvDerivation, ProvDocument, ProvGeneration, ProvInvalidation, ProvUsage

from headwater._compat.pandas import array_at
from headwater.project.errors import UsageError
from headwater.tracking import provenance, track
from headwater.tracking.prov import Prov
from headwater.tracking.sessions import current


@pytest.fixture
def asked():
    df = track(pd.DataFrame({"price <€>": [np.nan, *range(1, 50)], "units": range(50)}), "my orders")
    df = df[df.units != 7]
    df["price <€>"] = df["price <€>"].fillna(df["price <€>"].mean())
    df["total"] = df["price <€>"] * df.units
    return provenance(df.drop(columns="units"))


def loaded(document):
    return ProvDocument.deserialize(content=json.dumps(document, allow_nan=False), format="json")


def pairs(document, kind):
    return {tuple(end.localpart for end in record.args[:2]) for record in document.get_records(kind)}


def test_a_large_answer_is_counted_and_paged(asked):
    answer = asked.why(0, "total")
    assert (answer.total, len(answer.page(5)), len(answer.page(6))) == (99, 19, 0)
    assert [item for number in range(1, 6) for item in answer.page(number)] == list(answer)
    assert (answer[49][:4], answer[-1][:4]) == (
        ("my orders", 0, "units", ""),
        ("my orders", 49, "units", "decided"),
    )
    assert repr(answer).splitlines()[-1] == "1 to 20 of 99. Next: .page(2)"
    assert "price &lt;€&gt;" in answer._repr_html_()


def test_every_answer_can_be_shown_and_exported(asked):
    cell = (0, "total")
    answers = [
        *(asked.operations(), asked.why(*cell), asked.how(*cell), asked.invalidations()),
        *(asked.column_operations("units"), asked.record_operations(0), asked.item_operations(*cell)),
        *(
            asked.column_invalidation("units"),
            asked.record_invalidation(7),
            asked.item_invalidation(7, "units"),
        ),
        *(asked.item_history(*cell), asked.record_history(0)),
        *(asked.feature_spread("price <€>"), asked.dataset_spread()),
    ]
    for answer in answers:
        assert repr(answer).startswith(f"{answer.title}: {answer.total}\n")
        assert len(answer.to_frame()) == answer.total
        assert len(loaded(answer.to_prov()).get_records()) > 1


def test_prov_says_how_a_cell_was_made(asked):
    document = loaded(asked.how(1, "total").to_prov())
    total, units = "frame/3/column/total/row/1", "frame/my%20orders/column/units/row/1"
    price = "frame/my%20orders/column/price%20%3C%E2%82%AC%3E/row/1"
    assert pairs(document, ProvDerivation) == {(total, units), (total, price)}
    assert pairs(document, ProvUsage) == {("operation/3", units), ("operation/3", price)}
    assert pairs(document, ProvGeneration) == {(total, "operation/3")}
    removal = loaded(asked.record_invalidation(7).to_prov())
    assert pairs(removal, ProvInvalidation) == {("frame/my%20orders/row/7", "operation/1")}


def test_prov_takes_any_text_as_an_id_and_says_nothing_twice():
    prov = Prov()
    prov.entity('a: "b"\n', id=float("nan"))
    for _ in range(2):
        prov.used("ü #1", 'a: "b"\n')
    assert len(loaded(prov.document()).get_records()) == 3


@pytest.mark.parametrize(
    ("ask", "message"),
    [
        (lambda asked: asked.why(0, "totl"), "Did you mean 'total'"),
        (lambda asked: asked.why("first", "total"), "Give a position"),
        (lambda asked: asked.why(49, "total"), "no row 49 among 49"),
        (lambda asked: asked.why(0, "units", of="orders"), "one of: 'my orders'"),
        (lambda _: provenance(pd.DataFrame()), "not tracked"),
        (
            lambda _: provenance(track(pd.DataFrame({"a": [1]}), spreads=False)).dataset_spread(),
            "spreads=False",
        ),
    ],
)
def test_a_mistake_is_explained(asked, ask, message):
    with pytest.raises(UsageError, match=message):
        ask(asked)


def test_the_internals_of_pandas_are_where_the_tracker_expects_them():
    df = track(pd.DataFrame({"a": [1, 2]}))
    df["b"] = df.a + 1
    assert not current().values
    untracked = pd.DataFrame(df)
    assert current().values
    assert (list(array_at(untracked, 1)), list(array_at(untracked.a, 0))) == ([2, 3], [1, 2])


def test_reading_stored_provenance_does_not_load_pandas():
    code = "import sys, headwater.tracking.storing, headwater.tracking.prov; print('pandas' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "False\n"


def test_the_manual(capsys):
    text, scope = Path(__file__).parents[3].joinpath("docs/tracker.md").read_text(), {}
    examples = re.findall(r"```python\n(.*?)```\n\n```text\n(.*?)```", text, re.DOTALL)
    assert len(examples) == text.count("```python")
    for code, printed in examples:
        exec(code, scope)
        assert capsys.readouterr().out == printed
