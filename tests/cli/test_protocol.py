import pytest
from msgspec.structs import asdict

from endorsi.evidence.protocols import read_progress
from endorsi.robot.rigs import rig_path
from tests.builders import add_candidate, add_rig, add_trial

NEW = ("protocol", "new", "study", "--rig", "twin", "--condition", "gen1", "--condition", "新=gen4")


@pytest.fixture
def candidates(workspace):
    return {"gen1": add_candidate(workspace, "gen1"), "新": add_candidate(workspace, "gen4")}


def test_a_protocol_authorises_nothing_and_says_what_it_needs(endorsi, candidates):
    made = endorsi(
        *NEW, "--condition", "novice=teleop", "--specimen", "1", "--specimen", "2", "--repeats", 3, "--json"
    )
    assert len(made.json["schedule"]) == 18
    endorsi("authorise", "gen4", "--rig", "twin", "--trials", 2, "--operator", "operator-1", "--yes")
    refused = endorsi("protocol", "run", "study").err
    assert "authorise gen1 --rig twin --trials 6" in refused
    assert "authorise gen4 --rig twin --trials 4" in refused
    assert endorsi("protocol", "list", "--json").json[0]["left"] == 18


def test_results_and_order_stay_hidden_until_a_recorded_unblinding(workspace, endorsi, candidates):
    endorsi(*NEW, "--repeats", 9, "--blind", "--seed", 987654)
    for slot in (progress := read_progress(workspace, "study")).remaining[:16]:
        name = slot.condition.name
        add_trial(
            workspace,
            candidates[name],
            "F" if name == "gen1" else "S",
            1,
            **asdict(progress.conditions_of(slot)),
        )
    for option in ((), ("--json",)):
        shown = endorsi("protocol", "show", "study", *option).out
        assert not [secret for secret in ("新", "987654", "better") if secret in shown]

    assert "Give a --reason" in endorsi("protocol", "unblind", "study").err
    reference, other = endorsi("protocol", "unblind", "study", "--reason", "safety", "--json").json[
        "conditions"
    ]
    assert (reference["failure"], other["success"]) == (8, 8)
    assert (reference["verdict"], other["verdict"]) == ("reference", "better")
    assert other["p"] < 0.05
    assert '"attempts_left":2' in workspace.ledger.latest("unblinding", "study").data


def test_asking_for_too_many_trials_does_not_count_a_blinded_candidates_attempts(endorsi, candidates):
    endorsi(*NEW, "--repeats", 9, "--blind")
    endorsi("authorise", "gen1", "--rig", "twin", "--trials", 9, "--operator", "operator-1", "--yes")
    assert "has too few authorised" in endorsi("evaluate", "gen1", "--record", "--trials", 99).err


def test_a_deviation_is_shown_with_its_reason(endorsi, candidates):
    endorsi(*NEW, "--repeats", 1)
    endorsi("protocol", "deviation", "study", "标本破损", "--action", "skip")
    shown = endorsi("protocol", "show", "study").out
    assert "1 left" in shown
    assert "(skip): 标本破损" in shown


@pytest.mark.parametrize(
    ("words", "cause"), [(("--condition", "gen9"), "no candidate"), (("--scene", "x"), "scene")]
)
def test_a_mistake_leaves_no_protocol(endorsi, candidates, words, cause):
    assert cause in endorsi(*NEW, "--repeats", 1, *words).err
    assert endorsi("protocol", "list", "--json").json == []


def test_a_protocol_is_shown_and_unblinded_where_it_cannot_run(workspace, endorsi, candidates):
    add_rig(workspace, "port", "clip.mp4")
    endorsi("protocol", "new", "study", "--rig", "bench", "--condition", "gen1", "--repeats", 2, "--blind")
    rig_path(workspace, "bench").unlink()  # as on a workstation, since no bundle carries it
    assert "It cannot run here: there is no rig bench" in endorsi("protocol", "show", "study").out
    assert endorsi("protocol", "unblind", "study", "--reason", "done", "--json").json["left"] == 2


def test_a_protocol_goes_on_without_a_lost_candidate_whose_condition_has_ended(endorsi, candidates):
    endorsi(*NEW, "--repeats", 2)
    candidates["gen1"].path("policy.onnx").unlink()
    assert "candidate gen1 was altered" in endorsi("protocol", "show", "study").out
    endorsi("protocol", "deviation", "study", "lost", "--action", "end-condition", "--condition", "gen1")
    assert "authorise gen4 --rig twin --trials 2" in endorsi("protocol", "show", "study").out
