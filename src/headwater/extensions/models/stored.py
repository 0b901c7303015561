"""The table in which a model is stored. Only `category` and `label_value` hold values from the training rows."""

from collections.abc import Mapping
from dataclasses import dataclass

from headwater.extensions.models.roles import Roles
from headwater.lake import duck
from headwater.project.errors import StepError

COLUMNS = {
    "part": "varchar",
    "name": "varchar",
    "category": "varchar",
    "label_value": "varchar",
    "weight": "double",
    "standardized_weight": "double",
    "mean": "double",
    "metric": "double",
    "setting": "varchar",
    "trained_through": "date",
}
INTERCEPT = "__INTERCEPT__"


@dataclass(frozen=True)
class Description:
    """What a stored model says about itself."""

    roles: Roles
    is_trained: bool
    warning: str | None  # why it is untrained, or not to be trusted


def settings_of(roles: Roles, others: Mapping[str, str | None]) -> dict[str, str]:
    """Return the settings to store with a model, leaving out those that are empty."""
    found = {
        "model_type": "logistic_reg" if roles.is_logistic else "linear_reg",
        "label": roles.label,
        "label_type": roles.label_type,
        "data_split_col": roles.split,
        **others,
    }
    return {name: value for name, value in found.items() if value}


def describe(connection: duck.Connection, table: str) -> Description:
    """Read a stored model's description. Raises StepError if the table is not a model."""
    if not COLUMNS.keys() <= duck.columns_of(connection, f"from {table}").keys():
        name = table.replace('"', "").split(".")[-1]
        raise StepError(f"{name} is not a model. Name one that is materialized='regression'", structural=True)
    rows = connection.execute(
        f"select distinct part, name, setting from {table} where part in ('setting', 'numeric', 'category') order by all"
    ).fetchall()
    settings = {name: setting for part, name, setting in rows if part == "setting"}
    roles = Roles(
        settings["model_type"] == "logistic_reg",
        settings["label"],
        settings["label_type"],
        tuple(name for part, name, _ in rows if part == "numeric"),
        tuple(name for part, name, _ in rows if part == "category"),
        settings.get("data_split_col"),
    )
    return Description(roles, "optimize_strategy" in settings, settings.get("warning"))
