"""The settings of a table's learned checks."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, PositiveFloat, field_validator, model_validator

from headwater.project.documents import Document
from headwater.project.errors import suggest

# In order of precedence, where several could explain a change in one column.
CHECKS = (
    "volume",
    "repeat",
    "swap",
    "nulls",
    "garbled",
    "categories",
    "default",
    "scale",
    "shift",
    "format",
    "segment",
    "drift",
)


def _off(value: Any) -> Any:
    return "off" if value is False else value  # YAML reads a bare off as false


# Off, only a warning, or how many times the usual tolerance to allow.
Setting = Annotated[Literal["off", "warn"] | PositiveFloat, BeforeValidator(_off)]


class Tuning(Document, frozen=True):
    """A table's `learned` settings, by the name of a check or for `all`, with overrides for single columns."""

    checks: dict[str, Setting] = {}
    columns: "dict[str, Tuning]" = {}

    @model_validator(mode="before")
    @classmethod
    def _as_written(cls, value: Any) -> Any:
        if not isinstance(value, dict):
            return {"checks": {"all": value}}
        if "checks" in value:
            return value
        return {
            "checks": {k: v for k, v in value.items() if k != "columns"},
            "columns": value.get("columns", {}),
        }

    @field_validator("checks")
    @classmethod
    def _known(cls, checks: dict[str, Setting]) -> dict[str, Setting]:
        for name in checks.keys() - {*CHECKS, "all"}:
            raise ValueError(f"'{name}' is not a learned check.{suggest(name, CHECKS)}")
        return checks

    def setting(self, check: str, column: str | None) -> Setting:
        """Return the most specific setting for a check on a column. The default is the usual tolerance."""
        own = self.columns[column].checks if column in self.columns else {}
        for level in (own, self.checks):
            if found := level.get(check) or level.get("all"):
                return found
        return 1.0
