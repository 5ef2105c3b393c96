"""Finds the frame of each row in a LeRobot dataset's videos. Every row must have one of its own."""

from collections.abc import Generator, Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from endorsi.data.lerobot_format import Info, Listing, inside
from endorsi.data.media import Video
from endorsi.data.notices import Notices
from endorsi.data.pairing import Footage
from endorsi.data.raw_episodes import Picture, Times, nearest, usual_interval_s
from endorsi.errors import Refusal


class Videos:
    def __init__(self, root: Path, info: Info, camera: str) -> None:
        self._root, self._info, self._camera = root, info, camera
        # Each video, and for each of its frames the episode that it belongs to, or -1.
        self._opened: dict[Path, tuple[Video, NDArray[np.intp]]] = {}

    def footage(self, listing: Listing, timestamps_s: Times) -> Footage:
        index, path = listing["episode_index"], self._path(listing)
        if path not in self._opened:
            video = Video(path)
            self._opened[path] = video, np.full(len(video.times_s), -1)
        video, owners = self._opened[path]
        half_s = usual_interval_s(video.times_s) / 2
        start_s, end_s = self._span_s(listing)
        own = np.flatnonzero((video.times_s > start_s - half_s) & (video.times_s < end_s - half_s))
        origin = f"episode {index} of {self._root}"
        if (other := owners[own].max(initial=-1)) >= 0:
            raise Refusal(f"{origin} claims frames of episode {other} in {path.name}. Mend the listing.")
        owners[own] = index
        frames, notices = own, Notices()
        if len(own) != len(timestamps_s):
            problem = f"{origin} has {len(timestamps_s)} rows and {len(own)} frames in {path.name}"
            if start_s > 0 and end_s > video.times_s[-1] + 3 * half_s:
                raise Refusal(
                    f"{problem}, which ends before its listing does. Any of its episodes may lack frames, "
                    "and those after it would be shifted. Restore that video, or unlist all of its episodes."
                )
            if len(own) < len(timestamps_s):
                raise Refusal(
                    f"{problem}, so rows and frames cannot be paired. Restore it, or unlist the episode."
                )
            frames = own[nearest(video.times_s[own], start_s + timestamps_s)]
            is_off = np.abs(video.times_s[frames] - start_s - timestamps_s) > half_s / 2
            if is_off.any() or not np.diff(frames).all():
                raise Refusal(
                    f"{problem}, and its timestamps do not each name a frame. "
                    "Mend them, or unlist the episode."
                )
            notices["frames that no row's timestamp names were left out"] = str(len(own) - len(frames))

        def pictures(rows: Sequence[int]) -> Generator[Picture, None, None]:
            return video.pictures(frames[rows].tolist())

        return Footage(origin, len(frames), pictures, notices=notices)

    def check_spare_frames(self, allow_spare: bool) -> None:
        """Refuse frames left over at the end of a video, which may mean that some spans have slipped."""
        for path, (_, owners) in self._opened.items():
            spare = len(owners) - 1 - np.flatnonzero(owners >= 0)[-1]
            if spare and not allow_spare:
                raise Refusal(
                    f"{path} has {spare} more frames than its episodes claim, so spans may have slipped. "
                    "Mend the listing, or give --trim if you have seen that the spare frames come last."
                )

    def _span_s(self, listing: Listing) -> tuple[float, float]:
        if not self._info.is_v3:
            return 0, np.inf
        key = f"videos/{self._camera}"
        return listing[f"{key}/from_timestamp"], listing[f"{key}/to_timestamp"]

    def _path(self, listing: Listing) -> Path:
        index = listing["episode_index"]
        fields = {"episode_index": index, "episode_chunk": index // self._info.chunks_size}
        if self._info.is_v3:
            fields = {
                name: listing[f"videos/{self._camera}/{name}"] for name in ("chunk_index", "file_index")
            }
        return self._root / inside((self._info.video_path or "").format(video_key=self._camera, **fields))
