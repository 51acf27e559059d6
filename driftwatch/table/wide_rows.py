"""Measures and joins rows that have very many fields, and chooses those of them that become columns."""

from collections import Counter
from collections.abc import Collection, Container, Iterator, Mapping, Sequence

import numpy as np

from driftwatch.compute.arrays import Ints
from driftwatch.table.column_types.inference import MAX_MISSING_KEY_SHARE, MAX_SPARSE_KEYS
from driftwatch.table.columns import Categories, Column, empty_column
from driftwatch.table.flattening import MAX_FIELDS
from driftwatch.table.packing import ORDINARY_WIDTH, PACKED, Cells, cells_in, with_packed, with_unpacked
from driftwatch.table.parsing.cells import COMPOUND
from driftwatch.table.rows import Rows, concatenate

#: Memory is counted in cells of so many bytes. A column costs about so many cells before it has any row.
CELL_BYTES, COLUMN_CELLS = 8, 50
#: Text and names count by whole multiples of these lengths, so that a number as text counts as it does as a number.
LONG_TEXT, LONG_NAME = 32, 128
#: A longer cell, which is mostly a vector, counts so many times, as a sample of them does not compress.
LONG_CELL, LONG_CELL_COST = 256, 3
#: A packed cell is about so many times larger than one in a column.
PACKED_CELL_COST = 4
#: A field with a value in fewer rows is rare: no test could say anything about it. A rule of thumb.
MIN_FIELD_ROWS = 10
#: Only about so many of the commonest names are counted, since those of a map have no end.
MAX_COUNTED_FIELDS = 100_000


def footprint(rows: Rows) -> int:
    """Estimates the memory that some rows take, in cells."""
    text = sum(sum(map(len, own.names)) for own in rows.columns.values() if isinstance(own, Categories))
    return (len(rows) + COLUMN_CELLS) * len(rows.columns) + text // CELL_BYTES


def is_light(rows: Rows) -> bool:
    """Says, without looking at each row, whether none can weigh more than `ORDINARY_WIDTH`."""

    def most(name: str, column: Column) -> int:
        longest = max(map(len, column.names), default=0) if isinstance(column, Categories) else 0
        return _counted(longest) // PACKED_CELL_COST if name == PACKED else _weight(name, longest)

    return sum(most(*each) for each in rows.columns.items()) <= ORDINARY_WIDTH


def weights_of(rows: Rows) -> Ints:
    """Counts each row's values, and a long one as several. It is the same whichever fields are packed."""
    weights = np.zeros(len(rows), np.int64)
    for name, column in rows.columns.items():
        if name == PACKED:
            weights += np.fromiter(map(_weight_of_cells, cells_in(column)), np.int64, len(rows))
        elif isinstance(column, Categories):
            weights += np.array([*(_weight(name, len(text)) for text in column.names), 0]).take(column.codes)
        else:
            weights += _weight(name, 0) * ~column.missing
    return weights


def value_counts(parts: Sequence[Rows]) -> Counter[str]:
    """Counts, for each field, the rows in which it has a value."""
    counts: Counter[str] = Counter()
    for part in parts:
        for name, column in part.columns.items():
            if name != PACKED:
                counts[name] += len(part) - int(np.count_nonzero(column.missing))
    for cells in (cells for part in parts if PACKED in part.columns for cells in cells_in(part.columns[PACKED])):
        for name, value in cells.items():
            counts[name] += value is not None
        if len(counts) > 2 * MAX_COUNTED_FIELDS:
            counts = Counter(dict(counts.most_common(MAX_COUNTED_FIELDS)))
    return counts


def with_columns_for(rows: Rows, names: Container[str]) -> Rows:
    """Gives the same rows with a column for each of these fields that they have, and all others packed."""
    columns = with_unpacked(rows.columns, names.__contains__, lambda _: True)
    return rows.having(
        with_packed(columns, [name for name in columns if name not in names and name != PACKED], len(rows))
    )


def gathered(parts: Sequence[Rows], room: int, named: Collection[str] = ()) -> Rows:
    """Joins batches end to end. If a column for each field would take more cells than `room`, it packs the sparse ones.

    Those that are `named` stay columns.
    """
    size, names = sum(map(len, parts)), {name for part in parts for name in part.columns}
    if PACKED not in names and (len(names) <= ORDINARY_WIDTH or (size + COLUMN_CELLS) * len(names) <= room):
        return concatenate(parts)
    enough = max(size / PACKED_CELL_COST, MIN_FIELD_ROWS)
    dense = {*named, *(name for name, count in value_counts(parts).items() if count >= enough)}
    return concatenate([with_columns_for(part, dense) for part in parts])


def chosen_fields(rows: Rows, named: Collection[str]) -> tuple[set[str], dict[str, str]]:
    """Chooses the fields of a sample that are worth a column, among them all that are `named`.

    Also gives stand-ins, by which a schema names the others as left out: a column's name, and the text of its cells.
    """
    counts, stand_ins = value_counts([rows]), dict[str, str]()
    kept = {name: counts.pop(name) for name in named if name in counts}
    for parent in _maps_taken_from(counts, len(rows)):
        stand_ins |= {parent: "" if parent in named else COMPOUND, f"{parent}.*": ""}
    rare = {name for name, count in counts.items() if count < MIN_FIELD_ROWS}
    common = counts.keys() - rare if len(rare) > MAX_SPARSE_KEYS else counts.keys()
    chosen = sorted(common, key=lambda name: (-counts[name], name))[:MAX_FIELDS]
    if others := len(counts.keys() - chosen - {name.rpartition(".")[0] for name in counts}):
        stand_ins[f"({others:,} rare fields)" if others < MAX_COUNTED_FIELDS / 2 else "(very many rare fields)"] = ""
    return {*kept, *chosen}, stand_ins


def spread_out(rows: Rows, chosen: Container[str], stand_ins: Mapping[str, str]) -> Rows:
    """Gives the rows with a column for each chosen field and each stand-in, and nothing else."""
    columns = with_unpacked(rows.columns, chosen.__contains__, lambda _: False)
    made: dict[str, Column] = {
        name: Categories(np.zeros(len(rows), np.int64), [text]) if text else empty_column(len(rows))
        for name, text in stand_ins.items()
    }
    return rows.having(made | {name: column for name, column in columns.items() if name in chosen})


def parents_of(name: str) -> Iterator[str]:
    """Yields the objects that a dotted name lies in, the innermost first."""
    while name := name.rpartition(".")[0]:
        yield name


def _maps_taken_from(counts: Counter[str], size: int) -> list[str]:
    """Finds the objects, the innermost first, whose keys at any depth are data, and deletes all under them."""
    below: dict[str, list[str]] = {}
    for name in counts:
        for parent in parents_of(name):
            below.setdefault(parent, []).append(name)
    maps: list[str] = []
    for parent in sorted(below, key=lambda name: (-name.count("."), name)):
        filled = [count for name in below[parent] if (count := counts.get(name))]
        # An object with a key that most records have is no map, whatever else a few records have put into it.
        is_sparse = len(filled) > MAX_SPARSE_KEYS and sum(filled) < (1 - MAX_MISSING_KEY_SHARE) * size * len(filled)
        if is_sparse and max(filled) < size / 2:
            maps = [*(each for each in maps if not each.startswith(f"{parent}.")), parent]
            for name in (*below[parent], parent):
                counts.pop(name, None)
    return maps


def _counted(length: int) -> int:
    return length * LONG_CELL_COST if length > LONG_CELL else length


def _weight(name: str, length: int) -> int:
    length = _counted(length)
    return 1 + (length - length % LONG_TEXT + len(name) - len(name) % LONG_NAME) // CELL_BYTES


def _weight_of_cells(cells: Cells) -> int:
    return sum(
        _weight(name, len(value) if type(value) is str else 0) for name, value in cells.items() if value is not None
    )
