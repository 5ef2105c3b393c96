"""Trying, checking and choosing a parent, with the real client, sandbox and simulators."""

import re
from dataclasses import replace
from pathlib import Path

import onnxruntime
import pytest

from endorsi.errors import Refusal
from endorsi.evidence.authorisations import Preflight
from endorsi.evidence.candidates import GRAPH, load_candidate
from endorsi.evidence.rounds import list_rounds
from endorsi.evidence.trials import list_trials
from endorsi.forge import checks
from endorsi.forge.parents import best_candidate
from endorsi.robot.rig_tables import Limits
from endorsi.robot.rigs import twin_rig
from endorsi.runtime import planner
from endorsi.twin.seeds import MAX_SEED, Seeds
from tests.builders import add_candidate, add_trial, constant_graph
from tests.dataset_builders import add_dataset
from tests.drivers.test_gym import steady
from tests.drivers.toy import add_toy_rig
from tests.forge.scripted import call, hypothesis, recipe_of, write_recipe
from tests.forge.test_campaign import decide

# Through an opening this wide, a scope that advances gets in time, and one that creeps does not.
EASY = ("--set", "aperture_mm=20", "--set", "offset_mm=0")
FAST, SLOW = constant_graph((40, 0, 0)), constant_graph((1, 0, 0))


def test_one_round_tries_two_variants_and_submits_the_better_and_the_next_returns_to_an_earlier_parent(
    endorsi, server, workspace
):
    start = add_candidate(workspace, "start", SLOW, limits=Limits(trial_s=3.5))
    # It differs at each run, as training does.
    fast = recipe_of(FAST) + "import os; print('token', os.urandom(8).hex())"
    server.script = [
        hypothesis(claim="It is too slow."),
        call("write_file", path="recipe.py", content=fast),
        call("try", trials=1),
        write_recipe(SLOW),
        call("try", trials=1),
        call("try", trials=2),
        call(
            "run",
            command="cat /tries/1/index.json /tries/*/*/*.json; head -qn1 /tries/1/*/*.csv; ls /tries/1/*/",
        ),
        call("write_file", path="recipe.py", content=fast),
        call("check"),
        call("submit", name="fast", summary="The better of two."),
        # The second round.
        decide("keep"),
        hypothesis(claim="The start only needs a gain.", parent="start"),
        call("run", command="grep -m1 '\"parent\"' /evidence/index.json"),
        write_recipe(SLOW, profile={"gains": [2, 1, 1]}),
        call("submit", name="geared", summary="Twice the gain."),
    ]
    sizes = "--rounds", 2, "--trials", 1, "--check-trials", 1, "--try-trials", 3
    finished = endorsi("forge", "Pass the plate", *EASY, *sizes)

    assert finished.code == 0, finished.err
    assert re.search(r"Try 1: 1/1 twin trials succeeded.*passed 1; contact in 0", server.told(3))
    assert re.search(r"Try 2: 0/1 twin trials succeeded.*time 1", server.told(5))
    assert "has 1 such trials left" in server.told(6)

    shown = server.told(7)
    assert "video.mp4" in shown
    assert not re.search("clearance|miss_mm|inserted_mm|measures", shown + server.told(3))
    (seed,) = set(map(int, re.findall(r'"seed": (\d+)', shown)))
    assert Seeds("tuning", 0, 1).numbers()[0] <= seed <= Seeds("tuning", MAX_SEED, 1).numbers()[0]

    assert re.search(r"token \w+", server.told(3))[0] in server.told(9)
    assert "Pre-flight: FAILED; " in server.told(9)
    assert "was frozen. Pre-flight: FAILED; " in finished.out

    child, geared = (load_candidate(workspace, name) for name in ("fast", "geared"))
    assert (child.read(GRAPH), child.read("forge/source/recipe.py")) == (FAST, fast.encode())
    assert [trial.arming.candidate for trial in list_trials(workspace)] == ["fast", "geared"]
    assert len(workspace.ledger.events("preflight")) == 2
    assert list_trials(workspace)[0].arming.conditions.scene == "plate aperture_mm=20 offset_mm=0"

    assert "Your parent, fast" in server.told(10)
    assert "Your parent, start" in server.told(12)
    assert start.digest in server.told(13)
    assert (child.manifest.parent, geared.manifest.parent) == (start.digest, start.digest)
    assert (geared.manifest.robot, geared.manifest.details["generation"]) == (twin_rig().robot, 2)
    assert endorsi("verify").code == 0


def test_on_a_labs_simulator_a_regression_is_reported_and_is_not_the_next_parent(endorsi, server, workspace):
    rig = add_toy_rig(workspace, "sensors.force = { unit = 'N' }\nlimits.trial_s = 1")
    parent = steady(workspace, rig.robot)
    server.script = [
        call("more_trials", candidate="steady", trials=2, reason="Nothing is known of it."),
        call("more_trials", candidate="steady", trials=1, reason="Once more."),
        hypothesis(),
        write_recipe(parent.read(GRAPH), profile={"gains": [0, 1]}),
        call("submit", name="still", summary="It holds still."),
        decide("reject"),
        call("give_up", reason="Nothing more."),
    ]
    where = "--rig", "toy", "--scene", "my route", "--set"
    assert "unknown options" in endorsi("forge", "Arrive", *where, "typo=1").err
    sizes = "--rounds", 2, "--trials", 1, "--more-trials", 2, "--check-trials", 1
    finished = endorsi("forge", "Arrive", *where, "goal_mm=2", *sizes)

    assert finished.code == 0, finished.err
    assert "Axis 1, roll (roll): a motor unit is 1 deg/s" in server.told(0)
    assert "on toy my route goal_mm=2, 2/2 simulator trials succeeded" in server.told(1)
    assert "force peaked at 0.2" in server.told(1)
    assert "has 0 such trials left" in server.told(2)
    assert re.search(r"still: 0/1 .* Its parent steady: 2/2 .* REGRESSION", finished.out)
    assert [each.opening.parent for each in list_rounds(workspace)] == [parent.digest] * 2
    assert list(load_candidate(workspace, "still").manifest.outcomes.values()) == ["S", "S"]


def test_the_best_candidate_is_not_the_newest_the_luckiest_or_the_most_assisted(workspace):
    proven, lucky, helped, untried = (add_candidate(workspace, name) for name in "abcd")
    assert best_candidate(workspace) == untried
    for outcome in "SSSF":
        add_trial(workspace, proven, outcome, ticks=1)
        add_trial(workspace, helped, "S", ticks=1, hands=1)
    add_trial(workspace, lucky, "S", ticks=1, scene="other")
    assert best_candidate(workspace) == proven
    assert best_candidate(workspace, relevant=lambda trial: trial.arming.conditions.scene == "other") == lucky
    add_trial(workspace, helped, "S", ticks=1, kind="physical")
    assert best_candidate(workspace) == helped
    assert best_candidate(workspace, add_toy_rig(workspace).robot) is None


def test_with_the_gpu_runtime_and_no_gpu_shown_a_graph_is_examined_on_the_cpu(workspace, monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [planner.CUDA, planner.CPU])
    monkeypatch.setattr(planner, "_load_cuda_libraries", lambda: pytest.fail("it asked for CUDA"))

    def end_the_check(loaded, *_):
        raise Refusal(f"loaded on {loaded.provider}")

    monkeypatch.setattr("endorsi.preflight.check.for_rig", end_the_check)
    with pytest.raises(Refusal, match=f"loaded on {planner.CPU}"):
        checks.Examine(str(add_candidate(workspace).folder), "plate", 1, None, gpu=False).run(workspace)


@pytest.mark.parametrize("tried", [False, True])
def test_an_unfrozen_graph_runs_where_only_its_own_folders_can_be_written(sandbox, monkeypatch, tried):
    folders = [
        sandbox.workspace.root,
        sandbox.workspace.root.parent,
        Path(checks.__file__).parent,
        sandbox.tries,
    ]
    listing = ["sh", "-c", 'for each in "$@" "$TMPDIR"; do test -w "$each"; echo $?; done', "sh", *folders]
    run = sandbox.supervisor.run
    monkeypatch.setattr(sandbox.supervisor, "run", lambda job: run(replace(job, command=listing)))
    trying = checks.Try("", "plate", {}, twin_rig(), 0, 1, str(sandbox.tries))
    answers = checks.send(sandbox, trying if tried else checks.Examine("", "plate", 1, None, gpu=False))
    assert [answer == b"0" for answer in answers.split()] == [False, False, False, tried, True]


def test_the_validation_error_is_in_the_datasets_units_whatever_the_graph_speaks(workspace, monkeypatch):
    monkeypatch.setattr(checks, "check", lambda *_, **__: Preflight())
    recorded = add_dataset(workspace, episodes=10).split("validation").actions
    # One unit of bending on ER1 is twelve on the dataset's ER2.
    candidate = add_candidate(workspace, graph=constant_graph((0, 1, -1)), robot=twin_rig("er1").robot)
    findings = checks.Examine(str(candidate.folder), "plate", 1, None, gpu=False).run(workspace)
    assert findings.mae == {"demos": pytest.approx(abs(recorded - (0, 12, -12)).mean())}
