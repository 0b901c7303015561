"""A job's settings are honoured or refused, however the decorator is reached."""

import pytest

from headwater.project.errors import ProjectError
from tests.library.workspace import errors

TOTAL = "def {name}(raw_orders, day):\n    return raw_orders.selectExpr('count(*) as n', f\"date '{{day}}' as _day\")\n"
HELPERS = """
    from headwater.spark import job, job as step

    weekly = job(lookback_days=6)

    def hidden(function):
        return lambda raw_orders, day: function(raw_orders, day)

    def weekly_job():
        return lambda function: hidden(job(lookback_days=6)(function))

    def timed_job(**labels):
        return lambda function: function
"""
HONOURED = [
    "from headwater.spark import job as hw\n@hw(lookback_days=6)",
    "import headwater.spark\n@headwater.spark.job(lookback_days=6)",
    "import headwater.spark as hs\nhw = hs.job\n@hw(lookback_days=6)",
    "from headwater import spark as hs\n@hs.job(**{'lookback_days': 6})",
    "from spark_jobs._shared import step\n@step(lookback_days=6)",
    "from . import _shared\n@_shared.hidden\n@_shared.step(lookback_days=6)",
    "from ._shared import *\n@timed_job(lookback_days=0, team='a')\n@step(lookback_days=6)",
]
REFUSED = {
    "@weekly\n{}": "lookback_days is set in a way that cannot be read",
    "@weekly_job()\n{}": "lookback_days is set in a way that cannot be read",
    "{}total = job(lookback_days=6)(total)": "lookback_days is set in a way that cannot be read",
    "OWN = dict(lookback_days=6)\n@step(**OWN)\n{}": "give @job literal values",
}


@pytest.fixture
def orders(shop):
    shop.source()
    shop.deliver(1, (1, 5))
    shop.deliver(2, (2, 6))
    shop.write("spark_jobs/_shared.py", HELPERS)
    return shop


def test_the_decorator_counts_under_any_name(orders):
    names = [f"total{n}" for n in range(len(HONOURED))]
    for name, start in zip(names, HONOURED, strict=True):
        orders.write(f"spark_jobs/{name}.py", f"{start}\n{TOTAL.format(name=name)}")
    assert errors(orders.run(1, 2)) == []
    assert [orders.column(f"select n from clean.{name}") for name in names] == [[1, 2]] * len(names)


@pytest.mark.parametrize(("text", "message"), REFUSED.items())
def test_settings_that_its_text_does_not_show_are_refused(orders, text, message):
    job = text.format(TOTAL.format(name="total"))
    orders.write("spark_jobs/total.py", f"from spark_jobs._shared import *\n{job}\n")
    with pytest.raises(ProjectError, match=message):
        orders.run(1, 2)
    assert message in orders.cli("check").output
    assert orders.tables() == {}
