"""The column type `text`, for free text in any language. It needs no model.

Topics are groups of the texts' TF-IDF vectors. The distance is the share of a text's terms that the reference hardly
had. It is cross-fitted: a hash puts each text into one of two halves, and only the other half's terms count as known.
"""

from dataclasses import dataclass, replace
from itertools import permutations
from typing import Any, ClassVar, Self

import numpy as np

from driftwatch.compute.arrays import Bools, Floats, Ints
from driftwatch.compute.caching import cached_property
from driftwatch.table.column_types.base import TypeName
from driftwatch.table.column_types.category import MAX_DISTINCT_SHARE
from driftwatch.table.column_types.clustering import centres_of, stored, whole_units
from driftwatch.table.column_types.derived import FAR_QUANTILE, MIN_COPIES, SOUND, DerivedType, Reading, spaced_cells
from driftwatch.table.column_types.inference import is_named_like_an_id
from driftwatch.table.columns import Categories, Column, Numbers
from driftwatch.table.parsing.cells import NO_VALUE
from driftwatch.table.parsing.digests import DIGEST, TERMS, Texts, texts_in

#: A term counts for the topics if so many rows have it, and so many of the commonest such terms do. Rules of thumb.
MIN_TERM_ROWS, MAX_TOPIC_TERMS = 4, 4000
#: A term that one row in so many has weighs as much as any rarer one. A rule of thumb.
RARE_ONE_IN = 200
#: A term weighs its inverse document frequency to this power. At 1, rare words would split a topic. A rule of thumb.
RARITY_POWER = 0.6
#: A topic is stored by so many of its weightiest terms.
CENTRE_TERMS = 64
#: A term is known to a half of the reference if so many of its rows have it. One row's rare word leaves no trace.
MIN_KNOWN_ROWS = 2
#: So many cells say whether a field is text, and this share of them must be prose. Rules of thumb.
TESTED_CELLS, MIN_PROSE_SHARE = 300, 0.5
#: Prose with so many distinct values is no category, however often they repeat. With fewer than the last, it is one.
MANY_TEXTS, MIN_TEXTS = 1500, 30

GARBLED = "garbled"


@dataclass(frozen=True, repr=False)
class Text(DerivedType):
    """Free text. Its arrays are stored as little-endian 16-bit numbers."""

    #: For each topic in turn, its weightiest terms, and their weights.
    terms: bytes = b""
    weights: bytes = b""
    #: For each half of the reference, one bit for each term that it knows.
    known: bytes = b""

    name = "text"
    examples = tuple(map(" ".join, permutations(("my", "new", "card", "was", "lost", "here", "or", "stolen"), 4)))
    DIVISIONS = (60, 60, 90, 90, 120, 120, 150, 150, 180, 180)
    OTHER_COLUMNS: ClassVar[dict[str, TypeName]] = {"distance": "number", "length": "number", "script": "category"}

    @classmethod
    def recognises(cls, field: str, raw: Column) -> bool:
        if not isinstance(raw, Categories) or is_named_like_an_id(field):
            return False
        distinct, are_digests = raw.distinct_count, any(name.startswith(DIGEST) for name in raw.names)
        if distinct < MIN_TEXTS or (
            distinct <= min(MAX_DISTINCT_SHARE * raw.tally.sum(), MANY_TEXTS) and not are_digests
        ):
            return False
        return bool(texts_in(spaced_cells(raw, TESTED_CELLS)).is_prose.mean() >= MIN_PROSE_SHARE)

    @classmethod
    def _learn(cls, reference: list[str], both: list[str] | None) -> Self:
        own = texts_in(reference)
        halves = np.repeat(_halves(own), np.diff(own.starts))
        rows = np.bincount(halves * TERMS + own.terms, minlength=2 * TERMS).reshape(2, TERMS)
        known = (rows >= MIN_KNOWN_ROWS) | (rows.sum(axis=0) >= MIN_COPIES)
        counts, terms, weights = cls._topics_of(texts_in(both) if both else own)
        fitted = cls(counts, terms=stored(terms), weights=stored(weights), known=np.packbits(known).tobytes())
        return replace(fitted, far=float(np.quantile(fitted.distances(own), FAR_QUANTILE))) if reference else fitted

    @classmethod
    def _topics_of(cls, texts: Texts) -> tuple[tuple[int, ...], Ints, Floats]:
        """Gives the number of topics in each division, and each topic's terms with their weights."""
        rows, frequencies = len(texts.lengths), np.bincount(texts.terms, minlength=TERMS)
        used = np.argsort(-frequencies, kind="stable")[:MAX_TOPIC_TERMS]
        if not len(used := used[frequencies[used] >= MIN_TERM_ROWS]):
            return (1,), np.zeros((1, 1), np.int64), np.zeros((1, 1))
        rarity = (
            np.log((rows + 1) / np.maximum(frequencies[used], rows / RARE_ONE_IN), dtype=np.float32) ** RARITY_POWER
        )
        points = _incidence(texts)[:, used].multiply(rarity).tocsr()
        points = points[np.diff(points.indptr) > 0]
        points = points.multiply(points.power(2).sum(axis=1)[:, None] ** -0.5).tocsr().astype(np.float32)
        counts, random = cls.counts_for(points.shape[0]), np.random.default_rng(0)
        terms, weights = [], []
        for count in counts:
            centres = centres_of(points, points[random.choice(points.shape[0], count, replace=False)].toarray())
            # A tie goes to the first topic, so one without terms takes the texts that have none of any other.
            centres = np.vstack([np.zeros_like(centres[:1]), centres])
            kept = np.argpartition(-centres, min(CENTRE_TERMS, len(used)) - 1, axis=1)[:, :CENTRE_TERMS]
            terms.append(used[kept])
            weights.append(np.rint(whole_units(np.take_along_axis(centres, kept, axis=1)) * rarity[kept]))
        return tuple(count + 1 for count in counts), np.concatenate(terms), np.concatenate(weights)

    def _read(self, cells: list[str]) -> Reading:
        texts, has_value = texts_in(cells), np.array([each.lower() not in NO_VALUE for each in cells], bool)
        topics = self._nearest((_incidence(texts) @ self._centres).toarray())
        numbers = {"distance": self.distances(texts), "length": texts.lengths}
        words = {"script": texts.scripts, "flaw": np.where(texts.is_garbled, GARBLED, SOUND).tolist()}
        places = np.where(has_value, np.arange(len(cells)), -1)
        others: dict[str, Column] = {name: Numbers(np.where(has_value, own, np.nan)) for name, own in numbers.items()}
        others |= {name: Categories.named(places, own) for name, own in words.items()}
        return Reading(np.where(has_value[:, None], topics, -1), others)

    def distances(self, texts: Texts) -> Floats:
        sizes = np.diff(texts.starts)
        is_new = ~self._known[np.repeat(1 - _halves(texts), sizes) * TERMS + texts.terms]
        return np.asarray((_sums(texts, is_new) / np.maximum(sizes, 1)).round(3))

    @cached_property
    def _known(self) -> Bools:
        return np.unpackbits(np.frombuffer(self.known, np.uint8)).astype(bool)

    @cached_property
    def _centres(self) -> Any:
        """The weights as a sparse matrix of terms x topics."""
        from scipy.sparse import csc_array

        terms, weights = (np.frombuffer(each, "<i2") for each in (self.terms, self.weights))
        starts = np.linspace(0, len(terms), sum(self.topic_counts) + 1).round().astype(np.int64)
        return csc_array((weights.astype(np.float32), terms, starts), (TERMS, len(starts) - 1)).tocsr()


def _incidence(texts: Texts) -> Any:
    """Gives the sparse matrix of texts x terms that says which has which."""
    from scipy.sparse import csr_array  # it takes long to load

    return csr_array((np.ones(len(texts.terms), np.float32), texts.terms, texts.starts), (len(texts.lengths), TERMS))


def _sums(texts: Texts, of_terms: Ints | Bools) -> Ints:
    return np.diff(np.append(0, np.cumsum(of_terms))[texts.starts])


def _halves(texts: Texts) -> Ints:
    return _sums(texts, texts.terms) % 2
