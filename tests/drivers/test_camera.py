import itertools
import wave

import numpy as np
import pytest
from msgspec.structs import replace

from endorsi.drivers import camera
from endorsi.errors import Refusal
from endorsi.robot.rigs import twin_rig
from endorsi.runtime.frames import Frame, NewestFrame
from tests.builders import picture, wait_for, write_video

RIG = replace(twin_rig(), name="bench", camera="clip.mp4")


def test_a_video_plays_at_its_own_rate_and_loops(tmp_path, monkeypatch):
    class VirtualTime:
        now_s = 100.0

        def monotonic(self):
            return self.now_s

        def sleep(self, seconds):
            self.now_s += seconds

    monkeypatch.setattr(camera, "time", clock := VirtualTime())
    played = list(itertools.islice(camera.play(write_video(tmp_path / "clip.mp4", 5)), 12))
    np.testing.assert_allclose([ns / 1e9 for _, ns in played], 100 + np.arange(12) / 20, atol=1e-6, rtol=0)
    assert [round(frame[200, 200, 1] / 10) for frame, _ in played] == [*range(5)] * 2 + [0, 1]
    assert clock.now_s == pytest.approx(100.55)


def test_red_arrives_in_the_first_channel(tmp_path):
    write_video(tmp_path / "clip.mp4", 2)
    with camera.open_camera(RIG, tmp_path) as opened:
        red, green, blue = opened.next_frame(0, 60).pixels[10, 200]
    assert red > 200
    assert max(green, blue) < 50


def test_a_slow_reader_gets_the_newest_frame_and_never_the_same_one_twice():
    newest = NewestFrame()
    for index in range(1, 6):
        newest.publish(Frame(picture(index), index))
    assert newest.next_frame(0, 0).captured_ns == 5
    assert newest.next_frame(5, 0) is None


def test_an_unplugged_camera_is_reported_to_its_reader():
    unplugged = []

    def captures():
        yield picture(0), 1
        wait_for(lambda: unplugged)
        raise OSError("No such device")

    with camera.drain(captures(), RIG) as opened:
        unplugged.append(True)
        with pytest.raises(Refusal, match="No such device"):
            opened.next_frame(1, 60)


def test_a_file_with_only_sound_is_refused(tmp_path):
    with wave.open(str(tmp_path / "clip.mp4"), "wb") as sound:
        sound.setparams((1, 2, 8000, 0, "NONE", ""))
        sound.writeframes(bytes(1600))
    with pytest.raises(Refusal, match="holds no video"), camera.open_camera(RIG, tmp_path):
        pass


@pytest.mark.parametrize(
    ("content", "changes", "cause"),
    [(b"text", {}, "Invalid data"), (None, {"crop": (300, 0, 200, 200)}, "crop")],
)
def test_a_camera_that_cannot_work_is_refused_on_opening(tmp_path, content, changes, cause):
    path = write_video(tmp_path / "clip.mp4", 2)
    if content:
        path.write_bytes(content)
    with pytest.raises(Refusal, match=cause), camera.open_camera(replace(RIG, **changes), tmp_path):
        pass
