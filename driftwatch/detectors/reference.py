"""The reference sample, with the bins, classes and tree that are worked out from it once."""

from collections.abc import Callable, Collection, Mapping
from functools import partial

import numpy as np

from driftwatch.compute.arrays import Ints
from driftwatch.compute.caching import cached_property
from driftwatch.detectors.concept.leakage import leaky_features
from driftwatch.detectors.features.cuts import Cuts, cuts_in
from driftwatch.detectors.history.anchor import Anchor, periods_of
from driftwatch.detectors.performance.baseline import Baseline
from driftwatch.detectors.performance.served_model import ServedModel
from driftwatch.detectors.performance.settling import settle
from driftwatch.errors import InputError
from driftwatch.stats.pooled_sample import PooledSample
from driftwatch.table.rows import Rows, concatenate
from driftwatch.table.schema import Schema
from driftwatch.trees.binning import Binned, Bins
from driftwatch.trees.classes import Classes, ClassRule
from driftwatch.trees.fitted_tree import FittedTree
from driftwatch.trees.learners import Learner, LearnerName

#: The label depends on some columns if a tree without them keeps less than this share of its gain, less this noise.
#: Rules of thumb.
MIN_KEPT_GAIN, GAIN_NOISE = 0.9, 0.002
NO_PREDICTION = "no prediction is set"


class Reference:
    """The rows that windows are compared with, and how rows are binned and classed for that."""

    def __init__(
        self,
        schema: Schema,
        rows: Rows,
        bins: Bins,
        class_rule: ClassRule | None,
        learner: Learner,
        served: ServedModel | str = NO_PREDICTION,
        has_borrowed_predictions: bool = False,
        cuts: Mapping[str, Cuts] | None = None,
    ) -> None:
        """`served` says how the predictions are read, or why they cannot be. They may be other rows', if borrowed."""
        self.learner, self._served, self.has_borrowed_predictions = learner, served, has_borrowed_predictions
        self.schema, self.rows, self.bins, self.class_rule = schema, rows, bins, class_rule
        #: Where the numeric slices are cut. All its parts share them, so that a slice is the same in each window.
        self.cuts = cuts_in(rows, schema.slices) if cuts is None else cuts
        self._gains: dict[frozenset[str], float] = {}
        self._latest_part: Reference | None = None

    @classmethod
    def learn(
        cls, schema: Schema, rows: Rows, binned_on: Rows | None = None, learner: LearnerName = "histogram"
    ) -> "Reference":
        """Learns bins and classes from `rows`, which the schema has typed, or from those that `binned_on` gives."""
        known = rows if binned_on is None else binned_on
        class_rule = None if schema.label is None else ClassRule.learn(schema.label, known.column(schema.label))
        return cls(
            schema,
            rows,
            Bins.learn(known, schema.features),
            class_rule,
            Learner(learner),
            served_model_of(schema, rows),
        )

    def part(self, rows: Rows) -> "Reference":
        """Makes a reference of other rows, such as some of this one's, under the same bins."""
        return self.factory()(rows)

    def latest_part(self, rows: Rows) -> "Reference":
        """Does so for some of its own rows, and keeps the result for as long as the next ones are the same."""
        if not self._latest_part or self._latest_part.rows.stamps.tobytes() != rows.stamps.tobytes():
            self._latest_part = self.part(rows)
        return self._latest_part

    def factory(self) -> Callable[[Rows], "Reference"]:
        """Gives a function that makes references under the same bins, and that holds no rows itself."""
        return partial(
            Reference,
            self.schema,
            bins=self.bins,
            class_rule=self.class_rule,
            learner=self.learner,
            served=self._served,
            has_borrowed_predictions=self.has_borrowed_predictions,
            cuts=self.cuts,
        )

    def with_predictions(self, rows: Rows, settled_on: Rows) -> "Reference":
        """Makes a reference of rows whose predictions are those of `settled_on`: their own, or borrowed."""
        served = served_model_of(self.schema, settled_on)
        is_borrowed = rows is not settled_on
        return Reference(self.schema, rows, self.bins, self.class_rule, self.learner, served, is_borrowed, self.cuts)

    @property
    def has_predictions(self) -> bool:
        fields = self.schema.prediction_fields
        return bool(fields) and not any(self.rows.column(name).missing.all() for name in fields)

    @property
    def served(self) -> ServedModel | None:
        return None if isinstance(self._served, str) else self._served

    @property
    def prediction_problem(self) -> str | None:
        """Why no prediction can be scored, if none can."""
        return self._served if isinstance(self._served, str) else None

    @cached_property
    def baseline(self) -> Baseline | None:
        """What the served model is held against."""
        return Baseline(self.served, self.schema, self.rows, self.bins) if self.served else None

    @cached_property
    def binned(self) -> Binned:
        return self.bins.apply(self.rows)

    def classes_of(self, rows: Rows) -> Classes:
        if self.class_rule is None:
            return Classes(np.full(len(rows), -1), ())
        return self.class_rule.apply(rows.column(self.class_rule.name))

    def pooled_with(self, current: Rows, seed: int = 0) -> PooledSample:
        """Gives the pooled sample of the reference and the `current` rows."""
        rows = concatenate([self.rows, current])
        binned = Binned(self.bins, np.hstack([self.binned.by_column, self.bins.apply(current).by_column]))
        return PooledSample(
            self.schema, rows, binned, self.classes_of(rows), np.arange(len(rows)) >= len(self.rows), seed
        )

    @cached_property
    def tree(self) -> FittedTree:
        return tree_of(self.learner, *self._labelled)

    @cached_property
    def give_aways(self) -> tuple[str, ...]:
        """The leaky features: columns that alone all but determine the label."""
        return leaky_features(*self._labelled)

    @cached_property
    def anchor(self) -> Anchor:
        """The reference cut into periods, as the step tests take it. A small one has none, and nor has a tree."""
        return Anchor(self.schema, periods_of(self.rows) if self.schema.keeps_values else [])

    def depends_on(self, columns: Collection[str]) -> bool:
        """Says whether the label depends on these columns, in that a tree is clearly worse without them."""
        return self._gain_without(frozenset(columns)) < MIN_KEPT_GAIN * self._gain_without(frozenset()) - GAIN_NOISE

    def _gain_without(self, columns: frozenset[str]) -> float:
        if columns not in self._gains:
            binned, classes = self._labelled
            self._gains[columns] = tree_of(Learner(), binned.without(columns), classes).gain
        return self._gains[columns]

    @cached_property
    def _labelled(self) -> tuple[Binned, Classes]:
        classes = self.classes_of(self.rows)
        labelled = (classes.codes >= 0) & ~self.rows.stamps["extra"]
        return self.binned.take(labelled), classes.take(labelled).in_use()


def served_model_of(schema: Schema, rows: Rows) -> ServedModel | str:
    """Settles how the predictions are read, or says why they cannot be."""
    try:
        return settle(schema.prediction, schema.label, rows) if schema.prediction else NO_PREDICTION
    except InputError as error:
        return str(error)


def tree_of(learner: Learner, binned: Binned, classes: Classes, rows: Ints | None = None) -> FittedTree:
    """Grows the tree of some `rows`, or of all, over the classes that they have."""
    classes = classes.in_use(rows)
    return learner.fit(binned, classes.codes, classes.names, rows)
