import msgspec
import numpy as np
import pytest

from endorsi.errors import Refusal
from endorsi.evidence.video import fit_frame
from endorsi.robot.rig_files import update_rig
from endorsi.robot.rigs import Rig, load_rig, make_rig, twin_rig
from tests.builders import add_rig


def test_a_platform_brings_its_defaults(workspace):
    rig = add_rig(workspace, "port", "camera", platform="ER1", extra="[limits]\nmax_insertion = 20")
    assert (rig.limits.max_insertion, rig.limits.max_bending, rig.geometry.bend_deg_s) == (20, 15, 3)


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        ("rotaton = 90", "unknown field `rotaton`"),
        ("[limits]\nmax_insertion = 43", r"<= 42.*max_insertion"),
        ("[limits]\nmax_bending = nan", "max_bending"),
        ("[travel]\nbend_deg = inf", "bend_deg"),
        ("[geometry]\nfeed_mm_s = 1e-9", "feed_mm_s"),
        ("signs = [1, 1, 0, 1]", "signs"),
        ("signs = [1, 1, 1]", "`signs` needs 4"),
        ('axes = ["insert", "insert"]', "each role once"),
        ('axes = ["insert", "roll"]\nswap_bending = true', "needs both"),
        ('env = "lab:Scope-v0"', "`env` is for the driver `gym`"),
        ('driver = "python"', "needs `class`"),
        ("declared_physical = false", "unknown field"),
        ("[sensors.force]\nmin = 2\nmax = 1", "less than"),
        ("[limits]\ninsertion_rise = 0.004", "insertion_rise.* rounds to 0"),
        ("limits = 3", "limits"),
        ("crop = ?", "line 4"),
    ],
)
def test_a_mistake_in_a_rig_file_is_named(workspace, extra, cause):
    with pytest.raises(Refusal, match=cause):
        add_rig(workspace, "port", "camera", extra=extra)


ROLLING = {
    "driver": "gym",
    "env": "lab:Scope-v0",
    "axes": ["insert", "roll"],
    "geometry": {"roll_deg_s": 0.5},
    "travel": {"roll_deg": 360},
    "sensors": {"tracker": {"size": 3}, "force": {"unit": "N", "limit": 1}},
}


def test_the_robot_follows_the_axes_and_sensors_of_the_file():
    robot = make_rig("rolling", ROLLING).robot
    assert (robot.names, robot.rates.tolist(), robot.axis("roll").travel) == (
        ("insert", "roll"),
        [0.85, 0.5],
        360,
    )
    assert [(sensor.name, sensor.size) for sensor in robot.sensors] == [("force", 1), ("tracker", 3)]
    assert twin_rig().robot.names == ("m1", "m3", "m4")


def test_a_digest_covers_a_new_key_only_once_it_is_set():
    rig = make_rig("rolling", ROLLING)
    assert msgspec.json.decode(msgspec.json.encode(rig), type=Rig).digest == rig.digest
    assert make_rig("rolling", ROLLING | {"limits": {"max_roll": 120}}).digest == rig.digest
    assert make_rig("rolling", ROLLING | {"limits": {"max_roll": 119}}).digest != rig.digest
    assert make_rig("rolling", ROLLING | {"sensors": {}}).digest != rig.digest


def test_comments_and_a_windows_editor_leave_the_digest_alone(workspace):
    digest = add_rig(workspace, "port", "camera").digest
    path = workspace.rigs / "bench.toml"
    path.write_bytes(("# cart 2\n" + path.read_text()).replace("\n", "\r\n").encode("utf-8-sig"))
    assert load_rig(workspace, "bench").digest == digest


def test_a_calibration_is_written_into_a_file_that_ends_without_a_newline(workspace):
    last_lines = "travel.bend_deg = 40  # tight\nsensors.force.limit = 2"
    add_rig(workspace, "port", "camera", extra=last_lines)
    update_rig(workspace, "bench", {"signs": (1, -1, 1, 1), "geometry.delay_ms": 90})
    rig = load_rig(workspace, "bench")
    assert (rig.signs, rig.geometry.delay_ms, rig.sensors["force"].limit) == ((1, -1, 1, 1), 90, 2)
    assert last_lines in (workspace.rigs / "bench.toml").read_text()


def test_a_name_cannot_leave_the_rigs_folder(workspace):
    with pytest.raises(Refusal, match="cannot name a rig"):
        load_rig(workspace, "../endorsi")


@pytest.mark.parametrize(
    ("rotation", "mirror", "corner"),
    [
        (0, False, (0, 0)),
        (90, False, (0, -1)),
        (180, False, (-1, -1)),
        (270, False, (-1, 0)),
        (270, True, (-1, -1)),
    ],
)
def test_the_picture_is_cropped_then_turned_clockwise_then_mirrored(rotation, mirror, corner):
    pixels = np.zeros((720, 1280, 3), np.uint8)
    pixels[:50, 280:330] = 255
    fitted = fit_frame(pixels, None, rotation, mirror)
    assert fitted.shape == (400, 400, 3)
    assert fitted[corner].tolist() == [255] * 3
