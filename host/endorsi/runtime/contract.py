"""The one kind of policy: an ONNX graph with these inputs and outputs."""

from collections.abc import Iterable, Mapping, Sequence
from math import prod
from typing import NamedTuple

from endorsi.errors import Refusal
from endorsi.evidence.episodes import SENSOR_PREFIX
from endorsi.robot.robot import ROLES, Robot
from endorsi_core import CHUNK_STEPS, FRAME_SIDE

Shape = tuple[int, ...]

FRAME_SHAPE = (FRAME_SIDE, FRAME_SIDE, 3)
AXIS_COUNTS = range(1, len(ROLES) + 1)
MAX_FREE_ELEMENTS = 1 << 24  # of `state` and of `noise`

# Name -> element type, and the shapes allowed (any fixed shape, if none is listed).
Contract = dict[str, tuple[str, tuple[Shape, ...]]]
INPUTS: Contract = {
    "frame": ("uint8", (FRAME_SHAPE,)),
    "history": ("uint8", ((2, *FRAME_SHAPE),)),
    "elapsed_ticks": ("int64", ((), (1,))),
    "state": ("float", ()),
    "noise": ("float", ()),
    "hint": ("float", ((2,),)),
    "position": ("float", tuple((count,) for count in AXIS_COUNTS)),
    f"{SENSOR_PREFIX}NAME": ("float", ()),
}
OUTPUTS: Contract = {
    "chunk": ("float", tuple((CHUNK_STEPS, count) for count in AXIS_COUNTS)),
    "next_state": ("float", ()),
}


class Port(NamedTuple):
    name: str
    element: str  # ONNX's name for the type
    shape: Sequence[int | str | None]  # a dimension that is not fixed is not an int


class Ports(NamedTuple):
    """What a graph takes, and how many axes it drives."""

    inputs: Mapping[str, Shape]
    axes: int

    @property
    def sensors(self) -> dict[str, Shape]:
        named = ((name, shape) for name, shape in self.inputs.items() if name.startswith(SENSOR_PREFIX))
        return {name.removeprefix(SENSOR_PREFIX): shape for name, shape in named}

    def check_fit(self, name: str, spoken: Robot, robot: Robot) -> None:
        """Refuse unless the graph drives the axes of `spoken`, and `robot` has the sensors that it reads."""
        if self.axes != len(spoken.axes):
            raise Refusal(
                f"the graph of candidate {name} gives a chunk of the wrong shape: it has {self.axes} axes, "
                f"and its robot has {', '.join(spoken.roles)}. Export it again."
            )
        offered = {sensor.name: (sensor.size,) for sensor in robot.sensors}
        for sensor, shape in self.sensors.items():
            if offered.get(sensor) != shape:
                raise Refusal(
                    f"candidate {name} reads a sensor `{sensor}`, size {list(shape)}. The rig has none: "
                    f"add [sensors.{sensor}] to the rig file."
                )


def check_ports(input_ports: Iterable[Port], output_ports: Iterable[Port]) -> Ports:
    """Refuse a port that breaks the contract."""
    inputs = {port.name: _shape(port, INPUTS, "input") for port in input_ports}
    outputs = {port.name: _shape(port, OUTPUTS, "output") for port in output_ports}
    if "frame" not in inputs or "chunk" not in outputs:
        raise Refusal("the graph must take an input named `frame` and give an output named `chunk`.")
    if inputs.get("state") != outputs.get("next_state"):
        raise Refusal("the graph's `state` input and `next_state` output must come as a pair of one shape.")
    axes = outputs["chunk"][1]
    if inputs.get("position", (axes,)) != (axes,):
        raise Refusal(f"the graph's `position` must have one value for each of its chunk's {axes} axes.")
    return Ports(inputs, axes)


def _shape(port: Port, contract: Contract, side: str) -> Shape:
    entry = f"{SENSOR_PREFIX}NAME" if port.name.startswith(SENSOR_PREFIX) else port.name
    if entry not in contract:
        raise Refusal(f"the graph has an {side} {port.name!r}; a policy's may be {', '.join(contract)}.")
    element, allowed = contract[entry]
    shape = tuple(size if isinstance(size, int) else 0 for size in port.shape)
    fits = shape in allowed if allowed else min(shape, default=1) > 0 and prod(shape) <= MAX_FREE_ELEMENTS
    if port.element != element or not fits:
        shapes = " or ".join(str(list(shape)) for shape in allowed)
        wanted = shapes or f"of a fixed shape, up to {MAX_FREE_ELEMENTS} elements"
        raise Refusal(
            f"the graph's {side} `{port.name}` has the wrong shape or type: it is "
            f"{port.element} {list(port.shape)}, and must be {element} {wanted}."
        )
    return shape
