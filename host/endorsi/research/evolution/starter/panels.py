"""Views of an opening in a panel, from afar until the tip is in it."""

import math
from dataclasses import replace

import numpy as np

from endorsi.research.evolution.starter.shots import Shot, glancing, shoot
from endorsi.twin.anatomy.panels import draw_panel, panel
from endorsi.twin.optics.endoscope import Endoscope
from endorsi.twin.optics.look import draw_look
from endorsi.twin.pose import across, unit
from endorsi_models.navigator.perception import SIDE_PX, points

NEAREST_MM, FURTHEST_MM = 2.0, 68.0
# An opening wider than this, in half-sides, no longer shows as one.
TOO_NEAR = 1.3
DARKER = 0.85


def draw_panel_shots(rng: np.random.Generator, count: int) -> list[Shot]:
    design = draw_panel(rng, rng.uniform(6, 16))
    # A long bore is the mouth of a tube, and a near backdrop is brightly lit.
    design = replace(design, thickness_mm=rng.choice([design.thickness_mm, 25.0], p=(0.85, 0.15)))
    anatomy = panel(replace(design, backdrop_mm=rng.uniform(15, 60)))
    radius_mm = float(np.linalg.norm(design.outline, axis=1).mean())
    shots: list[Shot] = []
    while len(shots) < count:
        camera = Endoscope(draw_look(rng, "bench" if rng.random() < 0.8 else "any"), SIDE_PX, rng)
        far_mm = NEAREST_MM + (FURTHEST_MM - NEAREST_MM) * rng.random() ** 2
        tip = np.append(rng.normal(0, 1.0 + 0.3 * far_mm, 2), -far_mm)
        down = across(unit(-tip), rng.standard_normal(3))
        pose = glancing(rng, tip, -tip, down, rng.choice([14, 24, 50], p=(0.45, 0.35, 0.2)))
        hints = rng.standard_normal((2, 2)) * 0.7
        shot = shoot(camera, anatomy, pose, np.zeros((2, 3)), hints)
        size = float(camera.project((radius_mm, 0, math.hypot(*tip)))[0])
        if shot.open == 1:
            shot.free, shot.size = 1.0, math.log(size)
        else:
            shot.free = math.nan
        if size > TOO_NEAR or (shot.open == 0 and size > 0.4):
            shot.open = math.nan
        if shot.open != 1 or _stands_out(shot, size):
            shots.append(shot)
    return shots


def _stands_out(shot: Shot, size: float) -> bool:
    """Some openings cannot be told from their panel, and would teach that a bare panel has one."""
    distances = np.linalg.norm(points(SIDE_PX).numpy() - shot.aims[0], axis=1)
    levels = shot.picture.reshape(-1, 3).mean(axis=1)
    inside = levels[distances < max(0.6 * size, 0.04)]
    around = levels[(distances > size) & (distances < 1.8 * size + 0.05)]
    return not len(around) or bool(inside.mean() < DARKER * np.median(around))
