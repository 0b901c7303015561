import json
import random
from collections import Counter
from dataclasses import astuple

import pytest

from headwater.project.errors import UsageError
from tests.library.lake.watching import listed_files
from tests.library.workspace import daily, day, expect

ORDERS = "{{ source('raw', 'orders') }}"


def totals(diff):
    return diff.counts.added, diff.counts.removed, diff.counts.changed


@pytest.fixture
def corrected(shop):
    """Release 2 corrects the second of three days, and adds a fourth. Every day has an order 1."""
    shop.source(key=["id"])
    for n in (1, 2, 3):
        shop.deliver(n, (1, 10), (2, 20), (3, 30))
    shop.run(1, 3)
    shop.deliver(2, (4, 40), (2, 21), (1, 10))
    shop.deliver(4, (1, 10))
    shop.run(1, 4)
    return shop


def test_rows_by_key(corrected):
    diff = corrected.project.diff("raw.orders", 1, 2)
    assert (diff.key, diff.key_from, diff.schema) == (("_day", "id"), "the contract", ())
    assert (totals(diff), diff.counts.columns) == ((2, 1, 1), {"amount": 1})
    assert astuple(diff.samples.changed[0]) == ({"_day": day(2), "id": 2}, {"amount": 20}, {"amount": 21})
    assert [tuple(row.values()) for row in diff.rows.to_arrow().to_pylist()] == [
        ("before", 2, 20, day(2)),
        ("after", 2, 21, day(2)),
        ("removed", 3, 30, day(2)),
        ("added", 4, 40, day(2)),
        ("added", 1, 10, day(4)),
    ]
    assert totals(corrected.project.diff("raw.orders", 2, 1)) == (1, 2, 1)
    assert totals(corrected.project.diff("raw.orders", 1, key="AMOUNT")) == (3, 2, 0)


def test_it_reads_only_the_days_that_differ(corrected, monkeypatch):
    listed = listed_files(monkeypatch)
    assert corrected.project.diff("raw.orders", 1, 2).days == (day(2), day(4))
    assert sorted(path.split("_day=")[1][:10] for path in listed) == [
        "2024-01-02",
        "2024-01-02",
        "2024-01-04",
    ]
    corrected.project.rollback(1)
    listed.clear()
    assert (totals(corrected.project.diff("raw.orders", 1, 3)), listed) == ((0, 0, 0), set())


def test_the_command(corrected, tmp_path):
    shown = corrected.cli("diff", "raw.orders", 1, 2, "--out", tmp_path / "all.csv").stdout
    assert "Rows: 2 added, 1 removed, 1 changed" in shown
    assert "2024-01-02   2  amount      20     21" in shown
    assert len((tmp_path / "all.csv").read_text().splitlines()) == 6
    document = json.loads(corrected.cli("diff", "raw.orders", 1, "latest", "--json").stdout)
    assert (document["changed"], document["samples"]["removed"][0]["id"]) == (1, 3)
    assert "No row differs" in corrected.cli("diff", "raw.orders", 2, 2).stdout
    for arguments, hint in ((("raw.order", 1), "'raw.orders'"), (("raw.orders", 1, "--key", "idd"), "'id'")):
        done = corrected.cli("diff", *arguments)
        assert (done.exit_code, f"Did you mean {hint}" in done.stderr) == (2, True)


def test_a_merge_reads_no_file_that_both_sides_have(shop, monkeypatch):
    shop.source(load="merge", key=["id"])
    for n in range(1, 7):
        shop.deliver(n, (n, n), (10 * n, 0))
    shop.run(1, 6)
    shop.deliver(7, (6, 7), (60, 0))
    shop.run(7)
    assert shop.project.maintain().compacted
    listed = listed_files(monkeypatch)
    diff = shop.project.diff("raw.orders", 1, 2)
    assert (diff.key, totals(diff), diff.counts.columns, len(listed)) == (
        ("id",),
        (0, 0, 1),
        {"amount": 1},
        2,
    )
    listed.clear()
    assert (totals(shop.project.diff("raw.orders", 2, 3)), listed) == ((0, 0, 0), set())
    assert totals(shop.project.diff("raw.orders", 1, 3)) == (0, 0, 1)


def test_schema_changes(shop):
    shop.source(columns={"id": "integer", "amount": "bigint", "note": "text", "code": "bigint"}, key=["id"])
    shop.deliver(1, (1, 5, "a", 7), (2, 6, "b", 8), header="id,amount,note,code")
    shop.run(1)
    total = {"type": "bigint", "aliases": ["amount"]}
    shop.source(columns={"id": "bigint", "total": total, "code": "text", "zip": "text"}, key=["id"])
    shop.deliver(1, (1, 5, 7, "x"), (2, 9, 8, "y"), header="id,total,code,zip")
    shop.run(1)
    diff = shop.project.diff("raw.orders", 1, 2)
    assert list(map(astuple, diff.schema)) == [
        ("dropped", "note", "VARCHAR", None),
        ("added", "zip", None, "VARCHAR"),
        ("renamed", "total", "amount", "total"),
        ("retyped", "id", "INTEGER", "BIGINT"),
        ("retyped", "code", "BIGINT", "VARCHAR"),
    ]
    assert (totals(diff), diff.counts.columns) == ((0, 0, 1), {"total": 1})
    assert "Column renamed: amount -> total" in shop.cli("diff", "raw.orders", 1, 2).stdout


def test_a_column_dropped_and_added_again_is_another_column(shop):
    for n, names in enumerate((("id", "amount"), ("id",), ("id", "amount")), 1):
        shop.source(columns=dict.fromkeys(names, "bigint"))
        shop.deliver(n, (n, n))
        shop.run(n)
    changes = shop.project.diff("raw.orders", 1, 3).schema
    assert [(change.kind, change.column) for change in changes] == [
        ("dropped", "amount"),
        ("added", "amount"),
    ]


def test_a_table_that_is_built_afresh_is_matched_by_name(shop):
    shop.source()
    shop.deliver(1, (1, 5))
    shop.run(1)
    shop.source(columns={"amount": "bigint", "id": "bigint"}, load="merge", key=["id"])
    shop.run(1)
    diff = shop.project.diff("raw.orders", 1, 2)
    assert (diff.schema, totals(diff), diff.days) == ((), (0, 0, 0), None)


@pytest.mark.slow
def test_repeated_and_null_keys_agree_with_a_model(shop):
    shop.source()
    choose, versions = random.Random(7).choice, []
    for _ in range(4):
        rows = [(choose([None, *range(12)]), choose([None, 1, 2])) for _ in range(14)]
        shop.deliver(
            1,
            *(",".join("" if v is None else str(v) for v in row) + ",x" for row in rows),
            header="id,amount,x",
        )
        shop.run(1, force=True)
        versions.append(Counter(rows))
    for a, b in ((1, 2), (2, 3), (4, 1), (3, 4)):
        gone, come = versions[a - 1] - versions[b - 1], versions[b - 1] - versions[a - 1]
        old, new = (Counter(key for key, _ in side.elements()) for side in (gone, come))
        changed = sum(old[key] == new[key] == 1 for key in old)
        diff = shop.project.diff("raw.orders", a, b, key="id")
        assert totals(diff) == (come.total() - changed, gone.total() - changed, changed)
        assert diff.counts.repeated_keys == len(old & new) - changed
        whole = shop.project.diff("raw.orders", a, b)
        assert (whole.key, totals(whole)) == ((), (come.total(), gone.total(), 0))
        assert whole.rows.to_arrow().num_rows == come.total() + gone.total()


@pytest.mark.slow
def test_models_and_views(shop, monkeypatch):
    shop.source()
    awkward = "'nan'::double as n, [{'a': amount}] as change, map {'k': null::int} as \"it's\""
    shop.model("marts.tested", f"select id, {awkward} from {ORDERS}")
    shop.dbt_tests("tested", id=["not_null", "unique"])
    shop.model(
        "marts.merged",
        f"{{{{ config(materialized='incremental', unique_key=['id']) }}}} select id, amount from {ORDERS}",
    )
    shop.model("marts.suited", f"{daily()} select _day, id, amount from {ORDERS}")
    shop.suite("marts.suited", expect("column_values_to_be_unique", column="id"))
    shop.model("staging.by_day", f"{{{{ config(materialized='view', event_time='_day') }}}} from {ORDERS}")
    shop.model(
        "staging.total", f"{{{{ config(materialized='view') }}}} select sum(amount) as amount from {ORDERS}"
    )
    shop.deliver(1, (1, 10))
    shop.deliver(2, (2, 20), (3, 30))
    shop.run(1, 2)
    shop.deliver(2, (2, 21), (3, 30))
    shop.run(2)
    shop.model("marts.later", f"select id from {ORDERS}")
    shop.run(2)
    diff = shop.project.diff
    for table, origin, column in (
        ("marts.tested", "a dbt test", "change"),
        ("marts.merged", "dbt's unique_key", "amount"),
        ("marts.suited", "the suite", "amount"),
    ):
        found = diff(table, 1, 2)
        assert (found.key_from, totals(found), found.counts.columns) == (origin, (0, 0, 1), {column: 1})
    by_day = diff("staging.by_day", 1, 2, key="id")
    assert (by_day.days, totals(by_day)) == ((day(2),), (0, 0, 1))
    assert diff("staging.total", 1, 2).samples.added == ({"amount": 61},)
    assert [(d.missing_from, totals(d)) for d in (diff("marts.later", 1, 3), diff("marts.later", 3, 1))] == [
        (1, (3, 0, 0)),
        (1, (0, 3, 0)),
    ]
    with pytest.raises(UsageError, match="Neither release 1 nor 2"):
        diff("marts.later", 1, 2)
    listed = listed_files(monkeypatch)
    assert (totals(diff("staging.total", 2, 3)), listed) == ((0, 0, 0), set())


@pytest.mark.slow
def test_a_view_that_looks_back_and_a_snapshot(shop):
    shop.source()
    config = "{{ config(materialized='view', event_time='_day', meta={'lookback_days': 1}) }}"
    shop.model(
        "staging.before", f"{config} select _day, lag(amount) over (order by _day) as amount from {ORDERS}"
    )
    shop.write(
        "dbt_project/snapshots/history.sql",
        "{% snapshot history %} {{ config(schema='snapshots', unique_key='id', strategy='check', check_cols='all') }}"
        f"select id, arg_max(amount, _day) as amount from {ORDERS} group by id {{% endsnapshot %}}",
    )
    shop.deliver(1, (1, 10))
    shop.deliver(2, (1, 20))
    shop.run(1, 2)
    shop.deliver(1, (1, 11))
    shop.run(1)
    view = shop.project.diff("staging.before", 1, 2, key="_day")
    assert astuple(view.samples.changed[0]) == ({"_day": day(2)}, {"amount": 10}, {"amount": 11})
    snapshot = shop.project.diff("snapshots.history", 1, 2)
    assert (snapshot.key, snapshot.counts.columns) == (("dbt_scd_id",), {"amount": 1})
