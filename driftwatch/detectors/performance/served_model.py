"""How a served model's output is read: its task, its scale, its positive class and its decisions."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from driftwatch.compute.arrays import Floats, Ints
from driftwatch.detectors.performance.figures import Interpretation
from driftwatch.detectors.performance.predictions import Predictions, Task, expit, logit
from driftwatch.table.parsing.cells import category_in
from driftwatch.table.prediction_settings import PredictionSettings, Scale
from driftwatch.table.rows import Rows

#: The score that stands for certainty, and the share of it by which rounding may take a score out of its range.
FULL_SCORES, RANGE_SLACK = {"probability": 1.0, "percent": 100.0}, 1e-3
#: A larger number counts as missing, since the squares of its squares would overflow.
MAX_MAGNITUDE = 1e50


@dataclass(frozen=True)
class ServedModel:
    """All that has been settled about a model's output. `settle` learns it from the reference."""

    settings: PredictionSettings
    label: str | None
    task: Task
    #: Of two classes, the negative and the positive one. Of more, all that are known; any other has the next number.
    classes: tuple[str, ...] = ()
    scale: Scale | None = None  # None if there is no score
    threshold: float | None = None
    #: The field of the decisions, and the class that each of its values stands for.
    decision: str | None = None
    decided: Mapping[str, int] = field(default_factory=dict)
    #: The class of each of the label's values. Of two classes, the negative may take in some rare ones.
    labelled: Mapping[str, int] = field(default_factory=dict)
    #: The mean and the standard deviation of a score that is only a rank.
    standard: tuple[float, float] = (0.0, 1.0)

    @property
    def width(self) -> int:
        """The number of classes that a row can have."""
        return 2 if self.task == "binary" else len(self.classes) + 1

    def describe(self) -> Interpretation:
        positive = self.classes[1] if self.task == "binary" and self.classes else None
        return Interpretation(self.task, self.scale, positive, self.threshold)

    def labels_of(self, rows: Rows) -> Floats:
        """Gives each row's quantity or the number of its class, and NaN where it has no label."""
        column = rows.column(self.label or "")
        if self.task == "quantity":
            return numbers_in(rows, self.label or "")
        unknown = np.nan if self._unknown_class < 0 else self._unknown_class
        return column.as_text().lookup(lambda name: self.labelled.get(name, unknown), np.nan).astype(np.float64)

    def read(self, rows: Rows) -> Predictions:
        if self.task == "quantity":
            return Predictions(numbers_in(rows, next(iter(self.settings.fields.values()))))
        decision = self._logged_decisions(rows)
        said = self._of_two_classes(rows, decision) if self.task == "binary" else self._of_many_classes(rows, decision)
        return said if decision is None else replace(said, value=np.where(decision < 0, np.nan, said.value))

    def probability_of(self, scores: Floats) -> Floats:
        """Turns scores into probabilities. One that is out of its range has none."""
        if self.scale not in FULL_SCORES:
            return expit(scores)
        share = scores / FULL_SCORES[self.scale]
        return np.where(np.abs(share - 0.5) <= 0.5 + RANGE_SLACK, share.clip(0, 1), np.nan)

    @property
    def _unknown_class(self) -> int:
        """The number of a class that the reference lacks: one of "the rest", or none beside exactly two."""
        if self.task != "binary":
            return len(self.classes)
        return 0 if self.settings.positive and len(self.labelled) > 2 else -1

    def _logged_decisions(self, rows: Rows) -> Ints | None:
        if self.decision is None:
            return None
        unknown = self._unknown_class
        return rows.categories(self.decision).lookup(lambda name: self.decided.get(category_in(name), unknown), -1)

    def _of_two_classes(self, rows: Rows, decision: Ints | None) -> Predictions:
        costs = self._costs(rows)
        if self.scale is None:
            assert decision is not None
            return Predictions(decision.astype(np.float64), decision, costs=costs)
        if fields := self.settings.class_fields:
            at = list(fields).index(self._score_class(self.classes[1]))
            chance = self._class_probabilities(rows)[:, at]
            score = logit(chance) if self.scale == "logit" else chance * FULL_SCORES.get(self.scale, 1)
        else:
            score = numbers_in(rows, str(self.settings.score))
            chance = self.probability_of(score)
        if decision is None and self.threshold is not None:
            decision = (score >= self.threshold).astype(np.int64)
        scores = np.column_stack([-score, score])
        if self.scale == "rank":
            return Predictions((score - self.standard[0]) / self.standard[1], decision, scores, None, costs)
        return Predictions(logit(chance), decision, scores, np.column_stack([1 - chance, chance]), costs)

    def _of_many_classes(self, rows: Rows, decision: Ints | None) -> Predictions:
        if not (fields := self.settings.class_fields):
            assert decision is not None
            if self.scale is None:
                return Predictions(np.zeros(len(rows)), decision)
            return Predictions(logit(self.probability_of(numbers_in(rows, str(self.settings.score)))), decision)
        chances = np.zeros((len(rows), self.width))
        chances[:, [self.decided[name] for name in fields]] = self._class_probabilities(rows)
        decision = np.nan_to_num(chances).argmax(axis=1) if decision is None else decision
        return Predictions(logit(chances.max(axis=1)), decision, chances, chances)

    def _score_class(self, name: str) -> str:
        return next(each for each in self.settings.class_fields if self.decided[each] == self.classes.index(name))

    def _class_probabilities(self, rows: Rows) -> Floats:
        """Gives the probabilities of the classes that have a field, as rows x classes."""
        scores = np.column_stack([numbers_in(rows, name) for name in self.settings.class_fields.values()])
        shares = (
            self.probability_of(scores) if self.scale in FULL_SCORES else np.exp(scores - scores.max(axis=1)[:, None])
        )
        total = shares.sum(axis=1, keepdims=True)
        return np.asarray(shares / np.where(total > 0, total, np.nan))

    def _costs(self, rows: Rows) -> Floats | None:
        if not (cost := self.settings.cost):
            return None
        amounts = [
            numbers_in(rows, own) if isinstance(own, str) else np.full(len(rows), own)
            for own in (cost.false_positive, cost.false_negative)
        ]
        if any(np.isnan(own).all() for own in amounts):
            return None
        return np.column_stack([np.where(np.isnan(own), np.nanmean(own), own) for own in amounts])


def numbers_in(rows: Rows, name: str) -> Floats:
    values = rows.column(name).as_numbers().values
    return np.where(np.abs(values) <= MAX_MAGNITUDE, values, np.nan)
