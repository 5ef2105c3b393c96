"""All that a trial recorded, on one time line. Speeds are in mm/s and deg/s, which all robots share."""

from collections.abc import Iterator
from itertools import pairwise
from typing import Literal

import msgspec
import numpy as np
from numpy.typing import ArrayLike

from endorsi.evidence.recordings import Recording
from endorsi.evidence.tables import Rows, intervention_spans
from endorsi.evidence.video import RATE_HZ
from endorsi.robot.robot import Role

ROLE_TITLES: dict[Role, str] = {"insert": "Insert", "bend_up": "Up", "bend_left": "Left", "roll": "Roll"}
SENSOR_POINTS = 2000


class Line(msgspec.Struct, frozen=True):
    kind: Literal["executed", "proposed", "reading"]
    times_s: list[float]
    values: list[float]


class Lane(msgspec.Struct, frozen=True):
    title: str
    unit: str
    lines: list[Line]
    role: Role | None = None  # of an axis's speed
    limit: float | None = None  # the greatest speed that the rig allowed


class Hint(msgspec.Struct, frozen=True):
    start_s: float
    end_s: float
    up: float
    left: float


class Timeline(msgspec.Struct, frozen=True, kw_only=True):
    """What the player draws of a trial. Times count from the arming."""

    frames_s: list[float]
    stop_s: float  # when motion ended
    end_s: float  # recording goes on until the label
    lanes: list[Lane]
    takeovers: list[tuple[float, float]]
    hints: list[Hint]


def rounded(values: ArrayLike) -> list[float]:
    numbers: list[float] = np.asarray(values, float).round(4).tolist()
    return numbers


def _thinned(times_s: ArrayLike, values: ArrayLike) -> Line:
    """The least and the greatest reading of each stretch, so that no peak is lost."""
    times_s, values = np.asarray(times_s), np.asarray(values)
    finite = np.isfinite(values)
    times_s, values = times_s[finite], values[finite]
    if len(values) > SENSOR_POINTS:
        edges = np.linspace(0, len(values), SENSOR_POINTS // 2 + 1).astype(int)
        kept = np.unique([(a + values[a:b].argmin(), a + values[a:b].argmax()) for a, b in pairwise(edges)])
        times_s, values = times_s[kept], values[kept]
    return Line("reading", rounded(times_s), values.astype(float).tolist())


def _motor_lanes(recording: Recording, by_hand: bool) -> Iterator[Lane]:
    ticks, robot = recording.ticks, recording.robot
    times_s = rounded(ticks["time_s"])
    for index, axis in enumerate(robot.axes):
        lines = [Line("executed", times_s, rounded(ticks["limited"][:, index] * axis.rate))]
        if not by_hand:
            lines.append(Line("proposed", times_s, rounded(ticks["proposed"][:, index] * axis.rate)))
        yield Lane(ROLE_TITLES[axis.role], f"{axis.unit}/s", lines, axis.role, axis.max_command * axis.rate)
    if "insert" in robot.roles:
        depths_mm = rounded(ticks["position"][:, robot.index("insert")])
        yield Lane("Depth", "mm", [Line("reading", times_s, depths_mm)])


def _sensor_lanes(recording: Recording) -> Iterator[Lane]:
    for sensor in recording.robot.sensors:
        readings = recording.readings(sensor.name)
        parts = readings["value"].reshape(len(readings), sensor.size).T
        yield Lane(sensor.name, sensor.unit, [_thinned(readings["time_s"], part) for part in parts])


def _hints(ticks: Rows) -> list[Hint]:
    hints = ticks["hint"].astype(float).round(1)
    edges = np.flatnonzero(np.diff(hints, axis=0, prepend=0, append=0).any(axis=1))
    times_s = ticks["time_s"].tolist()
    return [
        Hint(times_s[first], round(times_s[after - 1] + 1 / RATE_HZ, 6), *hints[first].tolist())
        for first, after in pairwise(edges)
        if hints[first].any()
    ]


def read_timeline(recording: Recording, by_hand: bool, blinded: bool = False) -> Timeline:
    """A trial's time line. A candidate's commands could give it away, so a blinded trial's are left out."""
    ticks, frames_s = recording.ticks, recording.frame_times_s
    last_s = max(ticks["time_s"].max(initial=0), frames_s.max(initial=0))
    return Timeline(
        frames_s=rounded(frames_s),
        stop_s=recording.motion_s,
        end_s=float(last_s) + 1 / RATE_HZ,
        lanes=[*(() if blinded else _motor_lanes(recording, by_hand)), *_sensor_lanes(recording)],
        takeovers=intervention_spans(ticks),
        hints=_hints(ticks),
    )
