"""The report's sections of results: one for each cohort, and the shifts between cohorts."""

from collections.abc import Iterator, Sequence

from endorsi.analysis import summaries
from endorsi.analysis.cohorts import Record, TrialCohort
from endorsi.analysis.motion import (
    assistance_table,
    durations,
    lunge_table,
    motion_s,
    recorded_lunges,
    stop_table,
)
from endorsi.analysis.ratings import LIVE, RatingsByRater, navigation_times, outcome_columns, time_columns
from endorsi.analysis.reliability import agreement, icc
from endorsi.analysis.report import plots
from endorsi.analysis.report.examples import example_figures
from endorsi.analysis.report.parts import Figure, Section
from endorsi.analysis.report.shifts import Shift, find_shifts, shift_table
from endorsi.analysis.tables import Table
from endorsi.evidence.files import digest_bytes
from endorsi.evidence.recordings import TICKS, VIDEO
from endorsi.evidence.trials import TrialEntry
from endorsi.evidence.workspace import Workspace

COLUMNS_IN_A_CHART = 8
SHIFT_CHARTS = 4
DOTS = "Bars are Wilson 95% intervals. Each dot is one trial, in the order of arming."
SIMULATED = "These trials ran in a simulator. They say nothing certain about a physical scope."
KIND_NOTES = {
    "physical": [],
    "simulator": [SIMULATED],
    "twin": [SIMULATED],
    "replay": ["In these trials the picture did not answer to the motors, so they do not measure success."],
}


def _remarks(trial: TrialEntry) -> Iterator[str]:
    if trial.corrected:
        yield f"corrected from {trial.labels[0].label.outcome}"
    if trial.assisted:
        yield f"a person drove for {trial.hands_s:.1f} s; labelled {trial.outcome or 'not yet'}"
    if trial.lost:
        yield f"recording lost: {trial.lost}"


def _trial_cells(workspace: Workspace, arm: str, trial: TrialEntry) -> dict[str, object]:
    seconds = motion_s(workspace, trial)
    digests = trial.seal.files if trial.seal else {}
    return {
        "Trial": trial.id,
        "Arm": arm,
        "Outcome": "assisted" if trial.assisted else trial.result or "unlabelled",
        "Specimen": trial.arming.conditions.specimen,
        "Operator": trial.operator,
        "Note": trial.label and trial.label.note,
        "Cause": trial.cause or None,
        "Record": "; ".join(_remarks(trial)) or None,
        "Stop": trial.stop,
        "Duration (s)": None if seconds is None else f"{seconds:.2f}",
        "Seed": trial.arming.conditions.seed,
        "Ticks SHA-256": digests.get(TICKS),
        "Video SHA-256": digests.get(VIDEO),
    }


def _trial_table(workspace: Workspace, cohort: TrialCohort) -> Table:
    pairs = zip(cohort.attempts, cohort.trials, strict=True)
    cells = [_trial_cells(workspace, attempt.arm, trial) for attempt, trial in pairs]
    rows = [list(row.values()) for row in cells]
    caption = f"All {len(rows)} trials, with their notes. The CSV has their digests too."
    return Table("trials", caption, list(cells[0]), rows, cohort.name, unprinted=2)


def _pages(items: Sequence[str]) -> list[Sequence[str]]:
    """Runs of nearly equal length, each short enough for one chart."""
    count = -(-len(items) // COLUMNS_IN_A_CHART)
    return [items[len(items) * page // count : len(items) * (page + 1) // count] for page in range(count)]


def _numbered(name: str, page: int) -> str:
    return f"{name}-{page + 1}" if page else name


def _notes(workspace: Workspace, cohort: TrialCohort) -> list[str]:
    notes = list(KIND_NOTES[cohort.setting.kind])
    absent = sum(bool(trial.lost) or not (workspace.trials / trial.id).exists() for trial in cohort.trials)
    if absent:
        notes.append(f"Recordings that are not in this workspace: {absent}. Their outcomes are the ledger's.")
    if cohort.setting.labeller == "judge":
        seeds = {
            (a.arm, t.arming.conditions.seed) for a, t in zip(cohort.attempts, cohort.trials, strict=True)
        }
        if repeats := len(cohort.trials) - len(seeds):
            notes.append(f"{repeats} trials repeat a seed within their arm, so the intervals are too narrow.")
    return notes


def _review_tables(ratings: RatingsByRater, cohort: TrialCohort) -> list[Table]:
    tables = []
    if outcomes := outcome_columns(ratings, cohort.trials):
        tables.append(summaries.agreement_table(agreement(outcomes, LIVE)))
    if len(times := time_columns(ratings, cohort.trials)) > 1:
        tables.append(summaries.icc_table(icc(times), of_videos=True))
    if times:
        tables.append(summaries.navigation_table(navigation_times(ratings, cohort, cohort.trials)))
    return tables


class Results:
    """Makes the sections, with the digest of each cohort's table of trials beside every chart."""

    def __init__(self, record: Record) -> None:
        self._record = record
        self._anchors = {cohort.setting: f"cohort-{n}" for n, cohort in enumerate(record.cohorts, 1)}
        self._trials = {cohort.setting: _trial_table(record.workspace, cohort) for cohort in record.cohorts}
        self._trial_digests = {setting: digest_bytes(table.csv()) for setting, table in self._trials.items()}

    def _digests(self, cohort: TrialCohort, arms: Sequence[str]) -> dict[str, str]:
        candidates = {
            f"candidate {self._record.names.get(d, arm)}": d for arm in arms if (d := cohort.digest_of(arm))
        }
        return {
            f"{self._anchors[cohort.setting]}-trials.csv": self._trial_digests[cohort.setting],
            **candidates,
        }

    def _is_child(self, cohort: TrialCohort, arm: str, of: str) -> bool:
        parent = self._record.parent_of(cohort.digest_of(arm))
        return parent is not None and parent == cohort.digest_of(of)

    def _charts(self, cohort: TrialCohort) -> list[Figure]:
        figures = []
        for page, arms in enumerate(_pages(cohort.arms)):
            columns = [
                plots.Column(arm, cohort.outcomes(arm), self._is_child(cohort, arm, of=arms[x - 1]))
                for x, arm in enumerate(arms)
            ]
            joined = " A line joins a candidate to its parent." if any(c.follows for c in columns[1:]) else ""
            chart, digests = plots.success_chart(columns, cohort.name), self._digests(cohort, arms)
            figures.append(
                Figure(_numbered("success", page), f"Success by arm. {DOTS}{joined}", chart, digests)
            )
            if cohort.specimens:
                caption = "Success by specimen. A bar is the mean of the specimens."
                chart = plots.specimen_chart(cohort, arms)
                figures.append(Figure(_numbered("specimens", page), caption, chart, digests))
        return figures

    def _pairs(self, cohort: TrialCohort) -> list[tuple[str, str]]:
        """A protocol's reference against the rest; or else children against parents, then the newest."""
        if cohort.reference:
            return [(cohort.reference, arm) for arm in cohort.arms if arm != cohort.reference]
        *others, newest = cohort.arms
        pairs = [(a, b) for a in others for b in others if self._is_child(cohort, a, of=b)]
        return pairs + [(newest, other) for other in reversed(others)]

    def cohort(self, cohort: TrialCohort, ratings: RatingsByRater, illustrated: bool) -> Section:
        pairs = self._pairs(cohort)
        tables = summaries.outcome_tables(cohort, [cohort.compare(*pair) for pair in pairs])
        if cohort.setting.protocol and pairs:
            tables.append(summaries.anytime_table({pair: cohort.compare_anytime(*pair) for pair in pairs}))
        if (assistance := assistance_table(cohort)).rows:
            tables.append(assistance)
        tables += _review_tables(ratings, cohort)
        parts: list[Figure | Table] = [*self._charts(cohort), *(table.of(cohort.name) for table in tables)]
        notes = _notes(self._record.workspace, cohort)
        if illustrated:
            parts += example_figures(self._record.workspace, cohort)
        else:
            notes.append("Traces and frames are shown for the largest cohorts only.")
        folded = [
            summaries.duration_table(durations(self._record.workspace, cohort)),
            lunge_table(recorded_lunges(self._record.workspace, cohort)),
            stop_table(cohort),
            self._trials[cohort.setting],
        ]
        folded = [table.of(cohort.name) for table in folded if table.rows]
        return Section(self._anchors[cohort.setting], cohort.name, notes, parts, folded=folded)

    def _shift_charts(self, shift: Shift, number: int) -> list[Figure]:
        figures = []
        for page, labels in enumerate(_pages(list(shift.places))):
            places = {label: shift.places[label] for label in labels}
            columns = [plots.Column(label, cohort.outcomes(arm)) for label, (cohort, arm) in places.items()]
            digests = {
                k: v for cohort, arm in places.values() for k, v in self._digests(cohort, [arm]).items()
            }
            chart = plots.success_chart(columns, f"{shift.source}: {shift.candidate}")
            caption = f"{shift.candidate}, unchanged, in each setting. {DOTS}"
            figures.append(Figure(_numbered(f"candidate-{number}", page), caption, chart, digests))
        return figures

    def shifts(self) -> Section:
        shifts = find_shifts(self._record)
        parts: list[Figure | Table] = []
        for number, shift in enumerate(shifts[:SHIFT_CHARTS], 1):
            parts += self._shift_charts(shift, number)
        return Section("shifts", "Shifts", parts=[*parts, shift_table(shifts)] if shifts else [])
