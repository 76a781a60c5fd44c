"""Scores tables of deltalake and pyiceberg: Delta by itself, and the rest as the refusal advises."""

import datetime as dt
import decimal
import os
import subprocess
import sys
from pathlib import Path

import deltalake
import pyarrow as pa
import pyarrow.parquet as pq
from common import worker
from kept_columns import FEATURE
from pyiceberg.catalog import load_catalog

folder, spark = Path(sys.argv[1]), Path(sys.argv[2])
model, out = folder / "m.json", folder / "out.parquet"
PARTITIONS = {
    "text": ["a b/c=%é", None],
    "small": pa.array([-1, None], pa.int16()),
    "day": [dt.date(1969, 12, 31), dt.date(9999, 12, 31)],
    "flag": [True, False],
    "share": [0.25, -1.5],
    "price": [decimal.Decimal("1.50"), decimal.Decimal("20.00")],
    "moment": pa.array([dt.datetime(2024, 1, 2, 3, 4, 5, 6), None], pa.timestamp("us", "UTC")),
}


def rows(first):
    return pa.table({"id": [first, first + 1], FEATURE: [1.0, 2.0], **PARTITIONS})


def want_equal(table):
    worker("score", table, "--model", model, "-o", out)
    want = deltalake.DeltaTable(table).to_pyarrow_table().drop(FEATURE).sort_by("id")
    got = pq.read_table(out).select(want.column_names).sort_by("id")
    assert got.schema.types == want.schema.types and got.to_pylist() == want.to_pylist(), (got, want)


def ids_by_the_recipe(table, *flags, name=""):
    recipe = worker("score", table, "--model", model, ok=(1,)).stderr.splitlines()[-1].removeprefix("worker: ")
    rest = " ".join(map(str, [os.environ["WORKER"], "score - --model", model, "-o", out, *flags]))
    command = recipe.replace("worker score - ...", rest).replace("NAMESPACE.TABLE", name)
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-o", "pipefail", "-c", command], check=True, env=environment)
    return sorted(pq.read_table(out)["id"].to_pylist())


table = folder / "delta"
deltalake.write_deltalake(table, rows(0), partition_by=list(PARTITIONS))
deltalake.write_deltalake(table, rows(2), mode="overwrite")
deltalake.write_deltalake(table, rows(4), mode="append")
deltalake.DeltaTable(table).delete("id = 2")
want_equal(table)
deltalake.DeltaTable(table).create_checkpoint()
for commit in table.glob("_delta_log/*[012].json"):
    commit.unlink()
deltalake.write_deltalake(table, rows(6).append_column("added", [[[1], []]]), mode="append", schema_mode="merge")
deltalake.DeltaTable(table).update({"id": "id + 100"}, predicate="id = 5")
want_equal(table)

for name in ["delta-vectors", "delta-mapping"]:
    assert ids_by_the_recipe(spark / name, "--features", "x") == [0, 2, 3, 4], name

settings = {"TYPE": "sql", "URI": f"sqlite:///{folder}/catalog.db", "WAREHOUSE": f"file://{folder}/iceberg"}
os.environ |= {f"PYICEBERG_CATALOG__DEFAULT__{key}": value for key, value in settings.items()}
catalog = load_catalog("default", **{key.lower(): value for key, value in settings.items()})
catalog.create_namespace("db")
iceberg = catalog.create_table("db.t", rows(0).select(["id", FEATURE]).schema)
iceberg.append(rows(0).select(["id", FEATURE]))
iceberg.delete("id = 0")
for inside in ["", "/data"]:
    assert ids_by_the_recipe(iceberg.location().removeprefix("file://") + inside, name="db.t") == [1]
