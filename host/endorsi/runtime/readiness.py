"""Finds what would stop a trial before an attempt is spent on it."""

import time

from endorsi.errors import Refusal
from endorsi.robot.rigs import Rig
from endorsi.runtime.config import loop_config
from endorsi.runtime.connection import Connection
from endorsi.runtime.frames import Camera, Frame
from endorsi_core import BOARD_SILENCE_NS, SECOND_NS, TICK_NS, BoardState, ControlLoop, Reason, Snapshot

FRESH_FRAME_S = 1.0
# Any slower, and the 150 ms watchdog stops the scope between one frame's plan and the next.
MIN_CAMERA_HZ = 10
SETTLE_S = 0.25  # by then a board that cannot hear the stop has stopped by itself


def check_ready(rig: Rig, connection: Connection, backing: bool) -> Frame:
    """Refuse unless the driver, the board, the camera and the sensors work. Returns the present frame."""
    if connection.breakdown and connection.breakdown.cause:
        raise Refusal(f"the driver has failed ({connection.breakdown.cause}). Quit, and start again.")
    snapshot = connection.loop.snapshot()
    if not hears_board(snapshot):
        raise Refusal(f"the board on {rig.port} is silent. Check its cable and power.")
    if snapshot.status and snapshot.status.state == BoardState.FAULT:
        _clear_fault(rig, connection)
    frame = _live_frame(rig, connection.camera)
    connection.sensors.check_ready(time.monotonic_ns(), backing)
    return frame


def hears_board(snapshot: Snapshot) -> bool:
    age_ns = snapshot.status_age_ns(time.monotonic_ns())
    return age_ns is not None and age_ns <= BOARD_SILENCE_NS


def settle(loop: ControlLoop) -> None:
    """Wait for the board to confirm a stop, and then for a tick to put that on record."""
    deadline_s = time.monotonic() + SETTLE_S
    while not loop.snapshot().stop_confirmed and time.monotonic() < deadline_s:
        time.sleep(0.002)
    time.sleep(TICK_NS / SECOND_NS)


def _clear_fault(rig: Rig, connection: Connection) -> None:
    """Only a handshake tells whether the stop button is still down. With no command, it moves nothing.

    It is made by hand, since only then does the board put up with an overload that is yet to be relieved.
    """
    loop = connection.loop
    loop.arm(loop_config(rig, board=connection.board, by_hand=True), time.monotonic_ns())
    while (snapshot := loop.snapshot()).armed and not snapshot.driving:
        time.sleep(0.002)
    loop.stop(Reason.OPERATOR)
    if not snapshot.armed:
        raise Refusal(f"nothing was armed. {snapshot.reason.sentence}")
    settle(loop)


def _live_frame(rig: Rig, camera: Camera) -> Frame:
    """A frame that differs from the frame before it, from a camera that is fast enough."""
    deadline_s = time.monotonic() + FRESH_FRAME_S
    changed = False
    frame = camera.next_frame(time.monotonic_ns() - 4 * TICK_NS, FRESH_FRAME_S)
    while frame and (left_s := deadline_s - time.monotonic()) > 0:
        before, frame = frame, camera.next_frame(frame.captured_ns, left_s)
        if frame and not frame.repeats(before):
            changed = True
            if round(camera.rate_hz) >= MIN_CAMERA_HZ:
                return frame
    if not changed:
        raise Refusal(f"the camera of rig {rig.name} has stalled or frozen. Check its source and cable.")
    raise Refusal(
        f"the camera of rig {rig.name} gives {camera.rate_hz:.0f} new frames a second, and steady motion "
        f"needs at least {MIN_CAMERA_HZ}. Run `endorsi doctor --rig {rig.name}` for advice."
    )
