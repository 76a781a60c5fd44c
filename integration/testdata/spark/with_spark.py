"""Needs pyspark and Delta's jars, so it is in no test suite. Last run with Spark 4.2.0 and Delta 4.4.1.

`write JARS` makes the files in this folder. Each NAME.ids has the ids that Spark reads from NAME.
`check WORKER MODEL` scores the Parquet files with a model of the feature x, and has Spark read the results.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from pyspark.ml.linalg import Vectors
from pyspark.sql import DataFrame, SparkSession

HERE = Path(__file__).parent
TYPES = """select id, cast(id as double) x, id % 2 = 0 flag, cast(id - 3 as tinyint) tiny, cast(-id as smallint) small,
    cast(id / 3 as float) single, if(id = 1, null, concat('é', id)) text, cast(concat('b', id) as binary) bytes,
    cast(id / 7 - 0.3 as decimal(7, 2)) short_decimal, cast(id * -1e12 as decimal(17, 2)) long_decimal,
    cast(id * 1e25 as decimal(38, 5)) wide_decimal, element_at(array(date'0001-01-01', date'9999-12-31', null),
    cast(id % 3 + 1 as int)) day, element_at(array(timestamp'0001-01-01', timestamp'9999-12-31 23:59:59.999999',
    timestamp'1969-12-31 23:59:59.5', null), cast(id % 4 + 1 as int)) moment, timestamp_ntz'2024-02-29 12:00:00' local,
    make_ym_interval(1, cast(id as int)) months, make_dt_interval(cast(id as int), 2) span,
    if(id = 2, null, array(id, null)) list, array(array(id), array()) lists, map('k', id, 'n', null) pairs,
    if(id = 3, null, named_struct('a', id, 'b', array(named_struct('c', 'd')))) nested,
    parse_json(concat('{"n":', id, '}')) variant from range(6)"""
SETTINGS = {
    "default": {},
    "v2": {"parquet.writer.version": "v2", "spark.sql.parquet.outputTimestampType": "TIMESTAMP_MICROS"},
    "legacy": {"spark.sql.parquet.writeLegacyFormat": "true", "spark.sql.parquet.compression.codec": "gzip"},
}


def start(jars: str = "") -> SparkSession:
    builder = SparkSession.builder.master("local[1]").config("spark.ui.enabled", "false")
    builder.config("spark.driver.host", "127.0.0.1").config("spark.sql.session.timeZone", "UTC")
    builder.config("spark.sql.warehouse.dir", tempfile.mkdtemp()).config("spark.sql.shuffle.partitions", 1)
    if jars:
        builder.config("spark.jars", jars).config("spark.sql.extensions", "io.delta.sql.DeltaSparkSessionExtension")
        builder.config("spark.sql.catalog.spark_catalog", "org.apache.spark.sql.delta.catalog.DeltaCatalog")
        builder.config("spark.databricks.delta.snapshotPartitions", 1)
    return builder.getOrCreate()


def keep_part(folder: Path, name: str) -> None:
    shutil.copy(next(folder.glob("part-*")), HERE / name)


def keep_table(folder: Path, rows: DataFrame) -> None:
    ignored = shutil.ignore_patterns("*.crc")
    shutil.rmtree(HERE / folder.name, ignore_errors=True)
    shutil.copytree(folder, HERE / folder.name, ignore=ignored)
    (HERE / f"{folder.name}.ids").write_text(json.dumps(sorted(row.id for row in rows.collect())) + "\n")


def write_files(spark: SparkSession, scratch: Path) -> None:
    vectors = [(i, Vectors.dense(i, 0, 1) if i % 2 else Vectors.sparse(3, {1: i})) for i in range(6)]
    frame = spark.sql(TYPES).join(spark.createDataFrame(vectors, ["id", "vector"]), "id").orderBy("id").coalesce(1)
    for name, settings in SETTINGS.items():
        for key, value in settings.items():
            spark.conf.set(key, value)
        frame.write.parquet(str(scratch / name))
        keep_part(scratch / name, f"{name}.parquet")
        for key in settings:
            spark.conf.unset(key)
    texts = "id, text, short_decimal, long_decimal, wide_decimal, day, moment, list, lists, pairs, nested".split(", ")
    frame.select(*texts).write.json(str(scratch / "json"), ignoreNullFields=False)
    keep_part(scratch / "json", "rows.jsonl")


def write_tables(spark: SparkSession, scratch: Path) -> None:
    for name, properties in {
        "delta-parts": "'delta.checkpointInterval' = 2",
        "delta-sidecars": "'delta.checkpointInterval' = 2, 'delta.checkpointPolicy' = 'v2'",
        "delta-vectors": "'delta.enableDeletionVectors' = true",
        "delta-mapping": "'delta.columnMapping.mode' = 'name'",
    }.items():
        spark.conf.set("spark.databricks.delta.checkpoint.partSize", 3)
        table = f"delta.`{scratch / name}`"
        rows = "select id, cast(id as double) x, if(id < 3, 'a b:c%', null) part from range({}, {}, 1, 1)"
        spark.sql(
            f"create table {table} using delta partitioned by (part) tblproperties ({properties}) {rows.format(0, 5)}"
        )
        spark.sql(f"delete from {table} where id = 1")
        if "Interval" in properties:
            spark.sql(f"insert into {table} {rows.format(5, 7)}")
            spark.sql(f"delete from {table} where id = 5")
            # As after the log's own upkeep.
            (scratch / name / "_delta_log" / f"{0:020}.json").unlink()
        keep_table(scratch / name, spark.read.format("delta").load(str(scratch / name)))


def write_stream(spark: SparkSession, scratch: Path) -> None:
    spark.sql("select id, cast(id as double) x from range(0, 3, 1, 1)").write.parquet(str(scratch / "source"))
    sink = scratch / "stream"
    stream = spark.readStream.schema("id long, x double").parquet(str(scratch / "source")).writeStream
    stream.option("checkpointLocation", str(scratch / "state")).trigger(availableNow=True).start(
        str(sink)
    ).awaitTermination()
    # As a batch leaves it that fails before its commit.
    shutil.copy(next(sink.glob("part-*")), sink / "part-00000-uncommitted.parquet")
    log = sink / "_spark_metadata" / "0"
    log.write_text(log.read_text().replace(str(scratch), "/data"))
    keep_table(sink, spark.read.parquet(str(sink)))


def check(spark: SparkSession, scratch: Path, worker: str, model: str) -> None:
    for name in SETTINGS:
        source, out = HERE / f"{name}.parquet", scratch / f"{name}.parquet"
        want = spark.read.parquet(str(source))
        keep = ["--keep", ",".join(want.columns), "--features", "x", "--max-batch-size", "1"]
        subprocess.run([worker, "score", source, "--model", model, "-o", out, *keep], check=True)
        got = spark.read.parquet(str(out))
        assert got.columns == [*want.columns, "prediction", "_error"], got.columns
        assert got.drop("prediction", "_error").schema == want.schema, (got.schema, want.schema)
        as_text = [f"cast({column} as string)" for column in want.columns]
        assert got.selectExpr(*as_text).collect() == want.selectExpr(*as_text).collect()
        for column in set(want.columns) - {"pairs", "variant", "vector"}:
            test = f"{column} = (select max({column}) from want)"
            want.createOrReplaceTempView("want")
            assert got.where(test).count() == want.where(test).count(), column
        print(name, "is read back with", len(want.columns), "equal columns")


with tempfile.TemporaryDirectory() as temporary:
    if sys.argv[1] == "write":
        session = start(sys.argv[2])
        for write in [write_files, write_tables, write_stream]:
            write(session, Path(temporary))
    else:
        check(start(), Path(temporary), *sys.argv[2:4])
