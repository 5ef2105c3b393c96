"""The manual's example driver, and what happens when a class like it fails."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from msgspec.structs import replace

from endorsi.cli.cart import open_cart
from endorsi.drivers import python_class
from endorsi.drivers.cart_log import LOG
from endorsi.drivers.opening import load_declared_rig
from endorsi.errors import Refusal
from endorsi.evidence.recordings import open_recording, seal_interrupted
from endorsi.evidence.trials import Label, find_trial
from endorsi.evidence.verify import verify
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import load_rig
from endorsi.runtime.session import LoadedCandidate
from endorsi.runtime.stopping import StopTest, check_not_failed, check_passed, record_stop_test
from tests.builders import add_candidate, carry, wait_for

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs" / "add-your-robot.md").read_text()
EXAMPLE, RIG = (re.search(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)[1] for language in ("python", "toml"))
VARIANTS = """
import json, os, pathlib, time
from my_robot import MyRobot

HERE = pathlib.Path(__file__).parent

class Watched(MyRobot):
    def move(self, velocities):
        if (HERE / "hang").exists():
            time.sleep(60)
        if (HERE / "raise").exists() and any(velocities):
            raise OSError("bus error")
        super().move(velocities)
        with (HERE / "moves").open("a") as file:
            print(json.dumps([os.getpid(), velocities]), file=file)

class Real(MyRobot):
    physical = True

class Runaway(Real):
    def open(self):
        super().open()
        self.scope.timeout_s = 60

class Numb(Runaway):
    read = dict

class Undeclared(MyRobot):
    physical = None

class Unstoppable(Real):
    stops_within_ms = 500

def depth():
    while True:
        yield 7
        time.sleep(0.02)
"""
COMMAND = [5.0, 0.0, 45.0]
# These run in real time, and a machine that is starved of CPU rightly stops the motors. Only that is rerun.
STARVED = "froze for|did not answer|No new picture|frames a second|camera.* stalled|gone silent|not reaching"
pytestmark = pytest.mark.flaky(reruns=2, only_rerun=STARVED)


def install(workspace, name=None, extra=""):
    (workspace.rigs / "my_robot.py").write_text(EXAMPLE)
    (workspace.rigs / "variants.py").write_text(VARIANTS)
    text = RIG.replace("my_robot:MyRobot", f"variants:{name}") if name else RIG
    (workspace.rigs / "mine.toml").write_text(text + extra)
    return load_rig(workspace, "mine")


@pytest.fixture(autouse=True)
def _own_modules(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())


def last_move(workspace):
    """The process's id, and its last whole command."""
    path = workspace.rigs / "moves"
    return json.loads(["[0, []]", *(path.read_text() if path.exists() else "").split("\n")][-2])


def hold(cart, until):
    wait_for(lambda: cart.heartbeat() or cart.steer((5, 0, 90)) or until() or not cart.loop.armed)
    assert until(), cart.status().cause


def test_the_manuals_example_drives_and_records_under_its_own_axis_names(workspace):
    assert len(EXAMPLE.splitlines()) < 80
    with open_cart(workspace, install(workspace, extra='sensors.depth.source = "variants:depth"')) as cart:
        trial_id = cart.drive()
        hold(cart, lambda: cart.status().position[0] > 1)
        cart.finish(Label(outcome="S"))
    recording = open_recording(workspace, trial_id)
    assert recording.header.arming.kind == "simulator"
    assert "limited_roll" in (recording.folder / "ticks.csv").read_text()
    assert recording.ticks["limited"].max(axis=0).tolist() == COMMAND
    assert len(recording.readings("force")) > len(recording.ticks)
    assert set(recording.readings("depth")["value"].flat) == {7}


@pytest.mark.parametrize(
    ("fault", "cause"), [("raise", "bus error"), ("hang", "150 ms"), ("kill", "has died")]
)
def test_a_class_that_raises_hangs_or_is_killed_disarms_and_keeps_the_trial(workspace, fault, cause):
    with open_cart(workspace, install(workspace, "Watched")) as cart:
        trial_id = cart.drive()
        hold(cart, lambda: last_move(workspace)[1] == COMMAND)
        (workspace.rigs / fault).touch()
        if fault == "kill":
            os.kill(last_move(workspace)[0], signal.SIGKILL)
        hold(cart, lambda: not cart.loop.armed)
        assert cause in cart.status().cause, cart.status().cause
        cart.finish(Label(outcome="F"))
        with pytest.raises(Refusal, match="driver has failed"):
            cart.drive()
    assert any(last_move(workspace)[1]) == (fault != "raise"), "only a class that still runs can be stopped"
    assert find_trial(workspace, trial_id).seal.stop == "driver_error"
    assert cause in (workspace.root / LOG).read_text()
    assert verify(workspace).ok


def test_when_the_host_is_killed_the_class_is_stopped_and_the_pose_is_unknown(workspace):
    rig = install(workspace, "Watched")
    script = f"""
from pathlib import Path
from tests.drivers.test_python_class import *
workspace = Workspace(Path({str(workspace.root)!r}))
with open_cart(workspace, load_rig(workspace, "mine")) as cart:
    cart.drive()
    hold(cart, lambda: False)
"""
    with subprocess.Popen(
        [sys.executable, "-c", script], cwd=ROOT, stderr=subprocess.PIPE, text=True
    ) as host:
        try:
            wait_for(lambda: last_move(workspace)[1] == COMMAND or host.poll() is not None)
            assert host.poll() is None, host.stderr.read()
        finally:
            host.kill()
    wait_for(lambda: last_move(workspace)[1] == [0, 0, 0])
    assert len(seal_interrupted(workspace)) == 1
    with open_cart(workspace, rig) as cart:
        assert not cart.pose_known


def stopping(endorsi, *words):
    report = json.loads(endorsi("doctor", "--rig", "mine", "--seconds", 0.5, "--json", *words).out)
    checks = {check["check"]: check for check in report["checks"]}
    assert "stopping" in checks, checks["driver"]["found"]
    return checks["stopping"]


def test_doctor_locks_a_robot_that_goes_on_moving_until_it_stops_by_itself(workspace, endorsi):
    rig = install(workspace, "Runaway")
    assert "went on moving" in (found := stopping(endorsi, "--move")["found"]), found
    with pytest.raises(Refusal, match="went on moving"), open_cart(workspace, rig):
        pass
    (workspace.rigs / "variants.py").write_text(VARIANTS.replace("timeout_s = 60", "timeout_s = 0.1"))
    assert (check := stopping(endorsi, "--move"))["verdict"] == "ok", check["found"]
    check_passed(workspace, rig)
    with open_cart(workspace, rig) as cart:
        assert (cart.kind, cart.pose_known) == ("physical", False)
        with pytest.raises(Refusal, match="another EndoRSI command"), open_cart(workspace, rig):
            pass


def test_a_stop_that_the_class_was_sent_on_a_stalled_host_is_not_the_robots_own(
    workspace, endorsi, monkeypatch
):
    rig, ask = install(workspace, "Numb"), python_class._Process.ask
    path = workspace.rigs / "mine.toml"
    # A sensor's silence would give the stall away.
    path.write_text(path.read_text().partition("sensors.")[0])

    def starved(process, request, timeout_s):
        if request is None and not stalls:
            stalls.append(time.sleep(1.2))
        return ask(process, request, timeout_s)

    stalls = []
    monkeypatch.setattr(python_class._Process, "ask", starved)
    assert "was told to stop" in stopping(endorsi, "--move")["found"]
    with pytest.raises(Refusal, match="not been seen to stop"):
        check_passed(workspace, rig)


def test_a_pass_in_another_copy_does_not_erase_a_failure_that_it_never_saw(workspace, tmp_path):
    rig = install(workspace, "Real")
    other = Workspace(shutil.copytree(workspace.root, tmp_path / "other"))
    record_stop_test(workspace, rig, StopTest(driven=1, after=1))
    for _ in range(2):
        record_stop_test(other, rig, StopTest(driven=1, after=0))
    carry(other, workspace)
    with pytest.raises(Refusal, match="went on moving"):
        check_not_failed(workspace, rig)


def test_a_pass_says_nothing_of_another_controller_behind_the_same_class(workspace):
    rig = install(workspace, "Real")
    other = replace(rig, options={"address": "/dev/ttyUSB1"})
    record_stop_test(workspace, rig, StopTest(driven=1, after=0))
    with pytest.raises(Refusal, match="not been seen to stop"):
        check_passed(workspace, other)
    record_stop_test(workspace, other, StopTest(driven=1, after=1))
    record_stop_test(workspace, rig, StopTest(driven=1, after=0))
    check_passed(workspace, rig)
    with pytest.raises(Refusal, match="went on moving"):
        check_not_failed(workspace, other)


def test_doctor_moves_nothing_unasked_and_no_candidate_runs_on_an_untested_robot(workspace, endorsi):
    rig = install(workspace, "Real")
    assert stopping(endorsi)["found"] == "not tested"
    assert workspace.ledger.events("travel") == []
    with pytest.raises(Refusal, match="not been seen to stop"), open_cart(workspace, rig) as cart:
        cart.arm(LoadedCandidate(add_candidate(workspace), None, 1.0))


@pytest.mark.parametrize(
    ("name", "extra", "cause"),
    [
        ("Undeclared", "", "must say `physical"),
        ("Unstoppable", "", "at most 150"),
        ("Absent", "", "no attribute 'Absent'"),
        ("Real", 'camera = "clip.mp4"', "from a video file"),
    ],
)
def test_a_class_that_cannot_be_trusted_is_never_opened(workspace, name, extra, cause):
    with pytest.raises(Refusal, match=cause), open_cart(workspace, install(workspace, name, extra)):
        pass
    assert load_declared_rig(workspace, "mine").is_physical


def test_the_gates_follow_the_classs_word(workspace):
    assert install(workspace).is_physical
    assert not load_declared_rig(workspace, "mine").is_physical
