"""The `Detector` interface: one kind of drift, with its test and all that the rest of a monitor must know of it."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

import msgspec
import numpy as np
from numpy.typing import NDArray

from driftwatch.detectors.history.base import StepTest
from driftwatch.detectors.reference import Reference
from driftwatch.detectors.results import TestResult
from driftwatch.detectors.sensitivity import Sensitivity
from driftwatch.regions.findings import Hypothesis
from driftwatch.stats.null_models.base import NullModel
from driftwatch.stats.pooled_sample import PooledSample
from driftwatch.table.rows import Rows

Table = dict[str, NDArray[Any]]


class Detector(ABC):
    """Tests two samples for one kind of drift. An instance keeps nothing; what it remembers is in its `State`."""

    #: The name of this kind of drift in events, metrics and stored states.
    kind: ClassVar[str]
    #: What has happened when it is detected, as a short sentence for people.
    meaning: ClassVar[str]
    #: What it watches, such as P(A).
    subject: ClassVar[str]
    #: Whether it is about labels. If so, it waits for late ones, and its regions are shown by their classes.
    needs_labels: ClassVar[bool] = False
    #: Whether it is about the served model. If so, it is left out of texts where there is no prediction.
    needs_predictions: ClassVar[bool] = False
    #: Whether it can see nothing unless some feature varies.
    needs_features: ClassVar[bool] = False
    #: The findings of a comparison are listed by this, the highest first.
    urgency: ClassVar[int] = 0
    #: While an incident of one of these kinds is open, this kind's findings must last a whole window to open one.
    possible_causes: ClassVar[tuple[str, ...]] = ()
    #: Whether a finding opens an incident only if the next window's own search comes upon it too.
    must_be_found_again: ClassVar[bool] = False
    #: Whether an incident's rule gives way to one with about the same effect in fewer rows.
    prefers_tight_rules: ClassVar[bool] = False
    #: The record of what it remembers from window to window under one reference, if anything. It is stored.
    State: ClassVar[type[msgspec.Struct] | None] = None
    #: Its test against the stream's own past, if it has one besides that against the reference.
    step_test: ClassVar[StepTest | None] = None

    @abstractmethod
    def test(self, samples: Samples) -> TestResult:
        """Tests whether the current rows differ from the reference in this way."""

    @abstractmethod
    def plant(self, table: Table, random: np.random.Generator) -> Table:
        """Plants a clear change of this kind into the drift-free table of `checks.py`, which measures power with it."""

    def explained_by(self, samples: Samples) -> str | None:
        """Names the kind of drift that a detected change only follows from, if there is one."""
        return None

    def overlap(self, first: Hypothesis, second: Hypothesis, rows: Rows) -> tuple[float, float]:
        """Measures how far two hypotheses are the same: their shared rows, over the smaller and over their union."""
        if first.box is None or second.box is None:
            return (float(first.subject == second.subject),) * 2
        return first.overlap(second, rows)

    def level(self, hypothesis: Hypothesis, rows: Rows, reference: Reference) -> float | None:
        """Measures on some rows the quantity that a hypothesis says has moved, to tell whether it has moved further.

        That is a region's share of the traffic or, for labels, its share of a class or its median label. It is NaN
        where the rows cannot tell, and None for a hypothesis that has no such quantity.
        """
        if hypothesis.box is None:
            return None
        inside, weights = hypothesis.holds(rows), rows.stamps["weight"]
        if not self.needs_labels:
            return float(np.average(inside, weights=weights))
        classes = reference.classes_of(rows)
        inside &= classes.codes >= 0
        if not inside.any():
            return np.nan
        if hypothesis.toward is None:
            return float(np.median(rows.numbers(str(reference.schema.label))[inside]))
        is_class = np.array([name == hypothesis.toward for name in classes.names])[classes.codes[inside]]
        return float(np.average(is_class, weights=weights[inside]))

    def spoils_a_reference(self, hypothesis: Hypothesis) -> bool:
        """Says whether rows with this change must not become the next reference by themselves."""
        return False


@dataclass(frozen=True)
class Samples:
    """All that a detector is given: the two samples, the null model, and the other detectors' results."""

    reference: Reference
    pooled: PooledSample
    sensitivity: Sensitivity
    null_model: NullModel
    detectors: Mapping[str, Detector]
    #: What each kind's detector remembered at the last window. A kind that has remembered nothing is absent.
    states: Mapping[str, msgspec.Struct] = field(default_factory=dict)
    #: Whether a monitor judges the served model itself, with early labels and the stream's past.
    model_is_watched: bool = False
    #: Whether the current rows still wait for labels. Those that have come are then no fair sample.
    labels_are_out: bool = False
    #: The kinds that a monitor leaves to the stream's past at this window, each with the reason.
    postponed: Mapping[str, str] = field(default_factory=dict)
    _results: dict[str, TestResult] = field(default_factory=dict)
    _causes: dict[str, str | None] = field(default_factory=dict)

    def result_of(self, kind: str) -> TestResult:
        """Runs a detector, once. One that builds on another's result asks for it here, so they need no order."""
        if kind not in self._results:
            self._results[kind] = self.detectors[kind].test(self)
        return self._results[kind]

    def cause_of(self, kind: str) -> str | None:
        """Names the kind that explains this one, if this one is detected at all."""
        if kind not in self._causes:
            is_detected = self.result_of(kind).verdict.detected
            self._causes[kind] = self.detectors[kind].explained_by(self) if is_detected else None
        return self._causes[kind]

    def is_cause(self, kind: str) -> bool:
        """Says whether a kind is detected, and follows from no other."""
        return self.result_of(kind).verdict.detected and self.cause_of(kind) is None
