"""The commands of the page "Bring your dbt project and suites" work as they are written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import headwater

PAGE = Path(__file__).parents[3] / "docs/bring-your-project.md"
THEIRS = {
    "jaffle/dbt_project.yml": "name: jaffle\nprofile: jaffle\nflags: {send_anonymous_usage_stats: false}\n",
    "jaffle/profiles.yml": "jaffle: {target: dev, outputs: {dev: {type: duckdb, path: jaffle.duckdb}}}",
    "jaffle/data/orders.csv": "id,customer,amount\n1,ada,5\n2,ada,6\n3,bo,7\n",
    "jaffle/models/sources.yml": "sources: [{name: shop, meta: {external_location: 'data/{name}.csv'}, tables: [{name: orders}]}]",
    "jaffle/models/customers.sql": "select customer, sum(amount) as spent from {{ source('shop', 'orders') }} group by 1",
    "jaffle/great_expectations/expectations/orders.json": '{"expectation_suite_name": "orders", "expectations": '
    '[{"expectation_type": "expect_column_values_to_not_be_null", "kwargs": {"column": "id"}}]}',
}  # fmt: skip


@pytest.mark.slow
def test_the_commands_publish_a_project_before_and_after_it_has_contracts(tmp_path):
    for path, text in THEIRS.items():
        (tmp_path / path).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / path).write_text(text)
    script = "".join(re.findall(r"```sh\n(.*?)```", PAGE.read_text(), re.DOTALL))
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}

    done = subprocess.run(
        ["bash", "-ec", script], cwd=tmp_path, env=environment, capture_output=True, text=True
    )

    assert done.returncode == 0, done.stdout + done.stderr
    project = headwater.open(tmp_path / "shop")
    assert [release.pipeline for release in sorted(project.releases(), key=lambda r: r.number)] == [
        "jaffle",
        "shop",
        "shop",  # checked again, by the suite
    ]
    for release in (1, 2, 3):
        with project.cursor("from main.customers order by 1", as_of=release) as cursor:
            assert cursor.fetchall() == [("ada", 11), ("bo", 7)]
