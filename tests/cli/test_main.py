import os
import subprocess
import sys

import pytest

from tests.builders import constant_graph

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
