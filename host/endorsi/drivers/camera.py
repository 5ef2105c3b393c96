"""A V4L2 camera, or a video file played in real time and looped."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av

from endorsi.drivers.v4l2 import LEAST_RATE_HZ, choose_mode
from endorsi.errors import Refusal
from endorsi.evidence.display import Display
from endorsi.evidence.video import RATE_HZ, Image, fit_frame
from endorsi.robot.rig_files import as_toml, capture_keys
from endorsi.robot.rig_tables import Capture
from endorsi.robot.rigs import Rig
from endorsi.runtime.frames import Frame, NewestFrame

FIRST_FRAME_S = 5.0

Captures = Iterator[tuple[Image, int]]  # with the capture time on the monotonic clock, in ns


def capture(device: Path, mode: Capture) -> Captures:
    options = {
        "input_format": mode.format,
        "video_size": f"{mode.width}x{mode.height}",
        "framerate": str(mode.rate_hz),
    }
    with av.open(str(device), format="v4l2", container_options=options) as container:
        stream, display = container.streams.video[0], Display()
        # Asked for a mode that it lacks, a device gives its nearest, and FFmpeg goes along with that.
        if stream.average_rate and stream.average_rate < LEAST_RATE_HZ:
            raise Refusal(
                f"it gives {float(stream.average_rate):g} frames a second, and {RATE_HZ} are needed. "
                "Mend [capture] in the rig file, or try a faster USB socket"
            )
        # Otherwise the missing part of a short JPEG is filled in, and looks like a picture.
        stream.codec_context.options = {"err_detect": "explode"}
        stream.codec_context.thread_count = 1
        for packet in container.demux(stream):
            for frame in _sound_frames(packet):
                if (frame.width, frame.height) != (mode.width, mode.height):
                    raise Refusal(
                        f"its pictures are {frame.width} x {frame.height}, but the rig was set up for "
                        f"{mode.width} x {mode.height}. Restore the video source's size, or mend [capture] "
                        "and `crop` in the rig file"
                    )
                # V4L2 stamps a frame on the monotonic clock, so one that waited in a buffer shows its age.
                yield display.show(frame), min(round(frame.time * 1e9), time.monotonic_ns())


def _sound_frames(packet: "av.Packet[av.VideoStream]") -> list[av.VideoFrame]:
    """A damaged buffer gives none. If no sound one follows, the watchdog stops the motors."""
    try:
        # FFmpeg empties a buffer that is flagged or short, and an empty packet would end the decoder.
        return packet.decode() if packet.size else []
    except av.FFmpegError:
        return []


def _mode_of(rig: Rig, device: Path) -> Capture:
    if rig.capture:
        return rig.capture
    mode = choose_mode(device)
    if rig.crop:
        raise Refusal(
            f"rig {rig.name} has a `crop`, but does not say of what size of picture. Add the table below to "
            f"its file, and check it with `endorsi rig preview`.\n\n{as_toml(capture_keys(mode))}"
        )
    return mode


def play(path: Path) -> Captures:
    """A video's frames, each when it is due, over and over."""
    start_s = time.monotonic()
    while True:
        due_s = first_s = None
        with av.open(path) as container:
            if not container.streams.video:
                raise Refusal("it holds no video")
            stream = container.streams.video[0]
            period_s = 1 / float(stream.guessed_rate or RATE_HZ)
            display = Display(stream.sample_aspect_ratio)
            for number, frame in enumerate(container.decode(video=0)):
                offset_s = number * period_s if frame.pts is None else frame.time
                first_s = offset_s if first_s is None else first_s
                due_s = start_s + offset_s - first_s
                time.sleep(max(due_s - time.monotonic(), 0))
                yield display.show(frame), round(due_s * 1e9)
        if due_s is None:
            raise Refusal("it holds no frames")
        start_s = max(due_s + period_s, time.monotonic() - period_s)


def check_sight(rig: Rig, physical: bool) -> None:
    if physical and rig.camera and not rig.has_live_camera:
        raise Refusal(
            f"rig {rig.name} would drive real motors from a video file, which cannot see the scope. "
            "Use a camera, or the pty of `endorsi board simulate`."
        )


@contextmanager
def open_camera(rig: Rig, folder: Path) -> Iterator[NewestFrame]:
    """The rig's camera, drained by a thread. A relative path to a video file starts from `folder`."""
    path = folder / rig.camera
    if not path.exists():
        raise Refusal(f"the camera {path} does not exist. Plug it in, or mend `camera` in rig {rig.name}.")
    with drain(capture(path, _mode_of(rig, path)) if rig.has_live_camera else play(path), rig) as camera:
        yield camera


@contextmanager
def drain(captures: Captures, rig: Rig) -> Iterator[NewestFrame]:
    """A camera that a thread feeds from `captures`, once it has its first frame."""
    newest, closing = NewestFrame(), threading.Event()

    def run() -> None:
        try:
            for pixels, captured_ns in captures:
                if closing.is_set():
                    return
                newest.publish(Frame(fit_frame(pixels, rig.crop, rig.rotation, rig.mirror), captured_ns))
            raise Refusal("it stopped sending frames")
        except Exception as error:
            newest.fail(f"the camera {rig.camera} failed: {getattr(error, 'strerror', None) or error}")

    # A daemon, because a read from a stalled device never returns.
    thread = threading.Thread(target=run, name="camera", daemon=True)
    thread.start()
    try:
        if newest.next_frame(0, FIRST_FRAME_S) is None:
            raise Refusal(f"the camera {rig.camera} gave no frame in {FIRST_FRAME_S:g} s. Check its cable.")
        yield newest
    finally:
        closing.set()
        thread.join(timeout=1)
