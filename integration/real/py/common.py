import asyncio
import os
import subprocess
from pathlib import Path

import nats
import pyarrow as pa

EXAMPLES = Path(__file__).parents[3] / "examples"


def worker(*args, ok=(0,)):
    done = subprocess.run([os.environ["WORKER"], *map(str, args)], capture_output=True, text=True, check=False)
    assert done.returncode in ok and "goroutine " not in done.stderr, (args, done.returncode, done.stderr[-3000:])
    return done


def to_stream(table):
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, table.schema) as writer:
        writer.write_table(table)
    return sink.getvalue().to_pybytes()


def from_stream(data):
    table = pa.ipc.open_stream(data).read_all()
    table.validate(full=True)
    return table


def score(table, folder, *args, ok=(0,)):
    """Scores a table through files, and returns the result."""
    source, target = Path(folder) / "in.arrows", Path(folder) / "out.arrows"
    source.write_bytes(to_stream(table))
    target.unlink(missing_ok=True)
    worker("score", source, "-o", target, *args, ok=ok)
    return from_stream(target.read_bytes())


def exchange(url, name, payloads):
    """Publishes the payloads, waits for all acks, and returns the results of each."""

    async def run():
        async with await nats.connect(url) as connection:
            js = connection.jetstream()
            acks = [await js.publish(f"volley.{name}.in", payload) for payload in payloads]
            async with asyncio.timeout(120):
                while (await js.consumer_info(acks[0].stream, name)).ack_floor.stream_seq < acks[-1].seq:  # noqa: ASYNC110
                    await asyncio.sleep(0.02)
            out = await js.find_stream_name_by_subject(f"volley.{name}.out")
            results = {f"{ack.stream}:{ack.seq}": [] for ack in acks}
            for sequence in range(1, (await js.stream_info(out)).state.last_seq + 1):
                message = await js.get_msg(out, sequence)
                results.get(message.headers["Volley-Source"], []).append(message.data)
            return list(results.values())

    return asyncio.run(run())
