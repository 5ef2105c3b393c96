"""Lumens that follow no organ's pattern, so that the eye expects none."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import gaussian_filter1d

from endorsi.twin.anatomy import Anatomy
from endorsi.twin.anatomy.carving import Block, rounded_max
from endorsi.twin.anatomy.centreline import Branch, Centreline
from endorsi.twin.jit import Doubles
from endorsi.twin.pose import Pose, across, unit

TUBE_MM, VOXEL_MM = 240, 0.6
GENERATIONS, LEAST_RADIUS_MM, LEAST_LENGTH_MM = 3, 2.2, 14.0
THREE_WAYS = 0.15  # the share of forks


def winding_tube(rng: np.random.Generator) -> Anatomy:
    """With bends and no forks, as a gullet, a ureter or a hose."""
    radius_mm = rng.uniform(3.5, 11)
    turns = gaussian_filter1d(rng.standard_normal((TUBE_MM, 2)), 1.5 * radius_mm, axis=0)
    headings = np.column_stack([0.45 * turns / turns.std(), np.ones(TUBE_MM)])
    points = np.cumsum(headings / np.linalg.norm(headings, axis=1, keepdims=True), axis=0)
    radii = radius_mm * (1 + 0.15 * np.sin(np.arange(TUBE_MM) / rng.uniform(8, 40)))
    return _carved(rng, [Branch("tube", points, radii, parent=-1)])


def forking_tube(seed: int, specimen: np.random.Generator) -> Anatomy:
    """`seed` draws the forks, and `specimen` how far their lengths and angles stray."""
    rng = np.random.default_rng(seed)
    branches: list[Branch] = []

    def grow(parent: int, before: Doubles, heading: Doubles, radius_mm: float, generation: int) -> None:
        length_mm = max(radius_mm * rng.uniform(3, 7), LEAST_LENGTH_MM) * specimen.uniform(0.85, 1.2)
        heading = unit(heading + specimen.normal(0, 0.1, 3))
        share = np.linspace(0, 1, round(length_mm) + 1)[:, None]
        bow = rng.uniform(0, 0.5) * (before - heading) + rng.normal(0, 0.08, 3)
        start = branches[parent].points[-1] if branches else np.zeros(3)
        points = start + length_mm * share * (heading + (1 - share) * bow)
        radii = radius_mm * (1 + rng.uniform(0, 0.2) * (1 - share[:, 0]))
        own = len(branches)
        branches.append(Branch(str(own), points, radii, parent))
        if generation == GENERATIONS:
            return
        ways, first = 2 + (rng.random() < THREE_WAYS), across(heading, rng.standard_normal(3))
        spread_deg = rng.uniform(55, 100)
        lopsided = rng.uniform(0.1, 0.5) if ways == 2 else 0.55
        for way in range(ways):
            around = math.tau * way / ways + rng.normal(0, 0.2)
            side = math.cos(around) * first + math.sin(around) * np.cross(heading, first)
            angle = math.radians(spread_deg * (1 - lopsided if way else lopsided))
            narrower_mm = max(radius_mm * rng.uniform(0.55, 0.92), LEAST_RADIUS_MM)
            grow(
                own, heading, math.cos(angle) * heading + math.sin(angle) * side, narrower_mm, generation + 1
            )

    ahead = np.array([0.0, 0.0, 1.0])
    grow(-1, ahead, ahead, rng.uniform(5, 10), 0)
    return _carved(specimen, branches)


def _carved(rng: np.random.Generator, branches: Sequence[Branch]) -> Anatomy:
    """Smooth or ringed, with sharp or blunt ridges at the forks."""
    centreline, blend_mm = Centreline(branches), rng.uniform(0.5, 3)
    ring_height, rings_a_radius = max(rng.uniform(-0.03, 0.07), 0), rng.uniform(4, 12)
    block = Block(centreline.branches, VOXEL_MM, relief_mm=max(blend_mm, 1))
    for index, branch in enumerate(branches):
        tube, radius_mm = block.tube(index), float(branch.radii.mean())
        rings = ring_height * radius_mm * np.sin(tube.along * rings_a_radius / radius_mm)
        wall = tube.radius - tube.off_axis + rings
        block.distance[tube.bricks] = rounded_max(block.distance[tube.bricks], wall, blend_mm)
    start, onwards = branches[0].points[:2]
    return Anatomy(block.field(), centreline, Pose.looking(start, onwards - start), (branches[-1].name,))
