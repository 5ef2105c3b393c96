"""H.264 files of RGB frames that stay readable if the writer is killed."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import av
import cv2
import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from endorsi.errors import Refusal
from endorsi_core import FRAME_SIDE, SECOND_NS, TICK_NS

RATE_HZ = SECOND_NS // TICK_NS

Image = NDArray[np.uint8]  # height x width x 3, RGB

# Every frame is its own fragment and leaves the encoder at once.
CONTAINER_OPTIONS = {"movflags": "frag_every_frame+empty_moov+default_base_moof", "flush_packets": "1"}
ENCODER_OPTIONS = {"preset": "ultrafast", "tune": "zerolatency", "crf": "23", "g": "40"}
JPEG_QUALITY = 88
BOX = struct.Struct(">I4s")  # how each part of an MP4 file starts: its size and its kind


class VideoWriter:
    """Writes a video, with its frames numbered at 20 Hz. Measured times belong in a table beside it."""

    def __init__(self, path: Path) -> None:
        self._container = av.open(path, "w", format="mp4", options=CONTAINER_OPTIONS)
        self._stream = self._container.add_stream("libx264", rate=RATE_HZ, options=ENCODER_OPTIONS)
        assert isinstance(self._stream, av.VideoStream)
        self._stream.width = self._stream.height = FRAME_SIDE
        self._stream.pix_fmt = "yuv420p"
        self._stream.codec_context.thread_count = 1
        self._reformatter = VideoReformatter()
        self._count = 0

    def write(self, pixels: Image) -> None:
        frame = av.VideoFrame.from_numpy_buffer(np.ascontiguousarray(pixels), format="rgb24")
        frame = self._reformatter.reformat(frame, format="yuv420p", threads=1)
        frame.pts = self._count
        self._container.mux(self._stream.encode(frame))
        self._count += 1

    def close(self) -> None:
        with self._container:
            if self._count:
                self._container.mux(self._stream.encode())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def resize(pixels: Image, side: int) -> Image:
    return np.asarray(cv2.resize(pixels, (side, side), interpolation=cv2.INTER_AREA))


def to_jpeg(pixels: Image) -> bytes:
    bgr = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR)
    return cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY])[1].tobytes()


def fit_frame(
    pixels: Image, crop: tuple[int, int, int, int] | None = None, rotation: int = 0, mirror: bool = False
) -> Image:
    """A camera's picture as a policy sees it. `crop` is left, top, width, height; else the central square."""
    rows, columns = pixels.shape[:2]
    side = min(rows, columns)
    left, top, width, height = crop or ((columns - side) // 2, (rows - side) // 2, side, side)
    if min(left, top) < 0 or min(width, height) < 1 or left + width > columns or top + height > rows:
        raise Refusal(
            f"the crop {[left, top, width, height]} does not lie inside the {columns} x {rows} picture."
        )
    fitted = np.rot90(resize(pixels[top : top + height, left : left + width], FRAME_SIDE), -rotation // 90)
    return np.ascontiguousarray(fitted[:, ::-1] if mirror else fitted)


def read_frames(path: Path, side: int | None = None) -> Iterator[Image]:
    """Every frame in order, area-resized to `side` if that is given."""
    reformatter = VideoReformatter()
    try:
        with av.open(path) as container:
            container.streams.video[0].codec_context.thread_count = 1
            for frame in container.decode(video=0):
                pixels = reformatter.reformat(frame, format="rgb24", threads=1).to_ndarray()
                pixels = np.asarray(pixels, np.uint8)
                yield pixels if side is None else resize(pixels, side)
    except (av.FFmpegError, IndexError) as error:
        raise Refusal(f"cannot read the video {path}: {error}.") from error


def whole_frames(path: Path) -> tuple[int, int]:
    """How many frames of a recording were written whole, and the byte at which the last of them ends.

    FFmpeg rejects a whole file for one torn fragment header, so this walks the MP4 boxes itself.
    """
    count = whole_bytes = start = 0
    length = path.stat().st_size
    with path.open("rb") as file:
        while start + BOX.size <= length:
            size, kind = BOX.unpack(os.pread(file.fileno(), BOX.size, start))
            start += size
            if size < BOX.size or start > length:
                break
            if kind == b"mdat":
                count, whole_bytes = count + 1, start
    return count, whole_bytes
