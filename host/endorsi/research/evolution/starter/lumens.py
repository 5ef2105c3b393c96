"""Views inside lumens, in groups that show the same few places twice."""

import math
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy.special import expit

from endorsi.research.evolution.starter.shots import Shot, glancing, shoot
from endorsi.robot.rig_tables import Lens
from endorsi.twin.anatomy import Anatomy
from endorsi.twin.jit import Doubles
from endorsi.twin.optics.endoscope import Endoscope
from endorsi.twin.optics.look import draw_look
from endorsi.twin.pose import Pose, across, unit
from endorsi_models.navigator.perception import SIDE_PX

# A group has so many places along one route. The last few repeat the first at another roll.
PLACES, ROLLED, STRAYS = 8, 2, 3
SAME_PLACE_SD = 0.45  # in radii
NEAREST_WALL_MM = 1.0
DEAD_END_MM = 12.0
# A way is rather the main one if it turns less by this, or is wider by this share.
STRAIGHTER_RAD, WIDER = 0.2, 0.08
# A deeper view than this, as a logarithm over the mean, may show some other way on.
FLAT = 1.0


@dataclass
class Group:
    shots: list[Shot]  # each place, each place again, and then some that stray towards the wall
    closeness: Doubles  # [PLACES, PLACES]


class Lumen:
    """An anatomy, with where a careful driver would aim from anywhere in it."""

    def __init__(self, anatomy: Anatomy) -> None:
        self.anatomy, self.branches = anatomy, anatomy.centreline.branches
        self.route = cache(anatomy.centreline.route)
        self.downs = cache(self._downs)

    def _downs(self, leaf: int) -> Doubles:
        """The picture's bottom at each point of a route, for a scope that does not roll."""
        downs = [self.anatomy.entry.axes[1]]
        for step in np.diff(self.route(leaf).points, axis=0):
            downs.append(across(unit(step), downs[-1]))
        return np.array(downs)

    def any_leaf(self, rng: np.random.Generator) -> int:
        return int(rng.choice([index for index, branch in enumerate(self.branches) if not branch.children]))

    def end_mm(self, branch: int) -> float:
        return float(self.route(branch).along_mm[-1]) if branch >= 0 else 0.0

    def shot(
        self,
        rng: np.random.Generator,
        camera: Endoscope,
        leaf: int,
        at_mm: float,
        roll_rad: float,
        sd_deg: float,
    ) -> Shot:
        route = self.route(leaf)
        index = route.index(at_mm)
        centre, onwards = route.at(at_mm), unit(route.at(at_mm + 3) - route.at(at_mm - 3))
        sideways = across(onwards, rng.standard_normal(3)) * max(route.radii[index] - 1.0, 0.5) * rng.random()
        tips = centre + np.array([[1.0], [0.6], [0.3], [0.0]]) * sideways
        tip = tips[np.argmax(np.append(self.anatomy.clearance(tips[:-1]) > NEAREST_WALL_MM, True))]
        radius_mm = route.radii[index]
        look_mm = max(min(2.7 * radius_mm, 16 + 0.7 * radius_mm), 8)
        pair = self._choice(rng, int(route.branches[index]), at_mm, look_mm, radius_mm, tip, onwards)
        ways = np.array([self._aim(branch, at_mm, look_mm, tip)[0] for branch in pair])
        first, second = (self.branches[branch].direction for branch in pair)
        blend = rng.random()
        towards = blend * onwards + (1 - blend) * unit(ways[0] - tip)
        pose = glancing(rng, tip, towards, self.downs(leaf)[index], sd_deg).rolled(roll_rad)
        hints = np.array([_hint(rng, pose, side) for side in (first - second, second - first)])
        shot = shoot(camera, self.anatomy, pose, ways, hints)
        shot.main = expit(self._mainness(pair[0]) - self._mainness(pair[1]))
        right, down = pose.axes[:2] @ self._room(tip, onwards, radius_mm)
        shot.room = (-down, -right) if shot.open != 0 else (math.nan, math.nan)
        if shot.open == 0 and shot.depth.max() > FLAT:
            shot.open = math.nan
        return shot

    def _mainness(self, branch: int) -> float:
        own = self.branches[branch]
        turn_rad = math.acos(min(float(own.direction @ self.branches[max(own.parent, 0)].direction), 1))
        return math.log(own.radii.mean()) / WIDER - turn_rad / STRAIGHTER_RAD

    def _room(self, tip: Doubles, onwards: Doubles, radius_mm: float) -> Doubles:
        """Uphill in clearance, just ahead of the tip, and the longer the nearer the wall is."""
        steps = 0.3 * radius_mm * np.concatenate([np.eye(3), -np.eye(3)])
        clearances = self.anatomy.clearance(tip + 0.3 * radius_mm * onwards + steps)
        uphill = (clearances[:3] - clearances[3:]) / (0.6 * radius_mm)
        uphill -= (uphill @ onwards) * onwards
        return np.asarray(uphill * np.clip(1 - clearances.mean() / radius_mm, 0, 1))

    def _choice(
        self,
        rng: np.random.Generator,
        branch: int,
        at_mm: float,
        look_mm: float,
        radius_mm: float,
        tip: Doubles,
        onwards: Doubles,
    ) -> list[int]:
        """Two branches that can be taken next, which are the same where there is no fork."""
        own = self.branches[branch]
        # Just past a fork, the other opening can still be taken.
        if own.parent >= 0 and at_mm - self.end_mm(own.parent) < 2 * radius_mm:
            fork = self.branches[own.parent]
            if others := [child for child in fork.children if child != branch]:
                other = int(rng.choice(others))
                aim, reached_mm = self._aim(other, at_mm, look_mm, tip)
                if reached_mm > 0.6 * look_mm and unit(aim - tip) @ onwards > 0.3:
                    return [branch, other]
        children = rng.permutation(own.children).tolist() or [branch]
        return [children[0], children[-1]]

    def _aim(self, branch: int, at_mm: float, look_mm: float, tip: Doubles) -> tuple[Doubles, float]:
        """The furthest point towards a branch's end that the tip can go straight to, and how far on."""
        route = self.route(branch)
        aheads_mm = np.linspace(min(look_mm, self.end_mm(branch) + 3 - at_mm), 3.0, 7)
        points = np.stack([np.interp(at_mm + aheads_mm, route.along_mm, axis) for axis in route.points.T], 1)
        room_mm = self.anatomy.clearance(tip + np.linspace(0, 1, 9)[:, None, None] * (points - tip))
        clear = room_mm.min(axis=0) > np.minimum(0.7 * room_mm[0], 0.5 * room_mm[-1])
        best = np.argmax(np.append(clear[:-1], True))
        return points[best], float(aheads_mm[best])


def _hint(rng: np.random.Generator, pose: Pose, side: Doubles) -> Doubles:
    """A hint for `side`, as rough as a person's. With no fork, it is any."""
    right, down = (pose.axes[:2] @ side) if side.any() else rng.standard_normal(2)
    angle = math.atan2(-right, -down) + rng.normal(0, 0.35)
    return np.array([math.cos(angle), math.sin(angle)])


def draw_walls(rng: np.random.Generator, lumen: Lumen, count: int) -> list[Shot]:
    """Views with no way on. A narrow lens gives what a piece cut from a wider picture shows."""
    shots: list[Shot] = []
    while len(shots) < count:
        look = replace(draw_look(rng), lens=Lens(fov_deg=rng.uniform(25, 90), distortion=0.05))
        leaf = lumen.any_leaf(rng)
        at_mm = rng.uniform(0, lumen.end_mm(leaf) - DEAD_END_MM)
        shot = lumen.shot(rng, Endoscope(look, SIDE_PX, rng), leaf, at_mm, 0, 60)
        if shot.open == 0:
            shots.append(shot)
    return shots


def draw_group(rng: np.random.Generator, first: Lumen, second: Lumen) -> Group:
    """The same few places along one route, in each of two specimens of one anatomy."""
    leaf = first.any_leaf(rng)
    route = first.route(leaf)
    last_mm = route.along_mm[-1] - DEAD_END_MM
    # Most of what there is to learn is just before a fork.
    to_end_mm = np.array([first.end_mm(branch) for branch in route.branches]) - route.along_mm
    forks = np.array([len(first.branches[branch].children) > 1 for branch in route.branches])
    chance = (
        (route.along_mm < last_mm)
        * (0.05 + forks * np.exp(-to_end_mm / (2 * route.radii)))
        / np.sqrt(route.radii)
    )
    middle = rng.choice(len(chance), p=chance / chance.sum())
    gaps_mm = np.cumsum(rng.uniform(0.4, 1.8, PLACES)) * route.radii[middle]
    at_mm = gaps_mm - gaps_mm[PLACES - ROLLED - 1] * rng.random() + route.along_mm[middle]
    at_mm += max(-at_mm[0], 0) - max(at_mm[PLACES - ROLLED - 1] - last_mm, 0)
    at_mm[-ROLLED:] = rng.choice(at_mm[:-ROLLED], ROLLED, replace=False)
    rolls_rad = rng.uniform(0, math.tau) + np.append(
        np.zeros(PLACES - ROLLED), rng.uniform(0.5, math.tau - 0.5, ROLLED)
    )
    lineage = [-1, *first.anatomy.centreline.lineage(leaf)]
    ends_mm = [[lumen.end_mm(branch) for branch in lineage] for lumen in (first, second)]
    places_mm = (at_mm.clip(0), np.interp(at_mm, ends_mm[0], ends_mm[1]) + rng.normal(0, 0.5, PLACES))

    shots = []
    for lumen, along_mm in zip((first, second), places_mm, strict=True):
        for number, (mm, roll_rad) in enumerate(zip(along_mm.clip(0), rolls_rad, strict=True)):
            if number % 2 == 0:
                camera = Endoscope(draw_look(rng), SIDE_PX, rng)
            shots.append(lumen.shot(rng, camera, leaf, mm, roll_rad, 10 if rng.random() < 0.75 else 20))
    shots += [
        first.shot(rng, camera, leaf, mm, rng.uniform(0, math.tau), 55)
        for mm in rng.choice(places_mm[0], STRAYS)
    ]
    apart = (at_mm[:, None] - at_mm) / (SAME_PLACE_SD * route.radii[middle])
    return Group(shots, np.exp(-0.5 * apart**2) * (rolls_rad[:, None] == rolls_rad))
