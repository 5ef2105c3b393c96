"""A look at some pictures before any is converted: their depth, and where the scope's picture is."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from endorsi.data.framing import Box, Framing, ScopePicture
from endorsi.data.notices import some
from endorsi.data.raw_episodes import Picture, RawEpisode, resample
from endorsi.errors import Refusal
from endorsi.evidence.video import RATE_HZ, Image, fit_frame

EPISODES, SAMPLES = 3, 8  # so many frames from each of so many episodes
SPAN_S = 6  # of video that is decoded for them in all, from where each episode starts to move
SIDE = 240  # the layout is found at about this size
MIN_SIDE = 8  # a smaller picture shows neither a layout nor interlacing
NOISE, CHANGE, CONTRAST = 5, 12, 16  # grey levels: on a blank screen, in a live one, and between the two
LIVE_SHARE, STILL_SHARE = 0.25, 0.01  # of a picture's pixels that change

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class _Pane:
    """A picture with a fixed outline, on a screen that may show several."""

    inside: Mask
    changing: float  # share of its pixels

    def square(self, scale: int) -> Box:
        left, top, width, height = (scale * value for value in cv2.boundingRect(self.inside.view(np.uint8)))
        side = min(width, height)
        return left + (width - side) // 2, top + (height - side) // 2, side, side


def survey(episodes: Sequence[RawEpisode], framing: Framing, may_crop: bool) -> tuple[Framing, list[str]]:
    """The framing with what was left open filled in, and notices of that."""
    pictures = _samples(episodes)
    notices = []
    deep = [picture for picture in pictures if picture.dtype != np.uint8]
    if framing.white is None and deep:
        framing = replace(framing, white=_white(deep))
        notices.append(
            f"the pictures have more than 8 bits, and {framing.white:g} was taken as white (--white)"
        )
    shape = Counter(picture.shape for picture in pictures).most_common(1)[0][0]
    screens = [framing.colours(picture) for picture in pictures if picture.shape == shape]
    if sum(map(_is_combed, screens)) > len(screens) / 4:
        notices.append(
            "the pictures look interlaced, but are not marked so. Deinterlace them, and import again"
        )
    if may_crop and framing.crop is None and (found := _find_scope(screens, framing)):
        framing = replace(framing, found=found)
        notices.append(
            "part of the central square never changes or holds burned-in text, off the scope's picture. "
            f"So the crop is {_text(found.crop)}, which a rig's `crop` should match; --crop chooses another"
        )
    return framing, notices


def _samples(episodes: Sequence[RawEpisode]) -> list[Picture]:
    pictures: list[Picture] = []
    chosen = spread(len(episodes), EPISODES)
    for index in chosen:
        episode = episodes[index]
        steps = resample(episode)
        moving = np.flatnonzero(episode.commands[steps.rows].any(axis=1))
        first = moving[0] if moving.size else 0
        frames = np.unique(steps.frames[first : first + SPAN_S * RATE_HZ // len(chosen)])
        pictures += episode.pictures(frames[spread(len(frames), SAMPLES)].tolist())
    return pictures


def spread(count: int, most: int) -> list[int]:
    """Up to `most` of the numbers below `count`, evenly from the first to the last."""
    return sorted({round(place) for place in np.linspace(0, count - 1, most).tolist()})


def _white(pictures: Sequence[Picture]) -> float:
    depths = [2.0**bits - 1 for bits in (8, 10, 12, 14, 16)]
    brightest = max(picture.max() for picture in pictures)
    levels = [1.0, *depths] if pictures[0].dtype.kind == "f" else depths
    return next((level for level in levels if brightest <= level), depths[-1])


def _is_combed(screen: Image) -> bool:
    """Whether lines stand out from both of their neighbours far more often than columns do."""

    def teeth(levels: NDArray[np.int16]) -> float:
        above, below = levels[1:-1] - levels[:-2], levels[1:-1] - levels[2:]
        stands_out = (np.minimum(above, below) > CHANGE) | (np.maximum(above, below) < -CHANGE)
        return float(np.mean(stands_out[:-2] & stands_out[1:-1] & stands_out[2:]))

    green = screen[..., 1].astype(np.int16)
    return min(green.shape) > MIN_SIDE and teeth(green[:, ::4]) > 0.001 + 5 * teeth(green[::4].T)


def _find_scope(screens: Sequence[Image], framing: Framing) -> ScopePicture | None:
    """Where the scope's picture is. None if the central square will do, or if nothing shows it."""
    rows, columns = screens[0].shape[:2]
    side = min(rows, columns)
    if side < MIN_SIDE:
        return None
    scale = math.ceil(side / SIDE)
    size = (columns // scale, rows // scale)
    whole = (screen[: size[1] * scale, : size[0] * scale] for screen in screens)
    small = np.array([cv2.resize(screen, size, interpolation=cv2.INTER_AREA) for screen in whole], np.int16)
    ranges = np.ptp(small, axis=0).max(axis=-1)
    changes, is_still = ranges > CHANGE, ranges <= NOISE
    lit = np.abs(small - _surround(small[0], is_still)).max(axis=-1) > CONTRAST
    panes = [pane for pane in _panes(lit, changes, _seams(small)) if pane.changing > STILL_SHARE]
    if not any(pane.changing > LIVE_SHARE for pane in panes):
        return None
    # What merely changes less than the middle, as a far wall does, is no screen around a picture.
    outside = ~np.any([pane.inside for pane in panes], axis=0)
    if len(panes) == 1 and is_still[outside].sum() <= 0.85 * outside.sum():
        return None
    default = ((columns - side) // 2, (rows - side) // 2, side, side)
    if len(panes) > 1:
        crops = some([f"--crop {_text(pane.square(scale))}" for pane in panes])
        if sum(_within(pane.inside, default, scale).mean() > 0.02 for pane in panes) == 1 and any(
            _is_near(pane.square(scale), default) for pane in panes
        ):
            return None
        raise Refusal(f"the recordings show {len(panes)} pictures side by side. Choose the scope's: {crops}.")
    inside, crop = panes[0].inside, panes[0].square(scale)
    foreign = (lit.mean(axis=0) > 0.25) & ~(cv2.dilate(inside.view(np.uint8), np.ones((7, 7), np.uint8)) > 0)
    if _is_near(crop, default) and _within(foreign, default, scale).mean() < 0.001:
        return None
    mask = None
    if _within(foreign, crop, scale).any():
        outline = np.dstack([_within(inside, crop, scale).astype(np.uint8)] * 3)
        mask = fit_frame(outline, None, framing.rotation, framing.mirror)
    return ScopePicture(screens[0].shape, crop, mask)


def _surround(screen: NDArray[np.int16], is_still: Mask) -> NDArray[np.int16]:
    """The colour of the screen's rim where that never changes, and otherwise black."""
    rim = is_still.copy()
    rim[1:-1, 1:-1] = False
    is_framed = rim.sum() > sum(rim.shape) / 2
    return np.median(screen[rim], axis=0).astype(np.int16) if is_framed else np.zeros(3, np.int16)


def _seams(small: NDArray[np.int16]) -> Mask:
    """Straight edges across the whole screen that stay while the pictures on either side move."""
    if small.shape[1] > small.shape[2]:
        return _seams(small.transpose(0, 2, 1, 3)).T
    across = np.abs(small[:, :, 2:] - small[:, :, :-2]).max(axis=-1)
    strength = np.pad(np.percentile(np.percentile(across, 35, axis=1), 25, axis=0), 1, mode="edge")
    around = np.lib.stride_tricks.sliding_window_view(np.pad(strength, 10, mode="edge"), 21)
    return np.broadcast_to(strength > 4 + 2 * np.median(around, axis=1), small.shape[1:3])


def _panes(lit: Mask, changes: Mask, seams: Mask) -> list[_Pane]:
    side = min(changes.shape)
    # Opening takes away text, which might otherwise join the picture that it stands beside.
    ever = cv2.morphologyEx(
        (lit.any(axis=0) & ~seams).view(np.uint8), cv2.MORPH_OPEN, np.ones((5, 5), np.uint8)
    )
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(ever, connectivity=4)
    panes = []
    for label in range(1, count):
        short, long = sorted(boxes[label, 2:4])
        if short < 0.35 * side or long > 2 * short:
            continue
        own = labels == label
        inside = _hull(own)
        # Something bright that moves in the dark has no fixed outline.
        if np.median([_hull(own & sample).sum() for sample in lit]) > 0.85 * inside.sum():
            panes.append(_Pane(inside, float(changes[inside].mean())))
    return panes


def _hull(mask: Mask) -> Mask:
    filled = np.zeros(mask.shape, np.uint8)
    outlines, _ = cv2.findContours(mask.astype(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    if outlines:
        cv2.fillConvexPoly(filled, cv2.convexHull(np.concatenate(outlines)), 1)
    return filled > 0


def _within(mask: Mask, box: Box, scale: int) -> Mask:
    left, top, width, height = (value // scale for value in box)
    return mask[top : top + height, left : left + width]


def _is_near(square: Box, default: Box) -> bool:
    """Whether their centres nearly meet."""
    offsets = [square[i] - default[i] + (square[2] - default[2]) / 2 for i in (0, 1)]
    return max(map(abs, offsets)) < 0.1 * default[2]


def _text(box: Box) -> str:
    return ",".join(map(str, box))
