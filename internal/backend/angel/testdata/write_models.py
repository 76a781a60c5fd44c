"""Writes small models in Angel's format, and their scores from the textbook formulas. Needs only Python."""

import itertools
import json
import random
import struct
from pathlib import Path

HERE, FACTORS, SLOTS = Path(__file__).parent, 3, 2
generator = random.Random(1)


def draw():
    return round(generator.uniform(-1.5, 1.5), 3)


def write_matrix(folder, form, row_type, rows, columns, lines, count):
    text = "".join(",".join(map(str, line)) + "\n" for line in lines)
    row_metas = {row: {"rowId": row, "offset": -1, "elementNum": count, "saveType": 0} for row in range(rows)}
    part = {"partId": 0, "startRow": 0, "endRow": rows, "startCol": 0, "endCol": columns, "nnz": count}
    part |= {"saveRowNum": rows, "saveColNum": count, "saveColElemNum": FACTORS}
    part |= {"fileName": "0", "offset": 0, "length": len(text), "rowMetas": row_metas}
    meta = {"matrixId": 0, "matrixName": folder.name, "rowType": row_type, "row": rows, "col": columns}
    meta |= {"formatClassName": f"com.tencent.angel.model.output.format.{form}", "options": {}}
    encoded = json.dumps(meta | {"blockRow": rows, "blockCol": columns, "partMetas": {0: part}}).encode()
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "0").write_text(text)
    (folder / "meta").write_bytes(struct.pack(">I", len(encoded)) + encoded)


def write_model(name, keys, size, is_fm):
    """The last key is one that training never saw."""
    folder, is_long = HERE / name / "1", size > 2**31
    weights, bias = {key: draw() for key in keys[:-1]}, draw()
    vectors = {key: [draw() for _ in range(FACTORS)] for key in keys[:-1] if is_fm}
    row_type, text_rows = 12 if is_long else 10, "ColIdValueTextRowFormat"
    optimiser = [(key, 99.0) for key in weights]
    write_matrix(folder / "wide_weight", text_rows, row_type, SLOTS, size, [*weights.items(), *optimiser], len(weights))
    write_matrix(folder / "wide_bias", text_rows, 7, 1, 1, [(0, bias)], 1)
    layers = [{"name": "wide", "type": "simpleinputlayer", "outputdim": 1, "transfunc": "identity"}]
    if is_fm:
        lines = [(key, *vector) for key, vector in vectors.items()]
        write_matrix(folder / "e_embedding", "TextColumnFormat", row_type, FACTORS * SLOTS, size, lines, len(lines))
        layers += [
            {"name": "e", "type": "embedding", "numfactors": FACTORS, "outputdim": FACTORS * 3},
            {"name": "cross", "type": "BiInnerSumCross", "inputlayer": "e", "outputdim": 1},
            {"name": "sum", "type": "SumPooling", "inputlayers": ["wide", "cross"], "outputdim": 1},
        ]
    layers.append({"name": "loss", "type": "simplelosslayer", "lossfunc": "logloss", "inputlayer": layers[-1]["name"]})
    kind = {"modeltype": "T_FLOAT_SPARSE_LONGKEY" if is_long else "T_FLOAT_SPARSE", "modelsize": size}
    data = {"format": "libsvm", "indexrange": size, "numfield": 3}
    graph = {"data": data, "model": kind, "default_optimizer": "momentum", "layers": layers}
    (folder / "graph.json").write_text(json.dumps(graph) + "\n")

    cases = []
    for count in [3, 0, 1, len(keys), 2, len(keys)]:
        row = {key: draw() for key in sorted(generator.sample(keys, count))}
        pairs = itertools.combinations([key for key in row if key in vectors], 2)
        cross = sum(row[a] * row[b] * u * v for a, b in pairs for u, v in zip(vectors[a], vectors[b], strict=True))
        pred = bias + sum(weights.get(key, 0) * value for key, value in row.items()) + cross
        cases.append({"keys": list(row), "values": list(row.values()), "cross": cross, "pred": pred})
    (HERE / name / "cases.json").write_text(json.dumps(cases) + "\n")


write_model("lr", list(range(6)), 6, is_fm=False)
write_model("fm", list(range(6)), 6, is_fm=True)
write_model("long", [1, 2**32 + 1, 2**53, 2**53 + 1, 2**62 + 1, 2**53 + 2], 2**63 - 1, is_fm=True)
