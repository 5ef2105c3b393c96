import numpy as np
import pytest

from endorsi.evidence.candidates import Profile, frozen_names
from endorsi.studies.composition_study import study_composition
from endorsi.studies.cross_task import advance_by_bending, analyse, fit_steering
from tests.builders import add_candidate, constant_graph
from tests.policy_builders import add_sources
from tests.twin.playing import rig_with

UNTRAINED = ("--steps", 2, "--learning-rate", 1e-5, "--device", "cpu", "--json")


def test_the_analysis_retains_what_the_data_holds_and_rejects_the_rest(workspace):
    tracking, navigation = add_sources(workspace, episodes=6)
    analysis = analyse(tracking, navigation)
    assert analysis.target_offset.gains == pytest.approx((24, 24), rel=1e-3)
    assert analysis.target_offset.supported
    assert not analysis.dark_centroid.supported
    assert (analysis.advance.quartile_means, analysis.advance.supported) == ([17, 0, 0, 0], True)
    # With the tasks exchanged, the dark spot is what the operator steered to.
    exchanged = analyse(navigation, tracking)
    assert exchanged.target_offset is None
    assert exchanged.dark_centroid.gains == pytest.approx((24, 24), rel=0.05)
    assert not exchanged.advance.supported


def test_steering_away_from_a_point_is_no_support():
    points = np.random.default_rng(0).random((50, 2))
    fit = fit_steering(points, np.c_[np.zeros(50), points[:, ::-1] - 0.5])
    assert fit.r_squared == pytest.approx((1, 1))
    assert not fit.supported


def test_ties_leave_quartiles_empty_rather_than_split_by_order():
    actions = np.float32([[10, 0, 0]] * 7 + [[1, 50, 0]])
    assert advance_by_bending(actions).quartile_means == [10, None, None, 1]


def test_compose_trains_each_missing_skill_once(workspace, endorsi):
    add_sources(workspace, episodes=3)
    assert list(endorsi("compose", "zs-a", "zs-b", *UNTRAINED).json["candidates"]) == ["zs-a", "zs-b"]
    assert list(frozen_names(workspace).values()) == ["tracking-skill", "zs-a", "navigation-skill", "zs-b"]
    assert (
        "did not learn from"
        in endorsi("compose", "zs-a", "--name", "x", "--tracking-skill", "navigation-skill").err
    )


@pytest.mark.slow
def test_the_preflight_check_flags_zs_a_with_no_trial(workspace, endorsi):
    add_sources(workspace, episodes=3)
    assert endorsi("compose", "zs-a", *UNTRAINED).code == 0
    finished = endorsi("candidate", "check", "zs-a", "--trials", 10, "--jobs", 1)
    assert finished.code
    assert "lunge" in (finished.out + finished.err).lower()
    assert not workspace.ledger.events("arming")


def test_a_step_in_insertion_is_an_emergency_only_without_the_slew_limit(workspace):
    candidate = add_candidate(workspace, graph=constant_graph((16.7, 0, 0)))
    free, limited = study_composition(candidate, trials=2, seed=0, jobs=1)
    assert (free.outcomes.emergency, free.lunges, free.median_largest_rise) == (2, 2, pytest.approx(16.7))
    assert (limited.outcomes.emergency, limited.lunges, limited.median_largest_rise) == (0, 0, 2)


def test_the_gain_of_insertion_is_found_by_its_role(workspace):
    robot = rig_with("bend_up", "bend_left", "insert").robot
    graph, profile = constant_graph((0, 0, 10)), Profile(gains=(1, 1, 2))
    candidate = add_candidate(workspace, graph=graph, robot=robot, profile=profile)
    free, _ = study_composition(candidate, trials=1, seed=0, jobs=1)
    assert free.median_largest_rise == pytest.approx(20)
