"""One demonstration: a video with one frame per 20 Hz step, and a table with one row per step."""

import shutil
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np
from msgspec import Meta
from numpy.typing import ArrayLike, NDArray

from endorsi.errors import Refusal
from endorsi.evidence.files import digest_file, to_json
from endorsi.evidence.outcomes import Outcome
from endorsi.evidence.video import RATE_HZ, Image, VideoWriter, read_frames
from endorsi.robot.robot import Robot

SplitName = Literal["train", "validation", "test"]
SPLITS: tuple[SplitName, ...] = ("train", "validation", "test")
VIDEO, STEPS, ENTRY = "video.mp4", "steps.npy", "episode.json"
MAX_EPISODE_S = 3600
# Columns that an episode may have beside `time_s` and `action`.
POSITION, HINT, INTERVENTION = "position", "hint", "intervention"
SENSOR_PREFIX = "sensor."


class EpisodeEntry(msgspec.Struct, frozen=True, kw_only=True):
    """An episode as its dataset's manifest lists it."""

    index: Annotated[int, Meta(ge=0)]
    split: SplitName = "train"
    frames: int
    files: dict[Literal["video.mp4", "steps.npy"], str]  # name to SHA-256
    source: str = ""  # the file, trial or seed that it came from
    source_rate_hz: float = RATE_HZ  # of the frames, as measured before resampling
    outcome: Outcome | None = None
    details: dict[str, Any] = {}

    @property
    def path(self) -> Path:
        """Within the dataset's folder."""
        return Path(self.split, f"{self.index:06d}")


def integrate(actions: NDArray[Any], robot: Robot) -> NDArray[np.float64]:
    """[steps + 1, axes]: the travel in mm or degrees that was commanded before each step, and in all."""
    moves = np.concatenate([np.zeros_like(actions[:1]), actions]) * robot.rates / RATE_HZ
    return np.cumsum(moves, axis=0)


@dataclass(frozen=True)
class Episode:
    folder: Path
    entry: EpisodeEntry
    robot: Robot

    @property
    def video(self) -> Path:
        return self.folder / VIDEO

    def steps(self) -> NDArray[np.void]:
        """Per step: `time_s` (when its frame was captured), `action` [axes], and any extra columns."""
        self.check(STEPS)
        return np.asarray(np.load(self.folder / STEPS))

    def positions(self) -> NDArray[np.float32]:
        """[steps, axes], in mm or degrees: as recorded, or else the integral of the earlier actions."""
        steps = self.steps()
        if POSITION in (steps.dtype.names or ()) and np.isfinite(steps[POSITION]).all():
            return np.asarray(steps[POSITION])
        return integrate(steps["action"], self.robot)[:-1].astype(np.float32)

    def column(self, name: str, size: int) -> NDArray[np.float32]:
        """[steps, size]. NaN where nothing was recorded."""
        steps = self.steps()
        if name not in (steps.dtype.names or ()):
            return np.full((len(steps), size), np.nan, np.float32)
        return np.asarray(steps[name]).reshape(len(steps), size)

    def frames(self, side: int | None = None) -> Iterator[Image]:
        self.check(VIDEO)
        return read_frames(self.video, side)

    def check(self, *names: str) -> None:
        """Refuse unless these files (all, if none is named) are as they were written."""
        for name, digest in self.entry.files.items():
            path = self.folder / name
            if (name in names or not names) and not (path.is_file() and digest_file(path) == digest):
                raise Refusal(
                    f"{path} is missing or changed since its dataset was made. Restore it from a backup."
                )


class EpisodeWriter:
    """Writes an episode inside a `with` block. One that fails or has no step leaves nothing."""

    def __init__(self, folder: Path, robot: Robot, source: str = "") -> None:
        self.source = source
        self.source_rate_hz: float = RATE_HZ
        self.outcome: Outcome | None = None
        self.split: SplitName = "train"  # another split is kept; from this one, held-out episodes are drawn
        self.details: dict[str, Any] = {}
        self._folder = folder
        self._robot = robot
        self._rows: list[dict[str, NDArray[Any]]] = []

    def add(self, pixels: Image, time_s: float, action: ArrayLike, **extras: ArrayLike) -> None:
        """One step. Each extra is a number or a fixed-size array, given at every step; NaN means absent."""
        if len(self._rows) >= MAX_EPISODE_S * RATE_HZ:
            raise Refusal(f"episode {self.source} is longer than {MAX_EPISODE_S} s. Cut it into parts.")
        row = {name: np.array(value, np.float32) for name, value in {"action": action, **extras}.items()}
        if row["action"].shape != (len(self._robot.axes),) or not np.isfinite([*row["action"], time_s]).all():
            raise Refusal(f"step {len(self._rows)} of episode {self.source} lacks a finite time or action.")
        self._rows.append({"time_s": np.array(time_s, np.float64), **row})
        self._video.write(pixels)

    def __enter__(self) -> Self:
        self._folder.mkdir()
        self._video = VideoWriter(self._folder / VIDEO)
        return self

    def __exit__(self, error: type[BaseException] | None, *_: object) -> None:
        self._video.close()
        if error or not self._rows:
            shutil.rmtree(self._folder)
        else:
            self._finish()

    def _finish(self) -> None:
        columns = [(name, value.dtype, value.shape) for name, value in self._rows[0].items()]
        steps = np.empty(len(self._rows), columns)
        for name in self._rows[0]:
            steps[name] = [row[name] for row in self._rows]
        np.save(self._folder / STEPS, steps)
        entry = EpisodeEntry(
            index=0,
            split=self.split,
            frames=len(steps),
            files={
                "video.mp4": digest_file(self._folder / VIDEO),
                "steps.npy": digest_file(self._folder / STEPS),
            },
            source=self.source,
            source_rate_hz=self.source_rate_hz,
            outcome=self.outcome,
            details=self.details,
        )
        (self._folder / ENTRY).write_bytes(to_json(entry))
