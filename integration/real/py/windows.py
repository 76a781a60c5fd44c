"""Compares the windows of ordered rows with DuckDB's. Usage: FORMAT SEED FOLDER"""

import sys
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
from common import from_stream, worker

FORMAT, SEED, FOLDER = sys.argv[1], int(sys.argv[2]), Path(sys.argv[3])
ROWS = 6000
AGGREGATES = ["count(*)", "count(amount)", "count(shop)", "count(DISTINCT shop)", "count(DISTINCT round(amount))"]
AGGREGATES += [f"{function}(amount)" for function in ["sum", "avg", "min", "max", "stddev"]]
AGGREGATES += ["sum(CASE WHEN shop LIKE '%1' THEN amount * 2 END)", "max(epoch(time))"]
WINDOWS = {
    "short": "PARTITION BY card ORDER BY time RANGE BETWEEN INTERVAL 10 MINUTES PRECEDING AND CURRENT ROW",
    "pair": "PARTITION BY card, shop ORDER BY time RANGE BETWEEN INTERVAL 3 HOURS PRECEDING AND CURRENT ROW",
    "earlier": "PARTITION BY card ORDER BY time RANGE INTERVAL 1 DAY PRECEDING EXCLUDE CURRENT ROW",
    "everyone": "ORDER BY time RANGE INTERVAL '5 hours' PRECEDING",
}

random = np.random.default_rng(SEED)


def with_gaps(values):
    return pa.array(values, mask=random.random(ROWS) < 0.05)


# Whole seconds often fall on the edge of a range. There are no ties, in which SQL also sees later rows.
seconds = 1_700_000_000 + np.cumsum(random.integers(1, 20, ROWS))
given = pa.table(
    {
        "time": pa.array(seconds * 10**6, pa.timestamp("us", "UTC")),
        "card": with_gaps(random.zipf(1.5, ROWS) % 500),
        "shop": with_gaps([f"bäcker {n}" for n in random.integers(0, 30, ROWS)]),
        "amount": with_gaps(random.lognormal(3, 2, ROWS).round(2) * random.choice([1, 1, -1], ROWS)),
    }
)
source, target = FOLDER / f"in.{FORMAT}", FOLDER / "out.arrows"
db = duckdb.connect()
db.sql(f"SET TimeZone = 'UTC'; COPY given TO '{source}'")

columns = [f"{aggregate} OVER {window}" for window in WINDOWS for aggregate in AGGREGATES]
select = ", ".join(f"{column} AS c{i}" for i, column in enumerate(columns))
flags = [f"--window={name}={text}" for name, text in WINDOWS.items()]
worker("score", source, "--model", "none", "--select", select, *flags, "-o", target)
own = from_stream(target.read_bytes())
definitions = ", ".join(f"{name} AS ({text})" for name, text in WINDOWS.items())
theirs = db.sql(f"SELECT {select} FROM given WINDOW {definitions} ORDER BY time").to_arrow_table()
for i, column in enumerate(columns):
    assert own[i].is_null().equals(theirs[i].is_null()), column
    np.testing.assert_allclose(own[i].to_numpy(), theirs[i].to_numpy(), rtol=1e-12, atol=1e-8, err_msg=column)
print(f"{len(columns)} aggregates of {ROWS} rows equal DuckDB's")
