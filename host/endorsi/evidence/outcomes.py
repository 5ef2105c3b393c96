"""The one count of outcomes."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

from endorsi.errors import Refusal

# A label: success, failure, or emergency stop.
Outcome = Literal["S", "F", "E"]
# How an attempt counts. `A`: a person took over from the candidate, whatever the label. None: unlabelled.
Result = Literal["S", "F", "E", "A"] | None

RESULT_WORDS: dict[Result, str] = {
    "S": "success",
    "F": "failure",
    "E": "emergency stop",
    "A": "assisted",
    None: "unlabelled",
}
Z_95 = NormalDist().inv_cdf(0.975)


@dataclass(frozen=True)
class Counts:
    """Each of the `n` attempts is in one of the five counts."""

    n: int
    success: int
    failure: int
    emergency: int
    assisted: int
    unlabelled: int
    ci_low: float  # of the share of successes: Wilson's 95% interval
    ci_high: float

    def __str__(self) -> str:
        counts = {
            "S": self.success,
            "F": self.failure,
            "E": self.emergency,
            "assisted": self.assisted,
            "unlabelled": self.unlabelled,
        }
        return ", ".join(f"{count} {word}" for word, count in counts.items() if count) or "none"


def result_of(outcome: Outcome | None, assisted: bool) -> Result:
    return "A" if assisted else outcome


def count_outcomes(results: Iterable[Result]) -> Counts:
    counts = Counter(results)
    low, high = wilson(counts["S"], counts.total())
    return Counts(counts.total(), counts["S"], counts["F"], counts["E"], counts["A"], counts[None], low, high)


def check_counts(successes: int, n: int) -> None:
    if not 0 <= successes <= n:
        raise Refusal(f"{successes} successes in {n} attempts is impossible. Check the counts.")


def wilson(successes: int, n: int) -> tuple[float, float]:
    """The 95% interval, from 0 to 1; all of that range when n is 0. A cart shows it, so it needs no SciPy."""
    check_counts(successes, n)
    if n == 0:
        return 0.0, 1.0
    centre = (successes + Z_95**2 / 2) / (n + Z_95**2)
    half = Z_95 * math.sqrt(successes * (n - successes) / n + Z_95**2 / 4) / (n + Z_95**2)
    low = 0.0 if successes == 0 else centre - half
    high = 1.0 if successes == n else centre + half
    return low, high
