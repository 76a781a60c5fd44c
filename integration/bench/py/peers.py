"""The other ways to score a file. Each prints its seconds, without imports and start-up.

Usage: peers.py WAY MODEL INPUT OUTPUT
"""

import os
import sys
import time

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xgboost as xgb

way, model, source, target = sys.argv[1:]


def predict(booster: xgb.Booster, table: pa.Table) -> pa.Table:
    features = np.column_stack([table[name] for name in booster.feature_names or []])
    return pa.table({"id": table["id"], "prediction": booster.inplace_predict(features)})


def pyarrow() -> float:
    began = time.perf_counter()
    pq.write_table(predict(xgb.Booster(model_file=model), pq.read_table(source)), target)
    return began


def ray_data() -> float:
    import ray

    ray.init(include_dashboard=False, _node_ip_address="127.0.0.1", log_to_driver=False)
    # Tasks, unlike a pool of actors, leave neither core idle and stay warm between the runs.
    booster = ray.put(xgb.Booster({"nthread": 1}, model_file=model))
    for output in [target + "-warm", target]:
        began = time.perf_counter()
        # A block for each core is a quarter faster than Ray's own choice.
        rows = ray.data.read_parquet(source, override_num_blocks=os.cpu_count())
        scores = rows.map_batches(
            lambda table: predict(ray.get(booster), table), batch_format="pyarrow", batch_size=None
        )
        scores.write_parquet(output)
    return began


def engine() -> float:
    booster, rows = xgb.Booster({"nthread": 1}, model_file=model), np.fromfile(source, np.float32).reshape(-1, 30)
    began = time.perf_counter()
    booster.inplace_predict(rows)
    return began


def tenfold() -> float:
    began = time.perf_counter()
    pq.write_table(pa.concat_tables([pq.read_table(source)] * 10), target, row_group_size=1 << 17)
    return began


began = {"pyarrow": pyarrow, "ray": ray_data, "engine": engine, "tenfold": tenfold}[way]()
print(time.perf_counter() - began)
