"""Compares Python models with Python itself, in the environment that runs this. Usage: CASE FOLDER"""

import json
import os
import pickle
import sys
import textwrap
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from common import worker
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge, RidgeClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

folder, random, ROWS = Path(sys.argv[2]), np.random.default_rng(5), 150
os.environ["VIRTUAL_ENV"] = sys.prefix
os.chdir(folder)
warnings.simplefilter("ignore")
FEATURES = ["amount", "small", "visits", "store", "city", "plan", "member"]


def with_gaps(values):
    return pa.array(values, mask=random.random(ROWS) < 0.15)


def write_files():
    """They are as a database exports them, so an integer column may have nulls."""
    table = pa.table(
        {
            "id": np.arange(ROWS),
            "plan": random.choice(["free", "pro", "10", "team"], ROWS),
            "amount": with_gaps(random.normal(size=ROWS).round(6)),
            "small": random.normal(size=ROWS).astype(np.float32),
            "visits": with_gaps(random.integers(0, 9, ROWS)),
            "store": random.choice([3, 17, 250], ROWS),
            "city": with_gaps(random.choice(["Oslo", "Zürich", "Lima, PE"], ROWS)),
            "member": random.random(ROWS) < 0.5,
        }
    )
    pq.write_table(table, "rows.parquet")
    table.to_pandas(integer_object_nulls=True).to_csv("rows.csv", index=False)
    return {"rows.parquet": pd.read_parquet("rows.parquet"), "rows.csv": pd.read_csv("rows.csv")}


frames = write_files()
train = frames["rows.csv"]
signal = train.amount.fillna(1) + train.small + train.city.isna() + (train.store == 17) - (train.plan == "10")
signal += train.member - train.visits.fillna(0) / 4
two, three = np.where(signal > 0.5, "yes", "no"), np.digitize(signal, [0, 1]) * 10


def score(file, model, *args, ok=(0,)):
    output = f"{random.integers(1 << 62)}.parquet"
    done = worker("score", file, "--model", model, "-o", output, *args, ok=ok)
    return pq.read_table(output), done.stderr


def want_equal(got, want, what):
    got, want = np.array(got.to_pylist()), np.asarray(want)
    if want.dtype.kind == "f":
        rounding = 1e-6 if want.dtype == np.float32 else 1e-9
        np.testing.assert_allclose(got, want, rtol=rounding, atol=1e-12, err_msg=what)
    else:
        assert got.tolist() == [None if pd.isna(value) else value for value in want.ravel().tolist()], (
            what,
            got[:9],
            want[:9],
        )


def compare(model, outputs_of, *args, sizes=(1, 1000), files=tuple(frames)):
    def one(file, size):
        got, _ = score(file, model, "--max-batch-size", size, *args)
        for name, want in outputs_of(frames[file].copy()).items():
            want_equal(got[name], want, f"{name} of {model} on {file} in batches of {size}")
        return got

    with ThreadPoolExecutor(2) as pool:
        results = [pool.submit(one, file, size) for file in files for size in sizes]
    print(f"{model} equals Python under pandas {pd.__version__}")
    return [result.result() for result in results][-1]


def classifier(model, prepare=lambda frame: frame[FEATURES]):
    return lambda f: {"prediction": model.predict(prepare(f)), "predict_proba": model.predict_proba(prepare(f))}


def pipeline(last):
    texts = make_pipeline(SimpleImputer(strategy="constant"), OneHotEncoder(handle_unknown="ignore"))
    columns = make_column_transformer(
        (make_pipeline(SimpleImputer(strategy="median"), StandardScaler()), ["amount", "visits"]),
        (StandardScaler(), ["small"]),
        (texts, ["city", "plan"]),
        (OneHotEncoder(handle_unknown="ignore"), ["store"]),
        ("passthrough", make_column_selector(dtype_include=bool)),
    )
    return make_pipeline(columns, last)


def sklearn():
    model = pipeline(LogisticRegression()).fit(train, two)
    joblib.dump(model, "pipeline.joblib")
    got = compare("pipeline.joblib", classifier(model, lambda frame: frame))
    assert got.column_names == ["id", "prediction", "predict_proba", "_error"], got.column_names
    assert got.schema.metadata[b"volley.model"] == b"pipeline", got.schema.metadata

    def typed(frame):
        return frame[FEATURES].astype(dict.fromkeys(["store", "city", "plan"], "category"))

    boosted = HistGradientBoostingClassifier(max_iter=8, categorical_features="from_dtype", min_samples_leaf=3)
    Path("boosted.pkl").write_bytes(pickle.dumps(boosted.fit(typed(train), three)))
    compare("boosted.pkl", classifier(boosted, typed))


def catboost():
    from catboost import CatBoostClassifier, CatBoostRegressor

    names = ["amount", "visits", "store", "plan", "member"]
    settings = {"iterations": 15, "cat_features": ["store", "plan"], "verbose": 0, "allow_writing_files": False}
    model = CatBoostClassifier(**settings).fit(train[names], three)
    model.save_model("cat.cbm")
    compare("cat.cbm", classifier(model, lambda frame: frame[names]))

    for label in two, two == "yes", (two == "yes").astype(float):
        model = CatBoostClassifier(**settings).fit(train[names], label)
        model.save_model("two.bin")
        compare("two.bin", classifier(model, lambda frame: frame[names]), sizes=[1000], files=["rows.csv"])
    counts = CatBoostRegressor(loss_function="Poisson", **settings).fit(train[names], three)
    counts.save_model("counts.cbm")
    compare("counts.cbm", lambda f: {"prediction": counts.predict(f[names])}, sizes=[1000], files=["rows.csv"])
    counts.save_model("counts.json", format="json")
    refusal = worker("check", "--model", "counts.json", ok=(1,)).stderr
    assert ".cbm" in refusal and "XGBoost" not in refusal, refusal


def mlflow():
    import mlflow.sklearn

    rows = frames["rows.parquet"][FEATURES]
    model = pipeline(RandomForestClassifier(5)).fit(rows, two)
    signature = mlflow.models.infer_signature(rows, model.predict(rows))
    mlflow.sklearn.save_model(model, "signed", signature=signature, pip_requirements=[], serialization_format="pickle")
    # MLflow itself refuses the float64 that read_csv gives for a float.
    compare("signed", classifier(model, lambda frame: frame[FEATURES].astype({"small": "float32"})))

    labels = RidgeClassifier().fit(train[["small", "store"]], two)
    mlflow.sklearn.save_model(labels, "labels", pip_requirements=[], serialization_format="pickle")
    got, _ = score("rows.csv", "labels", "--add", "class")
    want_equal(got["predicted_class"], labels.predict(train[["small", "store"]]), "labels")

    Path("code.py").write_text(
        textwrap.dedent("""
            import mlflow, pandas
            class Types(mlflow.pyfunc.PythonModel):
                def predict(self, context, model_input, params=None):
                    store = model_input.store
                    return pandas.DataFrame({"twice": 2 * store, "kind": str(store.dtype)})
            mlflow.models.set_model(Types())
        """)
    )
    signature = mlflow.models.infer_signature(train[["store"]].astype("int32"))
    mlflow.pyfunc.save_model("custom", python_model="code.py", signature=signature, pip_requirements=[])
    compare("custom", lambda f: {"twice": 2 * f.store, "kind": ["int32"] * ROWS}, sizes=[1000], files=["rows.csv"])


def function():
    source = """
        import pandas as pd
        def score(frame):
            text = frame.store.astype(str) + "/" + frame.visits.astype(str) + "/" + frame.plan
            value = frame.amount.fillna(0) * frame.small + frame.city.isna() + ~frame.member
            types = str(frame.dtypes.to_dict())
            return pd.DataFrame({"text": text, "value": value, "types": types}).sort_values("value")
    """
    Path("own.py").write_text(textwrap.dedent(source))
    sys.path.insert(0, ".")
    from own import score as own

    def outputs_of(frame):
        return {name: values.to_numpy() for name, values in own(frame[FEATURES]).sort_index().items()}

    compare("python:own.py:score", outputs_of, "--features", ",".join(FEATURES))
    compare("python:own:score", outputs_of, "--features", ",".join(FEATURES), sizes=[7], files=["rows.csv"])


def values():
    """Each value reaches a function as pandas gives it for a table of only that row, and comes back as it was."""
    Path("echo.py").write_text(
        textwrap.dedent("""
            def seen(frame):
                described = {name: [repr(value) for value in frame[name]] for name in frame}
                return {"seen_" + name: texts for name, texts in described.items()} | {
                    "code": frame.grade.cat.codes, "same_list": frame.texts,
                    "same_time": frame.time, "same_text": frame.text
                }
        """)
    )
    table = pa.table(
        {
            "text": pa.array([None, None, "", "NaN", "x"], pa.large_string()),
            "texts": [None, [], ["a", None], ["b"], ["c", "d", "e"]],
            "counts": [[1, 2], [None, 3], None, [], [2**60 + 1]],
            "pair": [{"n": 1, "t": "a"}, {"n": None, "t": None}, None, {"n": 2, "t": "b"}, {"n": 3, "t": "c"}],
            "time": pa.array([None, 1, 2, 3, 4], pa.timestamp("ms", "Europe/Oslo")),
            "day": pa.array([1, None, 2, 3, 4], pa.date32()),
            "raw": [b"\xff", b"", None, b"a", b"b"],
            "grade": pd.Categorical(["low", "top", None, "low", "low"], ["top", "unused", "low"], ordered=True),
        }
    )
    pq.write_table(table, "values.parquet")
    for size in 1, 1000:
        got, _ = score("values.parquet", "python:echo.py:seen", "--keep", "", "--max-batch-size", size)
        for name in table.column_names:
            want = [repr(table.take([row]).to_pandas()[name][0]) for row in range(len(table))]
            assert got["seen_" + name].to_pylist() == want, (name, size, got["seen_" + name], want)
        assert got["code"].to_pylist() == [2, 0, -1, 2, 2], got["code"]
        for name, own in {"same_list": "texts", "same_time": "time", "same_text": "text"}.items():
            assert got[name].to_pylist() == table[own].to_pylist(), (name, size, got[name])


def others():
    import skops.io
    import xgboost
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.svm import LinearSVC

    quick = {"sizes": [1000], "files": ["rows.csv"]}
    model = pipeline(Ridge()).fit(train, np.column_stack([signal, -signal]))
    skops.io.dump(model, "model.skops")
    untrusted = ",".join(skops.io.get_untrusted_types(file="model.skops"))
    assert f"--trust {untrusted}" in worker("check", "--model", "model.skops", ok=(1,)).stderr
    compare("model.skops", lambda frame: {"prediction": model.predict(frame)}, "--trust", untrusted, **quick)

    unnamed = LinearSVC().fit(train[["small", "store"]].to_numpy(), three)
    joblib.dump(unnamed, "unnamed.joblib.gz")
    predicted = unnamed.predict(train[["small", "store"]].to_numpy())
    compare(
        "unnamed.joblib.gz",
        lambda _: {"predicted_class": predicted},
        "--features",
        "small,store",
        "--add",
        "class",
        **quick,
    )
    refusal = worker("score", "rows.csv", "--model", "unnamed.joblib.gz", "--features", "small", ok=(1,)).stderr
    assert "takes 2 features" in refusal and "--features" in refusal, refusal

    words = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(train.plan, two)
    joblib.dump(words, "words.joblib")
    compare("words.joblib", classifier(words, lambda frame: frame.plan), "--features", "plan", **quick)

    # Only the model knows that these are texts.
    codes = pd.DataFrame({"zip": random.choice(["007", "7", "1.50"], ROWS)})
    codes.to_csv("codes.csv", index=False)
    coded = make_pipeline(OneHotEncoder(handle_unknown="ignore"), Ridge()).fit(codes, codes.zip.str.len())
    joblib.dump(coded, "coded.joblib")
    want_equal(score("codes.csv", "coded.joblib")[0]["prediction"], coded.predict(codes), "codes")

    def typed(frame):
        return frame[FEATURES].astype(dict.fromkeys(["store", "city", "plan"], "category"))

    trees = xgboost.XGBClassifier(n_estimators=5, enable_categorical=True).fit(typed(train), two == "yes")
    joblib.dump(trees, "xgboost.joblib")
    # One version has no names for the categories, and the other garbles Zürich.
    assert "list its categories" in worker("check", "--model", "xgboost.joblib", ok=(1,)).stderr
    if xgboost.__version__ < "3.1":
        return
    joblib.dump(trees.fit(typed(train).drop(columns="city"), two == "yes"), "xgboost.joblib")
    compare("xgboost.joblib", classifier(trees, lambda f: typed(f).drop(columns="city")), sizes=[3], files=["rows.csv"])

    import lightgbm

    light = lightgbm.LGBMClassifier(n_estimators=5, min_data_per_group=5, verbose=-1).fit(typed(train), three)
    joblib.dump(light, "lightgbm.joblib")
    compare("lightgbm.joblib", classifier(light, typed), sizes=[3], files=["rows.csv"])


def like_pandas():
    """Each of these scores differently if a column comes in nearly the right type."""
    from sklearn.ensemble import VotingRegressor
    from sklearn.preprocessing import FunctionTransformer

    Path("steps.py").write_text(
        "def spelt(frame): return frame.map(repr)\n"
        "def types(f): return f.astype(object).map(repr).assign(all=str(f.dtypes))"
    )
    sys.path.insert(0, ".")
    import steps

    gaps = random.random(ROWS) < 0.3
    frame = pd.DataFrame({"n": train.store, "kind": pd.Categorical(train.plan.mask(gaps))})
    frame["flag"] = train.member.astype(object).mask(gaps, None)
    frame["count"] = train.store.astype("Int32").mask(gaps)
    frame["sure"] = train.member.astype("boolean").mask(gaps)
    frame["month"] = pd.period_range("2020-01", periods=ROWS, freq="M")
    frame.to_parquet("typed.parquet")
    frame[["n", "flag"]].to_csv("typed.csv", index=False)
    frames.update({"typed.parquet": pd.read_parquet("typed.parquet"), "typed.csv": pd.read_csv("typed.csv")})

    encode = OneHotEncoder(handle_unknown="ignore")
    columns = make_column_transformer(
        (StandardScaler(), ["n"]), (make_pipeline(FunctionTransformer(steps.spelt), encode), ["n"]), (encode, ["kind"])
    )
    model = VotingRegressor([("only", make_pipeline(columns, Ridge()))]).fit(frame, signal + gaps)
    joblib.dump(model, "typed.joblib")
    compare("typed.joblib", lambda f: {"prediction": model.predict(f)}, sizes=[5], files=["typed.parquet"])
    for file in "typed.parquet", "typed.csv":
        compare("python:steps.py:types", lambda f: dict(steps.types(f).items()), "--keep", "", sizes=[1], files=[file])


def complaints():
    import sklearn

    model = pipeline(LogisticRegression()).fit(train, two)
    older = pickle.dumps(model).replace(sklearn.__version__.encode(), b"0" + sklearn.__version__[1:].encode())
    Path("older.pkl").write_bytes(older)
    _, log = score("rows.csv", "older.pkl")
    warned = [json.loads(line)["msg"] for line in log.splitlines() if '"WARN"' in line]
    assert len(warned) == 1 and "pip install scikit-learn==0" + sklearn.__version__[1:] in warned[0], log

    Path("absent.pkl").write_bytes(b"\x80\x02cimblearn.pipeline\nPipeline\n.")
    refusal = worker("check", "--model", "absent.pkl", ok=(1,)).stderr
    assert f"{sys.prefix}/bin/python -m pip install imbalanced-learn" in refusal, refusal
    Path("parts.pkl").write_bytes(pickle.dumps({"model": model}))
    assert "no predict method" in worker("check", "--model", "parts.pkl", ok=(1,)).stderr

    # Nothing in the working folder is imported in place of a library.
    Path("pandas.py").write_text("raise SystemExit('the wrong pandas')")
    assert "Pipeline" in worker("check", "rows.csv", "--model", "older.pkl").stdout


globals()[sys.argv[1]]()
