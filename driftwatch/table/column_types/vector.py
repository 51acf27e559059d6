"""The column type `vector`, for an embedding.

Topics are groups in the leading principal components, found by randomised subspace iteration (Halko, Martinsson and
Tropp, 2011, "Finding structure with randomness"). The distance is one less the cosine to the nearest of some centres.
It is cross-fitted: a hash puts each vector into one of two halves, and it is measured against the other half's centres.
The reference's own rows are then no closer than later ones.
"""

import math
from collections import Counter
from dataclasses import dataclass, replace
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from driftwatch.compute.arrays import Floats, Ints
from driftwatch.compute.caching import cached_property
from driftwatch.table.column_types.base import TypeName
from driftwatch.table.column_types.clustering import (
    UNIT,
    Matrix,
    centres_of,
    spread_rows,
    stored,
    sums_by_group,
    unit_rows,
    whole_units,
)
from driftwatch.table.column_types.derived import (
    CELLS_AT_A_TIME,
    FAR_QUANTILE,
    MIN_COPIES,
    MIN_TOPIC_ROWS,
    SOUND,
    DerivedType,
    Reading,
    spaced_cells,
)
from driftwatch.table.column_types.inference import MIN_TYPED_SHARE
from driftwatch.table.columns import Categories, Column, Numbers, column_of
from driftwatch.table.parsing.vector_cells import COMPOUND, MIN_DIMENSIONS, VECTOR, lengths_of, vectors_in

#: Topics are sought in so many components, which so many rounds find with so many more. Rules of thumb.
COMPONENTS, POWER_ROUNDS, SPARE_COMPONENTS = 48, 2, 8
#: A component is scaled by its spread to this power: part of the way to whitening, so that a small topic counts too.
WHITENING = -0.25
#: The components and the distance are learnt from so many numbers at most, but from no fewer rows than this.
MAX_FITTED_NUMBERS, MIN_FITTED_ROWS = 2_400_000, 1000
#: Each half of the reference has up to so many centres for the distance. A rule of thumb.
HALF_CENTRES = 48
#: Unrelated directions have a cosine of less than this over the root of their length, even the nearest of many.
CHANCE_COSINE = 4.5
#: A vector is from another model only if its cosine is also under this part of what 99% of the reference's reach.
MAX_FOREIGN_PART = 0.75
#: So many cells say whether a field is a vector. This share of them must be vectors, mostly of one length.
TESTED_CELLS, MIN_VECTOR_SHARE = 200, 0.5
#: In a list of ids or counts no number is negative, and no two neighbours are alike by chance. Rules of thumb.
MIN_NEGATIVE_SHARE, MIN_UNSIGNED_LENGTH = 0.1, 128

ZERO, NOT_A_NUMBER, OTHER_LENGTH, OTHER_MODEL = "zero", "not a number", "another length", "another model"


@dataclass(frozen=True, repr=False)
class Vector(DerivedType):
    """A list of numbers that always has one length. Its matrices are stored as little-endian 16-bit numbers."""

    length: int = 0
    #: The components, then the two halves' centres; each a row of `length` numbers.
    axes: bytes = b""
    #: For each component, the mean of the rows, and the factor by which it is scaled.
    means: tuple[float, ...] = ()
    scales: tuple[float, ...] = ()
    centres: bytes = b""  # of the topics, in the components
    #: Beyond this distance, a vector has nothing to do with the reference's.
    foreign: float = math.inf

    name = "vector"
    examples = tuple(np.random.default_rng(0).normal(size=(12, MIN_DIMENSIONS)).tolist())
    DIVISIONS = (60, 80, 110, 140, 170, 200)
    OTHER_COLUMNS: ClassVar[dict[str, TypeName]] = {"distance": "number", "norm": "number"}

    @classmethod
    def recognises(cls, field: str, raw: Column) -> bool:
        if not isinstance(raw, Categories) or not any(each[:1] in "[{" for each in raw.names[:TESTED_CELLS]):
            return False
        cells = spaced_cells(raw, TESTED_CELLS)
        # A list of probabilities is a model's output.
        lengths = lengths_of([each for each in cells if each.startswith(VECTOR) or not each.startswith(COMPOUND)])
        if (length := _commonest(lengths)) < MIN_DIMENSIONS:
            return False
        count = np.count_nonzero(lengths == length)
        if count < max(MIN_VECTOR_SHARE * len(cells), MIN_TYPED_SHARE * np.count_nonzero(lengths)):
            return False
        directions = _directions_in(cells, length)
        return bool(len(directions)) and (length >= MIN_UNSIGNED_LENGTH or (directions < 0).mean() > MIN_NEGATIVE_SHARE)

    @classmethod
    def _learn(cls, reference: list[str], both: list[str] | None) -> Self:
        length = _commonest(lengths_of(reference[:: max(len(reference) // TESTED_CELLS, 1)]))
        if not len(own := _directions_in(reference, length)):
            return cls((1,))
        pooled, random = _directions_in(both, length) if both else own, np.random.default_rng(0)
        fitted = cls._with_components(_some_of(pooled), random)
        points = unit_rows(np.concatenate([fitted.points(*fitted.products(each)) for each in _blocks(pooled)]))
        counts = cls.counts_for(len(points))
        centres = [centres_of(points, spread_rows(points, count, random)) for count in counts]
        fitted = replace(fitted, topic_counts=counts, centres=stored(whole_units(np.concatenate(centres))))
        return fitted.with_distance(_some_of(own), random)

    @classmethod
    def _with_components(cls, directions: NDArray[np.int8], random: np.random.Generator) -> Self:
        rows, length = unit_rows(directions.astype(np.float32)), directions.shape[1]
        rows -= (mean := rows.mean(axis=0))
        basis = random.standard_normal((length, min(COMPONENTS + SPARE_COMPONENTS, length)), np.float32)
        for _ in range(POWER_ROUNDS):
            basis = np.linalg.qr(rows.T @ (rows @ basis))[0]
        projected = rows @ basis
        variances, turn = np.linalg.eigh(projected.T @ projected / len(rows))
        axes = whole_units((basis @ turn[:, ::-1][:, :COMPONENTS]).T)
        spreads = np.sqrt(np.maximum(variances[::-1][:COMPONENTS], max(variances[-1] * 1e-3, 1e-12)))
        means, scales = (tuple(each.tolist()) for each in (axes @ mean / UNIT, spreads**WHITENING))
        return cls(length=length, axes=stored(axes), means=means, scales=scales)

    def with_distance(self, directions: NDArray[np.int8], random: np.random.Generator) -> Self:
        points, halves = unit_rows(self.points(*self.products(directions))), _halves(directions)
        count = int(np.clip(len(points) // MIN_TOPIC_ROWS, 1, HALF_CENTRES))
        centres = np.zeros((2, count, self.length), np.float32)
        copies = Counter(cells := list(map(bytes, directions)))
        is_common = np.array([copies[each] >= MIN_COPIES for each in cells])
        for half in np.unique(halves).tolist():
            own = points[is_own := (halves == half) | is_common]
            groups = (own @ centres_of(own, spread_rows(own, count, random)).T).argmax(axis=1)
            members = unit_rows(directions[is_own].astype(np.float32))
            centres[half] = whole_units(sums_by_group(members, groups, count))
        fitted = replace(self, axes=self.axes + stored(centres))
        distances = fitted.distances(*fitted.products(directions), halves)
        far, furthest = np.quantile(distances, [FAR_QUANTILE, 0.99]).tolist()
        least_cosine = min(CHANCE_COSINE / math.sqrt(self.length), MAX_FOREIGN_PART * (1 - furthest))
        # Where the reference's own vectors are all but unrelated, those of another model cannot be told from them.
        is_telling = 1 - furthest > CHANCE_COSINE / 2 / math.sqrt(self.length)
        return replace(fitted, far=far, foreign=1 - least_cosine if is_telling else math.inf)

    def _read(self, cells: list[str]) -> Reading:
        directions, norms, lengths = vectors_in(cells, self.length)
        is_sound = (lengths == self.length) & (norms > 0) & np.isfinite(norms) & directions.any(axis=1)
        topics, distances = np.full((len(cells), len(self.topic_counts)), -1), np.full(len(cells), np.nan)
        if is_sound.any():
            products = self.products(own := directions[is_sound])
            topics[is_sound] = self._nearest(whole_units(self.points(*products)) @ self._centres.T)
            distances[is_sound] = self.distances(*products, _halves(own))
        flaws = np.select(
            [distances > self.foreign, is_sound, lengths == 0, lengths != self.length, norms == 0],
            [OTHER_MODEL, SOUND, "", OTHER_LENGTH, ZERO],
            NOT_A_NUMBER,
        )
        # Rounding makes the norm of unit vectors a constant, whatever the precision in which they come.
        rounded = np.where(is_sound, [float(f"{each:.2g}") for each in norms.tolist()], np.nan)
        return Reading(
            topics, {"distance": Numbers(distances), "norm": Numbers(rounded), "flaw": column_of(flaws.tolist(), {str})}
        )

    def products(self, directions: NDArray[np.int8]) -> tuple[Floats, Floats]:
        """Gives each direction's products with the axes, and the product of their lengths."""
        rows = directions.astype(np.float32)
        squares = np.einsum("ij,ij->i", directions, directions, dtype=np.int32)
        return (rows @ self._axes.T).astype(np.float64), np.sqrt(squares)[:, None] * UNIT

    def points(self, products: Floats, lengths: Floats) -> Floats:
        return np.asarray((products[:, : len(self.means)] / lengths - self.means) * self.scales)

    def distances(self, products: Floats, lengths: Floats, halves: Ints) -> Floats:
        first, second = (each.max(axis=1) for each in np.split(products[:, len(self.means) :], 2, axis=1))
        return np.asarray((1 - np.where(halves, first, second) / lengths[:, 0]).clip(0).round(3))

    @cached_property
    def _axes(self) -> Matrix:
        return _loaded(self.axes, self.length)

    @cached_property
    def _centres(self) -> Matrix:
        return _loaded(self.centres, len(self.means))


def _commonest(lengths: Ints) -> int:
    return int(np.bincount(lengths[lengths > 0], minlength=1).argmax())


def _directions_in(cells: list[str], length: int) -> NDArray[np.int8]:
    directions = vectors_in(cells, length).directions
    return directions[directions.any(axis=1)]


def _some_of(directions: NDArray[np.int8]) -> NDArray[np.int8]:
    most = max(MAX_FITTED_NUMBERS // directions.shape[1], MIN_FITTED_ROWS)
    return directions[:: -(-len(directions) // most)]


def _blocks(directions: NDArray[np.int8]) -> list[NDArray[np.int8]]:
    return [directions[at : at + CELLS_AT_A_TIME] for at in range(0, len(directions), CELLS_AT_A_TIME)]


def _halves(directions: NDArray[np.int8]) -> Ints:
    return np.asarray(np.bitwise_xor.reduce(directions, axis=1) & 1, np.int64)


def _loaded(data: bytes, width: int) -> Matrix:
    return np.frombuffer(data, "<i2").reshape(-1, width).astype(np.float32)
