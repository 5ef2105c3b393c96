import json
import os
import shutil
import struct

import cv2
import numpy as np
import pytest

from endorsi.data import image_folders, media
from endorsi.errors import Refusal
from endorsi.evidence.datasets import load_dataset
from tests.builders import add_rig
from tests.dataset_builders import number_of, numbered, stored, write_episode, write_recording, write_video


def ticks(count, rate):
    return [round(step / rate, 6) for step in range(count)]


def test_a_time_per_frame_overrides_the_rate_that_the_video_claims(workspace, folder, run):
    write_episode(folder, "a", ticks(6, 10), rate=30)
    assert run("--json").json["frames"] == 11
    ((steps, shown),) = stored(workspace)
    assert shown == steps["action"][:, 0].tolist() == [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5]
    assert steps["time_s"] == pytest.approx(np.array(shown) / 10)
    assert load_dataset(workspace, "demos").manifest.episodes[0].source_rate_hz == 10


def test_jitter_neither_drops_a_frame_nor_parts_it_from_its_row(workspace, folder, run):
    times = [100, 100.061, 100.092, 100.158, 100.189]
    write_episode(folder, "a", times)
    run()
    ((steps, shown),) = stored(workspace)
    assert shown == steps["action"][:, 0].tolist() == [0, 1, 2, 3, 4]
    assert steps["time_s"] == pytest.approx(np.array(times) - 100)


@pytest.mark.parametrize("origin", [0, 1_800_000_000])
def test_a_faster_log_gives_each_step_the_command_in_force(workspace, folder, run, origin):
    write_episode(folder, "a", [origin + time for time in ticks(50, 100)], frames=15, rate=30)
    run()
    ((steps, shown),) = stored(workspace)
    assert shown == [0, 1, 3, 4, 6, 7, 9, 10, 12, 13]
    assert steps["action"][:, 0].tolist() == list(range(0, 50, 5))


def test_a_log_that_starts_within_the_video_keeps_its_offset(workspace, folder, run):
    write_episode(folder, "a", [0.2 + time for time in ticks(6, 20)], frames=10)
    run()
    ((steps, shown),) = stored(workspace)
    assert (shown, steps["action"][:, 0].tolist()) == ([4, 5, 6, 7, 8, 9], [0, 1, 2, 3, 4, 5])


SAVED = {
    "spreadsheet": "\ufeffRun 7\r\n\r\nTimestamp;M1;M3;M4\r\n"
    "0;0;0;-1,25\r\n;;;\r\n0,1;1;0,5;-1,25\r\n0,2;2;1;-1,25\r\n",
    "row of units": "timestamp,m1,m3,m4\n[ms],mm/s,1/s,-\n0,0,0,-1.25\n100,1,0.5,-1.25\n200,2,1,-1.25\n",
    "two clocks": "elapsed,time,m1,m3,m4\n0,0,0,0,-1.25\n0,0.1,1,0.5,-1.25\n0,0.2,2,1,-1.25\n",
    "milliseconds": ["timestamp", 5000, 5100, 5200],
    "unix seconds": ["timestamp", 1800000000.1, 1800000000.2, 1800000000.3],
    "unix nanoseconds": ["Time", *(1_800_000_000_000_000_000 + step * 10**8 for step in range(3))],
    "named unit": ["time_ms", 0, 100, 200],
    "iso": ["timestamp", "2026-01-31T23:59:59.9Z", "2026-02-01T00:00:00Z", "2026-02-01 01:00:00.1+01:00"],
    "elapsed": ["Elapsed (ms)", 0, 100, 200],
    "hour of one digit": ["Time stamp", "9:59:59.950", "10:00:00.050", "10:00:00.150"],
    "minutes and seconds over the hour": ["t", "59:59.9", "00:00.0", "00:00.1"],
    "midnight": ["t", "11:59:59.9 PM", "12:00:00.0 AM", "12:00:00.1 AM"],
    "ts": ["ts", 1700000000.0, 1700000000.1, 1700000000.2],
    "rostopic": "%time,field.m1,field.m3,field.m4\n0,0,0,-1.25\n100000000,1,0.5,-1.25\n200000000,2,1,-1.25\n",
    "seconds and nanoseconds": "stamp.sec,stamp.nanosec,m1,m3,m4\n"
    "7,900000000,0,0,-1.25\n8,0,1,0.5,-1.25\n8,100000000,2,1,-1.25\n",
    "merged topics": "__time,m1,m3,m4,force\n0,0,0,-1.25,\n0.04,,,,1\n0.1,1,0.5,-1.25,\n0.2,2,1,-1.25,\n",
    "roles": "# t,insert,bend_up,bend_left\n0,0,0,-1.25\n0.1,1,0.5,-1.25\n0.2,2,1,-1.25\n",
    "time of day": ["t", "14:05:09.950", "14:05:10.050", "14:05:10.150"],
}


@pytest.mark.parametrize("form", SAVED)
def test_a_log_gives_the_same_episode_however_it_was_saved(workspace, folder, run, form):
    log, saved = write_episode(folder, "a", ticks(3, 10)), SAVED[form]
    run(name="clean")
    if isinstance(saved, list):
        lines = zip(saved, log.read_text().splitlines(), strict=True)
        saved = "\n".join(f"{time},{line.partition(',')[2]}" for time, line in lines)
    log.unlink()
    log.with_name("A.CSV").write_text(saved)
    assert run().code == 0
    assert (
        load_dataset(workspace, "demos").manifest.episodes
        == load_dataset(workspace, "clean").manifest.episodes
    )


def test_images_are_taken_in_counting_order_in_rgb_with_named_columns(workspace, folder, run):
    (folder / "a").mkdir(parents=True)
    for number in (8, 9, 10):
        cv2.imwrite(str(folder / "a" / f"frame{number}.png"), numbered(number)[..., ::-1])
    (folder / "a" / "._frame8.png").write_text("left by macOS")
    (folder / "a.csv").write_text("yaw,pitch,feed\n" + "3,2,1\n" * 3)
    assert "--actions" in run().err
    assert "--rate" in run("--actions", "feed,pitch,yaw").err
    run("--actions", "Feed, pitch, yaw", "--rate", 20)
    ((steps, shown),) = stored(workspace)
    assert (shown, steps["action"][0].tolist()) == ([8, 9, 10], [1, 2, 3])
    assert load_dataset(workspace, "demos").split("train").frames(8)[0][7, 4] == pytest.approx(
        [200, 0, 0], abs=6
    )


@pytest.mark.parametrize("suffix", ["mov", "mkv", "avi", "ts"])
def test_other_containers_keep_their_frames_in_order(workspace, folder, run, suffix):
    write_episode(folder, "10:30", ticks(12, 20)).with_suffix(".mp4").unlink()
    write_video(folder / f"10:30.{suffix}", map(numbered, range(12)))
    run()
    assert stored(workspace)[0][1] == list(range(12))


def test_a_video_with_a_rotation_tag_is_taken_as_a_player_shows_it(workspace, folder, run):
    path = write_episode(folder, "a", ticks(2, 20)).with_suffix(".mp4")
    write_video(
        path,
        [np.rot90(numbered(number)).copy() for number in (5, 6)],
        prepare=lambda s: s.set_display_rotation(-90),
    )
    run()
    assert stored(workspace)[0][1] == [5, 6]
    assert number_of(cv2.VideoCapture(path).read()[1][:, 8:56]) == 5


def test_a_crop_chooses_the_picture(workspace, folder, run):
    write_episode(folder, "a", ticks(2, 20))
    assert "a.mp4: the crop [60, 0, 16, 16] does not lie inside" in run("--crop", "60,0,16,16").err
    run("--crop", "0,30,16,16")
    assert load_dataset(workspace, "demos").split("train").frames(8)[0][..., 0].min() > 180


def spoil_video(folder):
    content = bytearray((folder / "b.mp4").read_bytes())
    start = content.index(b"mdat") + 4
    content[start : start + 900] = bytes(900)
    (folder / "b.mp4").write_bytes(content)


def rename_codec(folder):
    content = (folder / "b.mp4").read_bytes()
    (folder / "b.mp4").write_bytes(content.replace(b"avc1", b"zzz1").replace(b"avcC", b"zzzC"))


FAULTS = {
    "frame counter": (lambda f: write_episode(f, "b", range(4)), "ambiguous"),
    "time runs back": (lambda f: write_episode(f, "b", [0, 0.1, 0.05]), "row 4, column timestamp"),
    "whole seconds": (lambda f: write_episode(f, "b", [7, 7, 7, 8]), "all their decimals"),
    "local dates": (lambda f: write_episode(f, "b", ["01/02/2026 10:00:00"]), "is not a time like"),
    "clock jump": (
        lambda f: write_episode(f, "b", [0, 0.05, 0.1, 500]),
        "no frame for 499.9 s after frame 3",
    ),
    "short log": (lambda f: write_episode(f, "b", ticks(5, 20), frames=40), "alignment is ambiguous"),
    "wrong rate, one row lost": (
        lambda f: write_episode(f, "b", ticks(19, 20), 20, 30),
        "alignment is ambiguous",
    ),
    "unclear time column": (lambda f: (f / "b.csv").write_text("cam_time,m1,m3,m4\n0,0,0,0"), "with --time"),
    "a board's clock": (
        lambda f: (f / "b.csv").write_text("millis,m1,m3,m4\n" + "0,0,0,0\n" * 4),
        "'millis'",
    ),
    "a clock by another name": (
        lambda f: (f / "b.csv").write_text(
            "zeit,m1,m3,m4\n" + "".join(f"{n / 10},0,0,0\n" for n in range(4))
        ),
        "may be in 'zeit'",
    ),
    "times rounded by a spreadsheet": (
        lambda f: write_episode(f, "b", [f"05:0{n // 2 / 10}" for n in range(1, 9)]),
        "all their decimals",
    ),
    "a log as long as its video that starts later": (
        lambda f: write_episode(f, "b", [0.4 + time for time in ticks(50, 50)], frames=20),
        "--offset 0.4 if",
    ),
    "one command missing": (
        lambda f: (f / "b.csv").write_text("t,m1,m3,m4\n0,1,1,1\n0.05,1,,1\n0.1,1,1,1\n0.15,1,1,1"),
        "row 3, column m3",
    ),
    "several episodes": (
        lambda f: (f / "b.csv").write_text("episode,m1,m3,m4\n" + "0,0,0,0\n1,0,0,0\n" * 2),
        "several episodes",
    ),
    "unknown kind of video": (lambda f: (f / "b.mp4").rename(f / "b.seq"), "convert them: b.seq"),
    "pointer": (lambda f: (f / "b.mp4").write_text("version https://git-lfs.github.com"), "git lfs pull"),
    "no log": (lambda f: (f / "b.csv").unlink(), "b.mp4, but no log"),
    "no video": (lambda f: (f / "b.mp4").unlink(), "b.csv, but no video"),
    "two videos": (lambda f: shutil.copy(f / "b.mp4", f / "b.mov"), "b.mov, b.mp4, b.csv"),
    "not a video": (lambda f: (f / "b.mp4").write_text("no"), "cannot read the video"),
    "unknown codec": (rename_codec, "b.mp4 has a codec"),
    "damaged frames": (spoil_video, "b.mp4"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_failed_import_names_its_cause_and_leaves_nothing(workspace, folder, run, fault):
    spoil, message = FAULTS[fault]
    for name in "ab":
        write_episode(folder, name, ticks(4, 20))
    spoil(folder)
    result = run()
    assert (result.code, message in result.err) == (1, True), result.err
    assert (list(workspace.datasets.iterdir()), workspace.ledger.events()) == ([], [])


def test_options_settle_what_was_ambiguous(folder, run):
    write_episode(folder, "a", range(3))
    assert run("--time-unit", "s", "--json").json["frames"] == 41
    write_episode(folder, "a", ticks(5, 20), frames=40)
    assert run("--trim", "--json", name="trimmed").json["frames"] == 6


def test_limits_are_refused_before_any_decoding(folder, run, monkeypatch):
    monkeypatch.setattr(media.Video, "pictures", None)
    write_episode(folder, "a", [8 * step for step in range(452)])
    assert "an episode may last 3600 s" in run("--time-unit", "s").err
    write_video(folder / "a.mp4", [np.zeros((16, 4098, 3), np.uint8)])
    assert "a side may have 4096" in run().err
    monkeypatch.setattr(media, "MAX_VIDEO_BYTES", 10)
    assert "the limit is" in run().err


def test_a_row_of_units_states_the_times_unit_and_hides_no_broken_row(folder, run):
    log = write_episode(folder, "a", [0, 1, 2])
    header, *rows = log.read_text().splitlines()
    for first in ("0,,,", "0,NaN,NaN,NaN"):
        log.write_text("\n".join([header, first, *rows]))
        assert "row 2, column m1" in run().err
    log.write_text("\n".join([header, "s,-,-,-", *rows]))
    assert run("--json").json["frames"] == 41


def test_images_past_a_limit_are_refused_before_any_episode_is_converted(folder, run, monkeypatch):
    monkeypatch.setattr("endorsi.data.importing.watch_all", None)
    write_episode(folder, "a", ticks(2, 20)).with_suffix(".mp4").unlink()
    (folder / "a").mkdir()
    cv2.imwrite(str(folder / "a/1.png"), np.zeros((16, 4098, 3), np.uint8))
    (folder / "a/2.png").write_bytes(bytes(5000))
    assert "a side may have 4096" in run().err
    monkeypatch.setattr(image_folders, "MAX_IMAGE_BYTES", 4999)
    assert "2.png holds" in run().err


@pytest.mark.parametrize(("suffix", "form", "offset"), [(".png", ">II", 16), (".bmp", "<II", 18)])
def test_an_image_of_over_a_gigapixel_is_refused_by_its_header(suffix, form, offset):
    content = bytearray(cv2.imencode(suffix, numbered(1))[1])
    struct.pack_into(form, content, offset, 40_000, 40_000)
    with pytest.raises(Refusal, match="a side may have 4096"):
        media.decode_image(bytes(content), "image")


def test_a_folder_one_level_too_high_names_those_below_it(folder, run):
    folder.mkdir()
    write_episode(folder / "tracking", "a", ticks(2, 20))
    assert "these hold recordings: tracking." in run().err


def test_a_rig_gives_its_framing_and_platform(endorsi, workspace, folder, run):
    write_episode(folder, "a", ticks(2, 20))
    add_rig(
        workspace,
        "/dev/null",
        "clip.mp4",
        platform="er1",
        extra="crop = [0, 8, 32, 32]\nrotation = 90\nmirror = true",
    )
    run("--rig", "bench")
    run("--crop", "0,8,32,32", "--rotation", 90, "--mirror", "--platform", "er1", name="typed")
    first, second = (load_dataset(workspace, name).manifest for name in ("demos", "typed"))
    assert (first.episodes, first.platform) == (second.episodes, "er1")
    assert "--rig" in run("--rig", "bench", "--mirror", name="both").err


def test_datasets_are_listed_without_a_reading_of_their_test_split(endorsi, workspace, folder, run):
    assert endorsi("data", "list", "--json").json == []
    write_episode(folder, "a", ticks(2, 20))
    run("--task", "tracking")
    (row,) = endorsi("data", "list", "--json").json
    assert (row["name"], row["task"], row["episodes"], row["frames"]) == ("demos", "tracking", 1, 2)
    assert not workspace.ledger.events("test-read")


@pytest.mark.parametrize(("origin", "words"), [(0, []), (1_800_000_000, ["--offset", 0.4])])
def test_a_log_that_starts_late_and_outlasts_its_video_is_not_shifted(workspace, folder, run, origin, words):
    rows = range(20, 55)
    write_episode(
        folder, "a", [origin + row / 50 for row in rows], 20, commands=[(row * 2 // 5, 0, 0) for row in rows]
    )
    run(*words)
    ((steps, shown),) = stored(workspace)
    assert shown == list(range(8, 20))
    assert steps["action"][::2, 0].tolist() == shown[::2]


def test_a_second_time_column_is_in_the_unit_that_it_names(workspace, folder, run):
    log = write_episode(folder, "a", ticks(3, 10))
    log.write_text("sec,usec,m1,m3,m4\n7,900000,0,0,0\n8,0,1,0,0\n8,100000,2,0,0\n")
    run("--time", "sec,usec")
    assert stored(workspace)[0][0]["time_s"] == pytest.approx([0, 0, 0.1, 0.1, 0.2])


def test_a_row_for_each_frame_that_starts_late_is_pointed_out_and_can_be_moved(workspace, folder, run):
    write_episode(folder, "a", [0.2 + time for time in ticks(12, 20)])
    assert "if the log really began late" in run(name="paired").out
    run("--offset", 0.2)
    ((steps, shown),) = stored(workspace)
    assert (shown, steps["action"][:, 0].tolist()) == (list(range(4, 12)), list(range(8)))


def test_a_log_on_another_clock_is_set_at_the_first_frame_and_says_so(folder, run):
    write_episode(folder, "a", [1_800_000_000 + time for time in ticks(10, 50)], frames=4)
    assert "its first row was set at the first frame" in run().out


JSON_LOGS = {
    "a.jsonl": "\n".join(json.dumps({"t": n / 10, "cmd": {"v": [n, n / 2, -1.25]}}) for n in range(3)),
    "a.json": json.dumps({"by": "x", "steps": [{"t": n / 10, "cmd": [n, n / 2, -1.25]} for n in range(3)]}),
    "A.json": json.dumps({"time_ms": [0, 100, 200], "cmd": [[n, n / 2, -1.25] for n in range(3)]}),
    "a.tsv": "t\tcmd\n" + "".join(f"{n / 10}\t[{n}, {n / 2}, -1.25]\n" for n in range(3)),
}


@pytest.mark.parametrize("name", JSON_LOGS)
def test_nested_logs_list_their_columns_and_give_the_same_episode(workspace, folder, run, name):
    log = write_episode(folder, "a", ticks(3, 10))
    (folder / "a.json").write_text('{"settings": "beside a spreadsheet, this is not a log"}')
    run(name="clean")
    for file in (log, folder / "a.json"):
        file.unlink()
    (folder / name).write_text(JSON_LOGS[name])
    assert "{0, 1, 2}" in run().err
    run("--actions", "cmd")
    first, second = (load_dataset(workspace, name).manifest.episodes for name in ("demos", "clean"))
    assert first == second


def test_axes_on_topics_of_their_own_are_held_between_their_rows(workspace, folder, run):
    log = write_episode(folder, "a", ticks(3, 20))
    log.write_text("t,m1,m3,m4\n0,1,,\n0.0001,,2,\n0.0002,,,3\n0.04,,5,\n0.08,4,,\n0.12,,,6\n")
    run()
    assert stored(workspace)[0][0]["action"].tolist() == [[1, 2, 3], [1, 5, 3], [4, 5, 3]]


def test_columns_are_negated_and_scaled_and_a_speed_is_pointed_out(workspace, folder, run):
    write_recording(folder, "a", map(numbered, range(2)), [[1.7, 2]] * 2, "t,feed (mm/s),pitch")
    assert "write 1.176*feed" in run("--actions", "feed,pitch,0*pitch", name="units").out
    run("--actions", "2*feed,-pitch,0*pitch")
    assert stored(workspace)[0][0]["action"][0] == pytest.approx([3.4, -2, 0])


def test_er2_is_assumed_aloud_and_never_beside_another_robot(workspace, folder, run):
    write_episode(folder, "a", ticks(2, 20))
    add_rig(workspace, "/dev/null", "clip.mp4")
    assert "ER2's were assumed" in run().out
    add_rig(workspace, "/dev/null", "clip.mp4", "fast", platform="er1")
    assert "rig fast is no ER2" in run(name="other").err
    assert "were assumed" not in run("--platform", "er2", name="other").out


def test_names_that_are_not_utf_8_are_stored_with_escapes(endorsi, workspace, folder, run):
    log, name = write_episode(folder, "a", ticks(2, 20)), os.fsdecode(b"\xb7\xce")
    write_episode(folder / f"{name}-old", "b", ticks(2, 20))
    for path in (log, log.with_suffix(".mp4")):
        path.rename(path.with_stem(name))
    assert r"were not read: \xb7\xce-old" in run().out
    assert load_dataset(workspace, "demos").manifest.episodes[0].source == r"\xb7\xce.mp4"
    (trial,) = endorsi("trials", "import", folder, "--outcome", "S", "--json").json["trials"]
    assert trial["source"] == r"\xb7\xce.mp4"
