"""Lays a graph out on disk, with a frozen backbone in a file of its own that generations can share."""

from collections.abc import Mapping
from pathlib import Path

import onnx
from onnx import numpy_helper
from onnx.external_data_helper import set_external_data
from torch import Tensor

BACKBONE_FILE = "backbone.bin"
# Nodes are named after the modules that they were traced from.
FROZEN_SCOPES = ("/encoder/vision/", "/encoder/frozen/")
MIN_EXTERNAL_BYTES = 4096


def write_model(model: onnx.ModelProto, path: Path, weights: Mapping[str, Tensor]) -> None:
    """Write `model` with these further `weights`, of which one at a time is copied.

    The backbone's bytes depend on its weights alone: not on the head, nor on the instruction.
    """
    held = {tensor.name: tensor for tensor in model.graph.initializer}
    frozen_nodes = (node for node in model.graph.node if any(scope in node.name for scope in FROZEN_SCOPES))
    # The instruction's keys and values reach other operators than these.
    products = (node for node in frozen_nodes if node.op_type in ("MatMul", "MatMulInteger", "Gemm", "Conv"))
    frozen = dict.fromkeys(
        name for node in products for name in node.input if name in held or name in weights
    )
    backbone = path.with_name(BACKBONE_FILE)
    backbone.unlink(missing_ok=True)
    for name in {**frozen, **weights}:
        tensor = (
            held[name] if name in held else numpy_helper.from_array(weights[name].contiguous().numpy(), name)
        )
        if name in frozen and len(content := tensor.raw_data) >= MIN_EXTERNAL_BYTES:
            with backbone.open("ab") as file:
                set_external_data(tensor, BACKBONE_FILE, offset=file.tell(), length=len(content))
                file.write(content)
            tensor.ClearField("raw_data")
        if name not in held:
            model.graph.initializer.append(tensor)
    path.write_bytes(model.SerializeToString())
