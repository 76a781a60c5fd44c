"""Takes every sample file through `score`, and compares what comes out with pyarrow's reading of it."""

import os
import sys
from pathlib import Path

import duckdb
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
from common import worker
from kept_columns import FEATURE

data, folder = Path(sys.argv[1]), Path(sys.argv[2])
# The folder's name gives every file the model's one feature.
partition = folder / f"{FEATURE}=1"
partition.mkdir()


def read(path):
    if path.suffix == ".parquet":
        return pq.ParquetFile(path, coerce_int96_timestamp_unit="us").read()
    return (pa.ipc.open_stream if path.suffix in (".arrows", ".stream") else pa.ipc.open_file)(path).read_all()


def same_values(a, b):
    if a.type == b.type and a.equals(b):
        return True
    try:
        if a.cast(b.type).equals(b):
            return True
    except pa.ArrowException:
        pass
    return repr(a.to_pylist()) == repr(b.to_pylist())


def run(path, ending):
    link, out = partition / path.name, folder / f"out.{ending}"
    if not link.exists():
        os.symlink(path, link)
    done = worker("score", link, "--model", folder / "m.json", "-o", out, ok=(0, 1))
    assert done.returncode == 0 or path.name in done.stderr or "Parquet cannot hold" in done.stderr, done.stderr
    return out if done.returncode == 0 else done.stderr.strip().replace(str(partition), "")


patterns = [
    "arrow-ordinary/*.arrow",
    "arrow-ordinary/*.arrows",
    "arrow-ordinary/*.parquet",
    "arrow-public/**/*.parquet",
]
patterns += ["arrow-public/**/*.arrow_file", "arrow-public/**/*.stream"]
paths = sorted(path for pattern in patterns for path in data.glob(pattern))
wrong, counts = [], {"equal": 0, "beyond pyarrow": 0}
for path in paths:
    ordinary = path.parent.name == "arrow-ordinary"
    for ending in ["arrows", "parquet", "arrow"] if ordinary else ["arrows"]:
        out = run(path, ending)
        if isinstance(out, str):
            wrong.append(out)
            break
        got = read(out)
        got.validate(full=True)
        if ending == "parquet":
            assert duckdb.read_parquet(str(out)).to_arrow_table().num_rows == got.num_rows, path
            # polars knows no time zone that is an offset, whoever wrote it.
            assert "timestamp_offset" in path.name or pl.read_parquet(out).height == got.num_rows, path
        try:
            want = read(path)
        except (pa.ArrowException, OSError):
            counts["beyond pyarrow"] += ending == "arrows"
            continue
        if path.name == "int96_from_spark.parquet":
            # Its last time is in the year 290000, as the file's own notes say, and pyarrow overflows there.
            assert got.column(0)[-1].value == 9089380393200000000
            got, want = got[:-1], want[:-1]
        bad = [name for i, name in enumerate(want.column_names) if not same_values(got.column(i), want.column(i))]
        if bad or got.num_rows != want.num_rows:
            wrong.append((path.name, ending, bad))
        counts["equal"] += ending == "arrows"
print(len(paths), "files:", counts)
assert not wrong, wrong

# A damaged file is refused by its name, unless all its rows can still be read.
for path in sorted([*data.glob("arrow-damaged/*.parquet"), *data.glob("arrow-damaged/*.arrow")]):
    outcome = run(path, "arrows")
    assert isinstance(outcome, str) or read(outcome).num_rows == 4, path
