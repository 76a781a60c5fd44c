"""Compares what the fraud example's stream has stored with XGBoost's scores of its training table. Usage: FOLDER URL"""

import asyncio
import json
import sys
from pathlib import Path

import nats
import numpy as np
import pandas as pd
import xgboost
from common import EXAMPLES, from_stream


async def read(subject):
    async with await nats.connect(sys.argv[2]) as connection:
        js = connection.jetstream()
        name = await js.find_stream_name_by_subject(subject)
        return [await js.get_msg(name, n + 1) for n in range((await js.stream_info(name)).state.last_seq)]


folder = Path(sys.argv[1])
features = xgboost.DMatrix(pd.read_csv(folder / "training.csv").drop(columns=["is_fraud", "_error"]))
expected = xgboost.Booster(model_file=EXAMPLES / "fraud" / "model.json").predict(features)
np.testing.assert_allclose(xgboost.Booster(model_file=folder / "model.json").predict(features), expected, atol=1e-6)

results = pd.concat(from_stream(message.data).to_pandas() for message in asyncio.run(read("volley.fraud.out")))
results = results.astype({"id": int}).sort_values("id")
np.testing.assert_allclose(results["score"], expected, atol=1e-6)

alerts = {(message.subject, int(json.loads(message.data)["id"])) for message in asyncio.run(read("alerts.*"))}
assert alerts == {(f"alerts.{row.country}", row.id) for row in results[expected > 0.9].itertuples()} and alerts
print(f"{len(results)} scores of the stream equal those of the training table, with {len(alerts)} alerts")
