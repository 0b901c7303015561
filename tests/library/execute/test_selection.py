"""`run --select`: what it picks, and that the lake stays right."""

import json
import subprocess
import sys

import pytest

from headwater.api.running import _selected
from headwater.project.errors import UsageError
from tests.library.workspace import at_most, daily, day, rebuilt, statuses

ORDERS = "{{ source('raw', 'orders') }}"


def states(result):
    return [outcome.status for outcome in result.days]


def picks(workspace, *selections):
    with workspace.project._context() as context:
        everything = context.definitions.graph.members("shop")
        return [set(_selected(context, "shop", *each) or everything) for each in selections]


@pytest.fixture
def feeds(shop):
    shop.source(tags=["sales"])
    shop.source("refunds")
    for n in (1, 2, 3):
        shop.deliver(n, (n, 10))
    shop.deliver(1, (1, 1), name="refunds")
    return shop


def test_sources_and_jobs_are_selected_like_models(feeds):
    feeds.job("paid", "raw_orders", "return raw_orders")
    feeds.job("net", "clean_paid, raw_refunds", "return clean_paid")
    expected = {
        "paid": "paid",
        "raw.*": "orders refunds",
        "source:raw.orders+1": "orders paid",
        "1+clean.net": "paid refunds net",
        "@paid": "orders refunds paid net",
        "tag:sales+,resource_type:job": "paid net",
        "sources/shop/ net.py": "orders refunds net",
        "config.materialized:job": "paid net",
    }
    found = picks(feeds, *((selector, None) for selector in expected), (None, "raw.refunds+"))
    assert [{name.split(".")[1] for name in names} for names in found] == [
        set(names.split()) for names in (*expected.values(), "orders paid")
    ]


@pytest.mark.parametrize(
    ("selector", "message"),
    [
        ("state:modified", "cannot select by 'state'"),
        ("raw.orders raw.refund", "'raw.refund' matches nothing. Did you mean 'raw.refunds'"),
        ("raw.orders,raw.refunds", "no table of the pipeline"),
        ("@raw.orders+", "leave out the last"),
        ("raw.orders,", "names nothing"),
        ("config:view", "takes a setting"),
        ("/etc", "give the path from"),
        (" ", "empty"),
    ],
)
def test_a_selector_that_cannot_be_honoured_is_refused(feeds, selector, message):
    with pytest.raises(UsageError, match=message):
        feeds.run(1, select=selector)


def test_a_partial_day_waits_for_no_other_source_and_the_next_plain_run_completes_it(feeds):
    feeds.run(1)
    done = feeds.cli("run", "shop", "--date", day(2), "--exclude", "raw.refunds")
    assert (done.exit_code, "partial   1 day" in done.stdout) == (0, True)
    (status,) = json.loads(feeds.cli("status", "--json").stdout)["pipelines"]
    assert (status["published"], status["partial"]) == (["2024-01-01"], ["2024-01-02"])
    for n in (2, 3):
        feeds.deliver(n, (n, 1), name="refunds")
    assert states(feeds.run(3)) == ["published", "published"]
    assert (feeds.days("raw.refunds"), feeds.project.status().pipelines[0].partial) == ([1, 2, 3], ())
    assert states(feeds.run(2, select="raw.orders")) == ["unchanged"]


def test_a_held_day_is_taken_only_by_a_selection_that_has_what_holds_it(feeds):
    feeds.suite("raw.orders", at_most("amount", 5))
    assert statuses(feeds.run(1, select="raw.orders")) == "h"
    skipping = feeds.run(1, select="raw.refunds")
    assert (statuses(skipping), skipping.release) == ("h", None)
    assert [held.day for held in feeds.project.status().pipelines[0].held] == [day(1)]
    feeds.deliver(1, (1, 5))
    assert states(feeds.run(1, select="raw.orders")) == ["partial"]


def test_a_rollback_undoes_a_partial_day(feeds):
    feeds.run(1)
    feeds.run(2, select="raw.orders")
    feeds.project.rollback(1, reason="wrong")
    (status,) = feeds.project.status().pipelines
    assert (status.partial, [held.day for held in status.held]) == ((), [day(2)])


@pytest.mark.slow
def test_no_reader_is_built_from_a_part_of_its_inputs(shop):
    shop.source()
    for name, read in (("a", ORDERS), ("b", ORDERS), ("c", ORDERS), ("d", "{{ ref('c') }}")):
        shop.model(f"marts.{name}", f"{daily()}select _day, amount from {read}")
    both = "(from {{ ref('a') }} union all from {{ ref('b') }})"
    shop.model("marts.total", f"{{{{ config(materialized='table') }}}} select sum(amount) as n from {both}")
    for n in (1, 2, 3):
        shop.deliver(n, (n, 10))
    shop.run(1)
    assert rebuilt(shop.run(2, select="raw.orders")) == {"raw.orders": 1}
    plan = shop.project.plan("shop", day(2), select="a")
    assert {line.table: line.why for line in plan.by_table()} == {
        "marts.a": "not yet published",
        "marts.b": "not yet published (not selected)",
        "marts.total": "reads marts.a, marts.b (not selected)",
    }
    shop.run(2, select="a")
    assert (shop.column("from marts.total"), shop.days("marts.c")) == ([40], [1])
    shop.run(2, select="d")
    assert shop.days("marts.d") == [1, 2]
    assert states(shop.run(3, select="d")) == ["waiting"]
    assert states(shop.run(3)) == ["unchanged", "published"]


LS = """
import json, sys
from dbt.cli.main import dbtRunner
runner = dbtRunner(dbtRunner().invoke(["parse", "-q"]).result)
asked = [["-s", s, *(["--exclude", e] if e else [])] for s, e in json.loads(sys.argv[1])]
listed = [runner.invoke(["ls", "-q", "--output", "name", *each]).result for each in asked]
print(json.dumps(listed))
"""


@pytest.mark.slow
def test_it_picks_the_models_that_dbt_lists(shop):
    shop.source()
    shop.model("staging.stg_a", f"{{{{ config(tags=['nightly']) }}}} from {ORDERS}")
    shop.model("staging.stg_b", f"from {ORDERS}")
    shop.model("staging.inlined", "{{ config(materialized='ephemeral') }} from {{ ref('stg_a') }}")
    shop.model("marts.one", "{{ config(materialized='table') }} from {{ ref('inlined') }}")
    shop.model("marts.two", "from {{ ref('one') }} union all from {{ ref('stg_b') }}")
    shop.model("marts.apart", f"{{{{ config(tags=['nightly']) }}}} from {ORDERS}")
    shop.dbt_tests("apart", id=[{"relationships": {"arguments": {"to": "ref('stg_b')", "field": "id"}}}])
    exposure = {"name": "board", "type": "dashboard", "owner": {"name": "a"}, "depends_on": ["ref('one')"]}
    shop.write("dbt_project/models/board.yml", json.dumps({"exposures": [exposure]}))
    selectors = "1+one 2+one stg_a+2 @one @apart stg_* staging.* tag:nightly,staging models/marts two.sql"
    selectors += (
        " source:raw.orders+1 config.materialized:table+ package:this resource_type:model +exposure:board"
    )
    selections = [*((each, None) for each in selectors.split()), ("+two apart", "tag:nightly")]
    ours = picks(shop, *selections)
    shop.write("dbt_project/profiles.yml", "headwater: {target: t, outputs: {t: {type: duckdb}}}")
    command = [sys.executable, "-c", LS, json.dumps(selections)]
    done = subprocess.run(command, cwd=shop.root / "dbt_project", capture_output=True, text=True, check=True)
    models = {"stg_a", "stg_b", "one", "two", "apart"}
    assert [models & {name.split(".")[1] for name in names} for names in ours] == [
        models.intersection(names) for names in json.loads(done.stdout.splitlines()[-1])
    ]
