"""Outcomes as labs write them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath

import numpy as np

from endorsi.data.notices import some
from endorsi.data.spreadsheets import MISSING, read_sheet
from endorsi.errors import Refusal
from endorsi.evidence.outcomes import Outcome
from endorsi.evidence.trials import MAX_CAUSE_CHARACTERS, MAX_NOTE_CHARACTERS

OUTCOMES: dict[str, Outcome] = {
    **dict.fromkeys(["s", "success", "successful", "succeeded", "pass", "passed"], "S"),
    **dict.fromkeys(["f", "fail", "failed", "failure"], "F"),
    **dict.fromkeys(["e", "emergency", "emergencystop", "estop"], "E"),
}
UNLABELLED = ("unlabelled", "unlabeled")
EPISODE_COLUMNS = (
    "episode", "episode_index", "recording", "file", "filename", "video", "trial", "name", "id",
)  # fmt: skip
SUCCESS_KEY = re.compile(r"(episode_|is_)?success(ful)?", re.IGNORECASE)
TRUTHS: dict[str, Outcome] = {"true": "S", "1": "S", "1.0": "S", "false": "F", "0": "F", "0.0": "F"}


def outcome_of(text: str) -> Outcome | None:
    return OUTCOMES.get(re.sub(r"[\s_-]", "", text.casefold()))


def text_of(value: object) -> str:
    return value.decode(errors="replace") if isinstance(value, bytes) else str(value)


def only_value(value: object) -> object:
    """The value inside an array of one, which is how MATLAB and LeRobot may store a single value."""
    if isinstance(value, np.ndarray) and value.size == 1:
        return value.flat[0]
    return value[0] if isinstance(value, list) and len(value) == 1 else value


def marked_outcome(marks: Mapping[str, object]) -> Outcome | None:
    """The outcome that a recording states: as `outcome`, or as whether it was a `success`."""
    for key, value in marks.items():
        text = text_of(only_value(value))
        if SUCCESS_KEY.fullmatch(key):
            outcome = TRUTHS.get(text.casefold()) or outcome_of(text)
        else:
            outcome = outcome_of(text) if key.casefold() == "outcome" else None
        if outcome:
            return outcome
    return None


@dataclass(frozen=True)
class Verdict:
    """What a lab says of one recording. Empty parts are left to options, or to the recording itself."""

    outcome: Outcome | None = None
    cause: str = ""
    note: str = ""
    specimen: str = ""


def read_verdicts(path: Path, episodes: Sequence[str]) -> list[Verdict]:
    """Each episode's verdict, from a table that must have exactly one row for each."""
    sheet = read_sheet(path, ["outcome"])
    key = next(filter(sheet.has, EPISODE_COLUMNS), None)
    if key is None:
        raise Refusal(
            f"{path} needs a column named episode, with each recording's name, such as {episodes[0]}."
        )
    owners: dict[str, set[int]] = defaultdict(set)
    for index, name in enumerate(episodes):
        for alias in _aliases(name):
            owners[alias].add(index)
    verdicts: dict[int, Verdict] = {}
    texts = [
        sheet.texts(name) if sheet.has(name) else [""] * len(sheet.rows)
        for name in ("outcome", "cause", "note", "specimen")
    ]
    for row, name, outcome, cause, note, specimen in zip(sheet.rows, sheet.texts(key), *texts, strict=True):
        found = owners.get(name_key(name)) or owners[_whole(name)]
        if len(found) != 1:
            raise sheet.refusal(row, key, f"must name one recording. They are: {some(episodes)}.")
        (index,) = found
        if index in verdicts:
            raise sheet.refusal(row, key, "has a row above this one too. Keep one.")
        if not outcome_of(outcome) and outcome.casefold() not in UNLABELLED:
            raise sheet.refusal(row, "outcome", "is not an outcome. Write S, F or E, or unlabelled.")
        if len(cause) > MAX_CAUSE_CHARACTERS or len(note) > MAX_NOTE_CHARACTERS:
            raise Refusal(
                f"{path}, row {row.number}: a cause holds at most {MAX_CAUSE_CHARACTERS} characters, "
                f"and a note {MAX_NOTE_CHARACTERS}."
            )
        cause, specimen = ("" if text.casefold() in MISSING else text for text in (cause, specimen))
        verdicts[index] = Verdict(outcome_of(outcome), cause, note, _whole(specimen))
    if absent := [name for index, name in enumerate(episodes) if index not in verdicts]:
        raise Refusal(f"{path} has no row for {some(absent)}. Give each an outcome, or unlabelled.")
    return [verdicts[index] for index in range(len(episodes))]


def _whole(name: str) -> str:
    """A name as it was typed, since a spreadsheet or pandas may write 7 as 7.0."""
    text = unicodedata.normalize("NFKC", name)
    if not re.fullmatch(r"\d{1,15}(\.0+|(\.\d+)?[eE]\+\d\d)?", text):
        return name
    return text if text.isdigit() else f"{float(text):.15g}"


def name_key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def _aliases(name: str) -> set[str]:
    """`run7.mp4` is also `run7`; `all.h5/data/demo_7` is `demo_7`; and LeRobot's `episode 7` is `7`."""
    path = PurePath(name_key(name))
    return {str(path), path.name, path.stem, path.name.removeprefix("episode ")}
