import msgspec
import pytest

from endorsi.errors import Refusal
from endorsi.evidence.authorisations import authorise, record_sign_check
from endorsi.evidence.outcomes import count_outcomes
from endorsi.evidence.protocols import Condition, TrialProtocol, create_protocol, unblind
from endorsi.evidence.recordings import start_recording
from endorsi.evidence.selection import select_trial, select_trials, withheld_notes
from endorsi.evidence.trials import Conditions, Label, label_trial
from endorsi.robot.rigs import make_rig, twin_rig
from tests.builders import add_candidate, add_trial

ROLLING = make_rig("roller", {"driver": "gym", "env": "lab:Roll-v0", "axes": ["insert", "bend_up", "roll"]})


def ids(workspace, **conditions):
    return [trial.id for trial in select_trials(workspace, **conditions)]


def test_each_condition_narrows_the_trials(workspace):
    taught = add_trial(workspace, None, scene="trachea specimen=2")
    rolled = add_trial(workspace, None, rig=ROLLING, kind="simulator", scene="trachea light=2")
    parent = add_candidate(workspace, "gen1", trials=(taught,))
    child = add_candidate(workspace, "gen2", parent=parent.digest)
    first, second = add_trial(workspace, parent), add_trial(workspace, child)
    check = add_trial(workspace, child, setup_check=True)
    assert ids(workspace) == [taught, rolled, first, second]
    assert ids(workspace, candidate="teleop") == [taught, rolled]
    assert ids(workspace, candidate="gen2", setup_checks=True) == [second, check]
    assert ids(workspace, lineage="gen1") == [taught, first]
    assert ids(workspace, lineage="gen2") == [taught, first, second]
    assert ids(workspace, scene="trachea") == [taught]
    for only in ({"kind": "simulator"}, {"rig": "roller"}):
        assert ids(workspace, **only) == [rolled]


@pytest.mark.parametrize(
    ("scene", "expected"),
    [
        ("airway target=RB9", [0, 1]),
        ("airway specimen=1 target=RB9", [1]),
        ("airway", [0, 1, 2]),
        ("left", []),
        ("left lower", [3]),
        ("target=5", [4]),
    ],
)
def test_a_scene_may_leave_out_settings_but_no_word_of_its_name(workspace, scene, expected):
    scenes = [
        "airway specimen=0 target=RB9",
        "airway specimen=1 target=RB9",
        "airway target=LB6",
        "left lower",
    ]
    made = [add_trial(workspace, None, ticks=1, scene=name) for name in scenes]
    made.append(add_trial(workspace, None, ticks=1, settings="operator=drives specimen=2 target=5"))
    assert ids(workspace, scene=scene) == [made[number] for number in expected]


def test_a_blinded_trial_is_withheld_or_comes_without_its_candidate(workspace):
    candidate = add_candidate(workspace)
    conditions = (Condition("secret", candidate.digest),)
    create_protocol(
        workspace, "p", TrialProtocol(rig="twin", conditions=conditions, repeats=1, seed=0, blind=True)
    )
    trial_id = add_trial(workspace, candidate, protocol="p", condition="secret")
    assert ids(workspace) == ids(workspace, candidate="steady", blinded=True) == []
    assert ids(workspace, lineage="steady", blinded=True) == []
    shown = msgspec.json.encode(select_trial(workspace, trial_id, blinded=True)).decode()
    assert not any(word in shown for word in ("steady", "secret", "operator-1", candidate.digest))
    with pytest.raises(Refusal, match="protocol unblind p"):
        select_trial(workspace, trial_id)
    unblind(workspace, "p", "")
    assert ids(workspace, candidate="steady") == [trial_id]


def test_driving_with_unchecked_signs_is_counted_and_never_learned_from(workspace):
    trial_id = add_trial(workspace, None, kind="physical")
    assert (ids(workspace), ids(workspace, counting=True)) == ([], [trial_id])
    assert "rig calibrate" in withheld_notes(workspace)[0]
    record_sign_check(workspace, twin_rig(), {}, "operator-1")
    assert ids(workspace) == [trial_id]


def test_an_assisted_trial_is_counted_apart_and_is_never_a_success(workspace):
    candidate = add_candidate(workspace)
    for outcome, hands in (("S", 0), ("S", 1), ("F", 3), ("F", 0), ("E", 0), (None, 0)):
        add_trial(workspace, candidate, outcome, hands=hands)
    trials = select_trials(workspace)
    counts = count_outcomes(trial.result for trial in trials)
    assert (counts.n, str(counts)) == (6, "1 S, 1 F, 1 E, 2 assisted, 1 unlabelled")
    assert [trial.hands_s for trial in trials[:3]] == [0, 0.05, 0.15]
    assert select_trial(workspace, add_trial(workspace, None, hands=4)).result == "S"


def test_a_success_waits_for_the_seal_that_shows_it_was_unassisted(workspace):
    candidate = add_candidate(workspace)
    authorise(workspace, candidate, twin_rig(), 1, "operator-1")
    writer = start_recording(workspace, candidate, twin_rig(), "twin", Conditions())
    label_trial(workspace, writer.id, Label(outcome="S"))
    assert select_trial(workspace, writer.id).result is None
    writer.seal("operator")
    assert select_trial(workspace, writer.id).result == "S"
