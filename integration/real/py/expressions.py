"""Draws expressions and rows, and compares each value with DuckDB's. Usage: FORMAT SEED RUNS FOLDER"""

import csv
import json
import math
import sys
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from random import Random

import duckdb
import pyarrow as pa
from common import from_stream, to_stream, worker

FORMAT, SEED, RUNS, FOLDER = sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), Path(sys.argv[4])
IS_ARROW = FORMAT == "arrows"
random = Random(SEED)

INTEGERS = [0, 1, -1, 2, 3, -7, 10, 255, 2**31, 2**53 + 1, 2**63 - 1, -(2**63), 3037000500]
DOUBLES = [0.0, -0.0, 0.5, 1.5, 2.5, -2.5, 0.1, 1 / 3, 1e-7, 1234.5678, 1e15, 1e16, 9.3e18, 1e300, -1e300, 5e-324]
TEXTS = [
    "a",
    "abc",
    "ABC",
    " pad ",
    "a%c",
    "a_c",
    "it's",
    'q"q',
    "x,y",
    "Straße",
    "İı",
    "日本語",
    "e\u0301",
    "😀x",
    "\u00a0n",
]
TIMES = [
    "1969-12-31T23:59:59.5",
    "1970-01-01",
    "2024-02-29T12:00",
    "2026-03-29T01:30",
    "2026-10-25T00:30",
    "2026-12-31T23:59",
]
# A cell has no quotes that would tell the last two from a number and a boolean.
DIGITS = ["12", "-3", "1e3", "x"] + ([] if FORMAT == "csv" else ["2.5", "true"])
if IS_ARROW:
    # JSON has no such numbers, and CSV no empty text.
    DOUBLES += [math.nan, math.inf, -math.inf]
    TEXTS += [""]


def some_time():
    shift = timedelta(microseconds=random.choice([0, 0, random.randrange(10**13)]))
    return datetime.fromisoformat(random.choice(TIMES)).replace(tzinfo=UTC) + shift


COLUMNS = {
    "i": (pa.int64(), lambda: random.choice(INTEGERS)),
    "n": (pa.int64(), lambda: random.randint(-4, 6)),
    # DuckDB does not compute what is beside a constant NULL.
    "z": (pa.int64(), lambda: None),
    "x": (pa.float64(), lambda: random.choice(DOUBLES)),
    "y": (pa.float64(), lambda: round(random.uniform(-50, 50), random.choice([0, 1, 2, 9]))),
    "s": (pa.string(), lambda: random.choice(TEXTS)),
    "u": (pa.string(), lambda: random.choice(TEXTS) + random.choice(TEXTS)),
    "digits": (pa.string(), lambda: random.choice(DIGITS)),
    "b": (pa.bool_(), lambda: random.random() < 0.5),
    "t": (pa.timestamp("us", "UTC"), some_time),
    "w": (pa.timestamp("us", "UTC"), some_time),
    "l": (pa.list_(pa.float64()), lambda: [random.choice([0.5, 2.0, None]) for _ in range(random.randrange(4))]),
}


def whole(name):
    """Without a CAST, arithmetic asks a number of a cell or a JSON value, and not an integer."""
    return name if IS_ARROW else f"CAST({name} AS BIGINT)"


# A capital letter stands for an expression of a type: Integer, Double, Text, Boolean or Moment.
LEAVES = {
    "I": [whole("i"), whole("n"), whole("n"), "2::BIGINT", "CAST(-3 AS BIGINT)", whole("z")],
    "D": ["x", "y", "y", "1.5e0", "-2e0", "l[1]", "l[-1]", "l[n + 1]"],
    "T": ["s", "u", "'abc'", "'it''s'", "'日本'"],
    "B": ["b", "true", "false", f"({whole('z')} = 1)"],
    "M": ["t", "w", "TIMESTAMPTZ '2025-06-01 12:00:00+02'"],
}
SAFE = {
    "I": "length({T}); year({M}); month({M}); day({M}); dayofweek({M}); hour({M}); CAST({B} AS BIGINT); "
    "hour({M} AT TIME ZONE 'Europe/Oslo'); day({M} AT TIME ZONE 'America/New_York'); date_diff('day', {M}, {M}); "
    "date_diff('hour', {M}, {M}); date_diff('second', {M}, {M}); date_diff('month', {M}, {M}); "
    "date_diff('year', {M}, {M}); date_diff('week', {M}, {M})",
    "D": "({D} + {D}); ({D} - {D} * {D}); ({D} / {D}); ({I} / {I}); ({I} * 1e0); (- {D} + 1e0); abs({D}); round({D}); "
    "round({D}, 2); round({D}, -1); floor({D}); ceil({D}); ({D} % {D}); CAST({I} AS DOUBLE); epoch({M})",
    "T": "({T} || {T}); ({T} || {I}); lower({T}); upper({T}); trim({T}); substring({T}, {n}); "
    "substring({T}, {n}, {n}); CAST({I} AS VARCHAR); CAST(({D} + 0e0) AS VARCHAR); CAST(NOT {B} AS VARCHAR)",
    "B": "(NOT {B}); ({I} < {I}); ({I} = {I}); ({D} <= {D}); ({D} <> {I}); ({D} > {D} + 1e0); ({T} < {T}); "
    "({M} >= {M}); ({M} < '2026-01-01'); ({D} IS NULL); ({T} IS NOT NULL); ({T} LIKE 'a%'); ({T} LIKE '%_c'); "
    "({T} = {T}); ({T} NOT LIKE {T}); ({B} = (NOT {B}))",
    "M": "",
}
# Volley fails a row only if its value depends on the error. So no argument of these has one.
LAZY = "({B} AND {B}); ({B} OR {B} AND NOT {B}); ({I} IN ({I}, {I}, 2)); "
LAZY += "({T} NOT IN ({T}, 'a')); ({D} BETWEEN 0e0 AND {D})"
RISKY = {
    "I": "({I} + {I}); ({I} - {I}); ({I} * {I}); ({I} // {I}); ({I} % {I}); abs({I}); (- {I}); "
    "CAST({D} + 0e0 AS BIGINT); CAST(digits AS BIGINT); CAST(CAST({I} AS INTEGER) AS BIGINT)",
    "D": "CAST(digits AS DOUBLE)",
}
# The last digit of these depends on the library, so nothing is computed from them.
INEXACT = "ln({D}); log10({D}); exp({D}); sqrt({D}); pow({D}, {D})"
CHOOSING = "coalesce({X}, {X}); nullif({X}, {X}); least({X}, {X}); greatest({X}, {X}, {X}); "
CHOOSING += "CASE WHEN {B} THEN {X} ELSE {X} END; CASE WHEN {B} THEN {X} WHEN {B} THEN {X} WHEN {B} THEN {X} END; "
CHOOSING += "CASE {n} WHEN 1 THEN {X} WHEN 2 THEN {X} ELSE {X} END"


def fill(form, depth, may_fail):
    parts = form.split("{")
    return parts[0] + "".join(draw(part[0], depth - 1, may_fail) + part[2:] for part in parts[1:])


def draw(kind, depth, may_fail):
    if kind == "n":
        return whole("n")
    if depth <= 0 or random.random() < 0.1:
        return random.choice(LEAVES[kind])
    if kind == "B" and random.random() < 0.3:
        return fill(random.choice(LAZY.split("; ")), depth, False)
    forms = [SAFE[kind], CHOOSING.replace("X", kind), RISKY.get(kind, "") if may_fail else ""]
    return fill(random.choice([form for some in forms if some for form in some.split("; ")]), depth, may_fail)


def draw_root():
    kind = random.choice("IIDDTTBBME")
    if kind == "E":
        return fill(random.choice(INEXACT.split("; ")), 2, True)
    # A value that is only passed on has no use that asks for its type.
    asking = {"D": "{} * 1e0", "B": "NOT {}", "M": "CAST({} AS TIMESTAMPTZ)", "T": "{} || ''"}.get(kind, "{}")
    return asking.format(draw(kind, random.randint(1, 3), True))


def write(table, path):
    rows = table.to_pylist()
    if IS_ARROW:
        path.write_bytes(to_stream(table))
    elif FORMAT == "jsonl":
        path.write_text("".join(json.dumps(row, default=datetime.isoformat) + "\n" for row in rows))
    else:
        with path.open("w", newline="") as file:
            writer = csv.DictWriter(file, table.column_names)
            writer.writeheader()
            writer.writerows({**row, "l": None if row["l"] is None else json.dumps(row["l"])} for row in rows)


def are_equal(own, theirs):
    if isinstance(theirs, float) and own is not None:
        return own == theirs or math.isnan(own) and math.isnan(theirs) or math.isclose(own, theirs, rel_tol=1e-14)
    return own == theirs and isinstance(own, bool | date) == isinstance(theirs, bool | date)


def oracle(db, expression, row):
    try:
        return db.sql(f"SELECT {expression} FROM row_{row}").to_arrow_table()[0][0].as_py(), False
    except (duckdb.OutOfRangeException, duckdb.ConversionException, duckdb.InvalidInputException):
        return None, True


def values_of(db, expression, rows):
    """Each value, and whether it is an error."""
    try:
        return [(value, False) for value in db.sql(f"SELECT {expression} FROM rows").to_arrow_table()[0].to_pylist()]
    except (duckdb.OutOfRangeException, duckdb.ConversionException, duckdb.InvalidInputException):
        return [oracle(db, expression, row) for row in range(rows)]


def main():
    rows = 40
    columns = {
        name: pa.array([None if random.random() < 0.12 else value() for _ in range(rows)], kind)
        for name, (kind, value) in COLUMNS.items()
    }
    table = pa.table({"id": range(rows), **columns})
    source, target = FOLDER / f"in.{FORMAT}", FOLDER / "out.arrows"
    write(table, source)
    db = duckdb.connect()
    db.sql("SET TimeZone = 'UTC'; SET threads = 1; PRAGMA disable_optimizer")
    db.register("given", table)
    db.sql("CREATE TABLE rows AS FROM given")
    for row in range(rows):
        db.sql(f"CREATE TABLE row_{row} AS FROM rows WHERE id = {row}")

    compared, failures, wrong = 0, 0, []
    for _ in range(RUNS):
        roots = [draw_root() for _ in range(8)]
        select = ", ".join(f"{root} AS c{i}" for i, root in enumerate(roots))
        worker("score", source, "--model", "none", "--select", select, "--max-failed", "100%", "-o", target)
        result = from_stream(target.read_bytes())
        expected = [values_of(db, root, rows) for root in roots]
        for row, error in enumerate(result["_error"].to_pylist()):
            failing = [root for root, values in zip(roots, expected, strict=True) if values[row][1]]
            failures += bool(failing)
            if bool(failing) != bool(error):
                nulls = [root for i, root in enumerate(roots) if not result[f"c{i}"][row].is_valid]
                wrong.append(f"{error}, where DuckDB fails {failing}; null are {nulls}")
            for i, root in enumerate(roots):
                own, theirs = result[f"c{i}"][row].as_py(), expected[i][row][0]
                compared += 1
                if not are_equal(own, theirs):
                    wrong.append(f"{root} is {own!r}, not {theirs!r}, for {table.slice(row, 1).to_pylist()}")
    assert not wrong, f"{len(wrong)} differ:\n" + "\n".join(sorted(wrong, key=len)[:: max(1, len(wrong) // 10)])
    assert failures > 0
    print(f"{compared} values of {8 * RUNS} expressions equal DuckDB's; {failures} rows fail in both")


main()
