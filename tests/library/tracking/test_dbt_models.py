import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from headwater.extensions.provenance.tracked import ROW_KEY, load
from headwater.lake.drafts import Draft, Published
from headwater.lake.store import Lake
from tests.library.workspace import Workspace, day, statuses

MANUAL = Path(__file__).parents[3].joinpath("docs/tracker.md").read_text()
HEAD = "import pandas as pd\nfrom headwater.tracking import track\n\ndef model(dbt, session):\n"
ORDERS = "dbt.source('raw', 'orders')"
MODELS = {
    "totals": f"""
    orders = track({ORDERS})
    orders = orders[orders.amount > 1]
    orders["double"] = orders.amount * 2
    orders = orders.merge(track(dbt.ref("tiers")), on="id")
    orders = pd.get_dummies(orders, columns=["buyer"])
    return orders.groupby("tier", as_index=False).agg(total=("double", "sum"), last=("_day", "max"))
    """,
    "leaky": f"""
    tiers = track(dbt.ref("tiers"))
    return track({ORDERS}).merge(tiers, on="id").assign(most={ORDERS}.df().amount.max())
    """,
    "untracked": f"    return track({ORDERS}).to_numpy().shape and pd.DataFrame({{'n': [1]}})",
}


def build(shop):
    shop.source(columns={"id": "bigint", "amount": "bigint", "buyer": "text"})
    shop.write("dbt_project/seeds/tiers.csv", "id,tier\n1,gold\n2,gold\n3,new\n4,new\n")
    for name, body in MODELS.items():
        shop.write(f"dbt_project/models/marts/{name}.py", HEAD + body.lstrip("\n"))
    shop.write("dbt_project/models/marts/shares.py", re.search(r"```py\n(.*?)```", MANUAL, re.DOTALL)[1])
    shop.deliver(1, "1,5,ada", "2,6,grace", "3,7,edsger", "4,1,alan", "9,8,barbara", header="id,amount,buyer")
    assert statuses(shop.run(1)) == "p"
    return shop


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    return build(Workspace(tmp_path_factory.mktemp("tracked") / "shop"))


def stored(shop, table="marts.totals"):
    lake = Lake(shop.project.settings)
    part = Draft(Published(lake)).read(table)[-1]
    return load(lake, part), part


def keys(shop, table, where="true", key=ROW_KEY):
    return np.array(shop.column(f"select {key} from {table} where {where}"), np.uint64)


@pytest.mark.slow
def test_a_cell_leads_back_to_its_input_rows_and_columns(built):
    tracked, _ = stored(built)
    (tiers,) = set(tracked.inputs) - {"raw.orders"}
    found = tracked.back(keys(built, "marts.totals", "tier = 'gold'"), ["total"])
    assert list(found.keys["raw.orders"]) == list(keys(built, "raw.orders", "id < 3"))
    assert list(found.keys[tiers]) == list(keys(built, tiers, "id < 3"))
    assert (found.columns, found.doubt) == ({"raw.orders": {"amount"}, tiers: set()}, "")
    assert found.operations == [
        "select rows by amount (gt)",
        "derive double from amount (mul)",
        "join by id (merge)",
        "aggregate tier, total, last from double, _day (agg)",
    ]
    assert list(keys(built, tiers, key=tracked.key(tiers))) == list(keys(built, tiers))


def test_a_record_leads_to_what_it_fed_or_to_what_dropped_it(built):
    found = stored(built)[0].forward({"raw.orders": keys(built, "raw.orders", "id >= 3")})
    assert list(found.keys) == list(keys(built, "marts.totals", "tier = 'new'"))
    assert found.dropped == [("select rows by amount (gt)", 1), ("join by id (merge)", 1)]


def test_the_manuals_model_draws_on_every_amount(built):
    found = stored(built, "marts.shares")[0].back(keys(built, "marts.shares", "id = 1"), ["share"])
    assert (len(found.keys["raw.orders"]), found.columns, found.doubt) == (5, {"raw.orders": {"amount"}}, "")


def test_why_passes_through_to_the_delivered_records(built):
    shown = built.cli("why", "marts.totals", "--where", "tier = 'new'", "--column", "total", "--json").stdout
    assert [s["record"] for s in json.loads(shown)["sources"] if s["table"] == "raw.orders"] == [3]


def test_a_row_that_the_frame_never_had_is_answered_with_everything(built):
    found = stored(built)[0].back(np.array([1], np.uint64), None)
    assert len(found.keys["raw.orders"]) == 5
    assert "not as the tracked frame had it" in found.doubt


def test_what_is_also_read_without_the_tracker_is_not_vouched_for(built):
    assert [name.partition(".")[2] for name in stored(built, "marts.leaky")[0].inputs] == ["tiers"]
    assert stored(built, "marts.untracked")[0] is None


def test_the_file_holds_no_value_even_as_the_label_of_a_column(built):
    content = built.lake_files()[stored(built)[1].provenance]
    assert b"double" in content
    assert b"grace" not in content
    assert b"gold" not in content


def test_column_lineage_is_the_trackers(built):
    shown = built.cli("lineage", "marts.totals.total", "--json").stdout
    assert "amount" in shown
    assert "buyer" not in shown


def test_it_outlives_repair_rollback_and_upkeep(built, shop):
    shop.become_copy_of(built)
    first = stored(shop)[1].provenance
    shop.project.repair("marts.totals", day(1), force=True)
    second = stored(shop)[1].provenance
    assert second != first
    shop.project.rollback(1)
    assert shop.cli("maintain").exit_code == 0
    tracked, part = stored(shop)
    assert part.provenance == first
    assert len(tracked.back(keys(shop, "marts.totals"), None).keys["raw.orders"]) == 3


def test_forget_makes_it_again_without_the_person(built, shop):
    shop.become_copy_of(built)
    (key,) = keys(shop, "raw.orders", "buyer = 'grace'")
    assert key.tobytes() in shop.lake_files()[stored(shop)[1].provenance]
    shop.project.forget("raw.orders", "buyer = 'grace'", reason="asked", user="ada", accept_loss=True)
    assert not [name for name, content in shop.lake_files().items() if key.tobytes() in content]
    found = stored(shop)[0].back(keys(shop, "marts.totals", "tier = 'gold'"), None)
    assert (list(found.keys["raw.orders"]), found.doubt) == (list(keys(shop, "raw.orders", "id = 1")), "")


@pytest.mark.slow
def test_the_model_runs_under_plain_dbt(tmp_path):
    files = {
        "dbt_project.yml": "{name: plain, profile: plain}",
        "profiles.yml": "plain: {target: a, outputs: {a: {type: duckdb, path: plain.duckdb}}}",
        "models/orders.sql": "from (values (1, 'a', date '2024-01-01'), (2, null, null)) t(id, name, day)",
        "models/named.py": HEAD + "    return track(dbt.ref('orders')).fillna({'name': 'b'})",
        "tests/filled.sql": "select 1 from {{ ref('named') }} having string_agg(name, '' order by id) <> 'ab'",
    }
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    command = [Path(sys.executable).with_name("dbt"), "build", "--no-send-anonymous-usage-stats"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "PASS=3" in done.stdout, done.stdout
