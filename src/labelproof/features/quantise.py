"""A PyTorch net as an ONNX graph whose products with its weights are in 8-bit integers.

Weights keep to 7 bits, or sums overflow on CPUs without VNNI and differ from the others'.
"""

import logging
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnxruntime.quantization import quantize_dynamic

_MAX_WEIGHT = 63
_CONSTANTS = {
    "8/last": np.array([-1]),
    "8/least": np.array(1e-30, np.float32),
    "8/one": np.array(1, np.float32),
    "8/largest": np.array(127, np.float32),
    "8/zero": np.array(128, np.uint8),
}


def quantise(net: torch.nn.Module, row: np.ndarray) -> bytes:
    """The graph for one image like `row`, or for any number of texts of one length in tokens."""
    texts = row.ndim == 1
    with TemporaryDirectory() as scratch, warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            net,
            (torch.tensor(np.array([row] * (2 if texts else 1))),),
            path := Path(scratch, "net.onnx"),
            dynamo=False,
            input_names=["input"],
            dynamic_axes={"input": {0: "texts", 1: "tokens"}} if texts else None,
            opset_version=20,
        )
        if texts:
            return quantise_per_token(onnx.load(path))
        # The quantiser advises through the root logger, and gives it a handler if it has none.
        logging.root.addHandler(silence := logging.NullHandler())
        try:
            quantize_dynamic(path, path, ["MatMul"], per_channel=True, reduce_range=True)
        finally:
            logging.root.removeHandler(silence)
        return path.read_bytes()


def quantise_per_token(model: onnx.ModelProto) -> bytes:
    """Give each token its own scale, so that texts can share a call and not change each other.

    `quantize_dynamic` has one scale for a call, so it needs a call for each text. On short texts
    that is over a quarter slower, and its error is twice as large.
    """
    graph, added = model.graph, dict(_CONSTANTS)
    stored = {tensor.name: tensor for tensor in graph.initializer}
    matrices = {name for name, tensor in stored.items() if len(tensor.dims) == 2}
    nodes, rounded = [], set()
    for node in graph.node:
        if node.op_type == "MatMul" and node.input[1] in matrices:
            x, w = node.input
            nodes += [] if x in rounded else _rounding(x)
            rounded.add(x)
            weights = numpy_helper.to_array(stored[w])
            added[f"{w}/step"] = step = np.abs(weights).max(axis=0).clip(min=1e-30) / _MAX_WEIGHT
            added[f"{w}/8"] = np.rint(weights / step).astype(np.int8)
            inputs = [f"{x}/8", f"{w}/8", f"{x}/step", f"{w}/step", "8/zero"]
            node = helper.make_node("MatMulIntegerToFloat", inputs, node.output)
            node.domain = "com.microsoft"
        nodes.append(node)
    used = {name for node in nodes for name in node.input}
    stored |= {name: numpy_helper.from_array(array, name) for name, array in added.items()}
    tensors = [tensor for name, tensor in stored.items() if name in used]
    return helper.make_model(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, tensors),
        ir_version=model.ir_version,
        opset_imports=[*model.opset_import, helper.make_opsetid("com.microsoft", 1)],
    ).SerializeToString()


def _rounding(x: str) -> list[onnx.NodeProto]:
    """The nodes that make `x/8` and `x/step` from `x`."""
    steps = [
        ("size", "Abs", [x]),
        ("top", "ReduceMax", [f"{x}/size", "8/last"]),
        ("reach", "Max", [f"{x}/top", "8/least"]),
        ("step", "Div", [f"{x}/reach", "8/largest"]),
        ("gain", "Reciprocal", [f"{x}/step"]),
        ("scaled", "Mul", [x, f"{x}/gain"]),
        ("8", "QuantizeLinear", [f"{x}/scaled", "8/one", "8/zero"]),
    ]
    return [helper.make_node(kind, inputs, [f"{x}/{name}"]) for name, kind, inputs in steps]
