"""Holds the worker's PSI against numpy's. Usage: drift.py FOLDER"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost as xgb
from common import worker

folder = Path(sys.argv[1])
random = np.random.default_rng(1)


def draw(rows, shift):
    frame = pd.DataFrame({"normal": random.normal(shift, 1, rows), "skewed": random.lognormal(10, 1 + shift, rows)})
    frame["gaps"] = np.where(random.random(rows) < 0.05 + shift / 2, np.nan, random.normal(size=rows))
    regions = random.choice(["north", "south", "east"], rows, p=[0.5 - shift / 4, 0.3, 0.2 + shift / 4])
    frame["region"] = pd.Categorical(regions, ["east", "north", "south"])
    # So the rows that a long job only samples differ from its first.
    return frame.astype(dict.fromkeys(["normal", "skewed", "gaps"], "f4")).sort_values("normal")


def shares(column, baseline):
    if column.dtype == "category":
        return column.value_counts(normalize=True, sort=False).to_numpy()
    edges = np.quantile(baseline.dropna().astype(float), np.arange(1, 10) / 10)
    counts = np.bincount(np.searchsorted(edges, column.dropna().astype(float)), minlength=10)
    return np.append(counts, column.isna().sum()) / len(column)


def psi(baseline, column):
    before, now = (np.maximum(shares(side, baseline), 1e-4) for side in (baseline, column))
    return ((now - before) * np.log(now / before)).sum()


training = draw(5000, 0)
label = training["normal"] + training["gaps"].fillna(0) + random.normal(size=len(training)) > 0
model = xgb.XGBClassifier(n_estimators=30, enable_categorical=True).fit(training, label)
model.save_model(folder / "model.json")
training.to_parquet(folder / "training.parquet", index=False)

for rows, shift, ending, tolerance in [
    (3000, 0.1, "parquet", 1e-9),
    (3000, 0.5, "csv", 1e-9),
    (3000, 1.5, "jsonl", 1e-9),
    (400_000, 0.5, "parquet", 0.04),
]:
    night, path = draw(rows, shift), folder / f"night.{ending}"
    if ending == "jsonl":
        night.to_json(path, orient="records", lines=True, double_precision=15)
    else:
        getattr(night, f"to_{ending}")(path, index=False)
    flags = ["--model", folder / "model.json", "--baseline", folder / "training.parquet", "--max-drift", 99]
    got = json.loads(worker("score", path, *flags, "--json", "-o", folder / "out.parquet").stdout)["drift"]
    want = {name: psi(training[name], night[name]) for name in training}
    for name in training:
        assert abs(got[name] - want[name]) < tolerance, (rows, ending, got, want)
    # The engine's scores may differ from XGBoost's in their last bit.
    scores = psi(*(pd.Series(model.predict_proba(side)[:, 1]) for side in (training, night)))
    assert abs(got["prediction"] - scores) < max(tolerance, 1e-3), (got, scores)
    print(rows, "rows; the largest difference:", max(abs(got[name] - want[name]) for name in want))
