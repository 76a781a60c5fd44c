"""Writes the test models, MiniLM and SmolLM2, in llama.cpp's format. Usage: write_gguf.py FOLDER OUTPUT"""

import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np

Settings = dict[str, Any]


def read_weights(path: Path) -> Iterator[tuple[str, np.ndarray]]:
    """Yields the floats of a safetensors file: a length, a JSON index of that length, and the data."""
    with path.open("rb") as file:
        index = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        data = file.read()
    for name, entry in index.items():
        if entry.get("dtype") not in ("F32", "BF16"):
            continue
        raw = data[slice(*entry["data_offsets"])]
        if entry["dtype"] == "BF16":
            # It is the upper half of a float32.
            halves = np.frombuffer(raw, np.uint16)
            raw = np.stack([np.zeros_like(halves), halves], axis=1).tobytes()
        yield name, np.frombuffer(raw, np.float32).reshape(entry["shape"])


def bert_spelling(token: str) -> str:
    """llama.cpp marks the start of a word, where BERT marks the rest."""
    if token.startswith("##"):
        return token.removeprefix("##")
    is_special = token[0] + token[-1] == "[]"
    return token if is_special else "\N{LOWER ONE EIGHTH BLOCK}" + token


def describe_bert(writer: gguf.GGUFWriter, config: Settings, tokens: list[str]) -> None:
    writer.add_tokenizer_model("bert")
    writer.add_token_list([bert_spelling(token) for token in tokens])
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_pad_token_id(tokens.index("[PAD]"))
    writer.add_unk_token_id(tokens.index("[UNK]"))
    writer.add_bos_token_id(tokens.index("[CLS]"))
    writer.add_eos_token_id(tokens.index("[SEP]"))
    writer.add_sep_token_id(tokens.index("[SEP]"))
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_layer_norm_eps(config["layer_norm_eps"])


def describe_llama(writer: gguf.GGUFWriter, config: Settings, tokens: list[str], tokenizer: Settings) -> None:
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_add_bos_token(False)
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_rope_dimension_count(head_size(config))
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def head_size(config: Settings) -> int:
    return config["hidden_size"] // config["num_attention_heads"]


def for_llama(name: str, weights: np.ndarray, config: Settings) -> np.ndarray:
    if name.endswith(("q_proj.weight", "k_proj.weight")):
        # Transformers rotates the two halves of a head, and llama.cpp its neighbouring rows.
        pairs = np.arange(len(weights)).reshape(-1, 2, head_size(config) // 2)
        weights = weights[pairs.transpose(0, 2, 1).ravel()]
    return weights


def main(folder: Path, output: str) -> None:
    config = json.loads((folder / "config.json").read_text())
    tokenizer = json.loads((folder / "tokenizer.json").read_text())
    tokens = [token for token, _ in sorted(tokenizer["model"]["vocab"].items(), key=lambda entry: entry[1])]
    special = {token["id"] for token in tokenizer["added_tokens"] if token["special"]}
    is_bert = config["model_type"] == "bert"

    writer = gguf.GGUFWriter(output, config["model_type"])
    writer.add_token_types(
        [gguf.TokenType.CONTROL if i in special else gguf.TokenType.NORMAL for i in range(len(tokens))]
    )
    writer.add_embedding_length(config["hidden_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    if is_bert:
        describe_bert(writer, config, tokens)
    else:
        describe_llama(writer, config, tokens, tokenizer)
        writer.add_chat_template(json.loads((folder / "tokenizer_config.json").read_text())["chat_template"])

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[config["model_type"].upper()], config["num_hidden_layers"])
    for name, weights in read_weights(folder / "model.safetensors"):
        if name.startswith("pooler."):
            continue
        own = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if is_bert or weights.ndim == 1:
            writer.add_tensor(own, weights)
        else:
            # Eight bits make the chat several times faster.
            kind = gguf.GGMLQuantizationType.Q8_0
            writer.add_tensor(own, gguf.quantize(for_llama(name, weights, config), kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2])
