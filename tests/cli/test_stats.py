import pytest

from endorsi.analysis.ratings import RATING, Rating
from endorsi.evidence.authorisations import authorise
from endorsi.evidence.recordings import start_recording
from endorsi.evidence.tables import new_ticks
from endorsi.evidence.trials import Conditions
from endorsi.robot.rigs import twin_rig
from tests.analysis import paper
from tests.analysis.files import write_csv
from tests.builders import add_candidate, add_trial


@pytest.fixture
def stats(endorsi, tmp_path):
    def run(command, rows, *words):
        return endorsi("stats", command, write_csv(tmp_path / "table.csv", rows), *words, "--json")

    return run


def test_outcomes_are_keyed_by_arm(stats):
    arms = stats("outcomes", paper.benchtop_rows(), "--versus", "gen4").json["arms"]
    found = [arms["Gen3"][key] for key in ("n", "success", "ci_low", "ci_high", "fisher_p")]
    assert found == pytest.approx([21, 14, 0.454, 0.828, 0.484], abs=5e-4)
    assert (arms["Gen4"]["fisher_p"], arms["ZS-A"]["odds_ratio"]) == (None, None)


def test_cohorts_have_no_common_total(stats):
    result = stats("outcomes", paper.ex_vivo_rows(), "--versus", "Gen4").json
    assert list(result) == ["cohorts"]
    assert [cohort["arms"]["Gen4"]["success"] for cohort in result["cohorts"]] == [21, 16]
    control = result["cohorts"][1]["arms"]["IBVS"]
    assert (control["exploratory"], control["stratified"]["a_better"]) == (True, 3)


def test_a_comparison_prints_only_the_cohorts_of_its_arm(endorsi, tmp_path):
    rows = [("cohort", "arm", "outcome"), ("plate", "a", "S"), ("plate", "b", "F"), ("airway", "c", "S")]
    words = "stats", "outcomes", write_csv(tmp_path / "table.csv", rows)
    printed = endorsi(*words, "--versus", "a").out
    assert "== plate" in printed
    assert "airway" not in printed
    assert "== airway" in endorsi(*words).out
    assert len(endorsi(*words, "--versus", "a", "--json").json["cohorts"]) == 2


def test_an_unknown_arm_is_refused_with_those_there_are(stats):
    assert "Gen3" in stats("outcomes", paper.benchtop_rows(), "--versus", "Gen5").err
    assert (
        "no cohort has two arms" in stats("sequential", paper.benchtop_rows(), "--arms", "Gen4", "gen4").err
    )


def test_the_other_statistics_of_a_file(stats):
    rows = [("arm", "outcome"), *[("old", "F"), ("new", "S")] * 6]
    assert stats("sequential", rows, "--arms", "old", "new").json["better"] == "new"
    assert stats("agreement", [("id", "x", "y"), (1, "S", "S"), (2, "E", "F")]).json["fleiss_kappa"] == 1
    scores = [("id", "x", "y"), (1, 1, 2), (2, 3, 4), (3, 5, 6)]
    assert [stats("icc", scores).json[key] for key in ("icc_a1", "icc_ak")] == pytest.approx([8 / 9, 16 / 17])
    assert stats("paired", scores, "--columns", "x", "y").json["ci_high"] == -1
    assert stats("times", [("arm", "Time (s)"), ("a", 1), ("a", 4)]).json["arms"]["a"]["median"] == 2.5
    ticks = [("arm", "trial", "time_s", "m1"), ("a", 1, 0.1, 2), ("a", 1, 0.15, 14), ("a", 2, 0.1, 3)]
    lunges = stats("lunges", ticks).json["arms"]["a"]
    assert (lunges["traces"], lunges["lunged"], lunges["first_lunge_s"]["median"]) == (2, 1, 0.15)


def test_the_statistics_of_a_workspace(endorsi, workspace):
    assert "no trials" in endorsi("stats", "outcomes").err
    candidate = add_candidate(workspace)
    trials = [add_trial(workspace, candidate, outcome) for outcome in ("S", "S", "E", None)]
    assert "endorsi review" in endorsi("stats", "agreement").err
    for rater, lag_s in (("rater-1", 0), ("rater-2", 1), ("rater-3", 5)):
        for trial, outcome, end_s in zip(trials, "SSFF", (10, 20, 30, 40), strict=True):
            workspace.ledger.append(
                RATING, trial, Rating(outcome=outcome, start_s=0, end_s=end_s + lag_s), rater
            )

    def result(*words):
        return endorsi("stats", *words, "--json").json

    counts = result("outcomes")["arms"]["steady"]
    assert [counts[key] for key in ("n", "success", "emergency", "unlabelled")] == [4, 2, 1, 1]
    assert [result("agreement")[key] for key in ("n", "incomplete", "fleiss_kappa")] == [4, 0, 1]
    assert result("icc", "--rater", "rater-1", "--rater", "rater-2")["icc_a1"] == pytest.approx(100 / 101)
    assert result("times")["navigation_s"]["steady"]["median"] == 16
    assert result("lunges")["arms"]["steady"]["largest_rise"]["median"] == 0


def test_the_live_label_is_no_rater_and_chooses_no_video(endorsi, workspace):
    trials = [add_trial(workspace, None, outcome, ticks=1) for outcome in "SSFF"]
    for rater, outcomes in (("rater-1", "SSSS"), ("rater-2", "SFSS")):
        for number, (trial, outcome) in enumerate(zip(trials, outcomes, strict=True), 1):
            workspace.ledger.append(RATING, trial, Rating(outcome=outcome, start_s=0, end_s=number), rater)
    both = endorsi("stats", "agreement", "--json").json
    assert (both["raters"], both["agreement"]) == (["rater-1", "rater-2"], 0.75)
    assert [pair["agreement"] for pair in both["pairs"]] == [0.5, 0.25, 0.75]
    assert "All raters" not in endorsi("stats", "agreement", "--rater", "rater-1").out
    times = endorsi("stats", "icc", "--json").json
    assert (times["n"], times["incomplete"], times["icc_a1"]) == (3, 1, 1)


def test_a_policys_first_plan_is_no_lunge_but_a_later_start_is(endorsi, workspace):
    rig = twin_rig()
    for name, feeds in (("steady", [0, 17, 17, 17]), ("gated", [0, 0, 0, 17])):
        candidate = add_candidate(workspace, name)
        authorise(workspace, candidate, rig, 1, "operator-1")
        writer = start_recording(workspace, candidate, rig, "twin", Conditions())
        ticks = new_ticks(rig.robot, 4)
        ticks["time_s"], ticks["frame"], ticks["reason"] = [0, 0.05, 0.1, 0.15], [-1, 0, 1, 2], "none"
        ticks["proposed"][:, 0] = feeds
        writer.add_ticks(ticks)
        writer.seal("operator")
    steady, gated = endorsi("stats", "lunges", "--json").json["arms"].values()
    assert (steady["lunged"], gated["lunged"], gated["first_lunge_s"]["median"]) == (0, 1, 0.15)


def test_rates_are_shares_per_cent_or_counts(endorsi):
    assert endorsi("stats", "power", "81%", "0.14", "--json").json["attempts"] == 11
    assert "0.81, 81% or 17/21" in endorsi("stats", "power", "81", "14").err


def test_an_export_never_replaces_the_labs_own_file(endorsi, tmp_path):
    file = tmp_path / "outcomes.csv"
    file.write_text("arm,outcome\na,S\n")
    assert "is not replaced" in endorsi("stats", "outcomes", file, "--export", tmp_path).err
    assert file.read_text() == "arm,outcome\na,S\n"
    for _ in range(2):
        assert endorsi("stats", "outcomes", file, "--export", tmp_path / "out").code == 0
    assert sorted(path.name for path in (tmp_path / "out").iterdir()) == ["outcomes.csv", "outcomes.tex"]
