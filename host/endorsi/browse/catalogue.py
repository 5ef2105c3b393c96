"""The workspace's trials as the rows of a table, and its filters."""

import math
import threading
from collections import Counter
from collections.abc import Mapping
from functools import cached_property

import msgspec

from endorsi.analysis.cohorts import Record
from endorsi.analysis.names import one_spelling
from endorsi.errors import Refusal
from endorsi.evidence.outcomes import RESULT_WORDS, count_outcomes
from endorsi.evidence.trials import TrialEntry
from endorsi.evidence.workspace import Workspace

PAGE_ROWS = 50
FILTERS = ("candidate", "scene", "specimen", "outcome", "cause", "rig", "protocol")
SETUP_CHECK = "set-up check"


class Row(msgspec.Struct, frozen=True, kw_only=True):
    """A trial in the table. A text that it does not have is empty."""

    id: str
    armed_at: str
    kind: str
    candidate: str
    scene: str
    specimen: str
    outcome: str  # how it counts, in words
    cause: str
    rig: str
    protocol: str
    note: str
    corrected: bool
    duration_s: float | None


class Listing(msgspec.Struct, frozen=True, kw_only=True):
    rows: list[Row]  # one page, newest first
    page: int
    pages: int
    total: int
    tally: str
    choices: dict[str, list[tuple[str, int]]]  # each filter's values, and how many trials each would leave
    notes: list[str]


def _specimen(trial: TrialEntry) -> str:
    return trial.arming.conditions.specimen or trial.arming.conditions.simulated_specimen


def row_of(trial: TrialEntry, candidate: str, specimen: str | None = None) -> Row:
    conditions = trial.arming.conditions
    return Row(
        id=trial.id,
        armed_at=trial.armed_at,
        kind=trial.arming.kind,
        candidate=candidate,
        scene=conditions.task,
        specimen=_specimen(trial) if specimen is None else specimen,
        outcome=SETUP_CHECK if conditions.setup_check else RESULT_WORDS[trial.result],
        cause=trial.cause,
        rig=trial.arming.rig,
        protocol=conditions.protocol or "",
        note=trial.label.note if trial.label else "",
        corrected=trial.corrected,
        duration_s=trial.seal.duration_s if trial.seal else None,
    )


class Catalogue:
    """One reading of the ledger. Its blinded trials do not name their candidate."""

    def __init__(self, record: Record) -> None:
        self.record = record

    @cached_property
    def trials(self) -> dict[str, TrialEntry]:
        return {trial.id: trial for trial in self.record.trials}

    @cached_property
    def rows(self) -> dict[str, Row]:
        """By id, in the order of arming."""
        trials, names = self.record.trials, self.record.names
        specimens = one_spelling(list(map(_specimen, trials)))
        return {
            trial.id: row_of(trial, names.get(trial.arming.digest or "", trial.arming.candidate), specimen)
            for trial, specimen in zip(trials, specimens, strict=True)
        }

    @cached_property
    def _notes(self) -> list[str]:
        return self.record.notes

    def trial(self, trial_id: str) -> TrialEntry:
        if trial_id not in self.trials:
            raise Refusal(f"there is no trial {trial_id}. Choose one from the table of trials.")
        return self.trials[trial_id]

    def is_blinded(self, trial: TrialEntry) -> bool:
        return trial.arming.conditions.protocol in self.record.blinded

    def _matching(self, wanted: Mapping[str, str], but: str = "") -> list[Row]:
        """The rows that pass every wanted filter, except the one named `but`."""
        rows = list(self.rows.values())
        for key in FILTERS:
            if key in wanted and key != but:
                rows = [row for row in rows if getattr(row, key) == wanted[key]]
        return rows

    def listing(self, wanted: Mapping[str, str], page: int = 1) -> Listing:
        rows = self._matching(wanted)[::-1]
        pages = max(math.ceil(len(rows) / PAGE_ROWS), 1)
        page = min(max(page, 1), pages)
        choices = {key: Counter(getattr(row, key) for row in self._matching(wanted, key)) for key in FILTERS}
        counts = count_outcomes(self.trials[row.id].result for row in rows if row.outcome != SETUP_CHECK)
        return Listing(
            rows=rows[(page - 1) * PAGE_ROWS : page * PAGE_ROWS],
            page=page,
            pages=pages,
            total=len(rows),
            tally=str(counts) if counts.n else "",
            choices={key: sorted(counted.items()) for key, counted in choices.items()},
            notes=self._notes,
        )


class CatalogueCache:
    """The newest catalogue. The ledger is read again only when it has grown."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._lock = workspace, threading.Lock()
        self._catalogue: Catalogue | None = None

    def current(self) -> Catalogue:
        with self._lock:
            if self._catalogue is None or self._catalogue.record.heads != self._workspace.ledger.heads():
                self._catalogue = Catalogue(Record(self._workspace))
            return self._catalogue
