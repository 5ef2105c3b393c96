"""A lab's Gymnasium environment, in virtual time and in real time."""

import errno
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from msgspec.structs import replace
from onnx import TensorProto, helper

from endorsi.cli.cart import Staging, open_cart
from endorsi.drivers.gym import Simulation
from endorsi.errors import Refusal
from endorsi.evidence.authorisations import attempts_left, authorise
from endorsi.evidence.recordings import RecordingWriter, open_recording
from endorsi.evidence.trials import find_trial, list_trials
from endorsi.evidence.verify import verify
from endorsi.robot.robot import Robot
from endorsi.runtime import runner
from endorsi.twin.seeds import Seeds, claim_training_seeds
from endorsi.twin.trials import run_trials
from tests.builders import FRAME_INPUT, add_candidate, graph_bytes, wait_for
from tests.drivers.toy import FORCE, HANDS, RIG, Toy, add_toy_rig

ONE = Seeds("tuning", 0, 1)
CHUNK = helper.make_tensor_value_info("chunk", TensorProto.FLOAT, [8, 2])


def steady(workspace, robot, command=(10, 0), reads=None, size=2):
    """A candidate that proposes `command`, plus the input `reads`."""
    inputs = [
        FRAME_INPUT,
        *([helper.make_tensor_value_info(reads, TensorProto.FLOAT, [size])] if reads else []),
    ]
    node = helper.make_node("Add", ["value", reads or "zero"], ["chunk"])
    constants = {"value": np.tile(np.float32(command), (8, 1)), "zero": np.float32(0)}
    return add_candidate(workspace, graph=graph_bytes([node], constants, inputs, [CHUNK]), robot=robot)


def evaluate(endorsi, name, *words):
    return endorsi("evaluate", name, "--rig", "toy", "--trials", 1, "--jobs", 1, "--json", *words)


def test_hands_drive_through_the_limiter_and_are_recorded_with_hints_and_sensors(workspace, endorsi):
    add_toy_rig(workspace, "sensors.force = {}\nlimits.max_roll = 15")
    result = evaluate(endorsi, "teleop", "--scene", "my route", "--record").json
    (trial,) = list_trials(workspace)
    assert (result["success"], result["assisted"], result["hands_s"]) == (1, 0, trial.hands_s)
    assert (trial.cause, trial.arming.kind, trial.arming.conditions.scene) == (
        "arrived",
        "simulator",
        "my route",
    )
    assert trial.arming.conditions.settings == "operator=drives"
    recording = open_recording(workspace, trial.id)
    ticks = recording.ticks
    assert ticks["limited"][:6].tolist() == [[0, 0], [2, -15], [4, -15], [6, -15], [8, -15], [8, -15]]
    assert ticks["intervention"][1:-1].all()
    assert ticks["hint"][:5, 1].tolist() == [0, 0, 0, 1, 1]
    force = recording.readings("force")
    np.testing.assert_allclose(force["time_s"], ticks["time_s"])
    np.testing.assert_allclose(10 * force["value"][:, 0], ticks["position"][:, 0], atol=0.1)
    assert len({frame.tobytes() for frame in recording.frames()}) > 10
    assert verify(workspace).ok


def test_a_rescued_trial_is_assisted_and_keeps_what_the_policy_proposed(workspace, endorsi):
    rig = add_toy_rig(workspace)
    authorise(workspace, steady(workspace, rig.robot), rig, 2, "operator-1")
    helped = evaluate(endorsi, "steady", "--record", "--set", "operator=rescues").json
    alone = evaluate(endorsi, "steady", "--record").json
    assert [(each["success"], each["assisted"], each["hands_s"]) for each in (helped, alone)] == [
        (0, 1, 0.2),
        (1, 0, 0),
    ]
    ticks = open_recording(workspace, helped["trial_ids"][0]).ticks
    assert ticks[ticks["intervention"]]["proposed"].tolist() == [[10, 0]] * 4
    assert ticks[ticks["intervention"]]["limited"].tolist() == [list(HANDS)] * 4
    assert len({trial.arming.conditions.seed for trial in list_trials(workspace)}) == 2


def test_a_candidate_moves_another_robot_at_its_own_speed_by_role(workspace):
    rig = add_toy_rig(workspace)
    insert, roll = rig.robot.axes
    other = Robot(axes=(replace(roll, rate=3), replace(insert, rate=0.5)))
    (result,) = run_trials(steady(workspace, other, (5, 20)), None, ONE, rig=rig, workspace=workspace)
    assert rig.robot.by_axis(result.records["limited"][-2]).tolist() == [10, 15]


@pytest.mark.parametrize(("name", "size"), [("hint", 2), ("position", 2), ("sensor.force", 1)])
def test_a_graph_is_given_the_hint_the_position_and_sensors(workspace, name, size):
    rig = add_toy_rig(workspace, "sensors.force = {}")
    candidate = steady(workspace, rig.robot, (10, 4), name, size)
    (result,) = run_trials(candidate, None, ONE, rig=rig, workspace=workspace)
    seen = rig.robot.by_axis(result.records["position"][-3])
    expected = {"hint": [0, 1], "position": seen, "sensor.force": seen[0] / 10}[name]
    np.testing.assert_allclose(
        rig.robot.by_axis(result.records["proposed"][-2]) - (10, 4), expected, atol=0.11
    )


@pytest.mark.parametrize(
    ("extra", "settings", "cause"),
    [(FORCE, {}, "sensor"), ("", {"stuck": True, "goal_mm": 99}, "stuck"), ("", {"steps": 3}, "time")],
)
def test_a_guard_or_the_clock_ends_a_trial_with_its_cause(workspace, extra, settings, cause):
    rig = add_toy_rig(workspace, extra)
    (result,) = run_trials(steady(workspace, rig.robot), None, ONE, settings, rig=rig, workspace=workspace)
    assert (result.outcome, result.cause) == ("F", cause)
    assert result.records["position"][-1, 0] < 15


@pytest.mark.parametrize(
    ("text", "words", "cause"),
    [
        (RIG, ("teleop", "--set", "gaol_mm=3"), "unknown options"),
        (RIG, ("teleop", "--set", "operator=absent", "--set", "steps=2"), "nobody drove"),
        (RIG, ("ibvs",), "drives the axes insert, bend_up, bend_left"),
        (RIG, ("teacher",), "hidden state"),
        (RIG, ("steady",), "reads a sensor `force`"),
        (RIG + "sensors.depth = {}", ("teleop",), "has a sensor depth"),
        (RIG + "sensors.force.size = 3", ("teleop",), "its `size` in the rig file is 3"),
        (RIG.replace('"insert", ', ""), ("teleop",), "Mend `axes`"),
        (RIG.replace("toy:", "absent:"), ("teleop",), "Mend `env`"),
        ('driver = "python"\nclass = "lab:Scope"', ("teleop",), "cannot run in virtual time"),
    ],
)
def test_what_does_not_fit_is_refused(workspace, endorsi, text, words, cause):
    steady(workspace, add_toy_rig(workspace).robot, reads="sensor.force", size=1)
    add_toy_rig(workspace, text=text)
    assert cause in evaluate(endorsi, *words).err


def test_readings_come_by_name_or_not_at_all(workspace):
    env = Toy()
    simulation = Simulation(env, add_toy_rig(workspace), {})
    env._info = lambda: {"sensors": None}
    assert simulation.reset(0).readings == {}
    env._info = lambda: {"sensors": np.zeros(2)}
    with pytest.raises(Refusal, match="must be a dictionary of readings"):
        simulation.reset(0)


def test_code_that_only_a_trials_copy_of_a_rig_names_is_never_imported(workspace):
    (workspace.rigs / "planted.py").write_text("raise SystemExit")
    copy = replace(add_toy_rig(workspace), env="planted:Toy-v0")
    with pytest.raises(Refusal, match="own rig file"):
        run_trials("teleop", None, ONE, rig=copy, workspace=workspace)


def test_two_recordings_at_once_never_share_a_seed(workspace):
    with ThreadPoolExecutor(4) as pool:
        claims = list(pool.map(lambda _: claim_training_seeds(workspace, 0, 3), range(4)))
    numbers = sorted(number for seeds in claims for number in seeds.numbers())
    assert numbers == list(Seeds("training", 0, 12).numbers())


def test_a_full_disk_is_refused_before_an_attempt_and_keeps_the_trial_during_one(
    workspace, endorsi, monkeypatch
):
    def fill(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    rig = add_toy_rig(workspace)
    candidate = steady(workspace, rig.robot)
    authorise(workspace, candidate, rig, 1, "operator-1")
    with monkeypatch.context() as patch:
        patch.setattr(runner, "MIN_FREE_BYTES", 1 << 60)
        assert "Make room" in evaluate(endorsi, "steady", "--record").err
    assert attempts_left(workspace, candidate, rig) == 1
    monkeypatch.setattr(RecordingWriter, "add_frame", fill)
    assert "No space left" in evaluate(endorsi, "steady", "--record").err
    assert list_trials(workspace)[0].seal.stop == "interrupted"


def test_in_real_time_an_episode_waits_for_the_arming_and_its_verdict_stops_the_motors(workspace):
    rig = add_toy_rig(workspace)
    with open_cart(workspace, rig, Staging(settings=["operator=drives", "goal_mm=1"])) as cart:
        first = cart.conditions.seed
        cart.camera.next_frame(cart.camera.next_frame(0, 5).captured_ns, 5)
        trial_id = cart.drive()
        wait_for(lambda: cart.heartbeat() or not cart.loop.armed)
        assert (cart.status().verdict.outcome, cart.kind) == ("S", "simulator")
        cart.finish(cart.status().verdict)
        assert (cart.status().verdict, cart.conditions.seed) == (None, first + 1)
    assert find_trial(workspace, trial_id).cause == "arrived"
    assert open_recording(workspace, trial_id).ticks["intervention"].any()


def test_the_environment_is_closed_with_the_console(workspace, monkeypatch):
    closed = []
    monkeypatch.setattr(Toy, "close", lambda env: closed.append(env))
    with open_cart(workspace, add_toy_rig(workspace)):
        assert not closed
    assert len(closed) == 1
