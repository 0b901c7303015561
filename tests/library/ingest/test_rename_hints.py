"""The alias that a finding proposes for a missing column is not just any column with some of its letters."""

import pytest

from tests.library.workspace import errors


@pytest.mark.parametrize(("title", "hint"), [("Lat", "aliases: [Lat]"), ("Deaths", "optional: true")])
def test_an_unrelated_column_is_not_proposed(shop, title, hint):
    shop.source(columns={"id": "bigint", "latitude": "double"})
    shop.deliver(1, (1, 2, 3), header=f"id,Active,{title}")
    assert hint in errors(shop.run(1))[0].message
