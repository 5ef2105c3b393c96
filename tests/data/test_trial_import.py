import numpy as np
import pytest

from endorsi.evidence.recordings import open_recording
from endorsi.evidence.selection import select_trials
from endorsi.evidence.verify import verify
from tests.builders import add_candidate, add_trial
from tests.dataset_builders import number_of, numbered, steer, write_episode, write_recording

TIMES = [0, 0.1, 0.2]


@pytest.fixture
def run(endorsi, folder):
    return lambda *words: endorsi("trials", "import", folder, *words)


def test_drives_become_sealed_trials_with_the_outcomes_of_a_table(workspace, folder, run):
    write_episode(folder, "a", TIMES)
    write_episode(folder, "b", TIMES[:2])
    assert "does not say how it ended" in run().err
    (folder / "ends.csv").write_text("File;Outcome;Cause;Specimen\nB.mp4;failed;Wrong-way;2.0\na;S;;1\n")
    run("--outcomes", folder / "ends.csv", "--scene", "lobe", "--operator", "operator-1")
    a, b = select_trials(workspace, candidate="teleop", scene="lobe", imported=True, sealed=True)
    assert [(t.result, t.cause, t.arming.conditions.specimen) for t in (a, b)] == [
        ("S", "", "1"),
        ("F", "wrong way", "2"),
    ]
    recording = open_recording(workspace, a.id)
    assert ([number_of(frame) for frame in recording.frames()], recording.frame_times_s.tolist()) == (
        [0, 1, 2],
        TIMES,
    )
    ticks = recording.ticks
    assert ticks["frame"].tolist() == ticks["limited"][:, 0].tolist() == [0, 0, 1, 1, 2]
    assert (ticks["intervention"].all(), ticks["position"][-1, 0]) == (True, pytest.approx(2 * 0.85 / 20))
    assert (verify(workspace).ok, a.arming.authorisation, a.operator) == (True, None, "operator-1")
    for suffix in ("mp4", "csv"):
        (folder / f"a.{suffix}").rename(folder / f"renamed.{suffix}")
    (folder / "ends.csv").unlink()
    assert (f"renamed.mp4 ({a.id})" in run("--outcome", "F").out, len(select_trials(workspace))) == (True, 2)


def test_a_candidates_recording_needs_no_authorisation_and_keeps_takeovers_and_sensors(
    workspace, folder, run
):
    add_candidate(workspace)
    rows = [[1, 2, 3, step / 4, step == 2] for step in range(3)]
    write_recording(folder, "a", map(numbered, range(3)), rows, "t,m1,m3,m4,N,intervention")
    run("--candidate", "steady", "--outcome", "S", "--sensor", "force=N")
    (trial,) = select_trials(workspace, lineage="steady")
    assert (trial.result, trial.hands_s, bool(trial.arming.imported), verify(workspace).ok) == (
        "A",
        0.05,
        True,
        True,
    )
    readings = open_recording(workspace, trial.id).readings("force")
    assert (readings["time_s"].tolist(), readings["value"].ravel().tolist()) == (
        [0, 0.05, 0.1],
        [0, 0.25, 0.5],
    )
    assert select_trials(workspace, imported=False) == []


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("episode,outcome\na,S\n", "no row for b.mp4"),
        ("episode,outcome\na,S\nb,maybe\n", "row 3, column outcome"),
        ("episode,outcome\na,S\nb,S\nA,F\n", "row 4, column episode"),
        ("episode,outcome\na,S\nb,S\nc,F\n", "must name one recording"),
    ],
)
def test_a_table_that_does_not_fit_stores_nothing(workspace, tmp_path, folder, run, table, message):
    for name in "ab":
        write_episode(folder, name, TIMES)
    (tmp_path / "ends.csv").write_text(table)
    assert message in run("--outcomes", tmp_path / "ends.csv").err
    assert (workspace.ledger.events(), list(workspace.trials.iterdir())) == ([], [])


def test_commands_that_the_picture_contradicts_are_not_stored(workspace, folder, run):
    commands, frames = steer(44)
    write_recording(folder, "a", frames, commands * np.array([1, -1, 1]))
    assert "m3 is reversed" in run("--outcome", "S").err
    assert workspace.ledger.events() == []


def test_an_exported_replay_or_set_up_check_is_still_one_when_it_is_imported(endorsi, workspace, tmp_path):
    add_trial(workspace, None, kind="replay", setup_check=True, hands=4)
    endorsi("data", "export", "--trials", "teleop", tmp_path / "out")
    endorsi("trials", "import", tmp_path / "out")
    (trial,) = select_trials(workspace, imported=True, setup_checks=True)
    assert (trial.arming.kind, trial.arming.conditions.setup_check) == ("replay", True)


def test_commands_that_are_held_over_a_gap_or_past_a_limit_are_pointed_out(folder, run):
    times = [0, 0.02, 0.04, 0.06, 0.94, 0.96, 0.98]
    write_episode(folder, "a", times, frames=20, commands=[(1e39, 0, 0)] * 7)
    assert "row 2, column m1" in run("--outcome", "S").err
    write_episode(folder, "a", times, frames=20, commands=[(50, 0, 0)] * 7)
    assert run("--outcome", "S", "--json").json["findings"] == [
        "gaps between commands, over which the last one is held: a.mp4 (up to 0.88 s)",
        "m1 reaches 50, past the default limit of 42 on er2",
    ]
