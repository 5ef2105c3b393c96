"""`study composition`: ZS-A on the twin's plate, with the slew limit and without it."""

from dataclasses import dataclass

import numpy as np

from endorsi.evidence.candidates import Candidate
from endorsi.evidence.lunges import first_lunge_s, forward_rises
from endorsi.evidence.outcomes import wilson
from endorsi.robot.rigs import twin_rig
from endorsi.runtime.config import loop_config
from endorsi.twin.results import Summary, TrialResult, summarise
from endorsi.twin.seeds import Seeds
from endorsi.twin.settings import TICK_S
from endorsi.twin.trials import run_trials


@dataclass(frozen=True)
class Arm:
    slew_limit: bool
    outcomes: Summary
    ci_low: float
    ci_high: float
    # Of the forward command that the scope was fed.
    lunges: int  # trials with one
    median_first_lunge_s: float | None
    median_largest_rise: float


def study_composition(candidate: Candidate, trials: int, seed: int, jobs: int | None) -> list[Arm]:
    """Both arms meet the same evaluation seeds."""
    seeds = Seeds("evaluation", seed, trials)
    return [
        _arm(candidate, run_trials(candidate, "plate", seeds, jobs=jobs, slew_limit=limited), limited)
        for limited in (False, True)
    ]


def _arm(candidate: Candidate, results: list[TrialResult], slew_limit: bool) -> Arm:
    if slew_limit:
        feeds = [result.records["limited"][:, 0] for result in results]
    else:
        gain = loop_config(twin_rig(), candidate.manifest).gain[0]
        feeds = [gain * result.records["proposed"][:, 0] for result in results]
    firsts = [first_lunge_s(np.arange(len(m1)) * TICK_S, m1) for m1 in feeds]
    lunges_s = [time_s for time_s in firsts if time_s is not None]
    outcomes = summarise(results)
    return Arm(
        slew_limit,
        outcomes,
        *wilson(outcomes.success, outcomes.trials),
        lunges=len(lunges_s),
        median_first_lunge_s=float(np.median(lunges_s)) if lunges_s else None,
        median_largest_rise=float(np.median([forward_rises(m1).max() for m1 in feeds])),
    )
