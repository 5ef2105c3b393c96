"""A lab's own tables of outcomes, ratings and measurements. Every row is either used or named in an error."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from endorsi.analysis.names import one_spelling, tidy
from endorsi.analysis.outcomes import Attempt, Cohort
from endorsi.analysis.ratings import binary
from endorsi.data.outcomes import UNLABELLED, outcome_of
from endorsi.data.spreadsheets import FRACTION, MISSING, Row, Sheet, read_sheet
from endorsi.errors import Refusal
from endorsi.evidence.outcomes import Result, result_of

COHORT = "cohort"
NOT_RATERS = (COHORT, "arm", "specimen", "note", "notes", "remark", "remarks", "comment", "comments")
SUMMARY_ROWS = ("total", "totals", "grand total", "sum", "mean", "average", "median", "sd")
MAX_RATERS = 50
MAX_CATEGORIES = 100
ASSISTED = "assisted"
NOT_RATED = (*MISSING, *UNLABELLED)
# What a spreadsheet saves for a formula that failed, in any language, or for a column too narrow to show.
FORMULA_ERROR = re.compile(r"#\S+[!?]|#{3,}|Err:\d{3}")
# Not "video", which may name the rating that was made from it.
ID_NAME = re.compile(r"(.*[ _-]|trial|video)?id|trial|item|episode|clip|file ?(name)?", re.IGNORECASE)

Trace = tuple[NDArray[np.float64], NDArray[np.float64]]  # times and forward commands


def _result(text: str) -> Result:
    return result_of(outcome_of(text), text.casefold() == ASSISTED)


def _check_formulas(sheet: Sheet, column: str | int) -> None:
    if errors := set(filter(FORMULA_ERROR.fullmatch, set(texts := sheet.texts(column)))):
        row = next(row for row, text in zip(sheet.rows, texts, strict=True) if text in errors)
        raise sheet.refusal(row, column, "is a spreadsheet's error. Mend its formula, or type the value.")


def _names(sheet: Sheet, column: str | int) -> list[str]:
    _check_formulas(sheet, column)
    names = one_spelling(sheet.texts(column))
    for row, name in zip(sheet.rows, names, strict=True):
        if name.casefold() in MISSING:
            raise sheet.refusal(
                row, column, "is empty or stands for a missing value. Fill it in on every row."
            )
    return names


def _split(sheet: Sheet, column: str) -> dict[str, Sheet]:
    rows: defaultdict[str, list[Row]] = defaultdict(list)
    for name, row in zip(_names(sheet, column), sheet.rows, strict=True):
        rows[name].append(row)
    return {name: replace(sheet, rows=own) for name, own in rows.items()}


def _named_ids(sheet: Sheet) -> list[int]:
    return [position for position, name in enumerate(sheet.header) if ID_NAME.fullmatch(name)]


def _check_no_summary(sheet: Sheet, position: int) -> None:
    for row in sheet.rows:
        if row.cells[position].casefold().rstrip(":") in SUMMARY_ROWS:
            raise sheet.refusal(
                row, position, "sums up other rows, and would count as one of them. Remove it."
            )


def _cohorts(sheet: Sheet) -> dict[str, Sheet]:
    for position in {0, *_named_ids(sheet)}:
        _check_no_summary(sheet, position)
    return _split(sheet, COHORT) if sheet.has(COHORT) else {"": sheet}


def _attempts(sheet: Sheet) -> list[Attempt]:
    labels = sheet.texts("outcome")
    for row, label in zip(sheet.rows, labels, strict=True):
        if not _result(label) and label.casefold() not in UNLABELLED:
            remedy = "Write S, F or E (success, failure, emergency), assisted or unlabelled."
            raise sheet.refusal(row, "outcome", f"is not an outcome. {remedy}")
    has_specimens = sheet.has("specimen") and any(
        text.casefold() not in MISSING for text in sheet.texts("specimen")
    )
    specimens = _names(sheet, "specimen") if has_specimens else [None] * len(labels)
    return list(map(Attempt, _names(sheet, "arm"), map(_result, labels), specimens))


def read_outcomes(path: Path) -> list[Cohort]:
    """One row an attempt: `arm` and `outcome`, and if wanted `specimen` and `cohort`."""
    attempts = {
        name: _attempts(rows) for name, rows in _cohorts(read_sheet(path, ["arm", "outcome"])).items()
    }
    return [Cohort(name, list(dict.fromkeys(a.arm for a in own)), own) for name, own in attempts.items()]


def _check_ids(sheet: Sheet, position: int, may_be_rater: bool) -> None:
    remedy = "Give each item its own id in a column named id, or name every rater with --rater."
    _check_no_summary(sheet, position)
    seen: dict[str, int] = {}
    for row, item in zip(sheet.rows, _names(sheet, position), strict=True):
        if seen.setdefault(item, row.number) != row.number:
            raise sheet.refusal(row, position, f"is also the id of row {seen[item]}. {remedy}")
        # Times seldom repeat, so a rater's would pass for ids, and that rater would be left out.
        if may_be_rater and FRACTION.fullmatch(item):
            raise sheet.refusal(row, position, f"looks like a measurement. {remedy}")


def _all_differ(texts: Sequence[str]) -> bool:
    return len(set(texts)) == len(texts)


def _holds_ratings(texts: Sequence[str]) -> bool:
    rated = [tidy(text) for text in texts if _is_rated(text)]
    return all(map(outcome_of, rated)) or any(map(FRACTION.fullmatch, rated))


def _holds_names(texts: Sequence[str]) -> bool:
    is_worded = all(any(map(str.isalpha, text)) and _is_rated(text) for text in texts)
    return is_worded and _all_differ(texts) and not _holds_ratings(texts)


def _id_column(sheet: Sheet, first: int, possible_raters: Sequence[int]) -> int:
    """The first column, unless that is a rater's and another plainly holds the ids."""
    named, texts = _named_ids(sheet), sheet.texts(first)
    if first in named or not sheet.header[first] or _holds_names(texts):
        return first
    if not named:
        others = [position for position in possible_raters if _holds_names(sheet.texts(position))]
        return others[0] if len(others) == 1 and _holds_ratings(texts) else first
    if first in possible_raters and _all_differ(texts) and not _holds_ratings(texts):
        raise Refusal(
            f"{sheet.path}: beside {sheet.header[named[0]]}, the column {sheet.header[first]} may be a "
            "rater's or a second id. Name every rater with --rater."
        )
    return named[0]


def _rater_columns(sheet: Sheet, chosen: Sequence[str]) -> dict[str, int]:
    """Every column but the ids and those of `NOT_RATERS` is a rater's, unless some are chosen."""
    first = 1 if sheet.has(COHORT) and sheet.position(COHORT) == 0 else 0
    if first == len(sheet.header):
        raise Refusal(f"{sheet.path} has only the column {COHORT}. Add one for each rater.")
    named = _named_ids(sheet)
    if chosen:
        positions = [sheet.position(name) for name in chosen]
        first_serves = first not in positions and _all_differ(sheet.texts(first))
        ids = named[0] if named and not first_serves else first
    else:
        unnamed = (position for position in range(len(sheet.header)) if position not in named)
        positions = [p for p in unnamed if sheet.header[p].casefold() not in NOT_RATERS]
        ids = _id_column(sheet, first, positions)
        positions = [position for position in positions if position != ids]
    if ids not in positions:
        _check_ids(sheet, ids, may_be_rater=not chosen and ids not in named)
    columns = {sheet.header[position]: position for position in positions}
    if len(columns) < len(positions) or "" in columns:
        raise Refusal(f"{sheet.path} has a rater with no name, or one name twice. Name each rater's column.")
    if not 2 <= len(columns) <= MAX_RATERS:
        raise Refusal(
            f"{sheet.path}: agreement needs 2 to {MAX_RATERS} raters, and there are {len(columns)}. "
            "Give an id column, then one column for each rater."
        )
    return columns


def _is_rated(text: str) -> bool:
    return text.casefold() not in NOT_RATED


def _labels(sheet: Sheet, position: int, as_outcomes: bool) -> list[str | None]:
    _check_formulas(sheet, position)
    labels: list[str | None] = []
    for row, text in zip(sheet.rows, sheet.texts(position), strict=True):
        if not _is_rated(text):
            labels.append(None)
        elif not as_outcomes:
            labels.append(outcome_of(text) or tidy(text).casefold())
        elif outcome := outcome_of(text):
            labels.append(binary(outcome))
        else:
            remedy = "Write S, F or E, choose the columns with --rater, or pass --categories."
            raise sheet.refusal(row, position, f"is not an outcome. {remedy}")
    return labels


def read_labels(
    path: Path, raters: Sequence[str] = (), categories: bool = False
) -> tuple[dict[str, dict[str, list[str | None]]], bool]:
    """Labels by cohort and rater, and whether they were read as outcomes: they are if most cells hold one."""
    sheet = read_sheet(path, raters)
    cohorts = {name: (rows, _rater_columns(rows, raters)) for name, rows in _cohorts(sheet).items()}
    cells = Counter(
        text.casefold()
        for rows, columns in cohorts.values()
        for p in columns.values()
        for text in rows.texts(p)
    )
    rated = {text: count for text, count in cells.items() if _is_rated(text)}
    outcomes = sum(count for text, count in rated.items() if outcome_of(text))
    as_outcomes = not categories and 2 * outcomes >= sum(rated.values())
    if not as_outcomes and len(rated) > MAX_CATEGORIES:
        raise Refusal(f"{path} has over {MAX_CATEGORIES} categories. For times, use `endorsi stats icc`.")
    labels = {
        name: {rater: _labels(rows, position, as_outcomes) for rater, position in columns.items()}
        for name, (rows, columns) in cohorts.items()
    }
    return labels, as_outcomes


def _scores(sheet: Sheet, position: int) -> list[float | None]:
    rated = [row for row in sheet.rows if _is_rated(row.cells[position])]
    values = dict(
        zip((row.number for row in rated), replace(sheet, rows=rated).measurements(position), strict=True)
    )
    return [values.get(row.number) for row in sheet.rows]


def read_scores(path: Path, raters: Sequence[str] = ()) -> dict[str, dict[str, list[float | None]]]:
    """Numbers by cohort and rater."""
    return {
        name: {rater: _scores(rows, position) for rater, position in _rater_columns(rows, raters).items()}
        for name, rows in _cohorts(read_sheet(path, raters)).items()
    }


def read_paired(path: Path, a: str, b: str) -> dict[str, tuple[NDArray[np.float64], NDArray[np.float64]]]:
    """By cohort, two columns of one score an episode."""
    cohorts = _cohorts(read_sheet(path, [a, b]))
    return {name: (rows.measurements(a), rows.measurements(b)) for name, rows in cohorts.items()}


def read_values(path: Path, column: str) -> dict[str, dict[str, NDArray[np.float64]]]:
    """A column's numbers by cohort and arm."""
    return {
        name: {arm: own.measurements(column) for arm, own in _split(rows, "arm").items()}
        for name, rows in _cohorts(read_sheet(path, ["arm", column])).items()
    }


def _trace(sheet: Sheet) -> Trace:
    times_s = sheet.numbers("time_s")
    if len(backwards := np.flatnonzero(np.diff(times_s) <= 0)):
        raise sheet.refusal(
            sheet.rows[backwards[0] + 1], "time_s", "is not after the tick before. Sort the rows."
        )
    return times_s, sheet.numbers("m1")


def read_traces(path: Path) -> dict[str, dict[str, list[Trace]]]:
    """By cohort and arm, from one row a tick: `arm`, `trial`, `time_s` since arming, and `m1`."""
    return {
        name: {
            arm: list(map(_trace, _split(own, "trial").values())) for arm, own in _split(rows, "arm").items()
        }
        for name, rows in _cohorts(read_sheet(path, ["arm", "trial", "time_s", "m1"])).items()
    }
