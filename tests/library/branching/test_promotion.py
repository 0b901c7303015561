"""What `promote` publishes, and what it refuses."""

from datetime import timedelta

import pytest

from headwater.maintenance import expiry
from headwater.project.errors import Refused, UsageError
from tests.library.branching.building import build
from tests.library.workspace import at_most, daily, day, statuses

ORDERS = "{{ source('raw', 'orders') }}"


def priced(shop, factor):
    shop.model("marts.priced", daily() + f"select _day, id, amount * {factor} as amount from {ORDERS}")


def amounts(shop):
    return shop.column("select amount from marts.priced")


@pytest.fixture
def edited(shop):
    """Two days are published at a factor of 1, and the project now has 10."""
    shop.source()
    priced(shop, 1)
    for n in (1, 2, 3):
        shop.deliver(n, (n, n))
    shop.run(1, 2)
    priced(shop, 10)
    return shop


def test_it_publishes_the_branchs_own_files_as_one_release(edited):
    branch, _ = build(edited)
    assert (branch.tables, amounts(edited), len(edited.project.releases())) == (("marts.priced",), [1, 2], 1)
    written = {name for name in edited.lake_files() if name.endswith(".parquet")}
    done = edited.project.promote("change")
    assert (done.release.number, done.release.made_by, done.caught_up) == (2, "promotion of change", False)
    assert {name for name in edited.lake_files() if name.endswith(".parquet")} == written
    assert (amounts(edited), edited.project.branches()) == ([10, 20], [])


def test_it_keeps_new_days_corrections_and_holds(edited):
    edited.source(columns={"id": "bigint", "amount": "bigint"})
    build(edited)
    priced(edited, 1)
    edited.deliver(1, (1, 7))
    edited.deliver(2, (2, "x"))
    assert statuses(edited.run(1, 3)) == "php"
    priced(edited, 10)
    assert edited.project.promote("change").caught_up
    assert amounts(edited) == [20, 30, 70]
    assert [outcome.day for outcome in edited.project.status().pipelines[0].held] == [day(2)]


def test_a_preview_fetches_nothing(edited):
    edited.deliver(1, (1, 7))
    build(edited)
    edited.project.promote("change")
    assert amounts(edited) == [10, 20]


def test_it_refuses_other_code_than_the_projects_or_than_productions(edited):
    build(edited)
    priced(edited, 5)
    with pytest.raises(Refused, match=r"other code than the project has now, for marts\.priced"):
        edited.project.promote("change")
    edited.run(3)
    priced(edited, 10)
    with pytest.raises(Refused, match=r"production has got other code for marts\.priced"):
        edited.project.promote("change")
    assert amounts(edited) == [1, 2, 15]


def test_errors_are_refused_and_an_approval_waives_only_those_that_were_shown(edited):
    edited.suite("marts.priced", at_most("amount", 15))
    assert build(edited)[0].errors == 1
    with pytest.raises(Refused, match=r"(?s)has 1 error.*--approve.*2024-01-02"):
        edited.project.promote("change")
    suite = edited.root / "expectations/marts/priced.json"
    suite.unlink()
    priced(edited, 1)
    edited.run(3)
    priced(edited, 10)
    edited.suite("marts.priced", at_most("amount", 15))
    with pytest.raises(Refused, match="2024-01-03"):
        edited.project.promote("change", approve="prices rose")
    assert amounts(edited) == [1, 2, 3]
    release = edited.project.promote("change", approve="prices rose", user="ada").release
    assert [(note.day, note.user) for note in release.approvals] == [(day(2), "ada"), (day(3), "ada")]
    assert amounts(edited) == [10, 20, 30]


def test_a_column_dropped_from_under_a_reader_cannot_be_approved(edited):
    edited.model("marts.total", "select sum(amount) as total from {{ ref('priced') }}")
    edited.run(2)
    edited.model("marts.priced", daily() + f"select _day, id from {ORDERS}")
    assert build(edited)[0].errors
    with pytest.raises(Refused, match=r"(?s)marts\.total.*amount"):
        edited.project.promote("change", approve="anyway")


def test_a_run_of_the_merged_code_takes_the_branch_up(edited):
    build(edited, "quick", days=[1])
    build(edited)
    edited.run(3)
    assert amounts(edited) == [10, 20, 30]
    assert [release.made_by for release in edited.project.releases()] == [
        "shop",
        "promotion of change",
        "shop",
    ]
    assert [branch.name for branch in edited.project.branches()] == ["quick"]


def test_a_rollback_undoes_it_and_keeps_its_code_from_coming_back(edited):
    build(edited)
    edited.project.promote("change")
    edited.project.rollback(1)
    assert statuses(edited.run(3)).endswith("h")
    assert amounts(edited) == [1, 2]
    priced(edited, 1)
    assert edited.run(3).settled
    assert (amounts(edited), edited.project.status().pipelines[0].held) == ([1, 2, 3], ())


def test_maintain_keeps_a_branch_until_it_is_idle(edited, monkeypatch):
    build(edited)
    edited.project.maintain(retention="0d")
    assert [branch.name for branch in edited.project.branches()] == ["change"]
    monkeypatch.setattr(expiry, "BRANCHES_LAST", timedelta())
    edited.project.maintain()
    with pytest.raises(UsageError, match="No branch 'change'"):
        edited.project.promote("change")


def test_branches_are_listed_and_dropped(edited):
    build(edited, "fix/prices")
    assert "fix/prices" in edited.cli("branches").stdout
    assert edited.cli("branches", "--drop", "fix/prices").exit_code == 0
    assert edited.cli("branches").stdout == "There are no branches.\n"
    with pytest.raises(UsageError, match="cannot name a branch"):
        build(edited, "a b")


def test_a_plan_and_a_run_name_the_branch_that_is_taken_up(edited):
    build(edited)
    assert (
        "first promote the branch change" in edited.cli("run", "shop", "--date", day(3), "--dry-run").stdout
    )
    assert "Release 2 first promoted the branch change" in edited.cli("run", "shop", "--date", day(3)).stdout


def test_no_run_takes_up_a_branch_that_rewrites_a_snapshots_past(shop):
    def snapshot(amount):
        config = "{{ config(unique_key='id', strategy='check', check_cols=['amount']) }}"
        body = f"{config} select id, {amount} as amount from {ORDERS}"
        shop.write("dbt_project/snapshots/past.sql", f"{{% snapshot past %}}{body}{{% endsnapshot %}}")

    shop.source(load="merge", key=["id"])
    snapshot("amount")
    for n in (1, 2, 3):
        shop.deliver(n, (1, 10 * n))
    shop.run(1, 2)
    snapshot("least(amount, 5)")
    _, contents = build(shop)
    assert [(f.check.table, f.check.name) for f in contents.findings] == [("snapshots.past", "history")]
    assert shop.run(3).promoted is None
    assert shop.column("select amount from snapshots.past") == [5, 10, 20]
    shop.project.promote("change")
    assert shop.column("select amount from snapshots.past") == [5]


def test_the_report_blames_a_tables_own_edit_and_no_column_that_only_moved(edited):
    ranked = (
        "select k, n, row_number() over (order by k %s) as rank from (values (0, 1), (1, 2), (2, 1)) t(k, n)"
    )
    edited.model("marts.ranked", ranked % "asc")
    edited.model("marts.total", "select sum(amount) as total from {{ ref('priced') }}")
    edited.run(1, 2)
    priced(edited, 2)
    edited.model("marts.ranked", ranked % "desc")
    edited.model("marts.total", "select sum(amount) + 1 as total from {{ ref('priced') }}")
    tables = {table.name: table for table in edited.project.preview("change").tables}
    assert tables["marts.total"].because == "new code, and reads marts.priced"
    assert (tables["marts.ranked"].rows.added, tables["marts.ranked"].rows.changed) == (2, 0)


def test_what_a_hook_exports_waits_for_the_promotion(edited, tmp_path):
    file = tmp_path / "total.csv"
    hook = f"""{{{{ config(post_hook="copy {{{{ this }}}} to '{file}'") }}}}"""
    edited.model("marts.total", hook + " select sum(amount) as total from {{ ref('priced') }}")
    build(edited)
    priced(edited, 1)
    model = edited.root / "dbt_project/models/marts/total.sql"
    code = model.read_text()
    model.unlink()
    edited.run(2)
    assert not file.exists()
    priced(edited, 10)
    model.write_text(code)
    edited.project.promote("change")
    assert file.read_text().split() == ["total", "30"]
