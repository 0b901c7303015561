"""An edit to a project-wide setting alone rebuilds the tables that it may change."""

import pytest

from tests.library.dbt.dropping_in import drop_in
from tests.library.workspace import rebuilt

TABLE = "{{ config(materialized='table') }} "
PROJECT = "name: theirs\nprofile: theirs\n"
CAST = "{%% macro duckdb__safe_cast(field, type) %%}'%s'{%% endmacro %%}"
PROFILE = (
    "theirs: {target: dev, outputs: {dev: {type: duckdb, module_paths: [../lib], plugins: [{module: udfs}]}}}"
)
PLUGIN = """
from dbt.adapters.duckdb.plugins import BasePlugin
from rates import RATE

class Plugin(BasePlugin):
    def configure_connection(self, conn):
        conn.execute(f"create macro rate() as {RATE}")
"""


@pytest.mark.slow
def test_dispatch_and_quoting_count_as_code(shop):
    folder = drop_in(
        shop,
        {
            "models/a.sql": TABLE + "select {{ dbt.safe_cast('1', 'text') }} as x",
            "models/b.sql": TABLE + "select '{{ this.include(database=false) }}' as name",
            "dbt_packages/tools/dbt_project.yml": "name: tools",
            "dbt_packages/tools/macros/cast.sql": CAST % "theirs",
        },
    )

    def run(settings):
        (folder / "dbt_project.yml").write_text(PROJECT + settings)
        return shop.run(1, pipeline="theirs")

    dispatch = "dispatch: [{macro_namespace: dbt, search_order: [tools, dbt]}]\n"
    run("")
    assert rebuilt(run("quoting: {schema: true}")) == {}
    run(dispatch)
    assert shop.column("from main.a") == ["theirs"]
    (folder / "dbt_packages/tools/macros/cast.sql").write_text(CAST % "edited")
    run(dispatch)
    assert shop.column("from main.a") == ["edited"]
    run(dispatch + "quoting: {identifier: false}")
    assert shop.column("from main.b") == ['"main".b']


@pytest.mark.slow
def test_a_plugins_modules_count_as_code(shop):
    drop_in(shop, {"models/a.sql": TABLE + "select rate() as x", "profiles.yml": PROFILE})
    shop.write("lib/udfs.py", PLUGIN)
    for rate in (1, 20):
        shop.write("lib/rates.py", f"RATE = {rate}")
        shop.run(1, pipeline="theirs")
        assert shop.column("from main.a") == [rate]
