"""Shows recorded frames from other poses, and under other light.

Once the opening's place and shape are known, so is the depth of every pixel: the surface, the opening's
wall, or what lies beyond it. Many views are made at once, because thousands of small operations would keep
the interpreter's lock from the thread that trains. Arrays are [views, pixels], after any axis or colour.
"""

import cmath
from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from endorsi.evidence.video import Image, resize
from endorsi.research.evolution.hindsight import geometry
from endorsi.research.evolution.hindsight.fitting import Quantities
from endorsi.research.evolution.hindsight.shading import LOG_LIGHT, Floats, fit_shading, levels, log_facing

SHADING_PX = 32
# Under a lamp weaker than this, the surface and the wall give way to how even light would show them.
WEAK_LAMP = 0.6
# A small policy's whole batch, and a bound on memory for a large one's.
PIXELS_AT_ONCE = 150_000


class View(NamedTuple):
    frame: int  # that it is made from
    miss_mm: complex
    depth_mm: float  # always the frame's own
    bend_rad: complex
    roll_rad: float
    wall_mm: float  # the depth of the opening's wall
    lost: bool  # the frame should have shown the opening, and did not
    lamp: float = 1.0  # 1 for the light as recorded, 0 for even light
    cover_mm: float = 0.0  # the radius of plain surface that hides the opening


class _Hits(NamedTuple):
    """Where each pixel's ray ends."""

    points_mm: Floats  # x, y and z from the tip
    radial_mm: Floats  # from the opening's axis, as it passes the surface
    through: NDArray[np.bool_]  # it passes the opening, and ends in the plane of its far edge


class _Wall(NamedTuple):
    """A room's light reaches the opening's wall less, and mostly from the top of the picture."""

    rounding_mm: float
    radius_mm: float
    slope_x: float
    slope_y: float
    shade: float


class _Light(NamedTuple):
    """All that is drawn by chance for one view."""

    wall: _Wall | None  # None keeps the recorded look
    tint: Floats  # the log light of the plain surface
    slope: Floats  # of the log light, across and down the picture
    stray: float
    blur_px: float


class Warper:
    def __init__(
        self, pictures: Image, recorded: Sequence[View], rig: Quantities, radius_mm: float, side_px: int
    ) -> None:
        self._pictures, self._recorded = pictures, recorded
        self._radius_mm, self._side_px = radius_mm, side_px
        self._lens = geometry.spread(rig.fov_rad, rig.distortion), rig.distortion
        self._axes = _camera_axes(recorded)
        self._rays, self._off_centre = self._grid(side_px)

        grid, off_centre = self._grid(SHADING_PX)
        rays = _turned(self._axes, grid)
        hits = self._cast(rays, recorded)
        through = hits.through.astype(np.float32)
        # From inside the opening, its wall is all the surface there is.
        surface = (hits.radial_mm > 1.3 * radius_mm) + 0.01 * (1 - through)
        pixels = np.stack([resize(picture, SHADING_PX).reshape(-1, 3) for picture in pictures])
        self._shading = fit_shading(pixels, log_facing(rays[2]), off_centre, surface, through)

    def render(self, rng: np.random.Generator, views: Sequence[View]) -> Image:
        side = self._side_px
        pictures = np.empty((len(views), side, side, 3), np.uint8)
        lights = {}
        for row, view in enumerate(views):
            if view is self._recorded[view.frame]:
                pictures[row] = resize(self._pictures[view.frame], side)
            else:
                lights[row] = self._draw_light(rng, view)
        rows, at_once = list(lights), PIXELS_AT_ONCE // side**2 + 1
        for start in range(0, len(rows), at_once):
            some = rows[start : start + at_once]
            sharp = self._render([views[row] for row in some], [lights[row] for row in some])
            for row, picture in zip(some, sharp, strict=True):
                cv2.GaussianBlur(picture.reshape(side, side, 3), (3, 3), lights[row].blur_px, pictures[row])
        return pictures

    def _draw_light(self, rng: np.random.Generator, view: View) -> _Light:
        lamp, wall, radius_mm = view.lamp, None, self._radius_mm
        # What is left of the lamp on the surface would give away what this view must not show.
        if lamp < WEAK_LAMP and not (view.cover_mm or view.lost):
            sizes_mm = rng.uniform(0, 0.15) * radius_mm, rng.uniform(1, 1.15) * radius_mm
            slope = (complex(*rng.normal(0, 0.13, 2)) + 0.3j) * cmath.rect(1 / radius_mm, view.roll_rad)
            wall = _Wall(*sizes_mm, slope.real, slope.imag, rng.uniform(0.3, 0.9))
        colour = self._shading.colour[view.frame]
        grey = colour.mean()
        exposure = min(lamp, 1) * grey + max(1 - lamp, 0) * rng.uniform(-3, 0) + rng.normal(0, 0.4)
        return _Light(
            wall,
            tint=(colour - grey + exposure + rng.normal(0, 0.05, 3)).astype(np.float32),
            slope=rng.normal(0, 0.03, 2).astype(np.float32),
            # Without a lamp, the surface is not so much brighter than what lies beyond it.
            stray=rng.uniform(0.01, 0.25) * max(1 - 1.25 * lamp, 0.001),
            blur_px=rng.uniform(0.2, 0.7),
        )

    def _render(self, views: Sequence[View], lights: Sequence[_Light]) -> Image:
        shading, frames = self._shading, [view.frame for view in views]
        rays = _turned(_camera_axes(views), self._rays)
        hits = self._cast(rays, views)
        detail = self._detail(views, hits)
        if walls := {row: light.wall for row, light in enumerate(lights) if light.wall}:
            rows = list(walls)
            some = _Hits._make(values[..., rows, :] for values in hits)
            shade = self._wall_shade([views[row] for row in rows], list(walls.values()), some)
            replaced = ~some.through * np.array([[1 - views[row].lamp / WEAK_LAMP] for row in rows])
            for plane in detail:
                plane[rows] += replaced * (shade - plane[rows])

        lit = shading.falloff[frames, None] * log_facing(rays[2]) + shading.vignette * self._off_centre
        lit *= _columns([view.lamp for view in views])
        lit += (np.stack([light.slope for light in lights])[:, None] @ self._rays[:2])[:, 0]
        lit, tints = np.exp(lit), np.exp(_columns([light.tint for light in lights]))
        direct, stray = _columns([(1 - light.stray, light.stray) for light in lights])
        colours = zip(detail, tints, strict=True)
        return np.asarray(
            cv2.merge([levels((np.exp(plane) * direct + stray) * tint * lit) for plane, tint in colours])
        )

    def _cast(self, rays: Floats, views: Sequence[View]) -> _Hits:
        radius_mm, misses_mm = self._radius_mm, np.array([view.miss_mm for view in views])
        x_mm, y_mm, missed, spare = map(
            _columns,
            (misses_mm.real, misses_mm.imag, abs(misses_mm) ** 2, radius_mm**2 - abs(misses_mm) ** 2),
        )
        depth_mm = _columns([view.depth_mm for view in views])
        face_mm = _columns([max(view.depth_mm - view.wall_mm, 0.02 * radius_mm) for view in views])
        across, down = rays[:2] / np.maximum(rays[2], 0.02)
        steep = across**2 + down**2 + 1e-9
        towards = across * x_mm + down * y_mm
        radial_mm = np.sqrt(np.abs(steep * face_mm**2 - towards * (2 * face_mm) + missed))
        to_wall_mm = (towards + np.sqrt(np.abs(towards**2 + steep * spare))) / steep
        reach_mm = np.where(radial_mm > radius_mm, face_mm, np.minimum(to_wall_mm, depth_mm))
        return _Hits(
            np.stack([across * reach_mm, down * reach_mm, reach_mm]), radial_mm, reach_mm >= depth_mm
        )

    def _detail(self, views: Sequence[View], hits: _Hits) -> Floats:
        """The log light that the frame shows at each point, less the plain surface's."""
        shading, frames = self._shading, [view.frame for view in views]
        steps_mm = [self._recorded[view.frame].miss_mm - view.miss_mm for view in views]
        then_mm = hits.points_mm + _columns([(step.real, step.imag, 0) for step in steps_mm])
        seen = _turned(self._axes[frames].mT, then_mm.swapaxes(0, 1))
        sideways_squared = seen[0] ** 2 + seen[1] ** 2
        across, down = seen[:2] * geometry.magnification(sideways_squared, seen[2], *map(float, self._lens))
        warped = geometry.sample([self._pictures[frame] for frame in frames], across, down)
        light = np.array([cv2.LUT(plane, LOG_LIGHT) for plane in cv2.split(warped)], np.float32)
        # What the frame did not show is filled with the plain surface, or with the opening's darkness.
        unseen = np.maximum(np.abs(across), np.abs(down)) > 1
        dark = unseen & hits.through & np.array([[not view.lost] for view in views])
        np.copyto(light, _columns(shading.opening[frames]), where=dark)
        facing = log_facing(then_mm[2] / np.sqrt(sideways_squared + seen[2] ** 2))
        light -= _columns(shading.colour[frames])
        light -= shading.falloff[frames, None] * facing + shading.vignette * np.minimum(
            across**2 + down**2, 2
        )
        light *= (dark | ~unseen) & (hits.radial_mm >= _columns([view.cover_mm for view in views]))
        return light

    def _wall_shade(self, views: Sequence[View], walls: Sequence[_Wall], hits: _Hits) -> Floats:
        x_mm, y_mm, z_mm = hits.points_mm
        rounding_mm, radius_mm, slope_x, slope_y, shade = _columns(walls)
        miss_x, miss_y = _columns([(view.miss_mm.real, view.miss_mm.imag) for view in views])
        # A rim may be rounded, and is never sharper than a pixel.
        on_wall = (radius_mm - hits.radial_mm) / (z_mm * (2 / self._side_px) + rounding_mm) + 0.5
        one_sided = slope_x * (x_mm - miss_x) + slope_y * (y_mm - miss_y)
        return np.asarray(on_wall.clip(0, 1) * np.minimum(one_sided - shade, -0.1))

    def _grid(self, side: int) -> tuple[Floats, Floats]:
        """Each pixel's unit ray, [3, pixels], and its squared distance from the frame's middle."""
        points = geometry.pixel_grid(side).ravel()
        rays = geometry.rays_through(points, *self._lens)
        stacked = np.stack([rays.sideways.real, rays.sideways.imag, rays.ahead])
        return stacked.astype(np.float32), (np.abs(points) ** 2).astype(np.float32)


def _columns(rows: ArrayLike) -> Floats:
    """A value or a row of values for each view, as [views, 1] or [values, views, 1]."""
    return np.asarray(rows, np.float32).T[..., None]


def _turned(axes: Floats, rays: Floats) -> Floats:
    return (axes @ rays).swapaxes(0, 1)


def _camera_axes(views: Sequence[View]) -> Floats:
    bends_rad = np.array([view.bend_rad for view in views])
    return geometry.camera_axes(bends_rad, np.array([view.roll_rad for view in views]))
