"""A trial's pictures for a page: its video at the measured times, and single frames."""

from collections.abc import Sequence
from fractions import Fraction
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np

from endorsi.evidence.recordings import Recording
from endorsi.evidence.video import RATE_HZ, to_jpeg

TIME_BASE = Fraction(1, 10_000)
LAST_FRAME_S = 0.05


def anonymous_video(recording: Recording) -> bytes:
    """An MP4 that a browser can seek in, with no name or date. Its packets are copies, so nothing is lost."""
    times_s = recording.frame_times_s
    stamps = np.round((np.append(times_s, times_s[-1] + LAST_FRAME_S) - times_s[0]) * TIME_BASE.denominator)
    # A container needs time stamps that strictly increase.
    order = np.arange(len(stamps))
    stamps = np.maximum.accumulate(stamps - order) + order
    with TemporaryDirectory() as folder:
        # `faststart` reopens the file by name, so it cannot be written to memory.
        path = Path(folder) / "video.mp4"
        with (
            av.open(recording.video) as source,
            av.open(path, "w", options={"movflags": "faststart"}) as copy,
        ):
            stream = copy.add_stream_from_template(source.streams.video[0])
            stream.time_base = TIME_BASE
            for start, end, packet in zip(stamps[:-1], stamps[1:], source.demux(video=0), strict=False):
                packet.stream, packet.time_base = stream, TIME_BASE
                packet.pts = packet.dts = int(start)
                packet.duration = int(end - start)
                copy.mux(packet)
        return path.read_bytes()


def jpegs_at(video: Path, numbers: Sequence[int], side_px: int) -> list[bytes]:
    """Seeks, so that a long trial costs no more than a short one."""
    pictures = []
    with av.open(video) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        assert stream.time_base
        for number in numbers:
            wanted = round(number / RATE_HZ / stream.time_base)
            container.seek(wanted, stream=stream)
            frame = next(frame for frame in container.decode(stream) if (frame.pts or 0) >= wanted)
            pixels = frame.reformat(side_px, side_px, "rgb24", interpolation="AREA").to_ndarray()
            pictures.append(to_jpeg(np.asarray(pixels, np.uint8)))
    return pictures
