"""Gathers the numbered columns of a tensor, such as `input.0` to `input.767`, into one field of vectors."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np

from driftwatch.compute.arrays import Floats
from driftwatch.table.column_types.derived import CELLS_AT_A_TIME
from driftwatch.table.column_types.inference import MIN_INFERENCE_ROWS, MIN_TYPED_SHARE
from driftwatch.table.columns import Categories, Numbers, either
from driftwatch.table.parsing.vector_cells import MIN_DIMENSIONS, vector_cells
from driftwatch.table.rows import Rows
from driftwatch.table.settings import ColumnSettings

#: An embedding has so many numbered columns, of which nine in ten spread within this factor. Rules of thumb.
MIN_EMBEDDING_COLUMNS, MAX_SPREAD_RATIO = 128, 4
#: Normalised vectors have one norm, and standardised columns a spread of 1, but for these parts.
NORM_SLACK, STANDARD_SLACK = 0.01, 0.2
#: About so many rows show that.
TESTED_ROWS = 200


def with_vectors_gathered(raw: Rows, fields: Iterable[str]) -> Rows:
    """Replaces the numbered columns of some fields by the field itself."""
    for field in fields:
        if len(names := _numbered(raw, field)) < MIN_DIMENSIONS:
            continue
        cells, parts = [], [raw.columns[name].as_numbers().values for name in names]
        for start in range(0, len(raw), CELLS_AT_A_TIME):
            matrix = np.stack([each[start : start + CELLS_AT_A_TIME] for each in parts], axis=1)
            # Beside longer vectors in a batch, a row has missing cells at its end.
            lengths = (~np.isnan(matrix[:, ::-1])).cumsum(axis=1).astype(bool).sum(axis=1)
            own = np.full(len(matrix), "", object)
            for length in np.unique(lengths[lengths > 0]).tolist():
                own[lengths == length] = vector_cells(matrix[lengths == length, :length])
            cells += own.tolist()
        vectors, gone = Categories.named(np.arange(len(raw)), cells), set(names)
        others = {name: own for name, own in raw.columns.items() if name not in gone}
        raw = raw.having({**others, field: either(vectors, others[field]) if field in others else vectors})
    return raw


def embeddings_among(raw: Rows, settings: ColumnSettings) -> Iterator[str]:
    """Yields the fields that `types` calls a vector, and those whose many numbered columns look like one."""
    yield from (name for name, kind in settings.types.items() if kind == "vector")
    for field, count in Counter(name.rpartition(".")[0] for name in raw.columns).items():
        names = _numbered(raw, field) if count >= MIN_EMBEDDING_COLUMNS and field not in settings.types else []
        if len(names) < MIN_EMBEDDING_COLUMNS or any(map(settings.insists_on, names)):
            continue
        some = raw.take(slice(None, None, max(len(raw) // TESTED_ROWS, 1))).columns
        columns = [own.values for name in names if isinstance(own := some[name], Numbers)]
        if len(columns) == len(names) and all(map(settings.is_candidate, names)) and _is_embedding(np.array(columns).T):
            yield field


def _is_embedding(matrix: Floats) -> bool:
    """Tells an embedding from a table of features, which has gaps, codes, unlike spreads or standardised columns."""
    is_missing = np.isnan(matrix)
    whole = matrix[~is_missing.any(axis=1)]
    if len(whole) < max(MIN_TYPED_SHARE * (~is_missing.all(axis=1)).sum(), MIN_INFERENCE_ROWS):
        return False
    norms, (least, usual, most) = np.linalg.norm(whole, axis=1), np.quantile(whole.std(axis=0), [0.05, 0.5, 0.95])
    if not ((whole % 1).any(axis=0).all() and most < MAX_SPREAD_RATIO * least):
        return False
    is_normalised = np.mean(np.abs(norms - np.median(norms)) < NORM_SLACK * np.median(norms)) >= MIN_TYPED_SHARE
    return bool(is_normalised or (matrix.shape[1] >= 2 * MIN_EMBEDDING_COLUMNS and abs(usual - 1) > STANDARD_SLACK))


def _numbered(raw: Rows, field: str) -> list[str]:
    names: list[str] = []
    while (name := f"{field}.{len(names)}") in raw.columns:
        names.append(name)
    return names
