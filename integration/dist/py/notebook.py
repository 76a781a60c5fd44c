"""Uses the installed package as a notebook would. Usage: notebook.py PENGUINS.csv PENGUINS.json"""

import contextlib
import os
import signal
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from sklearn.compose import make_column_transformer
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OrdinalEncoder

import volley

assert Path(volley.__file__).with_name("py.typed").exists() and "site-packages" in volley.__file__
tempfile.tempdir = tempfile.mkdtemp()
penguins = pd.read_csv(sys.argv[1]).dropna()
features = ["island", "bill_length_mm", "body_mass_g"]


def halved(frame):
    return frame / 2


steps = make_column_transformer((OrdinalEncoder(), ["island"]), (FunctionTransformer(halved), features[1:]))
model = make_pipeline(steps, HistGradientBoostingClassifier(max_iter=10)).fit(penguins[features], penguins["species"])


def refusal(*arguments, **flags):
    try:
        volley.score(*arguments, **flags)
    except volley.VolleyError as error:
        return str(error)
    raise AssertionError("it has passed")


def the_index_is_kept():
    frame = penguins[penguins["year"] > 2007].sample(frac=1, random_state=1)
    frame["card"] = pd.array([None, *range(2**60, 2**60 + len(frame) - 1)], "Int64")
    scored = volley.score(frame, model, keep=["card"])
    np.testing.assert_allclose(np.stack(scored["predict_proba"]), model.predict_proba(frame[features]), atol=1e-6)
    pd.testing.assert_series_equal(scored["card"], frame["card"])

    frame = frame.set_index(["sex", "year"])
    heavy = frame[frame["body_mass_g"] > 4000]
    for flags in {}, {"keep": "id"}, {"keep": []}, {"select": "prediction"}:
        scored = volley.score(frame, sys.argv[2], features=None, where="body_mass_g > 4000", absent="null", **flags)
        pd.testing.assert_index_equal(scored.index, heavy.index)
        assert "volley_row_number" not in scored, scored
    assert len(volley.score(frame[:0], sys.argv[2], absent="null")) == 0


def other_kinds_come_back_as_they_came():
    frame = pl.from_pandas(penguins).filter(pl.col("year") > 2007).sample(fraction=1, shuffle=True, seed=1)
    scored = volley.score(frame, model)
    want = model.predict(frame.to_pandas()[features])
    assert isinstance(scored, pl.DataFrame) and scored["prediction"].to_list() == list(want)
    assert isinstance(volley.score(frame.to_arrow(), Path(sys.argv[2])), pa.Table)

    numbered = pd.DataFrame(np.random.default_rng(1).normal(size=(50, 3)), index=range(100, 50, -1))
    linear = LinearRegression().fit(numbered[[0, 2]], numbered[1])
    scored = volley.score(numbered, linear, features=[0, 2])
    np.testing.assert_allclose(scored["prediction"], linear.predict(numbered[[0, 2]]), atol=1e-9)


def errors_are_the_workers():
    assert '"island"' in refusal(penguins.drop(columns="island"), sys.argv[2])
    assert "--max-fialed" in refusal(penguins, sys.argv[2], max_fialed=1)
    damaged = penguins.astype({"body_mass_g": str})
    damaged.iloc[3, damaged.columns.get_loc("body_mass_g")] = "heavy"
    assert 'frame row 4: column "body_mass_g"' in refusal(damaged, sys.argv[2])
    assert volley.score(damaged, sys.argv[2], max_failed=1)["_error"].notna().sum() == 1
    in_kilos = penguins.assign(body_mass_g=penguins["body_mass_g"] / 1000)
    assert 'drift in "body_mass_g"' in refusal(in_kilos, sys.argv[2], baseline=penguins)


def long_work_shows_progress_and_stops():
    Path("slow.py").write_text("import time\ndef score(frame):\n    time.sleep(0.1)\n    return frame['x']\n")

    class Watcher:
        def write(self, text):
            if "rows/s" in text:
                threading.Thread(target=os.kill, args=(os.getpid(), signal.SIGINT)).start()

        def flush(self):
            pass

    began, sys.stderr = time.time(), Watcher()
    try:
        volley.score(pd.DataFrame({"x": range(10**5)}), "python:slow.py:score", features="x", max_batch_size=32)
        raise AssertionError("it has shown no progress")
    except KeyboardInterrupt:
        assert time.time() - began < 100
    finally:
        sys.stderr = sys.__stderr__
    with contextlib.suppress(ChildProcessError):
        raise AssertionError(f"a process is left: {os.waitpid(-1, os.WNOHANG)}")
    assert os.listdir(tempfile.tempdir) == []


the_index_is_kept()
other_kinds_come_back_as_they_came()
errors_are_the_workers()
long_work_shows_progress_and_stops()
