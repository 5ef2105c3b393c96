"""The handshake, the stop's confirmation, and what the host makes of the board's frames."""

import struct

import pytest

from endorsi_core import (
    BOARDS,
    BoardInfo,
    BoardState,
    BoardStatus,
    Channel,
    ControlLoop,
    Fault,
    LoopConfig,
    Reason,
)
from endorsi_core._native import ffi, lib
from tests.bindings.bench import MS, Bench
from tests.firmware import wire
from tests.firmware.wire import Motor, Status


def hear(loop, now_ms=0, **fields):
    loop.receive(Status(**fields).encoded(), now_ms * MS)


def awaiting_arm():
    """A loop whose ARM is on its way, and that frame's number."""
    loop = ControlLoop()
    hear(loop)
    loop.arm(LoopConfig(), 0)
    return loop, wire.decode(loop.tick(0))[-1].seq


def test_a_loop_that_is_not_armed_sends_nothing():
    bench = Bench()
    assert bench.run(3)["reason"].tolist() == [Reason.NOT_ARMED] * 3
    assert (bench.sent, bench.reason) == (b"", Reason.NOT_ARMED)


def test_arming_sends_clear_and_arm_once_and_then_one_drive_a_tick():
    bench = Bench().arm()
    assert bench.reason == Reason.ARMING
    records = bench.run(4)
    assert records["reason"].tolist() == [Reason.ARMING] + [Reason.NO_PLAN] * 3
    assert records["board_uptime_ms"].tolist() == [20, 60, 120, 160]
    frames = wire.decode(bench.sent)
    assert [frame.type for frame in frames] == [wire.CLEAR, wire.ARM] + [wire.DRIVE] * 3
    assert [struct.unpack_from("<I", frame.body)[0] for frame in frames] == [20, 20, 60, 120, 160]
    assert [frame.seq for frame in frames] == [1, 2, 3, 4, 5]


def test_arming_waits_to_hear_the_board_and_repeats_a_lost_handshake():
    loop = ControlLoop()
    loop.arm(LoopConfig(), 0)
    assert loop.tick(0) == b""
    hear(loop, 10)
    first = loop.tick(50 * MS)
    hear(loop, 60)
    second = loop.tick(100 * MS)
    assert first.startswith(b"\0")
    assert wire.decode(first)[1] == wire.decode(second)[1]


@pytest.mark.parametrize(
    ("line", "reason"), [("to_board", Reason.LINK_TIMEOUT), ("to_host", Reason.BOARD_SILENT)]
)
def test_the_handshake_gives_up_after_500_ms(line, reason):
    bench = Bench()
    setattr(bench, line, lambda data: b"")
    assert bench.arm().run(11)["reason"].tolist() == [Reason.ARMING] * 10 + [reason]
    assert wire.DRIVE not in wire.types(bench.sent)


@pytest.mark.parametrize(("estopped", "reason"), [(False, Reason.STOP_BUTTON), (True, Reason.BOARD_FAULT)])
def test_letting_go_of_the_button_never_completes_an_arming(estopped, reason):
    bench = Bench()
    bench.board.receive(wire.encode(wire.ESTOP) * estopped)
    bench.board.press_button()
    bench.wait(20)
    bench.arm().run(1)
    bench.board.press_button(False)
    bench.run(4)
    assert (bench.reason, bench.board.state) == (reason, BoardState.FAULT)
    assert wire.DRIVE not in wire.types(bench.sent)


@pytest.mark.parametrize(("expected", "found"), [("six", "four"), ("four", "six"), ("six", "six_sensed")])
def test_a_board_of_the_wrong_type_is_never_armed(expected, found):
    bench = Bench(found, board=BOARDS[expected]).started(ticks=2)
    assert bench.reason == Reason.WRONG_BOARD
    assert wire.DRIVE not in wire.types(bench.sent)


def test_arm_carries_the_digest_and_each_channels_limits():
    bench = Bench(
        "four_sensed",
        by_hand=True,
        max_command=(1, 2, 3, 0),
        rise=(9, 0.5, 0.6, 0.7),
        travel_limit=(1, 2, 3, 1e9),
        sensor_limit=(0.25, 0.5, 0.75, 2),
    ).started()
    bounds = [
        (100, 200, 100_000, 250),
        (0, 70, 200_000_000, 1000),
        (200, 50, 200_000, 500),
        (300, 60, 300_000, 750),
    ]
    expected = wire.arm_body("four_sensed", 20, [wire.Bounds(*each) for each in bounds], by_hand=True)
    assert wire.decode(bench.sent)[1].body == expected


def test_an_old_echo_is_not_taken_for_the_answer_to_arm():
    for echo in range(4):
        loop = ControlLoop()
        hear(loop, state=wire.FAULT, fault=wire.LINK_TIMEOUT, seq=echo)
        loop.arm(LoopConfig(), 0)
        loop.tick(0)
        hear(loop, 20, state=wire.FAULT, fault=wire.LINK_TIMEOUT, seq=echo)
        assert wire.ARM in wire.types(loop.tick(50 * MS))


def test_an_armed_board_answers_arm_even_if_it_echoes_a_later_frame():
    loop, seq = awaiting_arm()
    hear(loop, state=wire.ARMED, seq=seq + 1)
    assert wire.types(loop.tick(50 * MS)) == [wire.DRIVE]


def test_arming_while_armed_stops_the_board_first():
    bench = Bench().started(ticks=5)
    bench.sent = b""
    records = bench.arm().run(3)
    assert wire.types(bench.sent) == [wire.DISARM, wire.DISARM, wire.CLEAR, wire.ARM, wire.DRIVE]
    assert records["limited"][:, 0].tolist() == [0, 0, 2]
    assert bench.arming == 2


def test_a_refusal_of_the_last_arming_is_not_held_against_the_next():
    loop, seq = awaiting_arm()
    hear(loop, state=wire.FAULT, fault=wire.STOP_BUTTON, seq=seq)
    loop.arm(LoopConfig(), 0)
    assert wire.types(loop.tick(0)) == [wire.DISARM]
    assert loop.armed


def test_a_board_that_something_else_left_armed_is_disarmed():
    bench = Bench()
    bench.board.receive(wire.arm("six", 20))
    bench.wait(20)
    assert not bench.loop.snapshot().stop_confirmed
    bench.wait(10)
    assert bench.board.state == BoardState.DISARMED


def test_a_stop_repeats_every_10_ms_behind_a_zero_until_status_shows_it():
    loop = ControlLoop()
    hear(loop, state=wire.ARMED)
    loop.stop(Reason.EMERGENCY)
    first = loop.flush(3)
    assert (first[0], wire.types(first)) == (0, [wire.ESTOP])
    assert [loop.flush(now_ns) for now_ns in (10 * MS + 2, 10 * MS + 3, 10 * MS + 4)] == [b"", first, b""]
    hear(loop, state=wire.DISARMED)
    assert loop.flush(30 * MS) == first
    hear(loop, state=wire.FAULT, fault=wire.ESTOP_FAULT)
    assert (loop.flush(50 * MS), loop.snapshot().stop_confirmed) == (b"", True)
    loop.stop()
    assert wire.types(loop.flush(50 * MS)) == [wire.DISARM]


def test_an_emergency_does_not_wait_for_the_repeat_of_an_earlier_stop():
    loop = ControlLoop()
    for reason, frame in (Reason.OPERATOR, wire.DISARM), (Reason.EMERGENCY, wire.ESTOP):
        loop.stop(reason)
        assert wire.types(loop.flush(0)) == [frame]


def test_a_stop_is_not_confirmed_by_a_status_from_before_it_or_before_an_arm_on_its_way():
    loop, _ = awaiting_arm()
    loop.stop()
    (stop,) = wire.decode(loop.flush(0))
    hear(loop)
    assert not loop.snapshot().stop_confirmed
    hear(loop, seq=stop.seq)
    assert loop.snapshot().stop_confirmed
    loop.stop()
    hear(loop)
    assert not loop.snapshot().stop_confirmed
    loop.flush(0)
    hear(loop)
    assert loop.snapshot().stop_confirmed


@pytest.mark.parametrize(("late_ns", "frame"), [(0, wire.DRIVE), (1, wire.DISARM)])
def test_a_tick_never_waits_for_a_reply_but_needs_one_from_the_last_150_ms(late_ns, frame):
    loop, seq = awaiting_arm()
    hear(loop, state=wire.ARMED, seq=seq)
    sent = [loop.tick(now_ns) for now_ns in (50 * MS, 100 * MS, 150 * MS + late_ns)]
    assert wire.types(b"".join(sent)) == [wire.DRIVE, wire.DRIVE, frame]


def test_status_is_read_field_by_field_however_it_is_split():
    loop = ControlLoop()
    assert loop.snapshot().status_age_ns(9) is None
    motors = (Motor(-32768, -(2**31), -1500, 0), Motor(1, 50_000, 2, 0))
    for byte in Status(2**32 - 2, wire.FAULT, wire.RUNAWAY, 513, 2, 1, motors).encoded():
        loop.receive(bytes([byte]), 5)
    snapshot = loop.snapshot()
    columns = (-327.68, 0.01), (-21474.83648, 0.5), (-1.5, 0.002)
    assert snapshot.status == BoardStatus(
        5, 2**32 - 2, BoardState.FAULT, Fault.MOTOR_RUNAWAY, 2, 513, *columns
    )
    assert snapshot.pose_known
    assert (snapshot.status_age_ns(9), snapshot.bad_frames) == (4, 0)


@pytest.mark.parametrize(
    "data",
    [
        b"\3ab\0",
        wire.encode(wire.HELLO, bytes(19)),
        wire.encode(0x83, bytes(19)),
        wire.encode(wire.STATUS, bytes(1)),
        wire.encode(wire.STATUS, bytes(20)),
        Status(motors=()).encoded(),
        Status(motors=(Motor(),) * 7).encoded(),
        Status(state=3).encoded(),
        Status(fault=11).encoded(),
        wire.encode(wire.INFO),
        wire.encode(wire.INFO, b"\2"),
        wire.encode(wire.INFO, b"\2\2" + bytes(30)),
        wire.encode(wire.INFO, b"\2\7" + bytes(96)),
        wire.encode(wire.INFO, b"\2\1" + bytes(5) + b"\5" + bytes(12)),
        wire.encode(wire.INFO, b"\2\1" + bytes(7) + b"\3" + bytes(10)),
    ],
    ids=bytes.hex,
)
def test_a_malformed_reply_is_counted_and_ignored(data):
    loop = ControlLoop()
    loop.receive(data, 0)
    snapshot = loop.snapshot()
    assert (snapshot.bad_frames, snapshot.status, snapshot.info) == (1, None, None)


def test_a_board_may_have_a_single_channel():
    loop = ControlLoop()
    hear(loop, motors=(Motor(100),))
    assert loop.snapshot().status.outputs == (1,)


def test_hello_goes_out_once_and_its_answer_gives_the_round_trip():
    loop = ControlLoop()
    loop.request_info()
    assert (wire.types(loop.flush(100)), loop.flush(200)) == ([wire.HELLO], b"")
    body = struct.pack("<BBIB3BHHIH", 2, 1, 0xABC, 0, 3, 1, 2, 4200, 300, 150_000, 1250)
    loop.receive(wire.encode(wire.INFO, body), 700)
    snapshot = loop.snapshot()
    assert snapshot.info == BoardInfo(2, "", "00000abc", False, (Channel(3, 42, 3, 1.5, True, "N", 1.25),))
    assert (snapshot.info_count, snapshot.round_trip_ns, snapshot.bad_frames) == (1, 600, 0)


def test_a_simulated_board_is_read_whole():
    bench = Bench("six_sensed")
    bench.loop.request_info()
    bench.wait(10)
    info = bench.loop.snapshot().info
    assert info == BOARDS["six_sensed"]
    assert (info.name, info.simulated) == ("six_sensed", True)
    assert info.channels[1] == Channel(0, 42, 2, 5000, False, "A", 1)
    assert info.channels[5] == Channel(None, 0, 0, 0, False, "", 0)


@pytest.mark.parametrize("body", [b"\1", b"\1\6" + bytes(24) + b"endorsi 0.1.0 six", b"\3\xff"])
def test_from_a_board_of_another_protocol_only_the_number_is_read(body):
    loop = ControlLoop()
    loop.receive(wire.encode(wire.INFO, body), 0)
    assert loop.snapshot().info == BoardInfo(body[0], "", "00000000", False, ())


def test_frame_numbers_skip_the_one_that_the_board_is_echoing():
    loop = ControlLoop()
    hear(loop, seq=1)
    loop.request_info()
    assert wire.decode(loop.flush(0))[0].seq == 2


def test_a_board_that_timed_out_confirms_a_stop_that_never_reached_it():
    bench = Bench().started(ticks=2)
    bench.to_board = lambda data: b""
    bench.loop.stop()
    bench.wait(150)
    assert bench.loop.snapshot().stop_confirmed


def test_a_buffer_that_is_used_again_holds_nothing_from_before():
    loop, out = ControlLoop(), ffi.new("outgoing_t *", {"length": 7})
    lib.shared_tick(loop.handle, 0, 0, out)
    assert out.length == 0
