"""The VLA's whole path, on a Qwen3-VL with a tiny configuration."""

import numpy as np
import pytest

from endorsi.evidence.authorisations import authorise
from endorsi.evidence.candidates import load_candidate
from endorsi.robot.rigs import twin_rig
from endorsi.runtime.frames import Frame
from endorsi.runtime.interfaces import Observation
from endorsi.runtime.planner import Planner
from endorsi.training import quantisation
from endorsi.twin.seeds import Seeds
from endorsi.twin.trials import run_trials
from endorsi_export import quantise
from endorsi_models.instructions import UNSEEN
from tests.builders import picture
from tests.policy_builders import add_sources, save_backbone


@pytest.fixture
def briefly(workspace, tmp_path):
    add_sources(workspace, episodes=4)
    backbone = save_backbone(tmp_path / "backbone", "qwen")
    return "--backbone", backbone, "--size", "small", "--steps", 3, "--batch-size", 4, "--device", "cpu"


def chunk_of(candidate):
    return Planner.load(candidate, "cpu").plan(Observation(Frame(picture(9), 0), (picture(9), picture(9)), 0))


def test_a_new_instruction_changes_the_actions_and_shares_the_backbone(workspace, endorsi, briefly):
    assert endorsi("compose", "zs-c", *briefly).code == 0
    assert endorsi("candidate", "revise", "zs-c", "--name", "told", "--instruction", "停止").code == 0
    first, second = load_candidate(workspace, "zs-c"), load_candidate(workspace, "told")
    assert (first.manifest.instruction, second.manifest.instruction) == (UNSEEN, "停止")
    assert np.abs(chunk_of(first) - chunk_of(second)).max() > 0.01
    assert first.manifest.files["backbone.bin"] == second.manifest.files["backbone.bin"]


def test_the_vla_runs_on_the_twin_evolves_and_is_distilled(workspace, endorsi, briefly):
    assert (
        endorsi(
            "train", "--name", "gen1", "--recipe", "gen1", "--policy", "vla", "--max-frames", 8, *briefly
        ).code
        == 0
    )
    parent = load_candidate(workspace, "gen1")
    authorise(workspace, parent, twin_rig(), 2, "operator-1")
    results = run_trials(parent, "plate", Seeds("training", 0, 2), record=workspace, jobs=1, time_limit_s=1.5)
    assert [result.cause for result in results] == ["time", "time"]
    finished = endorsi("evolve", "gen1", "--name", "gen2", "--recipe", "paper-matched", "--steps", 3)
    assert finished.code == 0, finished.err
    child = load_candidate(workspace, "gen2")
    assert child.manifest.files["weights.safetensors"] != parent.manifest.files["weights.safetensors"]
    assert child.manifest.files["backbone.bin"] == parent.manifest.files["backbone.bin"]
    words = "--name", "small", "--steps", 3, "--max-frames", 12, "--device", "cpu"
    assert endorsi("distil", "gen2", *words).code == 0
    student = load_candidate(workspace, "small").manifest
    assert (student.profile, student.parent) == (child.manifest.profile, child.digest)
    assert "backbone.bin" not in student.files


def test_an_int8_vla_has_a_smaller_backbone(workspace, endorsi, briefly, monkeypatch):
    monkeypatch.setattr(quantise, "MIN_MATRIX_ELEMENTS", 2048)
    monkeypatch.setattr(quantisation, "MAX_RISE", 1)
    assert (
        endorsi("train", "--name", "a", "--policy", "vla", "--dataset", "tracking", "--int8", *briefly).code
        == 0
    )
    fp32, int8 = (load_candidate(workspace, name) for name in ("a", "a-int8"))
    assert len(int8.read("backbone.bin")) < len(fp32.read("backbone.bin"))
    assert chunk_of(int8) == pytest.approx(chunk_of(fp32), abs=1)
