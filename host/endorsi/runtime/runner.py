"""The steps of one arming. A cart calls them from three threads; a simulator calls them in turn."""

import shutil
from collections import deque
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from endorsi.errors import Refusal
from endorsi.evidence.recordings import RecordingWriter
from endorsi.evidence.tables import STAGES, tick_table
from endorsi.evidence.workspace import Workspace
from endorsi.robot.robot import Robot
from endorsi.runtime.connection import Breakdown
from endorsi.runtime.controls import Clock, Controls
from endorsi.runtime.frames import Frame, history_of
from endorsi.runtime.interfaces import Observation, Pilot
from endorsi.runtime.motion_guard import MotionGuard
from endorsi.runtime.sensors import Sensors, SensorWatch, Values
from endorsi_core import SECOND_NS, SLOTS, TICK_NS, ControlLoop, Lease, LoopConfig, Reason

MIN_FREE_BYTES = 200 << 20  # twice the longest recording of a noisy picture
# Recording outlasts motion, until the label, but an abandoned trial must not fill the disk.
MAX_RECORDING_NS = 600 * SECOND_NS
# Far more than the recorder's lease allows while armed; it bounds memory when the disk hangs.
MAX_WAITING_FRAMES = 100
REASON_NAMES = {reason: reason.name.lower() for reason in Reason}


def check_free_space(workspace: Workspace) -> None:
    if shutil.disk_usage(workspace.root).free < MIN_FREE_BYTES:
        raise Refusal(f"the workspace's disk has under {MIN_FREE_BYTES >> 20} MB free. Make room first.")


@dataclass(frozen=True, kw_only=True)
class Attempt:
    """What one arming is to be."""

    robot: Robot
    config: LoopConfig
    pilot: Pilot | None = None  # in the robot's axes; None if only a person drives
    seed: int = 0
    writer: RecordingWriter | None = None  # nothing is stored without one
    guarded: bool = True  # false where even a still picture is no fault
    replayed: bool = False  # a video, or a camera on a desk, with no real motors
    backing: bool = False  # a person may back away from a sensor's limit


def _allow_advance(loop: ControlLoop, robot: Robot, room_mm: float) -> None:
    if "insert" in robot.roles:
        loop.set_room(room_mm / robot.axis("insert").rate)


class TrialRunner:
    """Observes frames, plans from them and records, from `arm` until `seal`."""

    def __init__(self, loop: ControlLoop, attempt: Attempt, clock: Clock, sensors: Sensors) -> None:
        self._loop, self._attempt, self._clock, self._sensors = loop, attempt, clock, sensors
        self.writer = attempt.writer
        self.has_pilot = attempt.pilot is not None
        self.controls = Controls(loop, attempt.robot, clock)
        self.breakdown = Breakdown(loop)
        allow_mm = partial(_allow_advance, loop, attempt.robot)
        self._watch = SensorWatch(sensors, self.breakdown.disarm, allow_mm, attempt.backing)
        self._guard = MotionGuard(attempt.robot, attempt.replayed) if attempt.guarded else None
        self._tick_row = tick_table(attempt.robot).dtype
        self._to_axes = attempt.robot.by_axis(np.eye(SLOTS))
        self._to_position = self._to_axes * attempt.robot.rates
        self._recent: deque[Frame] = deque(maxlen=4)
        self._waiting: deque[Frame] = deque()
        self._frame_numbers: dict[int, int] = {}

    def arm(self, before: Frame | None = None) -> None:
        """Arm the loop. Given the frame `before`, a picture that is already frozen never counts as new."""
        self._previous = before
        if self._attempt.pilot:
            self._attempt.pilot.reset(self._attempt.seed)
        self.armed_ns = self._due_ns = self._clock()
        self._arming = self._loop.arm(self._attempt.config, self.armed_ns)
        self._sensors.watch = self._watch
        self._watch.pace()
        if before:
            self._loop.renew(Lease.CAMERA, before.captured_ns)

    def observe(self, frame: Frame) -> Observation | None:
        """Take a camera's frame. None if it is not new, or if a camera faster than 20 Hz sent it early."""
        previous, self._previous = self._previous, frame
        if frame.repeats(previous):
            return None
        self._loop.renew(Lease.CAMERA, frame.captured_ns)
        if frame.captured_ns < self._due_ns:
            return None
        # The slack lets a 20 Hz camera jitter without losing frames.
        self._due_ns = max(self._due_ns + TICK_NS, frame.captured_ns + TICK_NS // 5)
        elapsed_ns = frame.captured_ns - self.armed_ns
        if self.writer and elapsed_ns < MAX_RECORDING_NS and len(self._waiting) < MAX_WAITING_FRAMES:
            self._frame_numbers[frame.captured_ns] = len(self._frame_numbers)
            self._waiting.append(frame)
        history = history_of(frame, self._recent)
        self._recent.append(frame)
        position, readings = self._position_at(frame.captured_ns), self._sensors.newest()
        return Observation(frame, history, elapsed_ns // TICK_NS, self.controls.hint, position, readings)

    def check_motion(self, observation: Observation) -> None:
        """Disarm if the scope has been driven and the picture does not show it."""
        assert observation.position is not None
        if self._guard and self._guard.lost(observation.frame.pixels, observation.position):
            self.breakdown.disarm(Reason.MOTION_NOT_SEEN, "")

    def plan(self, observation: Observation) -> None:
        """Ask the pilot, and hand its chunk to the loop at the time when it answers."""
        if pilot := self._attempt.pilot:
            with np.errstate(invalid="ignore"):
                chunk = pilot.plan(observation) @ self._to_axes.T
            self._loop.submit(self._arming, chunk, observation.frame.captured_ns, self._clock())

    def record(self) -> NDArray[np.void]:
        """Store what is new, renew the recorder's lease, and return the loop's new tick records."""
        if silence := self._sensors.silence(self._clock()):
            self.breakdown.disarm(Reason.SENSOR_SILENT, silence)
        records, readings = self._loop.drain(), self._watch.drain()
        if self.writer:
            kept = records[records["time_ns"] - self.armed_ns < MAX_RECORDING_NS]
            self.writer.add_ticks(self._ticks(kept))
            for name, taken in readings.items():
                times_ns, values = zip(*taken, strict=True)
                if times_ns[0] - self.armed_ns < MAX_RECORDING_NS:
                    self.writer.add_readings(name, np.subtract(times_ns, self.armed_ns) / SECOND_NS, values)
            while self._waiting:
                frame = self._waiting.popleft()
                self.writer.add_frame(frame.pixels, (frame.captured_ns - self.armed_ns) / SECOND_NS)
        self._loop.renew(Lease.RECORDER, self._clock())
        return records

    def seal(self) -> None:
        self._sensors.watch = None
        # The next policy may not fit in memory beside this one.
        self._attempt = replace(self._attempt, pilot=None)
        if self.writer:
            self.writer.seal(REASON_NAMES[self._loop.snapshot().reason])

    def _position_at(self, time_ns: int) -> Values:
        """The board's newest count, taken back to that time at its reported speed."""
        snapshot = self._loop.snapshot()
        since_s = (snapshot.status.received_ns - time_ns) / SECOND_NS if snapshot.status else 0.0
        return np.asarray((snapshot.position - since_s * np.array(snapshot.reported)) @ self._to_position)

    def _ticks(self, records: NDArray[np.void]) -> NDArray[np.void]:
        ticks = np.zeros(len(records), self._tick_row)
        if len(records):
            ticks["time_s"] = (records["time_ns"] - self.armed_ns) / SECOND_NS
            ticks["late_ms"] = records["lateness_ns"] / 1e6
            ticks["frame"] = [self._frame_numbers.get(ns, -1) for ns in records["captured_ns"].tolist()]
            ticks["reason"] = [REASON_NAMES[reason] for reason in records["reason"].tolist()]
            ticks["hint"] = [self.controls.hint_at(ns) for ns in records["time_ns"].tolist()]
            ticks["position"] = records["position"] @ self._to_position
            for stage in STAGES:
                ticks[stage] = records[stage] @ self._to_axes
            for field in ("intervention", "board_state", "board_fault"):
                ticks[field] = records[field]
        return ticks
