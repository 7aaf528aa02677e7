"""An ONNX graph's products with its weights, rewritten in 8-bit integers.

Weights keep to 7 bits, or sums overflow on CPUs without VNNI and differ from the others'.
"""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper, numpy_helper
from onnxruntime.quantization import QuantType, quantize_dynamic

_LARGEST_WEIGHT, _LARGEST_INPUT, _ZERO = 63, 127, 128
_RUNTIMES_OWN = "com.microsoft"


def scaled_by_call(path: Path) -> bytes:
    """Activations are scaled to the range of all in a call, which takes the fewest passes."""
    small = path.with_suffix(".int8.onnx")
    quantize_dynamic(
        path, small, ["MatMul"], per_channel=True, reduce_range=True, weight_type=QuantType.QInt8
    )
    return small.read_bytes()


def scaled_by_token(path: Path) -> bytes:
    """Each token has its own scale, so texts can share a call and not change each other."""
    model = onnx.load(path)
    graph = model.graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    matrices = {name: tensor for name, tensor in stored.items() if len(tensor.dims) == 2}
    added: dict[str, np.ndarray] = {
        "8/last": np.array([-1]),
        "8/least": np.array(1e-30, np.float32),
        "8/one": np.array(1, np.float32),
        "8/largest": np.array(_LARGEST_INPUT, np.float32),
        "8/zero": np.array(_ZERO, np.uint8),
    }
    nodes, rounded = [], set()
    for node in graph.node:
        if node.op_type != "MatMul" or node.input[1] not in matrices:
            nodes.append(node)
            continue
        x, w = node.input
        if x not in rounded:
            rounded.add(x)
            nodes += _rounding(x)
        added[f"{w}/8"], added[f"{w}/step"] = _rounded(numpy_helper.to_array(matrices[w]))
        inputs = [f"{x}/8", f"{w}/8", f"{x}/step", f"{w}/step", "8/zero"]
        nodes.append(
            helper.make_node("MatMulIntegerToFloat", inputs, node.output, domain=_RUNTIMES_OWN)
        )
    used = {name for node in nodes for name in node.input}
    stored |= {name: numpy_helper.from_array(array, name) for name, array in added.items()}
    tensors = [tensor for name, tensor in stored.items() if name in used]
    return helper.make_model(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, tensors),
        ir_version=model.ir_version,
        opset_imports=[*model.opset_import, helper.make_opsetid(_RUNTIMES_OWN, 1)],
    ).SerializeToString()


def _rounded(weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whole numbers, and the step of each column."""
    step = np.abs(weights).max(axis=0).clip(min=1e-30) / _LARGEST_WEIGHT
    return np.rint(weights / step).astype(np.int8), step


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
