"""Traces a torch graph into an ONNX file."""

import tempfile
import warnings
from collections.abc import Mapping
from pathlib import Path

import onnx
import torch
from torch import Tensor

from endorsi_export.files import write_model
from endorsi_export.graph import Graph
from endorsi_export.parity import check_parity, probe
from endorsi_models.storage import FROZEN

OPSET = 20


def export(graph: Graph, path: Path) -> float:
    """Write `graph` to `path` with fixed shapes, and return its difference from torch in motor units."""
    # Torch's exporter holds four copies of whatever weights it writes, so it is not given a backbone's.
    weights = graph.state_dict()
    bare = any(FROZEN in name for name in weights)
    # Past 2 GB, torch spills each weight into a file of its own, so it gets a folder to itself.
    with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
        traced = Path(scratch) / path.name
        _trace(graph, traced, bare)
        model = onnx.load(traced)
    write_model(model, path, _take_weights(model.graph, weights) if bare else {})
    return check_parity(graph, path)


def _trace(graph: Graph, path: Path, bare: bool) -> None:
    """A `bare` graph has its weights as further inputs."""
    with warnings.catch_warnings(), torch.no_grad():
        # Every shape is fixed, so the tracer's warnings about constants do not apply. Parity checks that.
        warnings.simplefilter("ignore", torch.jit.TracerWarning)  # type: ignore[attr-defined]
        warnings.simplefilter("ignore", DeprecationWarning)
        warnings.filterwarnings("ignore", "Constant folding")
        # The dynamo exporter takes up to ten times as long, and refuses code such as `x.clamp(0, 1.5)`
        # that labs' own graphs may hold.
        torch.onnx.export(
            graph.eval(),
            tuple(probe(graph, seed=0).values()),
            str(path),
            input_names=graph.inputs,
            output_names=graph.outputs,
            opset_version=OPSET,
            export_params=not bare,
            do_constant_folding=not bare,
            dynamo=False,
        )


def _take_weights(graph: onnx.GraphProto, weights: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Remove a bare graph's weight inputs and their transpositions, and return views that replace both."""
    views = {}
    for port in [port for port in graph.input if port.name in weights]:
        views[port.name] = weights[port.name]
        graph.input.remove(port)
    renamed: dict[str, str] = {}
    transpositions = []
    for place, node in enumerate(graph.node):
        node.input[:] = [renamed.get(name, name) for name in node.input]
        if node.op_type == "Transpose" and node.input[0] in views and node.attribute[0].ints == [1, 0]:
            name = renamed[node.output[0]] = f"{node.input[0]}.T"
            views[name] = views[node.input[0]].T
            transpositions.append(place)
    for place in reversed(transpositions):
        del graph.node[place]
    return {name: views[name] for node in graph.node for name in node.input if name in views}
