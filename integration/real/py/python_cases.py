"""Reasons, unknown categories, trials and outputs of Python models, beside Python itself. Usage: CASE FOLDER"""

import json
import os
import sys
import warnings
from pathlib import Path

import joblib
import lightgbm
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import xgboost
from common import worker
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

os.environ["VIRTUAL_ENV"] = sys.prefix
os.chdir(sys.argv[2])
sys.path.insert(0, ".")
warnings.simplefilter("ignore")
random, ROWS = np.random.default_rng(3), 600
rows = pd.DataFrame(
    {
        "amount": random.normal(size=ROWS).round(3),
        "region": random.choice(["EU", "NA", "None", "APAC"], ROWS),
        "age": random.integers(18, 80, ROWS),
    }
)
signal = rows.amount + 2 * (rows.region == "NA") + rows.age / 30
two, three = (signal > signal.median()).astype(int), np.digitize(signal, [1.5, 3])
rows.to_parquet("rows.parquet")
rows.to_csv("rows.csv", index=False)


def saved(model, name="model.joblib"):
    joblib.dump(model, name)
    return name


def score(model, *args, file="rows.parquet", ok=(0,)):
    done = worker("score", file, "--model", model, "--keep", "", "-o", "out.parquet", "--json", *args, ok=ok)
    got = pq.read_table("out.parquet").to_pydict()
    os.remove("out.parquet")
    return got, json.loads(done.stdout), done.stderr


def close(got, want):
    np.testing.assert_allclose(got, want, rtol=1e-5, atol=1e-5)


def encoded(last, unknown="ignore"):
    encoder = OneHotEncoder(handle_unknown=unknown, sparse_output=False)
    return make_pipeline(make_column_transformer((encoder, ["region"]), (StandardScaler(), ["amount", "age"])), last)


def by_column(terms):
    """The features are four regions, the amount and the age, and then comes the bias."""
    return np.stack([terms[..., 4], terms[..., :4].sum(axis=-1), terms[..., 5], terms[..., 6]], axis=-1)


def reasons():
    def of_xgboost(last, matrix):
        return last.get_booster().predict(xgboost.DMatrix(matrix), pred_contribs=True)

    def of_lightgbm(last, matrix):
        return last.predict(matrix, pred_contrib=True).reshape(ROWS, 3, 7)

    def of_linear(last, matrix):
        return np.column_stack([matrix * last.coef_, np.full(ROWS, last.intercept_)])

    for last, target, terms_of in (
        (xgboost.XGBClassifier(n_estimators=20), two, of_xgboost),
        (lightgbm.LGBMClassifier(n_estimators=20, verbose=-1), three, of_lightgbm),
        (LogisticRegression(), two, of_linear),
    ):
        model = encoded(last).fit(rows, target)
        want = by_column(terms_of(last, model[:-1].transform(rows)))
        got, *_ = score(saved(model), "--add", "contributions,reasons", "--reasons-for", "0")
        close(got["contributions"], want.reshape(ROWS, -1))
        for given, terms in zip(got["reasons"], want[:, 0, :3] if want.ndim == 3 else -want[:, :3], strict=True):
            for_first = [rows.columns[at] for at in np.argsort(-terms) if terms[at] > 0]
            assert [reason["feature"] for reason in given] == for_first, (last, given, terms)

    forest = encoded(RandomForestClassifier(5)).fit(rows, two)
    close(
        np.sum(score(saved(forest), "--add", "contributions")[0]["contributions"], 1), forest.predict_proba(rows)[:, 1]
    )

    Path("own.py").write_text("def ratio(frame): return frame.assign(ratio=frame.amount / frame.age)")
    import own

    columns = make_column_transformer((OneHotEncoder(), ["region"]), remainder="passthrough")
    mixed = make_pipeline(FunctionTransformer(own.ratio), columns, HistGradientBoostingClassifier()).fit(rows, two)
    got, *_ = score(saved(mixed), "--add", "contributions,reasons", "--reasons", "9")
    close(np.sum(got["contributions"], 1), mixed.decision_function(rows))
    assert {reason["feature"] for reason in got["reasons"][0]} == {*rows.columns, "ratio"}, got["reasons"][0]
    plan = worker("check", "--model", "model.joblib").stdout
    assert "in Python: Volley does not know what this FunctionTransformer does" in plan, plan
    assert "HistGradientBoostingClassifier: in Volley's engine" in plan, plan


def unknown():
    strange = rows.assign(region=rows.region.mask(rows.index % 50 == 0, "Mars").mask(rows.index == 1))
    strange.to_csv("strange.csv", index=False)
    is_strange = (strange.region == "Mars").to_numpy()
    lenient = encoded(Ridge()).fit(rows, signal)
    got, summary, _ = score(saved(lenient), file="strange.csv")
    close(got["prediction"], lenient.predict(strange))
    assert summary["unknown_categories"] == {"region": 12}, summary
    got, *_ = score("model.joblib", "--unknown", "reject", file="strange.csv", ok=(3,))
    assert [error is not None for error in got["_error"]] == is_strange.tolist()
    got, *_ = score("model.joblib", "--unknown", "missing", "--fill", "region=NA", file="strange.csv")
    close(got["prediction"], lenient.predict(strange.assign(region=strange.region.mask(is_strange).fillna("NA"))))

    got, _, log = score(saved(encoded(Ridge(), "error").fit(rows, signal)), file="strange.csv", ok=(3,))
    assert '"Mars" is not one of' in got["_error"][0] and "has a null" in got["_error"][1], got["_error"][:2]
    assert sum(error is not None for error in got["_error"]) == 13 and "Traceback" not in log, log

    for region, part in rows.groupby("region"):
        Path(f"parts/region={region}").mkdir(parents=True)
        part.drop(columns="region").to_parquet(f"parts/region={region}/0.parquet", index=False)
    close(
        score(saved(lenient), file="parts")[0]["prediction"], lenient.predict(rows.sort_values("region", kind="stable"))
    )


def judge():
    """A patched library is a step that Volley takes for one that it knows. Made-up rows do not show it."""
    Path("patch.py").write_text("""
from sklearn.linear_model import Ridge
usual = Ridge.predict
Ridge.predict = lambda self, rows: usual(self, rows) + (len(rows) < 2000)
class Loads: pass
""")
    model = encoded(Ridge()).fit(rows, signal)
    import patch

    model.note = patch.Loads()
    got, _, log = score(saved(model))
    close(got["prediction"], model.predict(rows))
    assert "disagrees with Python" in log, log

    # Only floats of 64 bits may stand beside small integers with gaps.
    narrow = pd.DataFrame({"a": rows.amount.astype("f4"), "b": rows.age.astype("Int8").mask(rows.index == 599)})
    pq.write_table(pa.table(narrow).replace_schema_metadata(), "n.parquet")
    narrow = pd.read_parquet("n.parquet")
    model = make_pipeline(StandardScaler(), xgboost.XGBRegressor()).fit(narrow, random.random(ROWS))
    close(score(saved(model), file="n.parquet")[0]["prediction"], model.predict(narrow))


def neighbours():
    Path("own.py").write_text("""
import numpy as np
def centred(f): return f.amount - f.amount.mean()
def ranked(f): return np.sort(f.amount)
def by_age(f): return f.set_index("age").sort_index().amount
def grouped(f): return f.groupby("region").apply(lambda g: g.amount * 2).rename("prediction")
def noisy(f): return f.amount + (np.random.random(len(f)) < 0.2)
def broken(f): raise KeyError("no such column")
""")
    for name in "centred", "ranked", "by_age":
        flags = ["--model", f"python:own.py:{name}", "--keep", "", "-o", "out.csv"]
        refusal = worker("score", "rows.csv", *flags, ok=(1,)).stderr
        assert "other rows" in refusal and "--max-batch-size 1" in refusal and not Path("out.csv").exists(), refusal
    assert set(score("python:own.py:centred", "--max-batch-size", "1", "--limit", "20")[0]["prediction"]) == {0}
    close(score("python:own.py:grouped")[0]["prediction"], rows.amount * 2)
    assert set(np.round(score("python:own.py:noisy")[0]["prediction"] - rows.amount)) == {0, 1}

    log = worker("score", "rows.csv", "--model", "python:own.py:broken", "--keep", "", ok=(1,)).stderr
    assert "every row" in log and "KeyError: 'no such column'" in log.splitlines()[-1], log
    assert "is failing" not in log, log


def spellings():
    from catboost import CatBoostRegressor

    pick = random.integers(2, size=ROWS)
    for trained, written in (
        (["1.0", "2.0"], ["1.0", "2.0"]),
        ([1, 2], ["1.0", "2.0"]),
        ([True, False], ["true", "false"]),
        ([True, False], ["True", "False"]),
        (["NA", "+44"], ["NA", "+44"]),
    ):
        frame = pd.DataFrame({"plan": np.array(trained)[pick], "amount": rows.amount})
        settings = {"cat_features": ["plan"], "one_hot_max_size": 1, "verbose": 0, "allow_writing_files": False}
        model = CatBoostRegressor(9, **settings).fit(frame, pick * 9)
        model.save_model("model.cbm")
        frame.assign(plan=np.array(written)[pick]).to_csv("plans.csv", index=False)
        frame.to_parquet("plans.parquet")
        for file in "plans.csv", "plans.parquet":
            close(score("model.cbm", file=file)[0]["prediction"], model.predict(frame))

    # The ordered column is trained as numbers, so the model does not say that the list is its.
    frame = pd.DataFrame({"age in years": pd.Categorical(rows.age // 10 * 10, ordered=True), "store": rows.age % 7})
    model = lightgbm.LGBMRegressor(verbose=-1).fit(frame, signal, categorical_feature=["store"])
    frame.to_csv("ages.csv", index=False)
    close(score(saved(model), file="ages.csv")[0]["prediction"], model.predict(frame))

    typed = rows.astype({"region": "category"})
    booster = xgboost.train({"objective": "binary:logistic"}, xgboost.DMatrix(typed, two, enable_categorical=True))
    booster.save_model("model.json")
    close(score(saved(booster), file="rows.csv")[0]["prediction"], score("model.json")[0]["prediction"])


def outputs():
    from sklearn.multioutput import MultiOutputClassifier
    from sklearn.neural_network import MLPClassifier

    labels = np.column_stack([two, three > 1, rows.amount > 0])
    for last in MultiOutputClassifier(LogisticRegression()), xgboost.XGBClassifier(n_estimators=5), MLPClassifier(4):
        model = encoded(last).fit(rows, labels)
        got, *_ = score(saved(model))
        want = model.predict_proba(rows)
        close(got["prediction"], model.predict(rows))
        close(got["predict_proba"], np.array(want)[:, :, 1].T if isinstance(want, list) else want)

    words = np.array(["no", "yes"])[two]
    careful = FixedThresholdClassifier(encoded(LogisticRegression()), threshold=0.9).fit(rows, words)
    got, summary, _ = score(saved(careful), "--add", "class")
    assert got["predicted_class"] == careful.predict(rows).tolist()
    bins = summary["histogram"]["bins"]
    edges = [part["from"] for part in bins] + [bins[-1]["to"]]
    assert [part["rows"] for part in bins] == np.histogram(careful.predict_proba(rows)[:, 1], edges)[0].tolist(), bins

    shadow = lightgbm.LGBMClassifier(verbose=-1).fit(rows[["amount", "age"]], two)
    shadow.booster_.save_model("shadow.txt")
    differing = (shadow.predict(rows[["amount", "age"]]) != (careful.predict(rows) == "yes")).sum()
    assert score("model.joblib", "--shadow", "shadow.txt")[1]["shadow"]["other_class"] == differing


def signatures():
    import mlflow
    from mlflow.models import infer_signature

    numbers = rows[["age", "amount"]]
    model = xgboost.XGBRegressor(n_estimators=9).fit(numbers.to_numpy(), signal)
    for folder, params in ("plain", None), ("margin", {"output_margin": True}):
        model.set_params(objective="count:poisson").fit(numbers.to_numpy(), signal.abs())
        signature = infer_signature(numbers, params=params)
        mlflow.xgboost.save_model(model, folder, model_format="ubj", signature=signature, pip_requirements=[])
        got, _, log = score(folder)
        close(got["prediction"], mlflow.pyfunc.load_model(folder).predict(numbers))
        assert ("with no Python" in log) == (params is None), log


globals()[sys.argv[1]]()
