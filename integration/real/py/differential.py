"""Trains small XGBoost and LightGBM models on random frames, and scores each from three formats.

`differential.py FOLDER MODELS SEED`. Each result equals the library's, or is a refusal that names its cause.
"""

import collections
import json
import sys
import warnings
from pathlib import Path

import lightgbm
import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import xgboost
from common import worker

warnings.simplefilter("ignore")
folder, models, seed = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
ROWS = 160
CAUSES = ["does not say which of the features", "does not store its categories"]
WORDS = ["a", "B", "b", "two words", "x,y", 'say "hi"', "zz", "Other", "-", "1st", "é"]
# Ways to write a number that leave its value as it is.
SPELLINGS = {
    "i": [str, "{:02}".format, "{:.1f}".format, "{:+}".format, " {}".format],
    "f": [repr, "{:.17e}".format, lambda value: f"{value!r}0" if "e" not in repr(value) else repr(value)],
    "b": [str, lambda value: str(value).upper(), lambda value: str(value).lower(), lambda value: "ft"[value]],
}


def categories_of(random, library):
    count = int(random.integers(2, 7))
    kinds = ["words", "digits", "from 0", "from 1", "integers"] + ["floats", "booleans"] * (library == "lightgbm")
    match random.choice(kinds):
        case "words":
            # This XGBoost garbles what is not ASCII.
            return random.choice(WORDS[: None if library == "lightgbm" else -1], count, replace=False).tolist()
        case "digits":
            return [f"{n:03}" for n in random.choice(20, count, replace=False)]
        case "from 0":
            return list(range(count))
        case "from 1":
            return list(range(1, count + 1))
        case "integers":
            return random.choice([-5, 0, 1, 2, 12, 24, 36, 2024], count, replace=False).tolist()
        case "floats":
            return random.choice([-0.5, 0.0, 0.1, 1.0, 1.5, 2.25, 1e-7], count, replace=False).tolist()
    return [False, True]


def column_of(random, library):
    """Returns its values, and whether LightGBM is to be told that they are categories."""
    gaps = random.random(ROWS) < random.choice([0, 0.15])
    match random.choice(["float", "small integers", "flag", "declared", "category", "category", "category"]):
        case "float":
            values = random.normal(size=ROWS).astype(random.choice(["float32", "float64"]))
            return pd.Series(values).mask(gaps), False
        case "small integers":
            return pd.Series(random.integers(0, random.integers(2, 9), ROWS)).astype("Int16").mask(gaps), False
        case "flag":
            return pd.Series(random.random(ROWS) < 0.5), False
        case "declared":
            return pd.Series(random.integers(random.integers(2), random.integers(3, 7), ROWS)), library == "lightgbm"
    categories = categories_of(random, library)
    if random.random() < 0.5:
        categories = sorted(categories)
    # Some categories may never occur.
    used = random.permutation(len(categories))[: max(2, len(categories) - random.choice([0, 0, 1, 2]))]
    codes = np.where(gaps, -1, random.choice(used, ROWS))
    if random.random() < 0.1:
        # LightGBM finds such a column of no use, and stores nothing of its values.
        codes[1:] = used[0]
    ordered = library == "lightgbm" and random.random() < 0.2
    is_declared = not ordered and random.random() < 0.9
    return pd.Series(pd.Categorical.from_codes(codes, categories, ordered=ordered)), is_declared


def train(random, library):
    drawn = {f"c{i}": column_of(random, library) for i in range(random.integers(1, 6))}
    frame = pd.DataFrame({name: values for name, (values, _) in drawn.items()})
    effects = [random.normal(size=ROWS + 1)[pd.factorize(frame[name])[0]] for name in frame]
    target = np.sum(effects, axis=0)
    if library == "xgboost":
        data = xgboost.DMatrix(frame, target, enable_categorical=True, nthread=1)
        booster = xgboost.train({"max_depth": 4, "nthread": 1}, data, 5)
        path = folder / random.choice(["m.json", "m.ubj"])
        booster.save_model(path)
        return frame, path, booster.predict(data)
    declared = [name for name, (_, is_categorical) in drawn.items() if is_categorical]
    settings = {"verbose": -1, "num_threads": 1, "min_data_in_leaf": 3, "min_data_per_group": 3, "learning_rate": 0.5}
    booster = lightgbm.train(settings, lightgbm.Dataset(frame, target, categorical_feature=declared or "auto"), 5)
    booster.save_model(folder / "m.txt")
    return frame, folder / "m.txt", booster.predict(frame)


def write_files(random, frame):
    """The columns come in another order, and with an id."""
    frame = frame[random.permutation(frame.columns)]
    plain = {name: [None if pd.isna(value) else value for value in frame[name].tolist()] for name in frame}
    frame.assign(id=range(ROWS)).to_parquet(folder / "in.parquet")
    with open(folder / "in.jsonl", "w") as lines:
        for row in range(ROWS):
            present = {name: values[row] for name, values in plain.items() if values[row] is not None or row % 2}
            print(json.dumps({"id": row, **dict.fromkeys(plain if row == 0 else []), **present}), file=lines)
    cells = {"id": range(ROWS)}
    for name, values in plain.items():
        kind = np.array([value for value in values if value is not None]).dtype.kind
        spell = random.choice(SPELLINGS.get(kind, [str]))
        gap = random.choice(["", "NA", "NULL", "NaN"])
        cells[name] = [gap if value is None else spell(value) for value in values]
    pd.DataFrame(cells).to_csv(folder / "in.csv", index=False, sep=random.choice([",", ",", "\t"]))


def outcome_of(source, path, want, *flags):
    out = folder / "out.parquet"
    out.unlink(missing_ok=True)
    done = worker("score", source, "--model", path, "-o", out, *flags, ok=(0, 1, 3))
    if done.returncode != 0:
        return "refused" if any(cause in done.stderr for cause in CAUSES) else f"WRONG: {done.stderr[-400:]}"
    return "equal" if np.allclose(pq.read_table(out)["prediction"], want, 1e-5, 1e-5) else "WRONG: other scores"


def as_the_refusal_advises(frame):
    listed = {
        name: {"categories": [str(c) for c in frame[name].cat.categories]} for name in frame.select_dtypes("category")
    }
    (folder / "c.yaml").write_text(json.dumps({"inputs": listed}))
    return "--config", folder / "c.yaml"


counts, wrong = collections.Counter(), []
for number in range(models):
    random, library = np.random.default_rng([seed, number]), ["lightgbm", "lightgbm", "xgboost"][number % 3]
    frame, path, want = train(random, library)
    write_files(random, frame)
    for ending in ["parquet", "csv", "jsonl"]:
        outcome = outcome_of(folder / f"in.{ending}", path, want)
        if outcome == "refused":
            advised = outcome_of(folder / f"in.{ending}", path, want, *as_the_refusal_advises(frame))
            outcome = "refused, then equal" if advised == "equal" else f"WRONG after the advice: {advised}"
        counts[library, outcome[:19]] += 1
        if "WRONG" in outcome:
            wrong.append(f"model {number}, {library}, {ending}: {outcome}")
print(dict(counts))
assert not wrong, "\n".join(wrong[:20])
assert (
    counts["lightgbm", "equal"] > counts["lightgbm", "refused, then equal"]
    and counts["xgboost", "equal"] == models // 3 * 3
)
