import numpy as np
import pytest

from endorsi.errors import Refusal
from endorsi.research.evolution.hindsight.journey import STEP_S, Journey
from endorsi.research.evolution.hindsight.response import Response, identify

SIDE_DEG = 40


def journey(bends_deg, shifts):
    """Each is a complex number a frame, up + i left. The picture answers a frame later."""
    still = np.zeros(len(bends_deg))
    commanded = np.cumsum(np.column_stack([still, bends_deg.real, bends_deg.imag, still]), axis=0)
    moves = np.roll(np.column_stack([still, shifts.real, shifts.imag, still]), 1, axis=0)
    numbers = np.arange(len(still))
    return Journey(None, numbers, numbers * STEP_S, None, moves, commanded, None, None)


def wandering(seed, frames=300):
    return np.random.default_rng(seed).normal(size=frames)


def test_a_scope_that_barely_bent_says_nothing_of_the_rig_whichever_way_the_picture_swayed():
    bends = 0.1 * (wandering(0, 20) + 1j * wandering(1, 20))
    assert identify([journey(bends, -bends / SIDE_DEG)]) == Response(None, None, None, None)


def test_what_an_askew_scope_shows_of_one_axis_is_not_blamed_on_the_other():
    bends = wandering(0) * (1 + 0.15j)
    response = identify([journey(bends, bends * np.exp(np.radians(-14) * 1j) / SIDE_DEG)])
    assert (response.side_deg, response.skew_deg) == (pytest.approx(SIDE_DEG, rel=0.02), 0)


def test_a_reversed_axis_is_refused_though_it_was_used_far_less_than_the_other():
    bends = wandering(0) + 0.15j * wandering(1)
    with pytest.raises(Refusal, match="bend_left moves the picture the wrong way"):
        identify([journey(bends, bends.conj() * np.exp(np.radians(-14) * 1j) / SIDE_DEG)])
