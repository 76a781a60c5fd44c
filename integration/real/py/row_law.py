"""Draws a model and untidy rows, and sends each row in many ways. Usage: KIND SEED FOLDER NATS_URL

Each row is drawn with what it means, so its one outcome is known beforehand: the library's score, or a failure.
"""

import asyncio
import csv
import json
import os
import sys
import threading
from collections import Counter, defaultdict
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from random import Random

import joblib
import nats
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import xgboost as xgb
from common import to_stream, worker
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

kind, seed, folder, url = sys.argv[1:]
os.chdir(folder)
os.environ["VOLLEY_PYTHON"] = sys.executable
random = Random(f"{kind} {seed}")
NUMBERS = random.sample(["amount", "item_count", "age", "risk_level"], random.randint(2, 4))
FEATURES = random.sample([*NUMBERS, "city"], len(NUMBERS) + 1)
CITIES = ["7", "Bergen", "Oslo", "San José"]
ABSENT_IS_NULL = int(seed) % 2 == 1
NAME = f"{kind}{seed}"


def tidy_row():
    row = {name: random.choice([random.randint(0, 20), random.randint(0, 160) / 8]) for name in NUMBERS}
    return row | {"city": random.choice(CITIES)}


def as_frame(rows):
    frame = pd.DataFrame(rows, columns=FEATURES).astype(dict.fromkeys(NUMBERS, float))
    return frame.assign(city=pd.Series([row["city"] or np.nan for row in rows], dtype=object))


training = as_frame([{k: v if random.random() < 0.9 else None for k, v in tidy_row().items()} for _ in range(400)])
weights = [random.uniform(1, 3) for _ in NUMBERS]
target = training[NUMBERS].fillna(-9) @ weights + training.city.map(CITIES.index, na_action="ignore").fillna(9) * 5


def trees():
    def with_categories(frame):
        return frame.astype({"city": pd.CategoricalDtype(CITIES[:3] + ["San Jose"])})

    CITIES[3] = "San Jose"
    training["city"] = training.city.replace("San José", "San Jose")
    model = xgb.XGBRegressor(n_estimators=20, enable_categorical=True).fit(with_categories(training), target)
    model.save_model("model.json")
    return ["--model", "model.json"], lambda frame: model.predict(with_categories(frame))


def fit_pipeline():
    columns = make_column_transformer((SimpleImputer(add_indicator=True), NUMBERS), (OneHotEncoder(), ["city"]))
    return make_pipeline(columns, Ridge()).fit(training, target)


def pipeline():
    model = fit_pipeline()
    joblib.dump(model, "model.joblib")
    return ["--model", "model.joblib", "--nulls", "nan"], model.predict


def with_types(model):
    types = {name: {"type": "number" if name in NUMBERS else "text"} for name in FEATURES}
    Path("volley.yaml").write_text(json.dumps({"inputs": types}))
    return ["--model", model, "--features", ",".join(FEATURES), "--config", "volley.yaml"]


def function():
    Path("model.py").write_text(
        f"def score(f):\n    codes = f.city.map({CITIES!r}.index, na_action='ignore').astype(float).fillna(9)\n"
        f"    return f[{NUMBERS!r}].fillna(-9) @ {weights!r} + codes * 5\n"
    )
    sys.path.insert(0, ".")
    import model

    return with_types("python:model.py:score"), model.score


def endpoint():
    model = fit_pipeline()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            rows = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["instances"]
            try:
                assert not any(isinstance(row[name], str) for row in rows for name in NUMBERS)
                status, reply = 200, {"predictions": model.predict(as_frame(rows)).tolist()}
            except (AssertionError, TypeError, ValueError) as error:
                status, reply = 400, {"error": str(error)}
            self.send_response(status)
            self.end_headers()
            self.wfile.write(json.dumps(reply).encode())

        def log_message(self, *_):
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return with_types(f"json+http://127.0.0.1:{server.server_port}/"), model.predict


@dataclass
class Row:
    keys: dict
    # None for a row that has to fail.
    meaning: dict | None
    # This says that its keys name each feature once, so that a job would take a file of such rows.
    binds: bool
    faults: list


def untidy_row():
    meaning = tidy_row()
    keys = dict(meaning)
    faults = random.sample(FAULTS, random.choice([0, 1, 1, 2]))
    for fault, name in zip(faults, random.sample(NUMBERS, 2), strict=False):
        if fault == "another case":
            keys[random.choice([name.upper(), name.title(), name.replace("_", " ") + " "])] = keys.pop(name)
        elif fault == "exact beside another case":
            keys[name.upper()] = 99
        elif fault == "two other cases":
            keys[name.upper()] = keys[name.title()] = keys.pop(name)
        elif fault == "only in another object":
            keys["refund"] = {name: keys.pop(name)}
        elif fault == "also in another object":
            keys["earlier"] = {name: 99}
        elif fault == "absent":
            del keys[name]
            meaning[name] = None
        elif fault == "a number in quotes":
            keys[name] = str(keys[name])
        elif fault == "a word":
            keys[name] = "unknown"
        elif fault == "null":
            keys[name] = meaning[name] = None
        elif fault == "no city" and keys["city"] in CITIES:
            keys["city"] = meaning["city"] = None
        elif fault == "a number for a city" and keys["city"] in CITIES:
            keys["city"], meaning["city"] = random.choice([7, 7.0]), "7"
        elif fault == "a key of its own":
            keys[f"tag{random.randrange(3)}"] = random.choice([1, "x", True, [1, 2]])
    if random.random() < 0.15:
        keys = {"data": keys}
    keys = dict(random.sample(list(keys.items()), len(keys)))
    is_ambiguous = bool({"two other cases", "only in another object"} & {*faults})
    # Below the top, a name that is found twice has nothing to tell which is meant.
    is_ambiguous |= "data" in keys and "also in another object" in faults
    fails = is_ambiguous or "a word" in faults or "absent" in faults and not ABSENT_IS_NULL
    return Row(keys, None if fails else meaning, not is_ambiguous and "absent" not in faults, faults)


FAULTS = [
    *["another case", "exact beside another case", "two other cases", "only in another object"],
    *["also in another object", "absent", "a number in quotes", "a word", "null", "no city", "a number for a city"],
    "a key of its own",
]

flags, library = {"trees": trees, "pipeline": pipeline, "function": function, "endpoint": endpoint}[kind]()
flags += ["--keep", "id", *["--absent", "null"] * ABSENT_IS_NULL]
rows = [untidy_row() for _ in range(80)]
scores = {at: float(np.asarray(library(as_frame([row.meaning])))[0]) for at, row in enumerate(rows) if row.meaning}
sent = Counter()


def events(way, places):
    """Gives each row an id that tells the way and the row."""
    sent.update(f"{way} {at}" for at in places)
    return [{"id": f"{way} {at}"} | rows[at].keys for at in places]


def shuffled():
    return random.sample(range(len(rows)), len(rows))


def grouped(places, what_is_shared):
    groups = defaultdict(list)
    for at in places:
        groups[what_is_shared(rows[at].keys)].append(at)
    return list(groups.values())


def arrow_schema(keys):
    return str(pa.Table.from_pylist([dict(sorted(keys.items()))]).schema)


def is_flat(at):
    return not any(isinstance(value, dict | list) for value in rows[at].keys.values())


def write_csv(path, rows):
    with open(path, "w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        # A cell has no type, so 7.0 would be another text than 7.
        writer.writerows({k: 7 if k == "city" and v == 7.0 else v for k, v in row.items()} for row in rows)


def as_lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


async def publish(payloads):
    async with await nats.connect(url) as connection:
        for payload in payloads:
            await connection.jetstream().publish(f"volley.{NAME}.in", payload)


def run_worker(payloads, *more):
    asyncio.run(publish(payloads))
    return worker("run", *flags, *more, "--name", NAME, "--nats", url, "--until-idle", "--sink", "stdout", ok=(0, 3))


def through_a_stream():
    for group in grouped(filter(is_flat, shuffled()), frozenset):
        write_csv("sent.csv", events("CSV message", group))
        worker("send", "sent.csv", "--subject", f"volley.{NAME}.in", "--nats", url)
    order = shuffled()
    payloads = [json.dumps(events("JSON array", shuffled())).encode()]
    payloads += [as_lines(events("JSON Lines", order[at : at + 7])).encode() for at in range(0, len(order), 7)]
    payloads += [to_stream(pa.Table.from_pylist(events("Arrow", group))) for group in grouped(order, arrow_schema)]
    random.shuffle(payloads)
    yield run_worker(payloads).stdout
    alone = [json.dumps(event).encode() for event in events("alone after a restart", shuffled())]
    yield run_worker(alone, "--max-batch-size", 1).stdout


def run_job(path):
    return worker("score", path, *flags, "--format", "jsonl", "--max-failed", "100%", ok=(0, 3)).stdout


def through_files():
    # In a file, a key that other rows have is a null.
    places = [at for at in shuffled() if ABSENT_IS_NULL or "absent" not in rows[at].faults]
    Path("rows.jsonl").write_text(as_lines(events("JSON file", places)))
    yield run_job("rows.jsonl")

    places = [at for at in shuffled() if rows[at].binds]
    Path("csv").mkdir()
    for number, group in enumerate(grouped(filter(is_flat, places), frozenset)):
        write_csv(f"csv/{number}.csv", events("CSV file", group))
    yield run_job("csv")

    Path("parquet").mkdir()
    for number, group in enumerate(grouped(places, arrow_schema)):
        pq.write_table(pa.Table.from_pylist(events("Parquet file", group)), f"parquet/{number}.parquet")
    yield run_job("parquet")


results = [json.loads(line) for output in [*through_a_stream(), *through_files()] for line in output.splitlines()]
wrong = []
for result in results:
    at = int(result["id"].split()[-1])
    got = result.get("prediction")
    is_right = got is not None and abs(got - scores[at]) < 1e-4 if at in scores else got is None and result["_error"]
    if not is_right:
        wrong.append(f"{rows[at].faults} {rows[at].keys}: want {scores.get(at, 'a failure')}, got {result}")
assert not wrong, f"{len(wrong)} outcomes are wrong:\n" + "\n".join(wrong[:25])
assert Counter(result["id"] for result in results) == sent, "each row has one result for each way"
assert 20 < len(scores) < len(rows) - 5
print(f"{len(results)} results of {len(rows)} rows, of which {len(rows) - len(scores)} fail in every way")
