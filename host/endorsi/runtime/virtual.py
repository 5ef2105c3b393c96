"""An arming in virtual time: the cart's own steps, C tick and firmware core, around a simulator."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from endorsi.evidence.candidates import Manifest
from endorsi.evidence.video import Image
from endorsi.robot.rigs import Rig
from endorsi.runtime.config import for_rig, loop_config, motor_wiring
from endorsi.runtime.frames import Frame
from endorsi.runtime.interfaces import Pilot
from endorsi.runtime.runner import Attempt, TrialRunner
from endorsi.runtime.sensors import Sensors, Values
from endorsi_core import SECOND_NS, TICK_DTYPE, TICK_NS, ControlLoop, Lease, Reason, VirtualBoard

TICK_MS = TICK_NS // 1_000_000


def unguarded(rig: Rig, pilot: Pilot, manifest: Manifest | None = None, seed: int = 0) -> "VirtualSession":
    """A session with no motion guard. `pilot` speaks the axes of `manifest`, or else the rig's."""
    pilot = for_rig(pilot, manifest, rig.robot) if manifest else pilot
    config = loop_config(rig, manifest)
    return VirtualSession(Attempt(robot=rig.robot, config=config, pilot=pilot, seed=seed, guarded=False))


@dataclass
class VirtualClock:
    now_ns: int = 0

    def __call__(self) -> int:
        return self.now_ns


class VirtualSession:
    """One arming in virtual time. Inside `armed`, the caller moves the world by what `tick` returns."""

    def __init__(self, attempt: Attempt, sensors: Sensors | None = None, wired_as: Rig | None = None) -> None:
        """`wired_as` gives the motors that rig's signs and swap, for a calibration to discover."""
        self._board = VirtualBoard(attempt.config.board.name)
        self._to_axes = motor_wiring(attempt.robot, attempt.config.board, wired_as)
        self._travel = self._board.travel
        self._sensors = sensors or Sensors()
        self.clock = VirtualClock()
        self.loop = ControlLoop()
        self.runner = TrialRunner(self.loop, attempt, self.clock, self._sensors)
        self.records: list[NDArray[np.void]] = []

    @contextmanager
    def armed(self) -> Iterator[Self]:
        """Whatever happens inside, the recording is sealed."""
        try:
            self._board.place(0)
            # The host arms only a board that it has heard from.
            self._pass_time()
            self.runner.arm()
            yield self
        finally:
            self.loop.stop(Reason.INTERRUPTED)
            self.runner.seal()

    def tick(self, pixels: Image, readings: Mapping[str, object] | None = None) -> Values:
        """Take this frame and let one tick pass. Returns the mean output of each axis meanwhile."""
        for name, value in (readings or {}).items():
            self._sensors.publish(name, value, self.clock.now_ns)
        observation = self.runner.observe(Frame(pixels, self.clock.now_ns, rendered=True))
        if observation:
            self.runner.check_motion(observation)
        self.loop.renew(Lease.OPERATOR, self.clock.now_ns)
        self._board.receive(self.loop.tick(self.clock.now_ns))
        self._pass_time()
        # Planning after the tick is what makes inference take one tick of virtual time.
        if observation:
            self.runner.plan(observation)
        self.records.append(self.runner.record())
        before, self._travel = self._travel, self._board.travel
        return (self._travel - before) @ self._to_axes / (TICK_NS / SECOND_NS)

    def all_records(self) -> NDArray[np.void]:
        # Many times faster than concatenating structured arrays.
        return np.frombuffer(b"".join(part.data for part in self.records), TICK_DTYPE)

    def _pass_time(self) -> None:
        self.clock.now_ns += TICK_NS
        self.loop.receive(self._board.advance(TICK_MS), self.clock.now_ns)
