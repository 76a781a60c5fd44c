"""Writes the tests' MLServer repository. Run it with MLServer's own Python."""

import importlib.util
import json
import shutil
import sys
from pathlib import Path

import numpy as np
import pandas as pd

root = Path(sys.argv[1])


def add(name, implementation, **settings):
    (root / name).mkdir()
    (root / name / "model-settings.json").write_text(
        json.dumps({"name": name, "implementation": implementation, **settings})
    )
    return root / name


def add_trained():
    import joblib
    import xgboost
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    random = np.random.default_rng(1)
    frame = pd.DataFrame(
        {
            "amount": np.where(random.random(300) < 0.2, np.nan, random.normal(size=300)),
            "visits": np.where(random.random(300) < 0.2, np.nan, random.integers(0, 9, 300)),
            "city": random.choice(np.array(["Oslo", "Zürich", "null", "", None]), 300),
        }
    )
    label = (frame.amount.fillna(1) + frame.city.isna() - frame.visits.fillna(0) / 4 > 0).astype(int)
    text = make_pipeline(SimpleImputer(missing_values=None, strategy="constant"), OneHotEncoder())
    columns = make_column_transformer((SimpleImputer(), ["amount", "visits"]), (text, ["city"]))
    pipeline = make_pipeline(columns, LogisticRegression()).fit(frame, label)
    joblib.dump(pipeline, add("sklearn", "mlserver_sklearn.SKLearnModel") / "model.joblib")
    numbers = frame[["amount", "visits"]]
    trees = xgboost.XGBRegressor(n_estimators=10).fit(numbers, label)
    trees.save_model(add("xgboost", "mlserver_xgboost.XGBoostModel") / "model.json")
    rows = frame.astype(object).where(frame.notna(), None).to_dict("list")
    scores = {"sklearn": pipeline.predict_proba(frame).tolist(), "xgboost": trees.predict(numbers).tolist()}
    (root / "expected.json").write_text(json.dumps({"rows": rows, **scores}))


def add_trained_on_csv():
    """These know a missing text as NaN, and one of them has a row of probabilities for each of three labels."""
    import joblib
    import mlflow.sklearn
    from sklearn.compose import make_column_transformer
    from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OrdinalEncoder

    random = np.random.default_rng(1)
    texts = random.choice(["a", "b", "", "NULL"], 60)
    pd.DataFrame({"n": random.integers(0, 9, 60), "k": texts}).to_csv(root / "gaps.csv", index=False)
    frame = pd.read_csv(root / "gaps.csv")
    columns = make_column_transformer((OrdinalEncoder(encoded_missing_value=-1), ["k"]), remainder="passthrough")
    signed = make_pipeline(columns, RandomForestRegressor(3)).fit(frame, frame.n + frame.k.isna() * 20)
    folder = add("signed", "mlserver_mlflow.MLflowRuntime", parameters={"uri": "./model"}) / "model"
    signature = mlflow.models.infer_signature(frame, signed.predict(frame))
    mlflow.sklearn.save_model(signed, folder, signature=signature, pip_requirements=[], serialization_format="pickle")
    labels = make_pipeline(columns, RandomForestClassifier(3)).fit(frame, random.integers(0, 2, (60, 3)))
    joblib.dump(labels, add("labels", "mlserver_models.Labels") / "model.joblib")
    scores = {"signed": signed.predict(frame).tolist(), "labels": np.stack(labels.predict_proba(frame), 1).tolist()}
    (root / "gaps.json").write_text(json.dumps(scores))


settings = {"parallel_workers": 0, "metrics_endpoint": None, "gzip_enabled": False}
(root / "settings.json").write_text(json.dumps(settings))
shutil.copytree(Path(__file__).parents[2] / "deploy/model", root / "bills")
add("reporter", "mlserver_models.Reporter")
add("doubler", "mlserver_models.Doubler")
add("scaler", "mlserver_models.Scaler")
add("clipper", "mlserver_models.Clipper")
add("returns_none", "mlserver_models.ReturnsNone")
# With sixteen slots of 10 ms, the limit would be MLServer's one processor, and not the slots.
for slots, seconds in [(1, 0.01), (16, 0.05)]:
    inputs = [{"name": "x", "datatype": "FP32", "shape": [-1, 30]}]
    extra = {"slots": slots, "seconds": seconds}
    add(f"waiter{slots}", "mlserver_models.Waiter", inputs=inputs, parameters={"extra": extra})
if importlib.util.find_spec("mlserver_sklearn"):
    add_trained()
    add_trained_on_csv()
