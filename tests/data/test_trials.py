import json

import numpy as np
import pyarrow.parquet as pq

from endorsi.evidence.datasets import load_dataset
from endorsi.evidence.protocols import Condition, TrialProtocol, create_protocol, unblind
from endorsi.evidence.recordings import start_recording
from endorsi.evidence.tables import new_ticks
from endorsi.evidence.trials import Conditions, Label, label_trial
from endorsi.robot.rigs import make_rig, twin_rig
from endorsi.twin.simulators import describe_scene
from tests.builders import add_candidate, add_trial
from tests.dataset_builders import numbered, stored


def drive(workspace, outcome="S", kind="twin", platform="er1", **conditions):
    """Frames at 40 Hz from the arming, and ticks at 20 Hz whose m1 is their number."""
    writer = start_recording(workspace, None, twin_rig(platform), kind, Conditions(**conditions))
    for number in range(10):
        writer.add_frame(numbered(number, 400, 400), number / 40)
    ticks = new_ticks(twin_rig().robot, 4)
    ticks["time_s"], ticks["proposed"] = np.arange(1, 5) / 20, 99
    ticks["limited"][:, 0] = range(1, 5)
    writer.add_ticks(ticks)
    label_trial(workspace, writer.id, Label(outcome=outcome))
    writer.seal("operator")
    return writer.id


def test_successful_teleoperation_becomes_a_dataset_of_executed_commands(endorsi, workspace):
    good, failed = drive(workspace), drive(workspace, "F")
    drive(workspace, setup_check=True)
    add_trial(workspace, add_candidate(workspace))
    assert endorsi("data", "import", "--teleop", "--name", "demos", "--json").json["episodes"] == 1
    ((steps, shown),) = stored(workspace)
    assert (shown, steps["action"][:, 0].tolist()) == ([2, 4, 6, 8], [1, 2, 3, 4])
    manifest = load_dataset(workspace, "demos").manifest
    assert (manifest.platform, manifest.episodes[0].source) == ("er1", good)
    assert endorsi("data", "import", "--trial", failed, "--name", "failed").code == 0


def test_a_demonstration_leaves_out_the_wait_for_its_label_and_an_export_keeps_it(
    endorsi, workspace, tmp_path
):
    writer = start_recording(workspace, None, twin_rig(), "twin", Conditions())
    ticks = new_ticks(twin_rig().robot, 40)
    ticks["time_s"], ticks["reason"] = np.arange(40) / 20, ["intervention"] * 5 + ["operator"] * 35
    writer.add_ticks(ticks)
    for number in range(40):
        writer.add_frame(numbered(number, 400, 400), number / 20)
    writer.seal("operator")
    endorsi("data", "import", "--trial", writer.id, "--name", "demos")
    assert stored(workspace)[0][1] == list(range(26))
    assert endorsi("data", "export", writer.id, tmp_path / "out", "--trials", "--json").json["frames"] == 40


def test_trials_of_different_kinds_or_platforms_are_not_pooled(endorsi, workspace):
    assert "none of the 0" in endorsi("data", "import", "--teleop", "--name", "demos").err
    drive(workspace, scene="plate")
    drive(workspace, scene="plate", platform="er2")
    drive(workspace, kind="replay")
    assert "never pooled" in endorsi("data", "import", "--teleop", "--name", "demos").err
    assert "units differ" in endorsi("data", "import", "--teleop", "--scene", "plate", "--name", "demos").err


def test_exported_trials_keep_outcomes_times_and_every_stage_of_the_command(endorsi, workspace, tmp_path):
    ids = [drive(workspace, outcome) for outcome in "SE"]
    empty = start_recording(workspace, None, twin_rig(), "twin", Conditions())
    empty.seal("operator")
    result = endorsi("data", "export", "teleop", tmp_path / "out", "--trials", "--json").json
    assert result == {"episodes": 2, "frames": 8, "left_out": [empty.id], "blinded": []}
    listing = pq.read_table(tmp_path / "out/meta/episodes").to_pydict()
    assert (listing["source"], listing["outcome"], listing["kind"]) == (ids, ["S", "E"], ["twin", "twin"])
    rows = pq.read_table(tmp_path / "out/data/chunk-000/file-001.parquet").to_pylist()
    assert (rows[1]["action"], rows[1]["proposed"], rows[1]["measured_time_s"]) == ([2, 0, 0], [99] * 3, 0.05)
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["data", "meta", "videos"]


def test_an_export_withholds_a_blinded_protocol_until_it_is_unblinded(endorsi, workspace, tmp_path):
    candidate = add_candidate(workspace)
    conditions = (Condition("steady", candidate.digest),)
    create_protocol(
        workspace, "p", TrialProtocol(rig="twin", conditions=conditions, repeats=2, seed=0, blind=True)
    )
    add_trial(workspace, candidate)
    hidden = add_trial(workspace, candidate, protocol="p", condition="steady")
    assert "protocol p is blinded" in endorsi("data", "export", hidden, tmp_path / "one", "--trials").err
    result = endorsi("data", "export", "steady", tmp_path / "before", "--trials", "--json").json
    assert (result["episodes"], result["blinded"]) == (1, ["p"])
    unblind(workspace, "p", "stopped early")
    assert endorsi("data", "export", "steady", tmp_path / "after", "--trials", "--json").json["episodes"] == 2


def test_no_blinded_or_unchecked_driving_is_imported_and_a_scene_takes_every_specimen(endorsi, workspace):
    conditions = (Condition("steady", add_candidate(workspace).digest),)
    create_protocol(
        workspace, "p", TrialProtocol(rig="twin", conditions=conditions, repeats=2, seed=0, blind=True)
    )
    good = drive(workspace, scene=describe_scene("trachea", {"specimen": 2}), specimen="2")
    withheld = [
        drive(workspace, scene="trachea", protocol="p"),
        drive(workspace, scene="trachea", kind="physical"),
    ]
    result = endorsi("data", "import", "--teleop", "--scene", "trachea", "--name", "demos")
    assert [episode.source for episode in load_dataset(workspace, "demos").manifest.episodes] == [good]
    assert ("blinded" in result.out, "motor signs" in result.out) == (True, True)
    for trial in withheld:
        assert "is withheld" in endorsi("data", "import", "--trial", trial, "--name", "named").err


def test_a_rolling_robots_names_sensors_hints_and_takeovers_survive_export_and_import(
    endorsi, workspace, tmp_path
):
    table = {"driver": "gym", "env": "x", "axes": ["insert", "roll"], "sensors": {"Force": {"unit": "N"}}}
    rig = make_rig("rolling", table)
    writer = start_recording(workspace, None, rig, "simulator", Conditions())
    ticks = new_ticks(rig.robot, 3)
    ticks["time_s"], ticks["limited"], ticks["position"] = np.arange(3) / 20, (1, -2), (30, 45)
    ticks["hint"][1], ticks["intervention"][2] = (1, -1), True
    for number in range(3):
        writer.add_frame(numbered(number, 400, 400), number / 20)
    writer.add_ticks(ticks)
    writer.add_readings("Force", [0, 0.07], [0.25, 0.5])
    writer.seal("operator")
    endorsi("data", "export", writer.id, tmp_path / "out", "--trials")
    rows = pq.read_table(tmp_path / "out/data").to_pydict()
    assert (rows["hint"][1], rows["intervention"]) == ([1, -1], [False, False, True])
    assert (rows["sensor.Force"], rows["observation.state"][0]) == ([0.25, 0.25, 0.5], [30, 45])
    features = json.loads((tmp_path / "out/meta/info.json").read_text())["features"]
    assert features["action"]["names"] == features["observation.state"]["names"] == ["insert", "roll"]
    endorsi("data", "import", tmp_path / "out", "--name", "again")
    dataset = load_dataset(workspace, "again")
    split = dataset.split("train")
    assert (dataset.manifest.robot, split.positions[0].tolist()) == (rig.robot, [30, 45])
    assert (split.sensor("Force")[2], split.hints[1].tolist()) == (0.5, [1, -1])
    assert "\nroll: -2 to -2" in endorsi("data", "audit", "again").out


def test_a_trials_commands_are_mirrored_with_its_picture(endorsi, workspace):
    endorsi("data", "import", "--trial", add_trial(workspace, None), "--mirror", "--name", "demos")
    assert stored(workspace)[0][0]["action"][0].tolist() == [2, 20, 30]
