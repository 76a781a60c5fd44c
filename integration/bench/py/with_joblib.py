"""Scores a Parquet file with a Pipeline on every core, and prints its seconds, without those of its start.

Usage: with_joblib.py WAY MODEL INPUT OUTPUT
"""

import functools
import os
import sys
import time
from typing import Any

import joblib
import pyarrow as pa
import pyarrow.parquet as pq


@functools.cache
def load(model: str) -> Any:
    return joblib.load(model)


def score_group(model: str, source: str, group: int) -> pa.Table:
    """Each process reads its own rows, so that only the scores travel."""
    rows = pq.ParquetFile(source).read_row_group(group)
    pipeline = load(model)
    chances = pipeline.predict_proba(rows.drop_columns("id").to_pandas())
    return pa.table({"id": rows["id"], "class": pipeline.classes_[chances.argmax(axis=1)], "chance": chances[:, 1]})


def main(model: str, source: str, target: str) -> None:
    with joblib.Parallel(n_jobs=-1) as parallel:
        task = joblib.delayed(score_group)
        parallel(task(model, source, 0) for _ in range(2 * (os.cpu_count() or 1)))
        began = time.perf_counter()
        parts = parallel(task(model, source, group) for group in range(pq.ParquetFile(source).num_row_groups))
        pq.write_table(pa.concat_tables(parts), target)
        print(time.perf_counter() - began)


if __name__ == "__main__":
    # Imported by name, the functions keep their loaded model from task to task.
    import with_joblib

    with_joblib.main(*sys.argv[2:])
