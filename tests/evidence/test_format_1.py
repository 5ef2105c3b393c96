"""A workspace as format 1 was first written. It is never edited: every later version must open it."""

import shutil
from pathlib import Path

import pytest

from endorsi.errors import Refusal
from endorsi.evidence.authorisations import (
    attempts_left,
    authorise,
    next_authorisation,
    record_sign_check,
    signs_checked,
)
from endorsi.evidence.candidates import load_candidate
from endorsi.evidence.recordings import open_recording
from endorsi.evidence.trials import list_trials
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import load_rig
from endorsi.runtime.frames import Frame
from endorsi.runtime.interfaces import Observation
from endorsi.runtime.planner import Planner
from tests.builders import add_rig


@pytest.fixture
def workspace(tmp_path):
    return Workspace(shutil.copytree(Path(__file__).parents[1] / "data" / "format-1", tmp_path / "lab"))


def test_its_trials_open_and_the_interrupted_one_can_be_labelled(workspace, endorsi):
    assert endorsi("verify", "--json").json["problems"] == []
    listed = endorsi("trials", "list", "--json").json
    rows = [(trial["candidate"], trial["outcome"], trial["ticks"]) for trial in listed]
    assert rows == [("first", "F", 4), ("second", "S", 4), ("second", None, 2)]
    corrected = list_trials(workspace)[1]
    assert (corrected.label.note, corrected.label.click) == ("caught the rim", (0, 0.25, 0.5))
    recording = open_recording(workspace, corrected.id)
    assert recording.ticks["limited"].tolist() == [[2, 20, -30]] * 4
    assert [round(frame[200, 200, 1] / 10) for frame in recording.frames()] == [0, 1, 2, 3]
    assert endorsi("trials", "label", listed[2]["id"], "F").code == 0
    assert endorsi("verify").code == 0
    assert endorsi("report").code == 0


def test_its_candidate_runs_and_is_still_authorised_for_its_rig(workspace):
    candidate, rig = load_candidate(workspace, "second"), load_rig(workspace, "cart")
    manifest = candidate.manifest
    assert (manifest.instruction, manifest.decoding, manifest.motor_gain) == (
        "慢慢前进",
        "ensemble",
        (1, 2, 2),
    )
    assert signs_checked(workspace, rig, anywhere=True)
    record_sign_check(workspace, rig, {}, "operator-2")  # this copy is in a new place
    assert next_authorisation(workspace, candidate, rig).who == "operator-1"
    assert attempts_left(workspace, candidate, rig) == 3
    pixels = next(open_recording(workspace, list_trials(workspace)[0].id).frames())
    chunk = Planner.load(candidate).plan(Observation(Frame(pixels, 0), (pixels, pixels), 0))
    assert chunk[0].tolist() == [10, 20, -30]


def test_its_dataset_and_protocol_open(endorsi):
    audit = endorsi("data", "audit", "demos", "--json").json
    assert (audit["episodes"], audit["frames"], audit["action_max"]) == (3, 15, [5, 2, -2])
    assert endorsi("protocol", "show", "pilot").code == 0


def test_its_ticks_gain_the_fields_of_format_2(workspace):
    recording = open_recording(workspace, list_trials(workspace)[0].id)
    assert recording.robot.names == ("m1", "m3", "m4")
    assert recording.ticks["position"][3] == pytest.approx(
        [2 * 0.85 * 0.15, 20 * 0.25 * 0.15, -30 * 0.25 * 0.15]
    )
    assert not recording.ticks["intervention"].any()


def test_reading_changes_nothing_and_the_first_write_shuts_older_releases_out(workspace, endorsi):
    def stored():
        return {path: path.read_bytes() for path in workspace.root.rglob("*") if path.is_file()}

    before, trial_id = stored(), list_trials(workspace)[0].id
    for words in (
        ["verify"],
        ["trials", "list"],
        ["trials", "show", trial_id],
        ["protocol", "show", "pilot"],
    ):
        assert endorsi(*words).code == 0
    assert endorsi("withdraw", "second", "--reason", "").code != 0
    assert stored() == before
    assert endorsi("withdraw", "second", "--reason", "done").code == 0
    assert (workspace.root / "endorsi.toml").read_text() == "format = 2\n"


def test_its_pass_holds_for_its_authorisations_alone_and_never_on_er1(workspace):
    candidate = load_candidate(workspace, "first")
    rigs = [add_rig(workspace, "port", "/dev/v4l/by-id/scope", name, name) for name in ("er2", "er1")]
    workspace.ledger.append("preflight", candidate.digest, {"hazards": [], "warnings": [], "figures": {}})
    for rig in rigs:
        record_sign_check(workspace, rig, {}, "operator-1")
        entry = {"rig": rig.name, "rig_digest": rig.digest, "trials": 1, "override": None, "after": []}
        workspace.ledger.append("authorisation", candidate.digest, entry, "operator-1")
    assert next_authorisation(workspace, candidate, rigs[0]).who == "operator-1"
    with pytest.raises(Refusal, match="not run for"):
        next_authorisation(workspace, candidate, rigs[1])
    with pytest.raises(Refusal, match="not run for"):
        authorise(workspace, candidate, rigs[0], 1, "operator-1")
