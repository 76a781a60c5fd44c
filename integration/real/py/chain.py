"""Writes events for the chain in docs/lookups.md, or holds what it has stored against pandas and the libraries."""

import json
import sys
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import xgboost as xgb
from common import EXAMPLES

PENGUINS = pd.read_csv(EXAMPLES / "penguins.csv")
OWN = ["bill_length_mm", "bill_depth_mm", "sex"]


def write(path):
    """Gives each id, and some that are unknown, the measurements of another penguin. Gaps are absent keys or nulls."""
    events = PENGUINS[OWN].sample(350, replace=True, random_state=1)
    events = events.assign(sighting=range(100, 450), id=range(1, 351))
    rows = json.loads(events.to_json(orient="records"))
    rows = [{k: v for k, v in row.items() if v is not None or row["id"] % 2} for row in rows]
    Path(path).write_text("".join(json.dumps(row) + "\n" for row in rows))


def check(events, stored, shadow):
    sent = pd.concat([pd.read_json(path, lines=True) for path in [EXAMPLES / "sightings.jsonl", events]])
    merged = sent.merge(PENGUINS.drop(columns=OWN), on="id", how="inner").set_index("sighting")
    got = pd.DataFrame(json.loads(Path(stored).read_text())).set_index("sighting")
    assert len(got) == len(sent) == 358
    assert sorted(got[got["_error"].notna()]["id"]) == list(range(345, 351))
    got = got.loc[merged.index]
    assert got["island"].tolist() == merged["island"].tolist()

    booster = xgb.Booster(model_file=EXAMPLES / "penguins.json")
    frame = merged[booster.feature_names].astype({"island": "category", "sex": "category"})
    np.testing.assert_allclose(got["prediction"].tolist(), booster.inplace_predict(frame), atol=1e-6)
    pipeline = joblib.load(shadow)
    frame = merged.reindex(columns=pipeline.feature_names_in_)
    assert got["shadow_prediction"].tolist() == pipeline.predict(frame).tolist()
    np.testing.assert_allclose(got["shadow_predict_proba"].tolist(), pipeline.predict_proba(frame), atol=1e-9)
    print(len(got), "rows are equal")


{"write": write, "check": check}[sys.argv[1]](*sys.argv[2:])
