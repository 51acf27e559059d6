"""`driftwatch.Tree` and `driftwatch.grow` make or import a decision tree, to compare, save, print and draw."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import Field

from driftwatch.compute.arrays import Ints
from driftwatch.compute.caching import cached_property
from driftwatch.config.validation import validated
from driftwatch.errors import InputError
from driftwatch.outputs.text.results import leaf_text
from driftwatch.rules.union import BoxUnion
from driftwatch.sources.files.saved_trees import read_tree
from driftwatch.table.column_types.category import Category
from driftwatch.table.columns import numbers_of
from driftwatch.table.field_names import no_such_field, with_case_of
from driftwatch.table.frames import rows_of
from driftwatch.table.rows import Rows, unknown_stamps
from driftwatch.table.schema import Schema
from driftwatch.table.schema_learning import learn_schema
from driftwatch.table.settings import ColumnSettings
from driftwatch.table.sortedness import shuffled_if_sorted
from driftwatch.trees.binning import Bins
from driftwatch.trees.classes import ClassRule
from driftwatch.trees.criteria import Entropy
from driftwatch.trees.fitted_tree import FittedTree
from driftwatch.trees.from_river import from_river, is_river_tree
from driftwatch.trees.from_sklearn import from_sklearn
from driftwatch.trees.grower import DEFAULT_SOFT_SIZE, DEFAULT_TREE_DEPTH
from driftwatch.trees.leaf_histograms import with_histograms
from driftwatch.trees.learners import Learner, LearnerName
from driftwatch.trees.saved_format import SavedTree, column_types_of, columns_of, fitted_tree_of, nodes_of


class Tree:
    """A classification tree that driftwatch has grown, read from a file, or imported from scikit-learn or river."""

    def __init__(self, document: SavedTree) -> None:
        self.document = document

    @classmethod
    def of(cls, model: Any, data: Any = None) -> Tree:
        """Makes a tree from a fitted scikit-learn or river tree, or from the path of a saved one.

        With the `data` that it was grown on, it also keeps each column's range and its histogram in each leaf.
        """
        if isinstance(model, Tree):
            tree = model
        elif isinstance(model, str | Path):
            tree = cls(read_tree(Path(model)))
        elif hasattr(model, "tree_"):
            tree = cls(from_sklearn(model))
        elif is_river_tree(model):
            tree = cls(from_river(model))
        else:
            raise InputError(
                f"expected a fitted scikit-learn, river or driftwatch tree, not this {type(model).__name__}"
            )
        if data is None:
            return tree
        rows = read_for([tree.document], data, tree.document.columns)
        return cls(
            with_histograms(
                tree.document, rows, Bins.learn(rows, tree.document.columns).apply(rows), tree.fitted.leaves(rows)
            )
        )

    @cached_property
    def fitted(self) -> FittedTree:
        return fitted_tree_of(self.document)

    def __len__(self) -> int:
        return len(self.fitted)

    def leaves(self, data: Any) -> Ints:
        """Returns the leaf of each row, numbered in the order of `rules`."""
        return self.fitted.leaves(read_for([self.document], data, self.fitted.bins.names))

    def predict(self, data: Any) -> list[str]:
        """Returns the predicted class of each row, as text."""
        classes = self.fitted.classes
        return [classes[code] for code in self.fitted.predictions(classes)[self.leaves(data)].tolist()]

    def recounted(self, data: Any, label: str) -> Tree:
        """Returns the same tree with its leaves' class counts taken from held-out rows, as a reference needs."""
        rows = read_for([self.document], data, self.fitted.bins.names, label)
        check_classes(rows, label, self.document.classes)
        classes = ClassRule.learn(label, rows.column(label)).apply(rows.column(label))
        counts, known = np.zeros((len(self), len(classes.names))), classes.codes >= 0
        np.add.at(counts, (self.fitted.leaves(rows)[known], classes.codes[known]), 1)
        own = iter(counts.tolist())
        nodes = [node if node.counts is None else replace(node, counts=next(own)) for node in self.document.nodes]
        changed = {"nodes": nodes, "classes": list(classes.names), "label": label, "held_out": True}
        changed["complete"] = [name for name in self.fitted.bins.names if not rows.column(name).missing.any()]
        # Such a tree is for users who may not retain rows, so the histograms and ranges of the rows go too.
        return Tree(self.document.model_copy(update={**changed, "histograms": {}, "ranges": {}}))

    def rules(self) -> Iterator[str]:
        """Yields an if-then rule for each leaf."""
        for leaf in range(len(self)):
            yield f"if {BoxUnion(tuple(self.fitted.boxes(leaf))).rule} then {leaf_text(self.fitted, leaf)}"

    def __str__(self) -> str:
        return "\n".join(self.rules())

    def __repr__(self) -> str:
        return f"<driftwatch.Tree: {len(self):,} leaves, {len(self.document.classes)} classes>"

    def to_json(self) -> str:
        return self.document.model_dump_json(exclude_defaults=True).replace("{", '{"format":1,', 1)

    def save(self, path: str | Path) -> None:
        try:
            Path(path).write_text(self.to_json() + "\n", encoding="utf-8")
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}") from None

    def to_svg(self) -> str:
        from driftwatch.outputs.web.pages import tree_picture

        return tree_picture(self.fitted)

    _repr_svg_ = to_svg


def read_for(documents: Sequence[SavedTree], data: Any, needed: Collection[str], label: str | None = None) -> Rows:
    """Reads a table's `needed` columns in the types that the trees expect. An array must have all, in their order."""
    kinds = columns_of(documents)
    if isinstance(data, np.ndarray):
        if data.ndim != 2 or data.shape[1] != len(kinds):
            raise InputError(f"an array needs the tree's {len(kinds)} columns")
        if data.dtype.kind not in "biuf":
            raise InputError("an array must hold numbers; pass other values as a table")
        data = Rows(
            {name: numbers_of(own) for name, own in zip(kinds, data.T, strict=True)},
            unknown_stamps(len(data)),
        )
    raw = with_case_of(data if isinstance(data, Rows) else rows_of(data), [*kinds, *filter(None, [label])])
    if not len(raw):
        raise InputError("the data has no rows")
    for name in (*needed, *filter(None, [label])):
        if name not in raw.columns:
            raise no_such_field("label" if name == label else "tree", name, raw.columns, "the data")
    rows = Schema(column_types_of(documents, needed), {label: Category()} if label else {}).read(raw)
    for name, is_mistyped in rows.mistyped.items():
        if 2 * is_mistyped.sum() > (~raw.column(name).missing).sum():
            raise InputError(f'most values of "{name}" are not of the type {kinds[name]}, which the tree needs')
    return rows


def check_classes(rows: Rows, label: str, classes: Sequence[str]) -> None:
    """Raises if the label column holds none of the tree's classes."""
    if not set(rows.categories(label).counts()) & set(classes):
        raise InputError(f'label: "{label}" holds none of the classes that were learnt')


class GrowthSettings(ColumnSettings):
    """The options of `grow`, which docs/trees.md explains."""

    label: str
    learner: LearnerName = "histogram"
    entropy: Entropy = "shannon"
    soft_size: int = Field(DEFAULT_SOFT_SIZE, ge=0, le=10**6)
    beta: float = Field(2.0, gt=0, le=20)
    depth: int = Field(DEFAULT_TREE_DEPTH, ge=1, le=30)
    price: float | None = Field(None, ge=0)
    hold_out: float = Field(0.0, ge=0, le=0.9)


def grow(table: Any, label: str, **options: Any) -> Tree:
    """Grows a tree or an induction graph on Zighed's entropy, or a Hoeffding tree. docs/trees.md has the options.

    >>> print(grow([{"age": 18 + n * 7 % 50, "senior": n * 7 % 50 > 41} for n in range(500)], "senior"))
    if (age <= 59 or missing) then false (100% of 420)
    if age > 59 then true (100% of 80)
    """
    settings = validated(GrowthSettings, {"label": label, **options})
    if unused := sorted(set(options) & {"redact", "show"}):
        raise InputError(f"{unused[0]}: a tree holds its columns' values as they are; leave a column out with `ignore`")
    if settings.learner == "hoeffding" and (unused := sorted(set(options) & set(Learner.__annotations__))):
        raise InputError(f"{unused[0]}: does not apply to the Hoeffding tree")
    raw = shuffled_if_sorted(table if isinstance(table, Rows) else rows_of(table), label)
    schema = learn_schema(raw, settings, "the table", with_derived=False)
    if schema.has_numeric_label:
        raise InputError(f'"{label}" is a quantity, and a tree needs classes; bin it, or give it the type `category`')
    rows = schema.read(raw)
    rows = rows.take(~rows.column(label).missing)
    is_held = np.random.default_rng(0).random(len(rows)) < settings.hold_out
    if is_held.all():
        raise InputError("the table has no labelled rows to grow on")
    training = rows.take(~is_held)
    classes = ClassRule.learn(label, training.column(label)).apply(training.column(label)).in_use()
    learner = Learner(
        settings.learner, settings.entropy, settings.soft_size, settings.beta, settings.depth, settings.price
    )
    binned = Bins.learn(training, schema.features).apply(training)
    fitted = learner.fit(binned, classes.codes, classes.names)
    tree = Tree(
        SavedTree(
            label=label,
            columns=dict(schema.features),
            classes=list(classes.names),
            nodes=nodes_of(fitted),
            respelt=True,
        )
    )
    if is_held.any():
        return tree.recounted(rows.take(is_held), label)
    return Tree(with_histograms(tree.document, training, binned, fitted.leaves(binned)))
