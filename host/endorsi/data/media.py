"""A lab's video files and encoded images."""

import re
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import av
import cv2
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from endorsi.errors import Refusal
from endorsi.evidence.display import MAX_SIDE, Display, check_sides
from endorsi.evidence.video import Image

VIDEO_SUFFIXES = (
    ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".wmv", ".flv", ".mxf", ".dv",
    ".mpg", ".mpeg", ".ts", ".mts", ".m2ts",
)  # fmt: skip
IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm")
PNG_SIDES = re.compile(rb"\x89PNG.{8}IHDR(.{4})(.{4})", re.DOTALL)
LFS_POINTER = b"version https://git-lfs"
PROGRESSIVE = 1  # the highest of FFmpeg's field orders that is not interlaced
MAX_VIDEO_BYTES = 20 * 10**9
MAX_IMAGE_BYTES = 100 * 10**6


class Video:
    """Frames as a player shows them. Opening reads their times, from the container where it can."""

    def __init__(self, path: Path) -> None:
        self.path = path
        check_file(path, MAX_VIDEO_BYTES)
        with self._open() as container:
            stream = container.streams.video[0]
            if stream.codec_context is None:
                raise Refusal(f"the video {path} has a codec that FFmpeg cannot read. Save it as H.264.")
            self.streams = len(container.streams.video)
            check_sides(path, stream.width, stream.height)
            if stream.codec_context.field_order > PROGRESSIVE:
                # A packet may hold one field, so only decoding tells the frames.
                stamps = [frame.pts for frame in container.decode(stream)]
            else:
                stamps = [p.pts for p in container.demux(stream) if p.size and not p.is_discard]
            if not stamps:
                raise Refusal(f"the video {path} has no frames. Record it again, or leave it out.")
            # These containers name each frame by its time. Others keep only an order and a rate.
            formats = set(container.format.name.split(","))
            self._can_seek = bool({"mp4", "matroska"} & formats)
            self._is_indexed = self._can_seek or "mpegts" in formats
            if None in stamps:
                self._is_indexed = False
                self._stamps = np.arange(len(stamps))
                self.times_s = self._stamps / float(stream.guessed_rate or 25)
            else:
                self._is_indexed &= len(set(stamps)) == len(stamps)
                self._stamps = np.sort(np.array(stamps, np.int64))
                self.times_s = (self._stamps - self._stamps[0]) * float(stream.time_base or 0)

    def pictures(self, numbers: Sequence[int]) -> Generator[Image, None, None]:
        with self._open() as container:
            display = Display(container.streams.video[0].sample_aspect_ratio)
            frames = self._numbered_frames(container, numbers[0])
            for wanted in numbers:
                number, frame = next(((n, f) for n, f in frames if n >= wanted), (None, None))
                if frame is None or number != wanted or frame.is_corrupt:
                    raise Refusal(
                        f"frame {wanted + 1} of {self.path} is damaged. Repair the video, or leave it out."
                    )
                yield display.show(frame)

    def _numbered_frames(self, container: InputContainer, first: int) -> Iterator[tuple[int, av.VideoFrame]]:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        if not self._is_indexed:
            return enumerate(container.decode(stream))
        if first and self._can_seek:
            container.seek(int(self._stamps[first]), stream=stream)
        return ((int(self._stamps.searchsorted(frame.pts or 0)), frame) for frame in container.decode(stream))

    @contextmanager
    def _open(self) -> Iterator[InputContainer]:
        try:
            # An absolute path, or FFmpeg would read "10:30.mp4" as an address.
            with av.open(self.path.absolute(), "r", metadata_errors="replace") as container:
                yield container
        except (av.FFmpegError, IndexError) as error:
            raise Refusal(
                f"cannot read the video {self.path} ({error}). Repair it, or leave it out."
            ) from error


def decode_image(content: bytes | None, name: object) -> NDArray[Any]:
    """RGB, with as many bits as the file has."""
    # OpenCV cannot read a size alone, and a small PNG may unpack to gigabytes.
    if sides := PNG_SIDES.match(content or b""):
        check_sides(name, *map(int.from_bytes, sides.groups()))
    flags = cv2.IMREAD_COLOR_RGB | cv2.IMREAD_ANYDEPTH
    try:
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags) if content else None
    except cv2.error as error:
        raise Refusal(
            f"{name} is too large to read; a side may have {MAX_SIDE} pixels. Shrink it."
        ) from error
    if pixels is None:
        raise Refusal(f"cannot read the image {name}. Save it again, or leave its episode out.")
    check_sides(name, pixels.shape[1], pixels.shape[0])
    return np.asarray(pixels)


def check_file(path: Path, limit_bytes: int) -> None:
    if not path.is_file():
        raise Refusal(f"{path} is missing. Copy the recordings again.")
    size_bytes = path.stat().st_size
    if size_bytes > limit_bytes:
        raise Refusal(
            f"{path} holds {size_bytes / 1e6:,.0f} MB; the limit is {limit_bytes / 1e6:,.0f} MB. "
            "Cut or shrink it."
        )
    with path.open("rb") as file:
        if file.read(len(LFS_POINTER)) == LFS_POINTER:
            raise Refusal(f"{path} is only a Git LFS pointer. Run `git lfs pull` in its repository.")
