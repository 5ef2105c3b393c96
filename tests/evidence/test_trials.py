import os
import shutil
import sqlite3

import numpy as np
import pytest

from endorsi.errors import Refusal
from endorsi.evidence.recordings import (
    open_recording,
    seal_interrupted,
    start_recording,
)
from endorsi.evidence.tables import new_ticks
from endorsi.evidence.trials import Conditions, find_trial
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import twin_rig
from tests.builders import add_candidate, add_trial, picture


@pytest.mark.parametrize("name", ["video.mp4", "ticks.csv", "frames.csv"])
def test_a_recording_torn_at_any_byte_keeps_all_before_the_tear(workspace, name):
    whole = open_recording(workspace, add_trial(workspace, add_candidate(workspace), ticks=6))
    content, counts = (whole.folder / name).read_bytes(), []
    for length in np.linspace(0, len(content), 30, dtype=int):
        writer = start_recording(workspace, None, twin_rig(), "twin", Conditions())
        for file in ("video.mp4", "ticks.csv", "frames.csv"):
            shutil.copyfile(whole.folder / file, writer.folder / file)
        os.truncate(writer.folder / name, length)
        writer.seal("interrupted")
        torn = open_recording(workspace, writer.id)
        assert (torn.ticks == whole.ticks[: len(torn.ticks)]).all()
        assert len(list(torn.frames())) == len(torn.frame_times_s)
        counts.append(len(torn.ticks) + len(torn.frame_times_s))
    assert counts == sorted(counts)
    assert set(counts) == set(range(6, 13))


def test_a_running_trial_is_readable_and_is_not_sealed_from_outside(workspace):
    writer = start_recording(workspace, None, twin_rig(), "twin", Conditions())
    writer.add_ticks(new_ticks(twin_rig().robot, 3))
    for index in range(5):
        writer.add_frame(picture(index), index / 20)
    assert seal_interrupted(workspace) == []
    recording = open_recording(workspace, writer.id)
    assert (len(recording.ticks), len(recording.frame_times_s)) == (3, 4)
    assert writer.seal("operator").frames == 5


def test_a_trial_with_no_frame_can_be_sealed(workspace):
    writer = start_recording(workspace, None, twin_rig(), "twin", Conditions())
    assert writer.seal("camera_error").frames == 0
    assert list(open_recording(workspace, writer.id).frames()) == []


def test_a_correction_needs_a_reason_and_keeps_the_first_label(workspace, endorsi):
    trial_id = add_trial(workspace, add_candidate(workspace), "S", note="滑入 <b>")
    assert "Give a reason" in endorsi("trials", "label", trial_id, "F").err
    assert endorsi("trials", "label", trial_id, "F", "--reason", "wrong key").code == 0
    assert endorsi("trials", "label", trial_id, "F", "--click", 0, 0.4, 0.6).code == 0
    label = find_trial(workspace, trial_id).label
    assert (label.outcome, label.note, label.click) == ("F", "滑入 <b>", (0, 0.4, 0.6))
    kinds = [event.kind for event in workspace.ledger.events(subject=trial_id)]
    assert kinds == ["arming", "outcome", "seal", "correction", "note"]
    assert endorsi("trials", "show", trial_id, "--json").json["frames"] == 4


@pytest.mark.parametrize("statement", ["UPDATE events SET who = 'x'", "DELETE FROM events"])
def test_the_ledger_is_append_only(workspace, statement):
    add_candidate(workspace)
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        sqlite3.connect(workspace.ledger.path).execute(statement)


def test_a_missing_ledger_is_never_started_afresh(workspace, endorsi):
    add_candidate(workspace)
    workspace.ledger.path.unlink()
    endorsi("init")
    assert "cannot use the ledger" in endorsi("trials", "list").err


def test_a_workspace_from_a_newer_version_is_refused(workspace):
    (workspace.root / "endorsi.toml").write_text("format = 3\n")
    with pytest.raises(Refusal, match="newer EndoRSI"):
        Workspace(workspace.root)


def test_a_trial_damaged_by_a_power_cut_can_still_be_listed_and_labelled(workspace, endorsi):
    writer = start_recording(workspace, None, twin_rig(), "twin", Conditions())
    trial_id, folder = writer.id, writer.folder
    del writer
    (folder / "ticks.csv").write_bytes(b"header\nrubbish\n")
    labelled = endorsi("trials", "label", trial_id, "F", "--json").json
    assert (labelled["outcome"], labelled["stop"]) == ("F", "damaged")


@pytest.mark.parametrize(
    ("typed", "kept"), [(" Wrong_way", "wrong way"), ("Blood  on-lens", "blood on-lens")]
)
def test_a_cause_has_one_spelling_whoever_gives_it(workspace, typed, kept):
    assert find_trial(workspace, add_trial(workspace, None, "F", 1, cause=typed)).cause == kept
