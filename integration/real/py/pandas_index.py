"""A named index reaches the output as it reaches pandas, also when it is stored only as a range."""

import sys
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
from common import EXAMPLES, worker

source, target = Path(sys.argv[1], "in.parquet"), Path(sys.argv[1], "out.parquet")
frame = pd.concat([pd.read_csv(EXAMPLES / "penguins.csv")] * 20)


def scored():
    worker("score", source, "--model", EXAMPLES / "penguins.json", "-o", target)
    return pd.read_parquet(target)


for index in [range(5, 5 + len(frame)), range(9, 10 - 3 * len(frame), -3)]:
    frame.index = pd.RangeIndex(index, name="bird")
    frame.to_parquet(source)
    assert "bird" not in pq.read_schema(source).names
    assert scored()["bird"].tolist() == list(index)

# pyarrow leaves the metadata as it was, though it no longer fits.
pq.write_table(pq.read_table(source).slice(1), source)
assert pd.read_parquet(source).index.name is None and "bird" not in scored()
