"""Writes the tests' Triton repository. Usage: FOLDER [MODEL], where MODEL is the only one to write"""

import shutil
import sys
from pathlib import Path

TYPES = "BOOL INT8 INT16 INT32 INT64 UINT8 UINT16 UINT32 UINT64 FP16 FP32 FP64 STRING".split()


def tensor(role, name, kind, dims="1", more=""):
    return f'{role} [{{ name: "{name}" data_type: TYPE_{kind} dims: [{dims}] {more} }}]'


def add(name, limit, *lines, instances=1):
    if sys.argv[2:] not in ([], [name]):
        return
    folder = Path(sys.argv[1], name)
    (folder / "1").mkdir(parents=True)
    if name == "photos":
        places = ["top, left", "top, right", "low: left", "low: left"]
        labels = [f"{place} {colour}" for place in places for colour in ["red", "green", "blå"]]
        (folder / "labels.txt").write_text("\r\n".join(labels) + "\r\n")
    if name != "ensemble":
        shutil.copy(Path(__file__).with_name("triton_model.py"), folder / "1" / "model.py")
        lines = ('backend: "python"', f"instance_group [{{ kind: KIND_CPU count: {instances} }}]", *lines)
    (folder / "config.pbtxt").write_text("\n".join([f'name: "{name}"', f"max_batch_size: {limit}", *lines]))


y, rows = tensor("output", "y", "FP32"), tensor("output", "rows", "INT32")
add("batched", 32, tensor("input", "x__0", "FP32", "3"), y, rows)
add("single", 0, tensor("input", "x", "FP32", "3"), y, tensor("output", "axes", "INT32"))
add(
    "rows",
    0,
    tensor("input", "x", "FP32", "-1, 3"),
    tensor("output", "y", "FP32", "-1"),
    tensor("output", "rows", "INT32", "-1"),
)
add("rollout", 16, tensor("input", "x", "FP32"), y)
add(
    "tuned",
    8,
    tensor("input", "x", "FP32"),
    tensor("input", "scale", "FP32", "2"),
    tensor("input", "mode", "STRING", "-1", "optional: true"),
    tensor("output", "saw", "STRING"),
)
add("waiter1", 64, tensor("input", "x", "FP32", "30"), y)
add(
    "reporter",
    64,
    *[tensor("input", kind.lower(), kind, "-1", "optional: true") for kind in TYPES],
    tensor("output", "saw", "STRING"),
)
add(
    "echo",
    64,
    *[tensor("input", kind.lower(), kind) for kind in [*TYPES, "BF16"]],
    *[tensor("output", kind.lower() + "_out", kind) for kind in [*TYPES, "BF16"]],
)
add(
    "ragged",
    16,
    tensor("input", "ids", "INT64", "-1"),
    tensor("input", "mask", "INT64", "-1", "optional: true"),
    tensor("output", "total", "INT64"),
    tensor("output", "doubled", "INT64", "-1"),
    rows,
)
add(
    "decoupled",
    8,
    tensor("input", "n", "INT32"),
    tensor("output", "y", "INT32"),
    "model_transaction_policy { decoupled: true }",
)
add(
    "photos",
    8,
    tensor("input", "input", "FP32", "299, 299, 3", "format: FORMAT_NHWC"),
    tensor("output", "scores", "FP32", "12", 'label_filename: "labels.txt"'),
)
add("sizes", 8, tensor("input", "file", "STRING"), tensor("output", "size", "INT32"))
add(
    "running",
    2,
    tensor("input", "x", "INT64"),
    tensor("output", "sum", "INT64"),
    "sequence_batching { max_sequence_idle_microseconds: 60000000 control_input [",
    '{ name: "start" control [{ kind: CONTROL_SEQUENCE_START int32_false_true: [0, 1] }] },',
    '{ name: "ready" control [{ kind: CONTROL_SEQUENCE_READY int32_false_true: [0, 1] }] },',
    '{ name: "end" control [{ kind: CONTROL_SEQUENCE_END int32_false_true: [0, 1] }] },',
    '{ name: "id" control [{ kind: CONTROL_SEQUENCE_CORRID data_type: TYPE_UINT64 }] }] }',
)
add(
    "ensemble",
    16,
    'platform: "ensemble"',
    tensor("input", "point", "FP32", "3"),
    tensor("output", "sum", "FP32"),
    'ensemble_scheduling { step [{ model_name: "batched" model_version: -1',
    'input_map { key: "x__0" value: "point" } output_map { key: "y" value: "sum" } }] }',
)
