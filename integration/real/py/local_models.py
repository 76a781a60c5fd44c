"""Compares the models that run in process with their own libraries. Usage: CASE FOLDER [ARGUMENT]"""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from common import score, worker

folder, random, ROWS = Path(sys.argv[2]), np.random.default_rng(3), 900
RUNTIME = ["--onnx-library", sys.prefix]


def make_frame():
    frame = pd.DataFrame(random.normal(size=(ROWS, 3)), columns=["unit price", "b", "often zero"])
    frame.loc[random.random(ROWS) < 0.3, "often zero"] = 0
    frame["city"] = pd.Categorical(random.choice(["Oslo", "Zürich", "São Paulo", "NA", "Lima", "Pune"], ROWS))
    frame["size"] = pd.Categorical(random.choice([10, 20, 40], ROWS))
    gaps = random.random(frame.shape) < 0.1
    # A feature with no gap in training reads a missing value as zero.
    gaps[:, 1] = False
    return frame.mask(gaps)


def lightgbm():
    import lightgbm

    train = make_frame()
    signal = train["unit price"].fillna(1) + train["b"] * (train["city"].cat.codes % 3) + (train["often zero"] == 0)
    signal += train["size"].cat.codes == 1
    classes, worst = np.digitize(signal, [-1, 0, 1]), 0.0
    cases = [
        ({"objective": "regression"}, signal),
        ({"objective": "regression", "zero_as_missing": True, "reg_sqrt": True}, signal),
        ({"objective": "huber", "use_missing": False}, signal),
        ({"objective": "poisson", "num_leaves": 200, "min_data_in_leaf": 2}, np.exp(signal / 3)),
        ({"objective": "binary", "sigmoid": 0.7}, signal > 0),
        ({"objective": "binary", "boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.5}, signal > 0),
        ({"objective": "cross_entropy", "boosting": "dart"}, signal > 0),
        ({"objective": "multiclass", "num_class": 4}, classes),
        ({"objective": "multiclassova", "num_class": 4}, classes),
    ]
    for settings, label in cases:
        quiet = {"verbose": -1, "num_threads": 1, "min_data_per_group": 5}
        booster = lightgbm.train(settings | quiet, lightgbm.Dataset(train, label), 15)
        booster.save_model(folder / "model.txt")
        frame = make_frame()
        frame.loc[::7, "b"] = np.nan
        frame["city"] = frame["city"].cat.rename_categories({"Pune": "Unseen"})
        splits = booster.trees_to_dataframe().query("split_feature == 'b'")["threshold"].to_numpy(float)[:200]
        frame.loc[: 2 * len(splits) - 1, "b"] = [*splits, *np.nextafter(splits, np.inf)]
        want = booster.predict(frame)
        table = pa.Table.from_pandas(frame.astype({"city": object, "size": "Int64"})[random.permutation(frame.columns)])
        got = np.array(score(table, folder, "--model", folder / "model.txt")["prediction"].to_pylist())
        np.testing.assert_allclose(got, want, atol=1e-6, rtol=0, err_msg=str(settings))
        worst = max(worst, np.abs(got - want).max())
    print(f"{len(cases)} models under LightGBM {lightgbm.__version__}, largest difference {worst:.1e}")

    ordered = pd.DataFrame({"kids": random.integers(0, 3, ROWS), "stars": random.integers(1, 4, ROWS)})
    table, label = pa.Table.from_pandas(ordered), ordered["kids"] + ordered["stars"] ** 2
    ordered["stars"] = pd.Categorical(ordered["stars"], ordered=True)
    booster, path = lightgbm.train(quiet, lightgbm.Dataset(ordered, label), 5), folder / "ordered.txt"
    booster.save_model(path)
    assert 'which of the features "kids", "stars"' in worker("check", "--model", path, ok=(1,)).stderr
    (folder / "volley.yaml").write_text("inputs: {stars: {categories: [1, 2, 3]}}")
    got = score(table, folder, "--model", path, "--config", folder / "volley.yaml")["prediction"]
    np.testing.assert_allclose(got, booster.predict(ordered), atol=1e-6, rtol=0)

    lightgbm.train({"linear_tree": True, **quiet}, lightgbm.Dataset(train, signal), 2).save_model(folder / "linear.txt")
    assert "linear" in worker("check", "--model", folder / "linear.txt", ok=(1,)).stderr.replace("linear.txt", "")


def sklearn():
    import onnxruntime
    from skl2onnx import to_onnx
    from sklearn.compose import make_column_transformer
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    frame = make_frame()[["unit price", "b", "city"]].astype({"unit price": "float32", "b": "float32", "city": object})
    frame = frame.fillna({"city": "none"})
    label = np.where(frame["b"] + (frame["city"] == "Oslo") > 0, "yes", "no")
    columns = make_column_transformer((SimpleImputer(), ["unit price", "b"]), (OneHotEncoder(), ["city"]))
    pipeline = make_pipeline(columns, LogisticRegression()).fit(frame, label)
    path = folder / "model.onnx"
    path.write_bytes(to_onnx(pipeline, frame[:1]).SerializeToString())
    feed = {name.replace(" ", "_"): frame[[name]].to_numpy() for name in frame}
    labels, probabilities = onnxruntime.InferenceSession(path).run(None, feed)
    result = score(pa.Table.from_pandas(frame[["city", "b", "unit price"]]), folder, "--model", path, *RUNTIME)
    assert result["output_label"].to_pylist() == list(labels)
    want = [[row["no"], row["yes"]] for row in probabilities]
    np.testing.assert_allclose(result["output_probability"].to_pylist(), want, atol=1e-6, rtol=0)

    assert "pip install onnxruntime" in worker("check", "--model", path, "--onnx-library", folder, ok=(1,)).stderr
    path.write_bytes(path.read_bytes()[:200])
    assert "model.onnx: it is damaged" in worker("check", "--model", path, *RUNTIME, ok=(1,)).stderr


def minilm(path):
    import onnxruntime

    session, worst = onnxruntime.InferenceSession(path), 0.0
    ids = [[101, *random.integers(1000, 20000, n).tolist(), 102] for n in random.integers(0, 60, 40)]
    table = pa.table({"input_ids": ids, "token_type_ids": [[0] * len(row) for row in ids]})
    config = folder / "volley.yaml"
    config.write_text(
        "inputs: {input_ids: {pad: 0, mask: attention_mask, trim: [last_hidden_state]}, token_type_ids: {pad: 0}}"
    )
    result = score(table, folder, "--model", path, "--config", config, *RUNTIME)
    for row, got in zip(ids, result["last_hidden_state"].to_pylist(), strict=True):
        one = np.array([row])
        ((want,),) = session.run(None, {"input_ids": one, "token_type_ids": 0 * one, "attention_mask": 0 * one + 1})
        np.testing.assert_allclose(got, want, atol=1e-4, rtol=0)
        worst = max(worst, np.abs(got - want).max())
    print(f"MiniLM, padded and batched, differs from single rows in Python by at most {worst:.1e}")


def as_table(instances, key_type):
    if isinstance(instances[0], list):
        return pa.table({"features": instances})
    pairs = [list(zip(row["sparseIndices"], row["sparseValues"], strict=True)) for row in instances]
    return pa.table({"features": pa.array(pairs, pa.map_(key_type, pa.float32()))})


def angel(data):
    samples = Path(data, "angel-models")
    cases = json.loads((samples / "cases.json").read_text())
    documented = cases["documented"][0]
    got = score(as_table(documented["request"]["instances"], None), folder, "--model", samples / "lr").to_pylist()[0]
    for name in ["pred", "proba", "predLabel"]:
        assert abs(got[name] - float(documented["response"]["predictions"][0][name])) < 1e-15, got
    for key_type in [pa.int32(), pa.int64()]:
        for case in cases["computed_only"]:
            got = score(as_table(case["request"]["instances"], key_type), folder, "--model", samples / case["model"])
            assert abs(got["pred"][0].as_py() - case["computed"]["pred"]) < 1e-6, case["name"]
    own = Path(__file__).parents[3] / "internal/backend/angel/testdata"
    for name, key_type in [("fm", pa.int32()), ("fm", pa.int64()), ("long", pa.int64()), ("long", pa.uint64())]:
        rows = json.loads((own / name / "cases.json").read_text())
        assert max(abs(row["cross"]) for row in rows) > 0.5
        table = as_table([{"sparseIndices": row["keys"], "sparseValues": row["values"]} for row in rows], key_type)
        got = score(table, folder, "--model", own / name)["pred"]
        np.testing.assert_allclose(got, [row["pred"] for row in rows], atol=1e-5, rtol=0)


globals()[sys.argv[1]](*sys.argv[3:])
