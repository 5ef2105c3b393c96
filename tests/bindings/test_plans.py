"""Which plans count, and which step of them a tick takes."""

import numpy as np
import pytest

from endorsi_core import NO_FRAME, Reason, decode
from tests.bindings.bench import MS, STEADY, Bench, chunk

RAMP = np.arange(1.0, 33).reshape(8, 4)


def paper_equation_1(chunks, k):
    commands = []
    for now in range(len(chunks)):
        ages = np.arange(min(now + 1, 8))
        commands.append(np.average(chunks[now - ages, ages], axis=0, weights=np.exp(-k * ages)))
    return np.array(commands)


@pytest.mark.parametrize(("age_ns", "step"), [(0, 0), (50 * MS - 1, 0), (50 * MS, 1), (400 * MS - 1, 7)])
@pytest.mark.parametrize("decoding", ["newest", "ensemble"])
def test_past_steps_are_skipped(age_ns, step, decoding):
    bench = Bench(decoding=decoding).started(None)
    assert bench.submit(RAMP, age_ns)
    (record,) = bench.run(1)
    assert record["proposed"].tolist() == RAMP[step].tolist()
    assert (record["captured_ns"], record["reason"]) == (record["time_ns"] - age_ns, Reason.NONE)


def test_the_output_is_zero_before_the_first_plan_and_when_a_plan_runs_out():
    bench = Bench().started(None)
    (before,) = bench.run(1)
    bench.submit(RAMP, 350 * MS)
    last, after = bench.run(2)
    assert last["limited"].all()
    for record, reason in (before, Reason.NO_PLAN), (after, Reason.PLAN_RAN_OUT):
        assert (record["reason"], record["captured_ns"]) == (reason, NO_FRAME)
        assert not record["limited"].any()


@pytest.mark.parametrize(("age_ns", "reason"), [(150 * MS - 1, Reason.NONE), (150 * MS, Reason.WATCHDOG)])
def test_the_output_is_zero_150_ms_after_the_last_plan(age_ns, reason):
    bench = Bench().started(None, ticks=4)
    then_ns = bench.now_ns - age_ns
    assert bench.loop.submit(bench.arming, RAMP, then_ns, then_ns)
    (record,) = bench.run(1)
    assert (record["reason"], record["limited"].any()) == (reason, reason == Reason.NONE)


def test_after_a_short_gap_motion_resumes_under_the_slew_limit():
    bench = Bench().started(ticks=10)
    assert [m1 for m1, *_ in bench.follow(*[None] * 9, STEADY, STEADY)] == [10, 10, *[0] * 7, 2, 4]


@pytest.mark.parametrize("late_ns", [0, 1])
def test_a_plan_after_a_long_gap_cannot_hide_it(late_ns):
    bench = Bench().started(ticks=3)
    bench.follow(*[None] * 9)
    bench.now_ns += late_ns
    assert bench.submit(RAMP) == (not late_ns)
    bench.run(1)
    assert bench.reason == (Reason.PLAN_GAP if late_ns else Reason.NONE)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf, 1e39])
def test_a_plan_with_one_value_that_is_not_finite_is_refused_whole(bad):
    bench = Bench().started(None)
    for at in range(32):
        steps = RAMP.copy()
        steps.flat[at] = bad
        assert not bench.submit(steps)
    assert bench.run(1)["reason"] == Reason.NO_PLAN


def test_the_largest_finite_plan_is_only_limited():
    huge = float(np.finfo(np.float32).max)
    bench = Bench(decoding="ensemble", ensemble_k=-10, gain=(1e6,) * 4).started(
        (huge, -huge, huge, -huge), ticks=25
    )
    assert bench.board.outputs.tolist() == [42, 42, -120, 120, -120, 0]


def test_a_plan_counts_only_if_its_frame_is_newer_and_recent_and_not_from_the_future():
    bench = Bench().started(None)
    ages_ns = [400 * MS, -1, 100, 100, 101, 99]
    assert [bench.submit(RAMP, age_ns) for age_ns in ages_ns] == [False, False, True, False, False, True]


def test_one_trials_plans_never_run_in_the_next():
    bench = Bench(decoding="ensemble", smoothing_s=0.1).started(ticks=5)
    earlier = bench.arming
    bench.loop.stop()
    assert not bench.submit(RAMP)
    bench.command = None
    bench.arm()
    assert not bench.loop.submit(earlier, RAMP, bench.now_ns, bench.now_ns)
    records = bench.run(5)
    assert records["reason"][-1] == Reason.NO_PLAN
    assert not records["limited"].any()
    assert bench.submit(RAMP, 399 * MS)


@pytest.mark.parametrize("k", [0, 0.3, -0.01])
def test_the_ensemble_is_the_papers_equation_1_in_the_loop_and_offline(k):
    chunks = np.random.default_rng(0).normal(0, 10, (45, 8, 4))
    chunks[5] = 0
    bench = Bench(decoding="ensemble", ensemble_k=k).started(None)
    proposed = []
    for steps in chunks:
        bench.submit(steps)
        proposed.append(bench.run(1)["proposed"][0])
    np.testing.assert_allclose(proposed, paper_equation_1(chunks, k), rtol=1e-6)
    np.testing.assert_allclose(decode(chunks, "ensemble", k), paper_equation_1(chunks, k))
    np.testing.assert_array_equal(decode(chunks, "newest"), chunks[:, 0])
    np.testing.assert_array_equal(decode(chunks[..., :3], "newest"), chunks[:, 0, :3])


def test_the_ensemble_keeps_the_newest_32_plans():
    bench = Bench(decoding="ensemble").started(None)
    for number in range(40):
        bench.submit(chunk([number] * 4), age_ns=40 - number)
    assert bench.run(1)["proposed"].tolist() == [[np.mean(range(8, 40))] * 4]


def test_chunks_of_the_wrong_shape_or_not_finite_raise():
    with pytest.raises(ValueError, match="shape"):
        Bench().arm().submit(np.zeros((4, 3)))
    with pytest.raises(ValueError, match="shape"):
        decode(RAMP)
    with pytest.raises(ValueError, match="finite"):
        decode([RAMP, RAMP * np.nan])


def test_the_ensemble_and_the_smoothing_start_from_nothing_at_each_arming():
    bench = Bench(decoding="ensemble", smoothing_s=0.05 / np.log(2)).started((0, 100, 0), ticks=32)
    bench.command = None
    bench.arm().run(2)
    assert bench.follow((0, 8, 0)) == [[0, 4, 0]]
