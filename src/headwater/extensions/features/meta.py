"""Makes a dbt model a feature view, from its `meta.features`."""

from collections.abc import Mapping
from typing import Any

from pydantic import ValidationError

from headwater.project.documents import explain
from headwater.project.errors import StepError
from headwater.project.features import FeatureSpec
from headwater.project.meta_keys import MetaKey
from headwater.project.tables import Table


class _FeaturesKey(MetaKey[FeatureSpec]):
    name, spec = "features", FeatureSpec

    def parse(self, materialization: str, meta: Mapping[str, Any]) -> FeatureSpec | None:
        try:
            return FeatureSpec.model_validate(meta[self.name]) if self.name in meta else None
        except ValidationError as error:
            raise ValueError(f"features: {explain(FeatureSpec, error.errors()[0])}") from None


FEATURES = _FeaturesKey()


def check_columns(table: Table, columns: Mapping[str, str]) -> None:
    """Raise StepError if a feature view lacks a column that its settings name, or has one of the wrong type."""
    spec = FEATURES.of(table)
    if spec and (misfit := spec.misfit(columns)):
        raise StepError(f"{table.file}: features: {misfit}", structural=True)
