"""A split's episodes as one run of steps, for reading in any order."""

import mmap
import os
import shutil
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from endorsi.errors import Refusal
from endorsi.evidence.episodes import HINT, SENSOR_PREFIX, Episode
from endorsi.evidence.files import digest_value, partial
from endorsi.threads import Job, run_jobs

# A cache larger than this is unmapped after each read, so that a process stays small. The pages stay cached.
RESIDENT_BYTES = 1 << 30


class Frames:
    """Decoded frames in a memory-mapped file. Index it like an array of [steps, side, side, 3] uint8."""

    def __init__(self, file: IO[bytes], side: int) -> None:
        self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._pixels = np.frombuffer(self._map, np.uint8).reshape(-1, side, side, 3)

    def __len__(self) -> int:
        return len(self._pixels)

    def __getitem__(self, steps: ArrayLike | slice) -> NDArray[np.uint8]:
        """A copy, which the caller may change."""
        numbers = np.arange(len(self))[steps] if isinstance(steps, slice) else np.asarray(steps)
        pixels: NDArray[np.uint8] = self._pixels.take(numbers, axis=0)
        if len(self._map) > RESIDENT_BYTES:
            self._map.madvise(mmap.MADV_DONTNEED)
        return pixels


class Split:
    """Episodes, with their steps numbered in order. With no `cache` folder, no decoded frame is kept."""

    def __init__(self, episodes: Sequence[Episode], cache: Path | None = None) -> None:
        self.episodes = list(episodes)
        lengths = np.array([episode.entry.frames for episode in episodes], np.int64)
        # Episode i holds steps bounds[i] to bounds[i + 1] - 1.
        self.bounds = np.concatenate([[0], np.cumsum(lengths)])
        self.episode_of = np.repeat(np.arange(len(lengths)), lengths)
        self._cache = cache
        self._frames: dict[int, Frames] = {}

    def __len__(self) -> int:
        return len(self.episode_of)

    @cached_property
    def steps(self) -> NDArray[np.void]:
        """The episodes' tables, joined."""
        self._require_steps()
        return np.concatenate([episode.steps() for episode in self.episodes])

    @cached_property
    def actions(self) -> NDArray[np.float32]:
        return np.ascontiguousarray(self.steps["action"])

    @cached_property
    def positions(self) -> NDArray[np.float32]:
        """[steps, axes], in mm or degrees: as recorded, or else the integral of the earlier actions."""
        self._require_steps()
        return np.concatenate([episode.positions() for episode in self.episodes])

    @cached_property
    def hints(self) -> NDArray[np.float32]:
        """[steps, 2]: up and left. Zeros where none was given."""
        return np.nan_to_num(self.column(HINT, 2))

    def sensor(self, name: str) -> NDArray[np.float32]:
        """[steps, size]: the latest reading at each step, or NaN."""
        self._require_steps()
        sizes = {sensor.name: sensor.size for sensor in self.episodes[0].robot.sensors}
        if name not in sizes:
            raise Refusal(f"this dataset has no sensor {name}. It has: {', '.join(sizes) or 'none'}.")
        return self.column(SENSOR_PREFIX + name, sizes[name])

    def column(self, name: str, size: int) -> NDArray[np.float32]:
        """[steps, size]. NaN where nothing was recorded."""
        self._require_steps()
        return np.concatenate([episode.column(name, size) for episode in self.episodes])

    def window(self, steps: ArrayLike, offsets: ArrayLike) -> NDArray[np.int64]:
        """[steps, offsets]: the step that many ticks on (or back), held at the ends of its own episode."""
        anchors = np.asarray(steps)[..., None]
        episodes = self.episode_of[anchors]
        wanted = anchors + np.asarray(offsets)
        return np.asarray(np.clip(wanted, self.bounds[episodes], self.bounds[episodes + 1] - 1))

    def chunks(self, steps: ArrayLike, length: int = 8) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
        """The actions from each step on, [steps, length, axes], and which were recorded, not repeated."""
        window = self.window(steps, np.arange(length))
        return self.actions[window], window == window[..., :1] + np.arange(length)

    def frames(self, side: int) -> Frames:
        """Every frame, area-resized. The first call for a side decodes the videos, on every core."""
        if side not in self._frames:
            self._require_steps()
            self._frames[side] = self._open_frames(side)
        return self._frames[side]

    def _require_steps(self) -> None:
        if not self.episodes:
            raise Refusal(
                "this split is empty: a dataset needs 3 different episodes to fill all three splits."
            )

    def _open_frames(self, side: int) -> Frames:
        if self._cache is not None:
            path = self._cache / f"{digest_value([e.entry.files for e in self.episodes])[:16]}-{side}.rgb"
            if not self._is_whole(path, side) and _is_writable(self._cache):
                with partial(self._cache) as staging, staging.open("wb") as file:
                    self._decode(file, side, self._cache)
                    os.fsync(file.fileno())
                    staging.replace(path)
            if self._is_whole(path, side):
                with path.open("rb") as file:
                    return Frames(file, side)
        with tempfile.TemporaryFile() as file:
            self._decode(file, side, Path(tempfile.gettempdir()))
            return Frames(file, side)

    def _is_whole(self, path: Path, side: int) -> bool:
        return path.is_file() and path.stat().st_size == len(self) * side * side * 3

    def _decode(self, file: IO[Any], side: int, disk: Path) -> None:
        frame_bytes = side * side * 3
        if (needed := len(self) * frame_bytes) > shutil.disk_usage(disk).free:
            raise Refusal(
                f"decoding {len(self)} frames at {side} px needs {needed / 1e9:.1f} GB in {disk}. "
                "Free that space, or use a smaller image size."
            )
        os.posix_fallocate(file.fileno(), 0, needed)

        def decode(number: int) -> Job:
            steps = range(self.bounds[number], self.bounds[number + 1])
            for step, pixels in zip(steps, self.episodes[number].frames(side), strict=True):
                os.pwrite(file.fileno(), np.ascontiguousarray(pixels).data, step * frame_bytes)
                yield

        run_jobs(
            [decode(number) for number in range(len(self.episodes))], f"Decoding at {side} px", "episode"
        )


def _is_writable(cache: Path) -> bool:
    return os.access(cache if cache.exists() else cache.parent, os.W_OK)
