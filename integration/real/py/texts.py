"""Checks embeddings against tokenizers and onnxruntime.

Usage: write FILE, compare MODEL FILE JSON, or cases MODEL FOLDER
"""

import json
import os
import random
import shutil
import sys
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq
from common import EXAMPLES, score, worker
from onnx import helper, numpy_helper
from tokenizers import Tokenizer

SENTENCES = [
    "The parcel came two days late, and the box was wet.",
    "Très bon café, un peu cher.",
    "Works as described; I'd buy it again!",
    "Die Größe stimmt nicht.",
    'He said "never again" {twice}.',
    "The battery lasts 11.5 hours\nand charges in 40 minutes.",
    "送货很快",
]
LONG = "word after word " * 300


def write(path):
    chance = random.Random(1)
    texts = [" ".join(chance.choices(SENTENCES, k=chance.randint(1, 8))) for _ in range(200)]
    texts[77], texts[130] = LONG, None
    pq.write_table(pa.table({"id": range(len(texts)), "review": texts}), path)


def tokens_of(model, texts, limit):
    tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
    tokenizer.no_padding()
    tokenizer.enable_truncation(limit)
    session = onnxruntime.InferenceSession(model / "onnx/model.onnx")
    for text in texts:
        ids = np.array([tokenizer.encode(text).ids])
        yield session.run(None, {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0})[0][0]


def unit(vector):
    return vector / np.linalg.norm(vector)


def compare(model, path, stored):
    texts = pq.read_table(path)["review"].to_pylist()
    rows = json.loads(Path(stored).read_text())
    tokens = tokens_of(Path(model), [texts[int(id)] for id in rows], 256)
    least = min(unit(want.mean(0)) @ np.array(json.loads(got)) for want, got in zip(tokens, rows.values(), strict=True))
    print(f"{len(rows)} embeddings, least cosine {least:.7f}")
    assert 0.9999 <= least <= 1.0001


def cases(model, folder):
    model, folder = Path(model), Path(folder)
    os.environ["VIRTUAL_ENV"] = sys.prefix
    texts = [*SENTENCES, LONG]
    table = pa.table({"id": range(len(texts)), "review": texts})

    def check(output, want, *args):
        got = score(table, folder, *args)[output].to_pylist()
        for one, other in zip(got, want, strict=True):
            np.testing.assert_allclose(one, other, atol=2e-5)

    short, long = list(tokens_of(model, texts, 256)), list(tokens_of(model, texts, 512))
    check("embedding", [unit(t.mean(0)) for t in short], "--model", model, "--max-batch-size", 1)
    check("embedding", [t[0] for t in short], "--model", model, "--pooling", "cls", "--normalize=false")
    check(
        "embedding",
        list(tokens_of(model, texts, 9)),
        "--model",
        model,
        "--pooling=none",
        "--normalize=false",
        "--max-length=9",
    )

    # Python has filled this cache, and the folder has no files of sentence-transformers.
    os.environ.update(HF_HUB_CACHE=str(model.parent / "hub"), HF_HUB_OFFLINE="1")
    hub = ["--model", "hf:Xenova/all-MiniLM-L6-v2"]
    check("embedding", [t.mean(0) for t in long], *hub, "--pooling", "mean")
    # The README's command gives the original model's embeddings.
    readme = next(line for line in (EXAMPLES.parent / "README.md").read_text().splitlines() if hub[1] in line).split()
    check("embedding", [unit(t.mean(0)) for t in short], *readme[readme.index("--model") : readme.index("--output")])
    assert "give --pooling mean" in worker("check", *hub, ok=(1,)).stderr

    refused = score(table, folder, "--model", model, "--truncate=false", ok=(3,))["_error"].to_pylist()
    assert refused[:-1] == [None] * len(SENTENCES) and "more than 256 tokens" in refused[-1], refused

    # As optimum exports a classifier, with the graph beside the tokenizer.
    weights = np.random.default_rng(1).normal(size=(384, 3)).astype("f")
    graph = onnx.load(model / "onnx/model.onnx")
    graph.graph.initializer.extend(
        [numpy_helper.from_array(weights, "w"), numpy_helper.from_array(np.array(0), "first")]
    )
    graph.graph.node.append(helper.make_node("Gather", ["last_hidden_state", "first"], ["cls"], axis=1))
    graph.graph.node.append(helper.make_node("MatMul", ["cls", "w"], ["logits"]))
    graph.graph.output[0].CopyFrom(helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, ["rows", 3]))
    classifier = folder / "classifier"
    classifier.mkdir()
    onnx.save(graph, classifier / "model.onnx")
    shutil.copy(model / "tokenizer.json", classifier)
    labels = {"0": "bad", "1": "fair", "2": "good"}
    (classifier / "config.json").write_text(json.dumps({"id2label": labels, "max_position_embeddings": 512}))
    logits = np.array([t[0] @ weights for t in long])
    result = score(table, folder, "--model", classifier, "--add", "class,probabilities")
    np.testing.assert_allclose(result["logits"].to_pylist(), logits, atol=1e-3)
    np.testing.assert_allclose(result["probability_good"], np.exp(logits[:, 2]) / np.exp(logits).sum(1), atol=1e-3)
    assert result["predicted_class"].to_pylist() == [labels[str(at)] for at in logits.argmax(1)]

    # The folder takes text, and the graph in it token ids.
    ids = Tokenizer.from_file(str(model / "tokenizer.json")).encode(texts[0])
    fed = pa.table(
        {
            "note": ["x"],
            "input_ids": [ids.ids],
            "attention_mask": [ids.attention_mask],
            "token_type_ids": [ids.type_ids],
        }
    )
    got = score(fed, folder, "--model", classifier / "model.onnx")
    np.testing.assert_allclose(got["logits"].to_pylist(), logits[:1], atol=1e-3)
    assert "the .onnx file itself" in worker("check", folder / "in.arrows", "--model", classifier, ok=(1,)).stderr

    # So it is with one input too.
    types = [helper.make_tensor_value_info(name, onnx.TensorProto.INT64, ["n", "t"]) for name in ("input_ids", "y")]
    copy = helper.make_graph([helper.make_node("Identity", ["input_ids"], ["y"])], "copy", types[:1], types[1:])
    onnx.save(helper.make_model(copy, ir_version=8, opset_imports=graph.opset_import), classifier / "model.onnx")
    assert score(table, folder, "--model", classifier, "--max-length", 4)["y"][0].as_py() == [*ids.ids[:3], 102]

    # A Dense module cannot be left out.
    dense = folder / "dense"
    shutil.copytree(model, dense, copy_function=os.symlink, ignore=shutil.ignore_patterns("modules.json"))
    (dense / "modules.json").write_text('[{"path": "2_Dense", "type": "sentence_transformers.models.Dense"}]')
    assert '"Dense" module' in worker("check", "--model", dense, "--pooling", "mean", ok=(1,)).stderr


{"write": write, "compare": compare, "cases": cases}[sys.argv[1]](*sys.argv[2:])
