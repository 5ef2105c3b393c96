"""One arming against the real C loop and firmware core, in virtual time."""

import numpy as np
import pytest
from msgspec.structs import replace

from endorsi.errors import Refusal
from endorsi.evidence.candidates import Manifest, Profile
from endorsi.evidence.recordings import open_recording, start_recording
from endorsi.evidence.trials import Conditions, find_trial
from endorsi.robot.rig_tables import Geometry, Limits, SensorChannel
from endorsi.robot.rigs import twin_rig
from endorsi.runtime.config import loop_config
from endorsi.runtime.frames import Frame
from endorsi.runtime.runner import Attempt, TrialRunner
from endorsi.runtime.sensors import Sensors
from endorsi_core import TICK_NS, ControlLoop, Lease, Reason, VirtualBoard
from tests.builders import picture

MS = 1_000_000


class Steady:
    def __init__(self, command=(10, 20, -30)):
        self.command, self.seen = command, []

    def reset(self, seed):
        self.seen.clear()

    def plan(self, observation):
        self.seen.append(observation)
        return np.tile(np.float32(self.command), (8, 1))


class Bench:
    def __init__(self, config=None, writer=None, before=None, sensors=None, backing=False):
        self.loop, self.board, self.now_ns, self.pilot = ControlLoop(), VirtualBoard("six"), 10**9, Steady()
        self.loop.receive(self.board.advance(20), self.now_ns)
        attempt = Attempt(
            robot=twin_rig().robot,
            config=config or loop_config(twin_rig()),
            pilot=self.pilot,
            writer=writer,
            backing=backing,
        )
        self.trial = TrialRunner(self.loop, attempt, lambda: self.now_ns, sensors or Sensors())
        self.trial.arm(before)

    def run(self, ticks, pixels=picture, recording=True):
        for _ in range(ticks):
            if observation := self.trial.observe(Frame(pixels(self.now_ns // TICK_NS), self.now_ns)):
                self.trial.plan(observation)
            self.loop.renew(Lease.OPERATOR, self.now_ns)
            self.board.receive(self.loop.tick(self.now_ns))
            if recording:
                self.trial.record()
            self.now_ns += TICK_NS
            self.loop.receive(self.board.advance(50), self.now_ns)
        return self.board.outputs.tolist()


def test_proposed_limited_and_reported_commands_are_all_stored(workspace):
    rig = replace(twin_rig(), limits=Limits(max_bending=25), signs=(1, -1, 1, -1))
    writer = start_recording(workspace, None, rig, "twin", Conditions())
    bench = Bench(loop_config(rig), writer=writer)
    assert bench.run(10) == [10, -10, 20, 25, 0, 0]
    bench.loop.stop(Reason.EMERGENCY)
    bench.run(1)
    bench.trial.seal()

    recording = open_recording(workspace, writer.id)
    ticks = recording.ticks
    assert ticks["limited"][:7, 0].tolist() == [0, 2, 4, 6, 8, 10, 10]
    assert ticks["proposed"][9].tolist() == [10, 20, -30]
    assert ticks["limited"][9].tolist() == ticks["reported"][9].tolist() == [10, 20, -25]
    assert ticks["frame"].tolist() == [-1, *range(1, 10), -1]
    assert ticks["reason"][-1] == find_trial(workspace, writer.id).seal.stop == "emergency"
    np.testing.assert_allclose(recording.frame_times_s, np.arange(11) / 20)
    assert len(list(recording.frames())) == 11


def test_a_profile_acts_before_the_tighter_of_the_limits():
    profile = Profile(scale=(1, 2, 2), gains=(3, 1, 1), biases=(0, 0.5, 0))
    manifest = Manifest(name="x", profile=profile, scales=(1, 10, 10), limits=Limits(max_insertion=24))
    rig = replace(twin_rig(), limits=Limits(max_bending=55))
    assert Bench(loop_config(rig, manifest)).run(20) == [24, 24, 50, -55, 0, 0]


def test_a_frozen_picture_stops_motion_in_150_ms_and_disarms_after_500():
    bench = Bench()
    bench.run(10)
    frozen = picture(99)
    assert any(bench.run(3, lambda _: frozen))
    assert not any(bench.run(1, lambda _: frozen))
    assert bench.loop.armed
    bench.run(8, lambda _: frozen)
    assert bench.loop.snapshot().reason == Reason.PLAN_GAP
    assert not any(bench.run(5))


def test_a_picture_frozen_before_arming_moves_nothing():
    frozen = picture(0)
    bench = Bench(before=Frame(frozen, 0))
    bench.run(12, lambda _: frozen)
    assert not bench.board.travel.any()


def test_a_silent_recorder_disarms_after_500_ms():
    bench = Bench()
    bench.run(5)
    assert any(bench.run(9, recording=False))
    assert not any(bench.run(2, recording=False))
    assert bench.loop.snapshot().reason == Reason.RECORDER_LEASE


@pytest.mark.parametrize("rate_hz", [20, 25, 30, 60])
def test_any_camera_is_sampled_at_20_hz_with_history_one_and_two_ticks_back(rate_hz):
    bench, jitter = Bench(), np.random.default_rng(0)
    times_ns = (
        bench.now_ns + np.arange(10 * rate_hz) * 10**9 // rate_hz + jitter.integers(0, 8 * MS, 10 * rate_hz)
    )
    frames = [Frame(picture(index), int(time_ns)) for index, time_ns in enumerate(times_ns)]
    taken = [observation for frame in frames if (observation := bench.trial.observe(frame))]
    assert abs(len(taken) - 200) <= 1
    captured = {id(frame.pixels): frame.captured_ns for frame in frames}
    ages_ms = [
        [(seen.frame.captured_ns - captured[id(old)]) / MS for old in seen.history] for seen in taken[2:]
    ]
    np.testing.assert_allclose(np.mean(ages_ms, axis=0), [50, 100], atol=12)


def test_the_time_limit_disarms_but_recording_goes_on(workspace):
    rig = replace(twin_rig(), limits=Limits(trial_s=0.5))
    writer = start_recording(workspace, None, rig, "twin", Conditions())
    bench = Bench(loop_config(rig), writer=writer)
    assert not any(bench.run(20))
    bench.trial.seal()
    entry = find_trial(workspace, writer.id)
    assert (entry.outcome, entry.seal.stop, entry.seal.frames) == (None, "time_limit", 20)


def feed(bench, sensors, value):
    sensors.publish("force", value, bench.now_ns)
    return any(bench.run(1))


@pytest.mark.parametrize(
    ("bounds", "safe", "past"),
    [({"limit": 5}, [3, -4], [3, -4.1]), ({"min": -1}, [9, -1], [0, -1.1]), ({"max": 2}, [-9, 2], [2.1, 0])],
)
def test_a_reading_past_its_limit_disarms_at_once_and_refuses_the_next_trial(bounds, safe, past):
    sensors = Sensors({"force": SensorChannel(size=2, unit="N", **bounds)})
    bench = Bench(sensors=sensors)
    assert [feed(bench, sensors, safe) for _ in range(3)][-1]
    assert not feed(bench, sensors, past)
    assert bench.loop.snapshot().reason == Reason.SENSOR_LIMIT
    assert bench.trial.breakdown.cause == f"force reads {past[0]}, {past[1]} N"
    with pytest.raises(Refusal, match="past its limit"):
        sensors.check_ready(bench.now_ns, backing=False)


@pytest.mark.parametrize(
    ("bounds", "reading", "armed"),
    [
        ({"limit": 1}, -np.inf, False),
        ({"max": 1}, np.inf, False),
        ({"min": -1}, -np.inf, False),
        ({"min": -1}, np.inf, True),
        ({"limit": 1, "min": -1, "max": 1}, np.nan, True),
    ],
)
def test_an_infinite_reading_is_past_a_limit_on_its_side(bounds, reading, armed):
    sensors = Sensors({"force": SensorChannel(unit="N", **bounds)})
    bench = Bench(sensors=sensors)
    assert [feed(bench, sensors, 0) for _ in range(3)][-1]
    feed(bench, sensors, reading)
    assert bench.loop.armed == armed


@pytest.mark.parametrize("lost", [None, np.nan])
def test_a_silent_sensor_ends_motion_within_a_tick_of_its_allowance(lost):
    sensors = Sensors({"force": SensorChannel(silence_ms=250)})
    bench = Bench(sensors=sensors)
    assert [feed(bench, sensors, 0) for _ in range(3)][-1]
    assert [feed(bench, sensors, lost) for _ in range(7)] == [True] * 6 + [False]
    assert bench.loop.snapshot().reason == Reason.SENSOR_SILENT


def test_a_force_slows_the_advance_and_a_high_one_keeps_it_to_a_creep_for_a_whole_breath():
    rig, sensors = twin_rig(), Sensors({"force": SensorChannel(unit="N", limit=1)})
    bench = Bench(sensors=sensors)
    reaction_s = rig.geometry.delay_ms / 1000 + 0.05

    def covered_mm(force_n, ticks):
        for _ in range(ticks):
            feed(bench, sensors, force_n)
        return bench.board.outputs[0] * rig.geometry.feed_mm_s * reaction_s

    assert covered_mm(0.45, 10) == pytest.approx(0.6, abs=0.01)
    assert covered_mm(0.75, 1) == pytest.approx(0.1, abs=0.01)
    assert covered_mm(0.05, 100) == pytest.approx(0.1, abs=0.01)
    assert covered_mm(0.05, 5) == pytest.approx(1.0, abs=0.01)


def test_a_person_can_back_away_from_a_sensors_limit_but_not_push_on():
    sensors = Sensors({"force": SensorChannel(limit=1)})
    sensors.publish("force", 1.2, 10**9)
    sensors.check_ready(10**9, backing=True)
    bench = Bench(sensors=sensors, backing=True)
    assert [feed(bench, sensors, force) for force in (1.2, 1.25, 1.1, 1.35)] == [False, True, True, False]


def test_a_takeover_moves_the_motors_at_the_next_tick_while_the_planner_is_hung():
    bench = Bench()
    bench.run(5)
    bench.trial.plan = lambda _: None
    assert not any(bench.run(5))
    for _ in range(20):
        bench.trial.controls.steer((0, -40, 0))
        assert bench.run(1) == [0, 0, -40, 0, 0, 0]


def test_a_real_persons_command_comes_before_a_simulated_ones():
    bench = Bench()
    bench.run(1)
    bench.trial.controls.steer((0, 0, 5))
    for simulated in ((0, 9, 0), None):
        bench.trial.controls.follow(simulated, (0, 0))
        assert bench.run(1) == [0, 0, 0, 5, 0, 0]


def test_an_operator_who_holds_nothing_leaves_a_simulated_person_in_control():
    bench = Bench()
    bench.run(1)
    bench.trial.controls.follow((0, 9, 0), (0, 0))
    bench.trial.controls.steer(None)
    assert bench.run(1) == [0, 0, 9, 0, 0, 0]


def test_a_robot_with_coarse_units_is_not_taken_to_stand_still():
    rig = replace(twin_rig(), geometry=Geometry(feed_mm_s=20))
    bench = Bench(loop_config(rig))
    bench.pilot.command = (0.25, 0, 0)
    assert bench.run(3)[0] == 0.25
