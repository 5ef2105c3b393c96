"""What an environment asks of a scene, and of one attempt in it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

import numpy as np
from numpy.typing import ArrayLike, NDArray

from endorsi.evidence.outcomes import Outcome
from endorsi.evidence.video import Image
from endorsi.robot.rigs import Rig
from endorsi.robot.robot import Robot

Options = Mapping[str, float | str]

CRUISE_UNITS = 14.0


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    cause: str


@dataclass(frozen=True)
class Advice:
    """What someone who sees the hidden state would do now."""

    command: NDArray[np.float64]  # for each of the robot's axes, in motor units
    astray: bool  # the trial is about to fail, unless they step in
    settled: bool  # it is going well enough for them to let go


class TrialState(Protocol):
    """One trial's hidden state. Policies get only `capture` and `readings`."""

    robot: Robot
    rule: str  # for a person at the console: what counts as success
    operator_rng: np.random.Generator

    def capture(self) -> Image: ...

    def readings(self) -> dict[str, Any]:
        """Those of `hint` and `sensors` that the scene gives."""

    def step(self, command: ArrayLike) -> None:
        """Let one tick pass under the motors' mean output, one value for each axis."""

    def judge(self, insert: float) -> Verdict | None:
        """Call after each step of a trial, with that step's insertion command."""

    def advice(self) -> Advice: ...

    def measures(self) -> dict[str, float]:
        """For tables, never for training."""


class Task(Protocol):
    """A named scene."""

    @property
    def rig(self) -> Rig:
        """The scope that faces it, unless the caller brings another."""

    @property
    def targets(self) -> tuple[str, ...]:
        """The places that a trial may be sent to."""

    def check(self, options: Options, rig: Rig) -> None:
        """Refuse options or a robot that do not suit the scene."""

    def attempt(self, options: Options, rig: Rig, seed: int, judged: bool) -> TrialState:
        """With no judge to end it, an attempt's walls have to hold the scope back."""
