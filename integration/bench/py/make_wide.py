"""Writes a table with ten times the columns of make_data.py's into its folder, with a model of all and its scores."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xgboost as xgb


def main(folder: Path) -> None:
    narrow = np.fromfile(folder / "rows.f32", np.float32).reshape(-1, 30)
    x = np.hstack([np.roll(narrow, shift, axis=0) for shift in range(10)])
    names = [f"f{i}" for i in range(x.shape[1])]
    columns = {name: pa.array(x[:, i], from_pandas=True) for i, name in enumerate(names)}
    pq.write_table(pa.table({"id": np.arange(len(x)), **columns}), folder / "wide.parquet", row_group_size=1 << 17)

    rows = x[:20_000]
    training = xgb.DMatrix(rows, np.nansum(rows, axis=1) > 0, feature_names=names)
    booster = xgb.train({"objective": "binary:logistic", "max_depth": 6, "eta": 0.1}, training, 300)
    booster.save_model(folder / "wide.json")
    booster.inplace_predict(x).tofile(folder / "wide.json.f32")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
