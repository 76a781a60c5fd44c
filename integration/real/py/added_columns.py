"""Compares the columns of --add with what the libraries themselves give. Usage: CASE FOLDER"""

import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from common import score, worker

folder, random, ROWS = Path(sys.argv[2]), np.random.default_rng(7), 700
warnings.simplefilter("ignore")

frame = pd.DataFrame(random.normal(size=(ROWS, 14)), columns=[f"n{i}" for i in range(14)])
frame["n1"] *= random.random(ROWS) < 0.6
frame["city"] = pd.Categorical(random.choice([f"city {i}" for i in range(40)], ROWS))
signal = frame.n0 * frame.n1 + frame.city.cat.codes % 3 + frame.iloc[:, 2:14].sum(axis=1) / 2
three = np.digitize(signal, [0.3, 1.7])
frame = frame.mask(random.random(frame.shape) < 0.1)
table = pa.Table.from_pandas(frame)


def want_explained(model, want, *args):
    """Returns the largest difference."""
    got = score(table, folder, "--model", model, "--add", "contributions,reasons", "--reasons", 2, *args)
    contributions = np.array(got["contributions"].to_pylist())
    assert contributions.shape == want.shape, (contributions.shape, want.shape)
    np.testing.assert_allclose(contributions, want, atol=1e-4, rtol=0)
    by_class = want.reshape(ROWS, -1, frame.shape[1] + 1)
    for row, reasons in zip(by_class, got["reasons"].to_pylist(), strict=True):
        values = pd.Series(row[row.sum(axis=1).argmax(), :-1], frame.columns)
        ours = [reason["contribution"] for reason in reasons]
        np.testing.assert_allclose(ours, values[[reason["feature"] for reason in reasons]], atol=1e-4)
        np.testing.assert_allclose(np.abs(ours), values.abs().nlargest(2), atol=1e-4)
    return np.abs(contributions - want).max()


def xgboost():
    import xgboost

    worst = 0
    for settings, label in [
        ({"objective": "binary:logistic"}, signal > 1),
        ({"objective": "reg:squarederror", "max_depth": 24, "min_child_weight": 0, "lambda": 0}, signal),
        ({"objective": "multi:softprob", "num_class": 3, "max_cat_to_onehot": 50}, three),
        ({"objective": "multi:softmax", "num_class": 3, "num_parallel_tree": 2, "subsample": 0.7}, three),
        ({"objective": "count:poisson", "booster": "dart", "rate_drop": 0.3}, three),
        ({"objective": "reg:squarederror", "gamma": 1e9}, signal),
    ]:
        rows = xgboost.DMatrix(frame, label, enable_categorical=True)
        booster = xgboost.train(settings, rows, 8)
        booster.save_model(folder / "model.ubj")
        worst = max(worst, want_explained(folder / "model.ubj", booster.predict(rows, pred_contribs=True)))
    print(f"contributions differ from XGBoost's by at most {worst:.1e}")

    booster = xgboost.train(
        {"objective": "multi:softmax", "num_class": 3}, rows := xgboost.DMatrix(frame.iloc[:, :5], three)
    )
    booster.save_model(folder / "model.json")
    got = score(table, folder, "--model", folder / "model.json", "--add", "class", "--classes", "a,b,c")
    assert got["predicted_class"].to_pylist() == ["abc"[int(index)] for index in booster.predict(rows)]
    assert (
        "no probabilities"
        in worker("check", "--model", folder / "model.json", "--add", "probabilities", ok=(1,)).stderr
    )


def lightgbm():
    import lightgbm

    worst = 0
    for settings, label in [
        ({"objective": "regression", "num_leaves": 300, "min_data_in_leaf": 1}, signal),
        ({"objective": "regression", "zero_as_missing": True}, signal),
        ({"objective": "multiclass", "num_class": 3}, three),
        ({"objective": "binary", "boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5}, signal > 1),
        ({"objective": "regression", "min_data_in_leaf": ROWS}, signal),
        ({"objective": "binary"}, signal > 1),
    ]:
        booster = lightgbm.train(settings | {"verbose": -1, "min_data_per_group": 5}, lightgbm.Dataset(frame, label), 8)
        booster.save_model(folder / "model.txt")
        # For a forest, LightGBM's own add up to the sum of its trees, and not to its score.
        trees = booster.num_trees() if settings.get("boosting") == "rf" else 1
        worst = max(worst, want_explained(folder / "model.txt", booster.predict(frame, pred_contrib=True) / trees))
    print(f"contributions differ from LightGBM's by at most {worst:.1e}")

    chances = booster.predict(frame)
    got = score(table, folder, "--model", folder / "model.txt", "--add", "class,probabilities", "--threshold", 0.6)
    assert got["predicted_class"].to_pylist() == (chances >= 0.6).astype(int).tolist()
    np.testing.assert_allclose([got["probability_0"], got["probability_1"]], [1 - chances, chances])


def names():
    """Classes are named by classes_, by a ZipMap, or by the classifier in a graph."""
    import joblib
    from skl2onnx import to_onnx
    from sklearn.linear_model import LogisticRegression, Ridge
    from sklearn.neighbors import KNeighborsRegressor

    rows = frame[["n0", "n2"]].fillna(0).astype(np.float32)
    vectors = pa.table({"X": rows.to_numpy().tolist()})
    here = ["--python", sys.prefix, "--onnx-library", sys.prefix]
    for labels in ["pear", "Zebra", "apple"], [100, -3, 20], [True, False, True]:
        model = LogisticRegression().fit(rows, np.array(labels)[three])
        joblib.dump(model, folder / "model.joblib")
        cases = [("model.joblib", pa.table(rows))]
        for zipmap in [] if labels[0] is True else [True, False]:
            graph = to_onnx(model, rows.to_numpy()[:1], options={"zipmap": zipmap})
            (folder / f"{zipmap}.onnx").write_bytes(graph.SerializeToString())
            cases.append((f"{zipmap}.onnx", vectors))
        for file, source in cases:
            got = score(source, folder, "--model", folder / file, "--add", "class,probabilities", *here)
            assert got["predicted_class"].to_pylist() == model.predict(rows).tolist(), (file, labels)
            ours = np.column_stack([got[f"probability_{name}"] for name in model.classes_])
            np.testing.assert_allclose(ours, model.predict_proba(rows), atol=1e-5, err_msg=file)

    model = Ridge().fit(rows, signal)
    joblib.dump(model, folder / "ridge.joblib")
    joblib.dump(KNeighborsRegressor().fit(rows, signal), folder / "neighbours.joblib")
    (folder / "ridge.onnx").write_bytes(to_onnx(model, rows.to_numpy()[:1]).SerializeToString())
    for file, what, reason in [
        ("ridge.joblib", "class", "regressor"),
        ("ridge.onnx", "class", "regressor"),
        ("neighbours.joblib", "reasons", "ends in trees or weights"),
    ]:
        refusal = worker("check", "--model", folder / file, "--add", what, *here, ok=(1,)).stderr
        assert reason in refusal, refusal


globals()[sys.argv[1]]()
