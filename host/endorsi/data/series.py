"""An episode's commands and other channels, chosen from its tables by name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from endorsi.data.clocks import NO_TIME, Clock, named_like_time, read_clock, time_columns
from endorsi.data.notices import Notices
from endorsi.data.reading import Names, Reading
from endorsi.data.tables import MAX_WIDTH, Column, Floats, Table, find, last_name, listing, path_of, select
from endorsi.errors import Refusal
from endorsi.evidence.episodes import HINT, INTERVENTION, POSITION, SENSOR_PREFIX
from endorsi.robot.rigs import PAPER_AXES
from endorsi.robot.robot import Robot

EPISODE_COLUMN = re.compile(r"episode([ _]?(index|id|idx|number))?")
# Units of speed, in mm or degrees a second.
SPEEDS = {"mm/s": 1.0, "cm/s": 10.0, "m/s": 1000.0, "deg/s": 1.0, "°/s": 1.0, "rad/s": 180 / np.pi}


@dataclass(frozen=True)
class Series:
    values: Floats  # [rows, width]
    clock: Clock | None


class Channels:
    """Reads one episode's tables. What it had to assume goes into `notices`."""

    def __init__(self, origin: str, tables: Sequence[Table], reading: Reading, robot: Robot) -> None:
        self.origin, self.tables = origin, tables
        self.notices: Notices = {}
        self._reading, self._robot = reading, robot
        self._used: list[Column] = []
        self._clocks: dict[Table, Clock | None] = {}

    def columns(self) -> tuple[list[Column], dict[str, list[Column]]]:
        """The commands, and the optional columns that were asked for or are there under their own names."""
        if self._reading.time != (NO_TIME,):
            self._named(self._reading.time, "--time")
        return self._action_columns(), self._other_columns()

    def read(self) -> tuple[Series, dict[str, Series]]:
        actions, others = self.columns()
        self._used = [*actions, *(column for columns in others.values() for column in columns)]
        self._note_speeds(actions)
        for table in dict.fromkeys(column.table for column in actions):
            _check_one_episode(table)
        commands = self._series(actions, is_needed=True)
        return commands, {name: self._series(columns, is_needed=False) for name, columns in others.items()}

    def clock(self, table: Table) -> Clock | None:
        if table not in self._clocks:
            columns = time_columns(table, self._reading.time, self._used)
            self._clocks[table] = read_clock(table, columns, self._reading.time_unit)
            others = [table.names[index] for index in named_like_time(table) if index not in columns]
            if columns and others and not self._reading.time:
                chosen = table.names[columns[0]]
                self.notices[f"times are from {chosen}, and --time can choose {' or '.join(others)}"] = ""
        return self._clocks[table]

    def _named(self, names: Names, option: str) -> list[Column]:
        for name in names:
            if not select(self.tables, [name]):
                raise Refusal(
                    f"{self.origin} has no column {name} for {option}. It has: {listing(self.tables)}."
                )
        return select(self.tables, names)

    def _action_columns(self) -> list[Column]:
        robot = self._robot
        if self._reading.actions:
            columns = self._named(self._reading.actions, "--actions")
        else:
            found = (select(self.tables, names) for names in default_action_names(robot))
            columns = next(filter(None, found), [])
        if len(columns) != len(robot.axes):
            raise Refusal(
                f"{self.origin} has: {listing(self.tables)}. Name the {len(robot.axes)} columns that are "
                f"{', '.join(robot.names)} with --actions, in that order. "
                "For a robot with other axes, give --rig or --axes."
            )
        moving = [(column.table, column.index) for column in columns if column.factor]
        if len(set(moving)) < len(moving):
            raise Refusal("--actions names a column twice. For an axis that never moved, write 0*COLUMN.")
        return columns

    def _other_columns(self) -> dict[str, list[Column]]:
        sizes = {POSITION: len(self._robot.axes), HINT: 2, INTERVENTION: 1}
        found = {name: find(self.tables, name) for name in (HINT, INTERVENTION)}
        found = {name: columns for name, columns in found.items() if len(columns) == sizes[name]}
        for path in (path_of(name) for table in self.tables for name in table.names):
            if path[:1] == ("sensor",) and len(path) > 1 and re.fullmatch("[a-z][a-z0-9_]{0,31}", path[1]):
                found[SENSOR_PREFIX + path[1]] = find(self.tables, SENSOR_PREFIX + path[1])
        for sensor in self._robot.sensors:
            name = SENSOR_PREFIX + sensor.name
            sizes[name] = sensor.size
            found[name] = found.pop(name.casefold(), []) or find(self.tables, sensor.name)
        for name, wanted in self._reading.columns.items():
            found[name] = self._named(wanted, name)
        for name, columns in found.items():
            if not columns:
                self.notices[f"{name} was not found; name its columns with --sensor"] = ""
            elif len(columns) != sizes.get(name, min(len(columns), MAX_WIDTH)):
                size = sizes.get(name, f"up to {MAX_WIDTH}")
                raise Refusal(
                    f"{name} takes {size} columns, and in {self.origin} it has "
                    f"{len(columns)}. The columns there are: {listing(self.tables)}."
                )
        return {name: columns for name, columns in sorted(found.items()) if columns}

    def _note_speeds(self, actions: Sequence[Column]) -> None:
        for axis, column in zip(self._robot.axes, actions, strict=True):
            unit = column.table.unit(column.index)
            if unit in SPEEDS and abs(column.factor) == 1:
                factor = column.factor * SPEEDS[unit] / axis.rate
                self.notices[
                    f"{column.name} is marked {unit}, and was taken as motor units; "
                    f"if it is a speed, write {factor:.4g}*{last_name(column.name)} in --actions"
                ] = ""

    def _series(self, columns: Sequence[Column], is_needed: bool) -> Series:
        """The columns side by side. Where their rows differ, each value holds until its next one."""
        # Adding zero turns the -0 of a negated column into 0.
        cells = [column.table.numbers(column.index) * column.factor + 0.0 for column in columns]
        # Single precision, in which they are stored, would make a larger value infinite.
        cells = [np.where(np.abs(values) <= np.finfo(np.float32).max, values, np.nan) for values in cells]
        clocks = [self.clock(column.table) for column in columns]
        is_filled = [np.isfinite(values) for values in cells]
        if is_needed:
            _check_filled(columns, is_filled, None not in clocks)
        if len({column.table for column in columns}) == 1 and (np.all(is_filled) or clocks[0] is None):
            return Series(np.stack(cells, axis=1), clocks[0])
        timed = [clock for clock in clocks if clock is not None]
        if len(timed) < len(clocks) or len({clock.unit_s for clock in timed}) > 1:
            names = ", ".join(column.name for column in columns)
            raise Refusal(f"{names} of {self.origin} differ in length, and share no clock to align them by.")
        if not all(filled.any() for filled in is_filled):
            self.notices[f"{columns[0].name} has no values"] = ""
            return Series(np.empty((0, len(columns))), replace(timed[0], values=np.empty(0)))
        own_times = [clock.values[filled] for clock, filled in zip(timed, is_filled, strict=True)]
        times = reduce(np.union1d, own_times)
        times = times[times >= max(own[0] for own in own_times)]
        held = [
            values[filled][np.searchsorted(own, times, "right") - 1]
            for values, filled, own in zip(cells, is_filled, own_times, strict=True)
        ]
        return Series(np.stack(held, axis=1), replace(timed[0], values=times))


def default_action_names(robot: Robot) -> list[Names]:
    return [robot.names, robot.roles, tuple(PAPER_AXES.get(role, role) for role in robot.roles)]


def _check_filled(columns: Sequence[Column], is_filled: Sequence[NDArray[np.bool_]], is_timed: bool) -> None:
    """Refuse an absent command, except in a row that a merged log gives to something else."""
    for column, filled in zip(columns, is_filled, strict=True):
        if filled.all():
            continue
        partners = [own for other, own in zip(columns, is_filled, strict=True) if other.table is column.table]
        together = np.all(partners, axis=0)
        excused = column.table.of_other_topics(filled) & is_timed & filled.any()
        if together.sum() > 0.5 * filled.sum():
            excused &= ~np.any(partners, axis=0)
        rows = np.flatnonzero(~filled & ~excused)
        if rows.size:
            raise column.table.refusal(rows[0], column.index, "is not a number. Give every row its command.")


def _check_one_episode(table: Table) -> None:
    for index, name in enumerate(table.names):
        is_episode = EPISODE_COLUMN.fullmatch(last_name(name))
        if is_episode and len(set(table.texts(index) or table.numbers(index).tolist()) - {""}) > 1:
            raise Refusal(f"{table.origin} holds several episodes, by {name}. Save each one apart.")
