"""Writes ten million payments of 100,000 cards in the order of their times, over about a week."""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

ROWS, CARDS = 10_000_000, 100_000


def main(folder: Path) -> None:
    random = np.random.default_rng(1)
    micros = 1_750_000_000 * 10**6 + np.cumsum(random.integers(1, 120_000, ROWS))
    columns = {
        "id": np.arange(ROWS),
        "time": pa.array(micros, pa.timestamp("us", "UTC")),
        "card": random.integers(0, CARDS, ROWS),
        "amount": random.lognormal(3, 1, ROWS).round(2),
    }
    pq.write_table(pa.table(columns), folder / "payments.parquet", row_group_size=1 << 17)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
