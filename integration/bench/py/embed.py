"""The scripts that people write to embed a table. Each prints the seconds from its loaded model to its written file.

Usage: write FILE ROWS, sorted|unsorted MODEL FILE OUTPUT, direct URL FILE OUTPUT CALLS, or compare OUTPUT OUTPUT
"""

import json
import random
import sys
import time
import urllib.request
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pydoc_data.topics import topics

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq
from tokenizers import Tokenizer

# sentence-transformers' defaults for this model.
BATCH, MAX_TOKENS = 32, 256


def write(path: str, rows: str) -> None:
    """Takes paragraphs of Python's own reference, which are from a few words to a few hundred."""
    paragraphs = {" ".join(part.split()) for topic in topics.values() for part in topic.split("\n\n")}
    prose = sorted(text for text in paragraphs if sum(map(str.isalpha, text)) > 0.7 * len(text) > 0)
    texts = random.Random(1).sample(prose, int(rows))
    pq.write_table(pa.table({"id": range(len(texts)), "text": texts}), path)


def run(embed: Callable[[list[str]], np.ndarray], source: str, output: str) -> None:
    began = time.perf_counter()
    table = pq.read_table(source)
    vectors = embed(table["text"].to_pylist())
    column = pa.FixedSizeListArray.from_arrays(vectors.ravel(), vectors.shape[1])
    pq.write_table(pa.table({"id": table["id"], "embedding": column}), output)
    print(time.perf_counter() - began)


def in_process(model: str, sorts: bool) -> Callable[[list[str]], np.ndarray]:
    tokenizer = Tokenizer.from_file(f"{model}/tokenizer.json")
    tokenizer.no_padding()
    tokenizer.enable_truncation(MAX_TOKENS)
    session = onnxruntime.InferenceSession(f"{model}/onnx/model.onnx")

    def embed(texts: list[str]) -> np.ndarray:
        rows = [encoding.ids for encoding in tokenizer.encode_batch(texts)]
        order = np.argsort([len(row) for row in rows]) if sorts else np.arange(len(rows))
        vectors = np.empty((len(rows), 384), np.float32)
        for start in range(0, len(rows), BATCH):
            batch = order[start : start + BATCH]
            ids = np.zeros((len(batch), max(len(rows[row]) for row in batch)), np.int64)
            for at, row in enumerate(batch):
                ids[at, : len(rows[row])] = rows[row]
            mask = (ids > 0).astype(np.int64)
            (tokens,) = session.run(None, {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids})
            sums = np.einsum("btd,bt->bd", tokens, mask.astype(np.float32))
            vectors[batch] = sums / np.linalg.norm(sums, axis=1, keepdims=True)
        return vectors

    return embed


def direct(url: str, calls: int) -> Callable[[list[str]], np.ndarray]:
    def post(texts: list[str]) -> list[list[float]]:
        request = urllib.request.Request(url, json.dumps({"input": texts}).encode())
        with urllib.request.urlopen(request) as reply:
            return [item["embedding"] for item in json.load(reply)["data"]]

    def embed(texts: list[str]) -> np.ndarray:
        with ThreadPoolExecutor(calls) as pool:
            parts = pool.map(post, [texts[start : start + BATCH] for start in range(0, len(texts), BATCH)])
            return np.concatenate(list(parts), dtype=np.float32)

    return embed


def compare(first: str, second: str) -> None:
    one, other = (np.array(pq.read_table(path)["embedding"].to_pylist()) for path in (first, second))
    assert (one * other).sum(axis=1).min() >= 0.9999


match sys.argv[1:]:
    case ["write", path, rows]:
        write(path, rows)
    case ["compare", first, second]:
        compare(first, second)
    case ["direct", url, source, output, calls]:
        run(direct(url, int(calls)), source, output)
    case [order, model, source, output]:
        run(in_process(model, order == "sorted"), source, output)
