"""Writes the benchmarks' models, inputs and XGBoost's own scores into a folder."""

import json
import struct
import sys
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xgboost as xgb

ROWS, MESSAGE_ROWS = 1_000_000, 8192
NAMES = [f"f{i}" for i in range(30)]


def write_messages(path: Path, tables: Iterable[pa.Table]) -> None:
    with path.open("wb") as file:
        for table in tables:
            sink = pa.BufferOutputStream()
            with pa.ipc.new_stream(sink, table.schema) as writer:
                writer.write_table(table)
            file.write(struct.pack("<I", sink.tell()) + sink.getvalue().to_pybytes())


def write_events(path: Path, rows: Iterable[dict[str, object]]) -> None:
    with path.open("wb") as file:
        for row in rows:
            text = json.dumps(row).encode()
            file.write(struct.pack("<I", len(text)) + text)


def main(folder: Path) -> None:
    random = np.random.default_rng(1)
    x = random.normal(size=(ROWS, len(NAMES))).astype(np.float32)
    label = x @ random.normal(size=len(NAMES)) + 2 * x[:, 0] * x[:, 1] + random.normal(size=ROWS) > 0
    x[random.random(x.shape) < 0.02] = np.nan
    columns = {name: pa.array(x[:, i], from_pandas=True) for i, name in enumerate(NAMES)}
    table = pa.table({"id": np.arange(ROWS), **columns})
    pq.write_table(table, folder / "rows.parquet", row_group_size=1 << 17)
    x.tofile(folder / "rows.f32")

    training = xgb.DMatrix(x[:50_000], label[:50_000], feature_names=NAMES)
    booster = xgb.train({"objective": "binary:logistic", "max_depth": 6, "eta": 0.1}, training, 300)
    for trees, rows in [(20, MESSAGE_ROWS), (300, ROWS)]:
        booster[:trees].save_model(folder / f"trees{trees}.json")
        booster[:trees].inplace_predict(x[:rows]).tofile(folder / f"trees{trees}.json.f32")

    frame = table.slice(0, MESSAGE_ROWS).to_pandas()
    write_messages(folder / "one-row.bin", (table.slice(i, 1) for i in range(MESSAGE_ROWS)))
    write_messages(folder / "pandas.bin", (pa.Table.from_pandas(frame[i : i + 1]) for i in range(MESSAGE_ROWS)))
    write_messages(folder / "4096-rows.bin", (table.slice(i, 4096) for i in range(0, MESSAGE_ROWS, 4096)))

    events = table.slice(0, MESSAGE_ROWS).to_pylist()
    write_events(folder / "events.bin", events)
    write_events(folder / "sparse-events.bin", ({k: v for k, v in row.items() if v is not None} for row in events))
    write_events(folder / "short-events.bin", ({k: row[k] for k in ["id", *NAMES[:5]]} for row in events))
    write_events(folder / "stored.bin", ({k: row[k] for k in ["id", *NAMES[5:]]} for row in events))

    # For the served models, which add a row up.
    whole = np.nan_to_num(x[:MESSAGE_ROWS]).round()
    vectors = pa.table(
        {"id": np.arange(MESSAGE_ROWS), "x": pa.FixedSizeListArray.from_arrays(whole.ravel(), len(NAMES))}
    )
    whole.sum(axis=1).tofile(folder / "sums.f32")
    for rows in [1, 256]:
        write_messages(folder / f"vectors-{rows}.bin", (vectors.slice(i, rows) for i in range(0, MESSAGE_ROWS, rows)))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
