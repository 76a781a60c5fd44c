"""XGBoost's own scores for the example. `write` prints them; `check FILE` compares JSON Lines."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost
from common import EXAMPLES


def load():
    frame = pd.read_csv(EXAMPLES / "penguins.csv")
    booster = xgboost.Booster(model_file=EXAMPLES / "penguins.json")
    features = frame[booster.feature_names].astype({"island": "category", "sex": "category"})
    return frame, booster.predict(xgboost.DMatrix(features, enable_categorical=True))


if __name__ == "__main__":
    _, scores = load()
    if sys.argv[1] == "write":
        print(json.dumps(scores.astype(float).round(7).tolist(), separators=(",", ":")))
    else:
        rows = sorted(map(json.loads, Path(sys.argv[2]).read_text().splitlines()), key=lambda row: row["id"])
        np.testing.assert_allclose([row["prediction"] for row in rows], scores, atol=1e-5)
        stored = EXAMPLES.parent / "integration/testdata/penguin_scores.json"
        np.testing.assert_allclose(json.loads(stored.read_text()), scores, atol=1e-6)
