"""Writes a library's own contributions for a Parquet file, and prints its seconds for them alone.

Usage: contributions.py WAY MODEL INPUT OUTPUT
"""

import sys
import time

import lightgbm
import numpy as np
import pandas as pd
import xgboost as xgb


def main(way: str, model: str, source: str, target: str) -> None:
    frame = pd.read_parquet(source).drop(columns="id")
    frame = frame.astype({name: "category" for name in frame if name[0] == "c"})
    if way == "xgboost":
        booster, rows = xgb.Booster(model_file=model), xgb.DMatrix(frame, enable_categorical=True)
        began = time.perf_counter()
        values = booster.predict(rows, pred_contribs=True)
    else:
        light = lightgbm.Booster(model_file=model)
        began = time.perf_counter()
        values = np.asarray(light.predict(frame, pred_contrib=True))
    print(time.perf_counter() - began)
    values.astype(np.float32).tofile(target)


if __name__ == "__main__":
    main(*sys.argv[1:])
