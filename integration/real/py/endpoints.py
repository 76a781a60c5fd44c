"""Scores through MLflow's and BentoML's own servers. Usage: write FOLDER, or check FOLDER MLFLOW BENTOML"""

import json
import sys
import urllib.request
from pathlib import Path

import mlflow.sklearn
import numpy as np
import pandas as pd
import pyarrow as pa
from common import EXAMPLES, score, worker
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

FEATURES = ["island", "bill_length_mm", "body_mass_g"]
folder = Path(sys.argv[2])
penguins = pd.read_csv(EXAMPLES / "penguins.csv")
rows = penguins[FEATURES]


def write():
    encoder = make_column_transformer((OneHotEncoder(), ["island"]), remainder="passthrough")
    model = make_pipeline(encoder, HistGradientBoostingClassifier(max_iter=10)).fit(rows, penguins["species"])
    signature = mlflow.models.infer_signature(rows, model.predict_proba(rows))
    options = {"pyfunc_predict_fn": "predict_proba", "serialization_format": "cloudpickle", "pip_requirements": []}
    mlflow.sklearn.save_model(model, folder / "model", signature=signature, **options)
    np.save(folder / "want.npy", model.predict_proba(rows))


def post(url, request):
    data = json.dumps(request).encode()
    return json.load(urllib.request.urlopen(urllib.request.Request(url, data, {"Content-Type": "application/json"})))


def check(mlflow_address, bento_address):
    assert rows.isna().any(axis=None)
    for key in ("instances", "dataframe_records"):
        served = ["--model", f"json+http://{mlflow_address}/invocations", "--request-key", key]
        worker(
            "score", EXAMPLES / "penguins.csv", *served, "--features", ",".join(FEATURES), "-o", folder / "out.parquet"
        )
        got = np.stack(pd.read_parquet(folder / "out.parquet")["prediction"])
        np.testing.assert_array_equal(got, np.load(folder / "want.npy"))

    texts = [f"text {i} " + "é" * i for i in range(300)] + [None]
    want = post(f"http://{bento_address}/describe", {"texts": texts, "scale": 0.5})
    texts[100] = "poison"
    bento = ["--model", f"json+http://{bento_address}/describe", "--request-key", "texts", "--response-key", ""]
    got = score(
        pa.table({"id": range(301), "t": texts}), folder, *bento, "--keep", "id", "--param", "scale=0.5", ok=(3,)
    )
    assert [i for i, error in enumerate(got["_error"].to_pylist()) if error] == [100]
    want[100] = dict.fromkeys(want[0])
    assert got.drop_columns(["id", "_error"]).to_pylist() == want

    # It drops the last row.
    bento[1] = f"json+http://{bento_address}/short"
    done = worker("score", folder / "in.arrows", *bento, "--keep", "id", "-o", folder / "never.csv", ok=(1,))
    assert "predictions for" in done.stderr and not (folder / "never.csv").exists(), done.stderr


{"write": write, "check": check}[sys.argv[1]](*sys.argv[3:])
