from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from endorsi.robot.rig_tables import Lens
from endorsi.twin.anatomy.airways import bronchial_tree
from endorsi.twin.anatomy.colon import colon
from endorsi.twin.anatomy.panels import draw_panel, panel
from endorsi.twin.optics.endoscope import Endoscope
from endorsi.twin.optics.lens import spread_of
from endorsi.twin.optics.look import draw_look
from endorsi.twin.pose import Pose

tree = cache(bronchial_tree)


def camera(side=96, seed=0, **changes):
    rng = np.random.default_rng(seed)
    return Endoscope(replace(draw_look(rng), **{"fluid": 0, "bubbles": 0} | changes), side, rng)


def test_a_tree_has_six_generations_on_every_route_and_its_lobes_where_a_patient_does():
    line = tree(1).centreline
    assert min(branch.generation for branch in line.branches if not branch.children) >= 6
    end = {branch.name: branch.points[-1] for branch in line.branches}
    seen = {name: tree(1).entry.seen(point) for name, point in end.items()}
    # From the trachea, with the chest at the top, the patient's right is on the right.
    assert seen["right-main"][0] > 0 > seen["left-main"][0]
    assert seen["right-middle-lobe"][1] < seen["RB6"][1]
    assert end["RB1"][2] > end["right-upper-lobe"][2] > end["right-lower-lobe"][2]


@pytest.mark.parametrize("make", [tree, colon])
def test_the_walls_stand_about_a_radius_from_the_centreline(make):
    anatomy = make(1)
    for branch in anatomy.centreline.branches:
        assert 0.6 < np.median(anatomy.clearance(branch.points) / branch.radii) < 1.35
    assert anatomy.clearance([900, 0, 0]) < 0


def test_a_panels_opening_has_its_stated_width():
    for seed in range(6):
        design = draw_panel(np.random.default_rng(seed), aperture_mm=12)
        places = [(0, 0, design.thickness_mm / 2), (40, 0, -20), (40, 0, design.thickness_mm / 2)]
        centre_mm, before_mm, within_mm = panel(design).clearance(places)
        assert (centre_mm, before_mm) == pytest.approx((6, 20), abs=0.4)
        assert within_mm < 0


@pytest.mark.parametrize("side", [64, 96, 400])
def test_each_pixels_depth_is_where_its_ray_first_meets_a_wall(side):
    route = tree(1).centreline.route(tree(1).centreline.find("RB9"))
    pose, lens = Pose.looking(route.at(135), route.at(150) - route.at(135)), Lens(fov_deg=110, distortion=0.2)
    depths = camera(side, lens=lens).capture(tree(1), pose)[1]
    rows, columns = np.random.default_rng(0).integers(side, size=(2, 300))
    u, v = (columns + 0.5) * 2 / side - 1, (rows + 0.5) * 2 / side - 1
    rays = np.column_stack([u * spread_of(lens), v * spread_of(lens), 1 - 0.2 * (u * u + v * v)]) @ pose.axes
    rays /= np.linalg.norm(rays, axis=1, keepdims=True)
    steps = np.arange(0, 90, 0.05)
    true_mm = steps[(tree(1).clearance(pose.tip + steps[:, None, None] * rays) < 0).argmax(axis=0)]
    assert np.percentile(np.abs(depths[rows, columns] / true_mm - 1), 95) < 0.03


def test_a_print_appears_where_the_lens_projects_it():
    picture = np.full((512, 512, 3), 255, np.uint8)
    picture[226:238, 290:302] = (255, 0, 0)  # 20 mm right of the opening and 12 above it
    anatomy = panel(replace(draw_panel(np.random.default_rng(1)), picture=picture))
    scope = Endoscope(draw_look(np.random.default_rng(2), "bench"), 200, np.random.default_rng(0))
    frame = scope.capture(anatomy, anatomy.entry)[0].astype(int)
    rows, columns = np.nonzero(frame[..., 0] > 1.5 * frame[..., 1] + 30)
    expected = 99.5 + 100 * scope.project(anatomy.entry.seen((20, -12, 0)))
    assert (columns.mean(), rows.mean()) == pytest.approx(expected, abs=1)


def test_exposure_follows_a_change_of_light_after_a_lag_and_the_mask_stays_black():
    scope = camera(mask="round", mask_size=1.0)
    processing = replace(scope.look.processing, automatic=1, lag_s=0.3, ghosting=0)
    scope = Endoscope(replace(scope.look, processing=processing), 96, np.random.default_rng(0))
    anatomy = panel(draw_panel(np.random.default_rng(1)))
    near, far = (Pose(np.array([30.0, 0, z]), np.eye(3)) for z in (-8, -30))
    frames = [scope.capture(anatomy, pose)[0] for pose in [near] + [far] * 30]
    before, first, settled = (frames[index][30:66, 30:66].mean() for index in (0, 1, -1))
    assert first < 0.75 * before
    assert settled == pytest.approx(before, rel=0.15)
    assert not frames[-1][:10, :10].any()
