"""What each column of a training query is for."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from headwater.extensions.models.spec import ModelSpec
from headwater.project.errors import StepError, suggest

_NUMBER = re.compile(r"U?(TINY|SMALL|BIG|HUGE)INT|U?INTEGER|FLOAT|DOUBLE|DECIMAL\(\d+,\d+\)")
_CATEGORY = re.compile(r"VARCHAR|BOOLEAN|UUID|ENUM\(.*\)", re.DOTALL)


class TooLittleData(StepError):
    """Training failed only for want of rows, so a later day may succeed."""


@dataclass(frozen=True)
class Roles:
    """The label, the features and the split column of a training query."""

    is_logistic: bool
    label: str
    label_type: str
    numeric: tuple[str, ...]
    categorical: tuple[str, ...]
    split: str | None = None

    @property
    def features(self) -> tuple[str, ...]:
        return (*self.numeric, *self.categorical)


def roles_of(spec: ModelSpec, columns: Mapping[str, str]) -> Roles:
    """Return the role of each of a query's columns. Raises StepError if a type does not suit its role."""
    label = _named("label", spec.label, columns)
    split = _named("data_split_col", spec.data_split_col, columns) if spec.data_split_col else None
    label_type = "VARCHAR" if columns[label].startswith("ENUM") else columns[label]
    if not (_NUMBER.fullmatch(label_type) or (spec.is_logistic and _CATEGORY.fullmatch(label_type))):
        wanted = "a boolean, a number or text" if spec.is_logistic else "a number"
        raise _mistake(f"the label {label} is {label_type}, and {spec.model_type} needs {wanted}")
    if split and spec.data_split_method == "custom" and columns[split] != "BOOLEAN":
        raise _mistake(f"a custom split holds out the rows where {split} is true, so it must be a boolean")
    features = {n: kind for n, kind in columns.items() if n not in (label, split) and not n.startswith("_")}
    if not features:
        raise _mistake("the query has no column besides its label to learn from")
    numeric = tuple(name for name, kind in features.items() if _NUMBER.fullmatch(kind))
    categorical = tuple(name for name, kind in features.items() if _CATEGORY.fullmatch(kind))
    for name in (name for name in features if name not in {*numeric, *categorical}):
        raise _mistake(
            f"the feature {name} is neither a number, text nor a boolean. Derive one from it, or leave it out"
        )
    return Roles(spec.is_logistic, label, label_type, numeric, categorical, split)


def _named(setting: str, name: str, columns: Mapping[str, str]) -> str:
    for column in columns:
        if column.lower() == name.lower():
            return column
    raise _mistake(f"the query has no column '{name}', which is its {setting}.{suggest(name, columns)}")


def _mistake(message: str) -> StepError:
    return StepError(message.rstrip("."), structural=True)
