"""Checks a rig's camera, board, timing, sensors and driver."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from endorsi.drivers.camera import check_sight
from endorsi.drivers.host_board import open_host_board
from endorsi.drivers.link import Link, check_board, greet, open_link
from endorsi.drivers.python_class import Ceasing, ClassDriver
from endorsi.drivers.serial_board import is_physical
from endorsi.drivers.stop_test import run_stop_test
from endorsi.errors import Refusal
from endorsi.evidence.video import RATE_HZ
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import Rig
from endorsi.runtime.connection import Connection
from endorsi.runtime.frames import Camera
from endorsi.runtime.interfaces import Driver
from endorsi.runtime.sensors import describe_reading
from endorsi.runtime.session import RigSession, open_session
from endorsi_core import TICK_NS, Fault

MAX_LATE_MS = 5.0
MAX_ROUND_TRIP_MS = 12.0  # HELLO and INFO themselves take about 5 ms on the wire
MAX_FRAME_AGE_MS = 50.0
PROBE_GRAPH = """
<ir_version: 9, opset_import: ["" : 18]>
probe (uint8[400, 400, 3] frame) => (float[8, 3] chunk)
<float[1, 1, 1, 1] weight = {1}, int64[4] as_image = {1, 1, 400, 1200}, int64[2] as_chunk = {8, 3}> {
    values = Cast<to = 1>(frame)
    image = Reshape(values, as_image)
    sampled = Conv<strides = [50, 400]>(image, weight)
    chunk = Reshape(sampled, as_chunk)
}
"""


@dataclass(frozen=True)
class Finding:
    check: str
    verdict: Literal["ok", "warning", "FAILED"]
    found: str
    advice: str = ""
    figures: dict[str, float] = field(default_factory=dict)


def _judge(check: str, good: bool, found: str, advice: str, **figures: float) -> Finding:
    return Finding(check, "ok" if good else "warning", found, "" if good else advice, figures)


def check_camera(opening: AbstractContextManager[Camera], seconds: float) -> Finding:
    ages_ms, previous = [], None
    try:
        with opening as camera:
            seen_ns, end_s = time.monotonic_ns(), time.monotonic() + seconds
            while (left_s := end_s - time.monotonic()) > 0 and (frame := camera.next_frame(seen_ns, left_s)):
                if previous and not frame.repeats(previous):
                    ages_ms.append((time.monotonic_ns() - frame.captured_ns) / 1e6)
                seen_ns, previous = frame.captured_ns, frame
    except Refusal as refusal:
        return Finding("camera", "FAILED", str(refusal))
    if not ages_ms:
        return Finding("camera", "FAILED", "the picture is frozen", "Check the camera's source and cable.")
    rate_hz, age_ms = (len(ages_ms) + 1) / seconds, float(np.median(ages_ms))
    return _judge(
        "camera",
        rate_hz >= 0.9 * RATE_HZ and age_ms <= MAX_FRAME_AGE_MS,
        f"{rate_hz:.0f} new frames/s, {age_ms:.0f} ms old when ready",
        "Give it more light or a fixed exposure, a lower resolution, or a USB controller of its own.",
        rate_hz=rate_hz,
        age_ms=age_ms,
    )


def check_driver(
    workspace: Workspace, rig: Rig, driver: Driver, allowed: Callable[[], bool]
) -> Iterator[Finding]:
    """Connect, and check the sensors and a Python class. `allowed` asks whether the robot may be moved."""
    try:
        with driver.connect() as connection:
            yield from _check_sensors(connection)
            if connection.breakdown and connection.breakdown.cause:
                raise Refusal(connection.breakdown.cause)
            if isinstance(driver, ClassDriver):
                yield Finding(
                    "driver", "ok", f"{rig.driver_class} opened, with physical = {connection.physical}"
                )
                if connection.physical:
                    with open_session(workspace, rig, connection) as session:
                        yield _check_stopping(session, driver.ceasing, allowed)
    except Refusal as refusal:
        yield Finding("driver", "FAILED", str(refusal))


def _check_sensors(connection: Connection) -> Iterator[Finding]:
    live = connection.sensors.live(time.monotonic_ns())
    for name, channel in connection.sensors.channels.items():
        if name in live:
            yield Finding("sensor", "ok", describe_reading(name, channel, live[name]))
        else:
            yield Finding("sensor", "FAILED", f"no reading from {name}", "Check the sensor and its cable.")


def check_link(rig: Rig, seconds: float) -> Iterator[Finding]:
    """Check the serial board, or else the firmware core that runs on this computer."""
    try:
        if rig.driver == "serial" and not rig.is_twin:
            with open_link(rig.port) as link:
                check_board(link.info, rig)
                yield _check_firmware(link)
                yield from _check_timing(link, seconds)
                check_sight(rig, is_physical(link, rig))
        else:
            with open_host_board(rig) as (_, link):
                yield _check_firmware(link)
                yield from _check_timing(link, seconds)
    except Refusal as refusal:
        yield Finding("board", "FAILED", str(refusal))


def _check_firmware(link: Link) -> Finding:
    status = link.loop.snapshot().status
    fault = status.fault if status else Fault.NONE
    return _judge(
        "board",
        fault not in (Fault.STOP_BUTTON, Fault.WATCHDOG_RESET),
        f"firmware {link.info.version}; latched fault: {fault.name.lower().replace('_', ' ')}",
        "Release the stop button, and check its wire and the board's power. Arming clears the fault.",
    )


def _check_timing(link: Link, seconds: float) -> Iterator[Finding]:
    trips_ms, batches = [], []
    before = link.loop.snapshot()
    end_s = time.monotonic() + seconds
    while time.monotonic() < end_s:
        if greet(link.loop, 1.0) is None:
            raise Refusal("the board stopped answering. Check its cable and power.")
        trips_ms.append((link.loop.snapshot().round_trip_ns or 0) / 1e6)
        time.sleep(2 * TICK_NS / 1e9)
        batches.append(link.loop.drain()["lateness_ns"] / 1e6)
    trip_ms, late_ms = float(np.median(trips_ms)), np.concatenate(batches)
    yield _judge(
        "round trip",
        trip_ms <= MAX_ROUND_TRIP_MS,
        f"median {trip_ms:.1f} ms, worst {max(trips_ms):.1f} ms",
        "Connect the board without a hub. For an FTDI adapter, write 1 to "
        "/sys/bus/usb-serial/devices/ttyUSB*/latency_timer.",
        median_ms=trip_ms,
        max_ms=max(trips_ms),
    )
    after = link.loop.snapshot()
    damaged = after.bad_frames - before.bad_frames
    if before.status and after.status:
        damaged += (after.status.dropped - before.status.dropped) % 2**16
    yield _judge(
        "line",
        not damaged,
        f"{damaged} damaged frames",
        "Use a short, shielded cable, and keep it away from the motors' wires.",
        damaged_frames=damaged,
    )
    p99_ms = float(np.percentile(late_ms, 99))
    yield _judge(
        "tick",
        p99_ms <= MAX_LATE_MS,
        f"p99 lateness {p99_ms:.2f} ms, worst {late_ms.max():.2f} ms, over {len(late_ms)} ticks",
        "Close other programs, set the CPU governor to `performance`, and allow real-time priority.",
        p99_late_ms=p99_ms,
        max_late_ms=float(late_ms.max()),
    )
    priority, locked = link.thread.realtime_priority, link.thread.memory_locked
    yield _judge(
        "real time",
        priority and locked,
        f"priority {'granted' if priority else 'refused'}, memory {'locked' if locked else 'not locked'}",
        "Put `@dialout - rtprio 40` and `@dialout - memlock 8192` in /etc/security/limits.d/endorsi.conf, "
        "and log in again.",
    )


def _check_stopping(session: RigSession, ceasing: Ceasing, allowed: Callable[[], bool]) -> Finding:
    if not allowed():
        return Finding(
            "stopping",
            "warning",
            "not tested",
            "No candidate runs until it is. Free the tip, and add --move.",
        )
    try:
        test = run_stop_test(session, ceasing)
    except Refusal as refusal:
        return Finding("stopping", "FAILED", str(refusal))
    figures = {"driven": test.driven, "after": test.after}
    if test.passed:
        return Finding("stopping", "ok", "the robot stopped by itself when commands ceased", figures=figures)
    advice = "Give its controller a timeout. The rig stays locked until this passes."
    return Finding("stopping", "FAILED", "the robot went on moving when commands ceased", advice, figures)


def check_provider() -> Finding:
    """Runs a convolution, since CUDA's libraries can be missing although its provider is installed."""
    import onnx.parser
    import onnxruntime

    from endorsi.runtime.planner import CUDA, Planner

    try:
        planner = Planner(onnx.parser.parse_model(PROBE_GRAPH).SerializeToString())
        planner.warm_p99_ms(runs=5)
    except Refusal as refusal:
        return Finding("policies", "FAILED", str(refusal), "Check the NVIDIA driver with `nvidia-smi`.")
    where = "CUDA" if planner.provider == CUDA else "the CPU"
    return Finding("policies", "ok", f"ONNX Runtime {onnxruntime.__version__} ran a graph on {where}")
