"""Writes the Pipelines of the Python benchmarks into a folder, after make_tables.py, with their own scores."""

import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

TRAINING_ROWS, GROUP_ROWS = 30_000, 1 << 16


def main(folder: Path) -> None:
    table = pq.read_table(folder / "mixed.parquet")
    for times in 1, 4:
        pq.write_table(pa.concat_tables([table] * times), folder / f"mixed{times}.parquet", row_group_size=GROUP_ROWS)
    frame = pd.read_parquet(folder / "mixed.parquet").drop(columns="id")
    label = np.fromfile(folder / "mixed.txt.f32", np.float32)[:TRAINING_ROWS] > 0.5
    for name, last in {"linear": LogisticRegression(), "boosted": HistGradientBoostingClassifier()}.items():
        encoder = OneHotEncoder(handle_unknown="ignore", max_categories=20, sparse_output=name == "linear")
        columns = make_column_transformer(
            (make_pipeline(SimpleImputer(), StandardScaler()), [c for c in frame if c[0] == "n"]),
            (make_pipeline(SimpleImputer(strategy="constant"), encoder), [c for c in frame if c[0] == "c"]),
        )
        pipeline = make_pipeline(columns, last).fit(frame[:TRAINING_ROWS], label.astype(int))
        joblib.dump(pipeline, folder / f"{name}.joblib")
        pipeline.predict_proba(frame)[:, 1].astype(np.float32).tofile(folder / f"{name}.joblib.f32")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
