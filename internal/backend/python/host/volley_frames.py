"""Arrow to the frame that pandas would have read, and a model's outputs back to Arrow."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc


@dataclass
class Column:
    """A feature that a model names."""

    name: str
    # number, integer, text, boolean, datetime or json. Empty leaves the type to the data.
    kind: str = ""
    # A last step, for what Arrow has no type for.
    finish: Callable[[pd.Series], pd.Series] | None = None
    optional: bool = False
    # This says that only an encoder reads its texts, which is much quicker with objects than with pandas' own type.
    is_encoded: bool = False


def read(parts: list[bytes]) -> pa.Table:
    tables = [pa.ipc.open_stream(part).read_all() for part in parts]
    return pa.table([t.column(0) for t in tables], schema=pa.schema([t.field(0) for t in tables]))


def write(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    return sink.getvalue()


def wish(field: pa.Field, key: bytes) -> str:
    """Returns what the user has chosen for a column, or an empty text."""
    return str((field.metadata or {}).get(key, b"").decode())


def kind_of(field: pa.Field, columns: dict[str, Column]) -> str:
    return wish(field, b"volley.type") or columns.get(field.name, Column("")).kind


def cast(table: pa.Table, columns: dict[str, Column]) -> pa.Table:
    for at, field in enumerate(table.schema):
        kind = kind_of(field, columns)
        try:
            values = cast_values(table.column(at), kind)
        except pa.ArrowException as error:
            raise ValueError(f"column {field.name!r} is {field.type}, and the model takes {kind}: {error}") from None
        if values.type != field.type:
            table = table.set_column(at, field.with_type(values.type), values)
    return table


def cast_values(values: pa.ChunkedArray, kind: str) -> pa.ChunkedArray:
    own = values.type
    if kind == "number" and not pa.types.is_floating(own):
        # pandas rounds large integers too.
        return values.cast(pa.float64(), safe=False)
    if kind in ("integer", "text", "boolean") and pa.types.is_floating(own):
        values = pc.if_else(pc.is_nan(values), None, values)
    if kind == "integer" and not pa.types.is_integer(own):
        return values.cast(pa.int64())
    if kind == "text":
        return values.cast(pa.string())
    if kind == "boolean":
        return values.cast(pa.bool_())
    if kind == "datetime" and not pa.types.is_timestamp(own):
        try:
            return values.cast(pa.timestamp("us"))
        except pa.ArrowInvalid:
            return values.cast(pa.timestamp("us", "UTC"))
    return values


def changes_with_a_gap(values: pa.Array | pa.ChunkedArray) -> bool:
    """pandas holds integers as floats, and booleans as objects, once one is missing."""
    return bool(values.null_count) and (pa.types.is_integer(values.type) or pa.types.is_boolean(values.type))


def group_by_gaps(table: pa.Table) -> list[np.ndarray]:
    """Sets rows with such a gap apart, so that the others keep their types."""
    gaps = [values.is_null().to_numpy() for values in table.columns if changes_with_a_gap(values)]
    if not gaps:
        return [np.arange(table.num_rows)]
    patterns, pattern_of_row = np.unique(np.column_stack(gaps), axis=0, return_inverse=True)
    return [np.flatnonzero(pattern_of_row == pattern) for pattern in range(len(patterns))]


def has_inner_gap(values: pa.Array) -> bool:
    if pa.types.is_struct(values.type):
        inner = values.flatten()
    elif pa.types.is_nested(values.type):
        inner = [values.values]
    else:
        return False
    return any(changes_with_a_gap(child) or has_inner_gap(child) for child in inner)


def to_frame(table: pa.Table, columns: dict[str, Column]) -> pd.DataFrame:
    frame = table.to_pandas(use_threads=False)
    for field, values in zip(table.schema, table.columns):
        name = field.name
        if pa.types.is_nested(field.type) and has_inner_gap(values.combine_chunks()):
            frame[name] = as_objects([values.take([row]).to_pandas()[0] for row in range(len(values))])
        if kind_of(field, columns) == "json" and pa.types.is_string(field.type):
            frame[name] = as_objects([None if text is None else json.loads(text) for text in values.to_pylist()])
        nulls = wish(field, b"volley.nulls")
        column = columns.get(name, Column(""))
        if column.is_encoded and pa.types.is_string(field.type) and frame[name].dtype != object:
            frame[name] = as_shared_texts(values)
        if nulls == "nan" and values.null_count and frame[name].dtype == object:
            frame[name] = as_objects(np.where(values.is_null().to_numpy(), np.nan, frame[name].to_numpy()))
        if nulls == "none" and pa.types.is_string(field.type) and kind_of(field, columns) != "json":
            frame[name] = as_objects(values.to_numpy())
        if column.finish:
            frame[name] = column.finish(frame[name])
    return frame


def as_objects(values: Any) -> pd.Series:
    return pd.Series(values, dtype=object)


def as_shared_texts(values: pa.ChunkedArray) -> pd.Series:
    """Makes one object of each text, and NaN of a null."""
    encoded = values.combine_chunks().dictionary_encode()
    texts = np.array([*encoded.dictionary.to_pylist(), np.nan], dtype=object)
    return as_objects(texts[encoded.indices.fill_null(-1).to_numpy()])


def to_table(outputs: dict[str, Any], rows: int) -> pa.Table:
    arrays = {name: to_array(in_row_order(values, rows)) for name, values in outputs.items()}
    if not arrays:
        raise ValueError("the model returned no column")
    for name, array in arrays.items():
        if len(array) != rows:
            raise ValueError(f"the model returned {len(array)} values of {name!r} for {rows} rows")
    return pa.table(arrays)


def in_row_order(values: Any, rows: int) -> Any:
    """A series that was sorted or grouped still has the numbers of its rows."""
    if not isinstance(values, pd.Series) or values.index.is_monotonic_increasing:
        return values
    if values.index.sort_values().equals(pd.RangeIndex(rows)):
        return values.sort_index()
    return values


def to_array(values: Any) -> pa.Array:
    if hasattr(values, "toarray"):
        values = values.toarray()
    if hasattr(values, "__array__") and not isinstance(values, (pd.Series, pd.Index, pd.Categorical)):
        values = np.asarray(values)
    if isinstance(values, np.ndarray) and values.ndim > 1:
        items = to_array(values.reshape(-1, *values.shape[2:]))
        return items if values.shape[1] == 1 else pa.FixedSizeListArray.from_arrays(items, values.shape[1])
    array = pa.array(values, from_pandas=True)
    if isinstance(array, pa.ChunkedArray):
        array = array.combine_chunks()
    if pa.types.is_dictionary(array.type):
        array = array.dictionary_decode()
    if pa.types.is_large_string(array.type):
        array = array.cast(pa.string())
    # pandas takes values that are all missing for floats, whatever the others would have been.
    return pa.nulls(len(array)) if array.null_count == len(array) else array
