"""What import and audit see in the frames."""

from dataclasses import replace

import cv2
import numpy as np
import pytest

from endorsi.data.directions import compare_axes
from endorsi.data.framing import Framing
from endorsi.data.looks import Watch
from endorsi.data.raw_episodes import RawEpisode
from endorsi.data.survey import survey
from endorsi.errors import Refusal
from endorsi.evidence.datasets import load_dataset
from endorsi.robot.rigs import make_rig, twin_rig
from tests.dataset_builders import steer, stored, texture, write_recording

COMMANDS, FRAMES = steer(120)
ROBOT = twin_rig().robot
ROLLING = make_rig("r", {"driver": "gym", "env": "x", "axes": ["insert", "bend_up", "roll"]}).robot


def watch(frames, commands=COMMANDS, robot=ROBOT, framing=Framing()):  # noqa: B008
    watching = Watch(commands, robot, len(frames))
    for step, frame in enumerate(frames):
        watching.see(step, framing.apply(frame))
    return watching.sight()


def surveyed(screens):
    def pictures(numbers):
        return (screens[number] for number in numbers)

    episode = RawEpisode("a", np.arange(len(screens)) / 20, pictures, COMMANDS[: len(screens)])
    return survey([episode], Framing(), may_crop=True)


def on_screen(frame, left, text_at):
    screen = np.zeros((96, 200, 3), np.uint8)
    screen[:, left : left + 96] = frame * cv2.circle(np.zeros_like(frame), (48, 48), 48, (1, 1, 1), -1)
    return cv2.putText(screen, "ID", text_at, cv2.FONT_HERSHEY_PLAIN, 0.6, (255, 255, 255))


def test_an_off_centre_scope_is_found_and_a_name_in_its_corner_is_blanked():
    screens = [on_screen(frame, 100, (101, 7)) for frame in FRAMES]
    framing, (notice,) = surveyed(screens)
    assert framing.found.crop == pytest.approx((100, 0, 96, 96), abs=3)
    assert "burned-in text" in notice
    frame = framing.apply(screens[0])
    assert (frame[:30, :50].max(), frame[100:300, 100:300, 0].min() > 40) == (0, True)


def test_a_picture_that_fills_the_middle_keeps_the_central_square():
    tiny = [frame[:2, :2] for frame in FRAMES]
    for screens in (FRAMES, tiny, [on_screen(frame, 52, (0, 9)) for frame in FRAMES]):
        assert surveyed(screens) == (Framing(), [])


def test_two_cameras_side_by_side_are_refused_with_a_crop_for_each():
    screens = [np.hstack([frame, np.roll(texture(96, 5), step, axis=0)]) for step, frame in enumerate(FRAMES)]
    with pytest.raises(Refusal, match=r"2 pictures side by side.*--crop 0,.*--crop 9\d,"):
        surveyed(screens)


def test_woven_fields_with_no_mark_are_pointed_out():
    odd = np.arange(96)[:, None, None] % 2
    assert "interlaced" in surveyed([np.where(odd, a, np.roll(a, 4, axis=1)) for a in FRAMES[:8]])[1][0]


def test_a_frozen_feed_is_found_through_noise_but_a_scope_at_rest_is_not():
    noise = np.random.default_rng(0).integers(0, 6, (30, 96, 96, 3), np.uint8)
    frames = [*FRAMES[:5], *(FRAMES[5] // 2 + grain for grain in noise), *FRAMES[35:40]]
    looks = watch(frames).looks
    assert (looks.frozen_at_s, looks.frozen_s) == (0.25, 1.45)
    assert not watch(frames, COMMANDS * 0).looks.findings


def test_text_that_never_changes_and_exchanged_colours_are_found():
    marked = [cv2.putText(frame.copy(), "NAME", (5, 30), 0, 0.8, (255, 255, 255), 3) for frame in FRAMES[:40]]
    assert "burned-in text" in "".join(watch(marked).looks.findings)
    assert "--bgr" in "".join(watch(FRAMES[:2], framing=Framing(bgr=True)).looks.findings)


@pytest.mark.parametrize("robot", [ROBOT, ROLLING])
def test_a_reversed_swapped_or_delayed_axis_is_named(robot):
    sight = watch(steer(120, roll=robot is ROLLING)[1], robot=robot)

    def verdicts(travel):
        return [(own.verdict, own.delay_s) for own in compare_axes([replace(sight, travel=travel)], robot)]

    travel, agrees = sight.travel * 10, ("agrees", 0)
    assert (verdicts(travel), sight.looks.findings) == ([agrees] * 3, {})
    assert verdicts(travel * (-1, 1, -1)) == [("reversed", 0), agrees, ("reversed", 0)]
    assert verdicts(travel[:, [0, 2, 1]]) == [agrees, ("swapped", 0), ("swapped", 0)]
    assert verdicts(np.pad(travel[12:], ((0, 12), (0, 0)), "edge")) == [("delayed", 0.6)] * 3
    assert verdicts(travel[::-1] * (0, 1, 0)) == [("unknown", None)] * 3


@pytest.mark.parametrize("framing", [Framing(rotation=90), Framing(rotation=270, mirror=True)])
def test_commands_that_turn_with_the_picture_still_agree_with_it(framing):
    sight = watch(FRAMES[:60], COMMANDS[:60] @ framing.turn_axes(ROBOT), framing=framing)
    assert {response.verdict for response in compare_axes([sight], ROBOT)} == {"agrees"}


def test_a_mirror_that_would_reverse_an_axis_is_refused_until_the_actions_turn_too(
    endorsi, workspace, folder, run
):
    write_recording(folder, "a", FRAMES[:44], COMMANDS[:44])
    assert "m4 is reversed" in run("--mirror").err
    assert run("--mirror", "--turn-actions", "--json").json["findings"] == []
    assert stored(workspace)[0][0]["action"] == pytest.approx(COMMANDS[:44] * (1, 1, -1))
    run("--actions", "m1,-m3,m4", name="wrong")
    result = endorsi("data", "audit", "wrong", "--json").json
    assert [response["verdict"] for response in result["responses"]] == ["agrees", "reversed", "agrees"]
    assert result["findings"][0].startswith("m3 is reversed")
    first = load_dataset(workspace, "wrong").split("train").frames(160)[0]
    assert np.abs(cv2.imread(result["contact_sheet"])[20:180, :160, ::-1] - first.astype(int)).mean() < 4
