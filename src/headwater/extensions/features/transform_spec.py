"""Transforms of features, as a user writes them."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    FiniteFloat,
    RootModel,
    field_validator,
    model_validator,
)

from headwater.project.documents import Document
from headwater.project.errors import suggest

MOST_CATEGORIES = 10_000
# What a bare name stands for.
_USUAL: dict[str, Any] = {"impute": "mean", "scale": "standard", "one_hot": 100, "bin": 10, "hash": 1024}


class Constant(Document, frozen=True):
    """A fixed value to fill nulls with."""

    value: bool | int | FiniteFloat | str


class TransformStep(Document, frozen=True):
    """One transform of a feature. Exactly one of its fields is set."""

    impute: Literal["mean", "median", "mode"] | Constant | None = None
    scale: Literal["standard", "minmax", "robust"] | None = None
    one_hot: Annotated[int, Field(ge=1, le=MOST_CATEGORIES)] | None = None
    bin: Annotated[int, Field(ge=2, le=MOST_CATEGORIES)] | tuple[FiniteFloat, ...] | None = None
    hash: Annotated[int, Field(ge=2, le=2**31)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_name(cls, value: Any) -> Any:
        for name in [value] if isinstance(value, str) else value if isinstance(value, dict) else ():
            if name not in _USUAL:
                raise ValueError(f"'{name}' is not one of {', '.join(_USUAL)}.{suggest(name, _USUAL)}")
        return {value: _USUAL[value]} if isinstance(value, str) else value

    @field_validator("impute", mode="before")
    @classmethod
    def _number_is_constant(cls, value: Any) -> Any:
        return {"value": value} if isinstance(value, int | float) else value

    @model_validator(mode="after")
    def _just_one(self) -> Self:
        if len(self.model_dump(exclude_none=True)) != 1:
            raise ValueError(
                "give one transform a step, and several steps as a list, which sets their order."
            )
        if isinstance(self.bin, tuple) and (not self.bin or list(self.bin) != sorted(set(self.bin))):
            raise ValueError("bin: give the edges in rising order.")
        return self


Steps = Annotated[
    tuple[TransformStep, ...], BeforeValidator(lambda v: v if isinstance(v, list | tuple) else [v])
]


class Transforms(RootModel[dict[str, Steps]]):
    """The steps to apply to each column, in order."""

    model_config = ConfigDict(frozen=True)
