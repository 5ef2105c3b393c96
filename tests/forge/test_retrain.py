from pathlib import Path

import pytest

from endorsi import forge
from endorsi.errors import Refusal
from endorsi.evidence.candidates import GRAPH, Manifest, freeze, list_candidates, load_candidate
from endorsi.robot.rig_tables import Limits
from endorsi.training.perceiving import new_navigator
from endorsi.training.policies import freeze_policy, load_policy
from tests.builders import add_trial, constant_graph
from tests.drivers.toy import add_toy_rig

EXAMPLE = Path(forge.__file__).with_name("example_recipe.py")


def test_the_manuals_example_evolves_a_navigator_on_a_robot_that_rolls(endorsi, workspace, tmp_path):
    assert EXAMPLE.read_text() in (Path(__file__).parents[2] / "docs" / "agent.md").read_text()
    rig, recipe = add_toy_rig(workspace), tmp_path / "ease_off.py"
    recipe.write_text(EXAMPLE.read_text().replace("steps=100", "steps=2"))
    manifest = Manifest(name="gen3", robot=rig.robot, limits=Limits(trial_s=1), details={"generation": 3})
    parent = freeze_policy(workspace, new_navigator(rig.robot), manifest)
    outcomes = {
        add_trial(workspace, parent, "S", ticks=12, kind="simulator", rig=rig, hands=hands): result
        for hands, result in ((0, "S"), (2, "A"), (12, "A"))
    }

    finished = endorsi("evolve", "gen3", "--recipe", recipe, "--name", "gen4", "--check-trials", 1)

    assert finished.code == 0, finished.err
    assert "Pre-flight: " in finished.err
    frozen = load_candidate(workspace, "gen4")
    child = frozen.manifest
    assert (child.robot, child.details["generation"], child.outcomes) == (rig.robot, 4, outcomes)
    assert (child.parent, child.scales) == (parent.digest, parent.manifest.scales)
    assert frozen.read("forge/source/recipe.py") == recipe.read_bytes()
    assert frozen.read("forge/weights/weights.safetensors") != parent.read("weights.safetensors")
    with pytest.raises(Refusal):
        load_policy(frozen)


@pytest.mark.parametrize("options", [[], ["--recipe", "own"]])
def test_a_candidates_own_code_runs_only_in_the_sandbox(endorsi, workspace, tmp_path, options):
    marker = tmp_path / "ran-outside"
    files = {
        GRAPH: constant_graph(),
        "forge/source/recipe.py": b"import rules.mark",
        "forge/source/rules/mark.py": f"open({str(marker)!r}, 'w')".encode(),
    }
    freeze(workspace, Manifest(name="forged"), files)

    finished = endorsi("evolve", "forged", "--name", "child", *options)

    assert f"No such file or directory: '{marker}'" in finished.err
    assert not marker.exists()
    assert len(list_candidates(workspace)) == 1
