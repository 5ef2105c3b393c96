import pytest

from endorsi.errors import Refusal
from endorsi.evidence import candidates
from endorsi.evidence.candidates import GRAPH, Manifest, Profile, freeze, load_candidate, revise
from endorsi.evidence.files import digest_file
from tests.builders import add_candidate, constant_graph
from tests.drivers.toy import add_toy_rig


def test_a_candidate_is_found_by_name_or_digest(workspace):
    frozen = add_candidate(workspace)
    assert frozen.digest == digest_file(frozen.folder / "manifest.json")
    assert load_candidate(workspace, "steady") == load_candidate(workspace, frozen.digest[:8]) == frozen
    with pytest.raises(Refusal, match="no candidate"):
        load_candidate(workspace, frozen.digest[:3])


@pytest.mark.parametrize(
    ("manifest", "file", "cause"),
    [
        (Manifest(name="steady"), GRAPH, "is taken"),
        (Manifest(name="teacher"), GRAPH, "is taken"),
        (Manifest(name="a/b"), GRAPH, "cannot name a candidate"),
        (Manifest(name="new"), "../escape", "cannot name a file"),
        (Manifest(name="new", profile=Profile(gains=(float("nan"), 1, 1))), GRAPH, "invalid setting.*gains"),
    ],
)
def test_a_refused_freeze_leaves_nothing(workspace, manifest, file, cause):
    frozen = add_candidate(workspace)
    with pytest.raises(Refusal, match=cause):
        freeze(workspace, manifest, {file: constant_graph((1, 2, 3))})
    assert list(workspace.candidates.iterdir()) == [frozen.folder]
    assert len(workspace.ledger.events()) == 1


def test_generations_share_a_large_file(workspace, monkeypatch):
    monkeypatch.setattr(candidates, "SHARED_BYTES", 1000)
    parent = freeze(workspace, Manifest(name="a"), {GRAPH: constant_graph(), "backbone.bin": bytes(1000)})
    child = revise(workspace, parent, "b", decoding="ensemble")
    assert child.path("backbone.bin") == parent.path("backbone.bin")
    assert child.manifest.parent == parent.digest
    child.path("backbone.bin").write_bytes(bytes(999))
    with pytest.raises(Refusal, match="altered"):
        load_candidate(workspace, "a")


def test_add_revise_and_show(endorsi, tmp_path):
    (tmp_path / "mine.onnx").write_bytes(constant_graph())
    added = endorsi("candidate", "add", tmp_path / "mine.onnx", "--name", "mine", "--json").json
    assert endorsi("candidate", "revise", "mine", "--name", "bolder", "--gains", 1, 2, 3).code == 0
    shown = endorsi("candidate", "show", "bolder", "--json").json
    assert (shown["parent"], shown["profile"]["gains"], shown["preflight"]) == (
        added["digest"],
        [1, 2, 3],
        None,
    )
    assert [entry["name"] for entry in endorsi("candidate", "list", "--json").json] == ["mine", "bolder"]


def test_the_limit_of_roll_is_shown_for_a_robot_that_rolls(endorsi, workspace):
    add_candidate(workspace, "rolls", robot=add_toy_rig(workspace).robot)
    add_candidate(workspace, "bends")
    assert "bending 120, roll 120 motor units" in endorsi("candidate", "show", "rolls").out
    assert "bending 120 motor units" in endorsi("candidate", "show", "bends").out


def test_a_file_that_is_no_graph_is_refused(endorsi, tmp_path):
    (tmp_path / "notes.onnx").write_text("not a graph at all")
    assert "not an ONNX graph" in endorsi("candidate", "add", tmp_path / "notes.onnx", "--name", "x").err


@pytest.mark.parametrize("file", ["backbone.sha256", "forge/weights/backbone.sha256"])
def test_a_vision_language_policy_holds_its_instruction_even_when_forged(workspace, file):
    assert freeze(workspace, Manifest(name="vla"), {GRAPH: b"graph", file: b"0"}).holds_instruction
    assert not add_candidate(workspace).holds_instruction
