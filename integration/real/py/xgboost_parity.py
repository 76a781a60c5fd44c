"""Trains a model for each objective, and compares the worker's scores with XGBoost's."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import xgboost
from common import score

folder, random, rows = Path(sys.argv[1]), np.random.default_rng(2), 600
COLOURS = ["red", "green", "blue", "grey", "pink"]


def make_frame():
    frame = pd.DataFrame(random.normal(size=(rows, 4)).astype("float32"), columns=list("abcd"))
    frame["colour"] = pd.Categorical(random.choice(COLOURS, rows), COLOURS)
    return frame.mask(random.random(frame.shape) < 0.1)


train = make_frame()
signal = (train["a"].fillna(1) + train["b"].fillna(0) * (train["colour"].cat.codes % 2)).to_numpy()
positive, binary, classes = np.exp(signal / 2), signal > 0, np.digitize(signal, [-1, 0, 1])
OBJECTIVES = {
    **dict.fromkeys(["reg:squarederror", "reg:pseudohubererror", "reg:absoluteerror", "reg:quantileerror"], signal),
    **dict.fromkeys(["reg:squaredlogerror", "reg:gamma", "reg:tweedie", "count:poisson"], positive),
    **dict.fromkeys(["survival:cox", "survival:aft"], positive),
    **dict.fromkeys(["reg:logistic", "binary:logistic", "binary:logitraw", "binary:hinge", "rank:map"], binary),
    **dict.fromkeys(["multi:softprob", "multi:softmax", "rank:pairwise", "rank:ndcg"], classes),
}


def on_thresholds(frame, booster):
    """Puts values exactly on splits, and one step to either side of them."""
    trees = json.loads(booster.save_raw("json"))["learner"]["gradient_booster"]["model"]["trees"]
    splits = [
        (feature, np.float32(limit))
        for tree in trees
        for feature, limit, left in zip(
            tree["split_indices"], tree["split_conditions"], tree["left_children"], strict=True
        )
        if left != -1 and feature < 4
    ]
    for row, (feature, limit) in enumerate(splits[: rows // 3]):
        frame.iloc[3 * row : 3 * row + 3, feature] = [np.nextafter(limit, -np.inf), limit, np.nextafter(limit, np.inf)]
    return frame


worst = 0.0
for index, (objective, labels) in enumerate(OBJECTIVES.items()):
    data = xgboost.DMatrix(train, label=labels, enable_categorical=True)
    settings = {"objective": objective, "max_depth": 4, "nthread": 1}
    if objective.startswith("rank"):
        data.set_group([20] * (rows // 20))
    elif objective.startswith("multi"):
        settings["num_class"] = 4
    elif objective == "reg:quantileerror":
        settings["quantile_alpha"] = [0.2, 0.8]
    elif objective == "survival:aft":
        data.set_info(label_lower_bound=labels, label_upper_bound=labels)
    booster = xgboost.train(settings, data, 8)
    path = folder / ("model.ubj" if index % 2 else "model.json")
    booster.save_model(path)

    frame = on_thresholds(make_frame(), booster)
    want = booster.predict(xgboost.DMatrix(frame, enable_categorical=True))
    frame["colour"] = frame["colour"].cat.reorder_categories(sorted(COLOURS))
    got = score(pa.Table.from_pandas(frame[random.permutation(frame.columns)]), folder, "--model", path)
    got = np.array(got["prediction"].to_pylist())
    np.testing.assert_allclose(got, want, atol=1e-5, rtol=0, err_msg=objective)
    worst = max(worst, np.abs(got - want).max())
print(f"{len(OBJECTIVES)} objectives under XGBoost {xgboost.__version__}, largest difference {worst:.1e}")
