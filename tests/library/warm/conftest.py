import pytest

from tests.library.warm.machine import Machine


@pytest.fixture
def machine():
    with Machine.made() as made:
        yield made


@pytest.fixture(scope="module")
def warm():
    with Machine.made() as made:
        yield made.warm_up()
