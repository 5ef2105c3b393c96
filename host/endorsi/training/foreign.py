"""An ONNX graph made elsewhere: its ports, and what its maker must say about them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from math import prod
from typing import Literal

import onnx

from endorsi.errors import Refusal
from endorsi.evidence.episodes import SENSOR_PREFIX
from endorsi.evidence.video import RATE_HZ
from endorsi.robot.robot import Role
from endorsi.runtime.contract import INPUTS, Shape

Pixels = Literal["0..255", "0..1", "-1..1", "imagenet"]

ZEROS = "zeros"  # for an input that a graph needs and nothing here can give
MAX_STACKED = 3  # `frame` and `history`
MAX_SIDE = 4096
# A graph that leaves its batch open runs on a batch of one. Any other size that it leaves open is 0 here.
OPEN = 0


@dataclass(frozen=True, kw_only=True)
class Conventions:
    """What a graph's file does not tell."""

    ports: Mapping[str, str] = field(default_factory=dict)  # its names to ours
    pixels: Pixels | None = None
    pixel_mean: Sequence[float] | None = None  # taken off after `pixels`, in the graph's order of colours
    pixel_std: Sequence[float] | None = None
    bgr: bool = False
    size: tuple[int, int] | None = None  # width and height, where the graph leaves them open
    axes: Sequence[Role] | None = None  # in the order of its commands and positions; by default the robot's
    # Motor units are its commands times the scale, plus the offset.
    command_scale: Sequence[float] | None = None
    command_offset: Sequence[float] | None = None
    chunk_steps: int | None = None  # where its chunk is one flat row
    rate_hz: float = RATE_HZ  # of its chunk's steps


@dataclass(frozen=True)
class ForeignPort:
    name: str
    element: int  # an `onnx.TensorProto.DataType`
    shape: Shape

    @classmethod
    def of(cls, value: onnx.ValueInfoProto) -> "ForeignPort":
        tensor = value.type.tensor_type
        return cls(
            value.name, tensor.elem_type, tuple(max(size.dim_value, OPEN) for size in tensor.shape.dim)
        )

    @property
    def single(self) -> Shape:
        """Its shape, with one of whatever is left open."""
        return tuple(size or 1 for size in self.shape)

    def __str__(self) -> str:
        return f"`{self.name}` [{', '.join(str(size or '?') for size in self.shape)}]"


@dataclass(frozen=True)
class PictureLayout:
    shape: Shape  # the whole input's
    frames: int  # oldest first
    height: int
    width: int
    channels_first: bool


def picture_layout(port: ForeignPort, size: tuple[int, int] | None) -> PictureLayout:
    shape = list(port.shape)
    channels_first = len(shape) >= 3 and shape[-1] != 3
    if len(shape) < 3 or (channels_first and shape[-3] not in (3, 6, 9)):
        raise Refusal(
            f"the input {port} is not a colour picture. Name the one that is, with --port NAME=frame."
        )
    sides = slice(-2, None) if channels_first else slice(-3, -1)
    if size and any(own not in (OPEN, given) for own, given in zip(shape[sides], size[::-1], strict=True)):
        raise Refusal(f"the input {port} has a size of its own. Leave out --size.")
    height, width = shape[sides] = size[::-1] if size else shape[sides]
    if OPEN in (height, width):
        raise Refusal(f"the input {port} has no fixed size. Give the one it learned on, with --size W H.")
    whole = tuple(each or 1 for each in shape)
    frames = prod(whole) // (3 * height * width)
    if frames > MAX_STACKED or max(height, width) > MAX_SIDE:
        raise Refusal(
            f"the input {port} is too large: a policy may see {MAX_STACKED} frames of up to {MAX_SIDE} px. "
            "Export it for a batch of one."
        )
    return PictureLayout(whole, frames, height, width, channels_first)


def match_ports(
    graph: onnx.GraphProto, given: Mapping[str, str]
) -> tuple[list[tuple[ForeignPort, str]], dict[str, ForeignPort]]:
    """Each input with our name for it, and the outputs by our names. Only what is certain is filled in."""
    constants = {tensor.name for tensor in graph.initializer}
    inputs = [ForeignPort.of(value) for value in graph.input if value.name not in constants]
    outputs = [ForeignPort.of(value) for value in graph.output]
    if unknown := sorted(set(given) - {port.name for port in (*inputs, *outputs)}):
        raise Refusal(
            f"the graph has no port {unknown[0]}. It has {', '.join(map(str, (*inputs, *outputs)))}."
        )
    results = {given.get(port.name, port.name): port for port in outputs}
    if "chunk" not in results and len(outputs) == 1:
        results = {"chunk": outputs[0]}
    if "chunk" not in results:
        raise Refusal(f"which of {', '.join(map(str, outputs))} holds the commands? Say --port NAME=chunk.")
    # Elsewhere `state` mostly means the robot's position, so it is a memory only beside `next_state`.
    known = {*INPUTS, ZEROS} - (set() if "next_state" in results else {"state"})
    names = {port: given.get(port.name, port.name) for port in inputs}
    unmatched = [
        port for port, name in names.items() if name not in known and not name.startswith(SENSOR_PREFIX)
    ]
    pictures = [port for port in unmatched if len(port.shape) >= 3 and port.name not in given]
    if len(pictures) == 1 and "frame" not in names.values():
        names[pictures[0]] = "frame"
        unmatched.remove(pictures[0])
    if unmatched:
        raise Refusal(
            f"what should the input {unmatched[0]} be given? Say --port {unmatched[0].name}=WHAT, with one "
            f"of {', '.join(INPUTS)} or {ZEROS}. `state` also needs --port OUTPUT=next_state."
        )
    return list(names.items()), results
