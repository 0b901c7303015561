"""A renamed model keeps its history."""

import pytest

from headwater.lake.drafts import Published
from headwater.lineage.tags import Tags
from tests.library.workspace import Workspace, daily, statuses

pytestmark = pytest.mark.slow

ORDERS = "{{ source('raw', 'orders') }}"
TABLE = "{{ config(materialized='table') }} "
SNAPSHOT = "{{ config(unique_key='id', strategy='check', check_cols='all', schema='marts') }} from {{ ref('rates') }}"


def write(shop, prefix):
    for file in [*shop.root.glob("dbt_project/models/**/*.*"), *shop.root.glob("dbt_project/snapshots/*")]:
        file.unlink()
    days, log, past = (f"{prefix}_{name}" for name in ("days", "log", "past"))
    shop.model(f"marts.{days}", f"{daily()}select _day, id, amount from {ORDERS}")
    shop.dbt_tests(days, id=["not_null"])
    incremental = "{{ config(materialized='incremental') }} select count(*) as n, random() as luck from"
    shop.model(f"marts.{log}", f"{incremental} {{{{ ref('{days}') }}}}")
    shop.model("marts.shown", f"-- it's a view\nselect id, amount from {{{{ ref('{days}') }}}}")
    shop.model("marts.total", TABLE + "select sum(amount) as n from {{ ref('shown') }}")
    shop.write(f"dbt_project/snapshots/{past}.sql", f"{{% snapshot {past} %}}{SNAPSHOT}{{% endsnapshot %}}")


def files(shop):
    lake = Published(shop.project._session.lake)
    return {
        name.replace("new_", "old_"): [p.files for p in lake.partitions(name, lake.days(name))]
        for name in lake.heads
    }


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    shop = Workspace(tmp_path_factory.mktemp("renames") / "shop")
    shop.source(columns={"id": {"type": "bigint", "tags": ["pii"]}, "amount": "bigint"})
    write(shop, "old")
    for n in (1, 2):
        shop.write("dbt_project/seeds/rates.csv", f"id,rate\n1,{n}\n")
        shop.deliver(n, (n, 10))
        shop.run(n)
    return shop


@pytest.mark.parametrize("previewed", [False, True])
def test_the_new_name_has_the_old_ones_files_and_nothing_is_built(shop, published, previewed):
    shop.become_copy_of(published)
    before, history = files(shop), shop.rows("from marts.old_past")
    write(shop, "new")
    if previewed:
        done = shop.cli("preview", "--branch", "b")
        assert (done.exit_code, "renamed: it was marts.old_days" in done.stdout) == (0, True)
        assert shop.days("marts.old_days") == [1, 2]
        shop.project.promote("b")
    else:
        shop.run(2)
    assert (files(shop), shop.rows("from marts.new_past"), len(history)) == (before, history, 2)
    status = shop.project.status()
    assert (status.abandoned, status.pipelines[0].older_code) == ((), {})
    assert (statuses(shop.run(1, 2)), shop.column("select amount from marts.shown")) == ("uu", [10, 10])
    assert "pii" in Tags(None, shop.project._session.lake.database).of_table("marts.new_days")
    why = shop.cli("why", "marts.total", "--where", "n = 20")
    assert "2024-01-02.csv" in why.stdout, why.output
    assert shop.cli("verify").exit_code == 0
    shop.deliver(1, (1, 15))
    shop.run(1)
    assert (shop.column("from marts.total"), shop.column("select n from marts.new_log")) == ([25], [1, 2])


def test_a_rename_comes_with_a_new_day_and_a_readers_edit_and_can_be_rolled_back(shop, published):
    shop.become_copy_of(published)
    before = files(shop)
    write(shop, "new")
    shop.model("marts.shown", "select id, 2 * amount as amount from {{ ref('new_days') }}")
    shop.deliver(3, (3, 10))
    shop.run(3)
    assert (shop.days("marts.new_days"), shop.column("from marts.total")) == ([1, 2, 3], [60])
    assert files(shop)["marts.old_days"][:2] == before["marts.old_days"]
    shop.project.rollback(2, reason="wrong")
    assert (files(shop), shop.days("marts.old_days")) == (before, [1, 2])


def test_nothing_is_guessed_between_two_models_with_the_same_code(shop, published, caplog):
    shop.become_copy_of(published)
    write(shop, "new")
    shop.write("dbt_project/snapshots/twin.sql", f"{{% snapshot twin %}}{SNAPSHOT}{{% endsnapshot %}}")
    shop.run(2)
    assert (shop.project.status().abandoned, len(shop.rows("from marts.new_past"))) == (
        ("marts.old_past",),
        1,
    )
    assert "not one to one" in caplog.text


def test_forget_reaches_the_files_that_both_names_share(shop, published):
    shop.become_copy_of(published)
    write(shop, "new")
    shop.run(2)
    shop.project.forget("orders", "id = 1", accept_loss=True)  # nothing builds the old name now
    with shop.project.cursor("select id from marts.old_days", as_of=2) as cursor:
        assert cursor.fetchall() == [(2,)]
    assert (shop.column("select id from marts.new_days"), shop.cli("verify").exit_code) == ([2], 0)
