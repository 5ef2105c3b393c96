from itertools import count, product
from math import comb, prod

import numpy as np
import pytest
from scipy.stats import binom, fisher_exact, hypergeom

from endorsi.analysis.power import fisher_power, fisher_sample_size, plan
from endorsi.analysis.sequential import compare_pairs
from endorsi.errors import Refusal


@pytest.mark.parametrize(("n", "alpha"), [(1, 0.05), (12, 0.05), (16, 1e-3)])
def test_power_is_the_chance_of_the_tables_that_scipy_rejects(n, alpha):
    expected = sum(
        binom.pmf(a, n, 0.7) * binom.pmf(b, n, 0.25)
        for a, b in product(range(n + 1), repeat=2)
        if fisher_exact([[a, n - a], [b, n - b]]).pvalue <= alpha
    )
    assert fisher_power(0.7, 0.25, n, alpha) == pytest.approx(expected, rel=1e-9)


def test_a_large_design_loses_nothing_by_passing_over_unlikely_counts():
    n, counts = 200, np.arange(201)
    a, b = np.meshgrid(counts, counts, indexing="ij")
    lower_tails = hypergeom.pmf(counts, 2 * n, n, np.arange(2 * n + 1)[:, None]).cumsum(axis=1)
    rejected = 2 * lower_tails[a + b, np.minimum(a, b)] <= 0.05
    expected = binom.pmf(counts, n, 0.5) @ rejected @ binom.pmf(counts, n, 0.6)
    assert fisher_power(0.5, 0.6, n) == pytest.approx(expected, rel=1e-9)


def test_a_p_that_equals_alpha_is_significant():
    # 3 of 3 against 0 of 3 is one of 20 ways, and so is its mirror image.
    assert fisher_sample_size(1, 0, alpha=0.1) == 3


def test_a_very_small_alpha_is_planned_for():
    assert fisher_sample_size(1, 0, alpha=1e-20) == next(n for n in count(1) if 2 / comb(2 * n, n) <= 1e-20)


@pytest.mark.parametrize("rates", [(0.81, 0.14), (0.81, 0.38), (1, 0), (0, 0.1), (0.05, 0.3)])
def test_the_sample_size_is_the_least_that_has_the_power(rates):
    assert fisher_sample_size(*rates) == next(n for n in count(1) if fisher_power(*rates, n) >= 0.8)


def test_the_anytime_plan_is_what_the_comparison_does_on_every_sequence():
    limit, alpha, power, attempts = 5, 0.2, 0, 0
    for pairs in product(product([True, False], repeat=2), repeat=limit):
        chance = prod((0.8 if a else 0.2) * (0.3 if b else 0.7) for a, b in pairs)
        decided_at = compare_pairs(pairs, alpha).decided_at
        power, attempts = power + chance * bool(decided_at), attempts + chance * (decided_at or limit)
    design = plan(0.8, 0.3, attempts=limit, alpha=alpha).anytime
    assert power > 0.1
    assert (design.power, design.mean_attempts) == pytest.approx((power, attempts))


@pytest.mark.parametrize(
    ("rates", "cause"), [((0.5, 0.5), "equal rates"), ((0.5, 0.501), "over 5000"), ((81, 14), "from 0 to 1")]
)
def test_a_plan_that_cannot_be_made_says_why(rates, cause):
    with pytest.raises(Refusal, match=cause):
        plan(*rates)
