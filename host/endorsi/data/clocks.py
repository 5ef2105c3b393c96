"""Which column of a table tells the time, and in what unit."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from endorsi.data.raw_episodes import Times, usual_interval_s
from endorsi.data.tables import Column, Table, last_name, listing, path_of, select
from endorsi.errors import Refusal

UNITS_S = {"s": 1.0, "ms": 1e-3, "us": 1e-6, "ns": 1e-9}
# Units that are taken only where they are stated, and other spellings.
STATED_UNITS_S = {
    **UNITS_S,
    **dict.fromkeys(["sec", "secs", "seconds"], 1.0),
    **dict.fromkeys(["msec", "millis", "milliseconds"], 1e-3),
    **dict.fromkeys(["μs", "usec", "micros", "microseconds"], 1e-6),
    **dict.fromkeys(["nsec", "nsecs", "nanosec", "nanoseconds"], 1e-9),
    **dict.fromkeys(["min", "minutes"], 60.0),
    "days": 86400.0,
}
NO_TIME = "none"
TIME_NAME = re.compile(
    r"_*(time[ _]?stamps?|times?|t|ts|stamp|rosbagtimestamp|elapsed(?:[ _]time)?)"
    rf"(?:[ _]({'|'.join(STATED_UNITS_S)}))?"
)
MAYBE_TIME = re.compile(r"time|stamp|elapsed|clock|^(dt|delta_?t|secs?|seconds|ms|millis|micros)$")
WHOLE_SECONDS, NANOSECONDS = ("sec", "secs"), ("nanosec", "nsec", "nsecs")
# Narrower than the step from one unit to the next, so at most one unit fits.
CAMERA_RATES_HZ = (1.5, 300)


@dataclass(frozen=True)
class Clock:
    """Rising times, as they were written."""

    origin: str  # for messages
    values: Times
    unit_s: float | None  # None if nothing states it

    def unit_where(self, fits: Callable[[float], bool], doubt: str) -> float:
        unit_s = self.unit_s or next(filter(fits, UNITS_S.values()), None)
        if unit_s is None:
            raise Refusal(f"the unit of the times in {self.origin} is ambiguous: {doubt}. Give --time-unit.")
        return unit_s

    def has_camera_rate(self) -> bool:
        return any(_is_camera_interval(usual_interval_s(self.values) * unit) for unit in UNITS_S.values())

    def camera_unit_s(self) -> float:
        """The unit, if these are the times of frames."""
        interval = usual_interval_s(self.values)
        return self.unit_where(
            lambda unit_s: _is_camera_interval(interval * unit_s),
            f"steps of {interval:g} are no camera's rate in s, ms, us or ns",
        )


def _is_camera_interval(seconds: float) -> bool:
    return 1 / CAMERA_RATES_HZ[1] <= seconds <= 1 / CAMERA_RATES_HZ[0]


def time_columns(table: Table, named: Sequence[str], used: Sequence[Column]) -> list[int]:
    """The columns of the time: none, one, or seconds and their fraction. A doubtful column is refused."""
    if tuple(named) == (NO_TIME,) or table.own_times_s() is not None:
        return []
    if chosen := [column.index for name in named for column in select([table], [name])]:
        return chosen
    paths = [path_of(name) for name in table.names]
    lasts = [last_name(name) for name in table.names]
    plain = [index for index, last in enumerate(lasts) if TIME_NAME.fullmatch(last)]
    split = [
        [index, paths.index((*path[:-1], rest))]
        for index, path in enumerate(paths)
        for rest in NANOSECONDS
        if lasts[index] in WHOLE_SECONDS and (*path[:-1], rest) in paths
    ]
    ranks = [
        [[index] for index in plain if paths[index] == ("timestamp",)],
        # Beside `time`, `elapsed` is more likely something else's.
        [[index] for index in plain if len(paths[index]) == 1 and "elapsed" not in lasts[index]],
        [[index] for index in plain] + split,
    ]
    best = next(filter(None, ranks), [])
    if len(best) == 1:
        return best[0]
    # Falling back on the video's own rate would hide a slow recording.
    doubtful = [columns[0] for columns in best] or _maybe_times(table, used)
    if doubtful:
        names = " or ".join(repr(table.names[index]) for index in doubtful)
        raise Refusal(
            f"the times of {table.origin} may be in {names}. "
            f"Name their column with --time, or give --time {NO_TIME} if that is no time."
        )
    return []


def named_like_time(table: Table) -> list[int]:
    lasts = map(last_name, table.names)
    return [index for index, last in enumerate(lasts) if MAYBE_TIME.search(last) or TIME_NAME.fullmatch(last)]


def _maybe_times(table: Table, used: Sequence[Column]) -> list[int]:
    taken = {column.index for column in used if column.table is table}
    free = [index for index in range(len(table.names)) if index not in taken]
    named = [index for index in named_like_time(table) if index in free]
    return named or [index for index in free if _rises_like_time(table, index)]


def _rises_like_time(table: Table, column: int) -> bool:
    try:
        times, unit = table.times(column)
    except Refusal:
        return all(re.search(r"\d:\d\d", text) for text in table.texts(column) or [""])
    intervals, usual = np.diff(times), usual_interval_s(times)
    if len(times) < 3 or not (intervals >= 0).all() or (unit and unit not in STATED_UNITS_S):
        return False
    is_steady = np.mean(np.abs(intervals - usual) <= 0.6 * usual) >= 0.8
    return bool(is_steady) and Clock(table.origin, times, None).has_camera_rate()


def read_clock(table: Table, columns: Sequence[int], given_unit: str | None) -> Clock | None:
    if (own := table.own_times_s()) is not None:
        return Clock(table.origin, own, 1.0)
    if not columns:
        return None
    if len(columns) > 2:
        raise Refusal(
            f"--time names {len(columns)} columns of {table.origin}, which has: {listing([table])}."
        )
    first = columns[0]
    times, unit = table.times(first)
    if len(columns) == 2:
        times, unit = times + table.numbers(columns[1]) * _fraction_s(table, columns[1]), "s"
    elif ":" not in "".join(table.texts(first)[:1]):
        unit = given_unit or unit or _unit_in_name(table.names[first])
    missing = np.flatnonzero(~np.isfinite(times))
    if missing.size:
        raise table.refusal(missing[0], first, "is not a time. Give every row one.")
    backwards = np.flatnonzero(np.diff(times) < 0)
    if backwards.size:
        raise table.refusal(backwards[0] + 1, first, "is earlier than the row above. Times must rise.")
    return Clock(table.origin, times, STATED_UNITS_S.get(unit))


def _fraction_s(table: Table, column: int) -> float:
    """The unit of a column that goes with one of whole seconds."""
    unit = table.unit(column) or _unit_in_name(table.names[column])
    if STATED_UNITS_S.get(unit, 1) >= 1:
        raise Refusal(f"{table.names[column]} of {table.origin} must end in ms, us or ns to follow seconds.")
    return STATED_UNITS_S[unit]


def _unit_in_name(name: str) -> str:
    return re.split("[ _]", last_name(name))[-1]


def check_decimals(clock: Clock, repeated_share: float) -> None:
    """Refuse times that were rounded, so that more than this share of them repeat."""
    if np.count_nonzero(np.diff(clock.values) == 0) > max(repeated_share * (len(clock.values) - 1), 1):
        raise Refusal(
            f"many rows of {clock.origin} repeat the time above them. Save the times with all their "
            f"decimals, or give --time {NO_TIME} if there is a row for each frame."
        )
