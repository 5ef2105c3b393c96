"""Pilots that read the twin's state instead of its picture: `teacher`, `straight` and the demonstrators."""

import cmath
import math
from abc import ABC, abstractmethod
from collections import deque
from typing import Literal, Protocol

import numpy as np
from numpy.typing import ArrayLike

from endorsi.robot.robot import Robot
from endorsi.runtime.interfaces import Chunk, Observation
from endorsi.twin.hands import Drift
from endorsi.twin.interfaces import CRUISE_UNITS, Advice
from endorsi.twin.settings import TICK_S
from endorsi.twin.world import World
from endorsi_core import CHUNK_STEPS


class Adviser(Protocol):
    """An environment of the twin, or one attempt in it."""

    robot: Robot

    def advice(self) -> Advice: ...


class Operator(ABC):
    def __init__(self, adviser: Adviser) -> None:
        self._adviser = adviser

    def reset(self, seed: int) -> None:  # noqa: B027 - an operator is made for one attempt
        pass

    def plan(self, observation: Observation) -> Chunk:
        return np.tile(np.asarray(self.command(), np.float32), (CHUNK_STEPS, 1))

    @abstractmethod
    def command(self) -> ArrayLike:
        """For each of the robot's axes."""


class Straight(Operator):
    """The floor: it pushes and never steers."""

    def command(self) -> ArrayLike:
        return self._adviser.robot.by_axis([CRUISE_UNITS, 0, 0, 0])


class Teacher(Operator):
    """The ceiling: it knows the way, and the scope's true rates."""

    def command(self) -> ArrayLike:
        return self._adviser.advice().command


class Demonstrator(Operator):
    """Reacts late, and a little differently in each episode."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._world, self._rng = world, world.operator_rng
        self._glimpses: deque[complex] = deque(maxlen=int(self._rng.integers(3, 7)))
        self._vigour = self._rng.uniform(0.75, 1.25)

    def command(self) -> ArrayLike:
        insert, turn = self.decide()
        # Positive commands steer up and left.
        return insert, -turn.imag, -turn.real

    @abstractmethod
    def decide(self) -> tuple[float, complex]:
        """The insertion command, and the bending command as rightwards + i downwards."""

    def _perceived_bearing(self) -> complex:
        world = self._world
        self._glimpses.append(world.scope.pose.bearing(world.scene.target(world.tip_z)[0]))
        return self._glimpses[0]


class StomachDemonstrator(Demonstrator):
    """Follows the stomach's target, with an unsteady hand and without advancing."""

    RANGE_UNITS = (-9.0, 10.0)
    UNITS_PER_RAD = (17.0, 12.5)  # horizontal, vertical: the paper's 32.3 and 23.8 a frame's width

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._tremor = Drift(2.1, 0.2, self._rng)

    def decide(self) -> tuple[float, complex]:
        seen = self._vigour * self._perceived_bearing()
        tremor = self._tremor.next()
        wanted = np.multiply(self.UNITS_PER_RAD, (seen.real, seen.imag))
        wanted += (tremor.real, tremor.imag)
        return 0.0, -complex(*np.clip(-wanted, *self.RANGE_UNITS))


class ColonDemonstrator(Demonstrator):
    """Bends towards the colon's lumen, advances without bending, inspects the wall, and starts again."""

    UNITS_PER_RAD = 300.0
    ALIGNED_RAD = 0.09
    WARY_MM = 4.0

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._misjudgement = Drift(0.04, 1.5, self._rng)
        self._tremor = Drift(5.0, 0.3, self._rng)
        self._phase: Literal["align", "advance", "inspect"] = "align"
        self._left_s = self._speed = 0.0
        self._glance = self._stick = 0j

    def decide(self) -> tuple[float, complex]:
        error_rad = self._perceived_bearing() + self._misjudgement.next()
        self._move_on(error_rad)
        tremor = self._tremor.next()
        if self._phase == "advance":
            self._stick = 0j
            return self._speed, 0.2 * tremor
        aim_rad = error_rad + (self._glance if self._phase == "inspect" else 0)
        self._stick += 0.4 * (self._vigour * self.UNITS_PER_RAD * aim_rad - self._stick)
        return 0.0, self._stick + tremor

    def _move_on(self, error_rad: complex) -> None:
        rng = self._rng
        self._left_s -= TICK_S
        if self._phase == "align":
            if abs(error_rad) < self.ALIGNED_RAD:
                self._phase, self._left_s = "advance", rng.uniform(0.7, 1.2)
                self._speed = rng.uniform(20, 30)
        elif self._world.clearance_mm() < self.WARY_MM:
            self._phase = "align"
        elif self._left_s <= 0 and self._phase == "advance":
            self._phase, self._left_s = "inspect", rng.uniform(0.8, 1.8)
            self._glance = cmath.rect(rng.uniform(0.3, 0.65), rng.uniform(0, math.tau))
        elif self._left_s <= 0:
            self._phase = "align"
