"""A saved CSV guards a formula whatever the type of its column."""


def test_unions_and_intervals_are_guarded(shop, tmp_path):
    shop.source()
    shop.deliver(1, (1, 5))
    shop.run(1)
    query = "select union_value(s := '=1+1') as a, interval '-1 day' as b, interval '1 day' as c"
    shop.cli("sql", query, "--out", tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text() == "a,b,c\n'=1+1,'-1 day,1 day\n"
