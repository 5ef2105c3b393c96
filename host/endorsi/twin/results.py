"""What trials in virtual time came to."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median

import numpy as np
from numpy.typing import NDArray

from endorsi.evidence.outcomes import Outcome, count_outcomes, result_of


@dataclass(frozen=True)
class TrialResult:
    """For tables and diagnosis. It holds what only the judge can know, so no recipe may learn from it."""

    seed: int
    outcome: Outcome
    cause: str  # the judge's, or why the control loop disarmed
    duration_s: float
    hands_s: float  # for how long a person drove
    assisted: bool  # a person took over from a policy
    measures: Mapping[str, float]  # the numbers that the simulator gave at the end
    trial_id: str | None  # if it was recorded
    records: NDArray[np.void] = field(repr=False, compare=False)  # the control loop's, one a tick

    @property
    def least_clearance_mm(self) -> float:
        return self.measures.get("least_clearance_mm", math.nan)

    @property
    def inserted_mm(self) -> float:
        return self.measures.get("inserted_mm", math.nan)

    @property
    def touched(self) -> bool:
        return self.least_clearance_mm <= 0


@dataclass(frozen=True)
class Summary:
    """Each trial counts in one of `success`, `failure`, `emergency` and `assisted`."""

    trials: int
    success: int
    failure: int
    emergency: int
    assisted: int
    hands_s: float
    median_success_s: float | None
    without_contact: int | None  # None if the simulator does not say
    causes: dict[str, int]

    def describe(self) -> str:
        timing = "" if self.median_success_s is None else f" (median {self.median_success_s:g} s)"
        helped = f", {self.assisted} assisted" if self.assisted else ""
        hands = f" A person drove for {self.hands_s:g} s." if self.hands_s else ""
        contact = "" if self.without_contact is None else f"Without contact: {self.without_contact}. "
        endings = ", ".join(f"{cause} {count}" for cause, count in self.causes.items())
        return (
            f"{self.success}/{self.trials} succeeded{timing}, {self.failure} failed, "
            f"{self.emergency} emergency stops{helped}.{hands}\n{contact}Endings: {endings}."
        )


def summarise(results: Sequence[TrialResult]) -> Summary:
    counted = [result_of(result.outcome, result.assisted) for result in results]
    counts = count_outcomes(counted)
    success_s = [result.duration_s for result, how in zip(results, counted, strict=True) if how == "S"]
    measured = not any(math.isnan(result.least_clearance_mm) for result in results)
    return Summary(
        trials=len(results),
        success=counts.success,
        failure=counts.failure,
        emergency=counts.emergency,
        assisted=counts.assisted,
        hands_s=round(sum(result.hands_s for result in results), 3),
        median_success_s=round(median(success_s), 3) if success_s else None,
        without_contact=sum(not result.touched for result in results) if measured else None,
        causes=dict(Counter(result.cause for result in results).most_common()),
    )
