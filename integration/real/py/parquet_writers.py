"""Takes Parquet from each writer through `score`. Values and types stay, and filters find all rows."""

import datetime as dt
import decimal
import sys
import uuid
from pathlib import Path

import duckdb
import fastparquet
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from common import worker
from kept_columns import FEATURE

folder = Path(sys.argv[1])
random = np.random.default_rng(1)
ROWS = 600
INTEGERS = "int8 int16 int32 int64 uint8 uint16 uint32 uint64".split()


def drawn(values, kind=None):
    """Runs of each value, so that row groups differ, with a null now and then."""
    picks = np.repeat(random.integers(0, len(values), ROWS), random.integers(1, 40, ROWS))[:ROWS]
    return pa.array([None if random.random() < 0.1 else values[pick] for pick in picks], kind)


def flat_columns():
    columns = {FEATURE: pa.array(np.ones(ROWS, "float32")), "bool": drawn([True, False])}
    for name in INTEGERS:
        limits = np.iinfo(name)
        columns[name] = drawn(
            [int(limits.min), 0, 1, 7, int(limits.max) // 2 + 1, int(limits.max)], pa.type_for_alias(name)
        )
    for name in ["float32", "float64"]:
        columns[name] = drawn([-np.inf, -1.5, -0.0, 0.0, 2.0**-140, 3.25, np.inf], pa.type_for_alias(name))
    columns["text"] = drawn(["", "a", "Z", "é", "😀", "a\0b", "x" * 5000])
    columns["unique"] = pa.array([f"id-{n}" for n in random.permutation(ROWS)])
    columns["bytes"] = drawn([b"", b"\x00", b"\x7f", b"\x80", b"\xff\xfe"])
    columns["date"] = drawn([dt.date(1, 1, 1), dt.date(1969, 12, 31), dt.date(2024, 2, 29), dt.date(9999, 12, 31)])
    moments = [dt.datetime(1955, 3, 4, 5, 6, 7, 8000), dt.datetime(1970, 1, 1), dt.datetime(2021, 6, 9, 3, 2, 37)]
    for unit in ["ms", "us", "ns"]:
        columns[f"naive_{unit}"] = drawn(moments, pa.timestamp(unit))
        columns[f"zoned_{unit}"] = drawn(moments, pa.timestamp(unit, "Europe/Berlin"))
    return columns


def rich_columns():
    columns = flat_columns()
    columns["far"] = drawn([dt.datetime(1, 1, 1), dt.datetime(9999, 12, 31)], pa.timestamp("us"))
    columns["time"] = drawn([dt.time(0), dt.time(23, 59, 59, 999999)], pa.time64("ns"))
    columns["duration"] = drawn([dt.timedelta(-3), dt.timedelta(microseconds=5)], pa.duration("us"))
    amounts = [decimal.Decimal(text) for text in ["-9999.99", "-0.01", "0.00", "1.28", "9999.99"]]
    for digits in [6, 15, 38]:
        columns[f"decimal{digits}"] = drawn(amounts, pa.decimal128(digits, 2))
    columns["category"] = drawn(["b", "a", "c"]).dictionary_encode()
    columns["list"] = drawn([[], [None], [1, 2, None], list(range(70))])
    columns["lists"] = drawn([[], [[]], [None, ["a", None]], [["b"], ["c", "d"]]])
    columns["struct"] = drawn([{"a": 1, "b": {"c": [1.5]}}, {"a": None, "b": None}, {"a": 2, "b": {"c": None}}])
    columns["structs"] = drawn([[], [None], [{"a": 1, "b": "x"}, {"a": None, "b": None}]])
    return columns


def by_pyarrow():
    columns = rich_columns()
    columns["half"] = drawn([np.float16(-2), np.float16(0.5), np.float16(9)], pa.float16())
    columns["fixed"] = drawn([b"\x00\x01\x02", b"\xff\x00\x00"], pa.binary(3))
    columns["time_ms"] = drawn([dt.time(1), dt.time(2)], pa.time32("ms"))
    columns["decimal70"] = drawn([decimal.Decimal(-(10**60)), decimal.Decimal(5)], pa.decimal256(70, 3))
    columns["uuid"] = drawn([uuid.UUID(int=1).bytes, uuid.UUID(int=2**127).bytes], pa.uuid())
    columns["json"] = drawn(["{}", '{"a": 1}'], pa.json_())
    columns["map"] = drawn([[], [("a", 1), ("b", None)]], pa.map_(pa.string(), pa.int32()))
    columns["tensor"] = pa.FixedShapeTensorArray.from_numpy_ndarray(random.random((ROWS, 2, 3)))
    grades = drawn([0, 2, 3], pa.int8())
    columns["grade"] = pa.DictionaryArray.from_arrays(grades, ["low", "unused", "middle", "high"], ordered=True)
    columns["nothing"] = pa.nulls(ROWS)
    table = pa.table(columns)
    delta = dict.fromkeys([*INTEGERS, "date", "naive_us", "list.list.element"], "DELTA_BINARY_PACKED")
    delta |= {
        "text": "DELTA_BYTE_ARRAY",
        "fixed": "DELTA_BYTE_ARRAY",
        "unique": "DELTA_LENGTH_BYTE_ARRAY",
        "bool": "RLE",
    }
    split = dict.fromkeys(["float32", "float64", "half", "int32", "uint64", "decimal38"], "BYTE_STREAM_SPLIT")
    small_pages = {"data_page_size": 64, "write_batch_size": 7, "row_group_size": 250}
    for name, options in {
        "default": {},
        "version 2 pages": {
            "data_page_version": "2.0",
            "compression": "zstd",
            "write_page_checksum": True,
            **small_pages,
        },
        "dictionaries that overflow": {"dictionary_pagesize_limit": 2, "compression": "gzip", **small_pages},
        "delta": {"use_dictionary": False, "column_encoding": delta, "compression": "brotli", **small_pages},
        "split": {"use_dictionary": False, "column_encoding": split, "compression": "lz4"},
        "small decimals": {"store_decimal_as_integer": True, "compression": "none", "write_page_index": True},
    }.items():
        yield name, lambda path, options=options: pq.write_table(table, path, **options)
    yield "no stored schema", lambda path: pq.write_table(table, path, store_schema=False)


def by_polars():
    frame = pl.from_arrow(pa.table(rich_columns()))
    frame = frame.with_columns(level=pl.col("category").cast(pl.String).cast(pl.Enum(["c", "unused", "a", "b"])))
    yield "default", frame.write_parquet
    yield "lz4", lambda path: frame.write_parquet(path, compression="lz4", row_group_size=250, data_page_size=256)


def by_duckdb():
    duckdb.register("given", pa.table(rich_columns()))
    query = """select * replace (to_days(abs(int8::int)) as duration), md5(text)::uuid as uuid, to_json(struct) as json,
        map([1, 2], [text, 'x']) as map, category::enum('a', 'b', 'c') as enum, '12:30:00'::time as clock,
        '12:30:00+02'::timetz as zoned_clock, ('POINT(1 ' || int8 || ')')::geometry as place, int8::variant as variant
        from given"""
    for name, options in {"default": "", "version 2": ", parquet_version v2, compression zstd"}.items():
        yield name, lambda path, options=options: duckdb.sql(f"copy ({query}) to '{path}' (format parquet{options})")


def by_fastparquet():
    columns = flat_columns()
    nullable = {
        pa.type_for_alias(name): pd.api.types.pandas_dtype(name.title().replace("Ui", "UI")) for name in INTEGERS
    }
    frame = pa.table(columns).to_pandas(
        date_as_object=False, types_mapper={**nullable, pa.bool_(): pd.BooleanDtype()}.get
    )
    frame["category"] = drawn(["b", "a", "c"]).dictionary_encode().to_pandas()
    frame["objects"] = [{"a": n} for n in range(ROWS)]
    yield "default", lambda path: fastparquet.write(str(path), frame)
    yield "gzip", lambda path: fastparquet.write(str(path), frame, compression="gzip", row_group_offsets=250)


def plain(kind):
    """The type, whatever its layout in memory."""
    if pa.types.is_dictionary(kind):
        return "category", kind.ordered, plain(kind.value_type)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return "list", plain(kind.value_type)
    if pa.types.is_struct(kind):
        return [(field.name, plain(field.type)) for field in kind]
    if pa.types.is_map(kind):
        return "map", plain(kind.key_type), plain(kind.item_type)
    return str(kind).replace("large_", "").replace("_view", "")


def categories(column):
    return column.combine_chunks().dictionary.to_pylist()


def differences(source, out):
    want, got = pq.read_table(source).drop(FEATURE), pq.read_table(out)
    got.validate(full=True)
    for name in want.column_names:
        if plain(got[name].type) != plain(want[name].type):
            yield f"{name} is {got[name].type}, not {want[name].type}"
        elif repr(got[name].to_pylist()) != repr(want[name].to_pylist()):
            yield f"{name} has other values"
        elif getattr(want[name].type, "ordered", False) and categories(got[name]) != categories(want[name]):
            yield f"{name} has the order {categories(got[name])}"
    # DuckDB goes by Parquet's own types, and not by the stored Arrow schema.
    types = [dict(row[:2] for row in duckdb.sql(f"describe from '{path}'").fetchall()) for path in (source, out)]
    for name in want.column_names:
        if types[0][name] != types[1][name]:
            yield f"to DuckDB, {name} is {types[1][name]}, not {types[0][name]}"


def missed_rows(out):
    whole = pq.read_table(out)
    assert pq.ParquetFile(out).num_row_groups > 5
    for name, column in zip(whole.column_names, whole.columns, strict=True):
        nulls = duckdb.sql(f"""select count(*) from '{out}' where "{name}" is null""").fetchall()[0][0]
        if nulls != column.null_count and name != "variant":
            yield f"DuckDB finds {nulls} nulls in {name}"
        if (
            pa.types.is_nested(column.type)
            or isinstance(column.type, pa.BaseExtensionType)
            or name in ("nothing", "half")
        ):
            continue
        for value in pc.unique(column.drop_null())[:8]:
            value = value.value if pa.types.is_dictionary(column.type) else value  # noqa: PLW2901
            for test in [pc.field(name) == value, pc.field(name) > value, pc.field(name) < value]:
                if pq.read_table(out, columns=[name], filters=test).num_rows != whole.filter(test).num_rows:
                    yield f"the filter {str(test)[:60]} misses rows"
    # DuckDB makes a filter of the values that a join looks for.
    duckdb.sql(f"create or replace table whole as from '{out}'")
    for name, kind, *_ in duckdb.sql("describe whole").fetchall():
        for pick in [] if kind.startswith(("GEOMETRY", "VARIANT")) else ["min", "max"]:
            count = f"""select count(*) from {{}} where "{name}" = (select {pick}("{name}") from whole)"""
            if duckdb.sql(count.format(f"'{out}'")).fetchall() != duckdb.sql(count.format("whole")).fetchall():
                yield f"DuckDB misses the {pick} of {name}"


wrong = []
for writer in [by_pyarrow, by_polars, by_duckdb, by_fastparquet]:
    for number, (label, write) in enumerate(writer()):
        source, out = folder / "in.parquet", folder / "out.parquet"
        write(source)
        worker("score", source, "--model", folder / "m.json", "--max-batch-size", 16, "-o", out)
        faults = [*differences(source, out), *(missed_rows(out) if number == 0 else [])]
        wrong += [f"{writer.__name__}, {label}: {fault}" for fault in faults]
        print(writer.__name__, label, pq.ParquetFile(source).metadata.num_columns, "leaves")
assert not wrong, "\n".join(wrong)

# INT96 has the zone that pandas has noted. It keeps nanoseconds if it has any, which may show only late.
moments = pd.Series(pd.date_range("2020-01-01", periods=ROWS, freq="s", tz="UTC", unit="ns"))
for unit, late in [("us", 1000), ("ns", 1)]:
    moments[ROWS - 1] += pd.Timedelta(late, "ns")
    fastparquet.write(str(source), pd.DataFrame({FEATURE: 1.0, "at": moments}), times="int96", row_group_offsets=250)
    worker("score", source, "--model", folder / "m.json", "-o", out)
    assert pq.read_table(out)["at"].equals(pa.chunked_array([pa.array(moments).cast(pa.timestamp(unit, "UTC"))]))

# DuckDB takes 33 bits for the differences of these, which pyarrow refuses.
numbers = "hash(i) % 4294967296 as wide, wide::uinteger as unsigned, (wide::bigint - 2147483648)::int as signed"
duckdb.sql(f"copy (select {numbers}, 1.0 as {FEATURE} from range(300) t(i)) to '{source}' (parquet_version v2)")
worker("score", source, "--model", folder / "m.json", "-o", out)
before, after = (duckdb.sql(f"select wide, unsigned, signed from '{path}'").fetchall() for path in (source, out))
assert before == after
