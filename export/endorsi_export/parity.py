"""Checks that an exported graph computes what torch does."""

from pathlib import Path

import numpy as np
import onnxruntime
import torch
from torch import Tensor
from torch.nn import functional

from endorsi_core import CHUNK_STEPS, FRAME_SIDE
from endorsi_export import TOLERANCE_UNITS
from endorsi_export.graph import Graph
from endorsi_models.errors import ModelError

PROBES = 4
LUMEN_RADIUS = 0.5  # in half-sides
# Rounding grows with a command's size, so beyond this the tolerance does too.
USUAL_UNITS = 100


def _frames(random: torch.Generator) -> Tensor:
    """Three frames of drifting coloured blobs under sensor noise, since white noise resizes to grey.

    They darken into a lumen near the middle, or a policy that stops at walls would only ever answer zero.
    """
    blobs = torch.rand(1, 3, 6, 6, generator=random) + 0.1 * torch.rand(3, 3, 6, 6, generator=random)
    walls = 105 + 105 * functional.interpolate(blobs, size=FRAME_SIDE, mode="bilinear").permute(0, 2, 3, 1)
    row, column = torch.linspace(-1, 1, FRAME_SIDE) - 0.15 * torch.randn(2, 1, generator=random)
    light: Tensor = ((row[:, None] ** 2 + column**2) / LUMEN_RADIUS**2).tanh()[..., None]
    return (walls * light + 20 * torch.rand(walls.shape, generator=random)).to(torch.uint8).contiguous()


def probe(graph: Graph, seed: int) -> dict[str, Tensor]:
    """Inputs for `graph`. Successive seeds are like successive plans of a trial."""
    random = torch.Generator().manual_seed(seed)
    frames = _frames(random)
    values = {
        "frame": frames[0],
        "history": frames[1:],
        "elapsed_ticks": torch.tensor(seed),
        "noise": torch.randn(CHUNK_STEPS, graph.axes, generator=random),
        "state": torch.zeros(graph.state_size),
        "hint": torch.tensor([seed % 3 - 1.0, seed // 2 % 3 - 1.0]),
        "position": seed + torch.rand(graph.axes, generator=random),
        **{f"sensor.{name}": torch.randn(size, generator=random) for name, size in graph.sensors.items()},
    }
    if unknown := [name for name in graph.inputs if name not in values]:
        raise ModelError(
            f"a graph cannot have the input {unknown[0]}. Use {', '.join(values)}; "
            "for `sensor.NAME`, give its size in the graph's `sensors`."
        )
    return {name: values[name] for name in graph.inputs}


def open_session(path: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


@torch.no_grad()
def check_parity(graph: Graph, path: Path) -> float:
    """The largest difference in motor units, on inputs other than the one that was traced.

    A graph with a memory carries it from one input to the next, as on a cart.
    """
    session = open_session(path)
    differences, largest = [], 0.0
    memory: dict[str, Tensor] = {}
    for seed in range(1, PROBES + 1):
        inputs = probe(graph, seed) | memory
        results = graph(*inputs.values())
        expected = results if isinstance(results, tuple) else (results,)
        largest = max(largest, float(expected[graph.outputs.index("chunk")].abs().max()))
        if "next_state" in graph.outputs:
            memory = {"state": expected[graph.outputs.index("next_state")]}
        # The exporter drops an input that nothing reads.
        actual = session.run(
            graph.outputs, {port.name: inputs[port.name].numpy() for port in session.get_inputs()}
        )
        differences += [
            np.abs(ours - theirs.numpy()).max() for ours, theirs in zip(actual, expected, strict=True)
        ]
    worst, allowed = float(np.max(differences)), TOLERANCE_UNITS * max(1, largest / USUAL_UNITS)
    if not worst <= allowed:
        raise ModelError(
            f"the exported graph differs from the torch policy by {worst:.2g} motor units, "
            f"and {allowed:.2g} is allowed. Train it again with another seed or a lower learning rate."
        )
    return worst
