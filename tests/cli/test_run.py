"""`endorsi run --terminal` as a separate process, on a simulated board and a video file."""

import os
import pty
import signal
import subprocess
import sys
import time
from contextlib import contextmanager

import numpy as np
import pytest
import serial

from endorsi.evidence.authorisations import authorise
from endorsi.evidence.candidates import GRAPH
from endorsi.evidence.recordings import open_recording
from endorsi.evidence.trials import list_trials
from endorsi.evidence.verify import verify
from endorsi.runtime.planner import Planner
from endorsi_core import BoardInfo, BoardState, Fault, PtyBoard
from tests.builders import add_candidate, add_rig, constant_graph, wait_for, write_video

RUN = ("run", "steady", "--rig", "bench", "--terminal")
# The wall clock leaps an hour back at every reading, as no correction by NTP ever would.
LEAPING_CLOCK = """
import datetime, itertools, time
leaps = itertools.count(1)
class Leaping(datetime.datetime):
    @classmethod
    def now(cls, tz=None):
        return super().now(tz) - datetime.timedelta(hours=next(leaps))
datetime.datetime = Leaping
time.time = lambda real=time.time: real() - 3600 * next(leaps)
time.time_ns = lambda: int(time.time() * 1e9)
"""
NO_RESEARCH_STACK = """
import sys
sys.modules.update(dict.fromkeys(["torch", "numba", "scipy", "matplotlib", "pyarrow", "transformers"]))
"""


@pytest.fixture
def board():
    with PtyBoard("six") as simulated:
        yield simulated


@pytest.fixture
def rig(workspace, board):
    return add_rig(workspace, board.path, write_video(workspace.root / "clip.mp4").name)


@pytest.fixture
def candidate(workspace, rig):
    steady = add_candidate(workspace)
    authorise(workspace, steady, rig, 1, "operator-1")
    authorise(workspace, steady, rig, 1, "operator-2")
    return steady


@contextmanager
def running(workspace, prelude="", stdin=subprocess.PIPE):
    code = f"{prelude}\nfrom endorsi.cli.main import main\nmain()"
    command = [sys.executable, "-c", code, "-w", workspace.root, *RUN]
    pipes = {"stdin": stdin, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, **pipes, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def read_until(process, start):
    for line in process.stdout:
        if line.startswith(start):
            return line
    pytest.fail(f"it ended without saying {start!r}: {process.stderr.read()}")


def press(process, keys):
    process.stdin.write(keys)
    process.stdin.flush()


def start_moving(process, board):
    read_until(process, "ready")
    press(process, "\n")
    wait_for(lambda: board.outputs.tolist() == [10, 10, 20, -30, 0, 0])


@pytest.mark.parametrize(
    "prelude", [NO_RESEARCH_STACK, LEAPING_CLOCK], ids=["no torch", "wall clock changed"]
)
def test_trials_run_until_the_attempts_are_used(workspace, candidate, board, endorsi, prelude):
    with running(workspace, prelude) as process:
        start_moving(process, board)
        press(process, " ")
        wait_for(lambda: board.fault == Fault.ESTOP)
        start_moving(process, board)
        press(process, "S\n")
        assert process.wait() == 0
    assert not board.outputs.any()
    listed = endorsi("trials", "list", "--json").json
    assert [(t["outcome"], t["stop"], t["kind"]) for t in listed] == [
        ("E", "emergency", "replay"),
        ("S", "operator", "replay"),
    ]
    assert [event.who for event in workspace.ledger.events("outcome")] == ["operator-1", "operator-2"]
    assert len({trial.arming.conditions.seed for trial in list_trials(workspace)}) == 2
    for trial in listed:
        ticks = open_recording(workspace, trial["id"]).ticks
        assert len(ticks) == trial["ticks"]
        assert (np.diff(ticks["time_s"]) > 0).all()
        assert ticks["limited"][:, 0].max() == 10
        assert not ticks["limited"][-1].any()
    assert verify(workspace).ok
    assert "used all its authorised attempts" in endorsi(*RUN).err


def test_an_enter_typed_ahead_of_the_prompt_does_not_arm(workspace, candidate, board):
    with running(workspace) as process:
        press(process, "\n\n")
        read_until(process, "ready")
        press(process, "q")
        assert process.wait() == 0
    assert list_trials(workspace) == []


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGSTOP])
def test_the_board_stops_itself_when_the_host_dies_and_the_trial_survives(
    workspace, candidate, board, endorsi, blow
):
    with running(workspace) as process:
        start_moving(process, board)
        recording = open_recording(workspace, list_trials(workspace)[0].id)
        wait_for(lambda: (recording.folder / "frames.csv").read_text().count("\n") > 10)
        process.send_signal(blow)
        wait_for(lambda: board.fault == Fault.LINK_TIMEOUT)
        assert not board.outputs.any()
    [trial] = endorsi("trials", "list", "--json").json
    assert (trial["outcome"], trial["stop"]) == (None, "not sealed")
    assert verify(workspace).ok

    labelled = endorsi("trials", "label", trial["id"], "f", "--json").json
    assert (labelled["outcome"], labelled["stop"], labelled["ticks"]) == ("F", "interrupted", trial["ticks"])
    assert len(list(recording.frames())) == len(recording.frame_times_s) >= 8
    assert verify(workspace).ok


def test_a_host_that_thaws_does_not_move_again(workspace, candidate, board):
    with running(workspace) as process:
        start_moving(process, board)
        process.send_signal(signal.SIGSTOP)
        wait_for(lambda: board.fault == Fault.LINK_TIMEOUT)
        travel = board.travel
        process.send_signal(signal.SIGCONT)
        assert "froze" in read_until(process, "stopped")
        press(process, "f")
        read_until(process, "ready")
    assert (board.travel == travel).all()


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGHUP, signal.SIGTERM, signal.SIGTSTP, None])
def test_a_signal_or_the_end_of_input_disarms_and_seals(workspace, candidate, board, ending):
    with running(workspace) as process:
        start_moving(process, board)
        if ending:
            process.send_signal(ending)
        else:
            process.stdin.close()
        assert process.wait() == 1
        assert "trials label" in process.stderr.read()
    assert board.state == BoardState.DISARMED
    [trial] = list_trials(workspace)
    assert (trial.outcome, trial.seal.stop) == (None, "interrupted")


def test_a_function_key_stops_the_motors_and_is_no_label(workspace, candidate, board):
    with running(workspace) as process:
        start_moving(process, board)
        press(process, "\x1bOS")
        assert "emergency stop" in read_until(process, "stopped")
        assert list_trials(workspace)[0].outcome is None


def test_an_enter_out_of_habit_after_a_label_does_not_arm(workspace, candidate, board):
    patient = "from endorsi.console import terminal; terminal.QUIET_S = 2"
    with running(workspace, patient) as process:
        start_moving(process, board)
        press(process, "s")
        read_until(process, "trial")
        press(process, "\n")
        read_until(process, "ready")
        press(process, "q")
        assert process.wait() == 0
    assert len(list_trials(workspace)) == 1


@pytest.mark.parametrize("text", ["tip hit the rim", "no good", "进入"])
def test_a_typed_line_neither_arms_nor_resets(workspace, candidate, board, text):
    with running(workspace) as process:
        read_until(process, "ready")
        for key in f"{text}\n":
            press(process, key)
            time.sleep(0.02)
        assert process.stdout.readline().startswith("not armed")
        process.stdin.close()
        assert [line.split(":")[0] for line in process.stdout] in ([], ["ready"])
    assert list_trials(workspace) == []


def test_far_from_the_start_n_asks_before_it_zeroes_the_travel(workspace, candidate, board):
    with running(workspace, "from endorsi.console import session; session.FAR_FROM_START = 1") as process:
        start_moving(process, board)
        wait_for(lambda: board.travel[0] > 2)
        press(process, "4")
        read_until(process, "ready")
        press(process, "n")
        assert "from its start" in process.stdout.readline()
        press(process, "n")
        assert process.stdout.readline().startswith("neutral")
    assert (list_trials(workspace)[0].outcome, list_trials(workspace)[0].cause) == ("F", "wrong way")


def test_on_a_terminal_a_stop_key_needs_no_enter(workspace, candidate, board):
    keyboard, terminal = pty.openpty()
    with running(workspace, stdin=terminal) as process:
        read_until(process, "ready")
        os.write(keyboard, b"\r")
        wait_for(lambda: board.outputs.any())
        os.write(keyboard, b"e")
        wait_for(lambda: board.fault == Fault.ESTOP)
    os.close(keyboard)
    os.close(terminal)


def refusal(endorsi, workspace, board):
    finished = endorsi(*RUN)
    assert finished.code != 0
    assert list_trials(workspace) == []
    assert not board.travel.any()
    return finished.err


def test_an_unauthorised_candidate_is_refused(workspace, rig, board, endorsi):
    add_candidate(workspace)
    assert "is not authorised for rig bench" in refusal(endorsi, workspace, board)


def test_a_changed_rig_file_needs_a_new_authorisation(workspace, candidate, board, endorsi):
    add_rig(workspace, board.path, "clip.mp4", extra="signs = [-1, -1, 1, 1]")
    assert "the rig file has changed" in refusal(endorsi, workspace, board)


@pytest.mark.parametrize("file", [GRAPH, "manifest.json"])
def test_a_candidate_altered_by_one_byte_is_refused(workspace, candidate, board, endorsi, file):
    content = bytearray((candidate.folder / file).read_bytes())
    content[len(content) // 2] ^= 1
    (candidate.folder / file).write_bytes(content)
    assert "was altered" in refusal(endorsi, workspace, board)


def test_a_candidate_of_the_wrong_shape_is_refused(workspace, rig, board, endorsi):
    authorise(workspace, add_candidate(workspace, graph=constant_graph(steps=4)), rig, 1, "operator-1")
    assert "wrong shape" in refusal(endorsi, workspace, board)


def test_a_slow_candidate_is_refused(workspace, candidate, board, endorsi, monkeypatch):
    monkeypatch.setattr(Planner, "warm_p99_ms", lambda _: 130.0)
    assert "too slow for the watchdog" in refusal(endorsi, workspace, board)


def test_a_board_of_the_wrong_type_is_refused(workspace, board, endorsi):
    rig = add_rig(workspace, board.path, write_video(workspace.root / "clip.mp4").name, platform="er1")
    authorise(workspace, add_candidate(workspace), rig, 1, "operator-1")
    assert "wrong board" in refusal(endorsi, workspace, board)


def test_a_locked_port_is_refused(workspace, candidate, board, endorsi):
    with serial.Serial(board.path, exclusive=True):
        assert "in use by another process" in refusal(endorsi, workspace, board)


def test_a_port_that_another_process_merely_has_open_is_refused(workspace, candidate, board, endorsi):
    port = os.open(board.path, os.O_RDONLY | os.O_NOCTTY)
    with subprocess.Popen(["sleep", "600"], stdin=port) as holder:
        os.close(port)
        try:
            assert f"pid {holder.pid}" in refusal(endorsi, workspace, board)
        finally:
            holder.kill()


def test_a_video_file_never_drives_a_real_board(workspace, candidate, board, endorsi, monkeypatch):
    monkeypatch.setattr(BoardInfo, "simulated", property(lambda _: False, lambda *_: None), raising=False)
    assert "from a video file" in refusal(endorsi, workspace, board)
    assert "from a video file" in endorsi("doctor", "--rig", "bench", "--seconds", 0.5).out


def test_a_neutral_pose_is_acknowledged_and_recorded_under_the_operators_name(workspace, candidate):
    with running(workspace, "import sys; sys.argv += ['--operator', 'operator-3']") as process:
        read_until(process, "ready")
        press(process, "n")
        assert process.stdout.readline().startswith("neutral")
    assert workspace.ledger.events("travel")[-1].who == "operator-3"
