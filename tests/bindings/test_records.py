from endorsi_core import TICK_DTYPE, ControlLoop, LoopConfig
from endorsi_core._native import ffi, lib
from tests.bindings.bench import MS, Bench


def test_the_dtype_is_the_c_record_with_no_padding():
    assert TICK_DTYPE.itemsize == ffi.sizeof("record_t")


def test_an_undrained_loop_keeps_the_newest_records_and_counts_the_rest():
    loop = ControlLoop()
    for now_ns in range(1030):
        loop.tick(now_ns)
    assert loop.drain()["time_ns"].tolist() == list(range(6, 1030))
    for now_ns in range(1020):
        loop.tick(now_ns)
    assert (loop.snapshot().lost_records, len(loop.drain()), len(loop.drain())) == (6, 1020, 0)


def test_a_drain_takes_no_more_than_there_is_room_for():
    loop = ControlLoop()
    for now_ns in range(3):
        loop.tick(now_ns)
    assert lib.shared_drain(loop.handle, ffi.new("record_t[]", 3), 2) == 2


def test_late_ticks_are_recorded_and_whole_periods_count_as_missed():
    loop = ControlLoop()
    lateness_ns = [50 * MS - 1, 50 * MS, 120 * MS]
    for late_ns in lateness_ns:
        loop.tick(0, late_ns)
    assert (loop.drain()["lateness_ns"].tolist(), loop.snapshot().missed_ticks) == (lateness_ns, 3)


def test_arming_starts_the_records_and_the_counts_afresh():
    loop = ControlLoop()
    for _ in range(1030):
        loop.tick(0, 50 * MS)
    loop.arm(LoopConfig(), 0)
    snapshot = loop.snapshot()
    assert (snapshot.lost_records, snapshot.missed_ticks, len(loop.drain())) == (0, 0, 0)


def test_a_record_names_its_arming_and_the_frames_that_the_board_dropped():
    bench = Bench().arm().started()
    bench.board.receive(b"noise\0")
    last = bench.run(2)[-1]
    assert (last["arming"], last["board_dropped"]) == (2, 1)
