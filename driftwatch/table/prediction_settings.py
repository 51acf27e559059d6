"""The setting `prediction`: where the served model's output is, and what the user knows about it."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, FiniteFloat, model_validator

from driftwatch.settings import Settings
from driftwatch.table.parsing.cells import category_in, text_of

MetricName = Literal[
    "accuracy",
    "roc_auc",
    "average_precision",
    "precision",
    "recall",
    "f1",
    "log_loss",
    "brier",
    "calibration_error",
    "cost",
    "mae",
    "rmse",
    "bias",
]
#: With `rank`, a score only puts the rows in order, as a credit score does.
Scale = Literal["probability", "percent", "logit", "rank"]


def _class_name(given: Any) -> Any:
    return category_in(text_of(given)) if isinstance(given, str | int | float) else given


ClassName = Annotated[str, BeforeValidator(_class_name, json_schema_input_type=str | int | float | bool)]
#: A number, or the field that holds one for each row.
Amount = Annotated[FiniteFloat | str, Field(union_mode="left_to_right")]


class CostSettings(Settings):
    """What each kind of error costs, in the user's own unit."""

    false_negative: Amount = 0.0
    false_positive: Amount = 0.0


class PredictionSettings(Settings):
    """The fields of the served model's output. What is left unsaid is learnt from the reference."""

    score: str | dict[ClassName, str] | None = None
    classes: tuple[ClassName, ...] = ()  # the order of a vector
    decision: str | None = None
    positive: ClassName | None = None
    scale: Scale | None = None
    threshold: FiniteFloat | None = None
    metric: MetricName | None = None
    cost: CostSettings | None = None

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not (self.score or self.decision):
            raise ValueError("needs `score` or `decision`")
        if self.classes and not isinstance(self.score, str):
            raise ValueError("`classes` gives the order of a vector, so `score` must name one field")
        if len(self.class_fields) == 1 or len(set(self.classes)) < len(self.classes):
            raise ValueError("needs two or more different classes; for one class's score, give `score` and `positive`")
        if self.threshold is not None and (self.decision or not self.score):
            raise ValueError("give `threshold` or `decision`, but only one of them")
        if self.metric == "cost" and not self.cost:
            raise ValueError("`metric: cost` needs `cost`")
        return self

    @property
    def vector(self) -> str | None:
        """The field that holds a list with each class's probability."""
        return self.score if self.classes and isinstance(self.score, str) else None

    @property
    def class_fields(self) -> dict[str, str]:
        """The field of each class's score, if each has one. A vector is spread over fields such as `score.cat`."""
        return self.score if isinstance(self.score, dict) else {name: f"{self.score}.{name}" for name in self.classes}

    @property
    def fields(self) -> dict[str, str]:
        """The fields of the output, by the setting that names each. The first stands for the whole."""
        if self.class_fields:
            named = {f"prediction.score.{name}": field for name, field in self.class_fields.items()}
        else:
            named = {"prediction": self.score} if isinstance(self.score, str) else {}
        return named | ({"prediction.decision": self.decision} if self.decision else {})

    @property
    def cost_fields(self) -> dict[str, str]:
        """The fields that hold costs, by the setting that names each. They may be features too."""
        return {f"prediction.cost.{key}": own for key, own in self.cost or () if isinstance(own, str)}


def expanded_prediction(given: Any) -> Any:
    """Expands the short form, which only names a field."""
    return {"score": given} if isinstance(given, str | int) else given
