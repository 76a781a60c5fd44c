"""Writes one-row messages for MLServer's Pipeline, and its own scores. Usage: make_served.py MODEL FOLDER"""

import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa

ROWS = 1000


def main(model: str, folder: str) -> None:
    random = np.random.default_rng(1)
    frame = pd.DataFrame({"id": range(ROWS), "amount": random.normal(size=ROWS), "visits": random.random(ROWS) * 9})
    frame["city"] = random.choice(["Oslo", "Zürich"], ROWS)
    scores = joblib.load(model).predict_proba(frame.drop(columns="id"))
    scores[:, 1].astype(np.float32).tofile(Path(folder, "served.f32"))
    with Path(folder, "served.bin").open("wb") as file:
        for row in pa.Table.from_pandas(frame).replace_schema_metadata().to_batches(max_chunksize=1):
            message = pa.BufferOutputStream()
            with pa.ipc.new_stream(message, row.schema) as writer:
                writer.write_batch(row)
            data = message.getvalue().to_pybytes()
            file.write(len(data).to_bytes(4, "little") + data)


if __name__ == "__main__":
    main(*sys.argv[1:])
