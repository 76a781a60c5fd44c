import asyncio
import json
import shutil

import nats
import numpy as np
import pyarrow as pa
from common import from_stream, to_stream
from servers import refusal, run_case, score

random = np.random.default_rng(1)
POINTS = random.integers(0, 100, (200, 3)).astype(np.float32)
SUMS = POINTS.sum(axis=1).tolist()


def batched(server):
    for ref in server.refs("batched").values():
        result = score(pa.table({"x": POINTS.tolist()}), ref)
        assert result["y"].to_pylist() == SUMS and max(result["rows"].to_pylist()) == 32
        columns = pa.table({"c": POINTS[:, 2], "a": POINTS[:, 0], "b": POINTS[:, 1]})
        result = score(columns, ref, "--features", "a,b,c", "--outputs", "y", "--rename", "y=sum")
        assert result.column_names == ["sum", "_error"] and result["sum"].to_pylist() == SUMS
        assert "at most 32 rows" in refusal(columns, ref, "--max-batch-size", 33)
        bad = score(pa.table({"x": [*POINTS.tolist(), [-1.0, 0, 0]]}), ref, ok=(3,))
        assert bad["y"].to_pylist() == [*SUMS, None] and "x is negative" in bad["_error"][-1].as_py()
    for ref in server.refs("ensemble").values():
        assert score(pa.table({"point": POINTS.tolist()}), ref)["sum"].to_pylist() == SUMS
    for ref in server.refs("nobody").values():
        assert 'has no model "nobody"' in refusal(pa.table({"x": [1]}), ref)
    # Nothing listens on port 1.
    ref = f"grpc://127.0.0.1:1,{server.grpc}/batched/1"
    assert score(pa.table({"x": POINTS.tolist()}), ref)["y"].to_pylist() == SUMS


def settings(server):
    table = pa.table({"value": [1.0] * 20})
    config = "features: value\ninputs: {scale: {constant: 0.5}, mode: {constant: fast}}"
    params = [
        "--param",
        "n=3",
        "--param",
        "on=true",
        "--param",
        "t=0.25",
        "--param",
        "tag=a,b",
        "--param",
        "priority=1",
    ]
    for ref in server.refs("tuned").values():
        for saw in score(table, ref, *params, "--text-outputs", "saw", config=config)["saw"].to_pylist():
            parameters, constants = saw.split("} ")
            # Triton takes the priority for itself.
            assert json.loads(parameters + "}") == {"n": 3, "on": True, "t": 0.25, "tag": "a,b"}, saw
            assert constants == "[0.5, 0.5] [b'fast']"


def unbatched(server):
    table = pa.table({"x": POINTS.tolist()})
    for ref in server.refs("single").values():
        result = score(table, ref)
        assert result["y"].to_pylist() == SUMS and set(result["axes"].to_pylist()) == {1}
    for ref in server.refs("rows").values():
        result = score(table, ref, "--row-axis", "--max-batch-size", 50)
        assert result["y"].to_pylist() == SUMS and max(result["rows"].to_pylist()) == 50


def datatypes(server):
    columns = {"bool": pa.array([True, False, True]), "string": pa.array(["", "é\0", "null"])}
    for name in "int8 int16 int32 int64 uint8 uint16 uint32 uint64".split():
        columns[name] = pa.array(np.array([np.iinfo(name).min, 1, np.iinfo(name).max], name))
    for bits in [16, 32, 64]:
        columns[f"fp{bits}"] = pa.array(np.array([0.1, -np.inf, np.finfo(f"float{bits}").max], f"float{bits}"))
    columns["bf16"] = pa.array([1.5, -(2.0**100), 0.0], pa.float32())
    for ref in server.refs("echo").values():
        result = score(pa.table(columns), ref, "--text-outputs", "string_out")
        for name, column in columns.items():
            assert result[f"{name}_out"].to_pylist() == column.to_pylist(), (ref, name, result[f"{name}_out"])


def lengths(server):
    rows = [random.integers(1, 99, random.integers(1, 40)).tolist() for _ in range(300)]
    padded = "inputs: {ids: {pad: 7, mask: mask, trim: [doubled]}}"
    for ref in server.refs("ragged").values():
        for config in [None, padded]:
            result = score(pa.table({"ids": rows}), ref, config=config)
            assert result["total"].to_pylist() == [sum(row) for row in rows]
            assert result["doubled"].to_pylist() == [[2 * value for value in row] for row in rows]
            assert 1 < max(result["rows"].to_pylist()) <= 16


def decoupled(server):
    counts, refs = random.integers(0, 4, 100).tolist(), server.refs("decoupled")
    table = pa.table({"id": range(100), "n": counts})
    result = score(table, refs["gRPC"])
    want = [(row, 100 * n + i) for row, n in enumerate(counts) for i in range(n)]
    assert list(zip(result["id"].to_pylist(), result["y"].to_pylist(), strict=True)) == want
    assert "grpc://" in refusal(table, refs["REST"])


def rollout(server, url):
    """Messages of several batches each keep coming while version 2 replaces version 1."""
    x = np.arange(1.0, 101)

    async def run():
        async with await nats.connect(url) as connection:
            js = connection.jetstream()
            # The server would drop a nameless consumer while pyarrow imports pandas on a busy machine.
            results = await js.subscribe("volley.rollout.out", durable="reader")
            versions = []
            for _ in range(8):
                await js.publish("volley.rollout.in", to_stream(pa.table({"x": x})))
            while versions[-20:] != [2] * 20:
                message = await results.next_msg(timeout=60)
                await message.ack()
                versions.append(int(message.headers["Volley-Model-Version"]))
                assert from_stream(message.data)["y"].to_pylist() == (x * versions[-1]).tolist()
                await js.publish("volley.rollout.in", to_stream(pa.table({"x": x})))
                if len(versions) == 10:
                    staged = shutil.copytree(server.folder / "rollout/1", server.folder.parent / "staged")
                    staged.rename(server.folder / "rollout/2")
            assert versions[0] == 1
            print(versions.count(1), "results from version 1 and", versions.count(2), "from version 2")

    asyncio.run(run())


run_case(globals())
