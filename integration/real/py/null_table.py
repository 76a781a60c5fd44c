"""Sends each Arrow type through each server, and compares what arrived with the table in the docs.

With UPDATE=1 in the environment, it rewrites that table.
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from pathlib import Path

import numpy as np
import pyarrow as pa
from common import worker
from servers import Server, score

MOMENT = datetime(2026, 1, 31, 8, 30)
# Each type, a value of it, and the Triton type that it fits, if any.
CASES = [
    (pa.bool_(), True, "bool"),
    *[(getattr(pa, name)(), 7, name) for name in "int8 int16 int32 int64 uint8 uint16 uint32 uint64".split()],
    (pa.float16(), np.float16(1.5), "fp16"),
    (pa.float32(), 1.5, "fp32"),
    (pa.float64(), 1.5, "fp64"),
    (pa.decimal128(5, 2), Decimal("1.25"), "fp64"),
    *[(kind, "é", "string") for kind in [pa.string(), pa.large_string(), pa.string_view()]],
    (pa.dictionary(pa.int8(), pa.string()), "é", "string"),
    *[(kind, b"\xff", "string") for kind in [pa.binary(), pa.large_binary(), pa.binary_view(), pa.binary(1)]],
    (pa.date32(), date(2026, 1, 31), None),
    (pa.timestamp("us"), MOMENT, None),
    (pa.timestamp("ms", "Europe/Oslo"), MOMENT.replace(tzinfo=UTC), None),
    (pa.time64("us"), time(8, 30), None),
    (pa.duration("s"), timedelta(seconds=90), None),
    *[(kind(pa.float32()), [1.5, None], "fp32") for kind in [pa.list_, pa.large_list, pa.list_view]],
    (pa.list_(pa.int64(), 2), [1, 2], "int64"),
    (pa.list_(pa.string()), ["a", "b"], "string"),
    (pa.struct({"a": pa.int64(), "b": pa.string()}), {"a": 1, "b": None}, None),
    (pa.map_(pa.string(), pa.int64()), [("a", 1)], None),
]


def outcome(ref, kind, value, tensor):
    """What the model saw of the value and of a null, which must not depend on the other rows."""
    seen = {False: set(), True: set()}
    for values in [[value, value], [value, None], [None, None]]:
        table = pa.table({"id": [1, 2], tensor or "x": pa.array(values, kind)})
        result = score(table, ref, "--keep", "id", "--text-outputs", "saw", "--log-level", "error", ok=(0, 3))
        for sent, row in zip(values, result.to_pylist(), strict=True):
            if row["_error"]:
                assert sent is None and f'"{tensor or "x"}"' in row["_error"], row
                seen[True].add("row fails")
            else:
                seen[sent is None].add(f"`{row['saw'] if tensor else json.loads(row['saw'])['x']}`")
    assert len(seen[False]) == len(seen[True]) == 1, (kind, seen)
    return [seen[False].pop(), seen[True].pop()]


def line(case):
    kind, value, tensor = case
    cells = [f"`{kind}`"]
    for server, name in [(mlserver, None), (triton, tensor)]:
        if server is triton and not tensor:
            cells += ["no such tensor", ""]
            continue
        grpc, rest = (outcome(ref, kind, value, name) for ref in server.refs("reporter").values())
        assert grpc == rest, (kind, grpc, rest)
        cells += grpc
    return f"| {' | '.join(cells)} |\n"


mlserver, triton = Server(sys.argv[1:4]), Server(sys.argv[4:7])
worker("check", "--model", triton.refs("reporter")["gRPC"])
with ThreadPoolExecutor(3) as pool:
    lines = "".join(pool.map(line, CASES))
page = Path(__file__).parents[3] / "docs" / "type-table.md"
head, rule, body = page.read_text().partition("|---|---|---|---|---|\n")
if os.environ.get("UPDATE"):
    page.write_text(head + rule + lines)
else:
    assert body == lines, lines
