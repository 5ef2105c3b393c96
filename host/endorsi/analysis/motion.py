"""How each arm moved, from its trials' records: durations, stops and lunges."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from endorsi.analysis.cohorts import TrialCohort
from endorsi.analysis.samples import Spread, format_spread, spread
from endorsi.analysis.tables import Table
from endorsi.errors import Refusal
from endorsi.evidence import tables
from endorsi.evidence.files import digest_file
from endorsi.evidence.lunges import LUNGE_UNITS, later_rises
from endorsi.evidence.outcomes import count_outcomes
from endorsi.evidence.recordings import HEADER, TICKS, Recording
from endorsi.evidence.trials import TrialEntry, damage_remedy
from endorsi.evidence.workspace import Workspace

Rises = tuple[NDArray[np.float64], NDArray[np.float64]]  # a trial's times, and its forward command's rises


@dataclass(frozen=True)
class Lunges:
    traces: int
    lunged: int
    first_lunge_s: Spread | None
    largest_rise: Spread | None  # of each trace, in motor units a tick


def has_recording(workspace: Workspace, trial: TrialEntry) -> bool:
    """False if the trial is still open or lost, or if only its ledger events were brought here."""
    return trial.seal is not None and not trial.lost and (workspace.trials / trial.id).exists()


def sealed_recording(workspace: Workspace, trial: TrialEntry, *files: str) -> Recording | None:
    """The trial's folder, with its header and these files checked against the ledger."""
    if trial.seal is None or not has_recording(workspace, trial):
        return None
    folder = workspace.trials / trial.id
    for name in (HEADER, *files):
        path = folder / name
        if not path.is_file() or digest_file(path) != trial.seal.files.get(name):
            raise Refusal(f"{path} is missing or changed since it was sealed. {damage_remedy(trial.id)}")
    return Recording(folder)


def motion_s(workspace: Workspace, trial: TrialEntry) -> float | None:
    """From the arming to the stop. A seal of format 1 also counts the wait for a person's label."""
    if trial.seal is None:
        return None
    waited = trial.seal.recorded_s is None and trial.first_labeller != "judge"
    recording = sealed_recording(workspace, trial, TICKS) if waited else None
    return recording.motion_s if recording else trial.seal.duration_s


def count_lunges(traces: Iterable[Rises]) -> Lunges:
    firsts_s: list[float] = []
    largest = []
    for times_s, rises in traces:
        firsts_s += times_s[rises >= LUNGE_UNITS][:1].tolist()
        largest.append(rises.max(initial=0))
    return Lunges(len(largest), len(firsts_s), spread(firsts_s), spread(largest))


@cache
def _proposal_table(axis: str) -> tables.Table:
    """The three columns of the ticks that show a lunge. To parse the rest would take most of the time."""
    return tables.Table({"time_s": "f8", "frame": "i4", "proposed": "f4"}, {"proposed": [axis]})


def _proposed_rises(workspace: Workspace, trials: Iterable[TrialEntry]) -> Iterator[Rises]:
    for trial in trials:
        recording = sealed_recording(workspace, trial, TICKS)
        if recording and "insert" in recording.robot.roles:
            axis = recording.robot.names[recording.robot.index("insert")]
            ticks = _proposal_table(axis).read(recording.folder / TICKS)
            planned = ticks["frame"] >= 0
            yield ticks["time_s"][planned], later_rises(ticks["proposed"][planned, 0])


def recorded_lunges(workspace: Workspace, cohort: TrialCohort) -> dict[str, Lunges]:
    """In the commands that each candidate proposed: those it executed are past the slew limit."""
    return {
        arm: count_lunges(_proposed_rises(workspace, trials))
        for arm, trials in cohort.trials_of.items()
        if not trials[0].by_hand
    }


def lunge_table(arms: Mapping[str, Lunges], of_file: bool = False) -> Table:
    """A file does not say which row is a policy's first plan, so there every rise counts."""
    rows = [
        [
            arm,
            each.traces,
            each.lunged,
            format_spread(each.first_lunge_s, 2),
            format_spread(each.largest_rise),
        ]
        for arm, each in arms.items()
    ]
    start = "its first step from rest included" if of_file else "after the policy's first plan"
    caption = (
        f"Lunges: the proposed forward command grows by {LUNGE_UNITS:g} motor units or more in one tick, "
        f"{start}. Median [IQR]."
    )
    return Table("lunges", caption, ["Arm", "Traces", "With a lunge", "First lunge, s", "Largest rise"], rows)


def durations(workspace: Workspace, cohort: TrialCohort) -> dict[str, Spread]:
    """Seconds of motion, by arm and result."""
    groups: dict[str, list[float]] = {}
    for arm, trials in cohort.trials_of.items():
        groups |= {f"{arm}, {words}": [] for words in ("successful", "unsuccessful", "assisted")}
        for trial in trials:
            words = "successful" if trial.result == "S" else "assisted" if trial.assisted else "unsuccessful"
            if (seconds := motion_s(workspace, trial)) is not None:
                groups[f"{arm}, {words}"].append(seconds)
    return {group: result for group, seconds in groups.items() if (result := spread(seconds))}


def assistance_table(cohort: TrialCohort) -> Table:
    rows = [
        [
            arm,
            len(assisted),
            str(count_outcomes(trial.outcome for trial in assisted)),
            format_spread(spread([trial.hands_s for trial in assisted]), 1),
        ]
        for arm, trials in cohort.trials_of.items()
        if (assisted := [trial for trial in trials if trial.assisted])
    ]
    caption = "Assisted attempts: how they were labelled, and for how long a person drove. Median [IQR]."
    return Table("assisted", caption, ["Arm", "Assisted", "Labels", "Driven by a person, s"], rows)


def stop_table(cohort: TrialCohort) -> Table:
    stops = {
        arm: Counter(trial.stop or "not sealed" for trial in trials)
        for arm, trials in cohort.trials_of.items()
    }
    reasons = sorted({reason for counts in stops.values() for reason in counts})
    rows = [[arm, *(counts[reason] for reason in reasons)] for arm, counts in stops.items()]
    return Table("stops", "Why motion ended, faults included.", ["Arm", *reasons], rows)
