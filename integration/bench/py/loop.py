"""The worker that people write: batched pulls, one model call for each, and an ack after the result is stored."""

import asyncio
import sys

import nats
import numpy as np
import pyarrow as pa
import xgboost as xgb
from nats.aio.msg import Msg
from nats.js import JetStreamContext
from nats.js.api import ConsumerConfig


async def answer(js: JetStreamContext, message: Msg, result: pa.RecordBatch) -> None:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, result.schema) as writer:
        writer.write_batch(result)
    source = f"{message.metadata.stream}:{message.metadata.sequence.stream}"
    headers = {"Nats-Msg-Id": source, "Volley-Source": source}
    await js.publish("volley.bench.out", sink.getvalue().to_pybytes(), headers=headers)
    await message.ack()


async def main(url: str, model: str) -> None:
    booster = xgb.Booster(model_file=model)
    js = (await nats.connect(url)).jetstream()
    pulls = await js.pull_subscribe("volley.bench.in", "bench", config=ConsumerConfig(max_ack_pending=-1))
    print('"scoring"', flush=True)
    while True:
        try:
            messages = await pulls.fetch(512, timeout=1)
        except TimeoutError:
            continue
        tables = [pa.ipc.open_stream(message.data).read_all() for message in messages]
        table = pa.concat_tables(tables).combine_chunks()
        scores = booster.inplace_predict(np.column_stack([table[name] for name in booster.feature_names or []]))
        results = pa.record_batch({"id": table["id"].chunk(0), "prediction": scores})
        ends = np.cumsum([len(part) for part in tables])
        slices = (results.slice(end - len(part), len(part)) for end, part in zip(ends, tables, strict=True))
        await asyncio.gather(*(answer(js, *pair) for pair in zip(messages, slices, strict=True)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
