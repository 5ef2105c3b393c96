import getpass
import os
import subprocess
import sys

import pytest

from tests.builders import add_candidate, constant_graph

HEAVY = ["av", "cv2", "msgspec", "numpy", "onnxruntime", "scipy", "starlette", "torch"]


def without(packages, *words, **environment):
    code = f"import sys; sys.modules.update(dict.fromkeys({packages}))"
    code += "; from endorsi.cli.main import main; main()"
    command = [sys.executable, "-c", code, *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, env=os.environ | environment, check=False)


def test_help_loads_no_heavy_package():
    finished = without(HEAVY, "--help")
    assert finished.returncode == 0, finished.stderr
    assert "authorise" in finished.stdout


def test_the_shell_completes_a_subcommand():
    asked = {"_ENDORSI_COMPLETE": "bash_complete", "COMP_WORDS": "endorsi candidate ch", "COMP_CWORD": "2"}
    assert without(HEAVY, **asked).stdout == "plain,check\n"


@pytest.mark.parametrize(
    ("package", "words", "extra"),
    [
        ("onnxruntime", ["run", "gen1", "--rig", "twin"], "cpu"),
        ("numba", ["evaluate", "teacher"], "research"),
        ("matplotlib", ["report"], "analysis"),
        ("matplotlib", ["demo"], "research"),
    ],
)
def test_a_missing_extra_is_named(workspace, package, words, extra):
    finished = without([package], "-w", workspace.root, *words)
    assert finished.returncode == 1
    assert f"`{extra}` extra" in finished.stderr
    assert "Traceback" not in finished.stderr


def test_a_folder_that_is_no_workspace_is_refused_with_the_remedy(tmp_path):
    assert "endorsi init DIR" in without([], "trials", "list", "-w", tmp_path).stderr


def test_a_zipped_workspace_is_refused_with_the_remedy(endorsi, tmp_path):
    (tmp_path / "lab.zip").touch()
    assert "Unpack it" in endorsi("verify", "-w", tmp_path / "lab.zip").err


def test_a_read_only_workspace_is_named_as_such(endorsi, workspace, tmp_path, monkeypatch):
    (tmp_path / "mine.onnx").write_bytes(constant_graph())
    monkeypatch.setattr(os, "access", lambda _, mode: mode != os.W_OK)  # permissions do not bind root
    refused = endorsi("candidate", "add", tmp_path / "mine.onnx", "--name", "mine")
    assert f"{workspace.candidates} is read-only" in refused.err


@pytest.mark.parametrize(
    "line",
    [
        "doctor --rig twin --seconds",
        "candidate add . --name mine --rate-hz",
        "rig calibrate --rig twin --feed-mm-s",
        "data import . --name demos --offset",
    ],
)
@pytest.mark.parametrize("number", ["nan", "inf"])
def test_an_option_takes_only_a_finite_number(endorsi, line, number):
    assert f"Invalid value for '{line.split()[-1]}'" in endorsi(*line.split(), number).err


def test_the_workspace_may_be_named_after_any_group(endorsi, tmp_path):
    assert "is not a workspace" in endorsi("candidate", "-w", tmp_path, "list").err


def test_a_user_with_no_login_name_is_told_how_to_give_one(workspace, endorsi, monkeypatch):
    def unknown():
        raise KeyError("getpwuid(): uid not found: 1234")

    add_candidate(workspace)
    monkeypatch.setattr(getpass, "getuser", unknown)
    assert "LOGNAME" in endorsi("withdraw", "steady", "--reason", "done").err
