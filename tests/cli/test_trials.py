import os
import re
import shutil
import subprocess
import sys

import pytest

from endorsi.errors import Refusal
from endorsi.evidence.authorisations import authorise
from endorsi.evidence.bundle import export_bundle
from endorsi.evidence.protocols import read_progress, record_deviation
from endorsi.evidence.recordings import start_recording
from endorsi.evidence.tables import new_ticks
from endorsi.evidence.trials import Conditions, Label, find_trial, label_trial
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import make_rig, twin_rig
from tests.builders import add_candidate, add_trial, constant_graph


def test_show_gives_every_label_the_takeovers_the_sensors_and_the_time_in_motion(workspace, endorsi):
    table = {"driver": "gym", "env": "lab:Roll-v0", "axes": ["roll"], "sensors": {"force": {"unit": "N"}}}
    rig = make_rig("roller", table)
    authorise(workspace, candidate := add_candidate(workspace, robot=rig.robot), rig, 1, "operator-1")
    writer = start_recording(workspace, candidate, rig, "simulator", Conditions())
    ticks = new_ticks(rig.robot, 200)
    ticks["time_s"], ticks["reason"] = [tick / 20 for tick in range(200)], ["none"] * 32 + ["operator"] * 168
    ticks["intervention"][[4, 5, 20]] = True
    writer.add_ticks(ticks)
    writer.add_readings("force", [0.1, 0.2], [0.25, 0.75])
    assert writer.seal("operator").duration_s == 1.6
    endorsi("trials", "label", writer.id, "S", "--cause", "Arrived", "--operator", "operator-1")
    endorsi("trials", "label", writer.id, "F", "--reason", "wrong lobe", "--operator", "operator-2")
    endorsi("trials", "label", writer.id, "F", "--cause", "wrong way")
    shown = endorsi("trials", "show", writer.id, "--json").json
    history = [(given["outcome"], given["cause"], given["reason"]) for given in shown["labels"]]
    assert history == [("S", "arrived", ""), ("F", "", "wrong lobe"), ("F", "wrong way", "")]
    assert (shown["duration_s"], shown["interventions"]) == (1.6, [[0.2, 0.3], [1, 1.05]])
    assert shown["sensors"] == {"force": {"unit": "N", "readings": 2, "least": [0.25], "greatest": [0.75]}}
    text = endorsi("trials", "show", writer.id).out
    assert all(words in text for words in ("0.20 to 0.30 s", "operator-2", "wrong lobe", "0.75"))
    assert "F (assisted, corrected)  wrong way" in endorsi("trials", "list").out


def test_the_list_takes_teleop_and_marks_a_set_up_check(workspace, endorsi):
    add_trial(workspace, add_candidate(workspace))
    add_trial(workspace, None, setup_check=True)
    (_, row) = endorsi("trials", "list", "--candidate", "teleop").out.splitlines()
    assert "S (set-up check)" in row


def test_a_click_must_be_on_a_frame_of_the_video_and_can_be_removed(workspace, endorsi):
    words = ("trials", "label", trial_id := add_trial(workspace, None, ticks=4), "S")
    assert "no frame 4" in endorsi(*words, "--click", 4, 0.5, 0.5).err
    endorsi(*words, "--click", 3, 0.5, 0.5)
    endorsi(*words, "--no-click")
    assert [given.label.click for given in find_trial(workspace, trial_id).labels] == [
        None,
        (3, 0.5, 0.5),
        None,
    ]


def test_a_label_or_a_deviation_that_rests_on_stale_state_is_refused(workspace, endorsi):
    trial = find_trial(workspace, add_trial(workspace, None))
    endorsi("trials", "label", trial.id, "S", "--note", "made elsewhere")
    with pytest.raises(Refusal, match="has changed since"):
        label_trial(workspace, trial.id, Label(outcome="S"), seen=trial.label_hash)
    specimens = ("--specimen", "a", "--specimen", "b")
    endorsi("protocol", "new", "p", "--rig", "twin", "--condition", "teleop", "--repeats", 2, *specimens)
    skipped = endorsi("protocol", "deviation", "p", "torn", "--action", "skip-specimen").out
    assert "slot 1, specimen a, repeat 1, condition teleop (skip-specimen): torn" in skipped
    with pytest.raises(Refusal, match="now due"):
        record_deviation(workspace, "p", "skip-specimen", "torn", seen=1)
    assert len(read_progress(workspace, "p").remaining) == 2


def test_no_command_tells_which_candidate_ran_in_a_blinded_protocol(tmp_path, workspace, endorsi):
    """Everything that is printed is the same, whichever of the two it was."""
    candidates = [
        add_candidate(workspace, name, constant_graph((n, 0, 0))) for n, name in enumerate(["a", "b"])
    ]
    conditions = ("--condition", "a", "--condition", "b")
    endorsi("protocol", "new", "p", "--rig", "twin", *conditions, "--repeats", 3, "--blind")
    for candidate in candidates:
        authorise(workspace, candidate, twin_rig(), 3, "operator-1")
    before, printed = shutil.copytree(workspace.root, tmp_path / "before"), []
    for candidate in candidates:
        shutil.rmtree(workspace.root)
        shutil.copytree(before, workspace.root)
        armed = Conditions(protocol="p", condition=candidate.name)
        (writer := start_recording(workspace, candidate, twin_rig(), "twin", armed)).seal("operator")
        commands = [
            f"trials label {writer.id} S --json",
            "trials list --json",
            "trials list --candidate a",
            f"trials show {writer.id} --json",
            "authorise a --rig twin --trials 1 --operator operator-1 --yes",
            "withdraw a --reason doubt --json",
            "protocol show p",
            "protocol deviation p doubt --action end-condition --condition a",
            "stats outcomes",
        ]
        text = "".join(f"{done.out}{done.err}" for done in (endorsi(*line.split()) for line in commands))
        printed.append(re.sub(r"\d{4}-\d\d-\d\dT[\d:.]+", "", text.replace(writer.id, "")))
    assert printed[0] == printed[1]
    assert '"candidate": "blinded"' in printed[0]


def test_evolve_learns_nothing_from_a_blinded_protocol_and_says_so(workspace, endorsi):
    candidate = add_candidate(workspace)
    endorsi("protocol", "new", "p", "--rig", "twin", "--condition", "steady", "--repeats", 2, "--blind")
    add_trial(workspace, candidate, "S", protocol="p", condition="steady")
    refusal = endorsi("evolve", "steady", "--name", "child").err
    assert ("no such trials" in refusal, "protocol p is blinded" in refusal) == (True, True)


def test_ending_one_condition_leaves_the_others(workspace, endorsi):
    conditions = ("--condition", "a=teleop", "--condition", "b=teleop")
    endorsi("protocol", "new", "p", "--rig", "twin", *conditions, "--repeats", 2)
    endorsi("protocol", "deviation", "p", "withdrawn", "--action", "end-condition", "--condition", "b")
    assert [slot.condition.name for slot in read_progress(workspace, "p").remaining] == ["a", "a"]


def test_a_name_that_is_not_utf_8_is_refused(workspace, endorsi, monkeypatch):
    trial_id, name = add_trial(workspace, None), os.fsdecode(b"Jos\xe9")
    assert "not UTF-8" in endorsi("trials", "label", trial_id, "S", "--operator", name).err
    monkeypatch.setenv("LOGNAME", name)
    assert "not UTF-8" in endorsi("trials", "label", trial_id, "S").err


def test_an_import_with_no_room_says_so_and_leaves_nothing(workspace, tmp_path):
    add_trial(source := Workspace.create(tmp_path / "source"), None)
    export_bundle(source, tmp_path / "bundle.zip")
    before = set(workspace.root.rglob("*"))
    # Not by `preexec_fn`, whose fork can deadlock beside the threads that earlier tests have left.
    limited = ["prlimit", "--fsize=0", sys.executable, "-m", "endorsi", "-w", workspace.root]
    finished = subprocess.run(
        [*limited, "bundle", "import", tmp_path / "bundle.zip"], capture_output=True, text=True
    )
    assert (finished.stderr[:6], "free space" in finished.stderr) == ("Error:", True)
    assert set(workspace.root.rglob("*")) == before
