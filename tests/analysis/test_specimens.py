import numpy as np
import pytest
from scipy.stats import binomtest
from statsmodels.stats.contingency_tables import StratifiedTable

from endorsi.analysis.proportions import Stratum, fisher
from endorsi.analysis.specimens import stratified


def test_one_specimen_gives_fishers_test():
    result, pooled = stratified([Stratum(6, 9, 1, 7)]), fisher(6, 9, 1, 7)
    assert (result.exact_p, result.odds_ratio) == pytest.approx((pooled.p, pooled.odds_ratio))


def test_unequal_specimens_that_mislead_the_pooled_test_do_not_mislead_this_one():
    result = stratified([Stratum(36, 40, 9, 10), Stratum(1, 10, 4, 40)])
    assert fisher(37, 50, 13, 50).p < 1e-5
    assert (result.exact_p, result.odds_ratio, result.sign_p) == pytest.approx((1, 1, 1))


def test_three_specimens_cannot_speak_for_others_however_clear_each_is():
    result = stratified([Stratum(2, 2, 0, 2)] * 3 + [Stratum(2, 2, 0, 0)])
    assert (result.specimens, result.a_better, result.odds_ratio, result.sign_p) == (3, 3, None, 0.25)
    assert result.exact_p == pytest.approx(2 / 6**3)


def test_arms_that_share_no_specimen_are_not_compared():
    assert stratified([Stratum(2, 2, 0, 0), Stratum(0, 0, 0, 2)]) is None


def test_the_odds_ratio_and_the_sign_test_agree_with_the_libraries():
    for tables in np.random.default_rng(0).integers(1, 9, (20, 7, 2, 2)).tolist():
        result = stratified([Stratum(a, a + b, c, c + d) for (a, b), (c, d) in tables])
        assert result.odds_ratio == pytest.approx(StratifiedTable(tables).oddsratio_pooled)
        decided = result.a_better + result.b_better
        assert result.sign_p == pytest.approx(binomtest(result.a_better, decided).pvalue)
