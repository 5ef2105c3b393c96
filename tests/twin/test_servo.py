import numpy as np
import pytest

from endorsi.runtime.frames import Frame
from endorsi.runtime.interfaces import Observation
from endorsi.runtime.planner import Planner
from endorsi.twin.servo import IBVS, IBVS_TUNED


def first_step(servo, pixels):
    return Planner(servo.graph()).plan(Observation(Frame(pixels, 0), (pixels, pixels), 0))[0]


def plate(hole_at=None, vignette=0.0, hole_level=40):
    down, across = np.indices((400, 400))
    levels = 200 * np.exp(-vignette * ((down - 200) ** 2 + (across - 200) ** 2) / 200**2)
    if hole_at:
        levels[np.hypot(across - hole_at[0], down - hole_at[1]) < 24] = hole_level
    return np.repeat(levels.astype(np.uint8)[..., None], 3, axis=2)


def test_the_reference_steers_by_the_papers_gains_and_slows_off_centre():
    assert first_step(IBVS, plate((200, 200))) == pytest.approx([16.7, 0, 0], abs=0.3)
    # A tenth of the frame above the centre, and a fifth to its right.
    assert first_step(IBVS, plate((280, 160))) == pytest.approx([6.0, 2.38, -6.47], abs=0.2)


def test_only_the_tuned_servo_tells_a_faint_hole_from_dark_corners():
    pixels = plate((160, 200), vignette=0.7, hole_level=90)
    assert first_step(IBVS_TUNED, pixels)[1:] == pytest.approx([0, 0.1 * IBVS_TUNED.gains[1]], abs=4)
    assert abs(first_step(IBVS, pixels)[2]) < 0.02 * IBVS.gains[1]


def test_the_tuned_servo_holds_still_with_no_opening_in_view():
    assert not first_step(IBVS_TUNED, plate(vignette=0.5)).any()
