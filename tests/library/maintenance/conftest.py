import pytest

from tests.library.maintenance.damaging import TEN


@pytest.fixture
def ten(shop):
    """A lake with one day of ten orders."""
    shop.source()
    shop.deliver(1, *TEN)
    shop.run(1)
    return shop
