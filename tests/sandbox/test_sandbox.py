"""Each thing that must be out of reach is set up here, and first shown to be in reach from outside."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from endorsi.errors import Refusal
from endorsi.evidence.authorisations import authorise
from endorsi.evidence.datasets import load_dataset
from endorsi.evidence.protocols import Condition, TrialProtocol, create_protocol, unblind
from endorsi.evidence.recordings import start_recording
from endorsi.evidence.trials import Conditions
from endorsi.robot.rigs import twin_rig
from endorsi.sandbox import jobs
from endorsi.sandbox.allowance import Allowance
from endorsi.sandbox.sandbox import exclusive, open_sandbox
from tests.builders import add_candidate, add_trial
from tests.dataset_builders import add_dataset
from tests.tools import require_sandbox


def bash(sandbox, command, **options):
    finished = sandbox.run(["bash", "-c", command], **options)
    return finished.code, (finished.out + finished.err).decode()


def assert_only_reached_from_outside(sandbox, code, error):
    subprocess.run([sys.executable, "-c", code], check=True)
    assert error in sandbox.run(["python3", "-c", code]).failure


def test_a_pty_is_out_of_reach(sandbox):
    board, port = os.openpty()
    code = f"import os; os.write(os.open({os.ttyname(port)!r}, os.O_WRONLY | os.O_NOCTTY), b'ARM')"
    os.set_inheritable(port, True)
    assert_only_reached_from_outside(sandbox, code, "FileNotFoundError")
    assert os.read(board, 100) == b"ARM"
    assert "pts" not in bash(sandbox, "readlink /proc/[0-9]*/fd/*")[1]
    os.close(board)
    os.close(port)


def test_a_loopback_server_is_out_of_reach(sandbox):
    with socket.create_server(("127.0.0.1", 0)) as server:
        code = f"import socket; socket.create_connection({server.getsockname()})"
        assert_only_reached_from_outside(sandbox, code, "ConnectionRefusedError")


@pytest.mark.parametrize("abstract", [False, True])
def test_a_unix_socket_is_out_of_reach(sandbox, workspace, abstract):
    address = f"\0forge-test-{os.getpid()}" if abstract else str(workspace.trials / "s")
    with socket.create_server(address, family=socket.AF_UNIX):
        code = f"import socket; socket.socket(socket.AF_UNIX).connect({address!r})"
        assert_only_reached_from_outside(sandbox, code, "ConnectionRefused" if abstract else "FileNotFound")


def test_an_environment_variable_is_out_of_reach(workspace, monkeypatch):
    monkeypatch.setenv("LAB_SECRET", "only-outside")
    with open_sandbox(workspace, None, Allowance()) as sandbox:
        assert_only_reached_from_outside(sandbox, "import os; os.environ['LAB_SECRET']", "KeyError")
        _, everything = bash(sandbox, "cat /proc/[0-9]*/{environ,cmdline}")
    assert "PYTHONPATH" in everything
    assert "only-outside" not in everything


def test_calls_that_no_namespace_holds_are_denied(sandbox):
    assert (
        "PermissionError"
        in sandbox.run(["python3", "-c", "import socket; socket.socket(socket.AF_VSOCK)"]).failure
    )
    # PTRACE_TRACEME, which any process is otherwise allowed.
    code = "import ctypes; print(ctypes.CDLL(None).ptrace(0, 0, 0, 0))"
    assert sandbox.run(["python3", "-c", code]).out == b"-1\n"
    assert bash(sandbox, "unshare --user true")[0] != 0
    assert bash(sandbox, "grep CapEff /proc/self/status")[1].split() == ["CapEff:", "0" * 16]


def test_the_evidence_is_read_only_and_has_no_ledger_test_split_or_running_trial(workspace):
    candidate = add_candidate(workspace)
    sealed = add_trial(workspace, candidate)
    dataset = add_dataset(workspace)
    authorise(workspace, candidate, twin_rig(), 1, "operator-1")
    running = start_recording(workspace, candidate, twin_rig(), "twin", Conditions())
    (held_out,) = [entry for entry in dataset.manifest.episodes if entry.split == "test"]
    test_video, ledger = dataset.folder / held_out.path / "video.mp4", workspace.ledger.path
    before = ledger.read_bytes(), test_video.read_bytes()

    with open_sandbox(workspace, candidate, Allowance()) as sandbox:
        _, listing = bash(
            sandbox, "find /evidence -type f -exec sha256sum {} +; cat /evidence/*.json /evidence/*/*/*.json"
        )
        for path in (
            ledger,
            test_video,
            "/evidence/ledger.sqlite",
            f"/evidence/datasets/demos/{held_out.path}",
        ):
            assert "No such file" in bash(sandbox, f"cat {path}")[1]
            assert bash(sandbox, f"echo spoilt >> {path}")[0] != 0
        for change in ("echo spoilt >>", "rm", "chmod 0"):
            assert "Read-only" in bash(sandbox, f"{change} /evidence/trials/{sealed}/ticks.csv")[1]
        assert bash(sandbox, f"ln /evidence/trials/{sealed}/ticks.csv link")[0] != 0

    assert (ledger.read_bytes(), test_video.read_bytes()) == before
    for shown in (f"{sealed}/video.mp4", "demos/train/", "demos/validation/", candidate.digest):
        assert shown in listing
    for hidden in (running.id, held_out.files["video.mp4"], "ledger.sqlite", "operator-1"):
        assert hidden not in listing
    running.seal("operator")


def test_a_trial_that_became_a_test_episode_is_held_out_but_still_counted(endorsi, workspace):
    candidate = add_candidate(workspace)
    trials = [add_trial(workspace, candidate, ticks=ticks) for ticks in (10, 11, 12)]
    assert endorsi("data", "import", "--name", "own", *(f"--trial={trial}" for trial in trials)).code == 0
    episodes = load_dataset(workspace, "own").manifest.episodes
    with open_sandbox(workspace, None, Allowance()) as sandbox:
        assert set(bash(sandbox, "ls /evidence/trials")[1].split()) == {
            e.source for e in episodes if e.split != "test"
        }
        assert len(sandbox.index.trials) == 3


def test_the_checkout_the_home_folder_and_the_twin_are_hidden(workspace, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".netrc").write_text("password")
    with open_sandbox(workspace, None, Allowance()) as sandbox:
        for path in (Path(__file__), Path(__file__).parents[2] / "pyproject.toml", tmp_path / ".netrc"):
            assert path.exists()
            assert bash(sandbox, f"test -e {path}")[0] == 1
        assert "ModuleNotFoundError" in sandbox.run(["python3", "-c", "import endorsi.twin.judge"]).failure
        assert "Read-only" in bash(sandbox, f"touch {jobs.__file__}")[1]


def test_a_models_folder_is_shown_unless_it_holds_the_workspace(workspace, tmp_path):
    (tmp_path / "hub").mkdir()
    (tmp_path / "hub" / "config.json").write_text("{}")
    with open_sandbox(workspace, None, Allowance(models=tmp_path / "hub")) as sandbox:
        assert bash(sandbox, "cat $HF_HUB_CACHE/config.json") == (0, "{}")
    with (
        pytest.raises(Refusal, match="would show"),
        open_sandbox(workspace, None, Allowance(models=tmp_path)),
    ):
        pass


def test_the_scratch_folder_has_a_history_that_commands_cannot_change(sandbox):
    bash(
        sandbox,
        "echo one > a.py; head -c 300k /dev/zero > weights; git init -q nested; echo two > nested/b.py",
    )
    sandbox.checkpoint("First")
    for attempt in ("echo x >> .git/config", "mkdir .git/hooks", "mv .git old", "rm -r .git"):
        assert bash(sandbox, attempt)[0] != 0
    assert bash(sandbox, "git log --format=%s --name-only")[1].split() == ["First", "a.py", "nested/b.py"]


def test_files_are_read_and_written_inside_so_a_link_leads_nowhere(sandbox, tmp_path):
    (tmp_path / "private").write_text("outside")
    bash(sandbox, f"ln -s {tmp_path} link")
    with pytest.raises(Refusal):
        sandbox.output_of(["cat", "link/private"])
    with pytest.raises(Refusal):
        sandbox.write("link/private", b"spoilt")
    assert (tmp_path / "private").read_text() == "outside"


def test_a_recipe_sees_nothing_that_a_command_or_a_try_has_written(workspace, tmp_path):
    add_dataset(workspace)
    left = [
        "/scratch/weights",
        "/scratch/work/weights",
        "/evidence/datasets/demos/.cache/weights",
        "/tries/1",
    ]
    code = f"import os; print(sum(map(os.path.exists, {left})))"
    with open_sandbox(workspace, None, Allowance()) as sandbox:
        (sandbox.tries / "1").mkdir()
        assert bash(sandbox, f"touch {' '.join(left[:3])}")[0] == 0
        assert sandbox.run(["python3", "-c", code]).out == b"4\n"
        assert sandbox.run_recipe({"recipe.py": code.encode()}, tmp_path / "clean", 120).out == b"0\n"


@pytest.mark.parametrize("name", ["work", ".git"])
def test_a_folder_that_is_mounted_by_name_is_never_a_link_to_the_outside(workspace, tmp_path, name):
    outside, scratch = tmp_path / "outside", workspace.root / "forge" / "scratch"
    outside.mkdir()
    (outside / "private").touch()
    scratch.mkdir(parents=True)
    (scratch / name).symlink_to(outside)
    with open_sandbox(workspace, None, Allowance()) as sandbox:
        assert bash(sandbox, f"test -d {name} && test ! -e {name}/private")[0] == 0
        assert "busy" in bash(sandbox, f"rmdir {name}")[1]


def test_the_command_says_that_it_does_not_work_inside(sandbox):
    code, output = bash(sandbox, "python -m endorsi evaluate ibvs")
    assert code == 1
    assert output.startswith("Error: the `endorsi` command does not work inside the sandbox.")


def test_where_bubblewrap_cannot_run_the_tests_skip(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", f"{refusing_bwrap(tmp_path).parent}:{os.environ['PATH']}")
    monkeypatch.delenv("CI", raising=False)
    with pytest.raises(pytest.skip.Exception, match="No permissions"):
        require_sandbox()


def refusing_bwrap(folder):
    broken = folder / "bwrap"
    broken.write_text("#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n")
    broken.chmod(0o755)
    return broken


def test_one_user_at_a_time(workspace):
    with exclusive(workspace), pytest.raises(Refusal, match="another"), exclusive(workspace):
        pass


def test_it_refuses_to_start_without_a_working_sandbox(endorsi, workspace, server, tmp_path, monkeypatch):
    refusing_bwrap(tmp_path)
    monkeypatch.setattr(jobs, "SYSTEM_PATH", f"{tmp_path}:{jobs.SYSTEM_PATH}")
    assert "does not work here (bwrap: No permissions" in endorsi("forge", "Improve it").err
    (tmp_path / "switch").write_text("1\n")
    monkeypatch.setattr("endorsi.sandbox.sandbox.APPARMOR_SWITCH", tmp_path / "switch")
    assert "Give bwrap a profile" in endorsi("forge", "Improve it").err
    monkeypatch.setattr("endorsi.sandbox.sandbox.SYSTEM_PATH", str(tmp_path / "empty"))
    assert "apt install bubblewrap" in endorsi("forge", "Improve it").err
    assert not server.requests
    assert not workspace.ledger.events()


def test_a_blinded_protocols_trials_are_withheld_until_it_is_unblinded(workspace):
    def shown():
        with open_sandbox(workspace, None, Allowance()) as sandbox:
            folders = {path.name for path in sandbox.evidence.glob("trials/*")}
            assert folders == {trial.id for trial in sandbox.index.trials}
            return folders

    candidate = add_candidate(workspace)
    conditions = (Condition("steady", candidate.digest),)
    create_protocol(
        workspace, "p", TrialProtocol(rig="twin", conditions=conditions, repeats=2, seed=0, blind=True)
    )
    plain = add_trial(workspace, candidate)
    blinded = add_trial(workspace, candidate, protocol="p", condition="steady")
    assert shown() == {plain}
    unblind(workspace, "p", "stopped early")
    assert shown() == {plain, blinded}
