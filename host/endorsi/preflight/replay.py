"""Shows a policy frames that do not answer to it, and collects what the control loop would have done."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from endorsi.preflight.footage import Moment
from endorsi.robot.robot import Robot
from endorsi.runtime.interfaces import Chunk, Observation, Pilot
from endorsi.runtime.runner import Attempt
from endorsi.runtime.virtual import VirtualSession
from endorsi_core import LoopConfig

Records = NDArray[np.void]  # the control loop's, one a tick


def replay(pilot: Pilot, robot: Robot, config: LoopConfig, moments: Iterable[Moment]) -> Records:
    """The loop's record of one tick for each moment. `pilot` speaks the axes of `robot`."""
    prompted = _Prompted(pilot)
    attempt = Attempt(robot=robot, config=config, pilot=prompted, guarded=False)
    with VirtualSession(attempt).armed() as session:
        for moment in moments:
            prompted.moment = moment
            session.tick(moment.pixels)
    return session.all_records()


class _Prompted:
    """Gives a pilot the rest of each moment. What a moment leaves open goes on from the last that said it."""

    moment: Moment

    def __init__(self, pilot: Pilot) -> None:
        self._pilot = pilot

    def reset(self, seed: int) -> None:
        self._pilot.reset(seed)
        self._position_offset, self._ticks_offset = np.zeros(1), 0

    def plan(self, observation: Observation) -> Chunk:
        moment = self.moment
        assert observation.position is not None
        if moment.position is not None:
            self._position_offset = moment.position - observation.position
            self._ticks_offset = moment.elapsed_ticks - observation.elapsed_ticks
        return self._pilot.plan(
            replace(
                observation,
                elapsed_ticks=observation.elapsed_ticks + self._ticks_offset,
                hint=moment.hint,
                position=observation.position + self._position_offset,
                sensors=moment.sensors,
            )
        )
