"""How each arm moved, from its trials' records: durations, stops and lunges."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from numpy.typing import ArrayLike

from endorsi.analysis.cohorts import TrialCohort
from endorsi.analysis.samples import Spread, format_spread, spread
from endorsi.analysis.tables import Table
from endorsi.errors import Refusal
from endorsi.evidence.files import digest_file
from endorsi.evidence.lunges import LUNGE_UNITS, first_lunge_s, forward_rises
from endorsi.evidence.recordings import TICKS, Recording, open_recording
from endorsi.evidence.trials import TrialEntry
from endorsi.evidence.workspace import Workspace


@dataclass(frozen=True)
class Lunges:
    traces: int
    lunged: int
    first_lunge_s: Spread | None
    largest_rise: Spread | None  # of each trace, in motor units a tick


def sealed_recording(workspace: Workspace, trial: TrialEntry, *files: str) -> Recording | None:
    """The trial's folder, with these files checked against the ledger.

    None if the trial is still open, or if only its ledger events were brought to this workspace.
    """
    folder = workspace.trials / trial.id
    if trial.seal is None or not folder.exists():
        return None
    for name in files:
        if not (folder / name).is_file() or digest_file(folder / name) != trial.seal.files.get(name):
            raise Refusal(f"{folder / name} is missing or changed since it was sealed. Run `endorsi verify`.")
    return open_recording(workspace, trial.id)


def count_lunges(traces: Iterable[tuple[ArrayLike, ArrayLike]]) -> Lunges:
    """From each trial's times and forward commands."""
    measured = [(first_lunge_s(times_s, m1), forward_rises(m1).max(initial=0)) for times_s, m1 in traces]
    times = [time_s for time_s, _ in measured if time_s is not None]
    return Lunges(len(measured), len(times), spread(times), spread([rise for _, rise in measured]))


def recorded_lunges(workspace: Workspace, cohort: TrialCohort) -> dict[str, Lunges]:
    """In the commands that each arm proposed: those it executed are past the slew limit."""

    def of(trials: list[TrialEntry]) -> Lunges:
        recordings = filter(None, (sealed_recording(workspace, trial, TICKS) for trial in trials))
        return count_lunges((each.ticks["time_s"], each.ticks["proposed"][:, 0]) for each in recordings)

    return {arm: of(trials) for arm, trials in cohort.trials_of.items()}


def lunge_table(arms: Mapping[str, Lunges]) -> Table:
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
    caption = (
        f"Lunges: the proposed forward command grows by {LUNGE_UNITS:g} motor units or more in one tick, "
        "its first step from rest included. Median [IQR]."
    )
    return Table("lunges", caption, ["Arm", "Traces", "With a lunge", "First lunge, s", "Largest rise"], rows)


def durations(cohort: TrialCohort) -> dict[str, Spread]:
    """Seconds from arming to the last tick, by arm and outcome."""
    groups = {
        f"{arm}, {words}": spread([t.seal.duration_s for t in trials if t.seal and (t.outcome == "S") == won])
        for arm, trials in cohort.trials_of.items()
        for won, words in ((True, "successful"), (False, "unsuccessful"))
    }
    return {group: result for group, result in groups.items() if result}


def stop_table(cohort: TrialCohort) -> Table:
    stops = {
        arm: Counter(trial.seal.stop if trial.seal else "not sealed" for trial in trials)
        for arm, trials in cohort.trials_of.items()
    }
    reasons = sorted({reason for counts in stops.values() for reason in counts})
    rows = [[arm, *(counts[reason] for reason in reasons)] for arm, counts in stops.items()]
    return Table("stops", "Why motion ended, faults included.", ["Arm", *reasons], rows)
