"""From a decoded command to the motors: profile, limiter and channel map."""

import math

import numpy as np
import pytest

from endorsi_core import BOARDS, LoopConfig, VirtualBoard
from endorsi_core._native import ffi, lib
from tests.bindings.bench import Bench
from tests.firmware.probe import variant

HALVING_S = 0.05 / math.log(2)


def test_gains_come_before_biases_and_the_record_keeps_all_three_commands():
    bench = Bench(gain=(1.3, 1.5, 2.5, 3), bias=(1, -4, 11, 2)).started((10, 20, -30, 5), ticks=10)
    (record,) = bench.run(1)
    assert record["proposed"].tolist() == [10, 20, -30, 5]
    assert record["limited"].tolist() == record["reported"].tolist() == [14, 26, -64, 17]


@pytest.mark.parametrize("stop", [None, (0, 0, 0, 0), (0.49, -0.49, 0.49, -0.49)])
def test_a_stop_bypasses_bias_and_smoothing_and_no_gain_makes_it_move(stop):
    bench = Bench(gain=(12,) * 4, bias=(5, -5, 11, 3), smoothing_s=0.2).started((1, -2, 3, 4), ticks=20)
    assert bench.follow(*[stop] * (3 if stop is None else 1))[-1] == [0] * 4


def test_a_robot_with_coarse_units_says_what_is_still():
    bench = Bench(still=(0, 0.01, 0, 0), bias=(1, 1, 1, 1)).started()
    assert bench.follow((0, 0.009), (0, 0.01), (0.02, 0)) == [[0, 0], [0, 1.01], [1.02, 1]]


@pytest.mark.parametrize(
    ("command", "limited"),
    [
        ((0.5, 0, 0, 0), [1.5, 2, 3, 4]),
        ((0.4, -0.5, 0, 0), [0, 1.5, 3, 4]),
        ((0, 0, 0.5, 0), [0, 2, 3.5, 4]),
        ((0, 0, 0, 0.5), [0, 2, 3, 4.5]),
    ],
)
def test_a_bias_needs_a_moving_plan_and_never_starts_insertion(command, limited):
    assert Bench(bias=(1, 2, 3, 4)).started().follow(command) == [limited]


@pytest.mark.parametrize("sign", [1, -1])
def test_smoothing_slows_a_rise_of_insertion_but_never_a_fall(sign):
    bench = Bench(smoothing_s=HALVING_S).started()
    limited = bench.follow(*[np.multiply([value, 8 * value, 4], sign) for value in (2, 2, 1, -1, -1)])
    expected = [[1, 8, 2], [1.5, 12, 3], [1, 10, 3.5], [0, 1, 3.75], [-0.75, 0, 3.88]]
    np.testing.assert_allclose(limited, np.multiply(expected, sign), atol=0.011)


def test_a_reversal_of_insertion_starts_its_smoothing_from_rest():
    for sign in 1, -1:
        bench = Bench(smoothing_s=HALVING_S).started((2 * sign, 0, 0), ticks=12)
        assert bench.follow((-4 * sign, 0, 0), (-2.4 * sign, 0, 0))[-1][0] == -2 * sign


@pytest.mark.parametrize("sign", [1, -1])
def test_smoothing_does_not_remember_a_wild_plan(sign):
    bench = Bench(smoothing_s=HALVING_S).started((0, sign * 1e30, 0), ticks=3)
    assert bench.follow((0, sign * 10, 0)) == [[0, sign * 65, 0]]


def test_a_slow_first_plan_cannot_make_the_scope_jump_and_a_reversal_passes_zero():
    bench = Bench().started(None, ticks=6)
    limited = bench.follow(*[(500, 500, -500)] * 3, (1, 5, -5), (-500, -500, 500), (-500, -500, 500))
    assert limited == [[2, 60, -60], [4, 120, -120], [6, 120, -120], [1, 5, -5], [0, 0, 0], [-2, -60, 60]]


def test_a_config_tightens_the_limits():
    bench = Bench(max_command=(0.29, 15, 7.009, 0), rise=(0.2, 10, 3, 1)).started()
    assert bench.follow(*[(99, 99, -99)] * 3) == [[0.2, 10, -3], [0.29, 15, -6], [0.29, 15, -7]]


def test_little_room_slows_an_advance_and_nothing_else_until_the_next_arming():
    bench = Bench(reaction_s=0.25).started((40, 40), ticks=20)
    for room, fastest in (2.5, 10), (0, 0), (-1, 0), (math.nan, 0):
        bench.loop.set_room(room)
        assert bench.follow((40, 40)) == [[fastest, 40]]
    assert bench.follow((-1,)) == [[-1]]
    bench.hands = (1, 1)
    assert bench.follow((0, 0)) == [[0, 1]]
    bench.arm().run(3)
    assert bench.follow((0, 0)) == [[1, 1]]


def test_a_config_cannot_loosen_the_limits():
    bench = Bench(max_command=(300,) * 4, rise=(300,) * 4).started()
    assert bench.follow(*[(300,) * 4] * 3)[-1] == [6, 120, 120, 120]


def test_the_channel_map_never_enlarges_a_command_whatever_it_is_given():
    wires = [(0, sign, 0, 0) for sign in (100, -100, 0)]
    wiring, channels = ffi.new("wiring_t *", {"channel_count": 3, "channels": wires}), ffi.new("int16_t[]", 3)
    lib.wiring_to_channels(wiring, [7, 0, 0, 0], channels)
    assert list(channels) == [7, -7, 0]


@pytest.mark.parametrize("name", ["rise", "max_command"])
def test_a_limit_that_would_round_to_nothing_is_refused(name):
    with pytest.raises(ValueError, match=f"{name} for insert must be at least 0.01, not 0.004"):
        LoopConfig(**{name: (0.004, 1, 1, 1)})


def test_the_smallest_rise_reaches_the_motors():
    assert Bench(rise=(0.01,) * 4).started(ticks=5).board.outputs[0] == 0.05


@pytest.mark.parametrize(
    "settings",
    [
        {"max_command": (-1, 1, 1, 1)},
        {"rise": (2, math.nan, 1, 1)},
        {"gain": (1, math.nan, 1, 1)},
        {"gain": (-1, 1, 1, 1)},
        {"bias": (0, 0, math.inf, 0)},
        {"travel_limit": (1, 1)},
        {"signs": (1, 2, 1, 1)},
        {"signs": (1,) * 7},
        {"decoding": "mean"},
        {"ensemble_k": 11},
        {"smoothing_s": -1},
        {"time_limit_s": math.nan},
    ],
    ids=str,
)
def test_a_config_that_is_out_of_range_is_refused(settings):
    with pytest.raises(ValueError, match="must be"):
        LoopConfig(**settings)


@pytest.mark.parametrize(
    ("settings", "outputs", "reported"),
    [
        ({"kind": "four"}, [10, 5, 20, -30], None),
        ({"kind": "six"}, [10, 10, 20, -30, 5, 0], None),
        ({"signs": (1, -1, -1, 1, -1)}, [10, -10, -20, -30, -5, 0], None),
        ({"swap_bending": True, "signs": (-1, -1, 1, -1)}, [-10, -10, -30, -20, 5, 0], None),
        ({"signs": (0, 1, 0, 1)}, [0, 10, 0, -30, 5, 0], (10, 0, -30, 5)),
        ({"kind": "direct", "max_command": (42, 120, 0, 300)}, [10, 20, 0, 5], (10, 20, 0, 5)),
    ],
)
def test_each_axis_reaches_its_motors_and_is_mapped_back(settings, outputs, reported):
    bench = Bench(**settings).started((10, 20, -30, 5), ticks=8)
    assert bench.board.outputs.tolist() == outputs
    assert (
        bench.loop.snapshot().reported
        == tuple(bench.config.to_slots(outputs))
        == (reported or (10, 20, -30, 5))
    )


@pytest.mark.parametrize("name", ["outputs", "positions", "readings"])
def test_a_slot_with_no_motor_reports_exactly_zero(name):
    slots = ffi.new("double[]", [9] * 4)
    getattr(lib, f"wiring_{name}")(ffi.new("wiring_t *"), ffi.new("status_t *"), slots)
    assert list(slots) == [0] * 4


def test_readings_reach_the_record_by_slot_and_a_pair_gives_its_larger():
    bench = Bench("six_sensed", swap_bending=True)
    for channel, count in enumerate([502, 202, 1402, 402, 403]):
        bench.board.set_analog(channel, count)
    (record,) = bench.started(ticks=1).run(1)
    np.testing.assert_allclose(record["readings"], [-0.164, 0, 0.821, 0])
    bench.board.set_analog(0, 602)
    assert bench.run(2)["readings"][-1, 0] == np.float32(0.164)
    assert bench.config.sensors["current_bend_left"] == (2, "A")
    assert LoopConfig(board=BOARDS["six"]).sensors == {}


@pytest.mark.parametrize(
    ("channel", "complaint"), [(1, "M2 must be in the same unit"), (5, "M6 must be on a motor that drives")]
)
def test_a_load_cell_whose_reading_would_be_mixed_with_a_current_is_refused(channel, complaint):
    spec = variant("six_sensed")
    spec.channels[2].sensor.unit = lib.SENSOR_NEWTONS
    assert LoopConfig(board=VirtualBoard(spec).info).sensors["force_bend_up"] == (1, "N")
    spec.channels[channel].sensor.unit = lib.SENSOR_NEWTONS
    with pytest.raises(ValueError, match=complaint):
        LoopConfig(board=VirtualBoard(spec).info)


def test_a_smoothing_time_of_minus_zero_is_no_smoothing():
    assert Bench(smoothing_s=-0.0).started().follow((1, 2, 3)) == [[1, 2, 3]]
