"""Writes FOLDER/onnx/model.onnx from the weights of a BERT or a ResNet, with no torch. Usage: FOLDER"""

import json
import math
import sys
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper, numpy_helper
from safetensors.numpy import load_file


class Graph:
    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_text())
        family = self.config["model_type"] + "."
        self.weights = {name.removeprefix(family): w for name, w in load_file(folder / "model.safetensors").items()}
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def apply(self, operator: str, *arguments: str | np.ndarray, **attributes: Any) -> str:
        """Takes the names of earlier results, and constants."""
        names = []
        for argument in arguments:
            if not isinstance(argument, str):
                self.constants.append(numpy_helper.from_array(argument, f"constant_{len(self.constants)}"))
            names.append(argument if isinstance(argument, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(operator, names, [f"value_{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def dense(self, x: str, layer: str) -> str:
        product = self.apply("MatMul", x, np.ascontiguousarray(self.weights[f"{layer}.weight"].T))
        return self.apply("Add", product, self.weights[f"{layer}.bias"])

    def save(self, path: Path, inputs: list[onnx.ValueInfoProto], output: str, shape: list[int | str]) -> None:
        self.nodes[-1].output[0] = output
        result = helper.make_tensor_value_info(output, onnx.TensorProto.FLOAT, shape)
        graph = helper.make_graph(self.nodes, "model", inputs, [result], self.constants)
        path.parent.mkdir(exist_ok=True)
        onnx.save(helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 20)]), path)


class Bert(Graph):
    def normalize(self, x: str, residual: str, block: str) -> str:
        scale, shift = (self.weights[f"{block}.LayerNorm.{part}"] for part in ("weight", "bias"))
        total = self.apply("Add", x, residual)
        return self.apply("LayerNormalization", total, scale, shift, epsilon=self.config["layer_norm_eps"])

    def embed(self) -> str:
        def look_up(kind: str, ids: str) -> str:
            return self.apply("Gather", self.weights[f"embeddings.{kind}_embeddings.weight"], ids)

        length = self.apply("Gather", self.apply("Shape", "input_ids"), np.array(1))
        places = look_up("position", self.apply("Range", np.array(0), length, np.array(1)))
        tokens = self.apply("Add", look_up("word", "input_ids"), look_up("token_type", "token_type_ids"))
        return self.normalize(tokens, places, "embeddings")

    def attend(self, x: str, penalty: str, block: str) -> str:
        heads = self.config["num_attention_heads"]

        def by_head(part: str, order: list[int]) -> str:
            split = self.apply("Reshape", self.dense(x, f"{block}.self.{part}"), np.array([0, 0, heads, -1]))
            return self.apply("Transpose", split, perm=order)

        likeness = self.apply("MatMul", by_head("query", [0, 2, 1, 3]), by_head("key", [0, 2, 3, 1]))
        scaled = self.apply("Div", likeness, np.array(math.sqrt(self.config["hidden_size"] / heads), "f"))
        shares = self.apply("Softmax", self.apply("Add", scaled, penalty))
        mixed = self.apply("Transpose", self.apply("MatMul", shares, by_head("value", [0, 2, 1, 3])), perm=[0, 2, 1, 3])
        joined = self.apply("Reshape", mixed, np.array([0, 0, -1]))
        return self.normalize(self.dense(joined, f"{block}.output.dense"), x, f"{block}.output")

    def write(self, path: Path) -> None:
        is_token = self.apply(
            "Cast", self.apply("Unsqueeze", "attention_mask", np.array([1, 2])), to=onnx.TensorProto.BOOL
        )
        penalty = self.apply("Where", is_token, np.array(0, "f"), np.array(-1e9, "f"))
        x = self.embed()
        for number in range(self.config["num_hidden_layers"]):
            layer = f"encoder.layer.{number}"
            x = self.attend(x, penalty, f"{layer}.attention")
            wide = self.apply("Gelu", self.dense(x, f"{layer}.intermediate.dense"))
            x = self.normalize(self.dense(wide, f"{layer}.output.dense"), x, f"{layer}.output")
        names = ["input_ids", "attention_mask", "token_type_ids"]
        inputs = [helper.make_tensor_value_info(name, onnx.TensorProto.INT64, ["rows", "tokens"]) for name in names]
        if "classifier.weight" not in self.weights:
            self.save(path, inputs, "last_hidden_state", ["rows", "tokens", self.config["hidden_size"]])
            return
        first = self.apply("Gather", x, np.array(0), axis=1)
        self.dense(self.apply("Tanh", self.dense(first, "pooler.dense")), "classifier")
        self.save(path, inputs, "logits", ["rows", len(self.config["id2label"])])


class ResNet(Graph):
    def convolve(self, x: str, block: str, stride: int = 1) -> str:
        """Leaves it to ONNX Runtime to fold the normalization in."""
        kernel = self.weights[f"{block}.convolution.weight"]
        x = self.apply("Conv", x, kernel, strides=[stride, stride], pads=4 * [kernel.shape[-1] // 2])
        parts = ["weight", "bias", "running_mean", "running_var"]
        return self.apply("BatchNormalization", x, *(self.weights[f"{block}.normalization.{part}"] for part in parts))

    def bottleneck(self, x: str, block: str, stride: int) -> str:
        narrow = self.apply("Relu", self.convolve(x, f"{block}.layer.0"))
        narrow = self.apply("Relu", self.convolve(narrow, f"{block}.layer.1", stride))
        if f"{block}.shortcut.convolution.weight" in self.weights:
            x = self.convolve(x, f"{block}.shortcut", stride)
        return self.apply("Relu", self.apply("Add", self.convolve(narrow, f"{block}.layer.2"), x))

    def write(self, path: Path) -> None:
        x = self.apply("Relu", self.convolve("pixel_values", "embedder.embedder", stride=2))
        x = self.apply("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1, 1, 1, 1])
        for stage, depth in enumerate(self.config["depths"]):
            for layer in range(depth):
                halves = stage > 0 and layer == 0
                x = self.bottleneck(x, f"encoder.stages.{stage}.layers.{layer}", stride=2 if halves else 1)
        self.dense(self.apply("Flatten", self.apply("GlobalAveragePool", x)), "classifier.1")
        pixels = helper.make_tensor_value_info("pixel_values", onnx.TensorProto.FLOAT, ["rows", 3, 224, 224])
        self.save(path, [pixels], "logits", ["rows", len(self.config["id2label"])])


def main(folder: Path) -> None:
    model = Bert(folder) if (folder / "tokenizer.json").exists() else ResNet(folder)
    model.write(folder / "onnx" / "model.onnx")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
