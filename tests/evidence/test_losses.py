import os
import shutil
import threading

import pytest

from endorsi.analysis.report import write_report
from endorsi.errors import Refusal
from endorsi.evidence import recordings
from endorsi.evidence.bundle import export_bundle, import_bundle
from endorsi.evidence.candidates import GRAPH, Manifest, freeze, list_candidates, load_candidate
from endorsi.evidence.datasets import load_dataset
from endorsi.evidence.recordings import open_recording, seal_interrupted, start_recording
from endorsi.evidence.selection import select_trials
from endorsi.evidence.tables import new_ticks
from endorsi.evidence.trials import Conditions, find_trial
from endorsi.evidence.verify import verify
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import twin_rig
from tests.builders import add_candidate, add_trial, carry, picture, wait_for
from tests.dataset_builders import add_dataset
from tests.evidence.test_scenes import add_scene


def zero(path, start):
    with path.open("r+b") as file:
        file.seek(start)
        file.write(bytes(512))


def interrupted_trial(workspace):
    writer = start_recording(workspace, None, twin_rig(), "twin", Conditions())
    for index in range(40):
        writer.add_frame(picture(index), index / 20)
    writer.add_ticks(new_ticks(writer.robot, 40))
    return writer.folder


SEALED_HARM = {
    "deleted": shutil.rmtree,
    "truncated": lambda folder: os.truncate(folder / "ticks.csv", 300),
    "torn seal": lambda folder: os.truncate(folder / "seal.json", 10),
}
UNSEALED_HARM = {
    "missing video": lambda folder: (folder / "video.mp4").unlink(),
    "missing header": lambda folder: (folder / "trial.json").unlink(),
    "hole in the ticks": lambda folder: zero(folder / "ticks.csv", 1024),
    "hole in the video": lambda folder: zero(folder / "video.mp4", 2048),
}


@pytest.mark.parametrize("harm", SEALED_HARM)
def test_a_lost_trial_counts_the_lab_goes_on_and_a_good_copy_repairs_it(workspace, endorsi, tmp_path, harm):
    candidate = add_candidate(workspace)
    good, bad = add_trial(workspace, candidate, "S"), add_trial(workspace, candidate, "F")
    other = Workspace(shutil.copytree(workspace.root, tmp_path / "other"))
    assert "is whole" in endorsi("trials", "lose", bad, "--reason", "it failed").err
    SEALED_HARM[harm](workspace.trials / bad)
    assert f"trials lose {bad}" in endorsi("bundle", "export", tmp_path / "since.zip").err

    assert endorsi("trials", "lose", bad, "--reason", "disk fault", "--json").json["lost"] == "disk fault"
    assert (verify(workspace).ok, [trial.id for trial in select_trials(workspace)]) == (True, [good])
    assert endorsi("stats", "outcomes", "--json").json["arms"]["steady"]["n"] == 2
    assert endorsi("trials", "show", bad).code == endorsi("stats", "lunges").code == 0
    carry(workspace, empty := Workspace.create(tmp_path / "empty"))
    assert (verify(empty).ok, find_trial(empty, bad).lost) == (True, "disk fault")

    export_bundle(workspace, tmp_path / "since.zip")
    import_bundle(other, tmp_path / "since.zip")
    assert not find_trial(other, bad).lost
    export_bundle(other, tmp_path / "repair.zip", since=tmp_path / "since.zip")
    assert import_bundle(workspace, tmp_path / "repair.zip").repaired == 1
    assert (verify(workspace).problems, verify(workspace).notices, len(select_trials(workspace))) == (
        [],
        [],
        2,
    )


def test_the_report_tells_of_a_lost_trial(workspace, endorsi):
    trial_id = add_trial(workspace, add_candidate(workspace))
    os.truncate(workspace.trials / trial_id / "ticks.csv", 10)
    assert "trials lose" in endorsi("report").err
    endorsi("trials", "lose", trial_id, "--reason", "disk fault")
    assert "recording lost: disk fault" in write_report(workspace).read_text()


@pytest.mark.parametrize("harm", UNSEALED_HARM)
def test_a_damaged_interrupted_trial_stops_no_cart_fails_verify_and_can_be_lost(
    workspace, endorsi, tmp_path, harm
):
    folder = interrupted_trial(workspace)
    UNSEALED_HARM[harm](folder)
    assert seal_interrupted(workspace) == []
    assert f"trials lose {folder.name}" in verify(workspace).problems[0]
    assert endorsi("trials", "label", folder.name, "F", "--json").json["stop"] == "damaged"
    assert endorsi("trials", "lose", folder.name, "--reason", "power cut").code == 0
    assert verify(workspace).ok
    assert carry(workspace, Workspace.create(tmp_path / "other")).events == 3


def test_the_zeros_that_a_power_cut_leaves_at_the_end_cost_only_that_end(workspace):
    folder = interrupted_trial(workspace)
    for name in ("ticks.csv", "video.mp4"):
        zero(folder / name, (folder / name).stat().st_size - 30)
    assert seal_interrupted(workspace) == [folder.name]
    recording = open_recording(workspace, folder.name)
    assert (len(recording.ticks), len(list(recording.frames()))) == (39, len(recording.frame_times_s))
    assert len(recording.frame_times_s) >= 38


def test_a_running_trial_cannot_be_lost(workspace, endorsi):
    writer = start_recording(workspace, None, twin_rig(), "twin", Conditions())
    assert "is running" in endorsi("trials", "lose", writer.id, "--reason", "a slip").err


def test_a_bundle_also_repairs_a_candidate_and_a_dataset(workspace, endorsi, tmp_path):
    candidate, dataset = add_candidate(workspace), add_dataset(workspace)
    export_bundle(workspace, tmp_path / "good.zip", dataset_names=["demos"])
    for path in (candidate.path(GRAPH), dataset.files()[-1]):
        path.write_bytes(b"damaged")
    with pytest.raises(Refusal, match="was changed"):
        export_bundle(workspace, tmp_path / "bad.zip")
    assert endorsi("candidate", "lose", "steady", "--reason", "disk fault").code == 0
    assert (list_candidates(workspace), export_bundle(workspace, tmp_path / "bad.zip").candidates) == ([], 0)
    assert endorsi("bundle", "import", tmp_path / "good.zip", "--json").json["repaired"] == 2
    assert (load_candidate(workspace, "steady"), load_dataset(workspace, "demos")) == (candidate, dataset)
    assert verify(workspace).ok


def test_a_commit_is_flushed_with_its_folder(workspace):
    with workspace.ledger._database(write=True) as database:
        assert database.execute("PRAGMA synchronous").fetchone() == (3,), "EXTRA"


STORES = {
    "candidates": lambda workspace: freeze(
        workspace, Manifest(name="a"), {GRAPH: b"1", "trials/a.jpg": b"2"}
    ),
    "datasets": add_dataset,
    "scenes": lambda workspace: add_scene(workspace, "lumen"),
}


@pytest.mark.parametrize("folder", STORES)
def test_every_file_and_folder_of_what_is_stored_is_flushed(workspace, monkeypatch, folder):
    flushed = set()
    monkeypatch.setattr(os, "fsync", lambda descriptor: flushed.add(os.fstat(descriptor).st_ino))
    STORES[folder](workspace)
    paths = [workspace.root / folder, *(workspace.root / folder).rglob("*")]
    assert [path for path in paths if path.stat().st_ino not in flushed] == []


def test_a_running_trial_reaches_the_disk_and_never_waits_for_it(workspace, monkeypatch):
    assert recordings.SYNC_S <= 0.5
    monkeypatch.setattr(recordings, "SYNC_S", 0.001)
    writer = start_recording(workspace, None, twin_rig(), "twin", Conditions())
    flushed, disk_answers = {}, threading.Event()

    def slow_fsync(descriptor):
        disk_answers.wait()
        flushed[os.fstat(descriptor).st_ino] = os.fstat(descriptor).st_size

    monkeypatch.setattr(os, "fsync", slow_fsync)
    for index in range(20):
        writer.add_ticks(new_ticks(writer.robot, 1))
        writer.add_frame(picture(index), index / 20)
    disk_answers.set()
    files = [(writer.folder / name).stat() for name in ("ticks.csv", "frames.csv", "video.mp4")]
    wait_for(lambda: all(flushed.get(file.st_ino) == file.st_size for file in files))
    writer.seal("operator")
