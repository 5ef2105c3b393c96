"""Ctrl-C: before one line after another of the code that writes evidence, and as a signal."""

import gc
import os
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from endorsi import evidence
from endorsi.evidence import ledger
from endorsi.evidence.authorisations import authorise
from endorsi.evidence.verify import verify
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rig_tables import Limits
from endorsi.robot.rigs import twin_rig
from tests.builders import add_candidate, add_trial, constant_graph, write_video

COMMANDS = {
    "candidate add": ["candidate", "add", "mine.onnx", "--name", "mine"],
    "authorise": ["authorise", "steady", "--rig", "twin", "--trials", 1, "--operator", "operator-1", "--yes"],
    "candidate revise": ["candidate", "revise", "steady", "--name", "keen", "--gains", 1, 2, 2],
    "withdraw": ["withdraw", "steady", "--reason", "it scrapes"],
    "protocol new": ["protocol", "new", "plan", "--rig", "twin", "--condition", "steady", "--repeats", 2],
    "bundle export": ["bundle", "export", "lab/ours.zip"],
    "trials label": ["trials", "label", "TRIAL", "F"],
    "evaluate --record": ["evaluate", "steady", "--trials", 1, "--record", "--jobs", 1],
    "data import": ["data", "import", "recordings", "--name", "demos"],
    "bundle import": ["bundle", "import", "other.zip"],
}


class Interrupter:
    """Counts the lines run in `endorsi.evidence`, and raises at the chosen one."""

    def __init__(self, at=None):
        self.at, self.lines = at, 0

    def __call__(self, frame, event, _):
        if not frame.f_code.co_filename.startswith(evidence.__path__[0]):
            return None
        if event == "line":
            self.lines += 1
            if self.lines == self.at:
                raise KeyboardInterrupt
        return self

    def run(self, endorsi, words):
        sys.settrace(self)
        try:
            return endorsi(*words)
        finally:
            sys.settrace(None)
            gc.collect(0)


@pytest.fixture
def trial_id(workspace, endorsi, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # An interrupt just before a `with` block's exit leaves the ledger locked until the command ends.
    monkeypatch.setattr(ledger, "BUSY_TIMEOUT_S", 0.01)
    Path("mine.onnx").write_bytes(constant_graph())
    Path("recordings").mkdir()
    write_video(Path("recordings/a.mp4"), 4)
    Path("recordings/a.csv").write_text(
        "timestamp,m1,m3,m4\n" + "".join(f"{i / 20},{i},1,2\n" for i in range(4))
    )
    other = Workspace.create(tmp_path / "other")
    add_trial(other, add_candidate(other, "visitor"))
    assert endorsi("bundle", "export", "other.zip", "-w", other.root).code == 0
    candidate = add_candidate(workspace, limits=Limits(trial_s=0.2))
    authorise(workspace, candidate, twin_rig(), 1, "operator-1")
    return add_trial(workspace, candidate, outcome=None)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("points", [25, pytest.param(2000, marks=pytest.mark.slow)])
@pytest.mark.parametrize("command", COMMANDS)
def test_ctrl_c_at_any_point_leaves_a_workspace_that_verifies(
    workspace, endorsi, trial_id, tmp_path, command, points
):
    words = [trial_id if word == "TRIAL" else word for word in COMMANDS[command]]
    before = shutil.copytree(workspace.root, tmp_path / "before")

    def attempt(interrupter):
        shutil.rmtree(workspace.root)
        shutil.copytree(before, workspace.root)
        return interrupter.run(endorsi, words)

    assert attempt(Interrupter()).code == 0, "the first run also imports modules"
    whole = Interrupter()
    assert attempt(whole).code == 0
    interrupted = 0
    for line in range(1, whole.lines, max(whole.lines // points, 1)):
        interrupted += attempt(Interrupter(line)).code != 0
        assert verify(workspace).problems == [], f"interrupted at line {line}"
    assert interrupted >= 20


LOSES_CTRL_C = """
import time
from endorsi.cli import main

class Unlucky:
    def __del__(self):
        raise KeyboardInterrupt

@main.endorsi.command()
def wait():
    Unlucky()
    time.sleep(30)

main.endorsi = wait
main.main()
"""


def test_a_ctrl_c_that_lands_in_a_finaliser_still_ends_the_command():
    ended = subprocess.run([sys.executable, "-c", LOSES_CTRL_C], capture_output=True, text=True)
    assert (ended.returncode, ended.stderr.strip()) == (1, "Aborted!")


@pytest.mark.slow
def test_a_demo_that_is_signalled_ever_later_verifies_each_time_and_then_ends(workspace):
    """Collection, training, trials in worker processes, evolution and the report are each cut short."""
    sizes = "--episodes 3 --trials 2 --steps 20 --time-limit 2 --jobs 2"
    command = [sys.executable, "-m", "endorsi", "demo", workspace.root, *sizes.split()]
    for attempt in range(1, 200):
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True) as demo:
            with suppress(subprocess.TimeoutExpired):
                demo.wait(0.4 * 1.15**attempt)
            if demo.poll() is None:
                os.killpg(demo.pid, signal.SIGINT)  # as a terminal does
            errors = demo.communicate(timeout=120)[1]
        assert verify(workspace).problems == [], f"attempt {attempt}"
        assert "Traceback" not in errors, errors
        if demo.returncode == 0:
            break
    assert attempt > 5
    assert (workspace.root / "report.html").exists()
