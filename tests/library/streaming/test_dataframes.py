"""Rows that are pushed from a dataframe arrive as they were, missing values included."""

from datetime import UTC, datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from headwater.project.errors import UsageError
from tests.library.workspace import day

COLUMNS = {
    "id": "bigint",
    "amount": "bigint",
    "note": "text",
    "label": "text",
    "seen": "timestamp",
    "sizes": {"type": "list", "items": "bigint"},
}
FRAME = pd.DataFrame(
    {
        "id": [1, 2],
        "amount": [5, np.nan],
        "note": ["nan", np.nan],
        "label": pd.array(["a", pd.NA], dtype="string"),
        "seen": pd.to_datetime(["2024-01-01 09:00", None]),
        "sizes": [np.array([1, 2]), None],
    }
)
FORMS = {
    "records": lambda: FRAME.to_dict("records"),
    "rows": lambda: (dict(row) for _, row in FRAME.iterrows()),
    "frame": lambda: FRAME,
    "indexed": lambda: FRAME.set_index("id"),
    "arrow": lambda: pa.table(FRAME),
    "text": lambda: FRAME.to_json(orient="records", lines=True, date_format="iso"),
}


@pytest.mark.parametrize("form", FORMS)
def test_missing_values_are_null(shop, form):
    shop.source(columns=COLUMNS, push=True)
    receipt = shop.project.push("orders", FORMS[form](), day=day(1))
    assert (receipt.accepted, receipt.rejected) == (2, ())
    assert shop.rows(f"select {', '.join(COLUMNS)} from live.orders") == [
        (1, 5, "nan", "a", datetime(2024, 1, 1, 9, tzinfo=UTC), [1, 2]),
        (2, None, None, None, None, None),
    ]


def test_one_dictionary_is_refused_and_leaves_nothing_in_quarantine(shop):
    shop.source(push=True)
    with pytest.raises(UsageError, match="a list of rows"):
        shop.project.push("orders", {"id": 1, "amount": 5}, day=day(1))
    assert shop.run(1).days[0].status == "waiting"
