"""Starts KServe, and scores through it. It must run in a network namespace of its own."""

import fcntl
import json
import socket
import struct
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from common import worker
from servers import Server, refusal, score

python, models, folder = sys.argv[1], sys.argv[2], Path(sys.argv[3])
server = Server(["127.0.0.1:8080", "127.0.0.1:8081", folder])


def start_loopback():
    assert [name for _, name in socket.if_nameindex() if name.startswith(("e", "w"))] == []
    set_flags, up = 0x8914, 1
    fcntl.ioctl(socket.socket(), set_flags, struct.pack("16sH14x", b"lo", up))


def await_models(process):
    for _ in range(1200):
        assert process.poll() is None, (folder / "log").read_text()
        try:
            socket.create_connection(("127.0.0.1", 8081)).close()
            return urllib.request.urlopen(f"http://{server.http}/v2/models/reporter/ready")
        except OSError:
            time.sleep(0.1)
    raise TimeoutError


def check(protocol):
    want, out = np.load(folder / "want.npz"), folder / "out.parquet"
    for name, flags in [
        ("mixed", ["--features", "a,n,city,flag"]),
        ("array", ["--features", "a,n"]),
        ("array", ["--features", "a,n", "--content-type", "np"]),
    ]:
        worker("score", folder / "rows.csv", "--model", server.refs(name)[protocol], "-o", out, *flags)
        assert np.allclose(pd.read_parquet(out)["output-0"], want[name]), (protocol, name, flags)

    ref = server.refs("reporter")[protocol]
    table = pa.table({"x": [None, -np.inf], "n": [2**62, 1], "s": ['"é"', ""], "b": [True, False]})
    flags = ["--features", "x,n,s,b", "--nulls", "n=reject", "--text-outputs", "output-0"]
    saw = [json.loads(row) for row in score(table, ref, *flags)["output-0"].to_pylist()]
    assert saw == [["nan", str(2**62), "'\"é\"'", "True"], ["-inf", "1", "''", "False"]], saw

    # What KServe cannot carry is refused.
    result = score(pa.table({"s": ["a", None]}), ref, "--features", "s", ok=(3,))
    assert "KServe cannot be sent None" in result["_error"][1].as_py() and result["output-0"][0].is_valid
    assert "--content-type np" in refusal(pa.table({"v": [[1.0, 2.0]]}), ref, "--features", "v")
    assert "type: text" in refusal(pa.table({"t": pa.array([1], pa.timestamp("s"))}), ref, "--features", "t")
    # Given a frame, a vectorizer scores the name of its column.
    cities = pa.table({"city": ["Oslo", "Bern", "Oslo"]})
    assert "rows cannot be told apart" in refusal(cities, server.refs("text")[protocol], "--features", "city")


random = np.random.default_rng(1)
rows = {"a": random.normal(size=200), "n": random.integers(0, 9, 200), "city": random.choice(["Oslo", "Zürich"], 200)}
pd.DataFrame(rows).assign(a=lambda f: f.a.mask(f.n < 2), flag=lambda f: f.n > 4).to_csv(
    folder / "rows.csv", index=False
)
start_loopback()
with open(folder / "log", "w") as log:
    kserve = subprocess.Popen([python, models, folder], stdout=log, stderr=log)
try:
    await_models(kserve)
    check("REST")
    check("gRPC")
finally:
    kserve.kill()
