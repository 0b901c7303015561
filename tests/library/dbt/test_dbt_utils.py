"""The integration tests of dbt-utils, dropped in as they are, do what they do under plain dbt."""

import shutil

import pytest

from tests.library.dbt.dropping_in import dbt, failed_nodes, relations_in, relations_of
from tests.library.workspace import day, errors

PROFILE = "integration_tests: {target: prod, outputs: {prod: {type: duckdb, path: plain.duckdb, threads: 2}}}"
READS_THE_CLOCK = "main.recency_time_"


@pytest.mark.slow
def test_it_gives_plain_dbts_rows_and_fails_only_what_plain_dbt_fails(shop, outside_data, tmp_path):
    package = outside_data / "dbt-utils"
    folder = shop.root / "dbt_project"
    shutil.rmtree(folder)
    shutil.copytree(package / "integration_tests", folder, copy_function=shutil.copyfile)
    for path in (folder, *folder.rglob("*/")):
        path.chmod(0o755)
    (folder / "package-lock.yml").unlink()
    (folder / "packages.yml").write_text(f"packages: [{{local: '{package}'}}]")
    (folder / "profiles.yml").write_text(PROFILE)
    assert dbt(folder, "deps").returncode == 0
    plain = shutil.copytree(folder, tmp_path / "plain", symlinks=True)
    dbt(plain, "build")
    expected, failed = relations_in(plain / "plain.duckdb"), failed_nodes(plain)
    assert len(failed) == 4

    found = errors(shop.run(1, pipeline="dbt_utils_integration_tests"))

    assert {finding.check.table for finding in found} <= {
        *(f"main.{name.split('.')[2]}" for name in failed),
        "main.data_test_equality_floats_a",
    }
    assert {"main.test_date_spine", "main.data_test_equality_floats_a"} <= {f.check.table for f in found}
    assert failed_nodes(folder) <= failed
    actual = relations_of(shop, expected, held=day(1))
    assert len(actual) > 120
    for name, (columns, rows) in expected.items():
        assert actual[name][0] == columns, name
        assert len(actual[name][1]) == len(rows), name
        assert name.startswith(READS_THE_CLOCK) or actual[name][1] == rows, name
