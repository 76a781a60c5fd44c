"""Draws Pipelines and rows, and compares Volley's engine with Python. Usage: FIRST_SEED COUNT FOLDER"""

import json
import os
import sys
import warnings

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import xgboost
from common import worker
from sklearn import ensemble, linear_model, preprocessing, svm, tree
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.pipeline import make_pipeline

os.environ["VIRTUAL_ENV"] = sys.prefix
os.chdir(sys.argv[3])
warnings.simplefilter("ignore")
NUMBERS = ["amount", "steps", "count", "tiny"]
TREES = {"n_estimators": 12}
LIGHT = TREES | {"verbose": -1, "min_child_samples": 4, "n_jobs": 1}

# Each comes with the kind of its target.
LAST_STEPS = [
    (lambda: xgboost.XGBClassifier(**TREES, n_jobs=1), "two"),
    (lambda: xgboost.XGBClassifier(**TREES, n_jobs=1, objective="multi:softmax"), "three"),
    (lambda: xgboost.XGBRegressor(**TREES, n_jobs=1, missing=0), "amount"),
    (lambda: lightgbm.LGBMClassifier(**LIGHT), "words"),
    (lambda: lightgbm.LGBMRegressor(**LIGHT, boosting_type="rf", subsample=0.7, subsample_freq=1), "amount"),
    (lambda: ensemble.HistGradientBoostingClassifier(max_iter=12, min_samples_leaf=4), "two"),
    (lambda: ensemble.HistGradientBoostingClassifier(max_iter=6, min_samples_leaf=4), "words"),
    (lambda: ensemble.HistGradientBoostingRegressor(max_iter=12, loss="poisson"), "positive"),
    (lambda: ensemble.RandomForestClassifier(10), "noise"),
    (lambda: ensemble.ExtraTreesClassifier(6, max_depth=5), "words"),
    (lambda: ensemble.RandomForestRegressor(6), "pair"),
    (lambda: tree.DecisionTreeClassifier(min_samples_leaf=2), "two"),
    (lambda: ensemble.GradientBoostingClassifier(**TREES), "three"),
    (lambda: ensemble.GradientBoostingClassifier(**TREES, loss="exponential"), "two"),
    (lambda: ensemble.GradientBoostingRegressor(**TREES, loss="huber"), "amount"),
    (lambda: ensemble.AdaBoostClassifier(**TREES).set_params(**samme()), "words"),
    (lambda: linear_model.LogisticRegression(), "two"),
    (lambda: linear_model.LogisticRegression(), "words"),
    (lambda: linear_model.Ridge(), "pair"),
    (lambda: linear_model.PoissonRegressor(), "positive"),
    (lambda: svm.LinearSVC(), "three"),
    (lambda: linear_model.RidgeClassifier(), "two"),
]


def samme():
    return {"algorithm": "SAMME"} if "algorithm" in ensemble.AdaBoostClassifier().get_params() else {}


def pick(random, *choices):
    return choices[random.integers(len(choices))]


def draw_rows(random, count, narrow):
    """Few values repeat, so that many lie on thresholds."""
    frame = pd.DataFrame(
        {
            "amount": random.normal(size=count) * 100,
            "steps": random.integers(-5, 6, count) / 10,
            "count": random.poisson(2, count),
            "tiny": random.integers(0, 3, count) * 1e-3,
            "city": random.choice(
                ["Oslo", "Zürich", "NA", "None", "007", "rare"], count, p=[0.3] * 3 + [0.04] * 2 + [0.02]
            ),
            "plan": random.choice([f"plan {n}" for n in range(40)], count),
            "store": random.choice([3, 17, 250], count),
            "unused": "x",
        }
    )
    for name in "amount", "steps", "city":
        frame[name] = frame[name].mask(random.random(count) < 0.1)
    return frame.astype({"amount": "f4", "steps": "f4", "tiny": "f4", "count": "i1"}) if narrow else frame


def draw_target(random, frame, kind):
    signal = frame.amount.fillna(30) / 100 + frame.steps.fillna(0) * 3 + frame["count"] / 2 + frame.tiny * 500
    signal = (signal + (frame.city == "NA") - frame.city.isna() + frame.plan.str[-1].astype(int) / 5).to_numpy(float)
    thirds = np.digitize(signal, np.quantile(signal, [0.3, 0.7]))
    return {
        "amount": signal,
        "positive": np.exp(signal / 4),
        "pair": np.column_stack([signal, -(signal**2)]),
        "two": (signal > np.median(signal)).astype(int),
        "noise": random.random(len(frame)) < 0.5,
        "three": thirds,
        "words": np.array(["low", "mid", "top"])[thirds],
    }[kind]


def draw_front(random, last, kind):
    def flip():
        return bool(random.integers(2))

    is_histogram = type(last).__name__.startswith("Hist")
    takes_gaps = is_histogram or type(last).__name__.startswith(("XGB", "LGBM"))
    numbers = [
        SimpleImputer(strategy=pick(random, "mean", "median", "most_frequent", "constant"), add_indicator=flip())
    ]
    numbers = numbers[takes_gaps and flip() :] + [
        pick(
            random,
            preprocessing.StandardScaler(with_mean=flip()),
            preprocessing.MinMaxScaler((-1, 3), clip=flip()),
            preprocessing.MaxAbsScaler(),
            preprocessing.RobustScaler(with_centering=flip()),
            "passthrough",
        )
    ]
    rare = pick(random, {}, {"min_frequency": 25}, {"max_categories": 4})
    unknown = pick(random, "ignore", "infrequent_if_exist")
    ordinal = {"handle_unknown": "use_encoded_value", "unknown_value": np.nan if takes_gaps else -1}
    encoders = [
        preprocessing.OneHotEncoder(
            handle_unknown=unknown, drop=pick(random, None, "first"), sparse_output=not is_histogram and flip(), **rare
        ),
        preprocessing.OrdinalEncoder(**ordinal, encoded_missing_value=np.nan if takes_gaps else -2, **rare),
    ]
    if kind != "pair":
        encoders.append(preprocessing.TargetEncoder())
    encoder = pick(random, *encoders)
    texts = [SimpleImputer(strategy=pick(random, "constant", "most_frequent"))][flip() :]
    branches = [
        ("texts", make_pipeline(*texts, encoder), ["city", "plan"]),
        ("numbers", make_pipeline(*numbers), NUMBERS),
        ("codes", encoder, ["store"]),
    ]
    steps = [ColumnTransformer(branches, sparse_threshold=pick(random, 0, 1))]
    if is_histogram and isinstance(encoder, preprocessing.OrdinalEncoder):
        last.set_params(categorical_features=[0, 1])
    elif flip():
        steps.append(pick(random, VarianceThreshold(1e-9), preprocessing.MaxAbsScaler()))
    return steps


def with_surprises(random, train, narrow):
    fresh = draw_rows(random, 400, narrow)
    fresh.loc[::17, "city"] = "Lima"
    fresh.loc[::19, "store"] = 4
    fresh.loc[::23, "plan"] = np.nan
    fresh.loc[::29, "amount"] *= 50
    return pd.concat([train, fresh], ignore_index=True)


def compare(seed):
    random = np.random.default_rng(seed)
    make_last, kind = LAST_STEPS[seed % len(LAST_STEPS)]
    last, narrow = make_last(), random.random() < 0.4
    train = draw_rows(random, 900, narrow)
    steps = draw_front(random, last, kind)
    has_own_step = random.random() < 0.2
    if has_own_step:
        steps.insert(0, preprocessing.FunctionTransformer(pd.DataFrame.copy))
    model = make_pipeline(*steps, last).fit(train, draw_target(random, train, kind))
    joblib.dump(model, "model.joblib")
    with_surprises(random, train, narrow).to_parquet("rows.parquet")
    rows = pd.read_parquet("rows.parquet")

    log = worker("score", "rows.parquet", "--model", "model.joblib", "--keep", "", "-o", "out.parquet").stderr
    said = [json.loads(line) for line in log.splitlines() if line.startswith("{")]
    # The log says so whenever a step stays in Python.
    about_python = [line for line in said if "Python" in line["msg"]]
    assert len(about_python) == has_own_step, (seed, model, about_python)
    got = pq.read_table("out.parquet")
    wanted = {"prediction": model.predict(rows)}
    if hasattr(model, "predict_proba"):
        wanted["predict_proba"] = model.predict_proba(rows)
    for name, want in wanted.items():
        if name == "prediction" and is_classifier(model):
            assert got[name].to_pylist() == want.tolist(), (seed, model)
        else:
            np.testing.assert_allclose(got[name].to_pylist(), want, rtol=1e-5, atol=1e-5, err_msg=f"{seed} {model}")


for seed in range(int(sys.argv[1]), int(sys.argv[1]) + int(sys.argv[2])):
    compare(seed)
