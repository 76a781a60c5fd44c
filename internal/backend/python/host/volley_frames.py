"""Arrow to the frame that pandas would have read, and a model's outputs back to Arrow."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from dataclasses import field as default_of
from typing import Any

import numpy as np
import pandas as pd
import pandas.core.arrays.arrow.extension_types  # noqa: F401 (It lets Arrow read periods and intervals.)
import pyarrow as pa
import pyarrow.compute as pc

OFFSET = r":\d\d(?:\.\d+)? ?(?P<offset>Z|UTC|[+-]\d\d(?::?\d\d)?)$"


@dataclass
class Column:
    """A feature that a model names."""

    name: str
    # number, integer, unsigned, text, boolean, datetime or json. Empty leaves the type to the data.
    kind: str = ""
    # A last step, for what Arrow has no type for.
    finish: Callable[[pd.Series], pd.Series] | None = None
    optional: bool = False
    # This says that only an encoder reads its texts, which is much quicker with objects than with pandas' own type.
    is_encoded: bool = False
    # These are the categories that the model knows. Unless is_categorical, it may change a value before it looks.
    categories: list[Any] = default_of(default_factory=list)
    is_categorical: bool = False
    takes_unknown: bool = True
    takes_gap: bool = True
    # This says that a gap was None in training, and not NaN.
    knows_none: bool = False

    def describe(self) -> dict[str, Any]:
        types = {type(value) for value in self.categories}
        are_plain = types <= {str} or types <= {int, float}
        return {
            "name": self.name,
            "kind": self.kind,
            "optional": self.optional,
            "categories": [str(value) for value in self.categories] if are_plain else [],
            "are_numbers": str not in types,
            "is_categorical": self.is_categorical and are_plain,
            "takes_unknown": self.takes_unknown,
            "takes_gap": self.takes_gap,
        }


def read(parts: list[bytes]) -> pa.Table:
    tables = [pa.ipc.open_stream(part).read_all() for part in parts]
    return pa.table([t.column(0) for t in tables], schema=pa.schema([t.field(0) for t in tables]))


def write(table: pa.Table) -> pa.Buffer:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table.combine_chunks())
    return sink.getvalue()


def wish(field: pa.Field, key: bytes) -> str:
    """Returns what the worker says of a column, or an empty text."""
    return str((field.metadata or {}).get(key, b"").decode())


def kind_of(field: pa.Field, columns: dict[str, Column]) -> str:
    return wish(field, b"volley.type") or columns.get(field.name, Column("")).kind


def cast(table: pa.Table, columns: dict[str, Column]) -> pa.Table:
    for at, field in enumerate(table.schema):
        kind = kind_of(field, columns)
        values = table.column(at)
        try:
            if zone := wish(field, b"volley.int96"):
                # pandas reads these so, whatever Spark or Arrow says of them.
                values = values.cast(pa.timestamp("ns", None if zone == "naive" else zone))
            if kind != "number" or wish(field, b"volley.type") or not is_narrow(field.type):
                values = cast_values(values, kind)
        except pa.ArrowException as error:
            raise ValueError(f"column {field.name!r} is {field.type}, and the model takes {kind}: {error}") from None
        if values.type != field.type:
            table = table.set_column(at, field.with_type(values.type), values)
    return table


def cast_values(values: pa.ChunkedArray, kind: str) -> pa.ChunkedArray:
    own = values.type
    if kind == "number" and pa.types.is_decimal(own):
        # Arrow's own way is not exact.
        return values.cast(pa.string()).cast(pa.float64())
    if kind == "number" and not pa.types.is_floating(own):
        # pandas rounds large integers too.
        return values.cast(pa.float64(), safe=False)
    if kind in ("integer", "unsigned", "text", "boolean", "nullable_boolean") and pa.types.is_floating(own):
        values = pc.if_else(pc.is_nan(values), None, values)
    if kind in ("integer", "unsigned") and not pa.types.is_integer(own):
        return values.cast(pa.int64() if kind == "integer" else pa.uint64())
    if kind == "text" and pa.types.is_boolean(own):
        return pc.if_else(values, "True", "False")
    if kind == "text":
        return values.cast(pa.string())
    if kind.endswith("boolean"):
        return values.cast(pa.bool_())
    if kind == "datetime" and not pa.types.is_timestamp(own) and not pa.types.is_string(own):
        return values.cast(pa.timestamp("us"))
    return values


def is_narrow(own: pa.DataType) -> bool:
    """Beside such a column, floats of 32 bits stay so."""
    return bool((pa.types.is_integer(own) or pa.types.is_boolean(own)) and own.bit_width <= 16)


def changes_with_a_gap(values: pa.Array | pa.ChunkedArray) -> bool:
    """pandas holds integers as floats, and booleans as objects, once one is missing."""
    return bool(values.null_count) and (pa.types.is_integer(values.type) or pa.types.is_boolean(values.type))


def holds_gaps(field: pa.Field) -> bool:
    """Holds for a column that has one type, with gaps or without."""
    return bool(wish(field, b"volley.pandas_type")) or wish(field, b"volley.type") == "nullable_boolean"


def group_alike(table: pa.Table, columns: dict[str, Column]) -> list[np.ndarray]:
    """Sets rows apart that have such a gap, or a time with another offset, so that each row keeps its own types."""
    marks = []
    for field, values in zip(table.schema, table.columns):
        if changes_with_a_gap(values) and not holds_gaps(field):
            marks.append(values.is_null().to_numpy())
        elif pa.types.is_string(field.type) and kind_of(field, columns) == "datetime":
            offsets = pc.struct_field(pc.extract_regex(values, OFFSET), "offset").fill_null("").combine_chunks()
            codes = offsets.dictionary_encode().indices.to_numpy()
            # A gap is one in any zone, so it stays with the first time.
            is_gap = values.is_null().to_numpy()
            marks.append(np.where(is_gap, codes[is_gap.argmin()], codes))
    if not marks:
        return [np.arange(table.num_rows)]
    patterns, pattern_of_row = np.unique(np.column_stack(marks), axis=0, return_inverse=True)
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
        usual = frame[field.name]
        series = adapt(usual, field, values, columns.get(field.name, Column("")))
        if series is not usual:
            frame[field.name] = series
    return frame


def adapt(series: pd.Series, field: pa.Field, values: pa.ChunkedArray, column: Column) -> pd.Series:
    """Takes a column as Arrow gives it to pandas, and returns it as the model should see it."""
    kind = wish(field, b"volley.type") or column.kind
    nulls = wish(field, b"volley.nulls")
    if nulls == "json":
        # pandas 2 reads None. An imputer would not take that for a gap, so an encoder gets what it has seen.
        nulls = "none" if column.knows_none else "nan" if column.is_categorical else ""
    is_text = pa.types.is_string(field.type)
    if pa.types.is_nested(field.type) and has_inner_gap(values.combine_chunks()):
        series = as_objects([values.take([row]).to_pandas()[0] for row in range(len(values))])
    elif is_text and kind == "json":
        series = as_objects([None if text is None else json.loads(text) for text in values.to_pylist()])
    elif is_text and kind == "datetime":
        series = pd.to_datetime(series.str.replace(" ?UTC$", "Z", regex=True), format="ISO8601")
    elif is_text and nulls == "none":
        series = as_objects(values.to_numpy())
    elif wish(field, b"volley.pandas_type"):
        series = pd.Series(pd.api.types.pandas_dtype(wish(field, b"volley.pandas_type")).__from_arrow__(values))
    elif kind == "nullable_boolean":
        series = series.astype(object)
    elif is_text and column.is_encoded and series.dtype != object:
        series = as_shared_texts(values)
    if nulls == "nan" and values.null_count and series.dtype == object:
        series = as_objects(np.where(values.is_null().to_numpy(), np.nan, series.to_numpy()))
    return column.finish(series.rename(field.name)) if column.finish else series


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
    if not isinstance(values, pd.Series):
        return values
    # Groups put their keys before those numbers. An index with a name is made of a column.
    numbers = values.index.get_level_values(-1)
    are_row_numbers = numbers.name is None and numbers.dtype.kind in "iu" and len(numbers) == rows
    if not are_row_numbers or numbers.is_monotonic_increasing or not (np.sort(numbers) == np.arange(rows)).all():
        return values
    return values.iloc[np.argsort(numbers)]


def to_array(values: Any) -> pa.Array:
    if isinstance(values, pa.ListArray):
        return values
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
