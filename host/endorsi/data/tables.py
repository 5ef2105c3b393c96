"""Columns of numbers from any kind of recording, and how people name them."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
from numpy.typing import NDArray

from endorsi.data.spreadsheets import UNIT
from endorsi.errors import Refusal

Floats = NDArray[np.float64]

# Where a short name is looked for: `feed` may be LeRobot's `action/feed`, or rostopic's `field.feed`.
PARENTS = (("action",), ("actions",), (), ("field",))
FACTOR = re.compile(r"(?:([-+]?[\d.]+(?:e[-+]?\d+)?)\s*\*|(-))\s*(.+)", re.IGNORECASE)
MAX_LISTED = 60
MAX_WIDTH = 64  # a wider array is a scan or a cloud, and has no columns


class Table(ABC):
    """Rows that were recorded together: a log, a bag's topic, or arrays of one length."""

    def __init__(self, origin: str, names: Sequence[str]) -> None:
        self.origin = origin
        self.names = list(names)

    @abstractmethod
    def numbers(self, column: int) -> Floats:
        """NaN where a row has no value."""

    def times(self, column: int) -> tuple[Floats, str]:
        """A column as times, and their unit if the file states it."""
        return self.numbers(column), self.unit(column)

    def unit(self, column: int) -> str:
        return ""

    def texts(self, column: int) -> list[str]:
        return []

    def own_times_s(self) -> Floats | None:
        """When each row was recorded, if the format keeps that apart from the columns."""
        return None

    def of_other_topics(self, filled: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """The rows that hold something else instead of what the `filled` rows hold, as in a merged log."""
        return np.zeros_like(filled)

    def refusal(self, row: int, column: int, problem: str) -> Refusal:
        return Refusal(f"{self.origin}, row {row + 1}, column {self.names[column]}: the value {problem}")


class ArrayTable(Table):
    def __init__(self, origin: str, columns: Mapping[str, Callable[[], NDArray[np.generic]]]) -> None:
        super().__init__(origin, list(columns))
        self._readers = list(columns.values())

    def numbers(self, column: int) -> Floats:
        return np.asarray(self._readers[column](), np.float64)


@dataclass(frozen=True)
class Column:
    table: Table
    index: int
    factor: float = 1.0

    @property
    def name(self) -> str:
        return self.table.names[self.index]


def path_of(name: str) -> tuple[str, ...]:
    """`/cmd/data[0]` and `cmd.data.0 (mm)` are both ("cmd", "data", "0")."""
    bare = UNIT.sub("", re.sub(r"\[(\d+)\]", r"/\1", name))
    return tuple(filter(None, re.split(r"[/.]", bare.casefold().strip("#% "))))


def last_name(name: str) -> str:
    return "".join(path_of(name)[-1:])


def find(tables: Sequence[Table], name: str) -> list[Column]:
    """The column with this name, or all those under it. Empty if there is no such name."""
    columns = [Column(table, index) for table in tables for index in range(len(table.names))]
    exact = [column for column in columns if column.name.casefold() == name.casefold()]
    paths = [(column, path_of(column.name)) for column in columns]
    for parent in PARENTS if path_of(name) else ():
        wanted = parent + path_of(name)
        same = exact or [column for column, path in paths if path == wanted]
        if len(same) > 1:
            raise Refusal(f"{same[0].table.origin} has several columns named {name}. Rename one.")
        if found := same or [column for column, path in paths if path[: len(wanted)] == wanted]:
            return found
    return []


def split_factor(text: str) -> tuple[float, str]:
    """`-pitch` is (-1, "pitch"), and `0.5*feed` is (0.5, "feed")."""
    found = FACTOR.fullmatch(text)
    try:
        return (float(found[1] or -1), found[3]) if found else (1.0, text)
    except ValueError as error:
        raise Refusal(f"{text!r} starts with no number. Write a factor as in 0.5*feed.") from error


def select(tables: Sequence[Table], wanted: Sequence[str]) -> list[Column]:
    """The columns that these names stand for, each with its factor. Empty unless every name is found."""
    chosen = []
    for text in wanted:
        factor, name = split_factor(text)
        found = find(tables, name)
        if not found:
            return []
        chosen += [Column(column.table, column.index, factor) for column in found]
    return chosen


def listing(tables: Sequence[Table]) -> str:
    """Every column, with those under one name together: `/cmd/linear/{x, y, z}`."""
    names = [name for table in tables for name in table.names if name]
    groups = []
    for parent, own in groupby(names, lambda name: name[: name.rfind("/") + 1]):
        parts = [name.removeprefix(parent) for name in own]
        text = ", ".join(parts)
        groups.append(f"{parent}{{{text}}}" if parent and len(parts) > 1 else parent + text)
    more = " and more" if len(groups) > MAX_LISTED else ""
    return (", ".join(groups[:MAX_LISTED]) + more)[:4000] or "none"


def flatten(value: object, name: str = "") -> dict[str, object]:
    """Nested lists and mappings as columns named like `action/0`."""
    if not isinstance(value, dict | list):
        return {name: value}
    cells: dict[str, object] = {}
    for key, inner in value.items() if isinstance(value, dict) else enumerate(value):
        cells |= flatten(inner, f"{name}/{key}" if name else str(key))
    return cells


def choose_camera(origin: object, cameras: Sequence[str], wanted: str | None, tables: Sequence[Table]) -> str:
    """The only camera, or the one with this name or part of a name."""
    part = f"/{'/'.join(path_of(wanted or ''))}/"
    found = [name for name in cameras if wanted is None or path_of(name) == path_of(wanted)]
    found = found or [name for name in cameras if part in f"/{'/'.join(path_of(name))}/"]
    if len(found) != 1:
        raise Refusal(
            f"{origin} has the cameras: {', '.join(cameras) or 'none'}; and the columns: {listing(tables)}. "
            "Name the scope's camera with --camera, and its commands with --actions."
        )
    return found[0]
