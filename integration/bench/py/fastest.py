"""The fastest scripts that we know for a table. Each prints its seconds, without imports and loading the model.

Usage: fastest.py WAY MODEL INPUT OUTPUT
"""

import sys
import time
from collections.abc import Callable

import daal4py
import lightgbm
import numpy as np
import polars as pl
import xgboost as xgb

way, model, source, target = sys.argv[1:]
Predict = Callable[[pl.DataFrame], np.ndarray]


def with_onedal() -> Predict:
    booster = xgb.Booster(model_file=model)
    names = list(booster.feature_names or [])
    converted = daal4py.mb.convert_model(booster)
    return lambda rows: converted.predict_proba(rows.select(names).cast(pl.Float32).to_numpy(order="c"))[:, 1]


def as_numbers(rows: pl.DataFrame, names: list[str], categories: dict[str, list[str]], kind: pl.DataType) -> np.ndarray:
    """Codes in an array are quicker for both libraries than a data frame."""
    codes = [pl.col(name).cast(pl.Enum(levels)).to_physical() for name, levels in categories.items()]
    return rows.with_columns(codes).select(names).cast(kind).to_numpy(order="c")


def with_lightgbm() -> Predict:
    booster = lightgbm.Booster(model_file=model)
    names = booster.feature_name()
    categories = dict(zip([name for name in names if name[0] == "c"], booster.pandas_categorical or [], strict=True))
    return lambda rows: np.asarray(booster.predict(as_numbers(rows, names, categories, pl.Float64())))


def with_xgboost() -> Predict:
    booster = xgb.Booster(model_file=model)
    names = list(booster.feature_names or [])
    stored = booster.get_categories(export_to_arrow=True).to_arrow() or []
    categories = {name: levels.to_pylist() for name, levels in stored if levels is not None}
    return lambda rows: booster.inplace_predict(as_numbers(rows, names, categories, pl.Float32()))


def read() -> pl.DataFrame:
    if source.endswith(".parquet"):
        return pl.read_parquet(source)
    # Saying the types spares polars a guess and a cast.
    schema = pl.Schema({"id": pl.Int64(), **{f"f{i}": pl.Float32() for i in range(30)}})
    return pl.read_csv(source, schema=schema) if source.endswith(".csv") else pl.read_ndjson(source, schema=schema)


predict = {"onedal": with_onedal, "lightgbm": with_lightgbm, "xgboost": with_xgboost}[way]()
began = time.perf_counter()
table = read()
table.select("id", prediction=predict(table)).write_parquet(target)
print(time.perf_counter() - began)
