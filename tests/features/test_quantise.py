"""The rewritten product, against the same rounding in NumPy."""

import numpy as np
import pytest

onnx = pytest.importorskip("onnx", reason="needs the extra `pretrained`")
onnxruntime = pytest.importorskip("onnxruntime", reason="needs the extra `pretrained`")


@pytest.mark.slow
def test_each_token_and_each_column_is_rounded_on_its_own_scale():
    from labelproof.features.quantise import quantise_per_token

    random = np.random.default_rng(0)
    weights = (random.normal(size=(40, 4)) * [1e-3, 1, 1e3, 0]).astype(np.float32)
    x = (random.normal(size=(2, 4, 40)) * [[1e-4], [1], [1e4], [0]]).astype(np.float32)
    model = onnx.parser.parse_model(
        '<ir_version: 9, opset_import: ["" : 20]> '
        "product (float[n, t, 40] x) => (float[n, t, 4] y) { y = MatMul(x, w) }"
    )
    model.graph.initializer.append(onnx.numpy_helper.from_array(weights, "w"))
    graph = quantise_per_token(model)
    (found,) = onnxruntime.InferenceSession(graph).run(None, {"x": x})

    def rounded(values, axis, levels):
        step = np.abs(values.astype(float)).max(axis=axis, keepdims=True) / levels
        return step * np.rint(values / np.where(step == 0, 1, step))

    np.testing.assert_allclose(found, rounded(x, -1, 127) @ rounded(weights, 0, 63), rtol=1e-5)
    assert weights.tobytes() not in graph
