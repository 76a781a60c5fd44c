"""Prints the seconds that the worker takes for token lists of mixed lengths.

Usage: padding.py sorted|arrival WORKER MODEL FOLDER. For "arrival", each 32 rows in a row come padded to their longest.
"""

import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import onnxruntime
import pyarrow as pa
from pyarrow import feather

way, worker, model, folder = sys.argv[1], sys.argv[2], sys.argv[3], Path(sys.argv[4])
random = np.random.default_rng(1)
lengths = random.lognormal(3, 0.7, 1024).clip(3, 128).astype(int)
rows = [random.integers(1000, 20000, int(length)).tolist() for length in lengths]
widths = lengths if way == "sorted" else lengths.reshape(-1, 32).max(axis=1).repeat(32)
ids = [row + [0] * (width - len(row)) for row, width in zip(rows, widths, strict=True)]
masks, types = [[int(token > 0) for token in row] for row in ids], [[0] * len(row) for row in ids]
feather.write_feather(
    pa.table({"input_ids": ids, "attention_mask": masks, "token_type_ids": types}), folder / "in.arrow"
)

began = time.perf_counter()
flags = ["--onnx-library", sys.prefix, "-o", str(folder / "out.arrow"), *(["--pad", "0"] if way == "sorted" else [])]
subprocess.run([worker, "score", str(folder / "in.arrow"), "--model", model, *flags], check=True)
seconds = time.perf_counter() - began

session = onnxruntime.InferenceSession(model)
for row, states in zip(rows, feather.read_table(folder / "out.arrow")["last_hidden_state"], strict=True):
    one = np.array([row])
    ((want,),) = session.run(None, {"input_ids": one, "token_type_ids": 0 * one, "attention_mask": 0 * one + 1})
    np.testing.assert_allclose(states.values.flatten().to_numpy()[: want.size], want.ravel(), atol=1e-4)
print(seconds)
