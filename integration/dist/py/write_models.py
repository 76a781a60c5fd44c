"""Writes a model of each kind, and a sample with a column of each one's own scores.

Usage: write_models.py EXAMPLES FOLDER
"""

import shutil
import subprocess
import sys
from pathlib import Path

import joblib
import onnxruntime
import pandas as pd
import xgboost
from skl2onnx import to_onnx
from sklearn.linear_model import LinearRegression

examples, folder = map(Path, sys.argv[1:])
sample = pd.read_csv(examples / "penguins.csv").dropna(subset="bill_length_mm")

shutil.copy(examples / "penguins.json", folder)
booster = xgboost.Booster(model_file=folder / "penguins.json")
features = sample[booster.feature_names].astype({"island": "category", "sex": "category"})
sample["json"] = booster.predict(xgboost.DMatrix(features, enable_categorical=True))[:, 0]

bills = sample[["bill_length_mm", "bill_depth_mm"]].to_numpy("float32")
graph = to_onnx(LinearRegression().fit(bills, sample["body_mass_g"]), bills[:1]).SerializeToString()
(folder / "penguins.onnx").write_bytes(graph)
sample["onnx"] = onnxruntime.InferenceSession(graph).run(None, {"X": bills})[0][:, 0]

subprocess.run([sys.executable, examples / "pipeline.py", folder / "penguins.joblib"], check=True)
sample["joblib"] = joblib.load(folder / "penguins.joblib").predict_proba(sample)[:, 0]

# The image has no time zones of its own.
sample["seen"] = pd.Timestamp("2026-07-01 12:00", tz="Europe/Oslo")
sample.to_parquet(folder / "sample.parquet", index=False)
