"""How well raters agree: on outcomes (percentage and kappas) and on times (intraclass correlation)."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, combinations
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from endorsi.errors import Refusal

T = TypeVar("T")
# Each rater's ratings of the same items, in the same order. None where the rater gave none.
Ratings = Mapping[str, Sequence[T | None]]

ICC_RESAMPLES = 10_000
RESAMPLES_AT_ONCE = 25
ROUNDING = 1e-12  # a variance under this share of the scores' mean square is zero
ONE_CATEGORY = "kappa is undefined, because every rating is the same: there is no chance agreement to beat."


@dataclass(frozen=True)
class PairAgreement:
    raters: tuple[str, str]
    n: int  # items that both rated
    agreement: float | None  # 0 to 1
    cohen_kappa: float | None


@dataclass(frozen=True)
class Agreement:
    raters: list[str]
    n: int  # items that every rater rated
    incomplete: int  # the other items, which count only in the pairs that rated them
    agreement: float | None  # the share of the n on which all agree
    fleiss_kappa: float | None
    pairs: list[PairAgreement]
    note: str | None  # why Fleiss' kappa is None


@dataclass(frozen=True)
class Icc:
    """Two-way random effects, absolute agreement: of one rating (a1) and of the raters' mean (ak)."""

    raters: list[str]
    n: int
    incomplete: int
    icc_a1: float | None
    icc_a1_ci: tuple[float, float] | None
    icc_ak: float | None
    icc_ak_ci: tuple[float, float] | None
    note: str | None  # why a coefficient is None


def _complete(ratings: Ratings[T], raters: Sequence[str]) -> list[tuple[T | None, ...]]:
    return [item for item in zip(*(ratings[rater] for rater in raters), strict=True) if None not in item]


def _raters(ratings: Ratings[T]) -> list[str]:
    if len(ratings) < 2:
        raise Refusal(f"agreement needs two or more raters, and there is {len(ratings)}. Add a rater.")
    return list(ratings)


def _codes(ratings: Ratings[str], raters: Sequence[str]) -> NDArray[np.intp]:
    """Items by raters, with the categories numbered from 0."""
    items = np.array(_complete(ratings, raters), str)
    return np.unique(items, return_inverse=True)[1].reshape(-1, len(raters))


def _unanimous(codes: NDArray[np.intp]) -> float | None:
    return float((codes == codes[:, :1]).all(axis=1).mean()) if len(codes) else None


def _pair(ratings: Ratings[str], raters: tuple[str, str]) -> PairAgreement:
    from statsmodels.stats.inter_rater import cohens_kappa, to_table

    codes = _codes(ratings, raters)
    kappa = float(cohens_kappa(to_table(codes)[0], return_results=False)) if codes.any() else None
    return PairAgreement(raters, len(codes), _unanimous(codes), kappa)


def agreement(ratings: Ratings[str], reference: str | None = None) -> Agreement:
    """`reference` names a column that each rater is compared with, and which is no rater itself."""
    from statsmodels.stats.inter_rater import aggregate_raters, fleiss_kappa

    columns = _raters(ratings)
    raters = [column for column in columns if column != reference]
    pairs = [_pair(ratings, pair) for pair in combinations(columns, 2)]
    if len(raters) < 2:
        return Agreement(raters, 0, 0, None, None, pairs, "agreement between raters needs a second rater.")
    codes = _codes(ratings, raters)
    kappa = float(fleiss_kappa(aggregate_raters(codes)[0])) if codes.any() else None
    why_none = ONE_CATEGORY if len(codes) else "no item was rated by every rater."
    return Agreement(
        raters=raters,
        n=len(codes),
        incomplete=len(ratings[raters[0]]) - len(codes),
        agreement=_unanimous(codes),
        fleiss_kappa=kappa,
        pairs=pairs,
        note=why_none if kappa is None else None,
    )


def _coefficients(scores: NDArray[np.float64], draws: Iterable[NDArray[np.int64]]) -> NDArray[np.float64]:
    """ICC(A,1) and ICC(A,k) of each draw of rows from an items-by-raters table; NaN where one is undefined.

    The analysis of variance needs only sums over the items, so a draw costs one product with its counts.
    """
    n, k = scores.shape
    # Relative to a middling score, so that equal scores cancel exactly and large ones lose no digits.
    scores = scores - np.median(scores)
    item_means = scores.mean(axis=1)
    within = scores - item_means[:, None]
    terms = np.vstack([item_means, item_means**2, (within**2).sum(axis=1), within.T])
    sums = np.array([terms @ np.bincount(draw, minlength=n) for draw in draws]).T
    of_means, of_squared_means, of_squares_within, of_each_rater = sums[0], sums[1], sums[2], sums[3:]
    of_squared_raters = (of_each_rater**2).sum(axis=0) / n

    between_items = k * (of_squared_means - of_means**2 / n) / (n - 1)
    between_raters = of_squared_raters / (k - 1)
    error = (of_squares_within - of_squared_raters) / ((n - 1) * (k - 1))
    bias = (between_raters - error) / n
    totals = np.stack([between_items + (k - 1) * error + k * bias, between_items + bias])
    noise = ROUNDING * (of_squared_means + of_squares_within) / n
    return np.asarray((between_items - error) / np.where(totals > noise, totals, np.nan))


def _estimate(
    value: float, resampled: NDArray[np.float64]
) -> tuple[float | None, tuple[float, float] | None]:
    if np.isnan(value):
        return None, None
    low, high = np.nanpercentile(resampled, [2.5, 97.5]).tolist()
    return float(value), (low, high)


def icc(ratings: Ratings[float], seed: int = 0) -> Icc:
    """With 95% percentile intervals from resampling the items."""
    raters = _raters(ratings)
    scores = np.array(_complete(ratings, raters), float)
    n, incomplete = len(scores), len(ratings[raters[0]]) - len(scores)
    if n < 2:
        return Icc(raters, n, incomplete, None, None, None, None, "ICC needs two items rated by every rater.")
    random = np.random.default_rng(seed)
    shape = RESAMPLES_AT_ONCE, n
    batches = (random.integers(n, size=shape) for _ in range(ICC_RESAMPLES // RESAMPLES_AT_ONCE))
    resampled = _coefficients(scores, chain.from_iterable(batches))
    values = _coefficients(scores, [np.arange(n)])[:, 0]
    note = "ICC is undefined, because the items do not differ enough." if np.isnan(values).any() else None
    single, mean = _estimate(values[0], resampled[0]), _estimate(values[1], resampled[1])
    return Icc(raters, n, incomplete, *single, *mean, note)
