"""The private parts of dbt that Headwater sets, and whose loss in an upgrade would raise no error."""

from datetime import UTC, datetime

from dbt.compilation import Compiler

from headwater._compat.dbt.runners import set_batch
from headwater.dbt.invocation import invoked
from tests.library.workspace import daily


def test_a_batch_that_is_set_filters_a_models_inputs(shop):
    shop.model("staging.days", "{{ config(event_time='_day') }} select current_date as _day")
    shop.model("marts.lines", daily() + "select '{{ model.batch.id }}' as batch from {{ ref('days') }}")
    with invoked(shop.project.settings) as invocation:
        node = next(node for node in invocation.manifest.nodes.values() if node.name == "lines")
        set_batch(node, datetime(2024, 1, 5, tzinfo=UTC), datetime(2024, 1, 6, tzinfo=UTC))
        sql = (
            Compiler(invocation.config).compile_node(node, invocation.manifest, {}, write=False).compiled_code
        )
    assert "'20240105' as batch" in sql
    assert "_day >= '2024-01-05 00:00:00+00:00' and _day < '2024-01-06 00:00:00+00:00'" in sql
