"""A policy behind the one interface that carts run: a camera frame in, a chunk in motor units out."""

from collections.abc import Mapping

import torch
from torch import Tensor, nn

from endorsi_core import CHUNK_STEPS
from endorsi_export.resize import AreaResize
from endorsi_models.brake import Lookout, Memory, braked
from endorsi_models.navigator.head import Navigator
from endorsi_models.navigator.perception import SIDE_PX
from endorsi_models.policy import Policy
from endorsi_models.spec import PAPER_ROLES


class Graph(nn.Module):
    """A module whose arguments and results are, in order, these inputs and outputs of the ONNX graph."""

    inputs: tuple[str, ...]
    outputs: tuple[str, ...] = ("chunk",)
    axes = len(PAPER_ROLES)  # the width of `chunk`, `noise` and `position`
    state_size = 0
    sensors: Mapping[str, int] = {}  # the size of each `sensor.NAME` input, by NAME


class PolicyGraph(Graph):
    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = Policy(
            policy.spec, policy.encoder.deployed(policy.spec.instruction), policy.head.deployed()
        )
        self.resize = AreaResize(policy.spec.side_px)
        self.axes = policy.spec.axes
        self.inputs = (
            "frame",
            *(["history"] if policy.spec.frames > 1 else []),
            *(["noise"] if policy.head.stochastic else []),
        )

    def forward(self, *arguments: Tensor) -> Tensor:
        given = dict(zip(self.inputs, arguments, strict=True))
        earlier = [given["history"][age] for age in range(self.policy.spec.frames - 1)]
        frames = torch.stack([self.resize(frame) for frame in (given["frame"], *earlier)])
        noise = given["noise"] if "noise" in given else torch.zeros(CHUNK_STEPS, self.axes)
        chunks: Tensor = self.policy(frames[None], noise[None])
        return chunks.reshape(CHUNK_STEPS, self.axes)


class BrakedGraph(PolicyGraph):
    outputs = ("chunk", "next_state")

    def __init__(self, policy: Policy) -> None:
        super().__init__(policy)
        self.inputs = (*self.inputs, "position", "state")
        self.state_size = sum(Memory.sizes(self.axes))
        self.lookout, self.glance = Lookout(), AreaResize(SIDE_PX)

    def forward(self, *arguments: Tensor) -> tuple[Tensor, Tensor]:  # type: ignore[override]
        frame, *_, position, state = arguments
        percept = self.lookout(self.glance(frame)[None])
        return braked(self.policy.spec, super().forward(*arguments), percept, position, state)


class NavigatorGraph(Graph):
    inputs = ("frame", "hint", "position", "elapsed_ticks", "state")
    outputs = ("chunk", "next_state")

    def __init__(self, policy: Policy, navigator: Navigator) -> None:
        super().__init__()
        self.policy, self._step, self._read = policy, navigator.step, navigator.reading.forward
        self.resize = AreaResize(policy.spec.side_px)
        self.axes, self.state_size = policy.spec.axes, navigator.state_size

    def forward(
        self, frame: Tensor, hint: Tensor, position: Tensor, elapsed_ticks: Tensor, state: Tensor
    ) -> tuple[Tensor, Tensor]:
        percept = self._read(self.policy.encode(self.resize(frame)[None, None]))
        command, state = self._step(percept, hint, position, elapsed_ticks.float(), state)
        return (command * self.policy.scale).repeat(CHUNK_STEPS, 1), state


def graph_of(policy: Policy) -> Graph:
    if isinstance(policy.head, Navigator):
        return NavigatorGraph(policy, policy.head)
    return BrakedGraph(policy) if policy.spec.rise_units else PolicyGraph(policy)
