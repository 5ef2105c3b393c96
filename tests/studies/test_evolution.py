from itertools import product

import pytest

from endorsi.evidence.trials import list_trials
from endorsi.research.evolution.profiles import PROFILES
from endorsi.studies import arms
from tests.policy_builders import add_sources
from tests.sizes import TINY_CAMPAIGN

TINY = (*TINY_CAMPAIGN, "--trials", 1, "--evaluation-trials", 2, "--training-seed", 4)


def test_lineages_share_gen1_and_a_rerun_repeats_nothing(endorsi, workspace, monkeypatch):
    add_sources(workspace, episodes=3)
    words = ("study", "evolution", "--part", "plate", "--part", "rivals", *TINY, "--json")
    result = endorsi(*words).json
    found = [(arm["lineage"], arm["generation"]) for arm in result["arms"]]
    assert found[:4] == [("hindsight", 4), ("hindsight", 2), ("gen1", 1), ("ibvs-tuned", None)]
    assert found[4:] == [("paper", 4), ("paper-matched", 4)]
    assert all(arm["trials"] == len(arm["outcomes"][0]) == 2 for arm in result["arms"])
    # One trial of Gen1, and one of Gen2 and of Gen3 in each lineage, on the same three seeds.
    seeds = [entry.arming.conditions.seed for entry in list_trials(workspace)]
    assert (len(seeds), len(set(seeds))) == (7, 3)

    monkeypatch.setattr(arms, "run_trials", None)
    assert endorsi(*words).json == result


def test_source_data_of_another_size_is_not_passed_off_as_the_size_asked_for(endorsi):
    for scene in ("stomach", "colon"):
        assert endorsi("data", "collect", "--scene", scene, "--episodes", 1).code == 0
    assert "has 1 episodes, not 3" in endorsi("study", "evolution", "--part", "plate", *TINY).err


def test_an_arm_shows_whether_its_time_limit_hid_successes(workspace):
    arm = arms.Evaluator(workspace, seed=0, trials=10, time_limit_s=1.0, jobs=1).arm(
        "teacher", "teacher", "plate"
    )
    assert (arm.success, arm.causes) == (0, {"time": 10})
    assert arm.late_success == arm.followed_up > 0


@pytest.mark.slow
def test_every_part_runs(endorsi, workspace):
    add_sources(workspace, episodes=3)
    result = endorsi("study", "evolution", *TINY, "--json").json["arms"]
    ablated = {(arm["lineage"], arm["generation"], arm["profile"]) for arm in result}
    assert ablated >= set(product(("paper", "hindsight", "success-only"), (2, 3, 4), PROFILES))
    assert {"hindsight-long", "hindsight-short", "hindsight-from-neutral"} < {
        arm["lineage"] for arm in result
    }
    assert {len(arm["outcomes"]) for arm in result if arm["scene"] == "trachea"} == {6}


def test_results_of_another_version_of_the_twin_are_not_reused(workspace, monkeypatch):
    runs, passed = [], arms.Ending("S", "passed", 1.0)
    monkeypatch.setattr(arms, "run_trials", lambda *_, **__: runs.append(arms.TWIN_VERSION) or [passed])
    for version in (1, 1, 2):
        monkeypatch.setattr(arms, "TWIN_VERSION", version)
        arms.Evaluator(workspace, seed=0, trials=1, time_limit_s=1.0, jobs=1).arm(
            "teacher", "teacher", "plate"
        )
    assert runs == [1, 2]
