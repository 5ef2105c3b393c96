"""How many attempts a comparison needs. Every figure sums over all outcomes; nothing is simulated."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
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
NEGLIGIBLE = 1e-18  # a chance too small to change a sum of chances
ROUNDING = 1e-9  # relative; lets a P that equals alpha, such as 0.1 for 3 of 3 against 0 of 3, count
LEAST_FACTOR = 1e-130  # keeps a product of two clear of subnormal numbers, which are slow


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


def _likely_successes(rate: float, n: int) -> tuple[NDArray[np.intp], NDArray[np.float64]]:
    """The counts of successes that n attempts may plausibly give, and the chance of each."""
    counts = np.arange(n + 1)
    chances = np.exp(log_ways(n) + xlogy(counts, rate) + xlog1py(n - counts, -rate))
    likely = np.flatnonzero(chances > NEGLIGIBLE)
    return likely, chances[likely]


def _critical_counts(totals: NDArray[np.intp], n: int, alpha: float) -> NDArray[np.intp]:
    """For each total of two arms' successes, the most that the worse arm can have with P <= alpha."""
    # By Hoeffding's bound, a count further than this below half the total adds nothing to P.
    reach = math.ceil(math.sqrt(-n / 2 * (math.log(alpha) + math.log(NEGLIGIBLE))))
    worse = totals[:, None] // 2 + np.arange(-reach, 1)
    better = totals[:, None] - worse
    # There is no way to have over n successes, or under none: a negative index lands in the padding too.
    ways = np.pad(log_ways(n), (0, reach + 1), constant_values=-np.inf)
    chances = np.exp(ways[worse] + ways[better] - log_ways(2 * n)[totals, None])
    # With equal arms the null distribution is symmetric, so P is twice the smaller tail.
    p_values = 2 * chances.cumsum(axis=1)
    return np.asarray(worse[:, 0] - 1 + (p_values <= alpha * (1 + ROUNDING)).sum(axis=1))


def fisher_power(rate_a: float, rate_b: float, n: int, alpha: float = ALPHA) -> float:
    """The chance that the two-sided test gives P <= alpha with n attempts in each arm."""
    a, chances_a = _likely_successes(rate_a, n)
    b, chances_b = _likely_successes(rate_b, n)
    totals = np.arange(a[0] + b[0], a[-1] + b[-1] + 1)
    critical = _critical_counts(totals, n, alpha)
    rejected = np.minimum.outer(a, b) <= critical[np.add.outer(a - a[0], b - b[0])]
    return float(chances_a @ rejected @ chances_b)


def fisher_sample_size(rate_a: float, rate_b: float, power: float = 0.8, alpha: float = ALPHA) -> int:
    """The fewest attempts an arm that give this power."""
    if rate_a == rate_b:
        raise Refusal("no number of attempts separates equal rates. Give two different rates.")
    # The normal approximation is optimistic for an exact test, so the search starts just under it.
    z, mean = NormalDist().inv_cdf, (rate_a + rate_b) / 2
    null = -z(alpha / 2) * math.sqrt(2 * mean * (1 - mean))
    alternative = z(power) * math.sqrt(rate_a * (1 - rate_a) + rate_b * (1 - rate_b))
    approximate = (max(null + alternative, 0) / (rate_a - rate_b)) ** 2
    for n in range(max(1, int(0.98 * approximate) - 10), MAX_ATTEMPTS + 1):
        if fisher_power(rate_a, rate_b, n, alpha) >= power:
            return n
    raise Refusal(f"these rates need over {MAX_ATTEMPTS} attempts an arm. Plan for a larger difference.")


def _evidence_tables() -> Iterator[NDArray[np.float64]]:
    """After 1, 2, 3... pairs: the e-value for every count of successes in arm a (rows) and arm b."""
    # Only the supposed rates with a above b. The others give the same table, transposed.
    log_factors = LOG_FACTORS[:, LOG_FACTORS[0] > 0]
    powers = np.exp(log_factors[:, None] * np.arange(MAX_ANYTIME_ATTEMPTS + 1)[:, None])
    of_successes, of_failures = powers[::2], powers[1::2]  # by arm, count and supposed rates
    # Reused, since fresh memory of this size costs more than the arithmetic.
    buffer = np.empty_like(of_successes)
    for pairs in range(1, MAX_ANYTIME_ATTEMPTS + 1):
        factors = buffer[:, : pairs + 1]
        np.multiply(of_successes[:, : pairs + 1], of_failures[:, pairs::-1], out=factors)
        a, b = np.maximum(factors, LEAST_FACTOR, out=factors)
        half = a @ b.T
        yield (half + half.T) / LOG_FACTORS.shape[1]


def anytime_designs(rate_a: float, rate_b: float, alpha: float = ALPHA) -> Iterator[AnytimeDesign]:
    """The anytime-valid comparison with each limit from 1 to MAX_ANYTIME_ATTEMPTS attempts an arm."""
    undecided = np.ones((1, 1))  # the chance of each pair of counts with no decision yet
    power = mean_attempts = 0.0
    for limit, evidence in enumerate(_evidence_tables(), 1):
        mean_attempts += undecided.sum()
        undecided = np.pad(undecided, ((0, 1), (0, 1)))
        for axis, rate in enumerate((rate_a, rate_b)):
            undecided = (1 - rate) * undecided + rate * np.roll(undecided, 1, axis)
        decided = evidence >= 1 / alpha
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
    designs = anytime_designs(rate_a, rate_b, alpha) if n <= MAX_ANYTIME_ATTEMPTS else ()
    if attempts:
        anytime = next((design for design in designs if design.limit == attempts), None)
    else:
        anytime = next((design for design in designs if design.power >= power), None)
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
