"""Writes the Pipelines of the Python benchmarks into a folder, after make_tables.py, with their own scores."""

import shutil
import sys
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import own_step
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, OrdinalEncoder, StandardScaler
from xgboost import XGBClassifier

TRAINING_ROWS, GROUP_ROWS, TREES, MESSAGES = 30_000, 1 << 16, 300, 1000


def columns(encoder: Any) -> Any:
    return make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), make_column_selector("^n")),
        (make_pipeline(SimpleImputer(strategy="constant"), encoder), make_column_selector("^c")),
    )


def pipelines() -> dict[str, list[Any]]:
    def ordinal() -> Any:
        return columns(OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1))

    def one_hot() -> Any:
        return columns(OneHotEncoder(handle_unknown="ignore"))

    def boosted() -> Any:
        return HistGradientBoostingClassifier(max_iter=TREES, early_stopping=False)

    return {
        "boosted": [ordinal(), boosted()],
        "lightgbm": [ordinal(), LGBMClassifier(n_estimators=TREES, verbose=-1)],
        "xgboost": [one_hot(), XGBClassifier(n_estimators=TREES, learning_rate=0.1)],
        "linear": [one_hot(), LogisticRegression()],
        "forest": [ordinal(), RandomForestClassifier(random_state=0)],
        "own": [FunctionTransformer(own_step.add_ratio), ordinal(), boosted()],
    }


def write_messages(path: Path, frame: pd.DataFrame) -> None:
    table = pa.Table.from_pandas(frame.reset_index(names="id")).replace_schema_metadata()
    with path.open("wb") as file:
        for row in table.to_batches(max_chunksize=1):
            message = pa.BufferOutputStream()
            with pa.ipc.new_stream(message, row.schema) as writer:
                writer.write_batch(row)
            data = message.getvalue().to_pybytes()
            file.write(len(data).to_bytes(4, "little") + data)


def main(folder: Path) -> None:
    table = pq.read_table(folder / "mixed.parquet")
    pq.write_table(pa.concat_tables([table] * 2), folder / "mixed2.parquet", row_group_size=GROUP_ROWS)
    shutil.copy(own_step.__file__, folder)
    frame = pd.read_parquet(folder / "mixed.parquet").drop(columns="id")
    write_messages(folder / "mixed.bin", frame[:MESSAGES])
    label = np.fromfile(folder / "mixed.txt.f32", np.float32)[:TRAINING_ROWS] > 0.5
    for name, steps in pipelines().items():
        pipeline = make_pipeline(*steps).fit(frame[:TRAINING_ROWS], label.astype(int))
        joblib.dump(pipeline, folder / f"{name}.joblib")
        pipeline.predict_proba(frame)[:, 1].astype(np.float32).tofile(folder / f"{name}.joblib.f32")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
