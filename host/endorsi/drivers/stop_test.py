"""Tests a physical class's promise that its robot stops by itself when commands cease."""

import time

import numpy as np

from endorsi.drivers.python_class import MOVE_PERIOD_S, Ceasing
from endorsi.errors import Refusal
from endorsi.picture_motion import detail_of, motion_between
from endorsi.runtime.sensors import Values
from endorsi.runtime.session import RigSession
from endorsi.runtime.stopping import StopTest, record_stop_test
from endorsi_core import SECOND_NS, SLOTS, WATCHDOG_NS

SPEEDS = {"mm": -3.0, "deg": 10.0}  # a second; insertion is used only if there is nothing else
LONGEST_DRIVE_S = 2.0
WATCH_S = 0.4
CLEAR_MOTION = 0.03  # of the picture within `WATCH_S`, as `PictureMotion` measures it
SURE = 0.2
LATE_FRAME_S = 1.0
LATE_ANSWER_S = 0.5


def run_stop_test(session: RigSession, ceasing: Ceasing) -> StopTest:
    """Drive one axis slowly, cease commands without a stop, and watch the picture."""
    rig, robot = session.rig, session.rig.robot
    axis = next((axis for axis in robot.axes if axis.role != "insert"), robot.axes[0])
    command = np.eye(len(robot.axes))[robot.index(axis.role)] * SPEEDS[axis.unit] / axis.rate
    session.jog()
    try:
        end_s = time.monotonic() + LONGEST_DRIVE_S
        while (driven := _motion(session, command, WATCH_S)) < CLEAR_MOTION:
            if time.monotonic() > end_s:
                raise Refusal(
                    f"{axis.name} was driven and the picture hardly moved. Face something with detail."
                )
        ceasing.on = True
        _motion(session, None, WATCHDOG_NS / SECOND_NS + rig.geometry.delay_ms / 1000)
        result = StopTest(driven, _motion(session, None, WATCH_S))
        if result.passed:
            _check_unaided(session, ceasing)
    finally:
        session.stop()
        ceasing.on = False
        session.finish()
    record_stop_test(session.workspace, rig, result)
    return result


def _check_unaided(session: RigSession, ceasing: Ceasing) -> None:
    """A stalled host, a hold or a travel limit sends a stop, which would pass for the robot's own."""
    watched_s = time.monotonic()
    while ceasing.unslowed_s < watched_s:
        if time.monotonic() > watched_s + LATE_ANSWER_S:
            raise Refusal(
                "the robot was told to stop during the test, which therefore shows nothing. Close other "
                "programs, start from the neutral pose, and try again."
            )
        session.heartbeat()
        time.sleep(MOVE_PERIOD_S)


def _motion(session: RigSession, command: Values | None, seconds: float) -> float:
    """How far the picture moves in so many seconds, under this command."""
    seen_ns, end_s = 0, time.monotonic() + seconds
    before, moved = None, np.zeros(SLOTS)
    # The frames must cover the whole time, or a camera that lags would pass for a robot at rest.
    while seen_ns < end_s * SECOND_NS:
        if time.monotonic() > end_s + LATE_FRAME_S:
            raise Refusal("the camera stalled during the test. Check its source and cable.")
        session.heartbeat()
        session.steer(command)
        if not session.loop.armed:
            raise Refusal(f"the test was cut short. {session.status().cause}")
        if frame := session.camera.next_frame(seen_ns, 0.05):
            seen_ns, after = frame.captured_ns, detail_of(frame.pixels)
            if before:
                motion = motion_between(before, after)
                # A picture that cannot be followed must never pass for a still one.
                if motion.confidence < SURE:
                    raise Refusal("the picture could not be followed. Face something with detail.")
                moved += motion.by_role
            before = after
    return float(np.linalg.norm(moved))
