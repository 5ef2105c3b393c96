"""How far a scope may advance, given the forces that it feels."""

import math
from collections import deque

import numpy as np
from numpy.typing import ArrayLike

from endorsi.robot.rig_tables import SensorChannel
from endorsi_core import SECOND_NS

# A scope goes on for a moment after a stop, so it slows in time to end below this share of a force limit.
CEILING = 1.05
# A breath presses on a wedged scope even after a stop. Past this share of the limit the scope creeps, so
# that each breath's crest is little higher than the last.
WEDGED = 0.5
CREEP = 1 / 3  # of the pace that the crest would otherwise allow
BREATH_NS = 5 * SECOND_NS


class Headroom:
    """One channel's `room_mm`: what the scope may cover in its reaction time. Only a force limits it."""

    def __init__(self, channel: SensorChannel) -> None:
        self._channel = channel
        self.room_mm = math.inf
        # The times and forces of the last breath's readings that no later one has topped.
        self._crests: deque[tuple[int, float]] = deque()

    def take(self, time_ns: int, values: ArrayLike) -> None:
        channel, crests = self._channel, self._crests
        if not (channel.unit == "N" and channel.limit and channel.stiffness_n_mm):
            return
        force_n = float(np.linalg.norm(values))
        while crests and crests[-1][1] <= force_n:
            crests.pop()
        crests.append((time_ns, force_n))
        while time_ns - crests[0][0] > BREATH_NS:
            crests.popleft()
        _, crest_n = crests[0]
        ceiling_n = CEILING * channel.limit
        spare_n = CREEP * (ceiling_n - crest_n) if crest_n > WEDGED * channel.limit else ceiling_n - force_n
        self.room_mm = spare_n / channel.stiffness_n_mm
