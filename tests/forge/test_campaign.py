"""Whole rounds, with the real client, sandbox, training, validation and twin. Only the model is scripted."""

import html
import re

import pytest

from endorsi.errors import Refusal
from endorsi.evidence.authorisations import authorise, latest_preflight, record_sign_check
from endorsi.evidence.candidates import list_candidates, load_candidate
from endorsi.evidence.datasets import Description, new_dataset
from endorsi.evidence.rounds import EVENTS, Closing, Hypothesis, Opening, Submission, list_rounds, record
from endorsi.evidence.trials import Label, label_trial, trials_with
from endorsi.robot.rig_tables import Limits
from endorsi.robot.rigs import make_rig
from tests.builders import add_candidate, add_rig, add_trial, constant_graph, picture
from tests.forge.scripted import GIVE_UP, call, hypothesis, write_recipe

ARCHITECTURE = """
from torch import nn
from endorsi.research import api

class Brightness(api.Encoder):
    tokens, width = 1, 8

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(3, 8)

    def forward(self, frames, instructions):
        return self.layer(frames.mean((2, 3)) / 255)

def build():
    spec = api.PolicySpec(scale=(10.0, 10.0, 10.0), side_px=16, frames=1)
    return api.Policy(spec, Brightness(), api.ChunkHead(8, 16))
"""
CLONING = """
import numpy as np, torch
from endorsi.research import api
from brightness import build

torch.manual_seed(0)
policy = build()
split = api.datasets()["advance"].split("train")
steps = np.arange(len(split))
samples = api.Samples.of(split.frames(16)[steps[:, None]], split.chunks(steps)[0] / [2, 1, 1])
api.fit(policy, api.batches(samples.draw, 8), api.TrainSettings(steps=1, learning_rate=0.02), "cloning")
api.save(policy, api.parent())
print("error", api.validation_mae(api.datasets()["advance"]))
"""
HALF_SPEED = """
from endorsi.research import api
from brightness import build

def half_speed(trial, spec):
    return api.Samples.of(trial.frames(trial.steps, spec), trial.chunks(trial.steps) * [0.5, 1, 1])

policy = api.load_weights(build(), api.parent())
samples = api.join([half_speed(trial, policy.spec) for trial in api.trials(api.parent())])
api.fit(policy, api.batches(samples.draw, 8), api.TrainSettings(steps=60, learning_rate=0.02), "half speed")
api.save(policy, api.parent())
"""
# Keeps every twin trial short.
BRIEF = Limits(trial_s=2)
HALF_RATE = make_rig("slow", {"driver": "gym", "env": "E", "geometry": {"feed_mm_s": 0.425}}).robot


def decide(verdict):
    def answer(request):
        round_id = re.search(r"`decide` on (\S+)", request["messages"][1]["content"])[1]
        return call(
            "decide", round_id=round_id, verdict=verdict, reason="Steady advance did not get through."
        )

    return answer


def test_a_policy_is_rejected_revised_tried_on_the_twin_and_given_a_new_target_rule(
    endorsi, server, workspace
):
    with new_dataset(workspace, Description(name="advance", robot=HALF_RATE)) as draft:
        for number in range(3):
            with draft.episode(number) as episode:
                for step in range(12):
                    episode.add(picture(2 * step + number), step / 20, [24, 0, 0])
    start = add_candidate(workspace, limits=BRIEF)
    server.script = [
        hypothesis(claim="Brightness alone is enough to advance.", max_mae={"advance": 2.0}),
        call("write_file", path="brightness.py", content=ARCHITECTURE),
        call("write_file", path="recipe.py", content=CLONING),
        call("check"),
        call("submit", name="bright", summary="Its validation error is 0."),
        call("edit_file", path="recipe.py", old="steps=1,", new="steps=60,"),
        call("submit", name="bright", summary="Trained for longer."),
        # The second round.
        hypothesis(),
        decide("keep"),
        decide("reject"),
        hypothesis(claim="Half the speed leaves time to aim."),
        call("write_file", path="recipe.py", content=HALF_SPEED),
        call("submit", name="slower", summary="A new target rule."),
    ]
    finished = endorsi("forge", "Pass the plate", "--rounds", 2, "--trials", 2, "--check-trials", 1, "--json")
    assert [each["submission"]["name"] for each in finished.json["rounds"]] == ["bright", "slower"]

    first, second = list_rounds(workspace)
    (rejection,) = first.rejections
    own_figure = float(re.search(r"error (\S+)", server.told(4))[1])
    assert rejection.mae["advance"] == pytest.approx(own_figure)
    assert "`submit` would reject it: its validation MAE" in server.told(4)
    assert rejection.mae["advance"] > 2 > first.submission.mae["advance"]
    assert "on twin plate, 0/2 twin trials succeeded" in server.told(7)
    assert "not the time for a hypothesis" in server.told(8)
    assert "can only be rejected" in server.told(9)
    assert (first.fate, second.fate) == ("rejected", "undecided")

    bright, slower = (load_candidate(workspace, name) for name in ("bright", "slower"))
    trials = {each.name: trials_with(workspace, "digest", each.digest) for each in (bright, slower)}
    assert first.decision.evidence.trials == tuple(trial.id for trial in trials["bright"])
    assert len(trials["slower"]) == 2
    # Half of the dataset's 24 units on one axis of three: the new rule did train the policy.
    assert second.submission.mae["advance"] == pytest.approx(4, abs=1.4)
    assert (bright.manifest.parent, slower.manifest.parent) == (start.digest, bright.digest)
    assert slower.manifest.limits == BRIEF
    assert latest_preflight(workspace, slower) is not None
    assert b"+def half_speed" in slower.read("forge/changes.diff")
    assert b"brightness.py" not in slower.read("forge/changes.diff")
    assert b"A new target rule." in slower.read("forge/transcript.json")
    assert slower.read("forge/source/brightness.py").decode() == ARCHITECTURE
    assert slower.read("forge/weights/weights.safetensors")

    chain = [event.kind for event in workspace.ledger.events(*EVENTS, "freeze", "preflight", "authorisation")]
    tried = ["freeze", "preflight", "submission", "authorisation", "round-end"]
    assert chain == [
        "freeze",
        "round",
        "hypothesis",
        "rejection",
        *tried,
        "round",
        "decision",
        "hypothesis",
        *tried,
    ]
    assert endorsi("verify").code == 0
    assert endorsi("report").code == 0
    report = html.unescape((workspace.root / "report.html").read_text())
    story = [
        "Brightness alone is enough",
        "bright was rejected on validation",
        "Trained for longer.",
        "Reject the hypothesis (0/2 twin trials succeeded, 95% interval 0% to 66%)",
        "Half the speed leaves time",
        "A new target rule.",
    ]
    assert re.search(".*".join(map(re.escape, story)), report, re.DOTALL)


def test_on_another_rig_a_hazard_is_rejected_and_a_candidate_waits_for_a_person(endorsi, server, workspace):
    rig = add_rig(workspace, "port", "/dev/absent-camera")
    add_candidate(workspace, limits=BRIEF)
    server.script = [
        call("more_trials", candidate="steady", trials=5, reason="It has never been run."),
        hypothesis(),
        write_recipe(constant_graph((40, 0, 0))),
        call("submit", name="next", summary="Full speed ahead."),
        write_recipe(constant_graph((0, 0, 0))),
        call("try", trials=1),
        call("submit", name="next", summary="It holds still."),
    ]
    assert "--set is for a simulated rig" in endorsi("forge", "Pass", "--rig", "bench", "--set", "a=1").err
    finished = endorsi("forge", "Pass the plate", "--rig", "bench", "--rounds", 3, "--check-trials", 1)

    assert "failed the pre-flight check" in server.told(4)
    assert "0/1 twin trials succeeded" in server.told(6)
    assert "Next: endorsi authorise steady --rig bench --trials 5" in finished.out
    assert "Next: endorsi authorise next --rig bench" in finished.out
    assert [candidate.name for candidate in list_candidates(workspace)] == ["steady", "next"]
    assert not workspace.ledger.events("authorisation", "arming")
    assert len(list_rounds(workspace)) == 1

    assert "it counts as a pass for no robot" in finished.out
    record_sign_check(workspace, rig, {}, "operator-1")
    with pytest.raises(Refusal, match="no passed pre-flight check"):
        authorise(workspace, load_candidate(workspace, "next"), rig, 1, "operator-1")


def test_a_verdict_is_due_again_when_the_evidence_changes_and_kinds_are_not_pooled(
    endorsi, server, workspace
):
    candidate = add_candidate(workspace)
    opening = Opening(goal="Pass", model="m", parent=None, rig="twin", scene="plate", trials=0, rounds_left=0)
    submission = Submission(name=candidate.name, digest=candidate.digest, summary="Steady.", mae={})
    stated = Hypothesis(claim="It passes.", refuted_if="It does not.", min_success=0.6)
    for entry in (opening, stated, submission, Closing(reason="waits", transcript=None)):
        record(workspace, "round-0", entry)

    def verdict_after(*answers):
        server.script = [*answers, GIVE_UP]
        assert endorsi("forge", "Look again").code == 0
        assert not server.script
        decision = list_rounds(workspace)[0].decision
        return decision and (decision.verdict, str(decision.evidence).partition(",")[0])

    assert (
        verdict_after(call("decide", round_id="round-0", verdict="keep", reason="No trial is needed."))
        is None
    )
    add_trial(workspace, candidate, "S")
    assert verdict_after(GIVE_UP, decide("keep")) == ("keep", "1/1 twin trials succeeded")
    physical = add_trial(workspace, candidate, "S", kind="physical")
    add_trial(workspace, candidate, None, kind="physical")
    assert verdict_after(decide("keep"), decide("reject")) == ("reject", "1/2 physical trials succeeded")
    label_trial(workspace, physical, Label(outcome="F", reason="wrong key"))
    assert verdict_after(decide("reject")) == ("reject", "0/2 physical trials succeeded")
