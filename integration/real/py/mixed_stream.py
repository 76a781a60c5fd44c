import sys

import numpy as np
import penguins
import polars as pl
import pyarrow as pa
from common import exchange, from_stream, to_stream

frame, scores = penguins.load()
random = np.random.default_rng(1)
schema = pa.Schema.from_pandas(frame, preserve_index=False)
picks, payloads = [], []
for size in [0, 1, 65, 5000] * 2:
    for library in ["pyarrow", "polars", "polars-lz4"]:
        pick = random.integers(0, len(frame), size)
        table = pa.Table.from_pandas(frame.iloc[pick], schema, preserve_index=False)
        table = table.select(random.permutation(table.column_names).tolist())
        if library == "pyarrow":
            payloads.append(to_stream(table))
        else:
            polars = pl.from_arrow(table).with_columns(pl.col("island").cast(pl.Categorical))
            compression = "lz4" if library == "polars-lz4" else "uncompressed"
            payloads.append(polars.write_ipc_stream(None, compression=compression).getvalue())
        picks.append(pick)

for pick, results in zip(picks, exchange(sys.argv[1], "penguins", payloads), strict=True):
    assert len(results) == 1, len(results)
    result = from_stream(results[0])
    assert pl.read_ipc_stream(results[0]).height == len(pick)
    assert result["id"].to_pylist() == (pick + 1).tolist()
    assert result["_error"].null_count == len(pick)
    np.testing.assert_allclose(np.reshape(result["prediction"].to_pylist(), (-1, 3)), scores[pick], atol=1e-5)
print(len(payloads), "messages gave one right result each")
