"""`check` binds every model against the columns that its inputs will have."""

import json

import duckdb
import pytest
import yaml

from tests.library.workspace import at_most, daily, statuses

pytestmark = pytest.mark.slow

ORDERS = "{{ source('raw', 'orders') }}"
INCREMENTAL = "{{ config(materialized='incremental') }}\n"
EPHEMERAL = "{{ config(materialized='ephemeral') }}\n"


def snapshot(shop, name, settings):
    config = f"{{{{ config(strategy='check', {settings}) }}}}"
    shop.write(
        f"dbt_project/snapshots/{name}.sql",
        f"{{% snapshot {name} %}}\n{config}\nselect id, amount from {ORDERS}\n{{% endsnapshot %}}",
    )


def test_every_broken_node_is_named_at_once_with_no_lake(shop):
    shop.source()
    shop.job("doubled", "raw_orders", "return raw_orders.withColumn('twice', F.col('amount') * 2)")
    shop.write("dbt_project/seeds/rates.csv", "code,rate\nEUR,1.5\n")
    shop.model("marts.fine", f"select id, amount from {ORDERS}")
    shop.model("marts.typo", f"{{# a\nremark #}}\nselect amount as amuont2,\n  id,\n  amuont\nfrom {ORDERS}")
    shop.model("marts.after_typo", "select whatever from {{ ref('typo') }}")
    shop.model("marts.of_job", "select _day,\ntwise from {{ source('clean', 'doubled') }}")
    shop.model("marts.of_seed", "select rate,\ncode + 1 from {{ ref('rates') }}")
    shop.model("marts.of_model", "select f.id,\nf._day from {{ ref('fine') }} as f")
    shop.model("marts.function", "select\nuper('a')")
    shop.model("marts.macro", "select\n{{ cents(1) }}")
    shop.model("marts.no_ref", "select *\nfrom raw.orders")
    shop.model("marts.no_day", daily() + f"select id from {ORDERS}")
    later = "{% if is_incremental() %}\nwhere id > (select max(idd) from {{ this }})\n{% endif %}"
    shop.model("marts.later", f"{INCREMENTAL}select id from {ORDERS}\n{later}")
    first = "{% if not is_incremental() %}\nwhere nope\n{% endif %}"
    shop.model("marts.first", f"{INCREMENTAL}select id from {ORDERS}\n{first}")
    shop.model("marts.inlined", f"{EPHEMERAL}select amont from {ORDERS}")
    for name in ("reader_a", "reader_b"):
        shop.model(f"marts.{name}", "select * from {{ ref('inlined') }}")
    snapshot(shop, "wrong", "unique_key='id', check_cols=['amout']")
    snapshot(shop, "history", "unique_key='id', check_cols='all'")
    shop.model("marts.of_snapshot", "select dbt_valid_to,\ndbt_valid_form from {{ ref('history') }}")
    spec = {"model": {"model_type": "linear_reg", "label": "amount"}}
    regression = f"{{{{ config(materialized='regression', meta={spec}) }}}}"
    shop.model("marts.fitted", f"{regression} select id, amount from {ORDERS}")
    shop.model("marts.scored", "select predicted_amount from {{ predict(ref('fitted'), ref('fine')) }}")
    shop.dbt_tests("fine", id=["unique"], amounts=["not_null"])
    shop.dbt_tests("typo", anything=["not_null"])
    shop.write("dbt_project/tests/positive.sql", "select * from {{ ref('fine') }}\nwhere amnt < 0")
    shop.suite("marts.fine", at_most("amounts", 1))
    shop.suite("clean.doubled", at_most("twice", 1), at_most("twic", 1))

    checked = shop.project.check()

    expected = {
        "typo.sql": (5, "Did you mean 'amount'?"),
        "of_job.sql": (2, "Did you mean 'twice'?"),
        "of_seed.sql": (2, "+(VARCHAR, INTEGER"),
        "of_model.sql": (2, "_day"),
        "function.sql": (2, "Did you mean 'upper'?"),
        "macro.sql": (2, "'cents' is undefined"),
        "no_ref.sql": (2, "ref() or source()"),
        "no_day.sql": (1, "must select that column"),
        "later.sql": (4, "Did you mean 'id'?"),
        "first.sql": (4, "nope"),
        "inlined.sql": (2, "Did you mean 'amount'?"),
        "wrong.sql": (2, "Did you mean 'amount'?"),
        "of_snapshot.sql": (2, "Did you mean 'dbt_valid_from'?"),
        "fine.yml": (8, "Did you mean 'amount'?"),
        "positive.sql": (2, "Did you mean 'amount'?"),
        "fine.json": (1, "Did you mean 'amount'?"),
        "doubled.json": (1, "Did you mean 'twice'?"),
    }
    found = {problem.file.rpartition("/")[2]: problem for problem in checked.problems}
    assert len(found) == len(checked.problems)
    assert {name: problem.line for name, problem in found.items()} == {n: e[0] for n, e in expected.items()}
    assert [str(found[name]) for name, (_, said) in expected.items() if said not in found[name].message] == []
    assert sorted(checked.unchecked) == ["marts.after_typo", "marts.scored"]
    assert shop.tables() == {}


def test_columns_that_rows_decide_are_taken_from_the_lake_while_the_code_is_unchanged(shop):
    shop.source()
    body = "return raw_orders.select(*[F.lit(1).alias(f'id_{r.id}') for r in raw_orders.collect()], 'id')"
    shop.job("wide", "raw_orders", body, whole=True)
    shop.model("marts.of_job", "select id_1 from {{ source('clean', 'wide') }}")
    pivot = f"pivot (select 'n' || id as id, amount from {ORDERS}) on id using sum(amount)"
    shop.model("marts.pivoted", pivot)
    shop.model("marts.of_pivot", "select n1 from {{ ref('pivoted') }}")
    asked = "{% set t = source('raw', 'orders') %}select 1 as c{{ run_query('select id from ' ~ t)[0][0] if execute }}"
    shop.model("marts.asked", asked)
    shop.model("marts.of_asked", "select c1 from {{ ref('asked') }}")
    python = "def model(dbt, session):\n    return dbt.source('raw', 'orders').project('id as py')"
    shop.write("dbt_project/models/marts/python.py", python)
    shop.model("marts.of_python", "select py from {{ ref('python') }}")
    shop.model("marts.stacked", f"select distinct * from {ORDERS} union all select 1, 2")
    shop.model("marts.unused", f"{EPHEMERAL}select nope from {ORDERS}")
    listed = f"{{% for c in adapter.get_columns_in_relation({ORDERS[2:-2]}) %}}{{{{ c.name }}}} as x{{{{ c.name }}}},"
    shop.model("marts.listed", f"select {listed}{{% endfor %}} 1 as one from {ORDERS}")
    shop.model("marts.of_listed", "select xamount from {{ ref('listed') }}")

    done = shop.cli("check")
    assert done.exit_code == 0, done.output
    assert "Only a run can check the columns of 7 models" in done.output
    shop.deliver(1, (1, 10))
    assert statuses(shop.run(1)) == "p"

    shop.model("marts.of_pivot", "select n2 from {{ ref('pivoted') }}")
    checked = json.loads(shop.cli("check", "--json").stdout)
    assert [problem["file"] for problem in checked["problems"]] == ["dbt_project/models/marts/of_pivot.sql"]
    assert sorted(checked["unchecked"]) == ["marts.asked", "marts.pivoted", "marts.python"]
    shop.model("marts.pivoted", pivot.replace("|| id", "|| (id + 1)"))
    assert shop.project.check().problems == ()


def test_hooks_give_their_definitions_and_have_no_other_effect(shop, tmp_path):
    shop.source()
    outside = tmp_path / "outside"
    outside.mkdir()
    with duckdb.connect(outside / "audit.duckdb") as audit:
        audit.execute("create table runs as select 1 as n")
    before = {file.name: file.read_bytes() for file in outside.iterdir()}

    def export(name):
        return f"copy (select 1) to '{outside / name}.csv'"

    hooks = {"pre_hook": f"create macro thrice(n) as n * 3; {export('pre')}", "post_hook": export("post")}
    shop.model("marts.hooked", f"{{{{ config({hooks}) }}}} select thrice(twice(id)) as n from {ORDERS}")
    shop.model("marts.of_hooked", "select twice(m) from {{ ref('hooked') }}")
    shop.model("marts.sends", f'{{% do run_query("{export("query")}") %}} select 1 as n')
    shop.model("marts.altered", "{{ config(post_hook='alter table {{ this }} add b int') }} select 1 as a")
    shop.model("marts.of_altered", "select b from {{ ref('altered') }}")
    project, profiles = (shop.root / "dbt_project" / name for name in ("dbt_project.yml", "profiles.yml"))
    starts = ["create macro twice(n) as n * 2", export("start"), "create view audit.seen as select 1"]
    project.write_text(project.read_text() + yaml.safe_dump({"on-run-start": starts}))
    profile = yaml.safe_load(profiles.read_text())
    for output in profile["headwater"]["outputs"].values():
        output["attach"] = [{"path": str(outside / "audit.duckdb")}]
    profiles.write_text(yaml.safe_dump(profile))

    checked = shop.project.check()

    assert [problem.file for problem in checked.problems] == ["dbt_project/models/marts/of_hooked.sql"]
    assert sorted(checked.unchecked) == ["marts.of_altered", "marts.sends"]
    assert {file.name: file.read_bytes() for file in outside.iterdir()} == before
