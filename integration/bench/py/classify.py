"""The scripts that people write for images and pairs. Each prints the seconds from its loaded model to its output.

Usage: write-photos FILE ROWS WIDTH, write-pairs FILE ROWS, photos|pairs MODEL FILE OUTPUT CALLS BATCH,
or compare A B LIMIT
"""

import io
import os
import random
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pydoc_data.topics import topics

import numpy as np
import onnxruntime
import pyarrow as pa
import pyarrow.parquet as pq
from PIL import Image, ImageOps
from tokenizers import Tokenizer

MEAN, DEVIATION = np.array([0.485, 0.456, 0.406], "f"), np.array([0.229, 0.224, 0.225], "f")
Inputs = dict[str, np.ndarray]


def write_photos(path: str, rows: int, width: int) -> None:
    """Takes parts of scikit-learn's two photos, with a camera's grain."""
    from sklearn.datasets import load_sample_images

    chance, originals, files = np.random.default_rng(1), load_sample_images().images, []
    for row in range(min(rows, 16)):
        left, top = chance.integers(0, 60, 2)
        part = Image.fromarray(originals[row % 2][top : top + 360, left : left + 480]).resize((width, width * 3 // 4))
        grainy = np.asarray(part) + chance.integers(-3, 4, (part.height, part.width, 1))
        file = io.BytesIO()
        Image.fromarray(grainy.clip(0, 255).astype("u1")).save(file, "JPEG", quality=90)
        files.append(file.getvalue())
    table = pa.table({"id": range(rows), "photo": [files[row % len(files)] for row in range(rows)]})
    pq.write_table(table, path, use_dictionary=False, row_group_size=16)


def write_pairs(path: str, rows: int) -> None:
    """Takes paragraphs of Python's own reference, and asks for the first words of others."""
    paragraphs = {" ".join(part.split()) for topic in topics.values() for part in topic.split("\n\n")}
    prose = sorted(text for text in paragraphs if sum(map(str.isalpha, text)) > 0.7 * len(text) > 0)
    passages = random.Random(1).sample(prose, rows)
    queries = [" ".join(text.split()[:8]) for text in reversed(passages)]
    pq.write_table(pa.table({"id": range(rows), "query": queries, "passage": passages}), path)


def pixels_of(file: bytes) -> np.ndarray:
    picture = ImageOps.exif_transpose(Image.open(io.BytesIO(file))).convert("RGB")
    short = min(picture.size)
    picture = picture.resize((256 * picture.width // short, 256 * picture.height // short), Image.Resampling.BICUBIC)
    left, top = (picture.width - 224) // 2, (picture.height - 224) // 2
    middle = np.asarray(picture.crop((left, top, left + 224, top + 224)), "f")
    return ((middle / 255 - MEAN) / DEVIATION).transpose(2, 0, 1)


def plan_photos(table: pa.Table) -> tuple[np.ndarray, Callable[[np.ndarray], Inputs]]:
    def feed(rows: np.ndarray) -> Inputs:
        return {"pixel_values": np.stack([pixels_of(table["photo"][row].as_py()) for row in rows])}

    return np.arange(len(table)), feed


def plan_pairs(table: pa.Table, tokenizer: Tokenizer) -> tuple[np.ndarray, Callable[[np.ndarray], Inputs]]:
    """Sorts them by length, which spares most of the padding."""
    pairs = tokenizer.encode_batch(list(zip(table["query"].to_pylist(), table["passage"].to_pylist(), strict=True)))

    def feed(rows: np.ndarray) -> Inputs:
        ids, types = np.zeros((2, len(rows), max(len(pairs[row]) for row in rows)), np.int64)
        for at, row in enumerate(rows):
            ids[at, : len(pairs[row])], types[at, : len(pairs[row])] = pairs[row].ids, pairs[row].type_ids
        return {"input_ids": ids, "attention_mask": (ids > 0).astype(np.int64), "token_type_ids": types}

    return np.argsort([len(pair) for pair in pairs]), feed


def run(kind: str, model: str, source: str, output: str, calls: int, batch: int) -> None:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = max(1, len(os.sched_getaffinity(0)) // calls)
    session = onnxruntime.InferenceSession(f"{model}/onnx/model.onnx", options)
    if kind == "pairs":
        tokenizer = Tokenizer.from_file(f"{model}/tokenizer.json")
        tokenizer.no_padding()
        tokenizer.enable_truncation(512)
    began = time.perf_counter()
    table = pq.read_table(source)
    order, feed = plan_pairs(table, tokenizer) if kind == "pairs" else plan_photos(table)
    batches = [order[start : start + batch] for start in range(0, len(order), batch)]
    with ThreadPoolExecutor(calls) as pool:
        logits = np.concatenate(list(pool.map(lambda rows: session.run(None, feed(rows))[0], batches)))
    pq.write_table(pa.table({"id": table["id"], "logits": list(logits[np.argsort(order)])}), output)
    print(time.perf_counter() - began)


def compare(first: str, second: str, limit: float) -> None:
    one, other = (np.array(pq.read_table(path)["logits"].to_pylist()) for path in (first, second))
    gaps = abs(one - other.reshape(one.shape)).mean(axis=1)
    assert gaps.max() <= limit, gaps.max()


match sys.argv[1:]:
    case ["write-photos", path, rows, width]:
        write_photos(path, int(rows), int(width))
    case ["write-pairs", path, rows]:
        write_pairs(path, int(rows))
    case ["compare", first, second, limit]:
        compare(first, second, float(limit))
    case [kind, model, source, output, calls, batch]:
        run(kind, model, source, output, int(calls), int(batch))
