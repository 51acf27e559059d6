"""What a served model said of some rows, in one form whatever way it was logged."""

from __future__ import annotations

from dataclasses import dataclass, fields
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from driftwatch.compute.arrays import Bools, Floats, Ints
from driftwatch.compute.caching import cached_property

Task = Literal["binary", "classes", "quantity"]
#: Probabilities are kept this far from 0 and 1 before they become log-odds.
MIN_PROBABILITY = 1e-6


@dataclass(frozen=True)
class Predictions:
    """The model's output for each row. Of two classes, the positive one has the number 1."""

    #: The output as one number: a score's log-odds, those of the confidence in a class, or a quantity. NaN if unusable.
    value: Floats
    decision: Ints | None = None  # the number of a class
    scores: Floats | None = None  # rows x classes; they put the rows in order
    probabilities: Floats | None = None  # rows x classes
    costs: Floats | None = None  # rows x 2: of a false positive, and of a false negative

    def __len__(self) -> int:
        return len(self.value)

    def take(self, rows: Bools | Ints) -> Predictions:
        return Predictions(*(None if own is None else own[rows] for own in self._parts))  # type: ignore[arg-type]

    def followed_by(self, other: Predictions) -> Predictions:
        pairs = zip(self._parts, other._parts, strict=True)
        return Predictions(*(None if a is None or b is None else np.concatenate([a, b]) for a, b in pairs))  # type: ignore[arg-type]

    @cached_property
    def levels(self) -> list[Ints]:
        """For each class, the place of each row's score among the distinct ones. Of two classes, for the positive."""
        assert self.scores is not None
        columns = self.scores.T[1:] if self.scores.shape[1] == 2 else self.scores.T
        return [np.unique(own, return_inverse=True)[1] for own in columns]

    @property
    def _parts(self) -> list[Floats | Ints | None]:
        return [getattr(self, each.name) for each in fields(self)]


def logit(probability: ArrayLike) -> Floats:
    kept = np.clip(probability, MIN_PROBABILITY, 1 - MIN_PROBABILITY)
    return np.asarray(np.log(kept / (1 - kept)))


def expit(log_odds: Floats) -> Floats:
    return np.asarray(1 / (1 + np.exp(-np.maximum(log_odds, -700))))


def mid_ranks(values: Floats) -> Floats:
    """Gives each value's rank from 0 to 1. Equal values share the middle of theirs."""
    _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray((np.cumsum(counts) - counts / 2)[level] / len(values))
