"""Two arms compared within specimens. The specimen is the biological unit; attempts on it are repetitions."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from endorsi.analysis.proportions import Stratum, exact_p, odds_ratio


@dataclass(frozen=True)
class Stratified:
    specimens: int  # on which both arms ran
    a_better: int
    b_better: int
    mean_difference: float  # in success rate, a - b, each specimen weighing the same
    odds_ratio: float | None  # Mantel-Haenszel, of a to b
    exact_p: float  # do the arms differ on these specimens?
    sign_p: float  # would they differ on others? Each specimen counts once.


def stratified(strata: Sequence[Stratum]) -> Stratified | None:
    """None if no specimen had both arms."""
    from scipy.special import bdtr

    shared = [stratum for stratum in strata if stratum.n_a and stratum.n_b]
    if not shared:
        return None
    differences = np.array([stratum.difference for stratum in shared])
    wins, losses = int((differences > 0).sum()), int((differences < 0).sum())
    return Stratified(
        specimens=len(shared),
        a_better=wins,
        b_better=losses,
        mean_difference=float(differences.mean()),
        odds_ratio=odds_ratio(shared),
        exact_p=exact_p(shared),
        sign_p=min(1.0, 2 * float(bdtr(min(wins, losses), wins + losses, 0.5))),
    )
