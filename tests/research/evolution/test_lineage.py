import json
import re
from pathlib import Path
from types import SimpleNamespace

import msgspec
import pytest
import torch

from endorsi.evidence.candidates import Manifest, load_candidate
from endorsi.evidence.trials import Label, label_trial, list_trials
from endorsi.research.evolution import lineage
from endorsi.research.evolution.lineage import Options, evolve
from endorsi.research.evolution.paper import HEAD_ONLY
from endorsi.research.evolution.recipe import Lesson
from endorsi.research.evolution.starter.recipe import make_starter
from endorsi.robot.rigs import twin_rig
from endorsi.training.perceiving import new_navigator
from endorsi.training.policies import freeze_policy, load_policy
from endorsi_models.instructions import DEPLOYMENT
from endorsi_models.policy import build
from tests.builders import add_candidate, add_trial
from tests.policy_builders import save_backbone, tiny_spec
from tests.twin.playing import rig_with


def changed_parts(parent, child):
    before, after = load_policy(parent).state_dict(), load_policy(child).state_dict()
    return {name.split(".")[0] for name in before if not torch.equal(before[name], after[name])}


def test_hindsight_is_the_default_and_says_which_trials_it_could_not_use(endorsi, workspace, parent, flown):
    unlabelled = add_trial(workspace, parent, None, ticks=12)
    short = add_trial(workspace, parent, "S", ticks=3)
    check = add_trial(workspace, parent, "S", ticks=12, setup_check=True)
    finished = endorsi("evolve", "parent", "--name", "child", "--steps", 3, "--json")
    uses = {use["trial"]: use for use in finished.json["uses"]}
    assert [uses[i]["rule"] for i in (unlabelled, short)] == ["unused", "unused"]
    assert check not in uses
    assert f"trial {unlabelled} (unused): it has no outcome" in finished.err

    child = load_candidate(workspace, "child")
    assert (child.manifest.recipe, child.manifest.parent) == ("hindsight", parent.digest)
    assert child.manifest.details["trials"] == "6 hindsight, 2 unused"
    assert child.manifest.outcomes == {each.trial_id: each.outcome for each in flown.results}
    assert load_policy(child).spec.kind == "navigator"


def test_the_papers_update_changes_the_head_alone(endorsi, workspace, parent):
    add_trial(workspace, parent, "S", ticks=12)
    assert endorsi("evolve", "parent", "--name", "child", "--recipe", "paper", "--steps", 3).code == 0
    child = load_candidate(workspace, "child")
    assert changed_parts(parent, child) == {"head"}
    assert (child.manifest.profile.smoothing_s, child.manifest.instruction) == (10, DEPLOYMENT[1])


def test_a_batch_that_teaches_nothing_says_so(endorsi, workspace, parent):
    for entry in list_trials(workspace):
        label_trial(workspace, entry.id, Label(outcome="F", reason="a test"))
    words = ("--recipe", "success-only", "--profile", "original")
    assert "has the weights of its parent" in endorsi("evolve", "parent", "--name", "child", *words).err
    child = load_candidate(workspace, "child")
    assert changed_parts(parent, child) == set()
    assert child.manifest.profile.scale == pytest.approx((1, 8 / 120, 9 / 120))


def test_a_recipe_meets_the_lineage_in_the_order_of_its_seeds(workspace, parent):
    met = []

    def look(evidence):
        met.append(evidence)
        return Lesson(draw=None, effort=HEAD_ONLY)

    child = evolve(workspace, parent, look, "child").child
    ids = {seed: add_trial(workspace, child, ticks=9, seed=seed) for seed in (7, 3, 5)}
    assert evolve(workspace, child, look, "grandchild").child.manifest.recipe == "look"
    assert [evidence.generation for evidence in met] == [2, 3]
    assert [trial.id for trial in met[1].trials] == [ids[3], ids[5], ids[7]]
    assert [trial.id for trial in met[1].earlier] == [trial.id for trial in met[0].trials]


def test_the_manuals_recipe_runs_as_written(workspace, monkeypatch):
    page = (Path(__file__).parents[3] / "docs" / "evolution.md").read_text()
    gen4 = make_starter(workspace, "gen4", twin_rig())
    trial = add_trial(workspace, gen4, ticks=12)
    monkeypatch.chdir(workspace.root.parent)
    Path("demo").symlink_to(workspace.root)
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    child = load_candidate(workspace, "gen5")
    assert (child.manifest.recipe, child.manifest.trials) == ("gentler", (trial,))
    assert changed_parts(gen4, child) == {"head"}


@pytest.mark.parametrize(("size", "device"), [("small", "cpu"), ("published", "cuda")])
def test_a_policy_of_the_published_size_is_taught_on_a_gpu_if_there_is_one(
    workspace, parent, monkeypatch, size, device
):
    def interrupt(policy, lesson, name):
        raise KeyboardInterrupt(lesson.effort.training.device)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(lineage, "load_policy", lambda _: SimpleNamespace(spec=tiny_spec(size=size)))
    monkeypatch.setattr(lineage, "teach", interrupt)
    with pytest.raises(KeyboardInterrupt, match=device):
        evolve(workspace, parent, lambda _: Lesson(draw=None, effort=HEAD_ONLY), "child")


def test_kinds_are_never_pooled(endorsi, workspace, parent):
    physical = add_trial(workspace, parent, "S", ticks=12, kind="physical")
    words = ("evolve", "parent", "--name", "child", "--recipe", "success-only", "--steps", 1)
    result = endorsi(*words, "--json").json
    assert [use["trial"] for use in result["uses"]] == [physical]
    assert "6 because they are of another kind" in result["summary"]


def test_a_trial_on_a_robot_with_other_motor_units_is_converted(workspace, parent):
    add_trial(workspace, parent, "S", ticks=12, platform="er1", seed=1)

    def look(evidence):
        commands.extend(trial.chunks(trial.steps[:1])[0, 0].tolist() for trial in evidence.trials[:1])
        return Lesson(draw=None, effort=HEAD_ONLY)

    commands = []
    evolve(workspace, parent, look, "child")
    evolve(workspace, parent, look, "other", Options(platform="er1"))
    assert commands == [[2, 240, -360], [2, 20, -30]]


@pytest.mark.parametrize("rewrite_seal", [False, True])
def test_an_altered_trial_is_refused(endorsi, workspace, parent, rewrite_seal):
    folder = workspace.trials / list_trials(workspace)[0].id
    (folder / "ticks.csv").write_text((folder / "ticks.csv").read_text().replace("none", "none ", 1))
    if rewrite_seal:
        sealed = json.loads((folder / "seal.json").read_text())
        del sealed["seal"]["files"]["ticks.csv"]
        (folder / "seal.json").write_text(json.dumps(sealed))
    assert "from a backup" in endorsi("evolve", "parent", "--name", "child").err


def test_refusals_name_their_cause(endorsi, workspace):
    def refusal(parent, *words):
        finished = endorsi("evolve", parent, "--name", "child", *words)
        assert finished.code != 0
        return finished.err

    add_candidate(workspace, "graph")
    fresh = freeze_policy(workspace, build(tiny_spec()), Manifest(name="fresh"))
    add_trial(workspace, load_candidate(workspace, "graph"), ticks=12)
    assert "without the torch policy" in refusal("graph", "--recipe", "paper")
    assert "has no such trials to learn from" in refusal("fresh")
    assert "there is no recipe best" in refusal("fresh", "--recipe", "best")
    assert "there is no profile fast" in refusal("fresh", "--profile", "fast")
    assert "--steps goes with a built-in recipe" in refusal("fresh", "--recipe", "own", "--steps", 3)
    add_trial(workspace, fresh, None, ticks=12, kind="replay")
    assert "are replays" in refusal("fresh")
    assert "it has no outcome" in refusal("fresh", "--kind", "replay")


@pytest.mark.slow
@pytest.mark.parametrize("recipe", ["paper", "paper-matched", "success-only"])
@pytest.mark.parametrize("kind", ["cnn-bc", "act", "diffusion", "v1", "vla"])
def test_every_recipe_works_on_every_policy(endorsi, workspace, parent, tmp_path, kind, recipe):
    backbone = {"backbone": save_backbone(tmp_path / "vlm", "smol"), "side_px": 64} if kind == "vla" else {}
    manifest = msgspec.structs.replace(parent.manifest, name="other", parent=parent.digest)
    other = freeze_policy(workspace, build(tiny_spec(kind, **backbone)), manifest)
    add_trial(workspace, other, "S", ticks=12)
    assert endorsi("evolve", "other", "--name", "child", "--recipe", recipe, "--steps", 2).code == 0
    assert "head" in changed_parts(other, load_candidate(workspace, "child"))


def test_unnamed_drives_to_two_targets_of_a_simulator_are_not_one_route(endorsi, workspace):
    for settings in ("specimen=0 target=1", "specimen=1 target=1", "operator=drives target=5"):
        add_trial(workspace, None, ticks=1, kind="simulator", settings=settings)
    assert "several scenes: target=1, target=5." in endorsi("evolve", "teleop", "--name", "first").err


def test_a_first_generations_profile_finds_each_axis_by_role(workspace):
    def untaught(evidence):
        return Lesson(draw=None, effort=HEAD_ONLY, policy=new_navigator(evidence.robot))

    rig = rig_with("roll", "insert", "bend_up")
    add_trial(workspace, None, ticks=12, kind="simulator", rig=rig, hands=12)
    profile = evolve(workspace, None, untaught, "first", Options(profile="revised")).child.manifest.profile
    assert (profile.gains, profile.biases) == ((1, 1.3, 1.5), (0, 0, -0.048))


def test_physical_trials_stay_in_the_order_in_which_they_ran(workspace):
    parent = add_candidate(workspace)
    ran = [add_trial(workspace, parent, kind="physical", seed=seed) for seed in (9, 1, 5)]
    assert [entry.id for entry in lineage._entries(workspace, parent, Options())] == ran
