"""The four interfaces that carry the design: `Robot`, `Driver`, `Pilot` and `Recipe`."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from endorsi.evidence.video import Image
from endorsi.robot.robot import Robot as Robot
from endorsi.runtime.connection import Connection
from endorsi.runtime.controls import NO_HINT, Hint
from endorsi.runtime.frames import Frame
from endorsi.runtime.sensors import Values

Chunk = NDArray[np.float32]  # 8 steps x the robot's axes, in motor units
Evidence = TypeVar("Evidence", contravariant=True)
Lesson = TypeVar("Lesson", covariant=True)

# `Robot` is data: the axes by role, with their rates, limits and travel, and the sensors.


class Driver(Protocol):
    """How limited commands reach a robot's motors, and how frames and readings come back."""

    def connect(self) -> AbstractContextManager[Connection]:
        """A ticking, disarmed loop that the robot obeys. Leaving stops the motors."""


@dataclass(frozen=True, slots=True)
class Observation:
    """What a pilot is given."""

    frame: Frame
    history: tuple[Image, Image]  # one and two ticks earlier; at the start, the oldest frame there is
    elapsed_ticks: int  # from the arming to this frame
    hint: Hint | Values = NO_HINT
    position: Values | None = None  # of each axis at the frame's capture, in mm or degrees from neutral
    sensors: Mapping[str, Values] = field(default_factory=dict)  # the newest readings


class Pilot(Protocol):
    """What proposes commands: an ONNX graph, or a script. A person's go past it, through `Controls`."""

    def reset(self, seed: int) -> None:
        """Forget the last attempt."""

    def plan(self, observation: Observation) -> Chunk: ...


class Recipe(Protocol[Evidence, Lesson]):
    """From trials to training samples. `research.evolution.recipe` defines what goes in and comes out."""

    def __call__(self, evidence: Evidence, /) -> Lesson: ...
