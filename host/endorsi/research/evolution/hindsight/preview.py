"""The tracker on any video."""

from dataclasses import dataclass
from itertools import groupby, islice
from pathlib import Path

import numpy as np

from endorsi.errors import Refusal
from endorsi.evidence.files import write_whole
from endorsi.evidence.video import fit_frame, read_frames, resize
from endorsi.research.evolution.hindsight.strips import encode, strip
from endorsi.research.evolution.hindsight.tracking import CLICKED_PX, TRACKING_PX, Click, Track, track

MAX_FRAMES = 6000
ROWS, COLUMNS, TILE_PX = 2, 6, 240


@dataclass(frozen=True)
class Preview:
    frames: int
    held: int
    follows: str  # `edge` or `point`
    lost: list[tuple[int, int]]  # the first and last frame of each gap

    def describe(self) -> str:
        if not self.held:
            return "Found nothing to follow. Name a point with some contrast by --click."
        gaps = ", ".join(f"{first} to {last}" for first, last in self.lost)
        return f"Held the {self.follows} in {self.held} of {self.frames} frames" + (
            f"; lost in frames {gaps}." if gaps else "."
        )


def preview(video: Path, click: Click | None, picture: Path | None) -> Preview:
    if picture and (picture.suffix.lower() != ".png" or picture.resolve() == video.resolve()):
        raise Refusal("the picture is a PNG file. Give it a name of its own that ends in .png.")
    frames = [
        resize(fit_frame(frame), CLICKED_PX if click else TRACKING_PX)
        for frame in islice(read_frames(video), MAX_FRAMES + 1)
    ]
    if not 0 < len(frames) <= MAX_FRAMES:
        raise Refusal(f"{video} must have from 1 to {MAX_FRAMES} frames. Cut it shorter.")
    found = track(frames, click)
    if picture:
        shown = np.linspace(0, len(frames) - 1, ROWS * COLUMNS).round().astype(int).reshape(ROWS, COLUMNS)
        strips = [
            strip(
                [frames[n] for n in row],
                Track(found.points[row], found.is_edge),
                list(map(str, row)),
                TILE_PX,
            )
            for row in shown
        ]
        write_whole(picture, encode(np.vstack(strips), ".png"))
    held = found.held.tolist()
    gaps = [list(run) for is_held, run in groupby(range(len(held)), held.__getitem__) if not is_held]
    return Preview(len(held), sum(held), "edge" if found.is_edge else "point", [(g[0], g[-1]) for g in gaps])
