"""An expectation that a gate cannot honour is refused, and never passes unchecked."""

import pytest

from headwater.project.errors import ProjectError
from tests.library.workspace import expect


def test_a_comparison_with_another_table_is_refused(shop):
    shop.source()
    shop.deliver(1, (1, 1))
    shop.suite("raw.orders", expect("table_row_count_to_equal_other_table", other_table_name="raw.refunds"))
    assert shop.cli("check").exit_code == 1
    with pytest.raises(ProjectError, match=r"orders\.json:1: .*second table.*dbt test"):
        shop.run(1)
