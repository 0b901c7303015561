"""A saved file shows no more than the screen, and holds nothing that a spreadsheet would run."""

import csv
import json

import pytest

FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", "\t=1", "\r=1", "=a\nb", "-e5"]
HARMLESS = ["-5", "+1.5", "-1e5", "-1,200.50", "-.5%", "-", "a=1", "'=1", "é"]
EMAIL = "zq7@example.org"


def cells(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.reader(file))


@pytest.fixture
def shop(shop):
    shop.source(columns={"id": "bigint", "note": "text", "email": {"type": "text", "tags": ["pii"]}})
    for n in (1, 2):
        shop.deliver(n, (-n, "=1+1", EMAIL), header="id,note,email")
        shop.run(n)
    return shop


def test_only_cells_that_would_run_are_guarded_and_counted(shop, tmp_path):
    texts = ", ".join("'" + text.replace("'", "''") + "'" for text in FORMULAS + HARMLESS)
    query = (
        f"""select unnest([{texts}]) as "=head", -1 as "-1", '=e'::enum('=e') as kind, null::text as gap"""
    )
    done = shop.cli("sql", query, "--out", tmp_path / "out.csv", "--json")
    expected = [f"'{text}" for text in FORMULAS] + HARMLESS
    assert cells(tmp_path / "out.csv") == [
        ["'=head", "-1", "kind", "gap"],
        *([text, "-1", "'=e", ""] for text in expected),
    ]
    guarded = 1 + len(FORMULAS) + len(expected)
    assert json.loads(done.stdout)["guarded"] == guarded and f"{guarded} cells" in done.stderr


def test_the_count_and_the_order_hold_over_many_rows(shop, tmp_path, caplog):
    query = "select if(range % 3 = 0, '=', '') || range as a, '@x' as b from range(300000) order by range"
    assert shop.project.query(query).write(tmp_path / "out.csv") == 300_000
    assert "400,000 cells" in caplog.text
    assert [a.lstrip("'=") for a, _ in cells(tmp_path / "out.csv")[1:]] == list(map(str, range(300_000)))


@pytest.mark.parametrize("command", [("sql", "from raw.orders"), ("diff", "raw.orders", 1, 2)])
def test_exact_and_other_formats_are_left_alone(shop, tmp_path, command):
    for name, options, is_guarded in (
        ("a.csv", (), True),
        ("b.csv", ("--exact",), False),
        ("c.json", (), False),
    ):
        done = shop.cli(*command, "--out", tmp_path / name, *options)
        saved = (tmp_path / name).read_text()
        assert "=1+1" in saved and ("'=1+1" in saved) == ("--exact" in done.stderr) == is_guarded
    assert shop.cli("sql", "select '=1' as a", "--format", "csv").stdout == "a\n=1\n"


@pytest.mark.parametrize("form", ["csv", "json", "parquet"])
def test_a_saved_diff_masks_what_the_screen_does(shop, tmp_path, monkeypatch, form):
    out = tmp_path / f"changes.{form}"

    def saved():
        shop.cli("diff", "raw.orders", 1, 2, "--key", "email", "--out", out)
        return shop.rows(f"select id, email from '{out}'")

    assert saved() == [(-2, "***")]
    assert shop.project.diff("raw.orders", 1, 2).rows.to_arrow()["email"].to_pylist() == ["***"]
    monkeypatch.setenv("HEADWATER_SHOW_PII", "1")
    assert saved() == [(-2, EMAIL)]
