"""The interface through which an extension takes settings from a dbt model's `meta`."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, Generic, TypeVar

from headwater.project.documents import Document
from headwater.project.tables import Table

Spec = TypeVar("Spec", bound=Document)


class MetaKey(ABC, Generic[Spec]):
    """A key of `meta` that an extension owns. The core keeps its settings in `Table.meta`, and never reads them."""

    name: str
    spec: type[Spec]

    @abstractmethod
    def parse(self, materialization: str, meta: Mapping[str, Any]) -> Spec | None:
        """Return a model's settings, or None if it has none. Raises ValueError with a message for the user."""

    def fingerprint(self, spec: Spec) -> str:
        """Return the text that the settings add to the model's code, so that an edit rebuilds it."""
        return spec.model_dump_json()

    def of(self, table: Table) -> Spec | None:
        """Return a table's settings, or None if it has none."""
        return self.spec.model_validate(table.meta[self.name]) if self.name in table.meta else None
