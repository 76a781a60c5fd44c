"""`model FOLDER` writes a model of one feature. `streams DATA URL` sends every sample stream.

`featured DATA FOLDER` writes the small samples with that feature added.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import xgboost
from common import exchange, from_stream

FEATURE = "volley_x"


def with_feature(data, compression=None):
    reader, sink = pa.ipc.open_stream(data), pa.BufferOutputStream()
    schema = reader.schema.append(pa.field(FEATURE, pa.float32()))
    with pa.ipc.new_stream(sink, schema, options=pa.ipc.IpcWriteOptions(compression=compression)) as writer:
        for batch in reader:
            writer.write_batch(batch.append_column(FEATURE, pa.array(np.ones(batch.num_rows, "float32"))))
    return sink.getvalue().to_pybytes()


def equal(a, b):
    """Table.equals, except that NaN equals NaN."""
    return a.schema.equals(b.schema) and (a.equals(b) or repr(a.to_pydict()) == repr(b.to_pydict()))


def sample_streams(data):
    return sorted([*data.glob("arrow-ordinary/*.arrows"), *data.glob("arrow-public/**/*.stream")])


def check_streams(data, url):
    paths = sample_streams(data)
    untouched = [path.read_bytes() for path in paths]
    # As they are, the streams lack the feature, so their rows fail but are still kept.
    for payloads, failed in [(untouched, True), ([with_feature(stream) for stream in untouched], False)]:
        for path, stream, results in zip(paths, untouched, exchange(url, "m", payloads), strict=True):
            assert len(results) == 1, path
            want, got = from_stream(stream), from_stream(results[0])
            assert equal(got.select(range(want.num_columns)), want), path
            assert got["_error"].null_count == (0 if failed else want.num_rows), path
    print(len(paths), "streams passed through with equal values and types; none was refused")


if __name__ == "__main__":
    if sys.argv[1] == "model":
        training = xgboost.DMatrix(np.array([[0.0], [1.0]]), label=[0, 1], feature_names=[FEATURE])
        xgboost.train({"nthread": 1}, training, 2).save_model(Path(sys.argv[2]) / "m.json")
    elif sys.argv[1] == "featured":
        for i, path in enumerate(p for p in sample_streams(Path(sys.argv[2])) if p.stat().st_size < 50_000):
            Path(sys.argv[3], str(i)).write_bytes(with_feature(path.read_bytes(), [None, None, "lz4", "zstd"][i % 4]))
    else:
        check_streams(Path(sys.argv[2]), sys.argv[3])
