"""The planner, the tick, the board and the sensors, each as one light and a few words."""

from collections.abc import Mapping

import numpy as np

from endorsi.console.messages import Gauge
from endorsi.robot.rig_tables import SensorChannel
from endorsi.robot.rigs import Rig
from endorsi.runtime.planner import MAX_P99_MS
from endorsi.runtime.readiness import hears_board
from endorsi.runtime.sensors import Values, excess
from endorsi.runtime.session import LoadedCandidate
from endorsi.runtime.status import SessionStatus
from endorsi_core import BoardState, Fault, Reason, Snapshot

LATE_MS = 10.0
NEAR_LIMIT = 0.8
STARVED = (Reason.WATCHDOG, Reason.PLAN_RAN_OUT)
# The other faults are how a board holds an ordinary stop; the next arming clears them.
NOTABLE_FAULTS = {Fault.STOP_BUTTON: "stop button", Fault.WATCHDOG_RESET: "restarted"}


def planner_gauge(status: SessionStatus, loaded: LoadedCandidate | None, blinded: bool) -> Gauge:
    if status.open and status.loop.reason in (Reason.PLAN_GAP, Reason.PLANNER_ERROR):
        return Gauge("bad", "no plans")
    if loaded is None:
        return Gauge("ok", "not in use")
    if blinded:  # its speed would tell one candidate from another
        return Gauge("ok", "loaded")
    if status.loop.reason in STARVED:
        return Gauge("warn", "late")
    took_ms = status.plan_ms if status.trial_id and status.plan_ms else loaded.p99_ms
    provider = loaded.planner.provider.removesuffix("ExecutionProvider")
    decimals = 1 if took_ms < 10 else 0
    return Gauge("warn" if took_ms > MAX_P99_MS else "ok", f"{took_ms:.{decimals}f} ms {provider}")


def tick_gauge(loop: Snapshot) -> Gauge:
    if loop.lost_records and loop.armed:
        return Gauge("bad", f"{loop.lost_records} records lost")
    if loop.missed_ticks:
        return Gauge("warn", f"{loop.missed_ticks} missed")
    late_ms = loop.lateness_ns / 1e6
    return Gauge("warn", f"{late_ms:.0f} ms late") if late_ms > LATE_MS else Gauge("ok", "on time")


def board_gauge(loop: Snapshot) -> Gauge:
    if loop.status is None or not hears_board(loop):
        return Gauge("bad", "silent")
    if loop.status.fault in NOTABLE_FAULTS:
        return Gauge("warn", NOTABLE_FAULTS[loop.status.fault])
    return Gauge("ok", "armed" if loop.status.state == BoardState.ARMED else "disarmed")


def sensor_gauges(rig: Rig, readings: Mapping[str, Values]) -> dict[str, Gauge]:
    """One for each of the rig's sensors, which may be missing from `readings` if it is silent."""
    return {
        name: _sensor_gauge(channel, readings[name]) if name in readings else Gauge("bad", "silent")
        for name, channel in rig.sensors.items()
    }


def _sensor_gauge(channel: SensorChannel, values: Values) -> Gauge:
    text = f"{', '.join(f'{value:z.2f}' for value in values)} {channel.unit}".strip()
    if channel.limit:
        text += f" of {channel.limit:g}"
    if excess(channel, values) > 0:
        return Gauge("bad", text)
    near = channel.limit and np.linalg.norm(values) > NEAR_LIMIT * channel.limit
    return Gauge("warn" if near else "ok", text)
