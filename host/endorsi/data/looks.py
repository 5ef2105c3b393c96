"""What an episode's frames show as they pass: frozen video, parts that never change, and motion."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import cv2
import msgspec
import numpy as np
from numpy.typing import NDArray

from endorsi.data.notices import Notices
from endorsi.data.survey import spread
from endorsi.evidence.episodes import integrate
from endorsi.evidence.files import write_whole
from endorsi.evidence.video import RATE_HZ, Image, resize
from endorsi.picture_motion import Detail, detail_of, motion_between
from endorsi.robot.robot import Robot

CLOSE_EPISODES = 10  # so many episodes are on the contact sheet, and have their motion followed...
FOLLOWED_FRAMES = 3000  # ...for so many frames in all
# From this many steps on, an episode tells as much if only every other one is measured.
LONG_STEPS, LONG_STRIDE = 100, 2
THUMBNAILS, THUMBNAIL_SIDE = 8, 160
FROZEN_S = 0.5
# So much commanded motion shows in any picture, after backlash.
VISIBLE_TRAVEL = {"mm": 1.5, "deg": 6.0}
NOISE = 8  # grey levels
CHANGED_SHARE = 0.004  # of a frame's pixels; a burned-in clock changes fewer
SURE_MOTION = 0.2


class Looks(msgspec.Struct, frozen=True):
    """What is amiss in an episode's frames. It is kept in an imported episode's details."""

    frozen_s: float  # the longest time with one picture, while the commands should have moved it
    frozen_at_s: float
    still_share: float  # of the frame that never changes, while the rest does
    has_overlay: bool  # bright strokes never change, while the rest does
    brightest: int
    is_blue: bool

    @property
    def findings(self) -> Notices:
        cases = {
            "frozen video, or a stuck tip, while the commands go on": (
                self.frozen_s > 0,
                f"{self.frozen_s:.2f} s from {self.frozen_at_s:.2f} s",
            ),
            "part of the crop never changes, so it may be off the scope's picture (see --crop)": (
                self.still_share > 0.45,
                f"{self.still_share:.0%}",
            ),
            "bright marks never change, and may be burned-in text such as a patient's name (see --crop)": (
                self.has_overlay,
                "",
            ),
            "the frames are nearly black (for images of over 8 bits, see --white)": (
                self.brightest < 40,
                f"up to {self.brightest} of 255",
            ),
            "the frames are blue, so red and blue may be exchanged (see --bgr)": (self.is_blue, ""),
        }
        return {text: detail for text, (applies, detail) in cases.items() if applies}


@dataclass(frozen=True)
class Sight:
    """All that a `Watch` saw of an episode."""

    looks: Looks
    travel: NDArray[np.float64]  # [steps + 1, axes]: commanded before each step, in mm or degrees
    moves: NDArray[np.float64]  # [n, 6]: two steps, and the picture's motion between them by role
    thumbnails: list[Image]


def attention(episodes: int) -> list[int]:
    """For each episode, how many frames to follow closely."""
    close = spread(episodes, CLOSE_EPISODES)
    return [FOLLOWED_FRAMES // len(close) * (index in close) for index in range(episodes)]


class Watch:
    """Gathers an episode's `Sight`. It is shown each different frame once, in order."""

    def __init__(self, actions: NDArray[Any], robot: Robot, followed_frames: int) -> None:
        self._travel = integrate(actions, robot)
        self._visible = np.array([VISIBLE_TRAVEL[axis.unit] for axis in robot.axes])
        self._to_follow = followed_frames
        self._stride = LONG_STRIDE if len(actions) >= LONG_STEPS else 1
        self._due = 0  # the next step to measure
        self._thumbnail_steps = spread(len(actions), THUMBNAILS) if followed_frames else []
        self._thumbnails: list[Image] = []
        self._moves: list[list[float]] = []
        self._before: tuple[int, Detail] | None = None
        self._held: tuple[int, Image] | None = None  # the picture that has stood since a step
        self._frozen = (0, 0)  # steps, and the first of them
        self._samples = _Samples()

    def see(self, step: int, frame: Image) -> None:
        half = resize(np.asarray(cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)), len(frame) // 2)
        grey = resize(half, len(half) // 2)
        self._look_for_freezing(step, grey)
        if self._thumbnail_steps and step >= self._thumbnail_steps[0]:
            self._thumbnail_steps.pop(0)
            self._thumbnails.append(resize(frame, THUMBNAIL_SIDE))
        if step >= self._due:
            self._due = step + self._stride
            self._samples.add(half, frame)
            if self._to_follow > 0:
                self._follow(step, detail_of(grey))
        self._to_follow -= 1

    def sight(self, known: Looks | None = None) -> Sight:
        steps, first = self._frozen
        looks = known or self._samples.looks(frozen_s=steps / RATE_HZ, frozen_at_s=first / RATE_HZ)
        return Sight(looks, self._travel, np.reshape(self._moves, (-1, 6)), self._thumbnails)

    def _look_for_freezing(self, step: int, grey: Image) -> None:
        if self._held is None or _has_changed(self._held[1], grey):
            self._held = step, grey
        first = self._held[0]
        if step - first >= FROZEN_S * RATE_HZ and step - first > self._frozen[0]:
            # The picture may lag behind the last commands, and still not be frozen.
            moved = np.ptp(self._travel[first : step - round(FROZEN_S * RATE_HZ) // 2], axis=0)
            if (moved > self._visible).any():
                self._frozen = step - first, first

    def _follow(self, step: int, detail: Detail) -> None:
        if self._before:
            earlier_step, earlier = self._before
            motion = motion_between(earlier, detail)
            if motion.confidence >= SURE_MOTION:
                self._moves.append([earlier_step, step, *motion.by_role])
        self._before = step, detail


def _has_changed(before: Image, after: Image) -> bool:
    return bool(np.count_nonzero(cv2.absdiff(before, after) > NOISE) > CHANGED_SHARE * after.size)


class _Samples:
    """Each pixel's mean and spread over an episode."""

    def __init__(self) -> None:
        self._count = self._brightest = 0
        self._colour = np.zeros(3)
        self._sums: NDArray[np.float64] | None = None

    def add(self, grey: Image, frame: Image) -> None:
        if self._sums is None:
            self._sums = np.zeros((2, *grey.shape), np.float64)
        cv2.accumulate(grey, self._sums[0])
        cv2.accumulateSquare(grey, self._sums[1])
        colours = cv2.resize(frame, grey.shape, interpolation=cv2.INTER_AREA)
        self._colour += cv2.mean(colours)[:3]
        self._brightest = max(self._brightest, int(colours.max()))
        self._count += 1

    def looks(self, frozen_s: float, frozen_at_s: float) -> Looks:
        assert self._sums is not None
        mean, squares = self._sums / self._count
        deviation = np.sqrt(np.maximum(squares - mean**2, 0))
        is_live = np.mean(deviation > 6) > 0.2
        # Strokes stay bright in the mean, where a moving scene blurs away. The rim of a mask is no stroke.
        is_stroke = cv2.morphologyEx(mean, cv2.MORPH_TOPHAT, np.ones((11, 11), np.uint8)) > 60
        is_steady = deviation < max(3, np.median(deviation) / 2)
        red, _, blue = self._colour
        return Looks(
            frozen_s=frozen_s,
            frozen_at_s=frozen_at_s,
            still_share=round(float(np.mean(deviation < 3)), 2) if is_live else 0.0,
            has_overlay=bool(is_live and np.mean(is_stroke & is_steady) > 0.001),
            brightest=self._brightest,
            is_blue=bool(blue > 1.4 * red),
        )


def write_contact_sheet(path: Path, rows: Sequence[tuple[str, Sight]]) -> None:
    """A row of frames for each episode that was followed closely."""
    shown = [(label, sight.thumbnails) for label, sight in rows if sight.thumbnails]
    caption, side = 20, THUMBNAIL_SIDE
    sheet = np.full((max(len(shown), 1) * (caption + side), THUMBNAILS * (side + 2), 3), 255, np.uint8)
    for row, (label, thumbnails) in enumerate(shown):
        top = row * (caption + side) + caption
        text = label.encode("ascii", "replace").decode()
        cv2.putText(sheet, text, (2, top - 5), cv2.FONT_HERSHEY_SIMPLEX, 0.45, (0, 0, 0), 1, cv2.LINE_AA)
        for column, thumbnail in enumerate(thumbnails):
            sheet[top : top + side, column * (side + 2) :][:, :side] = thumbnail[..., ::-1]
    write_whole(path, cv2.imencode(".jpg", sheet)[1].tobytes())
