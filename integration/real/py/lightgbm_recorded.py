"""LightGBM's own scores, for the tests that need only Go. `write` records them; `check` compares them."""

import json
import sys

import lightgbm
import numpy as np
import pandas as pd
from common import EXAMPLES

FOLDER = EXAMPLES.parent / "integration/testdata/lightgbm"
CITIES = ["Oslo", "Zürich", "Lima", "Pune", "Kobe"]


def make_frame(random, rows, cities):
    frame = pd.DataFrame(random.normal(size=(rows, 3)).round(3), columns=["price", "never_missing", "often_zero"])
    frame.loc[random.random(rows) < 0.3, "often_zero"] = 0
    frame["city"] = pd.Categorical(random.choice(cities, rows))
    return frame.mask(random.random(frame.shape) < 0.1)


def train():
    random = np.random.default_rng(1)
    frame = make_frame(random, 2000, CITIES).fillna({"never_missing": 1})
    signal = (
        frame["price"].fillna(2) + frame["never_missing"] + frame["city"].cat.codes % 2 + (frame["often_zero"] == 0)
    )
    classes = np.digitize(signal, [0, 2])
    cases = {
        "regression": ({"objective": "regression"}, signal),
        "zero_as_missing": ({"objective": "regression", "zero_as_missing": True, "reg_sqrt": True}, signal),
        "poisson": ({"objective": "poisson"}, np.exp(signal / 3)),
        "binary": ({"objective": "binary", "sigmoid": 0.7}, signal > 1),
        "forest": ({"objective": "binary", "boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5}, signal > 1),
        "multiclass": ({"objective": "multiclass", "num_class": 3, "num_iterations": 1}, classes),
    }
    for name, (settings, label) in cases.items():
        small = {"verbose": -1, "num_threads": 1, "num_leaves": 16, "num_iterations": 2}
        lightgbm.train(small | settings, lightgbm.Dataset(frame, label)).save_model(FOLDER / f"{name}.txt")
    make_frame(random, 60, [*CITIES, "Unseen"]).to_csv(FOLDER / "rows.csv", index=False)


def predict():
    frame = pd.read_csv(FOLDER / "rows.csv", dtype={"city": "category"})
    scores = {}
    for path in sorted(FOLDER.glob("*.txt")):
        predicted = lightgbm.Booster(model_file=path).predict(frame)
        scores[path.name] = predicted.reshape(len(frame), -1).round(8).tolist()
    return scores


if sys.argv[1] == "write":
    FOLDER.mkdir(exist_ok=True)
    train()
    (FOLDER / "scores.json").write_text(json.dumps(predict(), separators=(",", ":")) + "\n")
else:
    assert json.loads((FOLDER / "scores.json").read_text()) == predict()
