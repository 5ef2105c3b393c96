"""An int8 copy of a graph. Whether it is good enough is for the caller to measure."""

import logging
import math
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import onnx
from numpy.typing import NDArray
from onnxruntime import quantization

from endorsi_export.files import write_model

Feed = Mapping[str, NDArray[Any]]

# Smaller matrices cost little time, and include those that give positions and commands.
MIN_MATRIX_ELEMENTS = 1 << 17


class _Calibration:
    def __init__(self, feeds: Iterable[Feed]) -> None:
        self._feeds = iter(feeds)

    def get_next(self) -> Feed | None:
        return next(self._feeds, None)


def quantise(source: Path, destination: Path, calibration: Iterable[Feed]) -> None:
    """Convolutions get ranges from `calibration`; large matrix products find theirs as they run."""
    graph = onnx.load(source, load_external_data=False).graph
    convolutions, matrices = _convolutional_nodes(graph), _matrix_nodes(graph)
    shared = {
        "weight_type": quantization.QuantType.QInt8,
        "per_channel": True,
        # An x86 CPU without VNNI adds products in 16 bits. Wider weights overflow there, so a graph that was
        # validated on one machine would give other commands on another.
        "reduce_range": True,
        "use_external_data_format": True,
    }
    # The quantiser advises a preprocessing pass, which the fixed shapes make needless.
    logging.disable(logging.WARNING)
    try:
        with tempfile.TemporaryDirectory(dir=destination.parent) as scratch:
            if convolutions:
                quantised = Path(scratch) / "convolutions.onnx"
                quantization.quantize_static(
                    source,
                    quantised,
                    _Calibration(calibration),
                    # Signed activations run three times slower on x86.
                    activation_type=quantization.QuantType.QUInt8,
                    nodes_to_quantize=convolutions,
                    **shared,
                )
                source = quantised
            if matrices:
                quantised = Path(scratch) / "matrices.onnx"
                quantization.quantize_dynamic(
                    source, quantised, op_types_to_quantize=["MatMul"], nodes_to_quantize=matrices, **shared
                )
                source = quantised
            write_model(onnx.load(source), destination, {})
    finally:
        logging.disable(logging.NOTSET)


def _convolutional_nodes(graph: onnx.GraphProto) -> list[str]:
    """The image encoder's trunk. Its heat maps stay in float, since they carry positions."""
    trunk = ("/network/fine/", "/network/middle/", "/network/coarse/", "/network/resnet/")
    return [
        node.name
        for node in graph.node
        if node.op_type in ("Conv", "Relu", "Add", "MaxPool")
        and any(f"/encoder{part}" in node.name for part in trunk)
    ]


def _matrix_nodes(graph: onnx.GraphProto) -> list[str]:
    large = {tensor.name for tensor in graph.initializer if math.prod(tensor.dims) >= MIN_MATRIX_ELEMENTS}
    return [node.name for node in graph.node if node.op_type == "MatMul" and node.input[1] in large]
