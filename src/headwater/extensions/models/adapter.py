"""The adapter methods behind the `regression` materialization and the macros `predict` and `evaluate`."""

from typing import Any

import duckdb
from dbt.adapters.base.meta import available
from dbt.flags import get_flags
from dbt_common.exceptions import CompilationError, DbtRuntimeError

from headwater.dbt.adapter import DuckDBAdapter
from headwater.extensions.models.build import version_in_training
from headwater.extensions.models.roles import Roles
from headwater.extensions.models.spec import parse_model
from headwater.extensions.models.stored import describe
from headwater.project.days import UNTRAINED


class TrainingAdapter(DuckDBAdapter):
    """Lets macros train a model, and ask which columns a model uses."""

    @available.parse_none
    def train_model(self, query: str, settings: Any, earlier: Any) -> str | None:
        """Train on `query`, and return a query for the rows to evaluate on, or None if it is left untrained."""
        from headwater.extensions.models.training import train

        try:
            spec = parse_model(settings)
        except ValueError as error:
            raise DbtRuntimeError(str(error)) from None
        version = UNTRAINED if getattr(get_flags(), "EMPTY", False) else version_in_training.get()
        with self._cursor() as connection:
            return train(connection, query, spec, earlier and earlier.render(), version)

    @available.parse_none
    def describe_model(self, model: Any) -> Roles | None:
        """Return the roles of a model's columns, or None if it is not built, so that the project still compiles."""
        if not isinstance(model, self.Relation):
            raise CompilationError(f"Name the model with ref(), as in ref('{model}')")
        with self._cursor() as connection:
            try:
                return describe(connection, model.render()).roles
            except duckdb.CatalogException:
                return None
