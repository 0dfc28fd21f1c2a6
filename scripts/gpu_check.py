"""Write ranker/gpu_check.onnx: a tiny model that needs what the network needs of a GPU.

A plain install cannot build a model, so the file is kept in the repository.
"""

from pathlib import Path

import numpy as np
import onnx

PATH = Path(__file__).parents[1] / "ranker" / "bundle" / "gpu_check.onnx"

# GRU runs on cuDNN, MatMul on cuBLAS, and Sigmoid on a kernel that is compiled for each kind of card.
TEXT = """
<ir_version: 8, opset_import: ["": 17]>
check (float[1, 1, 1] x) => (float[1, 1, 1] y) {
    steps, last = GRU <hidden_size = 1, linear_before_reset = 1> (x, weights, weights)
    product = MatMul(last, x)
    y = Sigmoid(product)
}
"""


def model() -> bytes:
    parsed = onnx.parser.parse_model(TEXT)
    parsed.graph.initializer.append(onnx.numpy_helper.from_array(np.ones((1, 3, 1), np.float32), "weights"))
    onnx.checker.check_model(parsed)
    return bytes(parsed.SerializeToString())


if __name__ == "__main__":
    PATH.write_bytes(model())
