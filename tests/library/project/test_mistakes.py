"""A mistake in the user's files is reported with where, what and the fix."""

from datetime import date

import pytest

from headwater.project.errors import ProjectError
from headwater.project.paths import PathPattern

CONTRACT, JOB, SUITE = "sources/shop/orders.yml", "spark_jobs/orders.py", "expectations/raw/orders.json"
HEAD = "path: landing/{date}.csv\ncolumns:\n"


@pytest.mark.parametrize(
    ("path", "text", "message"),
    [
        (CONTRACT, HEAD + "  id: {type: bigint, requried: true}", "orders.yml:3: 'requried' is not a setting. Did you mean 'required'?"),
        (CONTRACT, HEAD + "  id: string", "Did you mean 'text'?"),
        (CONTRACT, HEAD + "  id: {type: decimal(12,2)}", "quote a decimal type"),
        (CONTRACT, HEAD + "  id: text\n  id: bigint", "orders.yml:4: 'id' is given twice"),
        (CONTRACT, HEAD + "  id: text\n  ID: text", "would match both"),
        (CONTRACT, HEAD + "  id: text\nkey: [di]", "key: 'di' is not a column"),
        (CONTRACT, HEAD + "  id: text\nquarantine_up_to: 0.5", "Write a percentage"),
        (CONTRACT, HEAD + "  at: {type: timestamp, timezone: Berlin}", "not a time zone"),
        (CONTRACT, "path: landing/{date:%Y-%m}.csv\ncolumns: {id: text}", "needs {date} in its path"),
        (CONTRACT, "columns: {id: text}", "'path' is required"),
        (CONTRACT, "path: [", "orders.yml:1:"),
        ("sources/other/orders.yml", HEAD + "  id: text", "raw.orders is also defined by"),
        ("sources/orders.yml", HEAD + "  id: text", "sources/<pipeline>/<name>.yml"),
        (JOB, "def orders(raw_order): ...", "orders.py:1: 'raw_order' names no other table"),
        (JOB, "def order(raw_orders): ...", "has no function 'orders'"),
        (JOB, "def orders(:", "orders.py:1:"),
        (JOB, "@job(lookback=1)\ndef orders(raw_orders): ...", "Did you mean 'lookback_days'?"),
        (JOB, "@job(lookback_days=N)\ndef orders(raw_orders): ...", "literal values"),
        (JOB, "@job(independent_days=True)\ndef orders(raw_orders, day): ...", "day by day can take 'day'"),
        ("expectations/raw/order.json", '{"expectations": []}', "Did you mean 'raw.orders'?"),
        (SUITE, "{\n,", "orders.json:2:"),
        (SUITE, '{"expectations": [{"type": "expect_column_to_exsit"}]}', "Did you mean 'expect_column_to_exist'?"),
        (SUITE, '{"expectations": [{"type": "expect_column_to_exist", "kwargs": {"colum": "id"}}]}', "colum"),
        ("dbt_project/models/marts/x.sql", "select * from {{ ref('nope') }}", "x.sql:1: it reads 'nope', which was not found"),
        ("dbt_project/models/quarantine/x.sql", "select 1", "the schema 'quarantine' is Headwater's"),
    ],
)  # fmt: skip
def test_message(shop, path, text, message):
    shop.source()
    shop.deliver(1, (1, 1))
    shop.write(path, text)
    with pytest.raises(ProjectError) as raised:
        shop.run(1)
    assert message in str(raised.value)


def test_column_names_that_yaml_would_turn_into_something_else(shop):
    shop.write(
        CONTRACT, 'path: landing/orders/{date}.csv\ncolumns: {no: text, 2020: text, "a\\"b\'; --": text}'
    )
    shop.deliver(1, "a,b,c", header='no,2020,"a""b\'; --"')
    shop.run(1)
    assert shop.project.sql("from raw.orders").column_names[:3] == ["no", "2020", "a\"b'; --"]


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("in/{date}*.csv", "in/2024-03-04 v2.csv"),
        ("in/*_{date:%Y%m%d}.csv", "in/shop_1_20240304.csv"),
        ("in/{date:%Y}/**/{date:%m-%d}.csv", "in/2024/a/b/03-04.csv"),
        ("in/{date:%d %b %y}.csv", "in/04 Mar 24.csv"),
    ],
)
def test_the_day_in_a_path(pattern, path):
    assert PathPattern(pattern).day_of(path) == date(2024, 3, 4)
