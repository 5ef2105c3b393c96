"""A lab's log as a table: CSV, TSV, xlsx, JSON or JSON Lines."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from endorsi.data.media import check_file
from endorsi.data.spreadsheets import (
    MAX_BYTES,
    MAX_WORKBOOK_CELLS,
    MissingHeader,
    Row,
    Sheet,
    duration_s,
    read_sheet,
    read_text,
)
from endorsi.data.tables import Floats, Table, flatten
from endorsi.errors import Refusal

SHEET_SUFFIXES = (".csv", ".tsv", ".xlsx")
JSON_LINES_SUFFIXES = (".jsonl", ".ndjson")
JSON_SUFFIXES = (".json", *JSON_LINES_SUFFIXES)
EMPTY = ("", "nan")
TRUTHS = {"true": "1", "false": "0"}
# No digit, except as in 1/s or mm/s^2; and no word for a missing or broken number.
UNIT_CELL = re.compile(r"(?![-+]?(nan|inf)|n/?a$|#|true$|false$)(\D|1/|(?<=[a-z^])[23])*", re.IGNORECASE)
LIST_CELL = re.compile(r"(?:array\('\w', )?[\[(]([-+.\de,\s]+)[\])]\)?", re.IGNORECASE)
HOUR_S, DAY_S = 3600, 86400


class Log(Table):
    def __init__(self, sheet: Sheet, units: Sequence[str] = ()) -> None:
        super().__init__(str(sheet.path), sheet.header)
        self._sheet, self._units = sheet, units

    def numbers(self, column: int) -> Floats:
        sheet, filled = self._sheet, self._filled(column)
        values = np.full(len(filled), np.nan)
        texts = [text.casefold() for text in sheet.texts(column) if text.casefold() not in EMPTY]
        if TRUTHS.keys() >= set(texts):
            values[filled] = [TRUTHS[text] for text in texts]
        else:
            rows = [row for row, is_filled in zip(sheet.rows, filled, strict=True) if is_filled]
            values[filled] = replace(sheet, rows=rows).numbers(column)
        return values

    def times(self, column: int) -> tuple[Floats, str]:
        first = self._sheet.rows[0].cells[column]
        if ":" not in first:
            return super().times(column)
        seconds = np.array([self._moment_s(row, column) for row in self._sheet.rows])
        if duration_s(first) is None:
            return seconds, "s"
        # A time of day starts again at midnight, and minutes with no hour start again on the hour.
        period_s = HOUR_S if first.count(":") == 1 else DAY_S
        return seconds + period_s * np.cumsum(np.diff(seconds, prepend=0) < -0.9 * period_s), "s"

    def unit(self, column: int) -> str:
        below = self._units[column].strip("()[] -").casefold() if self._units else ""
        return below or self._sheet.unit(column) or ""

    def texts(self, column: int) -> list[str]:
        return self._sheet.texts(column)

    def of_other_topics(self, filled: NDArray[np.bool_]) -> NDArray[np.bool_]:
        cells = np.array([self._filled(column) for column in range(len(self.names))])
        others = ~cells[:, filled].all(axis=1)
        return np.asarray(cells[others].any(axis=0))

    def refusal(self, row: int, column: int, problem: str) -> Refusal:
        return self._sheet.refusal(self._sheet.rows[row], column, problem)

    def _filled(self, column: int) -> NDArray[np.bool_]:
        return np.array([text.casefold() not in EMPTY for text in self._sheet.texts(column)])

    def _moment_s(self, row: Row, column: int) -> float:
        """A date or a time of day in seconds. No time zone means UTC, whatever the reader's own zone."""
        text = row.cells[column]
        if (seconds := duration_s(text)) is not None:
            return seconds
        try:
            # ROS's own exports write 2026/01/31/14:05:09.250.
            moment = datetime.fromisoformat(re.sub(r"^(\d{4})/(\d\d)/(\d\d)", r"\1-\2-\3", text))
        except ValueError as error:
            problem = "is not a time like 2026-01-31T14:05:09.250. Use that form, or seconds."
            raise self._sheet.refusal(row, column, problem) from error
        return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def read_log(path: Path, expected: Sequence[str]) -> Log:
    """A log file as a table. `expected` names, if it has them, tell its header from any title above it."""
    check_file(path, MAX_BYTES)
    if path.suffix.lower() in JSON_SUFFIXES:
        return Log(_json_sheet(path))
    try:
        sheet = read_sheet(path, expected)
    except MissingHeader:
        sheet = read_sheet(path)
    sheet = _spread_lists(sheet)
    if _starts_with_units(sheet):
        return Log(replace(sheet, rows=sheet.rows[1:]), sheet.rows[0].cells)
    return Log(sheet)


def _starts_with_units(sheet: Sheet) -> bool:
    """Whether the row under the header holds units, as many loggers write them."""
    if len(sheet.rows) < 2:
        return False
    pairs = zip(sheet.rows[0].cells, sheet.rows[1].cells, strict=True)
    above_numbers = [unit for unit, cell in pairs if re.match(r"[-+\u2212.,]*\d", cell)]
    return any(above_numbers) and all(map(UNIT_CELL.fullmatch, above_numbers))


def _spread_lists(sheet: Sheet) -> Sheet:
    """A column of cells such as [1, 2, 3], as pandas and ROS write arrays, becomes one for each number."""

    def parts(cell: str) -> list[str]:
        found = LIST_CELL.fullmatch(cell)
        return found[1].replace(",", " ").split() if found else []

    widths = [len(parts(cell)) for cell in sheet.rows[0].cells]
    if max(widths) < 2:
        return sheet

    def spread(cell: str, width: int) -> list[str]:
        if width < 2:
            return [cell]
        numbers = parts(cell)
        # A cell of another shape stays whole, to be refused if its column is read.
        return numbers if len(numbers) == width else [cell] * width

    header = [
        name if width < 2 else f"{name}/{part}"
        for name, width in zip(sheet.header, widths, strict=True)
        for part in range(max(width, 1))
    ]
    rows = [
        Row(row.number, [part for pair in zip(row.cells, widths, strict=True) for part in spread(*pair)])
        for row in sheet.rows
    ]
    return Sheet(sheet.path, header, rows, lambda: {"."})


def _json_sheet(path: Path) -> Sheet:
    text = read_text(path)
    try:
        if path.suffix.lower() == ".json":
            numbered = list(enumerate(_records(path, _parse(path, text, 1)), 1))
        else:
            lines = enumerate(text.split("\n"), 1)
            numbered = [(number, _parse(path, line, number)) for number, line in lines if line.strip()]
        records = [(number, flatten(record)) for number, record in numbered]
    except RecursionError as error:
        raise Refusal(f"{path} is nested too deeply to be a log.") from error
    header = list(dict.fromkeys(name for _, record in records for name in record))
    if not 0 < len(header) * len(records) <= MAX_WORKBOOK_CELLS:
        raise Refusal(f"{path} must hold from 1 to {MAX_WORKBOOK_CELLS:,} values, counting absent ones.")
    rows = [
        Row(number, ["" if record.get(name) is None else str(record[name]).strip() for name in header])
        for number, record in records
    ]
    return Sheet(path, header, rows, lambda: {"."})


def _parse(path: Path, text: str, first_line: int) -> Any:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        remedy = "With a record on each line, name it .jsonl." if error.msg == "Extra data" else "Mend it."
        place = f"{path}, line {first_line + error.lineno - 1}"
        raise Refusal(f"{place} is not JSON ({error.msg}). {remedy}") from error


def _records(path: Path, document: object) -> list[object]:
    """The rows of a list of records, of one such list under a key, or of a list for each column."""
    if isinstance(document, list):
        return document
    lists = {key: value for key, value in _lists_in(document).items() if value}
    longest = max(map(len, lists.values()), default=0)
    columns = {key: value for key, value in lists.items() if len(value) == longest}
    if len(columns) == 1:
        return columns.popitem()[1]
    # A short list is a setting. One of about the same length is a column that has lost rows.
    if not columns or any(0.5 * longest < len(value) < longest for value in lists.values()):
        lengths = ", ".join(f"{key} ({len(value)})" for key, value in lists.items()) or "none"
        raise Refusal(f"{path} needs a list of records, or lists of one length. Its lists are: {lengths}.")
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def _lists_in(value: object, name: str = "") -> dict[str, list[object]]:
    if not isinstance(value, dict):
        return {name: value} if isinstance(value, list) else {}
    found = (_lists_in(inner, f"{name}/{key}" if name else key) for key, inner in value.items())
    return {key: inner for lists in found for key, inner in lists.items()}
