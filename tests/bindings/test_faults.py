"""Faults during motion, in virtual time. Each test gives the bound within which the motors stop."""

import random

import pytest

from endorsi_core import BoardState, Fault, Lease, Reason
from tests.bindings.bench import MS, Bench
from tests.firmware import wire


def dead(_data):
    return b""


@pytest.fixture
def moving():
    return Bench().started(ticks=8)


def assert_latched(bench, reason):
    """With everything mended and plans still coming, nothing moves until the operator arms again."""
    bench.run(2)
    bench.to_board = bench.to_host = bytes
    bench.leases, bench.command, bench.sent = list(Lease), (5, 5, 5), b""
    bench.board.press_button(False)
    records = bench.run(4)
    assert set(records["reason"]) == {reason} == {bench.reason}
    assert not any(values.any() for values in (records["armed"], records["limited"], bench.board.outputs))
    assert {wire.ARM, wire.CLEAR, wire.DRIVE}.isdisjoint(wire.types(bench.sent))
    assert bench.loop.snapshot().stop_confirmed
    assert bench.started(ticks=2).board.outputs.any()
    bench.loop.stop(Reason.INTERRUPTED)
    assert bench.reason == Reason.INTERRUPTED


@pytest.mark.parametrize(
    ("reason", "fault"), [(Reason.OPERATOR, Fault.NONE), (Reason.EMERGENCY, Fault.ESTOP)]
)
def test_a_stop_does_not_wait_for_a_tick(moving, reason, fault):
    moving.loop.stop(reason)
    assert not moving.loop.armed
    moving.send(moving.loop.flush(moving.now_ns))
    assert (moving.board.outputs.any(), moving.board.fault) == (False, fault)
    assert_latched(moving, reason)


@pytest.mark.parametrize("between", [lambda loop: None, lambda loop: loop.snapshot()])
def test_the_first_reason_is_kept_but_a_later_emergency_still_latches_the_board(moving, between):
    for reason in Reason.CAMERA_ERROR, Reason.EMERGENCY, Reason.OPERATOR:
        moving.loop.stop(reason)
        between(moving.loop)
    moving.wait(10)
    assert (moving.reason, moving.board.fault) == (Reason.CAMERA_ERROR, Fault.ESTOP)


def test_a_stop_with_a_reason_that_does_not_disarm_still_stops(moving):
    moving.loop.stop(Reason.NONE)
    assert moving.ms_until_still() == 0


@pytest.mark.parametrize("reason", [Reason.OPERATOR, Reason.EMERGENCY])
def test_a_corrupted_stop_frame_is_repeated_after_10_ms(moving, reason):
    moving.loop.stop(reason)
    moving.board.receive(moving.loop.flush(moving.now_ns)[:-2])
    assert moving.ms_until_still() == 20  # The bench looks again 10 ms after the repeat.
    assert_latched(moving, reason)


def test_with_the_line_to_the_board_dead_motion_ends_in_150_ms(moving):
    moving.to_board = dead
    assert moving.ms_until_still() == 100  # The last DRIVE went out 50 ms ago.
    assert_latched(moving, Reason.LINK_TIMEOUT)


def test_with_the_line_from_the_board_dead_motion_ends_in_200_ms(moving):
    moving.to_host = dead
    assert 100 < moving.ms_until_still() <= 200
    assert_latched(moving, Reason.BOARD_SILENT)


def test_a_few_corrupted_bytes_change_no_command(moving):
    rng = random.Random(1)

    def noisy(data):
        return bytes(byte ^ 0x10 if rng.random() < 0.002 else byte for byte in data)

    moving.to_board = moving.to_host = noisy
    assert moving.run(60)["reported"].tolist() == [[10, 20, -30, 0]] * 60
    assert moving.loop.snapshot().bad_frames > 0
    assert moving.loop.snapshot().status.dropped > 0


def test_a_line_full_of_corrupted_bytes_ends_motion_in_150_ms(moving):
    moving.to_board = moving.to_host = lambda data: bytes(byte and byte % 255 + 1 for byte in data)
    assert moving.ms_until_still() == 100
    moving.run(1)
    assert_latched(moving, Reason.BOARD_SILENT)


@pytest.mark.parametrize("by_watchdog", [False, True])
def test_a_board_that_reboots_ends_the_trial_and_is_not_armed_again(moving, by_watchdog):
    moving.board.reboot(by_watchdog=by_watchdog)
    assert not moving.board.outputs.any()
    assert_latched(moving, Reason.BOARD_REBOOT)


def test_the_stop_button_ends_the_trial(moving):
    moving.board.press_button()
    assert moving.ms_until_still() == 10
    assert_latched(moving, Reason.STOP_BUTTON)


def test_an_estop_from_elsewhere_ends_the_trial(moving):
    moving.board.receive(wire.encode(wire.ESTOP))
    (record,) = moving.run(2)[1:]
    assert (record["board_state"], record["board_fault"]) == (BoardState.FAULT, Fault.ESTOP)
    assert_latched(moving, Reason.BOARD_FAULT)


@pytest.mark.parametrize(
    ("lease", "reason"), [(Lease.OPERATOR, Reason.OPERATOR_LEASE), (Lease.RECORDER, Reason.RECORDER_LEASE)]
)
def test_a_hung_key_reader_or_recorder_ends_motion_in_550_ms(moving, lease, reason):
    moving.leases.remove(lease)
    assert moving.ms_until_still() == 500  # The last renewal was 50 ms ago.
    assert_latched(moving, reason)


@pytest.mark.parametrize(
    ("harm", "reason"),
    [
        (lambda board: board.set_analog(2, 2000), Reason.SENSOR_LIMIT),
        (lambda board: board.set_analog(2, 0), Reason.SENSOR_BROKEN),
        (lambda board: board.set_motor(2, response=0), Reason.MOTOR_STALLED),
        (lambda board: board.set_motor(2, response=-1), Reason.MOTOR_REVERSED),
        (lambda board: board.set_motor(4, drift=50), Reason.MOTOR_RUNAWAY),
    ],
)
def test_what_the_boards_sensors_find_ends_the_trial_under_its_own_name(harm, reason):
    bench = Bench("six_sensed").started(ticks=8)
    harm(bench.board)
    last = bench.run(16)[-1]
    assert (last["reason"], last["board_fault"], last["armed"]) == (reason, Fault[reason.name], False)
    assert last["board_fault_channel"] == (5 if reason == Reason.MOTOR_RUNAWAY else 3)


def test_a_policy_cannot_be_armed_against_an_overload_but_a_person_can_back_away():
    for by_hand, reason in (False, Reason.SENSOR_LIMIT), (True, Reason.INTERVENTION):
        bench = Bench("six_sensed", by_hand=by_hand, sensor_limit=(0.5, 9, 9, 9))
        bench.board.set_analog(0, 1100)
        bench.wait(10)
        bench.hands = (-5,)
        bench.started(None, ticks=3)
        assert (bench.reason, bench.board.travel[0] < 0) == (reason, by_hand)


def test_arming_starts_the_leases():
    bench = Bench()
    bench.leases = []
    assert bench.started().run(11)["armed"].tolist() == [1] * 10 + [0]


def test_a_hung_planner_ends_motion_in_200_ms_and_disarms_after_500_ms(moving):
    moving.command = None
    assert moving.run(11)["reason"].tolist() == [Reason.NONE] * 2 + [Reason.WATCHDOG] * 8 + [Reason.PLAN_GAP]
    assert_latched(moving, Reason.PLAN_GAP)


def test_a_planner_that_never_starts_disarms_too():
    assert Bench().started(None).run(11)["reason"].tolist() == [Reason.NO_PLAN] * 10 + [Reason.PLAN_GAP]


def test_a_frozen_host_does_not_resume_when_it_wakes(moving):
    stale = moving.board.advance(100)
    assert not moving.board.outputs.any()
    moving.now_ns += 100 * MS + 1
    moving.loop.receive(stale, moving.now_ns)
    assert_latched(moving, Reason.HOST_STALLED)


def test_a_host_that_thaws_just_as_the_board_times_out_does_not_blame_the_cable(moving):
    moving.freeze(100)
    assert moving.board.fault == Fault.LINK_TIMEOUT
    moving.tick(lateness_ns=100 * MS)
    assert_latched(moving, Reason.HOST_STALLED)


@pytest.mark.parametrize("frozen_ms", [100, 120, 150])
def test_a_freeze_between_a_tick_and_its_write_is_not_blamed_on_the_cable(moving, frozen_ms):
    unwritten = moving.loop.tick(moving.now_ns)
    moving.freeze(frozen_ms)
    moving.send(unwritten)
    moving.tick(lateness_ns=(frozen_ms - 50) * MS)
    moving.wait(50)
    assert_latched(moving, Reason.HOST_STALLED)


def test_a_freeze_that_also_holds_up_the_boards_reports_is_not_blamed_on_the_cable(moving):
    moving.run(1)  # The newest report is now 10 ms older than the next tick.
    moving.to_host = dead
    moving.run(1)
    moving.freeze(100)
    moving.tick(lateness_ns=100 * MS)
    assert_latched(moving, Reason.HOST_STALLED)


@pytest.mark.parametrize(("ticks", "frozen_ms"), [(0, 500), (1, 200)], ids=["before ARM", "after ARM"])
def test_a_freeze_during_the_handshake_is_not_blamed_on_the_cable(ticks, frozen_ms):
    bench = Bench().arm()
    bench.run(ticks)
    bench.freeze(frozen_ms)
    bench.tick(lateness_ns=frozen_ms * MS)
    assert_latched(bench, Reason.HOST_STALLED)


@pytest.mark.parametrize(
    ("lateness_ns", "since_ns", "reason"),
    [
        (40 * MS, 150 * MS - 1, Reason.HOST_STALLED),
        (40 * MS, 150 * MS, Reason.LINK_TIMEOUT),
        (40 * MS - 1, 150 * MS - 1, Reason.LINK_TIMEOUT),
    ],
)
def test_only_a_recent_and_very_late_tick_takes_the_blame_from_the_cable(
    moving, lateness_ns, since_ns, reason
):
    moving.to_board = dead
    moving.tick(lateness_ns)
    moving.wait(140)
    moving.now_ns += since_ns - 140 * MS
    moving.tick()
    assert moving.reason == reason


def test_a_late_tick_stops_nothing_and_hides_no_other_fault(moving):
    moving.freeze(50)
    moving.tick(lateness_ns=50 * MS)
    assert moving.reason == Reason.NONE
    moving.board.press_button()
    moving.run(2)
    assert moving.reason == Reason.STOP_BUTTON


def test_a_tick_that_is_just_in_time_goes_on(moving):
    moving.wait(90)
    moving.now_ns += 10 * MS
    assert moving.run(1)["reason"] == Reason.NONE


def test_a_clock_that_steps_back_disarms(moving):
    moving.now_ns -= 60 * MS
    assert moving.ms_until_still() == 0
    assert_latched(moving, Reason.HOST_STALLED)


def test_the_time_limit_disarms_and_the_ticks_go_on():
    bench = Bench(time_limit_s=0.5).started(ticks=8)
    assert bench.ms_until_still() == 50
    assert_latched(bench, Reason.TIME_LIMIT)


def test_every_reason_has_its_own_sentence():
    assert len({reason.sentence for reason in Reason}) == len(Reason)
    assert [reason.is_fault for reason in (Reason.WATCHDOG, Reason.EMERGENCY, Reason.PLAN_GAP)] == [0, 0, 1]
