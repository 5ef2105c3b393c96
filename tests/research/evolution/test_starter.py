import json

import numpy as np
import pytest

from endorsi.evidence.candidates import load_candidate
from endorsi.research.evolution.starter import teaching
from endorsi.robot.rigs import twin_rig
from endorsi.training.perceiving import navigator_of, new_navigator, perceive
from endorsi.training.policies import load_policy


@pytest.fixture
def small_gallery(monkeypatch):
    for name, count in {"GROUPS_AN_ANATOMY": 6, "PANELS_AN_ANATOMY": 1, "WALLS_AN_ANATOMY": 20}.items():
        monkeypatch.setattr(teaching, name, count)


def test_the_shipped_eye_agrees_with_the_truth_of_an_anatomy_that_it_never_saw(small_gallery):
    gallery, policy = teaching.render(seed=99, anatomies=1), new_navigator(twin_rig().robot)
    views = gallery.lumens.take(gallery.lumens.open == 1)
    seen = perceive(policy, views.pictures)
    aims = navigator_of(policy).steering.aim(seen.hinted(views.hints[:, 0]))
    assert (aims - views.aims[:, 0]).norm(dim=1).median() < 0.1
    assert (seen.open > 0).float().mean() > 0.95
    assert (perceive(policy, gallery.walls.pictures).open > 0).float().mean() < 0.1


def test_the_starter_can_be_trained_anew_for_any_rig(endorsi, workspace, small_gallery):
    (workspace.rigs / "rolling.toml").write_text(
        'driver = "gym"\nenv = "endorsi.twin.envs:endorsi/airway-v0"\nplatform = "er3"\n'
        'axes = ["insert", "bend_up", "roll"]\n[geometry]\ndelay_ms = 400\n[travel]\nroll_deg = 200\n'
    )
    words = ("train", "--recipe", "starter", "--name", "starter")
    assert "does not take --dataset" in endorsi(*words, "--dataset", "any").err
    assert endorsi(*words, "--rig", "rolling", "--steps", 30, "--json").json["weights"] == "trained here"
    starter = load_candidate(workspace, "starter")
    losses = np.array(json.loads(starter.read("losses.json")))
    assert starter.manifest.robot.roles == ("insert", "bend_up", "roll")
    steering = navigator_of(load_policy(starter)).steering
    assert (float(steering.delay_s), float(steering.most_roll_deg)) == pytest.approx((0.4, 190))
    assert losses[-5:].mean() < losses[:5].mean() - 0.5
