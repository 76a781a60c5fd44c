"""Trains a scikit-learn Pipeline on the penguins, and saves it. Needs pandas and scikit-learn.

Usage: python pipeline.py MODEL [SCORED]

SCORED becomes a copy of the table with Python's own predictions, for worker check --expect.
"""

import sys
from pathlib import Path

import joblib
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

NUMBERS = ["bill_length_mm", "bill_depth_mm", "flipper_length_mm", "body_mass_g"]


def main(model: str, scored: str = "") -> None:
    penguins = pd.read_csv(Path(__file__).with_name("penguins.csv"))
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(), StandardScaler()), NUMBERS),
        (make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder()), ["island", "sex"]),
    )
    pipeline = make_pipeline(columns, LogisticRegression()).fit(penguins, penguins["species"])
    joblib.dump(pipeline, model)
    if scored:
        penguins.assign(ours=pipeline.predict_proba(penguins)[:, 0]).to_csv(scored, index=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
