from pathlib import Path

import pytest

from endorsi.evidence.candidates import list_candidates
from endorsi.evidence.trials import list_trials
from endorsi.studies import twin_lineage as campaign
from tests.builders import add_candidate
from tests.sizes import TINY_CAMPAIGN


def test_the_demo_runs_to_gen4_and_resumes_after_an_interruption(endorsi, workspace, monkeypatch):
    run_trials = campaign.run_trials

    def one_then_interrupt(candidate, scene, seeds, *rest, **options):
        run_trials(candidate, scene, type(seeds)(seeds.stream, seeds.seed, 1, seeds.first), *rest, **options)
        raise KeyboardInterrupt

    with monkeypatch.context() as patch:
        patch.setattr(campaign, "run_trials", one_then_interrupt)
        assert endorsi("demo", *TINY_CAMPAIGN).code != 0
    assert len(list_trials(workspace)) == 1

    result = endorsi("demo", *TINY_CAMPAIGN, "--json").json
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
    assert endorsi("verify").code == 0
    assert "begun with recipe hindsight" in endorsi("demo", *TINY_CAMPAIGN, "--recipe", "paper").err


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
