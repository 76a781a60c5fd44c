"""Writes a training table, and prints the seconds that it took. Usage: INPUT WINDOW SELECT OUTPUT [OTHER]

With OTHER, it then checks that this file has the same rows.
"""

import sys
import time

import duckdb


def main(source: str, window: str, select: str, output: str, other: str = "") -> None:
    began = time.perf_counter()
    # It may write the rows in any order, which spares it a sort.
    duckdb.sql(f"COPY (SELECT {select} FROM '{source}' WINDOW w AS ({window})) TO '{output}'")
    print(time.perf_counter() - began)
    if other:
        same = "a.payments = b.payments AND a.most = b.most AND abs(a.spent - b.spent) <= 1e-9 * a.spent"
        differing = f"FROM '{output}' a FULL JOIN '{other}' b USING (id) WHERE ({same}) IS NOT TRUE LIMIT 1"
        assert not duckdb.execute(differing).fetchall()


if __name__ == "__main__":
    main(*sys.argv[1:])
