"""Prints the rows of a folder's Parquet files as JSON Lines, if pyarrow, polars and DuckDB agree on them."""

import json
import sys
from pathlib import Path

import duckdb
import polars as pl
import pyarrow.parquet as pq

for path in sorted(Path(sys.argv[1]).glob("*.parquet")):
    table = pq.read_table(path)
    for other in [pl.read_parquet(path).to_arrow(), duckdb.read_parquet(str(path)).to_arrow_table()]:
        assert other.cast(table.schema).to_pylist() == table.to_pylist(), path
    for row in table.to_pylist():
        print(json.dumps(row, default=str))
