"""Names each topic by the words that set it apart, among those that many rows and many entities use."""

from dataclasses import replace
from itertools import chain

import numpy as np

from driftwatch.table.column_types.derived import MAX_FITTED_ROWS, DerivedType
from driftwatch.table.columns import Categories, Column
from driftwatch.table.parsing.digests import DIGEST, words_of

#: A word may be shown if so many different texts, and so many entities, have it. docs/privacy.md states these.
MIN_WORD_TEXTS, MIN_WORD_ENTITIES = 20, 10
#: A topic has up to so many words. Each is in this share of its rows, and so many times as common there as elsewhere.
TOPIC_WORDS, MIN_WORD_SHARE, MIN_WORD_LIFT = 3, 0.2, 2


def with_words(own: DerivedType, cells: Column, named_by: str, texts: Column, entities: Column) -> DerivedType:
    """Gives a fitted type the words of some `texts`, which stand in the same rows as its `cells`."""
    from scipy.sparse import csr_array  # it takes long to load

    some = slice(None, None, -(-len(cells.missing) // MAX_FITTED_ROWS))
    text, people = texts.take(some).as_text().compacted(), entities.take(some).as_text().codes
    of_texts = [[] if each.startswith(DIGEST) else sorted(set(words_of(each))) for each in text.names]
    vocabulary, places = np.unique(np.array(list(chain.from_iterable(of_texts)), object), return_inverse=True)
    starts = np.cumsum([0, *map(len, of_texts), 0])
    by_text = csr_array((np.ones(len(places)), places, starts), (len(starts) - 1, len(vocabulary)))
    by_row = by_text[text.codes]

    def counts_by(codes: np.ndarray) -> csr_array:
        rows = np.flatnonzero(codes >= 0)
        return csr_array((np.ones(len(rows)), (codes[rows], rows)), (max(codes.max() + 1, 1), len(codes))) @ by_row

    users = (counts_by(people) > 0).sum(axis=0) + by_row[people < 0].sum(axis=0)
    is_common = (by_text.sum(axis=0) >= MIN_WORD_TEXTS) & (users >= MIN_WORD_ENTITIES)
    common = np.flatnonzero(
        is_common & np.array([len(each) > (2 if each.isascii() else 1) for each in vocabulary], bool)
    )
    usual, columns, words = by_row.mean(axis=0)[common], own.read("", cells.take(some)), []
    for name in own.topic_columns(""):
        topics = columns[name]
        assert isinstance(topics, Categories)
        shares = np.zeros((len(topics.names), len(common)))
        counts = counts_by(topics.codes)[:, common].toarray()
        shares[: len(counts)] = counts / np.maximum(topics.tally[: len(counts), None], 1)
        is_telling = shares >= np.maximum(MIN_WORD_SHARE, MIN_WORD_LIFT * usual)
        for scores in is_telling * shares * np.log(np.maximum(shares / usual, 1)):
            best = np.argsort(-scores, kind="stable")[:TOPIC_WORDS]
            words.append(tuple(vocabulary[common[best[scores[best] > 0]]]))
    return replace(own, named_by=named_by, words=tuple(words))
