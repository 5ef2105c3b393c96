"""Tells when commanded motion does not show in the picture: a frozen or blind camera, or a stuck tip.

It counts distance and never time, so a slow scope is judged as a fast one is.
"""

from collections import deque

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from endorsi.evidence.video import Image
from endorsi.picture_motion import UNKNOWN, Detail, Floats, detail_of, motion_between
from endorsi.robot.robot import Robot

Thumbnail = NDArray[np.float32]  # the picture, then without thin light marks, then without thin dark ones

# How far each of `ROLES` may be driven unseen, in mm or degrees. Slack and the camera's delay must fit in
# this. Insertion leaves 2.5 mm of the promised 15 for the stop itself.
UNSEEN = np.array([12.5, 45.0, 45.0, 90.0])

CELLS = 40
MIDDLE = slice(8, 32)  # a processor writes its clock and its captions outside this
# How many cells must change: in the middle, anywhere, or as part of something wider than text.
CHANGED_IN_MIDDLE, CHANGED_IN_ALL, CHANGED_SOLID = 4, 0.15 * CELLS**2, 10
WIDER_THAN_TEXT = np.ones((7, 7), np.uint8)
CHANGE_LEVELS = (1.5, 8.0)  # the least and the most that a change must be, however much noise there is
FLICKER = 0.08

LOOK_EVERY_MM = 0.8
SURE = 0.4
# Headway within insertion's `UNSEEN` is a zoom, here that of a scene 400 mm away, as `PictureMotion` measures
# it. A tip that is bent far over goes sideways when it is fed, so a long shift is headway too. Dirt on the
# lens never zooms either, and only what sways is known to be the scene.
LEAST_ZOOM, LONG_SHIFT, LEAST_SWAY = 0.03, 0.3, 0.03
# Among near walls, bending alone zooms more than that. But there the feed has zoomed before: a tip is stuck
# once that has fallen to the first share, and lately to the second or to what its sway explains.
FALLEN_TO, CREEP, LAST_MM, ZOOM_A_SWAY = 0.3, 0.1, 8.0, 0.3
NEAR_ZOOM, NEAR_SHIFT, NEAR_SWAY = 0.1, 0.5, 0.01  # the least before, and the two bounds above
LEAST_BEFORE_MM = 4.0


class MotionGuard:
    """Watches one arming."""

    def __init__(self, robot: Robot, replayed: bool = False) -> None:
        """A `replayed` picture does not answer to the motors, so it only has to change."""
        self._robot, self._replayed = robot, replayed
        self._stillness, self._headway = _Stillness(), _Headway()

    def lost(self, pixels: Image, position: ArrayLike) -> bool:
        """Whether the scope has been driven too far unseen. `position` is in mm or degrees for each axis."""
        place = self._robot.by_role(position)
        grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.uint8)
        if (self._stillness.driven(grey, place) >= UNSEEN).any():
            return True
        return not self._replayed and self._headway.missing(grey, place[0])


class _Stillness:
    """How far the scope has been driven while the picture stayed as it is now."""

    def __init__(self) -> None:
        self._previous: Thumbnail | None = None
        self._thumbnails: deque[Thumbnail] = deque()
        self._places = np.empty((0, len(UNSEEN)))

    def driven(self, grey: Image, place: Floats) -> Floats:
        now = _thumbnail(grey)
        noise = 0.0 if self._previous is None else _noise(now[0] - self._previous[0])
        threshold = float(np.clip(5 * noise, *CHANGE_LEVELS))
        self._previous = now
        while self._thumbnails and _changed(self._thumbnails[0], now, threshold):
            self._thumbnails.popleft()
            self._places = self._places[1:]
        # Few are kept, so that the frame which ends a long stillness has little to clear.
        if not self._thumbnails or (np.abs(place - self._places[-1]) >= UNSEEN / 25).any():
            self._thumbnails.append(now)
            self._places = np.vstack([self._places, place])
        return np.asarray(np.abs(place - self._places).max(axis=0))


def _noise(change: NDArray[np.float32]) -> float:
    """About a standard deviation. Noise differs from cell to cell, and real change mostly does not."""
    return float(np.median(np.abs(np.diff(change[MIDDLE, MIDDLE]))))


def _thumbnail(grey: Image) -> Thumbnail:
    half = cv2.resize(grey, (5 * CELLS, 5 * CELLS), interpolation=cv2.INTER_AREA)
    layers = [
        half,
        *(cv2.morphologyEx(half, kind, WIDER_THAN_TEXT) for kind in (cv2.MORPH_OPEN, cv2.MORPH_CLOSE)),
    ]
    return np.array(
        [
            cv2.resize(layer.astype(np.float32), (CELLS, CELLS), interpolation=cv2.INTER_AREA)
            for layer in layers
        ]
    )


def _changed(before: Thumbnail, after: Thumbnail, threshold: float) -> bool:
    ratio = after[0, MIDDLE, MIDDLE].sum() / (before[0, MIDDLE, MIDDLE].sum() + 1)
    gain = np.clip(ratio, 1 - FLICKER, 1 + FLICKER)
    # Glare and captions do not follow the exposure, so a cell may follow all of it, or none.
    beyond = after - np.clip(after, min(gain, 1) * before, max(gain, 1) * before)
    changed = np.abs(beyond[0]) > threshold
    # Light text is missing from one of the other two layers, and dark text from the other.
    solid = (beyond[1:].min(axis=0) > 3 * threshold) | (beyond[1:].max(axis=0) < -3 * threshold)
    return bool(
        changed[MIDDLE, MIDDLE].sum() >= CHANGED_IN_MIDDLE
        or changed.sum() >= CHANGED_IN_ALL
        or solid.sum() >= CHANGED_SOLID
    )


class _Headway:
    """Notices a feed during which the scene sways but comes no nearer: a stuck tip can still bend."""

    def __init__(self) -> None:
        self._detail: Detail | None = None
        self._inserted_mm = 0.0
        self._steps = np.empty((0, 1 + len(UNSEEN)))  # millimetres fed, and then the picture's motion

    def missing(self, grey: Image, inserted_mm: float) -> bool:
        fed_mm = inserted_mm - self._inserted_mm
        if self._detail and abs(fed_mm) < LOOK_EVERY_MM:
            return False
        before = self._detail
        self._detail, self._inserted_mm = detail_of(grey), inserted_mm
        motion = motion_between(before, self._detail) if before else UNKNOWN
        if motion.confidence < SURE or (fed_mm * self._steps[:, 0] < 0).any():
            self._steps = self._steps[:0]
            return False
        steps = np.vstack([np.r_[fed_mm, motion.by_role], self._steps])
        totals = np.cumsum(steps, axis=0)
        self._steps = steps[: np.searchsorted(np.abs(totals[:, 0]), 2 * UNSEEN[0]) + 1]
        return _stuck(totals[: len(self._steps)])


def _stuck(totals: Floats) -> bool:
    """Each row is the feed and the picture's motion since a look, from the latest look to the earliest."""
    fed_mm, zooms, sways = np.abs(totals[:, 0]), totals[:, 1], totals[:, 2:]
    last, whole = np.searchsorted(fed_mm, (LAST_MM, UNSEEN[0]))
    if whole == len(totals):
        return False
    zoom, shift = abs(zooms[whole]), np.abs(sways[whole, :2]).max()
    sway, last_sway = (np.ptp(sways[: count + 1], axis=0).max() for count in (whole, last))
    if zoom < LEAST_ZOOM and shift < LONG_SHIFT and sway >= LEAST_SWAY:
        return True
    before = abs(zooms[-1] - zooms[whole]) * UNSEEN[0] / max(fed_mm[-1] - fed_mm[whole], LEAST_BEFORE_MM)
    if before < NEAR_ZOOM or shift >= NEAR_SHIFT or sway < NEAR_SWAY:
        return False
    part = LAST_MM / UNSEEN[0]
    explained = max(CREEP * before * part, LEAST_ZOOM * part + ZOOM_A_SWAY * last_sway)
    return bool(zoom < FALLEN_TO * before and abs(zooms[last]) < explained)
