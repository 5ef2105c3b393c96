import os
import sys
from contextlib import nullcontext, suppress

import cv2
import pytest
from msgspec.structs import replace

from endorsi.calibration import routine
from endorsi.calibration.eyes import TargetEye
from endorsi.calibration.motors import Motors
from endorsi.calibration.virtual import VirtualJogger
from endorsi.cli import calibrate
from endorsi.cli.cart import Staging, open_cart
from endorsi.console.jogger import CartJogger
from endorsi.drivers.gym import Simulation
from endorsi.errors import Refusal
from endorsi.evidence.authorisations import check_fit_to_run, record_sign_check, signs_checked
from endorsi.evidence.video import VideoWriter
from endorsi.robot.rigs import Rig, load_rig, rig_path, twin_rig
from endorsi_core import PtyBoard
from tests.builders import add_candidate, add_rig, write_video
from tests.calibration.checkerboards import checkerboard_views
from tests.calibration.twin_jogger import TwinJogger
from tests.drivers.toy import RIG, Toy, add_toy_rig

NEW = ("rig", "new", "bench", "--platform", "er2", "--port", "/dev/pts/9")
CALIBRATE = ("rig", "calibrate", "--rig")


@pytest.fixture
def keys(monkeypatch):
    """Standard input that stays open, as a terminal's does."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, os.fdopen(writing, "w", buffering=1) as typed:
        monkeypatch.setattr(sys, "stdin", stdin)
        yield typed


def test_a_new_rig_is_listed_and_previews_its_crop_rotation_and_mirror(workspace, endorsi, tmp_path):
    clip, view = write_video(tmp_path / "clip.mp4"), tmp_path / "view.png"
    made = endorsi(*NEW, "--camera", clip, "--crop", 0, 0, 200, 200, "--rotation", 90, "--mirror", "--json")
    assert made.json["crop"] == [0, 0, 200, 200]
    assert endorsi("rig", "list", "--json").json["rigs"] == ["bench", "twin"]
    assert endorsi("rig", "preview", "--rig", "bench", view).code == 0
    # The clip's red band, along its top, doubles in width and ends up on the left.
    blue, _, red = cv2.imread(view).astype(int)[200].T
    assert ((red - blue) > 10).sum() == pytest.approx(80, abs=4)
    assert red[0] > 240
    assert "exists" in endorsi("rig", "preview", "--rig", "bench", view).err
    assert "already a rig" in endorsi(*NEW, "--camera", clip).err


def test_a_bad_value_or_an_unplugged_camera_writes_no_rig(workspace, endorsi, tmp_path):
    clip = write_video(tmp_path / "clip.mp4")
    assert "crop" in endorsi(*NEW, "--camera", clip, "--crop", 0, 0, 1, 1).err
    assert "Plug it in" in endorsi(*NEW, "--camera", tmp_path / "video0").err
    assert not rig_path(workspace, "bench").exists()


@pytest.fixture
def cart(workspace, monkeypatch):
    """Makes a physical rig, with the twin in place of its motors and camera."""

    def make(jogger, geometry="aperture_mm = 10"):
        monkeypatch.setattr(calibrate, "_jogger", lambda *_: nullcontext(jogger))
        rig = add_rig(
            workspace, "/dev/ttyACM9", "/dev/video9", extra=f"# 实验台\n[geometry]\n{geometry} # measured\n"
        )
        record_sign_check(workspace, rig, "before the rewiring", "operator-1")

    return make


@pytest.mark.parametrize(
    ("signs", "answer"), [((1, -1, 1, -1), "y"), ((1, 1, 1, 1), ""), ((1, 1, 1, 1), "n")]
)
def test_the_sign_check_is_recorded_only_once_the_rig_file_has_the_signs_and_the_rates(
    workspace, endorsi, cart, keys, signs, answer
):
    cart(TwinJogger(0, signs=signs))
    keys.write(f"{answer}\n")
    ended = endorsi(*CALIBRATE, "bench")
    rig = load_rig(workspace, "bench")
    assert ended.code == 0, ended.err
    assert rig.signs == signs
    assert signs_checked(workspace, rig) == (rig.geometry.feed_mm_s != 0.85) == (answer != "n")
    text = rig_path(workspace, "bench").read_text()
    assert "# 实验台" in text
    assert "# measured" in text


def test_a_sign_check_holds_only_for_the_board_configuration_that_was_connected(workspace, endorsi, cart):
    jogger = TwinJogger(0)
    jogger.motors = Motors(replace(jogger.motors.rig, declared_board="0a"), jogger.motors.board)
    cart(jogger)
    endorsi(*CALIBRATE, "bench", "--yes")
    rig, candidate = load_rig(workspace, "bench"), add_candidate(workspace)
    check_fit_to_run(workspace, candidate, replace(rig, declared_board="0a"), overridden=True)
    with pytest.raises(Refusal, match="another configuration"):
        check_fit_to_run(workspace, candidate, replace(rig, declared_board="0b"), overridden=True)


def test_a_sign_check_of_a_pretend_robot_does_not_count_once_its_class_is_physical(
    workspace, endorsi, monkeypatch
):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    simulation = Simulation(Toy(), add_toy_rig(workspace), {"goal_mm": 99, "steps": 999})
    monkeypatch.setattr(calibrate, "_jogger", lambda *_: nullcontext(VirtualJogger(simulation, 0)))
    (workspace.rigs / "mine.py").write_text("class Mine:\n    physical = False\n")
    rig_path(workspace, "mine").write_text(
        'driver = "python"\nclass = "mine:Mine"\naxes = ["insert", "roll"]'
    )
    assert endorsi(*CALIBRATE, "mine", "--yes", "--json").json["sign_check"]
    rig = load_rig(workspace, "mine")
    assert signs_checked(workspace, replace(rig, declared_physical=False))
    assert not signs_checked(workspace, replace(rig, declared_physical=True))


def test_a_dead_motor_ends_the_earlier_sign_check(workspace, endorsi, cart):
    cart(TwinJogger(0, signs=(0, 1, 1, 1)))
    assert signs_checked(workspace, load_rig(workspace, "bench"))
    assert "M1 hardly moved" in endorsi(*CALIBRATE, "bench", "--yes").err
    assert not signs_checked(workspace, load_rig(workspace, "bench"))


def test_with_no_target_a_physical_rigs_rates_are_asked_for_and_never_assumed(workspace, endorsi, cart, keys):
    toy = add_toy_rig(workspace)
    cart(VirtualJogger(Simulation(Toy(), toy, {"goal_mm": 99, "steps": 999}), 0), "bend_deg_s = 0.3")
    assert "Give --feed-mm-s" in endorsi(*CALIBRATE, "bench", "--yes").err
    assert signs_checked(workspace, load_rig(workspace, "bench"))
    keys.write("\n1.2\nn\n")
    asked = endorsi(*CALIBRATE, "bench").err
    assert "feed_mm_s = 1.2" in asked
    assert "bend_deg_s is not measured: it is 0.3, as you gave it" in asked


def test_a_rolling_environment_is_calibrated_with_nobody_at_the_terminal(workspace, endorsi):
    add_toy_rig(workspace, text=RIG.replace("roll_deg_s = 1", "roll_deg_s = 0.6"))
    found = endorsi(*CALIBRATE, "toy", "--set", "goal_mm=99", "--set", "steps=999", "--yes", "--json").json
    assert (found["signs"], found["not_measured"], found["sign_check"]) == ([1, 1], ["feed_mm_s"], True)
    assert load_rig(workspace, "toy").geometry.roll_deg_s == pytest.approx(1, rel=0.05)
    assert "episode ended" in endorsi(*CALIBRATE, "toy", "--yes").err


@pytest.mark.parametrize("end_of_input", [False, True])
def test_any_key_or_the_end_of_input_stops_a_calibration(workspace, endorsi, keys, monkeypatch, end_of_input):
    monkeypatch.setattr(Rig, "is_physical", True)
    keys.close() if end_of_input else keys.write("x\n")
    with PtyBoard("six") as board:
        add_rig(workspace, board.path, write_video(workspace.root / "clip.mp4"))
        assert "stopped from the terminal" in endorsi(*CALIBRATE, "bench", "--target-mm", 10, "--yes").err
        assert not board.travel.any()
    assert not signs_checked(workspace, load_rig(workspace, "bench"))


def test_a_rewired_twin_is_found_out(endorsi):
    found = endorsi(
        *CALIBRATE, "twin", "--reverse", "M2", "--reverse", "M3", "--swap", "--yes", "--json"
    ).json
    assert (found["signs"], found["swap_bending"], found["sign_check"]) == ([1, -1, -1, 1], True, False)


@pytest.mark.slow
def test_a_cart_is_calibrated_in_real_time(workspace):
    rig = twin_rig()
    staging = Staging(wired_as=replace(rig, signs=(1, -1, -1, 1), swap_bending=True))

    def attempt():
        # A busy machine may trip a watchdog, which rightly ends the calibration.
        with suppress(Refusal), open_cart(workspace, rig, staging) as session:
            return routine.calibrate(CartJogger(session, None), TargetEye(rig, 10))

    found = attempt() or attempt() or attempt()
    assert (found.signs, found.swap_bending) == ((1, -1, -1, 1), True)


def test_a_lens_is_measured_from_a_video_of_the_checkerboard(workspace, endorsi):
    with VideoWriter(workspace.root / "board.mp4") as video:
        for view in checkerboard_views(80, 0.05, 9):
            video.write(view)
    add_rig(workspace, "/dev/pts/9", "board.mp4")
    assert endorsi("rig", "lens", "--rig", "bench", "--views", 8, "--yes", "--json").json["views"] == 8
    assert load_rig(workspace, "bench").lens.fov_deg == pytest.approx(80, abs=2)


def test_a_video_inside_the_workspace_is_named_so_that_a_copy_finds_its_own(workspace, endorsi):
    clip = write_video(workspace.root / "clip.mp4", 2)
    assert endorsi(*NEW, "--camera", clip, "--json").json["camera"] == "clip.mp4"


def test_the_checkerboard_is_not_written_under_another_formats_name(endorsi, tmp_path):
    assert "must end in .svg" in endorsi("rig", "checkerboard", tmp_path / "board.png").err
    assert endorsi("rig", "checkerboard", tmp_path / "board.svg").code == 0
    assert [path.name for path in tmp_path.glob("board.*")] == ["board.svg"]


def test_a_new_rig_can_have_any_driver_and_axes(workspace, endorsi):
    assert endorsi("rig", "new", "sim", "--env", "lab:Scope-v0", "--axes", "insert, bend_up,roll").code == 0
    assert endorsi("rig", "new", "own", "--class", "lab:Scope").code == 0
    sim, own = load_rig(workspace, "sim"), load_rig(workspace, "own")
    assert (sim.driver, sim.env, sim.robot.names) == ("gym", "lab:Scope-v0", ("insert", "bend_up", "roll"))
    assert (own.driver, own.driver_class) == ("python", "lab:Scope")
    assert "'twist'" in endorsi("rig", "new", "odd", "--class", "lab:Scope", "--axes", "insert,twist").err
    assert "needs `camera`" in endorsi(*NEW).err
