import math

import cv2
import numpy as np
import pytest

from endorsi.robot.rigs import make_rig, twin_rig
from endorsi.runtime.motion_guard import MotionGuard
from tests.pictures import TISSUE, view

BENDING = twin_rig().robot
ROLLING = make_rig("roll", {"driver": "gym", "env": "lab:Scope-v0", "axes": ["roll", "insert"]}).robot


def stopped_at(picture, step, ticks, robot=BENDING, replayed=False):
    """The position at which the guard stops a steady command, or None."""
    guard = MotionGuard(robot, replayed)
    positions = np.outer(range(ticks), step)
    return next((at.tolist() for n, at in enumerate(positions) if guard.lost(picture(n), at)), None)


def captioned(n):
    """A dark counter, an outlined one, and a lamp that blinks."""
    pixels, text = view(number=n), str(n * 7919)
    cv2.putText(pixels, text, (120, 40), cv2.FONT_HERSHEY_SIMPLEX, 1, (0, 0, 0), 2)
    for level, thickness in ((0, 5), (255, 2)):
        cv2.putText(pixels, text, (120, 75), cv2.FONT_HERSHEY_SIMPLEX, 0.9, (level,) * 3, thickness)
    return cv2.circle(pixels, (370, 30), 10, (255 * (n // 5 % 2), 0, 0), -1)


def dim_plate(mm, n):
    """Its only feature is a hole at the picture's edge."""
    pixels = view(exposure=0.6, scene=TISSUE**0, number=n)
    return cv2.circle(
        pixels, (200 * 16, 45 * 16), round(16 * 1000 / (55 - mm)), (20, 20, 20), -1, cv2.LINE_AA, 4
    )


DEAD = {
    "captioned": captioned,
    "frozen": lambda n: view(number=n),
    "very noisy": lambda n: view(number=n, noise=10),
    "flickering": lambda n: view(number=n, exposure=1 + 0.03 * math.sin(n)),
    "black": lambda n: view(number=n, exposure=0.02),
    "white": lambda n: view(number=n, exposure=9),
}


@pytest.mark.parametrize("picture", DEAD)
@pytest.mark.parametrize("mm_a_tick", [0.85, -1.75, 0.2])
def test_a_picture_with_only_noise_and_a_clock_is_caught_within_15_mm(picture, mm_a_tick):
    assert 12.5 <= abs(stopped_at(DEAD[picture], (mm_a_tick, 0, 0), 100)[0]) <= 14


def test_the_distance_counts_from_the_moment_of_freezing():
    def freezing(n):
        return view(zoom=0.015 * min(n, 20), number=n)

    assert stopped_at(freezing, (0.85, 0, 0), 100)[0] - 20 * 0.85 == pytest.approx(12.5, abs=1)


def test_bending_and_rolling_unseen_are_caught_too():
    assert stopped_at(DEAD["frozen"], (0, 0, -1.5), 100) == [0, 0, -45]
    assert stopped_at(DEAD["frozen"], (3, 0), 100, ROLLING) == [90, 0]


def test_a_stuck_tip_is_caught_though_it_still_bends():
    def swaying(n):
        return view(down=0.1 * math.sin(n / 5), right=0.1 * math.cos(n / 7), number=n)

    assert 12.5 <= stopped_at(swaying, (0.5, 0, 0), 100)[0] <= 14
    assert stopped_at(swaying, (0.5, 0, 0), 100, replayed=True) is None


@pytest.mark.parametrize("mm_a_tick", [0.25, 0.85])
def test_in_a_lumen_the_zoom_that_bending_gives_is_not_taken_for_headway(mm_a_tick):
    """The tip sticks after 20 mm, and then swings ever nearer to a wall."""

    def swinging(n):
        mm = n * mm_a_tick
        swung = max(mm - 20, 0) / 40
        return view(zoom=min(mm, 20) / 20 + swung / 4, down=swung, number=n)

    assert 8 <= stopped_at(swinging, (mm_a_tick, 0, 0), round(36 / mm_a_tick))[0] - 20 <= 14


LIVE = {
    "a lumen that opens into a cavity": lambda mm, n: view(
        zoom=min(mm, 15) / 20 + max(mm - 15, 0) / 100, down=0.05 * math.sin(mm / 2), number=n
    ),
    "a hole at the edge": dim_plate,
    "a far scene": lambda mm, n: view(zoom=mm / 200, down=0.05 * math.sin(n / 5), number=n),
    "a dim one": lambda mm, n: view(zoom=mm / 50, exposure=0.15, number=n),
    "a faint one": lambda mm, n: view(zoom=mm / 50, scene=1 + (TISSUE - 1) / 8, number=n),
    "a bare wall that brightens": lambda mm, n: view(
        exposure=0.3 / (1 - mm / 80) ** 2, scene=TISSUE**0, number=n
    ),
    "slack and delay of 10 mm": lambda mm, n: view(zoom=max(mm - 10, 0) / 30, number=n),
    "stick and slip": lambda mm, n: view(zoom=mm // 8 / 10, number=n),
    "going sideways": lambda mm, n: view(right=mm / 30, number=n),
}


@pytest.mark.parametrize("scene", LIVE)
@pytest.mark.parametrize("mm_a_tick", [0.25, 1.75])
def test_motion_that_shows_is_never_stopped(scene, mm_a_tick):
    assert (
        stopped_at(lambda n: LIVE[scene](n * mm_a_tick, n), (mm_a_tick, 0, 0), round(32 / mm_a_tick)) is None
    )


def test_a_scope_at_rest_may_show_a_still_picture_for_ever():
    assert stopped_at(DEAD["frozen"], (0, 0, 0), 100) is None
