"""An erasure never publishes rows of new code that its gates would have held."""

import pytest

from headwater.project.errors import HeadwaterError
from tests.library.maintenance.forgetting import ANN, HEADER, PEOPLE, WHERE
from tests.library.workspace import at_most, daily, statuses

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("check", ["suite", "test"])
def test_a_faulty_edit_stops_it_and_a_stricter_check_does_not(shop, check):
    def model(factor):
        rows = f"select _day, id, amount * {factor} as amount from {{{{ source('raw', 'orders') }}}}"
        shop.model("marts.lines", daily() + rows)

    def allow(amounts):
        if check == "suite":
            shop.suite("marts.lines", at_most("amount", max(amounts)))
        else:
            shop.dbt_tests("lines", amount=[{"accepted_values": {"arguments": {"values": amounts}}}])

    shop.source(columns=PEOPLE)
    model(1)
    allow([5, 7])
    shop.deliver(1, (1, "bob@x", 5), (2, ANN, 7), header=HEADER)
    assert statuses(shop.run(1)) == "p"
    model(100)
    with pytest.raises(HeadwaterError, match=r"marts\.lines would be emptied.*its rows fail .* on amount"):
        shop.project.forget("orders", WHERE)
    assert shop.column("select amount from marts.lines") == [5, 7]
    model(1)
    allow([1])
    shop.project.forget("orders", WHERE)
    assert shop.column("select amount from marts.lines") == [5]
