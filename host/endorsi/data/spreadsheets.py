"""Tables as people save them (CSV, TSV, xlsx), and CSV that is safe to open in a spreadsheet."""

import csv
import io
import math
import re
import unicodedata
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from endorsi.errors import Refusal

MAX_BYTES = 50_000_000  # of a text file, or of a workbook once unpacked
MAX_WORKBOOK_CELLS = 5_000_000
MAX_TITLE_ROWS = 100
SEPARATORS = "\t;,"
UNIT = re.compile(r"\s*[(\[]([^()\[\]]*)[)\]]$")
FRACTION = re.compile(r"[-+\u2212]?\d*([.,])\d+(e[-+]?\d+)?", re.IGNORECASE)
MAYBE_THOUSANDS = re.compile(r"[-+\u2212]?[1-9]\d{0,2}([.,])\d{3}")
DURATION = re.compile(r"(?:(\d+):)?(\d+):([0-5]\d(?:[.,]\d+)?)(?: ?([ap])m)?", re.IGNORECASE)
# As people, R, pandas and Excel write an empty cell.
MISSING = ("", "-", "na", "n/a", "nan", "#n/a")
FORMULA_STARTS = ("=", "+", "-", "@")


class MissingHeader(Refusal):
    """No row of a table holds the names that were wanted."""


class Row(NamedTuple):
    number: int  # as a spreadsheet or an editor shows it
    cells: list[str]  # stripped


@dataclass(frozen=True)
class Sheet:
    path: Path
    header: list[str]
    rows: list[Row]  # none is blank, and each is as wide as the header
    # Of the whole file, so that a sheet of some of its rows reads them alike. Most files never need them.
    decimal_marks: Callable[[], set[str]]

    def has(self, name: str) -> bool:
        return bool(_positions(self.header, name))

    def position(self, column: str | int) -> int:
        """A column's place. Names match in any case, with or without a unit in brackets."""
        if isinstance(column, int):
            return column
        found = _positions(self.header, column)
        if len(found) != 1:
            problem = "several columns named" if found else "no column"
            raise Refusal(f"{self.path} has {problem} {column}. Its columns are {_quote(self.header)}.")
        return found[0]

    def unit(self, column: str | int) -> str | None:
        """What a column's name has in brackets."""
        found = UNIT.search(self.header[self.position(column)])
        return found[1].strip().casefold() if found else None

    def texts(self, column: str | int) -> list[str]:
        position = self.position(column)
        return [row.cells[position] for row in self.rows]

    def numbers(self, column: str | int) -> NDArray[np.float64]:
        """Finite numbers. An empty cell is refused."""
        position = self.position(column)
        return np.array([self._number(row, position) for row in self.rows], np.float64)

    def measurements(self, column: str | int) -> NDArray[np.float64]:
        """Numbers, or a column of durations such as 1:20.5 in seconds."""
        seconds = [duration_s(text) for text in self.texts(column)]
        return self.numbers(column) if None in seconds else np.array(seconds, np.float64)

    def refusal(self, row: Row, column: str | int, problem: str) -> Refusal:
        """An error that names a cell and shows what it holds."""
        position = self.position(column)
        place = f"{self.path}, row {row.number}, column {self.header[position] or position + 1}"
        return Refusal(f"{place}: {row.cells[position][:60]!r} {problem}")

    def _number(self, row: Row, position: int) -> float:
        text = row.cells[position]
        if (doubtful := MAYBE_THOUSANDS.fullmatch(text)) and self.decimal_marks() != {doubtful[1]}:
            raise self.refusal(
                row, position, "is ambiguous: its mark may set off thousands or decimals. "
                "Save the file with one decimal mark and no thousands separator.",
            )  # fmt: skip
        try:
            value = float(text.replace(",", ".").replace("\u2212", "-"))
        except ValueError:
            value = math.nan
        if not math.isfinite(value):
            raise self.refusal(row, position, "is not a number. Write a plain one, such as -1234.5.")
        return value


def duration_s(text: str) -> float | None:
    """The seconds in a text such as 1:20.5 or 0:01:20. A time of day counts from midnight."""
    if not (found := DURATION.fullmatch(text)):
        return None
    hours, minutes, seconds = int(found[1] or 0), int(found[2]), float(found[3].replace(",", "."))
    if found[4]:
        hours = hours % 12 + 12 * (found[4].casefold() == "p")
    return 3600 * hours + 60 * minutes + seconds


def _decimal_marks(rows: list[Row]) -> set[str]:
    """The marks in numbers that can be read only one way, such as 0,05."""
    cells = chain.from_iterable(row.cells for row in rows)
    fractions = filter(None, map(FRACTION.fullmatch, cells))
    return {found[1] for found in fractions if not MAYBE_THOUSANDS.fullmatch(found[0])}


def read_sheet(path: Path, required: Sequence[str] = ()) -> Sheet:
    """The table in a file. Its header is the first row with the `required` names, or else the first full."""
    if not path.is_file():
        raise Refusal(f"there is no file {path}.")
    if path.suffix.lower() in (".xls", ".ods", ".numbers"):
        raise Refusal(f"cannot read {path}. Save it as xlsx or as CSV UTF-8.")
    _check_size(path, path.stat().st_size)
    if path.suffix.lower() in (".xlsx", ".xlsm"):
        rows, mark = _workbook_rows(path, required), "."
    else:
        rows, mark = _text_rows(path, required)
    start = _header_position(rows, required)
    if start is None:
        wanted = f"the columns {', '.join(required)}" if required else "two or more column names"
        widest = max(rows[:10], key=_width, default=None)
        found = f"Row {widest.number} has {_quote(widest.cells)}." if widest else "It is empty."
        raise MissingHeader(f"{path} has no header row with {wanted}. {found}")
    header = rows[start].cells[: _width(rows[start])]
    body = [_fit(path, row, len(header)) for row in rows[start + 1 :]]
    if not body:
        raise Refusal(f"{path} has no rows below its header.")
    sheet = Sheet(path, header, body, cache(lambda: _decimal_marks(body) or {mark}))
    if not required and all(_could_be_data(sheet, column) for column in range(1, len(header))):
        raise Refusal(
            f"{path}: row {rows[start].number} looks like data. Add a row of column names above it."
        )
    return sheet


def to_csv(header: Sequence[object], rows: Iterable[Sequence[object]]) -> bytes:
    """UTF-8 as Excel expects it. Pass numbers as numbers: text like a formula gets a leading apostrophe."""
    text = io.StringIO()
    csv.writer(text).writerows([_inert(cell) for cell in row] for row in chain([header], rows))
    return text.getvalue().encode("utf-8-sig")


def _inert(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(FORMULA_STARTS) else cell


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise Refusal(
            f"{path} holds {size / 1e6:.0f} MB; a table may hold {MAX_BYTES // 10**6} MB. Split it."
        )


def read_text(path: Path) -> str:
    try:
        return unicodedata.normalize("NFC", path.read_text("utf-8-sig"))
    except UnicodeDecodeError as error:
        raise Refusal(f"{path} is not UTF-8 text. Save it as UTF-8 (in Excel, CSV UTF-8).") from error


def _text_rows(path: Path, required: Sequence[str]) -> tuple[list[Row], str]:
    """The rows, and the decimal mark that goes with their separator."""
    text = read_text(path)

    def fit(separator: str) -> tuple[bool, int]:
        reader = csv.reader(io.StringIO(text[:60_000]), delimiter=separator, skipinitialspace=True)
        rows = _filled(enumerate(reader, 1))
        widths = Counter(len(row.cells) for row in rows if len(row.cells) > 1)
        return _header_position(rows, required) is not None, max(widths.values(), default=0)

    separator = max(SEPARATORS, key=fit)
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True, strict=True)
    try:
        return _filled(enumerate(reader, 1)), "," if separator == ";" else "."
    except csv.Error as error:
        raise Refusal(f"{path}, line {reader.line_num}: {error}. Check its quotation marks.") from error


def _workbook_rows(path: Path, required: Sequence[str]) -> list[Row]:
    import openpyxl  # An extra, which a cart does without.

    try:
        with zipfile.ZipFile(path) as archive:
            _check_size(path, sum(member.file_size for member in archive.infolist()))
        with path.open("rb") as file:
            pages = {}
            for page in openpyxl.load_workbook(file, read_only=True, data_only=True).worksheets:
                page.reset_dimensions()
                pages[page.title] = _page_rows(path, page.iter_rows(values_only=True))
    except (zipfile.BadZipFile, KeyError, ValueError, SyntaxError, OSError) as error:
        raise Refusal(f"cannot read the workbook {path} ({error}). Save it again as xlsx.") from error
    tables = [title for title, rows in pages.items() if _header_position(rows, required) is not None]
    if len(tables) > 1:
        raise Refusal(
            f"{path} has a table on each of the sheets {_quote(tables)}. Save the one you mean alone."
        )
    return pages[tables[0]] if tables else max(pages.values(), key=len, default=[])


def _page_rows(path: Path, page: Iterable[Sequence[object]]) -> list[Row]:
    rows, cells = [], 0
    for values in page:
        cells += len(values) + 1
        if cells > MAX_WORKBOOK_CELLS:
            raise Refusal(f"{path} has a sheet of over {MAX_WORKBOOK_CELLS:,} cells. Split it.")
        rows.append([_cell_text(value) for value in values])
    return _filled(enumerate(rows, 1))


def _cell_text(value: object) -> str:
    text = "" if value is None else unicodedata.normalize("NFC", str(value))
    # A stored number is never ambiguous, and a fourth decimal keeps 1.234 from looking so.
    return f"{text}0" if isinstance(value, float) and MAYBE_THOUSANDS.fullmatch(text) else text


def _filled(rows: Iterable[tuple[int, list[str]]]) -> list[Row]:
    stripped = (Row(number, [cell.strip() for cell in cells]) for number, cells in rows)
    return [row for row in stripped if any(row.cells)]


def _width(row: Row) -> int:
    return max(position for position, cell in enumerate(row.cells, 1) if cell)


def _header_position(rows: list[Row], required: Sequence[str]) -> int | None:
    if required:
        fits = (all(_positions(row.cells, name) for name in required) for row in rows[:MAX_TITLE_ROWS])
    else:
        widths = Counter(width for row in rows[: 10 * MAX_TITLE_ROWS] if (width := _width(row)) > 1)
        usual = max(widths, key=lambda width: (widths[width], width), default=2)
        fits = (_width(row) >= usual and all(row.cells[1:usual]) for row in rows[:MAX_TITLE_ROWS])
    return next((position for position, found in enumerate(fits) if found), None)


def _positions(header: Sequence[str], name: str) -> list[int]:
    names = [cell.casefold() for cell in header]
    if name.casefold() not in names:
        names = [UNIT.sub("", cell) for cell in names]
    return [position for position, cell in enumerate(names) if cell == name.casefold()]


def _fit(path: Path, row: Row, width: int) -> Row:
    if len(row.cells) == width:
        return row
    if any(row.cells[width:]):
        raise Refusal(
            f"{path}, row {row.number} has more cells than the header has names. "
            "Name every column; with decimal commas, separate the cells by semicolons."
        )
    return Row(row.number, (row.cells + [""] * width)[:width])


def _could_be_data(sheet: Sheet, column: int) -> bool:
    name = sheet.header[column]
    return bool(FRACTION.fullmatch(name)) or name.casefold() in map(str.casefold, sheet.texts(column))


def _quote(cells: Sequence[str]) -> str:
    return ", ".join(repr(cell[:40]) for cell in cells[:20])
