"""What the report opens with: which candidate did best, how sure that is, and why trials failed."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from endorsi.analysis.cohorts import Record, TrialCohort
from endorsi.analysis.proportions import format_number, format_p
from endorsi.analysis.sequential import ALPHA
from endorsi.evidence.trials import TrialEntry

MOST_COHORTS = 3
MOST_NAMED = 4


def _listed(items: Sequence[str]) -> str:
    named = list(items[:MOST_NAMED])
    if len(items) > MOST_NAMED:
        named.append(f"{len(items) - MOST_NAMED} more")
    *others, last = named
    return f"{', '.join(others)} and {last}" if others else last


def _certainty(cohort: TrialCohort, best: str, others: Sequence[str]) -> Iterator[str]:
    # The best was picked after the fact, so the test allows for every pair that it might have been in.
    pairs = math.comb(len(others) + 1, 2)
    p_values, leads = {}, {}
    for arm in others:
        comparison = cohort.compare(best, arm)
        if within := comparison.stratified:
            p, leads[arm] = within.exact_p, within.mean_difference
        else:
            ours, theirs = cohort.tally(best), cohort.tally(arm)
            p, leads[arm] = comparison.fisher_p, ours.success / ours.n - theirs.success / theirs.n
        p_values[arm] = min(1.0, pairs * p)

    def described(arm: str) -> str:
        counts = cohort.tally(arm)
        return f"{arm} ({counts.success} of {counts.n}, P = {format_p(p_values[arm])})"

    differing = [arm for arm in others if p_values[arm] < ALPHA]
    if beaten := [described(arm) for arm in differing if leads[arm] > 0]:
        yield f"It is ahead of {_listed(beaten)} by more than chance would explain."
    if ahead := [described(arm) for arm in differing if leads[arm] <= 0]:
        yield f"Yet like for like it is behind {_listed(ahead)}."
    if close := [described(arm) for arm in others if arm not in differing]:
        yield f"These trials cannot tell it from {_listed(close)}."


def _why(trial: TrialEntry) -> str:
    if trial.assisted:
        return "a person took over"
    if trial.result is None:
        return "unlabelled"
    return trial.cause or ("emergency stop" if trial.result == "E" else "no cause recorded")


def _failures(whose: str, trials: Sequence[TrialEntry]) -> Iterator[str]:
    if causes := Counter(_why(trial) for trial in trials if trial.result != "S"):
        yield f"Why {whose} did not succeed: {_listed([f'{why} ({n})' for why, n in causes.most_common()])}."


def _sentences(cohort: TrialCohort, arms: Sequence[str]) -> Iterator[str]:
    # By the low end of the interval, so that one lucky trial does not beat twenty. A tie goes to the newest.
    best, *others = sorted(arms, key=lambda arm: cohort.tally(arm).ci_low)[::-1]
    counts = cohort.tally(best)
    if not counts.success:
        yield "No candidate succeeded by itself."
        yield from _failures("attempts", [trial for arm in arms for trial in cohort.trials_of[arm]])
        return
    rate, low, high = (
        format_number(100 * part, 0) for part in (counts.success / counts.n, counts.ci_low, counts.ci_high)
    )
    equals = [arm for arm in others if cohort.tally(arm).ci_low == counts.ci_low]
    standing = "shares the best record" if equals else "has the best record" if others else "ran alone"
    share = f"{rate}%; 95% interval {low} to {high}%"
    yield f"{best} {standing}: {counts.success} of {counts.n} succeeded ({share})."
    yield from _certainty(cohort, best, others)
    yield from _failures("its other attempts", cohort.trials_of[best])
    yield from _failures(
        "the other candidates' attempts", [t for arm in others for t in cohort.trials_of[arm]]
    )


def conclusions(record: Record) -> dict[str, str]:
    """By cohort, for the weightiest. A person's drives and open-loop replays measure no candidate."""
    measured = [
        (cohort, arms)
        for cohort in record.by_weight
        if cohort.setting.kind != "replay" and (arms := [arm for arm in cohort.arms if cohort.digest_of(arm)])
    ]
    return {cohort.name: " ".join(_sentences(cohort, arms)) for cohort, arms in measured[:MOST_COHORTS]}
