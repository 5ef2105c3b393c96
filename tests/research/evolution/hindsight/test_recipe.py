import json
import shutil
import subprocess
import sys
from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest
import torch

from endorsi.errors import Refusal
from endorsi.evidence.authorisations import authorise
from endorsi.evidence.candidates import frozen_names, load_candidate
from endorsi.evidence.lessons import picture_file
from endorsi.evidence.recordings import open_recording
from endorsi.evidence.trials import Label, list_trials
from endorsi.evidence.workspace import Workspace
from endorsi.research.evolution.hindsight import examination, recipe, routes, tuning
from endorsi.research.evolution.hindsight.journey import study
from endorsi.research.evolution.hindsight.pace import learn_pace
from endorsi.research.evolution.hindsight.recipe import hindsight
from endorsi.research.evolution.hindsight.response import identify
from endorsi.research.evolution.hindsight.ways import Way, find_way, follow
from endorsi.research.evolution.hindsight.wrong_turns import put_right
from endorsi.research.evolution.lineage import Options, evolve
from endorsi.research.evolution.recipe import Evidence, NoBetter
from endorsi.research.evolution.starter.lumens import Lumen, draw_group
from endorsi.research.evolution.starter.shots import as_views
from endorsi.research.evolution.trial import Trial
from endorsi.training.perceiving import navigator_of, new_navigator, perceive
from endorsi.twin.anatomy.airways import bronchial_tree
from endorsi.twin.envs import rig_for
from endorsi.twin.seeds import Seeds
from endorsi.twin.trials import run_trials
from endorsi_models.navigator.head import ADVANCE_FROM
from endorsi_models.navigator.perception import MAP_SIDE, Percept, points
from endorsi_models.navigator.steering import ROLES, Steering
from tests.builders import add_trial
from tests.models.test_navigator import seeing
from tests.policy_builders import tiny_spec

ROUTE = {"specimen": 1, "target": "left-lower-lobe"}
QUICK = Options(steps=10)


@pytest.fixture(scope="module")
def taught(tmp_path_factory):
    """One drive down the twin's airway, and `gen1` from it."""
    workspace = Workspace.create(tmp_path_factory.mktemp("taught"))
    run_trials("teleop", "airway", Seeds("training", 0, 1), ROUTE, record=workspace, jobs=1)
    evolve(workspace, None, hindsight, "gen1", QUICK)
    return workspace


@pytest.fixture
def gen1(taught, workspace):
    shutil.copytree(taught.root, workspace.root, dirs_exist_ok=True)
    return load_candidate(workspace, "gen1")


@pytest.fixture(scope="module")
def drive(taught):
    [entry] = list_trials(taught)
    [journey] = study([Trial(open_recording(taught, entry.id), entry.label)])
    return journey.delayed(0.2)


def test_one_drive_teaches_a_route_that_the_starter_does_not_know(endorsi, workspace, gen1):
    assert endorsi("train", "--recipe", "starter", "--name", "starter").code == 0
    other = ROUTE | {"specimen": 2}
    [unaided] = run_trials(
        load_candidate(workspace, "starter"), "airway", Seeds("tuning", 0, 1), other, jobs=1
    )
    [shown] = run_trials(gen1, "airway", Seeds("tuning", 0, 1), other, jobs=1)
    assert (unaided.outcome, shown.cause) == ("F", "arrived")
    [entry] = list_trials(workspace)
    assert (gen1.manifest.recipe, gen1.manifest.parent, gen1.manifest.trials) == (
        "hindsight",
        None,
        (entry.id,),
    )
    assert cv2.imdecode(np.frombuffer(gen1.read(picture_file(entry.id)), np.uint8), cv2.IMREAD_COLOR).any()


def test_a_child_learns_from_rescues_and_the_first_drive_and_says_what_it_left(endorsi, workspace, gen1):
    [first] = list_trials(workspace)
    authorise(workspace, gen1, rig_for("airway", None), 1, "operator-1")
    settings = ROUTE | {"operator": "rescues", "target": "right-lower-lobe"}
    [rescued] = run_trials(gen1, "airway", Seeds("training", 1, 1), settings, record=workspace, jobs=1)
    unlabelled = add_trial(workspace, gen1, None, ticks=12)
    result = endorsi("evolve", "gen1", "--name", "gen2", "--steps", 2, "--json").json
    uses = {use["trial"]: use["note"] for use in result["uses"]}
    assert rescued.assisted
    assert uses[first.id].endswith("and the route")
    assert uses[rescued.trial_id].endswith("it took another route")
    assert "1 drive, 1 rescued trial" in result["summary"]
    assert "1 because it has no outcome" in result["summary"]
    assert unlabelled not in load_candidate(workspace, "gen2").manifest.trials
    assert json.loads(load_candidate(workspace, "gen2").read("trials/uses.json")) == result["uses"]
    assert endorsi("verify").code == 0


def test_bare_failures_give_no_child(endorsi, workspace, gen1):
    authorise(workspace, gen1, rig_for("airway", None), 1, "operator-1")
    run_trials(gen1, "airway", Seeds("training", 1, 1), ROUTE, record=workspace, jobs=1, time_limit_s=2)
    assert "Take over and bring a trial to its goal" in endorsi("evolve", "gen1", "--name", "gen2").err
    assert list(frozen_names(workspace).values()) == ["gen1"]


def test_drives_of_two_scenes_are_not_mixed(endorsi, workspace, gen1):
    add_trial(workspace, None, ticks=12, hands=12, scene="trachea")
    assert "Choose one with --scene" in endorsi("evolve", "teleop", "--name", "other").err
    assert "no such drive" in endorsi("evolve", "teleop", "--name", "other", "--scene", "colon").err


def test_a_child_that_would_turn_elsewhere_stall_or_push_at_walls_is_refused(drive):
    policy = new_navigator(drive.trial.robot)
    way, navigator = find_way(policy, drive), navigator_of(policy)
    routes.learn_route(policy, [way])
    walls = torch.full((4, 64, 64, 3), 128)
    assert examination.examine(policy, [way], walls)["good trials followed"] == "1 of 1"
    navigator.route.hints *= -1
    assert "aim elsewhere" in examination.fault_in(way, examination.rehearse(policy, way))
    navigator.route.hints *= -1
    for bias, fault in ((-100, "would advance in only 0%"), (200, "would push at 100% of bare walls")):
        navigator.reading.scene[-1].bias.data[0] += bias
        with pytest.raises(NoBetter, match=fault):
            examination.examine(policy, [way], walls)


def test_an_overshoot_alone_puts_the_stop_before_its_end(drive):
    overshot = replace(drive, trial=replace(drive.trial, label=Label(outcome="F", cause="Overshot")))
    policy = new_navigator(drive.trial.robot)
    learned = routes.learn_route(policy, recipe._showing_a_route([find_way(policy, overshot)]))
    assert learned.stop_mm == pytest.approx(drive.inserted_mm[-1] - routes.OVERSHOT_MM)


def test_a_wrong_turn_keeps_the_route_as_far_as_its_last_fork_and_takes_the_other_opening_there(drive):
    policy = new_navigator(drive.trial.robot)
    navigator, way = navigator_of(policy), find_way(policy, drive)
    # Well into the left main bronchus, with its own fork still ahead.
    failed = replace(drive, trial=replace(drive.trial, label=Label(outcome="F", cause="wrong way")))
    wrong = find_way(policy, failed.first(int(np.searchsorted(drive.inserted_mm, 115))))
    routes.learn_route(policy, [way])
    taken = navigator.route.hints[70]
    learned = routes.learn_route(policy, [put_right(wrong, navigator.steering)])
    assert float(taken @ navigator.route.hints[70]) == pytest.approx(-1, abs=0.1)
    assert learned.stop_mm is None
    assert put_right(find_way(policy, failed.first(30)), navigator.steering) is None


def test_a_fork_seen_only_before_the_scope_moved_is_not_blamed(drive):
    policy = new_navigator(drive.trial.robot)
    way = find_way(policy, drive)
    choices = torch.zeros_like(way.choices)
    choices[0, 0] = 1
    assert put_right(replace(way, aims=way.aims + 1, choices=choices), navigator_of(policy).steering) is None


def test_a_route_that_had_a_stop_keeps_one_although_no_trial_came_to_rest(drive):
    policy = new_navigator(drive.trial.robot)
    moving = drive.first(len(drive) // 2)
    moving = replace(moving, trial=SimpleNamespace(outcome="S", by_hand=False, label=None))
    way = find_way(policy, moving)
    assert routes.learn_route(policy, [way]).stop_mm is None
    assert routes.learn_route(policy, [way], must_stop=True).stop_mm == pytest.approx(moving.inserted_mm[-1])


def test_no_architecture_is_taught_a_route_that_lost_its_parents_stop(drive):
    parent = new_navigator(drive.trial.robot)
    routes.learn_route(parent, [find_way(parent, drive)])
    wrong = replace(drive.trial, label=Label(outcome="F", cause="wrong way"))
    with pytest.raises(NoBetter, match="a child would forget it"):
        hindsight(Evidence(spec=tiny_spec(), generation=2, trials=[wrong], policy=parent, steps=1))


def test_hints_stand_in_for_a_route_unless_a_drive_came_to_rest(drive):
    way = find_way(new_navigator(drive.trial.robot), drive)
    hinted = replace(drive, hints=np.ones_like(drive.hints))
    moving = replace(hinted, commanded=np.outer(drive.times_s, [9, 0, 0, 0]))
    assert len(recipe._showing_a_route([replace(way, journey=hinted)])) == 1
    assert recipe._showing_a_route([replace(way, journey=moving)]) == []


def test_a_click_outweighs_the_eye(drive):
    label = Label(outcome="F", click=(int(drive.numbers[20]), 0.8, 0.3))
    clicked = replace(drive, trial=replace(drive.trial, label=label))
    aim = find_way(new_navigator(drive.trial.robot), clicked).aims[20]
    assert aim.tolist() == pytest.approx([0.4, -0.6], abs=0.2)


def test_a_click_is_not_moved_to_a_frame_of_another_pose(drive):
    label = Label(outcome="F", click=(int(drive.numbers[60]), 0.8, 0.3))
    clicked = replace(drive, trial=replace(drive.trial, label=label))
    assert (clicked.click, clicked.first(30).click) == ((60, 0.8, 0.3), None)


@pytest.mark.parametrize("pace_mm_s", [0.1, 0.6, 1.5, 6])
def test_a_child_goes_no_faster_than_the_drive_however_slow_that_was(drive, pace_mm_s):
    policy = new_navigator(drive.trial.robot)
    steady = replace(drive, commanded=np.outer(drive.times_s, [pace_mm_s, 0, 0, 0]))
    steering = navigator_of(policy).steering
    learn_pace(steering, [find_way(policy, steady)], None)
    assert float(steering.cruise_mm_s) == pytest.approx(pace_mm_s)


def test_a_stop_at_the_neutral_pose_is_kept(drive, monkeypatch):
    monkeypatch.setattr(routes, "_stop_mm", lambda _: 0.0)
    policy = new_navigator(drive.trial.robot)
    routes.learn_route(policy, [find_way(policy, drive)])
    assert navigator_of(policy).route.stops


def test_with_no_drive_at_hand_a_child_keeps_its_parents_slow_pace(drive):
    policy, parents = new_navigator(drive.trial.robot), Steering(ROLES)
    parents.cruise_mm_s.fill_(2.5)
    learn_pace(navigator_of(policy).steering, [], parents)
    assert navigator_of(policy).steering.cruise_mm_s == 2.5


def test_at_a_panel_the_eye_is_taught_its_own_centre_of_a_far_opening_and_none_of_a_near_one(drive):
    views = [seeing((0.3, 0.0), free=True, size=size) for size in (0.3, 0.9)]
    seen = Percept(*map(torch.cat, zip(*views, strict=True)))
    way = Way(drive.first(2), seen, aims=torch.tensor([[0.2, 0.0]] * 2), choices=torch.zeros(2, 2))
    far, near = tuning.labelled(new_navigator(drive.trial.robot), way, torch.zeros(2, 2)).aims
    assert far.flatten().tolist() == pytest.approx([0.3, 0, 0.3, 0], abs=0.03)
    assert near.isnan().all()


@pytest.mark.slow
def test_an_eye_tuned_to_one_airway_still_sees_the_way_on_in_other_tissue(drive):
    policy = new_navigator(drive.trial.robot)
    views = tuning.labelled(policy, find_way(policy, drive), torch.zeros(len(drive), 2))
    tuning.tune(policy, views, views.pictures[:0], tuning.STEPS, seed=0)
    rng, lumen = np.random.default_rng(0), Lumen(bronchial_tree(5, 2.0))
    others = as_views([shot for _ in range(30) for shot in draw_group(rng, lumen, lumen).shots])
    chance = perceive(policy, others.pictures[others.open == 1]).open.sigmoid()
    assert (chance > ADVANCE_FROM[1]).float().mean() > 0.965


def test_the_opening_that_stays_in_view_was_the_way_even_while_the_driver_looked_into_the_other():
    fork, entered = seeing((0.0, 0.0), (0.5, -0.5)), seeing((0.5, -0.5))
    fork = fork._replace(ways=fork.ways + 2 * (points(MAP_SIDE).norm(dim=1) < 0.3))
    seen = Percept(*map(torch.cat, zip(*[fork] * 30, *[entered] * 10, strict=True)))
    aims = Steering(ROLES).aim(follow(seen, headings=torch.zeros(40, 2)))
    assert (aims - torch.tensor([0.5, -0.5])).abs().max() < 0.1


def test_what_was_taken_back_and_what_led_to_a_takeover_are_not_on_the_way(drive):
    commanded = np.zeros((100, 4))
    commanded[:, 0] = np.interp(range(100), [0, 50, 60, 99], [0, 50, 45, 84])
    rescued = replace(drive, times_s=np.arange(100) / 10, commanded=commanded, delay_s=0.0)
    assert np.flatnonzero(~replace(rescued, by_hand=np.ones(100, bool)).on_the_way).tolist() == [
        *range(47, 57)
    ]
    taken_over = replace(rescued, trial=SimpleNamespace(by_hand=False), by_hand=np.arange(100) >= 90)
    assert np.flatnonzero(~taken_over.on_the_way).tolist() == [*range(47, 57), *range(75, 90)]


def test_the_rigs_delay_is_found_and_a_reversed_axis_is_refused(flown):
    journeys = study(flown.trials[:3])
    response = identify(journeys)
    assert 0.25 <= response.delay_s <= 0.45
    assert abs(response.skew_deg) < 10
    with pytest.raises(Refusal, match="bend_left moves the picture the wrong way"):
        identify([replace(each, commanded=each.commanded * (1, 1, -1, 1)) for each in journeys])


LESSON = """
import sys
sys.modules["endorsi.twin"] = None
from pathlib import Path
import numpy as np
from endorsi.evidence.recordings import Recording
from endorsi.evidence.trials import Label
from endorsi.research.evolution.recipe import Evidence
from endorsi.research.evolution.recipes import RECIPES
from endorsi.research.evolution.trial import Trial
from endorsi_models.spec import PolicySpec

trials = [Trial(Recording(Path("copy")), Label(outcome="F"))]
spec = PolicySpec(scale=(17, 120, 120), side_px=32)
lesson = RECIPES["hindsight"](Evidence(spec=spec, generation=2, trials=trials, steps=1))
np.save("chunks.npy", lesson.draw(np.random.default_rng(0), 64).chunks)
"""


@pytest.mark.slow
def test_a_copied_trial_gives_the_same_targets_where_the_twin_cannot_be_imported(flown, tmp_path):
    trial = replace(flown.trials[0], label=Label(outcome="F"))
    shutil.copytree(trial.recording.folder, tmp_path / "copy")
    subprocess.run([sys.executable, "-c", LESSON], cwd=tmp_path, check=True)
    lesson = hindsight(Evidence(spec=tiny_spec(), generation=2, trials=[trial], steps=1))
    here = lesson.draw(np.random.default_rng(0), 64).chunks
    np.testing.assert_allclose(np.load(tmp_path / "chunks.npy"), here, atol=1)
    assert np.abs(here).max(axis=(0, 1)).min() > 2


def test_track_sees_the_way_on_in_a_drive(endorsi, drive, tmp_path):
    found = endorsi("track", drive.trial.recording.video, "--picture", tmp_path / "track.png", "--json").json
    assert found["held"] > 0.95 * found["frames"]
    assert cv2.imread(str(tmp_path / "track.png")).shape == (320, 960, 3)
