import shutil
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import msgspec
import pytest

from endorsi.evidence import imported
from endorsi.evidence.authorisations import authorise
from endorsi.evidence.bundle import export_bundle, import_bundle
from endorsi.evidence.files import digest_file, write_whole
from endorsi.evidence.ledger_checks import History
from endorsi.evidence.recordings import start_recording
from endorsi.evidence.round_files import TRANSCRIPT, round_folder
from endorsi.evidence.rounds import Closing, record
from endorsi.evidence.tables import new_ticks
from endorsi.evidence.trials import Arming, Conditions, find_trial
from endorsi.evidence.verify import verify
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import twin_rig
from tests.builders import add_candidate, add_trial, constant_graph
from tests.dataset_builders import add_dataset


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    workspace = Workspace.create(tmp_path_factory.mktemp("original"))
    add_dataset(workspace)
    first, second = add_candidate(workspace), add_candidate(workspace, "other", constant_graph((1, 2, 3)))
    trials = [add_trial(workspace, first, "S"), add_trial(workspace, second, "F", ticks=3)]
    return workspace, (first, second), trials


@pytest.fixture
def lab(original, tmp_path):
    source, candidates, trials = original
    workspace = Workspace(shutil.copytree(source.root, tmp_path / "copy"))
    return SimpleNamespace(
        workspace=workspace,
        candidate=candidates[0],
        candidates=[workspace.candidates / candidate.digest for candidate in candidates],
        trials=[workspace.trials / trial for trial in trials],
        dataset=workspace.datasets / "demos",
    )


def edit(path):
    path.write_bytes(path.read_bytes() + b" ")


def swap(first, second):
    aside = first.rename(first.with_name("aside"))
    second.rename(first)
    aside.rename(second)


def sql(lab, statements):
    with closing(sqlite3.connect(lab.workspace.ledger.path)) as database:
        database.executescript(f"DROP TRIGGER no_update; DROP TRIGGER no_delete; {statements}")


def cut(lab, rows):
    """Cut the ledger short, and mend its head to hide it."""
    last = lab.workspace.ledger.events()[-rows - 1]
    sql(lab, f"DELETE FROM events WHERE turn > {last.turn}; UPDATE heads SET hash = '{last.hash}';")


def test_a_copy_of_a_whole_workspace_verifies(lab):
    verdict = verify(lab.workspace)
    assert (verdict.ok, verdict.problems, verdict.notices) == (True, [], [])
    assert verdict.checked == {
        "events": 11,
        "candidates": 2,
        "datasets": 1,
        "trials": 2,
        "rounds": 0,
        "scenes": 0,
    }


TAMPERING = {
    "edited ticks": (lambda lab: edit(lab.trials[0] / "ticks.csv"), "ticks.csv was changed"),
    "deleted video": (lambda lab: (lab.trials[0] / "video.mp4").unlink(), "video.mp4 is missing"),
    "deleted trial": (lambda lab: shutil.rmtree(lab.trials[0]), "its folder is missing"),
    "swapped trials": (lambda lab: swap(*lab.trials), "holds another trial"),
    "swapped seals": (lambda lab: swap(*(t / "seal.json" for t in lab.trials)), "not the seal in the ledger"),
    "planted trial": (
        lambda lab: shutil.copytree(lab.trials[0], lab.workspace.trials / "x"),
        "ledger lacks it",
    ),
    "edited graph": (lambda lab: edit(lab.candidates[0] / "policy.onnx"), "policy.onnx was changed"),
    "edited manifest": (lambda lab: edit(lab.candidates[0] / "manifest.json"), "steady was altered"),
    "deleted candidate": (lambda lab: shutil.rmtree(lab.candidates[1]), "other was altered"),
    "swapped candidates": (lambda lab: swap(*lab.candidates), "steady was altered"),
    "edited split": (lambda lab: edit(lab.dataset / "dataset.json"), "dataset.json was changed"),
    "edited test episode": (
        lambda lab: edit(next(lab.dataset.glob("test/*/steps.npy"))),
        "steps.npy was changed",
    ),
    "deleted dataset": (lambda lab: shutil.rmtree(lab.dataset), "dataset.json is missing"),
    "swapped episodes": (
        lambda lab: swap(next(lab.dataset.glob("test/*")), next(lab.dataset.glob("train/*"))),
        "video.mp4 was changed",
    ),
    "edited row": (
        lambda lab: sql(lab, """UPDATE events SET data = replace(data, '"F"', '"S"')"""),
        "was edited",
    ),
    "garbled rows": (lambda lab: sql(lab, "UPDATE events SET data = '{'"), "was edited"),
    "deleted row": (lambda lab: sql(lab, "DELETE FROM events WHERE kind = 'outcome'"), "does not follow"),
    "swapped rows": (
        lambda lab: sql(lab, "UPDATE events SET turn = -turn WHERE turn = 2"),
        "does not follow",
    ),
    "deleted last row": (lambda lab: sql(lab, "DELETE FROM events WHERE turn = 11"), "recorded head"),
    "cut short of a seal": (lambda lab: cut(lab, 1), "cut short of its seal"),
    "cut short of a trial": (lambda lab: cut(lab, 4), "ledger lacks it"),
}


@pytest.mark.parametrize("kind", TAMPERING)
def test_tampering_is_found(lab, kind):
    tamper, expected = TAMPERING[kind]
    tamper(lab)
    verdict = verify(lab.workspace)
    assert not verdict.ok
    assert expected in verdict.describe()


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"digest": "0" * 64}, "was not frozen before it"),
        ({"authorisation": None}, "was not authorised before it"),
        ({"rig": "bench"}, "was authorised for rig twin, and ran on bench"),
        ({}, "after its authorised attempts were used"),
    ],
)
def test_a_trial_that_was_not_allowed_is_found_in_a_whole_chain(lab, changes, expected):
    arming = find_trial(lab.workspace, lab.trials[0].name).arming
    lab.workspace.ledger.append("arming", "extra", msgspec.structs.replace(arming, **changes))
    assert expected in verify(lab.workspace).describe()


def test_what_a_kill_leaves_is_a_notice(lab):
    workspace = lab.workspace
    authorise(workspace, lab.candidate, twin_rig(), 1, "operator-1")
    unsealed = start_recording(workspace, lab.candidate, twin_rig(), "twin", Conditions())
    shutil.copytree(unsealed.folder, workspace.trials / "never-armed")
    (lab.trials[1] / "seal.json").unlink()
    for folder in (
        workspace.candidates / ("a" * 64),
        workspace.datasets / "new",
        workspace.datasets / ".partial-1",
    ):
        folder.mkdir()
    verdict = verify(workspace)
    unsealed.seal("operator")
    assert (verdict.ok, len(verdict.notices)) == (True, 6)


@pytest.mark.parametrize(
    ("harm", "problem"), [(edit, "was changed"), (lambda path: shutil.rmtree(path.parent), "is missing")]
)
def test_a_rounds_transcript_is_checked_where_the_round_ran(workspace, tmp_path, harm, problem):
    path = round_folder(workspace, "round-1") / TRANSCRIPT
    write_whole(path, b"[]")
    record(workspace, "round-1", Closing(reason="done", transcript=digest_file(path)))
    record(workspace, "round-2", Closing(reason="the model was never asked", transcript=None))
    assert verify(workspace).ok
    harm(path)
    assert verify(workspace).problems == [f"round-1: forge/rounds/round-1/transcript.json {problem}"]

    export_bundle(workspace, tmp_path / "out.zip")
    import_bundle(other := Workspace.create(tmp_path / "other"), tmp_path / "out.zip")
    verdict = verify(other)
    assert verdict.ok
    assert verdict.notices == ["round-1 ran in another workspace, and its transcript is not here"]


def test_a_trial_that_is_armed_while_the_workspace_is_verified_is_no_problem(workspace, monkeypatch):
    read = History.read

    def read_and_then_arm(ledger):
        history = read(ledger)
        add_trial(workspace, None)
        return history

    monkeypatch.setattr(History, "read", read_and_then_arm)
    verdict = verify(workspace)
    assert (verdict.problems, verdict.notices) == ([], [])


def test_an_unsealed_trial_that_the_ledger_lacks_is_a_problem(lab):
    cut(lab, 4)
    (lab.trials[1] / "seal.json").unlink()
    assert "ledger lacks it" in verify(lab.workspace).problems[0]


def test_an_import_of_a_trial_that_ends_just_before_its_commit_is_a_notice(workspace, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(imported, "sync", interrupt)
    rig = twin_rig()
    arming = Arming(
        candidate="teleop",
        digest=None,
        authorisation=None,
        rig=rig.name,
        kind="physical",
        conditions=Conditions(),
        imported="drive.mp4",
    )
    with pytest.raises(KeyboardInterrupt), imported.import_trial(workspace, arming, rig, None) as files:
        files.add_ticks(new_ticks(rig.robot, 2))
    verdict = verify(workspace)
    assert verdict.problems == []
    assert "is not in the ledger" in verdict.notices[0]
