import pytest
from msgspec.structs import replace

from endorsi.console.queues import Schedule, Series
from endorsi.errors import Refusal
from endorsi.evidence.authorisations import authorise, record_sign_check
from endorsi.evidence.protocols import Condition, TrialProtocol, create_protocol, unblind
from endorsi.evidence.trials import Conditions, Label, label_trial
from endorsi.robot.rigs import make_rig, twin_rig
from endorsi.runtime.connection import Connection
from endorsi.runtime.session import RigSession
from endorsi_core import BOARDS, ControlLoop
from tests.builders import add_candidate, add_rig, add_trial

BY_HAND = TrialProtocol(rig="bench", conditions=(Condition("novice", None),), repeats=2, seed=0)


def idle_cart(workspace, rig):
    return RigSession(
        workspace,
        rig,
        Connection(loop=ControlLoop(), board=BOARDS["six"], physical=rig.is_physical, camera=None),
    )


@pytest.fixture
def live_cart(workspace):
    create_protocol(workspace, "study", BY_HAND)
    return idle_cart(workspace, add_rig(workspace, "/dev/serial/by-id/board", "/dev/v4l/by-id/scope"))


def test_the_tally_pools_no_other_candidate_kind_scene_protocol_or_labeller(workspace):
    candidate = add_candidate(workspace)
    for seed, outcome in enumerate(("S", "E", None)):
        add_trial(workspace, candidate, outcome, 1, scene="plate", seed=seed)
    add_trial(workspace, add_candidate(workspace, "other"), "S", 1, scene="plate")
    add_trial(workspace, candidate, "S", 1, kind="replay", scene="plate")
    add_trial(workspace, candidate, "S", 1, scene="trachea")
    add_trial(workspace, candidate, "S", 1, scene="plate", protocol="study")
    judged = add_trial(workspace, candidate, None, 1, scene="plate")
    label_trial(workspace, judged, Label(outcome="S", by="judge"))

    cart = idle_cart(workspace, twin_rig())
    cart.conditions = Conditions(scene="plate")
    total = Series(cart, candidate).read()[1].total
    assert (total.success, total.failure, total.emergency, total.unlabelled) == (1, 0, 1, 1)


def test_a_rehearsed_protocol_cannot_go_on_with_the_real_rig(workspace, live_cart):
    add_trial(
        workspace, add_candidate(workspace), "S", 1, kind="replay", protocol="study", condition="novice"
    )
    with pytest.raises(Refusal, match="holds replay attempts"):
        Schedule(live_cart, "study")


def test_a_person_who_drives_an_unchecked_live_rig_is_warned(workspace, live_cart):
    films_itself = idle_cart(workspace, make_rig("mine", {"driver": "python", "class": "lab:Scope"}))
    queues = [Series(live_cart, None), Schedule(live_cart, "study"), Series(films_itself, None)]
    assert all("rig calibrate" in queue.read()[1].warning for queue in queues)
    for cart in (live_cart, films_itself):
        record_sign_check(workspace, cart.rig, {}, "operator-1")
    assert [queue.read()[1].warning for queue in queues] == ["", "", ""]


def test_outside_its_blinded_protocol_a_candidates_attempts_left_are_hidden(workspace):
    candidate, cart = add_candidate(workspace), idle_cart(workspace, twin_rig())
    authorise(workspace, candidate, cart.rig, 3, "operator-1")
    planned = replace(BY_HAND, conditions=(Condition("only", candidate.digest),), blind=True)
    create_protocol(workspace, "study", planned)
    assert Series(cart, candidate).read()[1].left is None
    unblind(workspace, "study", "abandoned")
    assert Series(cart, candidate).read()[1].left == 3
