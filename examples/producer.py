"""Publishes the penguins as Arrow messages. Needs nats-py and pyarrow.

Usage: python producer.py [NATS_URL]
"""

import asyncio
import sys
from pathlib import Path

import nats
import pyarrow as pa
from pyarrow import csv


def to_message(batch: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return bytes(sink.getvalue())


async def main(url: str) -> None:
    options = csv.ConvertOptions(strings_can_be_null=True)
    penguins = csv.read_csv(Path(__file__).with_name("penguins.csv"), convert_options=options)
    async with await nats.connect(url) as connection:
        # The broker's cost is per message, so rows travel best together.
        for batch in penguins.to_batches(max_chunksize=100):
            await connection.jetstream().publish("volley.penguins.in", to_message(batch))
    print(f"sent {penguins.num_rows} rows")


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else "nats://127.0.0.1:4222"))
