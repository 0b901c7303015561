"""The private parts of dbt that Headwater sets, and whose loss in an upgrade would raise no error."""

from datetime import UTC, datetime

from dbt.compilation import Compiler
from mashumaro.jsonschema import build_json_schema

from headwater._compat.dbt.runners import set_batch
from headwater._compat.dbt.startup import VALIDATED, skipping_schema_defaults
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


def test_a_schema_without_defaults_lacks_nothing_else():
    def without_defaults(part):
        if isinstance(part, dict):
            return {key: without_defaults(value) for key, value in part.items() if key != "default"}
        return list(map(without_defaults, part)) if isinstance(part, list) else part

    (kind,) = (kind for kind in VALIDATED if kind.__name__ == "ModelConfig")
    whole = build_json_schema(kind).to_dict()
    with skipping_schema_defaults():
        assert build_json_schema(kind).to_dict() == without_defaults(whole) != whole
