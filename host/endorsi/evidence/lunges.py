"""Abrupt advances, as the paper counts them: the forward command grows by 10 motor units in one tick."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

LUNGE_UNITS = 10.0


def forward_rises(m1: ArrayLike) -> NDArray[np.float64]:
    """How much the forward command grew at each tick, from rest. The end of a retreat is no advance."""
    return np.asarray(np.diff(np.fmax(np.asarray(m1, float), 0), prepend=0))


def later_rises(planned_m1: ArrayLike) -> NDArray[np.float64]:
    """The same, from a policy's first plan on. Every policy steps up from rest there, which is no lunge."""
    rises = forward_rises(planned_m1)
    rises[:1] = 0
    return rises


def first_lunge_s(times_s: ArrayLike, m1: ArrayLike) -> float | None:
    """The time of the first lunge, or None if there was none."""
    lunges = np.flatnonzero(forward_rises(m1) >= LUNGE_UNITS)
    return float(np.asarray(times_s)[lunges[0]]) if len(lunges) else None
