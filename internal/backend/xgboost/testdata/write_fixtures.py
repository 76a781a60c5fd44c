"""Trains small models with the installed XGBoost, and records its predictions.

    python write_fixtures.py FOLDER

writes FOLDER/xgboost-VERSION.zip. For each case it holds NAME.json and NAME.ubj
and, unless the model is one to be refused, NAME.arrows: the rows to score, with
XGBoost's own prediction in the column `expected`.
"""

import json
import sys
import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import xgboost as xgb

VERSION = tuple(int(part) for part in xgb.__version__.split(".")[:2])
ROWS = 400
CATEGORIES: dict[str, list[Any]] = {
    "colour": ["red", "green", "NA", "blue", "dark grey", "pink"],
    "shop": [40, 7, 300, 12],
}
RANDOM = np.random.default_rng(1)


def make_frame(rows: int) -> pd.DataFrame:
    frame = pd.DataFrame(
        {
            "size": RANDOM.normal(size=rows).astype("float32"),
            "price": RANDOM.normal(size=rows) * 100,
            "visits": RANDOM.integers(-3, 4, rows).astype("float64"),
        }
    )
    for name, categories in CATEGORIES.items():
        codes = RANDOM.integers(0, len(categories), rows)
        frame[name] = pd.Categorical.from_codes(codes, categories)
    return frame.mask(RANDOM.random(frame.shape) < 0.12)


TRAIN = make_frame(ROWS)
SIGNAL = (
    TRAIN["size"].fillna(1)
    + TRAIN["price"].fillna(-150) / 100
    + TRAIN["visits"].fillna(0) / 2
    + TRAIN["colour"].cat.codes % 2 * 2
    + TRAIN["shop"].cat.codes % 3
    + RANDOM.normal(size=ROWS)
).to_numpy()
BINARY = (SIGNAL > 2).astype(int)
CLASSES = np.digitize(SIGNAL, [0, 1.5])
POSITIVE = np.exp(SIGNAL / 3)


def train(label: Any, frame: Any = TRAIN, **parameters: Any) -> xgb.Booster:
    matrix = xgb.DMatrix(frame, label, enable_categorical=True)
    objective = parameters.get("objective", "")
    if objective.startswith("rank:"):
        matrix.set_group([20] * (ROWS // 20))
    if objective == "survival:aft":
        matrix.set_float_info("label_lower_bound", label)
        matrix.set_float_info("label_upper_bound", label * 2)
    defaults = {"tree_method": "hist", "max_depth": 4, "nthread": 1, "verbosity": 0}
    return xgb.train(defaults | parameters, matrix, 3)


def boosters() -> Iterator[tuple[str, xgb.Booster]]:
    labels = {
        "reg:squarederror reg:pseudohubererror reg:absoluteerror": SIGNAL,
        "reg:squaredlogerror reg:gamma reg:tweedie survival:cox survival:aft": POSITIVE,
        "reg:logistic binary:logistic binary:logitraw binary:hinge rank:map": BINARY,
        "count:poisson rank:pairwise rank:ndcg": CLASSES,
    }
    for objectives, label in labels.items():
        for objective in objectives.split():
            yield objective.replace(":", "_"), train(label, objective=objective)
    for kind in ("softprob", "softmax"):
        yield f"multi_{kind}", train(CLASSES, objective=f"multi:{kind}", num_class=3)
    yield "base_score", train(BINARY, objective="binary:logistic", base_score=0.2)
    yield "two_targets", train(np.stack([SIGNAL, POSITIVE], axis=1))
    yield "dart", train(SIGNAL, booster="dart", rate_drop=0.6, one_drop=1)
    yield "forest", train(SIGNAL, num_parallel_tree=2, subsample=0.6)
    yield "one_hot", train(SIGNAL, max_cat_to_onehot=10)
    yield "deep", train(SIGNAL, grow_policy="lossguide", max_depth=0, max_leaves=40)
    yield "pruned", train(SIGNAL, TRAIN.iloc[:, :3], tree_method="exact", gamma=15)
    if VERSION >= (2, 0):
        alphas = np.array([0.45, 0.5, 0.55])
        quantile = {"objective": "reg:quantileerror", "quantile_alpha": alphas}
        yield "reg_quantileerror", train(SIGNAL, **quantile)


def refused() -> Iterator[tuple[str, xgb.Booster]]:
    numbers = xgb.DMatrix(TRAIN.iloc[:, :3], SIGNAL)
    yield "gblinear", xgb.train({"booster": "gblinear"}, numbers, 2)
    if VERSION >= (2, 0):
        targets = np.stack([SIGNAL, POSITIVE], axis=1)
        vector = train(targets, TRAIN.iloc[:, :3], multi_strategy="multi_output_tree")
        yield "multi_output_tree", vector


def rows_to_score(booster: xgb.Booster) -> pd.DataFrame:
    """Random rows, then rows that sit on each threshold and just beside it."""
    frame = make_frame(40)[booster.feature_names]
    edges = []
    for dump in booster.get_dump(dump_format="json")[:2]:
        nodes = [json.loads(dump)]
        for node in nodes:
            nodes.extend(node.get("children", []))
            if "split" in node and node["split"] not in CATEGORIES:
                limit = np.float32(node["split_condition"])
                below = np.nextafter(limit, np.float32("-inf"))
                for value in (limit, below):
                    edge = frame.sample(3, random_state=len(edges))
                    edge[node["split"]] = np.full(3, value, edge[node["split"]].dtype)
                    edges.append(edge)
    return pd.concat([frame, *edges[:40]], ignore_index=True)


def to_stream(frame: pd.DataFrame, expected: Any) -> bytes:
    """Writes the columns in reverse, and the categories in another order."""
    frame = frame[frame.columns[::-1]].copy()
    for name in frame.select_dtypes("category"):
        if VERSION >= (3, 1):
            others = frame[name].cat.categories[::-1]
            frame[name] = frame[name].cat.reorder_categories(others)
        else:
            frame[name] = frame[name].cat.codes.astype("Int32").replace(-1, None)
    table = pa.Table.from_pandas(frame, preserve_index=False)
    column = pa.array(expected.reshape(len(frame), -1).tolist(), pa.list_(pa.float32()))
    table = table.append_column("expected", column).replace_schema_metadata()
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return bytes(sink.getvalue())


def add_model(archive: zipfile.ZipFile, name: str, model: Any) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for file in (f"{name}.json", f"{name}.ubj"):
            model.save_model(str(Path(folder, file)))
            archive.writestr(file, Path(folder, file).read_bytes())


def add_booster(archive: zipfile.ZipFile, name: str, booster: xgb.Booster) -> None:
    frame = rows_to_score(booster)
    expected = booster.predict(xgb.DMatrix(frame, enable_categorical=True))
    add_model(archive, name, booster)
    archive.writestr(f"{name}.arrows", to_stream(frame, expected))


def add_early_stopping(archive: zipfile.ZipFile) -> None:
    model = xgb.XGBClassifier(
        tree_method="hist",
        enable_categorical=True,
        learning_rate=0.9,
        max_depth=3,
        early_stopping_rounds=2,
    )
    held_out = [(TRAIN[300:], CLASSES[300:])]
    model.fit(TRAIN[:300], CLASSES[:300], eval_set=held_out, verbose=False)
    booster = model.get_booster()
    assert model.best_iteration + 1 < booster.num_boosted_rounds()
    add_booster(archive, "early_stopping_booster", booster)
    add_model(archive, "early_stopping_sklearn", model)
    frame = rows_to_score(booster)
    stream = to_stream(frame, model.predict_proba(frame))
    archive.writestr("early_stopping_sklearn.arrows", stream)


def add_accented_categories(archive: zipfile.ZipFile) -> None:
    towns = pd.Categorical.from_codes(CLASSES, ["Zürich", "a", "b"])
    frame = pd.DataFrame({"town": towns})
    booster = train(SIGNAL, frame)
    add_model(archive, "accents", booster)
    if VERSION >= (3, 4):
        expected = booster.predict(xgb.DMatrix(frame[:20], enable_categorical=True))
        archive.writestr("accents.arrows", to_stream(frame[:20], expected))


def main() -> None:
    path = Path(sys.argv[1], f"xgboost-{xgb.__version__}.zip")
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, booster in boosters():
            add_booster(archive, name, booster)
        for name, booster in refused():
            add_model(archive, name, booster)
        add_early_stopping(archive)
        add_accented_categories(archive)


if __name__ == "__main__":
    main()
