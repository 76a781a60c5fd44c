"""Writes random frames in every format, and compares what a function gets with what pandas reads. Usage: SEED FOLDER"""

import datetime
import decimal
import json
import os
import sys
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from common import worker
from pyarrow import feather

random, ROWS = np.random.default_rng(int(sys.argv[1])), 60
os.environ["VIRTUAL_ENV"] = sys.prefix
os.chdir(sys.argv[2])
warnings.simplefilter("ignore")
Path("seen.py").write_text("""
def seen(frame):
    return {"seen " + name: [f"{frame[name].dtype} {value!r}" for value in frame[name]] for name in frame}
""")
sys.path.insert(0, ".")
from seen import seen  # noqa: E402


def integers(dtype):
    limits = np.iinfo(dtype)
    return np.append(
        random.integers(limits.min, limits.max, ROWS - 2, dtype), np.array([limits.min, limits.max], dtype)
    )


def choice(*values):
    return [values[at] for at in random.integers(len(values), size=ROWS)]


def with_and_without_gaps(columns):
    gaps = {
        f"{name} with gaps": pc.if_else(random.random(ROWS) < 0.2, None, values).cast(values.type)
        for name, values in columns.items()
        if not pa.types.is_dictionary(values.type)
    }
    return pa.table(columns | gaps)


def typed_table():
    moments = random.integers(-2e9, 4e9, ROWS)
    columns = {
        f"{sign}int{bits}": pa.array(integers(f"{sign}int{bits}")) for sign in ("", "u") for bits in (8, 16, 32, 64)
    }
    return with_and_without_gaps(
        columns
        | {
            "single": pa.array(random.normal(size=ROWS).astype("f4")),
            "double": pa.array(random.normal(size=ROWS)),
            "flag": pa.array(random.random(ROWS) < 0.5),
            "text": pa.array(choice("a", "NA", "", "007", "Zürich")),
            "bytes": pa.array(choice(b"", b"\xff")),
            "category": pa.array(choice("low", "NA", "top")).dictionary_encode(),
            "money": pa.array([decimal.Decimal(int(cents)) / 100 for cents in moments], pa.decimal128(14, 2)),
            "day": pa.array([datetime.date(2020, 1, 1) + datetime.timedelta(int(n)) for n in moments % 999]),
            "naive": pa.array(moments * 1000, pa.timestamp("ms")),
            "zoned": pa.array(moments * 10**6 + 1, pa.timestamp("us", "Asia/Tokyo")),
            "precise": pa.array(moments * 10**9 + 1, pa.timestamp("ns", "UTC")),
            "wait": pa.array(moments, pa.duration("ms")),
            "list": pa.array(choice([], [1.5], [2.0, 3.0])),
        }
    )


def texts():
    """These are JSON values. Eighths read alike under any parser."""
    columns = {
        "integer": [str(n) for n in random.integers(-(10**9), 10**9, ROWS)],
        "float": [str(n / 8) for n in random.integers(-999, 999, ROWS)],
        "whole": choice("1.0", "2.0"),
        "flag": choice("true", "false"),
        "word": choice('"a"', '"b c"', '"Zürich"'),
        "quoted": choice('"1"', '"20"'),
        "quoted float": choice('"1.5"', '"2"'),
        "code": choice('"1"', '"20"', '"A3"'),
    }
    gaps = {f"{name} with gaps": ["null" if random.random() < 0.2 else v for v in own] for name, own in columns.items()}
    return columns | gaps | {"unsigned": choice("1", str(2**64 - 1), str(2**63))}


def compare(file, wanted, *args):
    for size in 7, 1000:
        flags = ["--model", "python:seen.py:seen", "--features", ",".join(wanted), "--keep", "", *args]
        worker("score", file, *flags, "--max-batch-size", size, "-o", "out.parquet")
        got = pq.read_table("out.parquet")
        wrong = {
            name: next(pair for pair in zip(got[name].to_pylist(), values, strict=True) if pair[0] != pair[1])
            for name, values in seen(wanted).items()
            if got[name].to_pylist() != values
        }
        assert not wrong, (file, size, pd.__version__, wrong)


def typed_files():
    table = typed_table()
    pq.write_table(table, "rows.parquet")
    compare("rows.parquet", pd.read_parquet("rows.parquet"))
    feather.write_feather(table, "rows.arrow")
    compare("rows.arrow", pd.read_feather("rows.arrow"))
    nullable = table.select(["int8 with gaps", "uint64 with gaps", "flag with gaps", "double with gaps"])
    kinds = dict(
        zip(
            nullable.schema.types, [pd.Int8Dtype(), pd.UInt64Dtype(), pd.BooleanDtype(), pd.Float64Dtype()], strict=True
        )
    )
    nullable.to_pandas(types_mapper=kinds.get).to_parquet("nullable.parquet")
    compare("nullable.parquet", pd.read_parquet("nullable.parquet"))


def int96_files():
    times = typed_table().select(["naive", "zoned with gaps"])
    spark = {"org.apache.spark.sql.parquet.row.metadata": "{}"}
    for metadata, kept in (
        (None, times.schema.types),
        ({}, [pa.timestamp("us")] * 2),
        (spark, [pa.timestamp("us", "UTC")] * 2),
    ):
        settings = {"use_deprecated_int96_timestamps": True, "store_schema": metadata is None}
        with pq.ParquetWriter("int96.parquet", times.schema, **settings) as writer:
            writer.write_table(times)
            writer.add_key_value_metadata(metadata or {})
        compare("int96.parquet", pd.read_parquet("int96.parquet"))
        worker(
            "score",
            "int96.parquet",
            "--model",
            "python:seen.py:seen",
            "--features",
            "naive",
            "--keep",
            "*",
            "-o",
            "kept.parquet",
        )
        got = pq.read_table("kept.parquet").select(times.column_names)
        assert got.equals(times.cast(pa.schema(zip(times.column_names, kept, strict=True)))), (metadata, got.schema)
    times.to_pandas().to_parquet("int96.parquet", use_deprecated_int96_timestamps=True)
    compare("int96.parquet", pd.read_parquet("int96.parquet"))


def text_files():
    columns = texts()
    rows = list(zip(*columns.values(), strict=True))
    lines = [
        "{" + ",".join(f"{json.dumps(name)}:{value}" for name, value in zip(columns, row, strict=True)) + "}"
        for row in rows
    ]
    Path("rows.jsonl").write_text("\n".join(lines))
    compare("rows.jsonl", pd.read_json("rows.jsonl", lines=True, convert_dates=False))
    Path("rows.csv").write_text("\n".join(",".join(row).replace("null", "") for row in [columns, *rows]))
    compare("rows.csv", pd.read_csv("rows.csv"))
    if pd.__version__ >= "3":
        Path("huge.csv").write_text(f"n,m\n1,2\n{2**70},3\n-5,4\n")
        compare("huge.csv", pd.read_csv("huge.csv"))


def times_as_text():
    endings = {
        "none": "",
        "fraction": ".25",
        "zulu": "Z",
        "east": "+09:00",
        "west": "-0330",
        "short": "+02",
        "named": " UTC",
    }
    hours = random.integers(24, size=ROWS)
    frame = pd.DataFrame({name: [f"2025-03-01 {h:02}:30:00{end}" for h in hours] for name, end in endings.items()})
    frame.assign(day="2025-03-01").mask(random.random((ROWS, 8)) < 0.02).to_csv("times.csv", index=False)
    names = [*endings, "day"]
    Path("times.yaml").write_text(json.dumps({"inputs": {name: {"type": "datetime"} for name in names}}))
    compare("times.csv", pd.read_csv("times.csv", parse_dates=names), "--config", "times.yaml")


typed_files()
int96_files()
text_files()
times_as_text()
