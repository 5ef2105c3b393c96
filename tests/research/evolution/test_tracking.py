import cv2
import numpy as np
import pytest

from endorsi.errors import Refusal
from endorsi.research.evolution.hindsight.tracking import track
from tests.dataset_builders import write_video

SIDE = 128


def plate(*discs):
    """A vignetted surface with dark discs (x, y, radius), in half widths from the middle."""
    down, across = (np.indices((4 * SIDE,) * 2) + 0.5) / (2 * SIDE) - 1
    grey = 230 - 70 * (across**2 + down**2)
    for x, y, radius in discs:
        grey[np.hypot(across - x, down - y) < radius] = 45
    return cv2.resize(grey.astype(np.uint8), (SIDE, SIDE), interpolation=cv2.INTER_AREA)[..., None].repeat(
        3, 2
    )


def tissue(step_px, count):
    """A texture that slides left by `step_px` a frame."""
    noise = cv2.GaussianBlur(np.random.default_rng(0).normal(size=(SIDE, 4 * SIDE)), (0, 0), 1.5)
    sheet = (130 + 15 * noise / noise.std()).astype(np.uint8)[..., None].repeat(3, 2)
    return [np.ascontiguousarray(sheet[:, n * step_px :][:, :SIDE]) for n in range(count)]


def test_the_edge_is_held_to_a_pixel_as_the_opening_outgrows_the_frame():
    discs = [(0.02 * n, -0.01 * n, 0.1 * 1.09**n) for n in range(26)]
    found = track([plate(disc) for disc in discs])
    assert found.is_edge
    assert found.held.all()
    assert np.isnan(found.points[-1]).any()
    for points, (x, y, radius) in zip(found.points, discs, strict=True):
        errors_px = np.abs(np.abs(points - complex(x, y)) - radius) * SIDE / 2
        assert np.nanmean(errors_px) < 0.4
        assert np.nanmax(errors_px) < 2


def test_an_opening_that_is_covered_is_lost_and_then_found_again():
    frames = [plate((0.2, 0, 0.15)), plate(), plate(), plate((-0.4, 0.3, 0.15))]
    assert track(frames).held.tolist() == [True, False, False, True]


def test_a_click_chooses_between_two_dark_patches_in_earlier_frames_too():
    frames = [plate((-0.5, 0, 0.2), (0.4 + 0.02 * n, 0.2, 0.1)) for n in range(5)]
    assert track(frames).points.mean().real == pytest.approx(-0.5, abs=0.02)
    clicked = track(frames, (3, 0.74, 0.59)).points.mean(axis=1)
    np.testing.assert_allclose(clicked, 0.4 + 0.02 * np.arange(5) + 0.2j, atol=0.02)


def test_a_clicked_point_on_texture_is_held_until_it_leaves_the_frame():
    found = track(tissue(3, 40), (0, 0.7, 0.5))
    held = found.held.sum()
    assert not found.is_edge
    assert 22 <= held <= 30
    assert found.held[:held].all()
    np.testing.assert_allclose(found.points[:held, 0], 0.4 - np.arange(held) * 3 * 2 / SIDE, atol=0.02)


def test_a_point_is_reported_lost_when_something_hides_it_or_there_is_nothing_to_hold():
    frames = tissue(1, 8)
    frames[5:] = [np.ascontiguousarray(frame[::-1, ::-1]) for frame in frames[5:]]
    assert track(frames, (0, 0.6, 0.3)).held.tolist() == [True] * 5 + [False] * 3
    assert not track([np.full((SIDE, SIDE, 3), 90, np.uint8)] * 3, (0, 0.5, 0.5)).held.any()
    with pytest.raises(Refusal, match="last frame is 7"):
        track(frames, (8, 0.5, 0.5))


def test_track_reports_the_gaps_of_any_video_and_draws_it(endorsi, tmp_path):
    write_video(tmp_path / "clip.mp4", [plate((0, 0, 0.2))] * 3 + [plate()] * 2)
    result = endorsi("track", tmp_path / "clip.mp4", "--picture", tmp_path / "track.png", "--json").json
    assert result == {"frames": 5, "held": 3, "follows": "edge", "lost": [[3, 4]]}
    assert cv2.imread(str(tmp_path / "track.png")) is not None
    (tmp_path / "text.mp4").write_text("not a video")
    assert "cannot read the video" in endorsi("track", tmp_path / "text.mp4").err
    assert ".png" in endorsi("track", tmp_path / "clip.mp4", "--picture", tmp_path / "clip.mp4").err
    assert "Add --click" in endorsi("track", tmp_path / "clip.mp4", "--frame", 2).err
