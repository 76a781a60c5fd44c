"""Data frames to Arrow and back."""

from __future__ import annotations

import json
import sys
from pathlib import Path
from typing import Any

import pyarrow as pa

from volley._worker import VolleyError

ROW_NUMBER = "volley_row_number"
# A decoupled model's result numbers its rows in a column with this key.
ROW_KEY = b"volley.row"
BATCH_ROWS = 8192


def _is_of(library: str, frame: object) -> bool:
    """Imports nothing, as a library that is not imported has made no frame."""
    return library in sys.modules and isinstance(frame, sys.modules[library].DataFrame)


def is_frame(frame: object) -> bool:
    return isinstance(frame, pa.Table) or _is_of("pandas", frame) or _is_of("polars", frame)


def to_arrow(frame: Any) -> pa.Table:
    if not is_frame(frame):
        raise TypeError(f"volley.score takes a pandas or polars DataFrame or a pyarrow Table, not {type(frame)}")
    if _is_of("pandas", frame):
        return pa.Table.from_pandas(frame, preserve_index=False)
    return frame.to_arrow() if _is_of("polars", frame) else frame


def with_row_numbers(table: pa.Table) -> pa.Table:
    return table.append_column(ROW_NUMBER, pa.array(range(len(table)), pa.int64()))


def write(table: pa.Table, path: Path) -> Path:
    with pa.ipc.new_stream(str(path), table.schema) as writer:
        writer.write_table(table, max_chunksize=BATCH_ROWS)
    return path


def read(path: Path) -> pa.Table:
    with pa.OSFile(str(path)) as file:
        return pa.ipc.open_stream(file).read_all()


def like(frame: Any, given: pa.Table, result: pa.Table) -> Any:
    """Gives the result the kind of the frame, which was sent as the given table."""
    numbers = [field.name for field in result.schema if field.name == ROW_NUMBER or ROW_KEY in (field.metadata or {})]
    rows = result[numbers[0]].to_numpy() if numbers else None
    result = result.select([at for at, name in enumerate(result.column_names) if name != ROW_NUMBER])
    if _is_of("polars", frame):
        return sys.modules["polars"].from_arrow(result)
    if not _is_of("pandas", frame):
        return result
    if rows is None and len(result) != len(frame):
        raise VolleyError("rows were skipped, so their index is lost; give where= to volley.score, and not in a config")
    scored = _with_dtypes_of(given, result).to_pandas()
    scored.index = frame.index if rows is None else frame.index[rows]
    return scored


def _with_dtypes_of(given: pa.Table, result: pa.Table) -> pa.Table:
    """Lets kept columns have their dtypes again, such as Int64. An output may have the name of another column."""
    types = {field.name: field.type for field in result.schema}
    kept = {field.name for field in given.schema if types.get(field.name) == field.type}
    described = given.schema.pandas_metadata
    described["columns"] = [column for column in described["columns"] if column["field_name"] in kept]
    described["column_indexes"] = []
    return result.replace_schema_metadata({"pandas": json.dumps(described)})
