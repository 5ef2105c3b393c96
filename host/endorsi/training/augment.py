"""Changes to samples that leave their targets right."""

from dataclasses import replace
from functools import lru_cache

import cv2
import numpy as np
from numpy.typing import ArrayLike

from endorsi.evidence.video import Image
from endorsi.training.samples import Samples, reflection
from endorsi.training.walls import invented_wall

# How far the picture may move in a tick, as shares of its side.
SHIFT_SD = 0.008
ZOOM_MEAN = 0.02
MASKED_SHARE, GLINTING_SHARE = 0.35, 0.3
# In half-sides: an opening's radius, and how far from the centre a small one is under a full command.
OPENING_RADII, OPENING_REACH = (0.06, 1.3), 0.7
WALL_PIXELS = 2000 * 64**2  # of all the walls that are invented
TRANSPOSED_ROLE = {"bend_up": "bend_left", "bend_left": "bend_up"}


def flipped(rng: np.random.Generator, samples: Samples) -> Samples:
    """Each sample in one of a square's eight positions, with its steering turned to match.

    A robot that bends in one plane gets the four positions that keep that plane.
    """
    roles = samples.roles
    frames, chunks, weights = np.empty_like(samples.frames), samples.chunks.copy(), samples.weights.copy()
    transposed, upside_downs, mirrors = (rng.random((len(samples), 3)) < 0.5).T
    if ("bend_up" in roles) == ("bend_left" in roles):
        exchanged = [roles.index(TRANSPOSED_ROLE.get(role, role)) for role in roles]
        chunks[transposed] = chunks[transposed][..., exchanged] * reflection(roles, None)
        weights[transposed] = weights[transposed][:, exchanged]
    else:
        transposed[:] = False
    chunks[upside_downs] *= reflection(roles, "bend_up")
    chunks[mirrors] *= reflection(roles, "bend_left")
    for row, (transpose, upside_down, mirror) in enumerate(
        zip(transposed, upside_downs, mirrors, strict=True)
    ):
        for age, picture in enumerate(samples.frames[row]):
            turned = cv2.transpose(picture) if transpose else picture
            if upside_down or mirror:
                turned = cv2.flip(turned, -1 if upside_down and mirror else int(mirror))
            frames[row, age] = turned
    return replace(samples, frames=frames, chunks=chunks, weights=weights)


def with_invented_past(rng: np.random.Generator, newest: Image, frames: int) -> Image:
    """[N, side, side, 3] to [N, frames, side, side, 3], as if each picture had been moving at random.

    A true past would give away the last command, and a policy that copies that never starts or stops.
    """
    count, side = newest.shape[:2]
    stacks = np.empty((count, frames, *newest.shape[1:]), np.uint8)
    stacks[:, 0] = newest
    pace = np.maximum(rng.uniform(-0.3, 1.5, (count,)), 0)
    shifts = rng.normal(0, SHIFT_SD * side, (count, 2)) * pace[:, None]
    zooms = rng.exponential(ZOOM_MEAN, count) * pace
    for row in range(count):
        for age in range(1, frames):
            grown = age * zooms[row]
            x, y = age * shifts[row] - grown * side / 2
            stacks[row, age] = _warp(newest[row], 1 + grown, x, y)
    return stacks


def _warp(picture: Image, step: float, left: float, top: float) -> Image:
    matrix = np.array([[step, 0, left], [0, step, top]])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    return np.asarray(cv2.warpAffine(picture, matrix, picture.shape[:2], None, flags, cv2.BORDER_REPLICATE))


def some_wall(rng: np.random.Generator, side: int) -> Image:
    return _numbered_wall(int(rng.integers(WALL_PIXELS // side**2)), side)


@lru_cache(4096)
def _numbered_wall(number: int, side: int) -> Image:
    return invented_wall(np.random.default_rng(number), side)


def with_opening(rng: np.random.Generator, picture: Image, steering: ArrayLike) -> Image:
    """A dark opening of any size, painted where this normalised (up, left) command steers towards."""
    side, radius = len(picture), np.exp(rng.uniform(*np.log(OPENING_RADII)))
    places = 1 - (np.indices((side, side), np.float32) + 0.5) * 2 / side
    centre = np.multiply(steering, OPENING_REACH + radius / 2)
    up, left = places - centre[:, None, None]
    slant = rng.normal(0, 0.12, 2)
    distance = np.hypot(up * (1 + slant[0]) + left * slant[1], left * (1 - slant[0]) + up * slant[1])
    rim = 1 / side + radius * rng.choice([0.02, 0.1, 0.3])
    inside = np.clip((radius - distance) / (2 * rim) + 0.5, 0, 1)
    return np.asarray(picture * (1 - rng.uniform(0.4, 0.97) * inside[..., None]), np.uint8)


def glinting(rng: np.random.Generator, frames: Image) -> Image:
    """[N, frames, side, side, 3], of which some get the glints of a lamp on wet tissue, in place."""
    side = frames.shape[2]
    for row in np.flatnonzero(rng.random(len(frames)) < GLINTING_SHARE):
        glints = np.zeros((side, side), np.uint8)
        for x, y in rng.normal(side / 2, side * rng.uniform(0.05, 0.25), (rng.integers(1, 16), 2)):
            box = (x, y), tuple(side * rng.uniform(0.01, 0.06, 2)), rng.uniform(0, 180)
            cv2.ellipse(glints, box, (255,), cv2.FILLED, cv2.LINE_AA)
        np.maximum(frames[row], glints[..., None], out=frames[row])
    return frames


def masked(rng: np.random.Generator, frames: Image) -> Image:
    """[N, frames, side, side, 3], of which some are put behind a black mask, in place."""
    side = frames.shape[2]
    places = np.abs(np.arange(side, dtype=np.float32) * 2 + 1 - side) / side
    for row in np.flatnonzero(rng.random(len(frames)) < MASKED_SHARE):
        # From eight-sided, through round, to a square with its corners off.
        power = rng.choice([1, 2, 2, 4])
        reach = (places[:, None] ** power + places**power) ** (1 / power) / (1.5 if power == 1 else 1)
        shown = np.clip((rng.uniform(0.9, 1.2) - reach) * side / 2 + 0.5, 0, 1)
        frames[row] = frames[row] * shown[..., None]
    return frames


def recoloured(rng: np.random.Generator, pictures: Image, *, mixing: float, shading: float) -> Image:
    """[N, side, side, 3] under other colours, contrast and light.

    At a `mixing` near 1 any colour may become any other, and dark may become light.
    """
    count, side = pictures.shape[:2]
    down, across = np.indices((side, side), np.float32) * (2 / side) - 1
    slopes = np.stack([across, down, -(across**2 + down**2)]).reshape(3, -1)
    strengths = rng.normal(0, (20, 20, 35), (count, 3)).astype(np.float32) * shading
    strengths[:, 2] = np.abs(strengths[:, 2])
    light = (strengths @ slopes).reshape(count, side, side)
    changed = np.empty_like(pictures)
    for row, picture in enumerate(pictures.astype(np.float32)):
        colours = (1 - mixing) * np.eye(3) + rng.normal(0, 0.5 * mixing, (3, 3))
        if rng.random() < 0.5 * mixing:
            colours[:] = colours[0]  # a grey picture
        mean, spread = (value.ravel() for value in cv2.meanStdDev(cv2.transform(picture, colours)))
        gain = rng.uniform(15, 50) / (spread.mean() + 1)
        level = rng.uniform(90, 170) + (mean - mean.mean()) * (1 - mixing)
        matrix = np.column_stack([gain * colours, level - gain * mean])
        shade = cv2.cvtColor(light[row], cv2.COLOR_GRAY2RGB)
        changed[row] = cv2.add(cv2.transform(picture, matrix), shade, dtype=cv2.CV_8U)
    return changed
