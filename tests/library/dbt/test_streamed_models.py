"""A large model's rows go from its query to its files, with no table between. They must be the same rows."""

import pytest

from headwater.dbt.plain.session import PlainSession
from tests.library.workspace import Workspace, daily, errors, statuses

ORDERS = "{{ source('raw', 'orders') }}"
STREAMED = {
    "lines": daily() + f"select _day, id, id, null as nothing, 100 // amount as n from {ORDERS}",
    "filtered": daily(lookback_days=1)
    + f"from (select _day + 9 * (id % 2)::int as _day, id from {ORDERS}) where md5(id::text) <> md5('1') and id <> 3",
    "stray": daily() + f"select if(id = 4, null, _day) as _day, id from {ORDERS}",
    "failing": daily() + f"select _day, (amount * 3)::tinyint as n from {ORDERS}",
    "whole": f"select id from {ORDERS} order by amount desc",
}
AS_TABLES = {
    "sums": f"select sum(amount) as total from {ORDERS}",
    "pivoted": f"pivot (select id, amount from {ORDERS}) on id using max(amount)",
}


def built(shop):
    shop.source()
    for name, sql in (STREAMED | AS_TABLES).items():
        shop.model(f"marts.{name}", sql)
    for n, rows in enumerate([[(1, 10), (2, 20)], [(3, 30)], [(6, 5)], [(4, 10)], [(8, 90)]], 1):
        shop.deliver(n, *rows)
    result = shop.run(1, 5)
    return statuses(result), [str(f) for f in errors(result)], shop.tables(), shop.rows("from marts.whole")


@pytest.mark.slow
def test_a_streamed_model_gives_what_its_table_does(shop, tmp_path_factory, monkeypatch):
    monkeypatch.setenv("HEADWATER_WORKERS", "1")
    usual = built(Workspace(tmp_path_factory.mktemp("usual")))
    tried, try_view = {}, PlainSession._try_view

    def noted(session, view, code):
        tried[view.relation.rpartition(".")[2].strip('"')] = is_streamed = try_view(session, view, code)
        return is_streamed

    monkeypatch.setattr("headwater.execute.builders.dbt.STREAMED_FROM", 0)
    monkeypatch.setattr(PlainSession, "_try_view", noted)
    assert built(shop) == usual and usual[0] == "ppphh"
    assert tried == dict.fromkeys(STREAMED, True) | dict.fromkeys(AS_TABLES, False)
