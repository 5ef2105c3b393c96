"""How many attempts a comparison needs. Every figure sums over all outcomes; nothing is simulated."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlog1py, xlogy

from endorsi.analysis.proportions import log_ways
from endorsi.analysis.sequential import ALPHA, LOG_FACTORS
from endorsi.analysis.tables import Table
from endorsi.errors import Refusal

MAX_ATTEMPTS = 5000
MAX_ANYTIME_ATTEMPTS = 300
NEGLIGIBLE = 1e-14


@dataclass(frozen=True)
class AnytimeDesign:
    """Stop at the first decision, or at `limit` attempts an arm."""

    limit: int
    power: float
    mean_attempts: float  # an arm


@dataclass(frozen=True)
class Plan:
    rates: tuple[float, float]
    alpha: float
    attempts: int  # an arm, in the fixed design
    power: float  # of Fisher's test at that size
    anytime: AnytimeDesign | None  # None if it would exceed MAX_ANYTIME_ATTEMPTS


def fisher_power(rate_a: float, rate_b: float, n: int, alpha: float = ALPHA) -> float:
    """The chance that the two-sided test gives P <= alpha with n attempts in each arm."""
    counts, ways = np.arange(n + 1), log_ways(n)
    chance_a, chance_b = (
        np.exp(ways + xlogy(counts, rate) + xlog1py(n - counts, -rate)) for rate in (rate_a, rate_b)
    )
    power = 0.0
    for total in np.flatnonzero(np.convolve(chance_a, chance_b) > NEGLIGIBLE):
        a = counts[max(total - n, 0) : total + 1]
        logs = ways[a] + ways[total - a]
        lower_tail = np.exp(logs - logs.max()).cumsum()
        # With equal arms the null distribution is symmetric, so P is twice the smaller tail.
        too_few = 2 * lower_tail <= alpha * lower_tail[-1]
        power += (chance_a[a] * chance_b[total - a])[too_few | too_few[::-1]].sum()
    return float(power)


def fisher_sample_size(rate_a: float, rate_b: float, power: float = 0.8, alpha: float = ALPHA) -> int:
    """The fewest attempts an arm that give this power."""
    if rate_a == rate_b:
        raise Refusal("no number of attempts separates equal rates. Give two different rates.")
    # The normal approximation is optimistic for an exact test, so the search starts just under it.
    z, mean = NormalDist().inv_cdf, (rate_a + rate_b) / 2
    null = z(1 - alpha / 2) * math.sqrt(2 * mean * (1 - mean))
    alternative = z(power) * math.sqrt(rate_a * (1 - rate_a) + rate_b * (1 - rate_b))
    approximate = (max(null + alternative, 0) / (rate_a - rate_b)) ** 2
    for n in range(max(1, int(0.98 * approximate) - 10), MAX_ATTEMPTS + 1):
        if fisher_power(rate_a, rate_b, n, alpha) >= power:
            return n
    raise Refusal(f"these rates need over {MAX_ATTEMPTS} attempts an arm. Plan for a larger difference.")


def _evidence_table(pairs: int) -> NDArray[np.float64]:
    """The e-value for every count of successes in arm a (rows) and arm b, as one matrix product."""
    successes = np.arange(pairs + 1)
    counts = np.stack([successes, pairs - successes], axis=1)
    # The floor keeps the product clear of subnormal numbers, which are slow.
    a, b = (np.exp(np.maximum(counts @ factors, -300)) for factors in (LOG_FACTORS[:2], LOG_FACTORS[2:]))
    return np.asarray(a @ b.T / LOG_FACTORS.shape[1])


def anytime_designs(rate_a: float, rate_b: float, alpha: float = ALPHA) -> Iterator[AnytimeDesign]:
    """The anytime-valid comparison with a limit of 1, 2, 3... attempts an arm."""
    undecided = np.ones((1, 1))  # the chance of each pair of counts with no decision yet
    power = mean_attempts = 0.0
    for limit in count(1):
        mean_attempts += undecided.sum()
        undecided = np.pad(undecided, ((0, 1), (0, 1)))
        for axis, rate in enumerate((rate_a, rate_b)):
            undecided = (1 - rate) * undecided + rate * np.roll(undecided, 1, axis)
        decided = _evidence_table(limit) >= 1 / alpha
        power += undecided[decided].sum()
        undecided[decided] = 0
        yield AnytimeDesign(limit, float(power), float(mean_attempts))


def plan(
    rate_a: float, rate_b: float, *, attempts: int | None = None, power: float = 0.8, alpha: float = ALPHA
) -> Plan:
    """Both designs: their power with `attempts` an arm if that is given, or else their size for `power`."""
    if not (0 <= rate_a <= 1 and 0 <= rate_b <= 1 and 0 < power < 1 and 0 < alpha < 1):
        raise Refusal("rates are from 0 to 1, and power and alpha lie between 0 and 1.")
    if attempts is not None and not 1 <= attempts <= MAX_ATTEMPTS:
        raise Refusal(f"plan for 1 to {MAX_ATTEMPTS} attempts an arm.")
    n = attempts or fisher_sample_size(rate_a, rate_b, power, alpha)
    anytime = None
    if n <= MAX_ANYTIME_ATTEMPTS:
        for design in anytime_designs(rate_a, rate_b, alpha):
            if design.limit == attempts if attempts else design.power >= power:
                anytime = design
            if anytime or design.limit == MAX_ANYTIME_ATTEMPTS:
                break
    return Plan((rate_a, rate_b), alpha, n, fisher_power(rate_a, rate_b, n, alpha), anytime)


def plan_table(result: Plan) -> Table:
    rows: list[list[object]] = [
        ["Fixed, Fisher's test", result.attempts, result.attempts, f"{result.power:.1%}"]
    ]
    caption = "Separating {:.1%} from {:.1%} at alpha {:g}. Attempts are for each arm.".format(
        *result.rates, result.alpha
    )
    if anytime := result.anytime:
        rows.append(["Anytime-valid", anytime.limit, f"{anytime.mean_attempts:.1f}", f"{anytime.power:.1%}"])
    else:
        caption += f" An anytime-valid design is planned up to {MAX_ANYTIME_ATTEMPTS} attempts only."
    return Table("plan", caption, ["Design", "Attempts, at most", "Attempts, on average", "Power"], rows)
