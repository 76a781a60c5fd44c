"""Writes the files of the Tables benchmark into a folder, after make_data.py: its rows twice over, as CSV and as
JSON Lines, and a table with text categories, its models and their libraries' own scores."""

import sys
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import xgboost as xgb

ROWS, TRAINING_ROWS, TREES = 1_000_000, 50_000, 300
LEVELS = [2, 3, 5, 12, 30, 50, 200, 400]


def mixed_frame() -> tuple[pd.DataFrame, np.ndarray]:
    """Some categories are common and most are rare, as in real tables."""
    random = np.random.default_rng(2)
    frame = pd.DataFrame({f"n{i}": random.normal(size=ROWS) for i in range(14)})
    signal = frame.to_numpy() @ random.normal(size=14) + frame.n0 * frame.n1 + random.normal(size=ROWS)
    frame = frame.mask(random.random(frame.shape) < 0.02)
    for i in range(14, 20):
        frame[f"n{i}"] = random.poisson(3 ** (i - 14), ROWS)
        signal += (frame[f"n{i}"] - 3 ** (i - 14)) / 3 ** ((i - 14) / 2) / 2
    for i, levels in enumerate(LEVELS):
        shares = 1 / np.arange(1, levels + 1)
        codes = random.choice(levels, ROWS, p=shares / shares.sum())
        signal += random.normal(size=levels)[codes]
        names = [f"level {level}" for level in range(levels)]
        frame[f"c{i}"] = pd.Categorical.from_codes(np.where(random.random(ROWS) < 0.02, -1, codes), names)
    return frame, np.asarray(signal > np.median(signal))


def main(folder: Path) -> None:
    twice = pa.concat_tables([pq.read_table(folder / "rows.parquet")] * 2)
    pq.write_table(twice, folder / "floats.parquet", row_group_size=1 << 17)
    numbers = pl.read_parquet(folder / "rows.parquet")
    numbers.write_csv(folder / "rows.csv")
    numbers.write_ndjson(folder / "rows.jsonl")

    frame, label = mixed_frame()
    texts = {name: "str" for name in frame.select_dtypes("category")}
    frame.astype(texts).reset_index(names="id").to_parquet(folder / "mixed.parquet", row_group_size=1 << 17)
    rows, labels = frame[:TRAINING_ROWS], label[:TRAINING_ROWS]
    light = lightgbm.train({"objective": "binary", "verbose": -1}, lightgbm.Dataset(rows, labels), TREES)
    light.save_model(folder / "mixed.txt")
    np.asarray(light.predict(frame), np.float32).tofile(folder / "mixed.txt.f32")
    settings = {"objective": "binary:logistic", "max_depth": 6, "eta": 0.1}
    booster = xgb.train(settings, xgb.DMatrix(rows, labels, enable_categorical=True), TREES)
    booster.save_model(folder / "mixed.json")
    booster.inplace_predict(frame).tofile(folder / "mixed.json.f32")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
