"""Publishes one message inside a span, and reads its result inside the trace that it carries."""

import asyncio
import sys

import nats
import pyarrow as pa
from common import to_stream
from opentelemetry import propagate
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor

provider = TracerProvider()
provider.add_span_processor(SimpleSpanProcessor(OTLPSpanExporter(sys.argv[2] + "/v1/traces")))
tracer = provider.get_tracer("test")


async def main():
    async with await nats.connect(sys.argv[1]) as connection:
        js, headers = connection.jetstream(), {}
        with tracer.start_as_current_span("produce"):
            propagate.inject(headers)
            await js.publish("volley.m.in", to_stream(pa.table({"x": [1, 2]})), headers=headers)
        result = await (await js.subscribe("volley.m.out")).next_msg(timeout=60)
        tracer.start_span("read", propagate.extract(result.headers)).end()


asyncio.run(main())
