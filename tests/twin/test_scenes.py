import math
from itertools import pairwise

import numpy as np
import pytest

from endorsi.errors import Refusal
from endorsi.twin.jit import narrowed
from endorsi.twin.optics.contact import least_clearance
from endorsi.twin.optics.surfaces import centre_line
from endorsi.twin.scenes import find_setup
from endorsi.twin.seeds import MAX_SEED, MAX_TRIALS, Seeds
from endorsi.twin.simulators import parse_settings
from endorsi.twin.world import World


def scene(name, seed=0, **settings):
    return World(find_setup(name, settings), seed).scene


def distance_mm(of, *point):
    return least_clearance(narrowed(of.surface), np.float32([[*point, 0]]))


def test_the_plate_is_50_mm_ahead_and_4_thick_with_its_hole_4_to_9_off_the_shaft():
    plate = scene("plate")
    found = [distance_mm(plate, *point) for point in [(20, 0, 0), (20, 0, 52), (20, 0, 55), (0, 0, 52)]]
    assert found == pytest.approx([50, -2, 1, 5], abs=1e-4)
    offsets = [math.hypot(*scene("plate", seed).start) for seed in range(100)]
    assert 4 <= min(offsets) < 4.3 < 8.7 < max(offsets) <= 9
    assert math.hypot(*scene("plate", offset_mm=12).start) == pytest.approx(12)


def test_the_small_plate_has_a_7_mm_hole_beside_a_bump():
    plate = scene("plate-small")
    assert distance_mm(plate, 0, 0, 52) == pytest.approx(3.5)
    assert distance_mm(plate, plate.surface.lump_x, plate.surface.lump_y, 45) == pytest.approx(0, abs=1e-4)


def test_a_covered_plate_is_shut_from_the_start_or_shuts_during_the_approach():
    plates = [scene("plate-covered", seed) for seed in range(40)]
    assert 10 < sum(distance_mm(plate, 0, 0, 52) > 4.9 for plate in plates) < 30
    for plate in plates:
        for z in np.arange(0, 33, 0.5):
            plate.step(z)
        assert [distance_mm(plate, x, 0, 49) for x in (-4.9, 0, 4.9)] == pytest.approx([1, 1, 1], abs=1e-4)


def test_a_cover_is_timed_from_when_it_is_shut():
    plates = [scene("plate-covered", seed) for seed in range(10)]
    for plate in plates:
        for _ in range(20):
            plate.step(35)
    shortest, *_, longest = sorted(plate.covered_s for plate in plates)
    assert (shortest, longest) == (pytest.approx(0.725, abs=0.03), pytest.approx(1))


@pytest.mark.parametrize("specimen", range(1, 7))
def test_a_trachea_has_its_stated_length_taper_and_turns(specimen):
    trachea = scene("trachea", specimen=specimen)
    assert trachea.surface == scene("trachea", seed=5, specimen=specimen).surface
    line = np.array([(*centre_line(trachea.surface, z)[:2], z) for z in np.linspace(0, trachea.goal_z, 200)])
    assert np.linalg.norm(np.diff(line, axis=0), axis=1).sum() == pytest.approx(trachea.length_mm, abs=0.5)
    assert 80 <= trachea.length_mm <= 120
    assert 7.7 <= distance_mm(trachea, *line[5]) <= 10.6
    assert 5 <= distance_mm(trachea, *line[-1]) <= 6.6
    tube = trachea.surface
    slopes = np.cumsum(
        [(0, 0, 1), (tube.first_x, tube.first_y, 0), (tube.second_x, tube.second_y, 0)], axis=0
    )
    for before, after in pairwise(slopes / np.linalg.norm(slopes, axis=1, keepdims=True)):
        assert 15 <= math.degrees(math.acos(before @ after)) <= 30


@pytest.mark.parametrize(
    ("name", "pairs", "message"),
    [
        ("plate", ["colour=3"], "no setting 'colour'"),
        ("plate", ["delay_ms"], "a key and a value"),
        ("plate", ["delay_ms=soon"], "delay_ms"),
        ("plate", ["delay_ms=200", "delay_ms=300"], "set twice"),
        ("plate", ["delay_ms=10"], "delay_ms"),
        ("plate", ["light=nan"], "light"),
        ("plate", ["feed_mm_s=inf"], "feed_mm_s"),
        ("plate", ["diameter_mm=-6"], "diameter_mm"),
        ("plate", ["specimen=1"], "means nothing"),
        ("trachea", ["specimen=1.5"], "specimen"),
        ("stomach", [], "Choose one of plate"),
    ],
)
def test_a_bad_scene_or_setting_is_refused_by_name(name, pairs, message):
    with pytest.raises(Refusal, match=message):
        find_setup(name, parse_settings(pairs))


def test_the_streams_of_seeds_never_meet():
    last = Seeds("evaluation", MAX_SEED, MAX_TRIALS).numbers()
    assert last[-1] < Seeds("training", 0, 1).numbers()[0]
    assert Seeds("training", 0, MAX_TRIALS).numbers()[-1] < Seeds("training", 1, 1).numbers()[0]
    for seed, count, first in [(-1, 1, 0), (MAX_SEED + 1, 1, 0), (0, 0, 0), (0, 2, MAX_TRIALS - 1)]:
        with pytest.raises(Refusal):
            Seeds("evaluation", seed, count, first)
