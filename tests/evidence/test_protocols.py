import shutil
from collections import Counter
from itertools import groupby
from operator import attrgetter

import pytest
from msgspec.structs import asdict, replace

from endorsi.errors import Refusal
from endorsi.evidence.candidates import load_candidate
from endorsi.evidence.protocols import (
    Condition,
    TrialProtocol,
    create_protocol,
    read_progress,
    record_deviation,
    schedule,
    unblind,
)
from endorsi.evidence.trials import Label, label_trial
from endorsi.evidence.workspace import Workspace
from tests.builders import add_candidate, add_trial, carry

SEVEN = tuple(Condition(name, None) for name in "abcdefg")
COHORT = TrialProtocol(rig="twin", conditions=SEVEN, specimens=("4", "5", "6"), repeats=7, seed=1)
SMALL = replace(COHORT, conditions=SEVEN[:2], specimens=("x", "y"), repeats=3, stop_after=2)


@pytest.fixture
def attempt(workspace):
    """Makes the attempt that is due, with the outcome listed for its condition."""
    candidate = add_candidate(workspace)
    create_protocol(workspace, "study", SMALL)

    def make(**outcomes):
        progress = read_progress(workspace, "study")
        slot = progress.remaining[0]
        outcome = outcomes.get(slot.condition.name, "S")
        return add_trial(workspace, candidate, outcome, 1, **asdict(progress.conditions_of(slot)))

    return make


def due(workspace):
    return [slot.number for slot in read_progress(workspace, "study").remaining]


def test_another_copys_protocol_of_the_same_name_leaves_this_one_as_it_was(workspace, tmp_path):
    candidate = add_candidate(workspace)
    other = Workspace(shutil.copytree(workspace.root, tmp_path / "other"))
    for seed, copy in enumerate((workspace, other)):
        create_protocol(copy, "study", replace(SMALL, seed=seed, blind=True))
    theirs = read_progress(other, "study")
    conditions = asdict(theirs.conditions_of(theirs.remaining[0]))
    add_trial(other, load_candidate(other, candidate.digest), "S", 1, **conditions)
    record_deviation(other, "study", "skip-specimen", "it tore")
    unblind(other, "study", "no time left")
    carry(other, workspace)
    own = read_progress(workspace, "study")
    assert (own.blinded, own.trials, own.deviations, len(own.remaining)) == (True, [], [], 12)
    carry(workspace, other)
    assert [len(each) for each in attrgetter("trials", "remaining")(read_progress(other, "study"))] == [1, 6]
    unblind(workspace, "study", "no time left")
    assert not read_progress(workspace, "study").blinded


def test_interleaving_gives_every_condition_once_a_round_in_a_fresh_order():
    slots = schedule(COHORT)
    rounds = [
        tuple(s.condition.name for s in group)
        for _, group in groupby(slots, lambda s: (s.specimen, s.repeat))
    ]
    assert len(slots) == 147
    assert {"".join(sorted(order)) for order in rounds} == {"abcdefg"}
    assert len(set(rounds)) == 21


def test_blocks_keep_a_conditions_attempts_together():
    slots = schedule(replace(COHORT, order="block"))
    assert [len(list(group)) for _, group in groupby(slots, lambda s: (s.specimen, s.condition))] == [7] * 21


def test_the_seed_alone_decides_the_order_and_favours_no_condition():
    assert schedule(COHORT) == schedule(replace(COHORT, conditions=SEVEN[::-1]))
    one_round = replace(COHORT, specimens=(), repeats=1)
    firsts = Counter(schedule(replace(one_round, seed=seed))[0].condition for seed in range(1400))
    assert all(150 < firsts[condition] < 250 for condition in SEVEN)


def test_an_unlabelled_attempt_uses_its_slot_and_a_set_up_check_does_not(workspace, attempt):
    attempt(a=None, b=None)
    add_trial(
        workspace, add_candidate(workspace, "other"), "E", 1, protocol="study", specimen="x", setup_check=True
    )
    assert due(workspace) == list(range(2, 13))
    assert len(read_progress(workspace, "study").attempts) == 1


def test_emergency_stops_in_a_row_halt_that_condition_until_one_is_corrected(workspace, attempt):
    trials = [attempt(a="E") for _ in range(4)]
    progress = read_progress(workspace, "study")
    assert progress.halted == ["a"]
    assert [slot.condition.name for slot in progress.remaining] == ["b"] * 4

    stopped = next(trial.id for trial in progress.trials if trial.outcome == "E" and trial.id in trials)
    label_trial(workspace, stopped, Label(outcome="F", reason="wrong key"))
    assert len(due(workspace)) == 8


def test_deviations_move_or_drop_what_is_due(workspace, attempt):
    attempt()
    record_deviation(workspace, "study", "note", "the lamp flickered")
    record_deviation(workspace, "study", "postpone", "the operator is out")
    assert due(workspace)[:6] == [3, 4, 5, 6, 2, 7]
    attempt()
    attempt()
    record_deviation(workspace, "study", "skip", "no time")
    assert due(workspace)[:3] == [6, 2, 7]
    record_deviation(workspace, "study", "skip-specimen", "it tore")
    assert due(workspace) == list(range(7, 13))
    with pytest.raises(Refusal, match="needs a reason"):
        record_deviation(workspace, "study", "skip", " ")


@pytest.mark.parametrize(
    ("name", "changes", "cause"),
    [
        ("study", {}, "already a protocol"),
        ("../up", {}, "cannot name"),
        ("new", {"conditions": SEVEN[:1] * 2}, "named twice"),
        ("new", {"specimens": ("x", " ")}, "is empty"),
        ("new", {"repeats": 10**9}, "from 1 to 10000"),
    ],
)
def test_a_bad_protocol_is_refused(workspace, attempt, name, changes, cause):
    with pytest.raises(Refusal, match=cause):
        create_protocol(workspace, name, replace(SMALL, **changes))
