import pytest

from headwater.tracking import session


@pytest.fixture(autouse=True)
def _own_session():
    with session():
        yield
