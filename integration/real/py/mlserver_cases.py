import json
import tempfile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from common import exchange, from_stream, to_stream, worker
from servers import refusal, run_case, score

NULLABLE = pa.table(
    {
        "id": [1, 2, 3, 4],
        "tools": [None, ["a", "b"], [], [None]],
        "text": [None, "null", "", 'é"\n'],
        "flag": [None, True, False, True],
        "amount": [None, 1.5, 0.0, float("inf")],
    }
)
SEEN = [
    {"tools": "None", "text": "None", "flag": "None", "amount": "nan"},
    {"tools": "['a', 'b']", "text": "'null'", "flag": "True", "amount": "1.5"},
    {"tools": "[]", "text": "''", "flag": "False", "amount": "0.0"},
    {"tools": "[None]", "text": repr('é"\n'), "flag": "True", "amount": "inf"},
]


def want_nulls(ref):
    for size in [1, 64]:
        result = score(pa.concat_tables([NULLABLE] * 32), ref, "--keep", "id", "--max-batch-size", size)
        assert [json.loads(saw) for saw in result["saw"].to_pylist()] == SEEN * 32, result["saw"][:4]
        assert max(result["rows"].to_pylist()) == size


def nulls(server):
    for ref in server.refs("reporter").values():
        want_nulls(ref)


def nulls_before_pd_json(server):
    refs = server.refs("reporter")
    want_nulls(refs["REST"])
    assert "use its REST address, or MLServer 1.7" in refusal(NULLABLE, refs["gRPC"], "--keep", "id")
    errors = score(NULLABLE, refs["gRPC"], "--features", "text,amount", ok=(3,))["_error"].to_pylist()
    assert "cannot be sent None" in errors[0] and errors[1:] == [None] * 3, errors


def trained(server):
    expected = json.loads((server.folder / "expected.json").read_text())
    rows = expected["rows"]
    visits = pa.array(rows["visits"]).cast(pa.int32())
    table = pa.table({"city": rows["city"], "id": range(300), "visits": visits, "amount": rows["amount"]})
    for size in [1, 64]:
        for ref in server.refs("sklearn").values():
            result = score(table, ref, "--keep", "id", "--outputs", "predict_proba", "--max-batch-size", size)
            np.testing.assert_allclose(result["predict_proba"].to_pylist(), expected["sklearn"], rtol=0, atol=1e-12)
        for ref in server.refs("xgboost").values():
            for content_type in ["pd", "np"]:
                flags = ["--features", "amount,visits", "--content-type", content_type, "--max-batch-size", size]
                np.testing.assert_array_equal(score(table, ref, *flags)["predict"], expected["xgboost"])


def mistakes(server):
    for ref in server.refs("returns_none").values():
        message = refusal(NULLABLE, ref, "--keep", "id", "--give-up-after", "1s")
        assert "the fault is in the model's reply, not in the row" in message, message
    for ref in server.refs("nobody").values():
        assert 'has no model "nobody"' in refusal(NULLABLE, ref, "--keep", "id")
    for ref in server.refs("reporter").values():
        assert "--features" in refusal(NULLABLE, ref)
    for ref in server.refs("sklearn").values():
        table = pa.table({"amount": [1.0], "visits": [1], "city": ["Oslo"]})
        assert "--outputs" in refusal(table, ref, "--features", "amount,visits,city", "--outputs", "nothing")


def large(server):
    """These rows add up to more than gRPC's 4 MiB."""
    table = pa.table({"x": np.arange(40.0), "text": ["a" * 300_000] * 40})
    result = score(table, server.refs("doubler")["gRPC"], "--features", "x,text", "--max-batch-bytes", "16MiB")
    assert result["y"].to_pylist() == list(range(0, 80, 2))


def poison(_, url):
    """The first row that the worker ever sees is bad, then one in the middle, then the last."""
    before = None
    for at in [0, 100, 255]:
        x = np.arange(256.0)
        x[at] = -1
        ((data,),) = exchange(url, "doubler", [to_stream(pa.table({"x": x}))])
        result = from_stream(data).to_pydict()
        assert [row for row, error in enumerate(result["_error"]) if error] == [at], result["_error"]
        assert "x is negative" in result["_error"][at]
        assert result["y"] == [None if value < 0 else 2 * value for value in x]
        ((data,),) = exchange(url, "doubler", [to_stream(pa.table({"x": [1.0]}))])
        calls = from_stream(data)["calls"][0].as_py()
        if before is None:
            # The first batch and its failed half come before the first answer.
            before = min(filter(None, result["calls"])) - 3
        extra, before = calls - before - 2, calls
        print(f"a bad row at {at} cost {extra} extra calls")
        assert extra <= 25


def replies(server):
    """What a model really takes and answers decides, and not what is declared."""
    want, gaps = json.loads((server.folder / "gaps.json").read_text()), server.folder / "gaps.csv"
    with tempfile.TemporaryDirectory() as folder:
        by_pandas, out = f"{folder}/in.parquet", f"{folder}/out.parquet"
        pd.read_csv(gaps).to_parquet(by_pandas)
        for protocol in ["gRPC", "REST"]:
            for source in [gaps, by_pandas]:
                worker("score", source, "--model", server.refs("signed")[protocol], "-o", out)
                assert np.allclose(pd.read_parquet(out)["output-0"], want["signed"])
            for size in [1, 2, 3]:
                ref = server.refs("labels")[protocol]
                worker("score", gaps, "--model", ref, "--features", "n,k", "--max-batch-size", size, "-o", out)
                assert pq.read_table(out)["y"].to_pylist() == want["labels"]
            xs = [-1.0] * 200 + [2.5, -1.0]
            flags = ["--features", "x", "--max-batch-size", 8, "--concurrency", 1]
            assert score(pa.table({"x": xs}), server.refs("clipper")[protocol], *flags)["y"].to_pylist()[-3:] == [
                0,
                2.5,
                0,
            ]


def parameters(server):
    for ref in server.refs("scaler").values():
        result = score(pa.table({"x": [1.5, 2.0]}), ref, "--features", "x", "--param", "scale=3")
        assert result["x"].to_pylist() == [4.5, 6.0]


run_case(globals())
