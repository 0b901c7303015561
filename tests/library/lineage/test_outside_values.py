"""What a job reads from outside the lake and its own code stays out of lineage events."""

import pytest


@pytest.mark.slow
def test_a_value_from_the_environment_is_not_written_into_an_event(shop, monkeypatch):
    monkeypatch.setenv("PEPPER", "zyxxyz")
    monkeypatch.setenv("BLOCKED", "86753091")
    shop.source()
    body = """
        import os
        rows = raw_orders.where(F.col("id") != int(os.environ["BLOCKED"])).where(f"'{os.environ['PEPPER']}' > ''")
        return rows.withColumn("tag", F.concat(F.lit("order-"), F.lit(os.environ["PEPPER"])))
    """
    shop.job("orders", "raw_orders", body)
    shop.deliver(1, (1, 5))
    shop.run(1)
    events = str(shop.project.events())
    assert ("order-" in events, "zyxxyz" in events, "86753091" in events) == (True, False, False)
