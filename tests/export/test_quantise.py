import numpy as np
import onnx
import onnxruntime

from endorsi_export.quantise import quantise


def test_no_pair_of_products_can_overflow_on_an_older_cpu(tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 9, opset_import: ["" : 18]>
        sums (float[1, 512] x) => (float[1, 256] y) { [layer] y = MatMul(x, weights) }""")
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((512, 256), np.float32), "weights"))
    onnx.save(model, tmp_path / "fp32.onnx")
    quantise(tmp_path / "fp32.onnx", tmp_path / "int8.onnx", [])
    stored = map(onnx.numpy_helper.to_array, onnx.load(tmp_path / "int8.onnx").graph.initializer)
    (weights,) = [tensor for tensor in stored if tensor.shape == (512, 256)]
    assert weights.dtype == np.int8
    assert 2 * 255 * int(weights.max()) <= np.iinfo(np.int16).max
    session = onnxruntime.InferenceSession(tmp_path / "int8.onnx")
    np.testing.assert_allclose(session.run(None, {"x": np.ones((1, 512), np.float32)})[0], 512, rtol=0.01)
