import re
import shlex
import subprocess
from pathlib import Path

import pytest

from endorsi.evidence.candidates import list_candidates
from endorsi.evidence.trials import list_trials
from endorsi.evidence.workspace import Workspace
from endorsi.studies import twin_lineage
from tests.builders import add_candidate
from tests.sizes import TINY_CAMPAIGN

ROOT = Path(__file__).parents[2]


def test_the_demo_resumes_after_an_interruption_and_the_readmes_commands_run_on_it(
    endorsi, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    recipe = subprocess.check_output(["make", "--dry-run", "demo"], cwd=ROOT, text=True)
    demo = [*re.search(r"^\.venv/bin/endorsi (.+)$", recipe, re.MULTILINE)[1].split(), *TINY_CAMPAIGN]
    run_trials = twin_lineage.run_trials

    def one_then_interrupt(candidate, scene, seeds, *rest, **options):
        run_trials(candidate, scene, type(seeds)(seeds.stream, seeds.seed, 1, seeds.first), *rest, **options)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(twin_lineage, "run_trials", one_then_interrupt)
        assert endorsi(*demo).code != 0
    workspace = Workspace(tmp_path / "demo")
    assert len(list_trials(workspace)) == 1

    result = endorsi(*demo, "--json").json
    assert [(each["name"], each["trials"]) for each in result["generations"]] == [
        (f"gen{n}", 2) for n in (1, 2, 3, 4)
    ]
    recipes = {candidate.name: candidate.manifest.recipe for candidate in list_candidates(workspace)}
    assert list(recipes) == ["gen1", "gen2", "gen3", "gen4", "starter", "airway1", "airway2"]
    assert [recipes[name] for name in ("gen1", "starter", "airway1")] == ["gen1", "starter", "hindsight"]
    assert [each["trials"] for each in result["airway"]] == [2, 2]
    assert len({entry.arming.conditions.seed for entry in list_trials(workspace)}) == 13
    assert Path(result["video"]).stat().st_size > 1000
    assert "gen4" in Path(result["report"]).read_text()
    assert "begun with recipe hindsight" in endorsi(*demo, "--recipe", "paper").err

    commands = re.findall(r"^endorsi (-w demo .+)$", (ROOT / "README.md").read_text(), re.MULTILINE)
    assert "-w demo verify" in commands
    for command in commands:
        finished = endorsi(*shlex.split(command))
        assert (finished.code, bool(finished.out)) == (0, True), f"{command}: {finished.err}"


def test_the_demo_leaves_a_labs_folders_alone(endorsi, workspace, tmp_path):
    add_candidate(workspace, "gen1")
    assert "a workspace that is in use" in endorsi("demo").err
    assert "holds other files" in endorsi("demo", tmp_path).err
    assert not (tmp_path / "ledger.sqlite").exists()


@pytest.mark.slow
def test_the_full_demo_learns_to_pass_the_plate(endorsi):
    *_, last = endorsi("demo", "--json").json["generations"]
    assert (last["success"] >= 20, last["emergency"]) == (True, 0)
    # Rounding alone moves Gen1 by five of its 21 trials, so the gain is measured on more.
    before, after = (endorsi("evaluate", name, "--json").json["success"] for name in ("gen1", "gen4"))
    assert after >= max(before + 20, 190)
