"""A calibration's motors on a simulator, in virtual time."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
from numpy.typing import NDArray

from endorsi.calibration.motors import Motors, Signs
from endorsi.calibration.strokes import check_free
from endorsi.drivers.gym import Simulation
from endorsi.errors import Refusal
from endorsi.picture_motion import Floats
from endorsi.robot.rigs import Rig
from endorsi.runtime.config import board_for
from endorsi.runtime.frames import Frame
from endorsi.runtime.runner import Attempt
from endorsi.runtime.virtual import VirtualSession


class VirtualJogger:
    """The `Jogger` of a simulator. Episodes may be short, so each motor gets its own, from one seed."""

    def __init__(self, simulation: Simulation, seed: int, wired_as: Rig | None = None) -> None:
        self._simulation, self._seed, self._wired_as = simulation, seed, wired_as
        self.motors = Motors(simulation.rig, board_for(simulation.rig))

    @contextmanager
    def armed(self, signs: Signs) -> Iterator[None]:
        self._step = self._simulation.reset(self._seed)
        attempt = Attempt(robot=self.motors.rig.robot, config=self.motors.config(signs))
        with VirtualSession(attempt, wired_as=self._wired_as).armed() as self._session:
            yield

    def step(self, command: Floats) -> Frame:
        self._session.runner.controls.steer(command)
        self._step = self._simulation.step(self._session.tick(self._step.pixels))
        if verdict := self._step.verdict:
            raise Refusal(f"the episode ended during the calibration ({verdict.cause}). Try another --seed.")
        snapshot = self._session.loop.snapshot()
        check_free(snapshot, snapshot.reason.sentence)
        return Frame(self._step.pixels, self._session.clock.now_ns)

    def records(self) -> NDArray[np.void]:
        return self._session.all_records()
