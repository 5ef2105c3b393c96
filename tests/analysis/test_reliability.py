import numpy as np
import pytest

from endorsi.analysis.reliability import ICC_RESAMPLES, agreement, icc
from endorsi.errors import Refusal

# Shrout and Fleiss (1979): four judges, six targets. They print 0.29 and 0.62.
JUDGES = {"1": [9, 6, 8, 7, 10, 6], "2": [2, 1, 4, 1, 5, 2], "3": [5, 3, 6, 2, 6, 4], "4": [8, 2, 8, 6, 9, 7]}
# The textbook example of Fleiss' kappa, 0.210: the votes of 14 raters for each of 5 categories.
VOTES = [
    (0, 0, 0, 0, 14),
    (0, 2, 6, 4, 2),
    (0, 0, 3, 5, 6),
    (0, 3, 9, 2, 0),
    (2, 2, 8, 1, 1),
    (7, 7, 0, 0, 0),
    (3, 2, 6, 3, 0),
    (2, 5, 3, 2, 2),
    (6, 5, 2, 1, 0),
    (0, 2, 2, 3, 7),
]


def test_fleiss_kappa_matches_the_worked_example():
    subjects = ["".join(category * n for category, n in zip("vwxyz", row, strict=True)) for row in VOTES]
    result = agreement({f"rater-{r}": [subject[r] for subject in subjects] for r in range(14)})
    assert (round(result.fleiss_kappa, 3), result.agreement, len(result.pairs)) == (0.210, 0.1, 91)


def test_cohens_kappa_matches_the_worked_example_of_50_proposals():
    (pair,) = agreement({"a": "Y" * 25 + "N" * 25, "b": "Y" * 20 + "N" * 5 + "Y" * 10 + "N" * 15}).pairs
    assert (pair.agreement, pair.cohen_kappa) == pytest.approx((0.7, 0.4))


def test_icc_matches_the_worked_example_and_repeats_with_its_seed():
    result = icc(JUDGES)
    assert (round(result.icc_a1, 2), round(result.icc_ak, 2)) == (0.29, 0.62)
    assert result.icc_a1_ci[0] < result.icc_a1 < result.icc_a1_ci[1] < result.icc_ak_ci[1]
    assert result == icc(JUDGES) != icc(JUDGES, seed=1)


def test_the_interval_is_that_of_an_analysis_of_variance_of_each_resample():
    n, k = 21, 3
    scores = 1e6 + np.arange(n)[:, None] + np.random.default_rng(1).normal([0, 1, 3], 2, (n, k))
    tables = scores[np.random.default_rng(0).integers(n, size=(ICC_RESAMPLES, n))]
    items = k * tables.mean(axis=2).var(axis=1, ddof=1)
    raters = n * tables.mean(axis=1).var(axis=1, ddof=1)
    error = (n * k * tables.var(axis=(1, 2)) - (n - 1) * items - (k - 1) * raters) / ((n - 1) * (k - 1))
    expected = np.percentile((items - error) / (items + (raters - error) / n), [2.5, 97.5])
    assert icc(dict(zip("abc", scores.T, strict=True))).icc_ak_ci == pytest.approx(expected)


def test_a_variance_that_is_only_rounding_gives_no_coefficient():
    result = icc({"a": [52.1, 52.2], "b": [52.2, 52.2], "c": [52.3, 52.2]})
    assert (result.icc_a1, result.icc_ak) == (pytest.approx(-0.5), None)


def test_full_agreement_is_1_unless_there_is_only_one_category():
    assert agreement({"a": "SFS", "b": "SFS"}).fleiss_kappa == 1
    result = agreement({"a": "SSS", "b": "SSS"})
    assert (result.agreement, result.fleiss_kappa, result.pairs[0].cohen_kappa) == (1, None, None)
    assert "every rating is the same" in result.note


def test_equal_times_are_fully_reliable_unless_the_items_are_equal_too():
    result = icc({"a": [0.1, 0.7, 0.3], "b": [0.1, 0.7, 0.3]})
    assert (result.icc_a1, result.icc_ak, *result.icc_a1_ci) == pytest.approx((1, 1, 1, 1))
    flat = icc({"a": [0.1] * 3, "b": [0.1] * 3})
    assert (flat.icc_a1, flat.icc_ak_ci) == (None, None)
    assert "undefined" in flat.note
    assert "two items" in icc({"a": [1, None], "b": [2, 3]}).note


def test_an_item_that_lacks_a_rating_is_counted_as_such():
    result = agreement({"a": "SFS", "b": "SFF", "c": ["S", "F", None]})
    assert (result.n, result.incomplete, [pair.n for pair in result.pairs]) == (2, 1, [3, 2, 2])
    assert "no item" in agreement({"a": ["S", None], "b": [None, "F"]}).note


@pytest.mark.parametrize("function", [agreement, icc])
def test_one_rater_is_refused(function):
    with pytest.raises(Refusal, match="two or more raters"):
        function({"a": [1, 2]})
