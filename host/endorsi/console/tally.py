"""Counts of outcomes, as the console and `protocol show` give them."""

from collections.abc import Sequence
from itertools import count

from msgspec.structs import replace

from endorsi.analysis.sequential import ALPHA, compare_anytime
from endorsi.console.messages import GivenLabel, ShownAttempt, Tally
from endorsi.evidence.outcomes import count_outcomes
from endorsi.evidence.protocols import Progress
from endorsi.evidence.trials import TrialEntry

SHOWN_ATTEMPTS = 200


def tally(name: str, trials: Sequence[TrialEntry]) -> Tally:
    """The trials' outcomes. Set-up checks stay out, and all else that was armed is in the denominator."""
    counts = count_outcomes(trial.result for trial in trials if not trial.arming.conditions.setup_check)
    return Tally(
        name=name,
        attempts=counts.n,
        success=counts.success,
        failure=counts.failure,
        emergency=counts.emergency,
        unlabelled=counts.unlabelled,
        assisted=counts.assisted,
        interval=(counts.ci_low, counts.ci_high) if counts.n else None,
    )


def history(
    trials: Sequence[TrialEntry], others: Sequence[TrialEntry] = (), blinded: bool = False
) -> list[ShownAttempt]:
    """The attempts to show: `others`, which are not counted, older ones without a label, and the newest."""
    numbers = count(1)
    named = [
        (trial, "Set-up check" if trial.arming.conditions.setup_check else f"Attempt {next(numbers)}")
        for trial in trials
    ]
    older = [(trial, name) for trial, name in named[:-SHOWN_ATTEMPTS] if not trial.labels]
    return [_attempt(trial, f"Trial {trial.id}", False, blinded) for trial in others] + [
        _attempt(trial, name, not trial.arming.conditions.setup_check, blinded)
        for trial, name in older + named[-SHOWN_ATTEMPTS:]
    ]


def _attempt(trial: TrialEntry, name: str, counted: bool, blinded: bool) -> ShownAttempt:
    labels = [
        GivenLabel(
            hash=given.hash,
            at=given.at,
            who="" if blinded else given.who,  # someone may have authorised one candidate only
            outcome=given.label.outcome,
            cause=given.label.cause,
            note=given.label.note,
            click=given.label.click,
            reason=given.label.reason,
        )
        for given in trial.labels
    ]
    return ShownAttempt(trial.id, name, counted, trial.assisted, labels)


def by_condition(progress: Progress) -> list[Tally]:
    """Each condition, compared with the first. Nothing while blinded: a count that moved would name it."""
    if progress.blinded:
        return []
    return [_condition_tally(progress, condition.name) for condition in progress.protocol.conditions]


def _condition_tally(progress: Progress, name: str) -> Tally:
    trials = [trial for trial in progress.attempts if trial.arming.conditions.condition == name]
    counts = replace(tally(name, trials), halted=name in progress.halted)
    reference, *others = progress.protocol.conditions
    if name == reference.name:
        return replace(counts, verdict="reference" if others else None)
    attempts = [
        (trial.arming.conditions.condition or "", trial.arming.conditions.specimen, trial.result == "S")
        for trial in progress.attempts
    ]
    result = compare_anytime(attempts, name, reference.name, ALPHA / len(others))
    return replace(
        counts, verdict={"a": "better", "b": "worse", None: "undecided"}[result.better], p=result.p
    )


def halt_warning(progress: Progress) -> str:
    if not progress.halted:
        return ""
    which = f"{len(progress.halted)} of the conditions" if progress.blinded else ", ".join(progress.halted)
    return f"Halted after {progress.protocol.stop_after} emergency stops in a row: {which}."
