"""Where the opening is in each frame of a video."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from endorsi.errors import Refusal
from endorsi.evidence.video import Image
from endorsi.research.evolution.hindsight import outline, point
from endorsi.research.evolution.hindsight.outline import SPOKES, Grey, Outline, Points

# Frames are tracked at these sizes, unless a policy sees more. A clicked point needs fine texture.
TRACKING_PX, CLICKED_PX = 128, 256

Click = tuple[int, float, float]  # a frame number, then x and y from 0 to 1


@dataclass(frozen=True)
class Track:
    # [frames, SPOKES]: rightwards + i downwards, from -1 to 1 across the frame. NaN where nothing was seen.
    points: Points
    is_edge: bool  # they lie on the opening's edge; otherwise each frame has one, at its centre

    @property
    def held(self) -> NDArray[np.bool_]:
        return np.asarray(np.isfinite(self.points).any(axis=1))


def track(frames: Iterable[Image], click: Click | None = None) -> Track:
    """Follow the dark opening through square frames; with a click, what was clicked, both ways in time."""
    greys: list[Grey] = [np.asarray(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)) for frame in frames]
    side = len(greys[0])
    pixels = np.full((len(greys), SPOKES), np.nan, np.complex128)
    is_edge = True
    if click is None:
        pixels[:] = list(_edges(greys, None))
    else:
        number, x, y = click
        if number >= len(greys):
            raise Refusal(f"the click is on frame {number}, but the last frame is {len(greys) - 1}.")
        start = complex(x, y) * side - (0.5 + 0.5j)
        first = outline.find_at(greys[number], start)
        is_edge = first is not None
        for step in (1, -1):
            pictures, rows = greys[number::step], pixels[number::step]
            if is_edge:
                rows[:] = list(_edges(pictures, first))
            else:
                followed = list(point.follow(pictures, start))
                rows[: len(followed), 0] = followed
    return Track((pixels + (0.5 + 0.5j)) * 2 / side - (1 + 1j), is_edge)


def _edges(greys: Sequence[Grey], clicked: Outline | None) -> Iterator[Points]:
    last = clicked
    for grey in greys:
        now = last and outline.trace(grey, last.middle, last.reach_px)
        # After a click, the darkest patch may well be the wrong one: only the last place is searched.
        last = (now or last) if clicked else (now or outline.find(grey))
        seen = now if clicked else last
        yield seen.edge if seen else np.full(SPOKES, np.nan, np.complex128)
