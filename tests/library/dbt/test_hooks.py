"""What dbt code does outside dbt's database waits for the release, or is refused."""

import duckdb
import pytest

from tests.library.workspace import at_most, daily, day, errors, statuses

pytestmark = pytest.mark.slow
ORDERS = "select _day, id, amount from {{ source('raw', 'orders') }}"


def hooked(*hooks, sql=ORDERS, setting="post_hook"):
    return f"{{{{ config({setting}={list(hooks)!r}) }}}}\n{sql}"


def project_hooks(workspace, **hooks):
    file = workspace.root / "dbt_project/dbt_project.yml"
    workspace.write("dbt_project/macros/.keep", "")
    lines = (f"{name.replace('_', '-')}: {sql!r}\n" for name, sql in hooks.items())
    file.write_text(file.read_text() + "\n" + "".join(lines))


def read(workspace, name, columns="id"):
    return duckdb.sql(f"select {columns} from '{workspace.root}/dbt_project/{name}' order by all").fetchall()


def attached(workspace, query):
    with duckdb.connect(workspace.root / "dbt_project/side.duckdb", read_only=True) as connection:
        return connection.execute(query).fetchall()


def written(workspace):
    return sorted(path.name for path in (workspace.root / "dbt_project").glob("[so][iu][dt]*"))


def with_a_bad_day(workspace):
    """Day 2 is held by a check on a model, so hooks have seen its rows."""
    workspace.source()
    workspace.deliver(1, (1, 10))
    workspace.deliver(2, (2, 999))
    workspace.deliver(3, (3, 30))
    workspace.model("marts.last", daily() + ORDERS)
    workspace.suite("marts.last", at_most("amount", 100))


def test_every_kind_of_outside_write_waits_for_the_release(shop):
    with_a_bad_day(shop)
    project_hooks(
        shop, on_run_start=["attach 'side.duckdb' as side", "create table if not exists side.log (n int)"]
    )
    shop.model(
        "marts.by_day",
        daily()
        + hooked(
            "copy {{ this }} to 'out_all.csv'",
            "copy (from {{ this }} where _day = '{{ model.batch.event_time_start.date() }}') "
            "to 'out_{{ model.batch.id }}.csv'",
        ),
    )
    count = {"sql": "insert into side.log select -count(*) from {{ this }}", "transaction": False}
    shop.model("marts.counted", daily() + hooked(count))
    shop.model(
        "marts.whole",
        hooked(
            "update {{ this }} set amount = amount * 2",
            "create temp table big as from {{ this }}; /* a comment */ COPY big TO 'out_scratch.parquet'",
            {"sql": "insert into side.log select count(*) from {{ this }}", "transaction": False},
            {"sql": "export database 'out_database'", "transaction": False},
        ),
    )
    copy_source = "{% do run_query('copy ' ~ source('raw', 'orders') ~ \" to 'out_NAME.csv'\") %}"
    shop.model("marts.queried", copy_source.replace("NAME", "macro") + ORDERS)
    shop.model("marts.headed", "{{ config(sql_header=\"copy raw.orders to 'out_header.csv';\") }}" + ORDERS)
    shop.write("dbt_project/tests/exports.sql", copy_source.replace("NAME", "test") + f"{ORDERS} where false")
    shop.write(
        "dbt_project/macros/exported.sql",
        """
        {% materialization exported, default %}
          {% call statement('main') %} create or replace table {{ this }} as {{ sql }} {% endcall %}
          {% call statement() %} copy {{ this }} to 'out_custom.csv' {% endcall %}
          {% do adapter.commit() %}{{ return({'relations': [this.incorporate(type='table')]}) }}
        {% endmaterialization %}
        """,
    )
    shop.model("marts.custom", "{{ config(materialized='exported') }}" + ORDERS)

    assert shop.cli("check").exit_code == 0
    assert statuses(shop.run(2)) == "h"
    assert written(shop) == []

    result = shop.run(1, 3)
    assert (statuses(result), result.failed_hooks) == ("php", ())
    for name in ("all", "macro", "header", "test", "custom", "database/marts_whole"):
        assert read(shop, f"out_{name}.csv") == [(1,), (3,)], name
    assert read(shop, "out_scratch.parquet", "amount") == [(20,), (60,)]
    assert [name for name in written(shop) if "2024" in name] == ["out_20240101.csv", "out_20240103.csv"]
    assert read(shop, "out_20240103.csv") == [(3,)]
    assert attached(shop, "from log order by n") == [(-2,), (2,)]

    assert statuses(shop.run(3)) == "u"
    assert attached(shop, "from log order by n") == [(-2,), (2,)]


def test_a_failure_after_the_release_is_reported_and_tried_again(shop, monkeypatch):
    with_a_bad_day(shop)
    monkeypatch.setenv("EXPORT_TOKEN", "hunter2hunter2")
    path = "out/{{ env_var('EXPORT_TOKEN') }}.csv"
    shop.model("marts.copied", daily() + hooked(f"copy {{{{ this }}}} to '{path}'"))
    log = "attach 'side.duckdb' as side; create table if not exists side.log (n int); insert into side.log values (1)"
    shop.model("marts.logged", hooked({"sql": log, "transaction": False}))

    staged = shop.project.stage("shop", "dbt", day(1))
    assert written(shop) == []
    result = shop.run(1, resume=staged.run_id)
    assert shop.column("select id from marts.copied") == [1]
    (failure,) = result.failed_hooks
    assert "models/marts/copied.sql" in failure
    assert "out/*****.csv" in failure
    assert "hunter2" not in str(shop.in_catalog("select * from pending_effects"))

    again = shop.cli("run", "shop", "--date", day(1))
    assert again.exit_code == 1
    assert "The release stands" in again.output

    (shop.root / "dbt_project/out").mkdir()
    assert shop.run(1).failed_hooks == ()
    assert read(shop, "out/hunter2hunter2.csv") == [(1,)]
    assert attached(shop, "from log") == [(1,)]
    assert shop.in_catalog("select * from pending_effects") == []


def test_what_cannot_wait_or_be_kept_is_refused_by_name(shop):
    with_a_bad_day(shop)
    project_hooks(shop, on_run_start="create table if not exists main.audit (n int)")
    other = "-- {{ ref('last') }}\n" + ORDERS
    refused = {
        "audit": (hooked("insert into main.audit values (1)"), "main.audit, whose rows would be lost"),
        "backup": (hooked("create or replace table backup as from {{ this }}"), "main.backup, whose rows"),
        "other": (hooked("update marts.last set id = 0", sql=other), "UPDATE changes marts.last"),
        "purge": (hooked("copy {{ this }} to 'out_p.csv'", "delete from {{ this }}"), "last post_hook"),
        "archive": (
            hooked(
                "create temp table old as from {{ this }}",
                "delete from {{ this }}",
                "copy old to 'out_o.csv'",
            ),
            "last post_hook",
        ),
        "nested": (hooked("explain analyze copy {{ this }} to 'out_n.csv'"), "COPY inside another"),
        "stale": (
            hooked("copy (select 1) to 'out_s.csv'", sql="from read_csv('./out_s*.csv')", setting="pre_hook"),
            "reads out_s.csv",
        ),
        "serial": (hooked("create sequence if not exists ids"), "sequence main.ids"),
    }
    for name, (sql, _) in refused.items():
        shop.model(f"marts.{name}", sql)
    shop.write(
        "dbt_project/models/marts/python.py",
        "def model(dbt, session):\n"
        "    session.sql(\"copy (select 1) to 'out_py.csv'\")\n"
        "    return dbt.source('raw', 'orders')\n",
    )
    shop.write(
        "dbt_project/models/marts/from_frame.py",
        "def model(dbt, session):\n"
        "    frame = dbt.source('raw', 'orders').df()\n"
        "    return session.sql('select id from frame')\n",
    )
    scratch = ("create table if not exists ids (id int)", "delete from ids", "insert into ids values (1)")
    shop.model("marts.scratch", hooked(*scratch, sql=f"{ORDERS} join ids using (id)", setting="pre_hook"))
    shop.model(
        "marts.documented",
        "{{ config(grants={'select': ['analyst']}, persist_docs={'relation': true, 'columns': true}) }}"
        + ORDERS,
    )
    shop.write(
        "dbt_project/models/docs.yml",
        "models: [{name: documented, description: It's here, columns: [{name: id, description: The key}]}]",
    )

    checked = shop.cli("check").output
    found = {error.check.table.removeprefix("marts."): error.message for error in errors(shop.run(1))}

    assert "Python model's COPY" in found.pop("python")
    assert found.keys() == refused.keys()
    for name, (_, expected) in refused.items():
        assert f"models/marts/{name}.sql" in found[name]
        assert expected in found[name]
        line = next((line for line in checked.splitlines() if f"marts/{name}.sql" in line), "")
        assert expected in line or name == "stale"  # which is in a model's SQL, not in a hook
    assert "scratch.sql" not in checked
    assert written(shop) == []


def test_on_run_end_runs_once_over_the_published_tables(shop):
    with_a_bad_day(shop)
    shop.write(
        "dbt_project/macros/log_run.sql",
        """
        {% macro log_run(results, schemas, database_schemas) %}
          create table if not exists side.log (node text, status text, schemas text, ids bigint[]);
          {% set published = ref('last') %}
          {% for result in results %}
            insert into side.log select '{{ result.node.name }}', '{{ result.status }}',
              '{{ schemas | sort | first }} {{ database_schemas | length }}', list(id order by id) from {{ published }};
          {% endfor %}
        {% endmacro %}
        """,
    )
    project_hooks(
        shop, on_run_end=["attach 'side.duckdb' as side", "{{ log_run(results, schemas, database_schemas) }}"]
    )

    assert statuses(shop.run(2)) == "h"
    assert written(shop) == []
    assert shop.run(1, 3).failed_hooks == ()
    assert statuses(shop.run(3)) == "u"
    assert attached(shop, "from log") == [("last", "success", "marts 1", [1, 3])]

    shop.write(
        "dbt_project/macros/log_run.sql", "{% macro log_run(a, b, c) %}delete from marts.last{% endmacro %}"
    )
    assert "on-run-end: its DELETE changes marts.last" in shop.cli("check").output
    shop.deliver(4, (4, 40))
    (failure,) = shop.run(4).failed_hooks
    assert "on-run-end: its DELETE changes marts.last" in failure
    assert shop.days("marts.last") == [1, 3, 4]


def test_exports_follow_each_release_and_an_erasure(shop):
    shop.source()
    shop.deliver(1, (1, 10), (2, 20))
    shop.deliver(2, (3, 30))
    shop.model("marts.by_day", daily() + hooked("copy {{ this }} to 'out_table.csv'"))
    shop.model(
        "marts.seen", "{{ config(materialized='view') }}" + hooked("copy {{ this }} to 'out_view.csv'")
    )
    shop.run(1)
    shop.run(2)
    assert read(shop, "out_table.csv") == read(shop, "out_view.csv") == [(1,), (2,), (3,)]

    shop.project.forget("orders", "id = 2", reason="asked", user="ada")

    assert read(shop, "out_table.csv") == read(shop, "out_view.csv") == [(1,), (3,)]


def test_a_later_attempt_that_crashes_does_not_lose_the_published_tables_export(shop):
    shop.source()
    shop.deliver(1, (1, 10))
    shop.deliver(2, (2, 999))
    crashing = (
        "select id, if(amount > 100, error('too much'), amount) as amount from {{ source('raw', 'orders') }}"
    )
    shop.model("marts.all_orders", hooked("copy {{ this }} to 'out.csv'", sql=crashing))
    assert statuses(shop.run(1, 2)) == "ph"
    assert read(shop, "out.csv") == [(1,)]
