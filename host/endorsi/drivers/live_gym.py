"""A Gymnasium environment in real time, for the console. The twin is one."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass

from endorsi.drivers.gym import Episode, Step
from endorsi.drivers.host_board import open_host_board, working
from endorsi.drivers.link import Link
from endorsi.evidence.trials import Conditions, Label
from endorsi.robot.rigs import Rig
from endorsi.runtime.config import motor_wiring
from endorsi.runtime.connection import Breakdown, Connection
from endorsi.runtime.controls import Controls
from endorsi.runtime.frames import Frame, NewestFrame
from endorsi.runtime.sensors import Sensors, Values
from endorsi_core import SECOND_NS, TICK_NS, PtyBoard

Episodes = Callable[[Conditions | None], Episode]  # the one that is wanted, or else the next in turn

# A step comes this long after a tick, so that it already holds some of that tick's command.
STEP_LAG_NS = 10_000_000
MAX_STEPS_AT_ONCE = 4


@dataclass(frozen=True)
class GymDriver:
    """The `Driver` of a simulated rig."""

    rig: Rig
    episodes: Episodes
    wired_as: Rig | None = None  # whose signs and swap the motors have, for a calibration to discover

    @contextmanager
    def connect(self) -> Iterator[Connection]:
        with open_host_board(self.rig) as (board, link):
            breakdown = Breakdown(link.loop)
            simulator = _LiveEnv(self, board, link)
            simulator.reset(None)
            with closing(simulator), working(simulator.run, breakdown):
                yield Connection(
                    loop=link.loop,
                    board=link.info,
                    physical=False,
                    camera=simulator.camera,
                    sensors=simulator.sensors,
                    simulator=simulator,
                    breakdown=breakdown,
                )


class _LiveEnv:
    """Steps an episode by the board's outputs. One with a judge waits while the motors are disarmed."""

    conditions: Conditions

    def __init__(self, driver: GymDriver, board: PtyBoard, link: Link) -> None:
        self._driver, self._board, self._link = driver, board, link
        self.rig, self.rule = driver.rig, ""
        self.camera, self.sensors = NewestFrame(), Sensors()
        self.verdict: Label | None = None
        self.controls: Controls | None = None
        self._lock = threading.Lock()

    def reset(self, wanted: Conditions | None) -> Conditions:
        with self._lock:
            self._simulation, seed, self.conditions = self._driver.episodes(wanted)
            self._step = self._simulation.reset(seed)
            self.rig, self.verdict = self._simulation.rig, None
            self.rule = getattr(self._simulation.env.unwrapped, "rule", "")
            self._wiring = motor_wiring(self.rig.robot, self._link.info, self._driver.wired_as)
            self.sensors.use(self.rig.sensors)
            self._publish(self._step)
        return self.conditions

    def close(self) -> None:
        self._simulation.env.close()

    def run(self, leaving: threading.Event) -> None:
        before_ms, travel_before = self._board.progress()
        due_ns = time.monotonic_ns()
        while not leaving.wait((due_ns - time.monotonic_ns()) / SECOND_NS):
            # A late thread loses frames, as a camera would, but not the motors' travel.
            steps = 1 + max(time.monotonic_ns() - due_ns, 0) // TICK_NS
            uptime_ms, travel = self._board.progress()
            with self._lock:
                output = (travel - travel_before) @ self._wiring * 1000 / max(uptime_ms - before_ms, 1)
                self._advance(output, min(steps, MAX_STEPS_AT_ONCE))
            before_ms, travel_before = uptime_ms, travel
            due_ns = self._in_phase(due_ns + steps * TICK_NS)

    def _advance(self, output: Values, steps: int) -> None:
        loop = self._link.loop
        for _ in range(steps):
            if self._simulation.endless or (loop.armed and not self.verdict):
                self._step = self._simulation.step(output)
                self.verdict = self._step.verdict
        if self.verdict:
            loop.stop()
        self._publish(self._step)

    def _publish(self, step: Step) -> None:
        now_ns = time.monotonic_ns()
        for name, value in step.readings.items():
            self.sensors.publish(name, value, now_ns)
        if controls := self.controls:
            controls.follow(step.hands, step.hint)
        self.camera.publish(Frame(step.pixels, now_ns, rendered=True))

    def _in_phase(self, due_ns: int) -> int:
        """The time nearest to `due_ns` that follows a tick by the lag."""
        after_tick_ns = self._board.commanded_ns + STEP_LAG_NS
        return after_tick_ns + round((due_ns - after_tick_ns) / TICK_NS) * TICK_NS
