import subprocess
import sys
from dataclasses import replace

import msgspec
import numpy as np
import pytest

from endorsi.errors import Refusal
from endorsi.evidence.authorisations import attempts_left, authorise
from endorsi.evidence.candidates import Profile
from endorsi.evidence.recordings import open_recording
from endorsi.evidence.trials import SEAL, list_trials
from endorsi.evidence.verify import verify
from endorsi.robot.rigs import twin_rig
from endorsi.twin.scenes import find_setup
from endorsi.twin.seeds import Seeds
from endorsi.twin.trials import run_trials, summarise
from endorsi.twin.world import World
from tests.builders import add_candidate, constant_graph

ONE = Seeds("tuning", 0, 1)


def successes(policy, scene, count):
    return summarise(run_trials(policy, scene, Seeds("evaluation", 1, count), jobs=1)).success


def test_the_anchors_hold_on_the_plate():
    assert successes("teacher", "plate", 200) >= 196
    assert successes("straight", "plate", 200) <= 20


@pytest.mark.parametrize("scene", ["plate-small", "plate-thin", "plate-covered", "trachea"])
def test_every_other_scene_can_be_done_but_not_by_pushing_straight(scene):
    assert successes("teacher", scene, 10) == 10
    assert successes("straight", scene, 20) <= (5 if scene == "plate-thin" else 2)


def test_a_seed_gives_the_same_trial_in_any_process_and_any_batch():
    alone = run_trials("ibvs-tuned", "plate", Seeds("tuning", 3, 2, first=2), jobs=1)
    shared = run_trials("ibvs-tuned", "plate", Seeds("tuning", 3, 4), jobs=2)
    assert shared[2:] == alone
    assert np.array_equal(shared[3].records, alone[1].records)
    assert len({result.measures["miss_mm"] for result in shared}) == 4


def test_commands_pass_through_the_real_limiter(workspace):
    rushing = add_candidate(workspace, graph=constant_graph((100, 0, 0)))
    (result,) = run_trials(rushing, "plate-covered", ONE)
    assert result.records["limited"][:4, 0].tolist() == [0, 2, 4, 6]
    assert result.records["reported"][:, 0].max() == 42
    assert (result.outcome, result.cause, result.touched) == ("E", "collision", True)
    (unlimited,) = run_trials(rushing, "plate", ONE, slew_limit=False)
    assert (unlimited.outcome, unlimited.cause, unlimited.duration_s) == ("E", "lunge", 0.1)


def test_a_policy_that_gives_no_usable_plan_moves_nothing_and_fails(workspace):
    broken = add_candidate(workspace, graph=constant_graph((np.nan, 0, 0)))
    (result,) = run_trials(broken, "plate-covered", ONE)
    assert (result.outcome, result.cause, result.inserted_mm) == ("F", "fault", 0)


def test_recorded_trials_use_attempts_and_hold_only_what_a_rig_would(workspace, endorsi):
    candidate = add_candidate(workspace, graph=constant_graph((19, 0, 0)))
    authorise(workspace, candidate, twin_rig(), 5, "operator-1")
    command = ("evaluate", "steady", "--record", "--set", "feed_mm_s=2", "--json", "--trials")
    assert endorsi(*command, 4, "--jobs", 2).json["trials"] == 4
    assert "has 1 authorised attempts left" in endorsi(*command, 2).err
    assert endorsi(*command, 1).json["stream"] == "training"
    assert attempts_left(workspace, candidate, twin_rig()) == 0

    trials = sorted(list_trials(workspace), key=lambda trial: trial.arming.conditions.seed)
    unrecorded = run_trials(candidate, "plate", Seeds("training", 0, 5), {"feed_mm_s": 2}, jobs=1)
    for trial, result in zip(trials, unrecorded, strict=True):
        recording = open_recording(workspace, trial.id)
        assert (trial.outcome, trial.label.by, trial.arming.kind) == (result.outcome, "judge", "twin")
        assert trial.arming.conditions.scene == "plate feed_mm_s=2"
        assert np.array_equal(recording.ticks["limited"], result.records["limited"][:, :3])
        assert len(recording.frame_times_s) == len(recording.ticks)
        assert recording.header.rig == twin_rig()
        assert {path.name for path in recording.folder.iterdir()} == {*recording.header.files, SEAL}
    assert verify(workspace).ok


@pytest.mark.parametrize(("scene", "diameter_mm"), [("plate-small", 6), ("plate-thin", 3.9)])
def test_a_recorded_trial_holds_its_scenes_own_geometry(workspace, scene, diameter_mm):
    candidate = add_candidate(workspace)
    authorise(workspace, candidate, twin_rig(), 1, "operator-1")
    (result,) = run_trials(candidate, scene, ONE, record=workspace, time_limit_s=0.1)
    geometry = open_recording(workspace, result.trial_id).header.rig.geometry
    physics = find_setup(scene, {}).physics
    assert (geometry.diameter_mm, geometry.aperture_mm) == (diameter_mm, physics.aperture_mm)
    assert geometry != twin_rig().geometry
    assert verify(workspace).ok


def test_what_must_not_be_recorded_is_refused(workspace):
    candidate = add_candidate(workspace)
    with pytest.raises(Refusal, match="not authorised"):
        run_trials(candidate, "plate", ONE, record=workspace)
    authorise(workspace, candidate, twin_rig(), 1, "operator-1")
    stronger = msgspec.structs.replace(candidate.manifest, profile=Profile(gains=(2, 2, 2)))
    for policy in ("teacher", replace(candidate, manifest=stronger)):
        with pytest.raises(Refusal, match="only the trials of a frozen candidate"):
            run_trials(policy, "plate", ONE, record=workspace)
    with pytest.raises(Refusal, match="evaluation seeds"):
        run_trials(candidate, "plate", Seeds("evaluation", 0, 1), record=workspace)
    with pytest.raises(Refusal, match="slew limit"):
        run_trials(candidate, "plate", ONE, record=workspace, slew_limit=False)
    with pytest.raises(Refusal, match="the operator drives throughout"):
        run_trials("teleop", "plate", ONE, {"operator": "absent"}, record=workspace)
    with pytest.raises(Refusal, match="steady is not built in"):
        run_trials("steady", "plate", ONE, record=workspace)
    assert list_trials(workspace) == []


def test_an_interrupted_trial_is_sealed_and_left_unlabelled(workspace, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    candidate = add_candidate(workspace)
    authorise(workspace, candidate, twin_rig(), 1, "operator-1")
    monkeypatch.setattr(World, "judge", interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_trials(candidate, "plate", ONE, record=workspace)
    (trial,) = list_trials(workspace)
    assert (trial.outcome, trial.seal.stop) == (None, "interrupted")
    assert verify(workspace).ok


def test_evaluate_prints_the_contracted_keys(endorsi):
    result = endorsi("evaluate", "teacher", "--scene", "plate-dim", "--trials", 2, "--seed", 4, "--json").json
    assert [result[key] for key in ("trials", "success", "failure", "emergency")] == [2, 2, 0, 0]
    assert 4 < result["median_success_s"] < 7
    assert "no candidate gen9" in endorsi("evaluate", "gen9").err


def test_a_worker_needs_no_torch():
    code = "import sys, endorsi.twin.trials, endorsi.twin.sources; sys.exit('torch' in sys.modules)"
    subprocess.run([sys.executable, "-c", code], check=True)
