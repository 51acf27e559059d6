"""Reads pandas, polars and Arrow tables, and lists of dicts, as `Rows`."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain
from typing import Any

import narwhals as nw
import numpy as np
from numpy.typing import ArrayLike, NDArray

from driftwatch.compute.arrays import Ints
from driftwatch.errors import InputError
from driftwatch.table.columns import Column, Numbers, column_of, empty_column, is_exact, numbers_of
from driftwatch.table.field_names import check_distinct
from driftwatch.table.flattening import (
    MAX_OBJECT_KEYS,
    Wanted,
    check_width,
    columns_of_fields,
    everything,
    rows_of_records,
)
from driftwatch.table.narrow_floats import widened
from driftwatch.table.parsing.cells import COMPOUND, text_of
from driftwatch.table.parsing.vector_cells import VECTOR
from driftwatch.table.rows import Rows, unknown_stamps

#: A column of lists is read as Python values only if one of its first so many is a vector of probabilities.
SAMPLED_LISTS = 10


def rows_of(table: Any, wanted: Wanted = everything, packs: bool = False) -> Rows:
    """Reads the wanted columns of a table into copies, so that the caller's table is neither changed nor kept.

    For `packs`, which applies to dicts, see `rows_of_records`.
    """
    if nw.dependencies.is_pandas_dataframe(table):  # narwhals would take longer over a column than reading it does
        if table.columns.has_duplicates:
            check_distinct(map(str, table.columns))
        return _rows(_pandas_series(table), table.shape, _of_pandas, wanted)
    if nw.dependencies.is_pyarrow_table(table):
        check_distinct(table.column_names)
    try:
        frame = nw.from_native(table, eager_only=True, pass_through=True)
    except nw.exceptions.DuplicateError as error:
        raise InputError(f"two columns have the same name; rename one. {error}") from error
    if isinstance(frame, nw.DataFrame):
        named = chain.from_iterable(map(_unnested, frame.columns, frame.iter_columns()))
        return _rows(named, frame.shape, _of_narwhals, wanted)
    if isinstance(table, Iterable) and not isinstance(table, str | bytes | Mapping):
        records = list(table)
        if all(issubclass(kind, Mapping) for kind in set(map(type, records))):
            return rows_of_records(records, wanted, packs)
    raise InputError(f"expected a pandas, polars or Arrow table, or a list of dicts, not {type(table).__name__}")


def _pandas_series(table: Any) -> Iterator[tuple[Any, Any]]:
    """Gives a pandas table's columns, after those that `set_index` has made named levels of its index."""
    for at, name in enumerate(table.index.names):
        if name is not None and name not in table.columns:
            yield name, table.index.get_level_values(at).to_series()
    for name, series in table.items():
        if hasattr(series.dtype, "pyarrow_dtype") and series.dtype.pyarrow_dtype.num_fields:
            yield from _unnested(str(name), nw.from_native(series.array.__arrow_array__(), series_only=True))
        else:
            yield name, series


def _unnested(name: str, series: nw.Series[Any]) -> Iterator[tuple[str, nw.Series[Any]]]:
    """Gives a series, after the fields nested in it. As Python values they would be slow, and a far date an error."""
    if isinstance(kind := series.dtype, nw.Struct) and len(kind.fields) <= MAX_OBJECT_KEYS:
        for field in kind.fields:
            yield from _unnested(f"{name}.{field.name}", series.struct.field(field.name))
    yield name, series


def _rows(
    named: Iterable[tuple[Any, Any]], shape: tuple[int, int], read: Callable[[Any], Column | list[Any]], wanted: Wanted
) -> Rows:
    """Reads a table's named series with `read`, which gives a column or else the cells as Python values."""
    check_width(shape[1], "")
    fields = ((str(name), read(series)) for name, series in named if wanted(str(name)))
    return Rows(columns_of_fields(fields, wanted), unknown_stamps(shape[0]))


def _of_pandas(series: Any) -> Column | list[Any]:
    if isinstance(series, nw.Series):
        return _of_narwhals(series)
    kind = series.dtype
    if kind.kind in "fiu":
        values = series.values if isinstance(kind, np.dtype) else series.to_numpy(np.float64, na_value=np.nan)
        if numbers := _numbers(values, kind.kind == "f", getattr(kind, "itemsize", 8) == 4):
            return numbers
    elif kind.kind in "Mm":
        is_arrow = hasattr(kind, "pyarrow_dtype")
        return _of_times(series.array.__arrow_array__().to_numpy() if is_arrow else series.to_numpy(kind.base))
    elif kind.name in ("str", "string") and kind.storage == "pyarrow":  # pandas would box each distinct text
        return _of_arrow(series.array.__arrow_array__())
    elif kind.kind in "bU" or kind.name in ("str", "string", "category"):
        codes, distinct = series.array.factorize()
        return _decoded(distinct.tolist(), codes)
    return list(series.to_list())


def _of_narwhals(series: nw.Series[Any]) -> Column | list[Any]:
    kind = series.dtype
    if isinstance(kind, nw.Struct) and len(kind.fields) <= MAX_OBJECT_KEYS:
        return empty_column(len(series))  # its fields are columns of their own
    if isinstance(kind, nw.List | nw.Array) and (kind.inner.is_float() or kind.inner.is_integer()):
        if _starts_with_probabilities(series):
            return series.to_list()
        return list(series.to_arrow().to_numpy(zero_copy_only=False))
    if kind in (nw.List, nw.Array, nw.Struct) or (
        series.implementation.is_pyarrow() and series.to_native().type.num_fields
    ):
        return _decoded([COMPOUND], -series.is_null().to_numpy().astype(np.int64))
    if kind in (nw.Date, nw.Datetime, nw.Duration):
        return _of_times(series.to_numpy())
    if kind.is_float() or (kind.is_integer() and kind not in (nw.Int128, nw.UInt128)):
        if numbers := _numbers(series.to_numpy(), kind.is_float(), kind == nw.Float32):
            return numbers
    elif kind in (nw.String, nw.Categorical, nw.Enum, nw.Boolean):
        if series.implementation.is_pyarrow():
            return _of_arrow(series.to_native())
        if distinct := series.drop_nulls().unique().to_list():
            codes = series.replace_strict(distinct, list(range(len(distinct))), default=-1, return_dtype=nw.Int64)
            return _decoded(distinct, codes.to_numpy())
    return series.to_list()


def _of_arrow(chunks: Any) -> Column:
    """Reads a chunked Arrow array of texts or truth values."""
    encoded = chunks.dictionary_encode().combine_chunks()
    codes = encoded.indices.cast("int64").fill_null(-1) if encoded.null_count else encoded.indices
    return _decoded(encoded.dictionary.to_pylist(), codes.to_numpy().astype(np.int64, copy=False))


def _starts_with_probabilities(series: nw.Series[Any]) -> bool:
    texts = map(text_of, series.drop_nulls().head(SAMPLED_LISTS).to_list())
    return any(text != COMPOUND and not text.startswith(VECTOR) for text in texts)


def _numbers(values: ArrayLike, is_float: bool, is_narrow: bool) -> Numbers | None:
    """Makes a column of numbers, or gives None for integers that a float cannot hold."""
    numbers = numbers_of(widened(np.asarray(values, np.float32)) if is_float and is_narrow else values)
    return numbers if is_float or is_exact(numbers) else None


def _of_times(values: NDArray[Any]) -> Column | list[Any]:
    """Reads durations as seconds, and times as text in UTC, since Python's own types end at the year 9999."""
    if values.dtype.kind == "m":
        return numbers_of(values / np.timedelta64(1, "s"))
    if values.dtype.kind != "M":
        return list(values)
    distinct, codes = np.unique(values, return_inverse=True)
    return _decoded(np.where(np.isnat(distinct), "", np.datetime_as_string(distinct, "auto")).tolist(), codes)


def _decoded(distinct: list[Any], codes: Ints) -> Column:
    """Makes a column from distinct values and codes into them, of which -1 is missing."""
    return column_of([*distinct, None]).take(codes)
