"""Checks prompts, pairs and chunks against tokenizers and onnxruntime. Usage: CASE MODEL FOLDER"""

import json
import os
import shutil
import sys
from itertools import pairwise
from pathlib import Path

import numpy as np
import onnxruntime
import pyarrow as pa
from common import score, worker
from tokenizers import Tokenizer

os.environ["VIRTUAL_ENV"] = sys.prefix
model, folder = Path(sys.argv[2]), Path(sys.argv[3])
tokenizer = Tokenizer.from_file(str(model / "tokenizer.json"))
tokenizer.no_padding()
tokenizer.enable_truncation(512)
session = onnxruntime.InferenceSession(model / "onnx/model.onnx")
LONG = " ".join(f"Sentence {number} is about the {number % 7}th café." for number in range(80))


def run(*texts):
    encoding = tokenizer.encode(*texts)
    inputs = {"input_ids": encoding.ids, "attention_mask": encoding.attention_mask, "token_type_ids": encoding.type_ids}
    return session.run(None, {name: np.array([values]) for name, values in inputs.items()})[0][0]


def embed(text):
    mean = run(text).mean(0)
    return mean / np.linalg.norm(mean)


def with_file(name, content):
    copy = folder / "copy"
    shutil.rmtree(copy, ignore_errors=True)
    shutil.copytree(model, copy, copy_function=os.symlink)
    (copy / name).unlink(missing_ok=True)
    (copy / name).write_text(json.dumps(content))
    return copy


def refusal(*args):
    return worker("check", *args, ok=(1,)).stderr


def prompts():
    titles, bodies = ["Tea {body}", "Long", ""], ["Green, mostly.", LONG, "送货很快"]
    table = pa.table({"title": titles, "year": [2026, 1, -5], "text": bodies})

    def check(want, *args):
        np.testing.assert_allclose(score(table, folder, "--model", *args)["embedding"].to_pylist(), want, atol=2e-5)

    want = [embed("passage: {title} ({year}) {text}".format(**row)) for row in table.to_pylist()]
    check(want, model, "--prompt", "passage: {title} ({year}) {text}")

    name, listed = "config_sentence_transformers.json", {"prompts": {"query": "query: ", "passage": "passage: "}}
    queries = np.array([embed("query: " + body) for body in bodies])
    assert "--prompt-name" in refusal("--model", with_file(name, listed))
    assert '"passage", "query"' in refusal("--model", with_file(name, listed), "--prompt-name", "document")
    check(queries, with_file(name, listed), "--prompt-name", "query")
    check(queries[:, :64], with_file(name, listed | {"default_prompt_name": "query", "truncate_dim": 64}))
    assert '"query_length"' in refusal("--model", with_file("sentence_bert_config.json", {"query_length": 32}))
    apart = with_file("1_Pooling/config.json", {"pooling_mode": "mean", "include_prompt": False})
    assert "include_prompt" in refusal("--model", apart, "--prompt", "query: {text}")
    assert "--prompt" in refusal("--model", model, "--features", "title,text")


def chunks():
    bodies = [LONG[:1500], "Short.", "", "送货很快" * 30, "x" * 90 + "." * 150, "Lost."]
    table = pa.table({"title": ["Cafés"] * 5 + [LONG], "body": bodies})
    for overlap in 0, 8:
        flags = ["--model", model, "--prompt", "passage: {title} {body}", "--chunk", f"48,{overlap}"]
        *rows, crowded = score(table, folder, *flags, ok=(3,)).to_pylist()
        assert "no room" in crowded["_error"], crowded
        for body, row in zip(bodies, rows, strict=False):
            texts = [chunk["text"] for chunk in row["chunks"]]
            assert overlap or "".join(texts) == body
            for chunk in row["chunks"]:
                assert len(tokenizer.encode("passage: Cafés " + chunk["text"])) <= 48
                np.testing.assert_allclose(chunk["embedding"], embed("passage: Cafés " + chunk["text"]), atol=2e-5)
        texts = [chunk["text"] for chunk in rows[0]["chunks"]]
        assert all(len(tokenizer.encode("passage: Cafés " + text)) > 44 for text in texts[:-1])
        for first, second in pairwise(texts):
            shared = LONG[LONG.index(second) : LONG.index(first) + len(first)] if second != texts[-1] else None
            assert shared is None or overlap - 3 <= len(tokenizer.encode(shared)) - 2 <= overlap, shared


def pairs():
    question = "How many people live in Berlin?"
    both = [(question, "Berlin is well known for its museums."), (question, LONG), (LONG, question), (question, "")]
    both += [(LONG, LONG + " More."), (LONG + " More.", LONG)]
    table = pa.table({"query": [pair[0] for pair in both], "text": [pair[1] for pair in both]})
    want = np.array([run(*pair)[0] for pair in both])
    np.testing.assert_allclose(
        score(table, folder, "--model", model, "--features", "query,text")["logits"], want, atol=1e-4
    )
    # The model's card has this value.
    np.testing.assert_allclose(want[0], -4.320078, atol=1e-4)
    assert "QUERY,PASSAGE" in refusal("--model", model)

    saved = {"model_type": "CrossEncoder", "activation_fn": "torch.nn.modules.activation.Sigmoid"}
    result = score(
        table[:1], folder, "--model", with_file("config_sentence_transformers.json", saved), "--features=query,text"
    )
    np.testing.assert_allclose(result["score"], 1 / (1 + np.exp(-want[:1])), atol=1e-6)


{"prompts": prompts, "chunks": chunks, "pairs": pairs}[sys.argv[1]]()
