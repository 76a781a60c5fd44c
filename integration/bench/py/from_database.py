"""The scripts that people write around a query. Each prints its seconds, without imports and loading the model.

Usage: from_database.py load|sample FILE TARGET, or psycopg|adbc MODEL ADDRESS OUTPUT
"""

import sys
import time

import adbc_driver_postgresql.dbapi as adbc
import numpy as np
import psycopg
import pyarrow as pa
import pyarrow.parquet as pq
import xgboost as xgb

QUERY = "SELECT * FROM customers"


def load(file: str, address: str) -> None:
    with adbc.connect(address, autocommit=True) as connection, connection.cursor() as cursor:
        cursor.adbc_ingest("customers", pq.read_table(file))
        cursor.execute("VACUUM (FREEZE, ANALYZE) customers")


def with_psycopg(address: str) -> tuple[np.ndarray, np.ndarray]:
    with psycopg.connect(address) as connection:
        rows = np.array(connection.execute(QUERY, binary=True).fetchall(), float)
    return rows[:, 0].astype(np.int64), rows[:, 1:].astype(np.float32)


def with_adbc(address: str) -> tuple[np.ndarray, np.ndarray]:
    with adbc.connect(address) as connection, connection.cursor() as cursor:
        cursor.execute(QUERY)
        table = cursor.fetch_arrow_table()
    features = [batch.to_tensor(null_to_nan=True).to_numpy() for batch in table.drop_columns("id").to_batches()]
    return table["id"].to_numpy(), np.concatenate(features)


match sys.argv[1:]:
    case ["load", file, address]:
        load(file, address)
    case ["sample", file, target]:
        pq.write_table(pq.read_table(file).slice(0, 50_000), target)
    case [way, model, address, output]:
        booster = xgb.Booster(model_file=model)
        began = time.perf_counter()
        ids, features = {"psycopg": with_psycopg, "adbc": with_adbc}[way](address)
        pq.write_table(pa.table({"id": ids, "prediction": booster.inplace_predict(features)}), output)
        print(time.perf_counter() - began)
