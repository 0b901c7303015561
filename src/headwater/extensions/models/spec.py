"""The settings of a model that is trained in SQL."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PositiveInt, ValidationError, field_validator, model_validator

from headwater.project.documents import Document, explain
from headwater.project.meta_keys import MetaKey
from headwater.project.tables import REGRESSION

_Amount = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class ModelSpec(Document, frozen=True):
    """The settings under a regression's `meta.model`. They are named as BigQuery ML's options, where it has them."""

    model_type: Literal["linear_reg", "logistic_reg"]
    label: str
    positive_class: bool | int | str | None = None
    l1_reg: _Amount = 0
    l2_reg: _Amount | None = None
    auto_class_weights: bool = False
    class_weights: dict[str, Annotated[_Amount, Field(gt=0)]] = {}
    optimize_strategy: Literal["auto_strategy", "normal_equation", "batch_gradient_descent"] = "auto_strategy"
    max_iterations: PositiveInt = 200
    early_stop: bool = False
    min_rel_progress: _Amount = 0.01
    warm_start: bool = False
    data_split_method: Literal["auto_split", "random", "seq", "custom", "no_split"] = "auto_split"
    data_split_col: str | None = None
    data_split_eval_fraction: float = Field(0.2, gt=0, lt=1)
    min_rows: PositiveInt = 2
    retrain_every_days: PositiveInt | Literal["never"] = 7

    @field_validator("class_weights", mode="before")
    @classmethod
    def _keyed_by_text(cls, weights: Any) -> Any:
        """Refuse a key that is not text, since dbt cannot log a model whose meta has one."""
        if isinstance(weights, dict) and not all(isinstance(key, str) for key in weights):
            raise ValueError("put each class in quotes, as in {'true': 5}.")
        return weights

    @model_validator(mode="after")
    def _sound(self) -> Self:
        has_classes = self.auto_class_weights or self.class_weights or self.positive_class is not None
        if has_classes and not self.is_logistic:
            raise ValueError("only logistic_reg has classes.")
        if self.auto_class_weights and self.class_weights:
            raise ValueError("give class_weights or auto_class_weights, not both.")
        if self.optimize_strategy == "normal_equation" and self.needs_descent:
            raise ValueError("the normal equation is for linear_reg, without l1_reg or warm_start.")
        if self.data_split_method in ("seq", "custom") and not self.data_split_col:
            raise ValueError(f"the split '{self.data_split_method}' needs a data_split_col.")
        if (self.data_split_col or "").lower() == self.label.lower():
            raise ValueError("the label cannot be the data_split_col.")
        return self

    @property
    def is_logistic(self) -> bool:
        return self.model_type == "logistic_reg"

    @property
    def needs_descent(self) -> bool:
        return self.is_logistic or self.warm_start or self.l1_reg > 0

    @property
    def l2(self) -> float:
        """The L2 penalty. A logistic model defaults to 1, or a category with one class would get an infinite weight."""
        return float(self.is_logistic) if self.l2_reg is None else self.l2_reg


def parse_model(settings: Any) -> ModelSpec:
    """Return the validated settings. Raises ValueError with a message for the user."""
    if not isinstance(settings, dict):
        raise ValueError("a regression needs meta={'model': {'model_type': ..., 'label': ...}}.")
    try:
        return ModelSpec.model_validate(settings)
    except ValidationError as error:
        first = min(error.errors(), key=lambda found: found["type"] != "extra_forbidden")
        raise ValueError(f"model: {explain(ModelSpec, {**first, 'loc': first['loc'][:1]})}") from None


class _ModelKey(MetaKey[ModelSpec]):
    name, spec = "model", ModelSpec

    def parse(self, materialization: str, meta: Mapping[str, Any]) -> ModelSpec | None:
        return parse_model(meta.get(self.name)) if materialization == REGRESSION else None

    def fingerprint(self, spec: ModelSpec) -> str:
        """Leave out the schedule, since a new one changes no version that is already trained."""
        return spec.model_dump_json(exclude={"retrain_every_days"}, exclude_defaults=True)


MODEL = _ModelKey()
