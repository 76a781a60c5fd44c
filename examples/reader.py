"""Prints the penguins' results as JSON Lines, until none comes for two seconds.

Usage: python reader.py [NATS_URL]. Needs nats-py and pyarrow.
"""

import asyncio
import json
import sys

import nats
import pyarrow as pa


async def main(url: str) -> None:
    async with await nats.connect(url) as connection:
        results = await connection.jetstream().pull_subscribe("volley.penguins.out", "reader")
        while True:
            try:
                messages = await results.fetch(16, timeout=2)
            except TimeoutError:
                return
            for message in messages:
                # A row that failed has a null prediction, and the reason in _error.
                for row in pa.ipc.open_stream(message.data).read_all().to_pylist():
                    print(json.dumps(row))
                await message.ack()


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1] if len(sys.argv) > 1 else "nats://127.0.0.1:4222"))
