"""Faults during motion, on the real threads. Their time bounds are tested in virtual time."""

import errno
import gc
import itertools
import os
import threading
import time
import weakref
from contextlib import ExitStack

import numpy as np
import pytest
from msgspec.structs import replace

from endorsi.drivers.link import open_link
from endorsi.errors import Refusal
from endorsi.evidence.authorisations import authorise
from endorsi.evidence.recordings import RecordingWriter, open_recording, seal_interrupted, start_recording
from endorsi.evidence.trials import Conditions, Label, find_trial, label_trial, list_trials
from endorsi.evidence.verify import verify
from endorsi.robot.rigs import twin_rig
from endorsi.runtime import runner, threads
from endorsi.runtime import session as carts
from endorsi.runtime.connection import Connection
from endorsi.runtime.frames import Frame, NewestFrame
from endorsi.runtime.interlock import any_armed
from endorsi.runtime.session import LoadedCandidate, RigSession
from endorsi.runtime.virtual import unguarded
from endorsi_core import PtyBoard, Reason
from tests.builders import add_candidate, add_rig, picture, wait_for
from tests.pictures import view
from tests.runtime.test_runner import Steady


class Rigged:
    """A cart on a simulated board, whose camera, pilot and operator can each be made to fail."""

    def __init__(self, workspace, stack):
        self.board = stack.enter_context(PtyBoard("six"))
        self.rig = add_rig(workspace, self.board.path, "clip.mp4")
        self.camera, self.over = NewestFrame(), threading.Event()
        self.picture, self.beating, self.think = picture, True, lambda: None
        self.workspace = workspace
        self.link = stack.enter_context(open_link(self.board.path))
        self.cart = self.reopen()
        feeder = threading.Thread(target=self._feed)
        feeder.start()
        stack.callback(feeder.join)
        stack.callback(lambda: self.cart.finish())
        stack.callback(self.over.set)

    def reopen(self, rig=None, physical=False):
        connection = Connection(
            loop=self.link.loop, board=self.link.info, physical=physical, camera=self.camera
        )
        cart = RigSession(self.workspace, rig or self.rig, connection)
        cart.begin(Conditions())
        return cart

    def _feed(self):
        for index in itertools.count():
            if self.over.wait(0.05):
                return
            if (pixels := self.picture(index)) is not None:
                self.camera.publish(Frame(pixels, time.monotonic_ns()))
            if self.beating:
                self.cart.heartbeat()

    def reset(self, seed):
        pass

    def plan(self, observation):
        self.think()
        return np.full((8, 3), 10, np.float32)

    def move(self):
        candidate = add_candidate(self.workspace, f"steady-{time.monotonic_ns()}")
        authorise(self.workspace, candidate, self.rig, 1, "operator-1", override="a test")
        trial_id = self.cart.arm(LoadedCandidate(candidate, self, 1.0))
        wait_for(lambda: self.board.outputs[0] == 10)
        return trial_id

    def await_stop(self):
        wait_for(lambda: not self.cart.loop.armed and not self.board.outputs.any())
        return self.cart.status()


@pytest.fixture
def rigged(workspace):
    with ExitStack() as stack:
        yield Rigged(workspace, stack)


@pytest.fixture
def no_collector():
    """Python looks for cycles seldom, and by the count of objects, whatever their size."""
    gc.disable()
    yield
    gc.enable()


def raising(error):
    def fail(*_):
        raise error

    return fail


def fill_disk(rigged, patch):
    patch.setattr(RecordingWriter, "_append", raising(OSError(errno.ENOSPC, "No space left on device")))


FAULTS = {
    "planner raises": (lambda r, p: p.setattr(r, "think", raising(ValueError("bad tensor"))), "bad tensor"),
    "planner hangs": (lambda r, p: p.setattr(r, "think", r.over.wait), "planner has hung"),
    "controls hang": (lambda r, p: p.setattr(r, "beating", False), "controls did not answer"),
    "camera stalls": (lambda r, p: p.setattr(r, "picture", lambda _: None), "camera has stalled"),
    "camera freezes": (lambda r, p: p.setattr(r, "picture", lambda _: picture(0)), "stalled or frozen"),
    "camera unplugged": (lambda r, p: r.camera.fail("No such device"), "No such device"),
    "disk full": (fill_disk, "No space left on device"),
    "board reboots": (lambda r, p: r.board.reboot(), "board restarted"),
    "stop button": (lambda r, p: r.board.press_button(), "stop button"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_stops_motion_names_its_cause_and_keeps_the_trial(workspace, rigged, monkeypatch, fault):
    inject, cause = FAULTS[fault]
    monkeypatch.setattr(threads, "JOIN_S", 0.5 if fault == "planner hangs" else 30)
    trial_id = rigged.move()
    inject(rigged, monkeypatch)
    status = rigged.await_stop()
    assert cause in status.cause
    rigged.cart.finish(Label(outcome="F"))

    entry = find_trial(workspace, trial_id)
    assert (entry.outcome, entry.seal.stop) == ("F", status.loop.reason.name.lower())
    assert open_recording(workspace, trial_id).ticks["limited"].any()
    assert verify(workspace).ok


def test_a_noisy_still_disarms_in_real_time(rigged):
    rigged.picture = lambda index: view(number=index)
    rigged.move()
    assert rigged.await_stop().loop.reason == Reason.MOTION_NOT_SEEN


def test_an_unplugged_port_ends_the_trial_and_keeps_it(workspace, rigged):
    trial_id = rigged.move()
    rigged.board.close()
    wait_for(lambda: not rigged.cart.loop.armed)
    assert "unplugged" in rigged.cart.status().cause
    rigged.cart.finish(Label(outcome="F"))
    assert find_trial(workspace, trial_id).seal.stop == "port_error"
    with pytest.raises(Refusal, match="is silent"):
        rigged.cart.drive()
    assert len(list_trials(workspace)) == 1


def test_a_hung_recorder_stops_motion_and_the_trial_is_sealed_later(workspace, rigged, monkeypatch):
    monkeypatch.setattr(threads, "JOIN_S", 0.1)
    trial_id = rigged.move()
    monkeypatch.setattr(RecordingWriter, "add_frame", lambda *_: rigged.over.wait())
    assert "recorder did not answer" in rigged.await_stop().cause
    with pytest.raises(Refusal, match="disk hangs"):
        rigged.cart.finish(Label(outcome="F"))
    with pytest.raises(Refusal, match="still hangs"):
        rigged.cart.drive()
    assert seal_interrupted(workspace) == [], "its recorder still lives"
    assert find_trial(workspace, trial_id).outcome == "F"
    assert open_recording(workspace, trial_id).ticks["limited"].any()


def test_neither_the_tick_nor_a_stop_waits_for_a_disk_that_does_not_sync(workspace, rigged, monkeypatch):
    trial_id, stuck = rigged.move(), threading.Event()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: stuck.set() or rigged.over.wait())
        assert stuck.wait(60)
        written = len(open_recording(workspace, trial_id).ticks)
        wait_for(lambda: len(open_recording(workspace, trial_id).ticks) > written + 12)
        assert rigged.board.outputs.any()
        rigged.cart.stop()
        assert rigged.await_stop().loop.reason == Reason.OPERATOR


def test_a_stop_that_comes_while_arming_is_not_lost(rigged, monkeypatch):
    def open_writer_slowly(*arguments):
        rigged.cart.stop(Reason.EMERGENCY)
        return start_recording(*arguments)

    monkeypatch.setattr(carts, "start_recording", open_writer_slowly)
    rigged.cart.drive()
    assert rigged.cart.status().loop.reason == Reason.EMERGENCY
    rigged.cart.finish()
    assert not rigged.board.travel.any()


def test_a_stop_after_the_person_asked_to_arm_costs_no_attempt(workspace, rigged):
    asked = rigged.cart.stops
    rigged.cart.stop()
    with pytest.raises(Refusal, match="a stop came before"):
        rigged.cart.drive(since=asked)
    assert list_trials(workspace) == []


def test_research_jobs_can_see_that_a_trial_is_open(rigged):
    assert not any_armed()
    rigged.move()
    assert any_armed()
    rigged.cart.finish()
    assert not any_armed()


def test_travel_lasts_from_run_to_run_until_the_neutral_pose_is_confirmed(rigged, tmp_path):
    rigged.move()
    rigged.cart.finish(Label(outcome="F"))
    position = rigged.cart.status().position
    assert min(position) > 0
    (tmp_path / "other-name").symlink_to(rigged.board.path)
    again = rigged.reopen(replace(rigged.rig, port=str(tmp_path / "other-name")))
    assert (again.pose_known, again.status().position.tolist()) == (True, position.tolist())
    again.confirm_neutral()
    assert not rigged.reopen().status().position.any()


@pytest.mark.parametrize("physical", [True, False])
def test_after_a_crash_the_pose_is_unknown_on_any_rig_by_any_name(rigged, tmp_path, physical):
    rigged.cart = rigged.reopen(physical=physical)
    assert rigged.cart.pose_known != physical, "a real scope may be anywhere at first"
    rigged.cart.confirm_neutral()
    rigged.cart.jog()
    rigged.cart.stop()
    (tmp_path / "other-name").symlink_to(rigged.board.path)
    for port in (rigged.rig.port, str(tmp_path / "other-name")):
        with pytest.raises(Refusal, match=r"pose .* is not known"):
            rigged.reopen(replace(rigged.rig, port=port), physical).drive()
    rigged.cart.finish()
    assert rigged.reopen(physical=physical).pose_known
    rigged.board.reboot()
    wait_for(lambda: not rigged.cart.pose_known)


def test_the_drivers_word_decides_the_gates_and_the_kind_whatever_the_paths(workspace, rigged):
    rigged.cart = rigged.reopen(physical=True)
    rigged.cart.confirm_neutral()
    with pytest.raises(Refusal, match="motor signs"):
        rigged.move()
    assert find_trial(workspace, rigged.cart.drive()).arming.kind == "physical"


def test_a_slow_camera_is_refused_with_the_rate_that_is_needed(workspace, rigged):
    rigged.picture = lambda index: picture(index // 5)
    wait_for(lambda: 0 < rigged.camera.rate_hz < 5)
    with pytest.raises(Refusal, match=r"gives \d new frames a second, .* at least 10"):
        rigged.cart.drive()
    assert list_trials(workspace) == []


def test_a_nearly_full_disk_is_refused_before_an_attempt_is_spent(workspace, rigged, monkeypatch):
    monkeypatch.setattr(runner, "MIN_FREE_BYTES", 1 << 60)
    with pytest.raises(Refusal, match="Make room"):
        rigged.cart.drive()
    assert list_trials(workspace) == []


def test_a_pressed_stop_button_or_a_frozen_picture_costs_no_attempt(workspace, rigged):
    rigged.board.press_button()
    wait_for(lambda: rigged.cart.status().loop.status.fault)
    with pytest.raises(Refusal, match="stop button"):
        rigged.cart.drive()
    rigged.board.press_button(False)
    rigged.picture = lambda _: picture(0)
    wait_for(lambda: not rigged.camera.next_frame(0, 1).pixels[200].any())
    with pytest.raises(Refusal, match="frozen"):
        rigged.cart.drive()
    assert list_trials(workspace) == []
    assert not rigged.board.travel.any()
    rigged.picture = picture
    rigged.move()


def test_an_arming_that_waited_too_long_for_the_ledger_is_given_up(workspace, rigged, monkeypatch):
    monkeypatch.setattr(carts, "MAX_ARMING_S", 0)
    with pytest.raises(Refusal, match="ledger busy"):
        rigged.cart.drive()
    assert list_trials(workspace) == []


def test_the_label_at_the_cart_keeps_a_note_made_elsewhere(workspace, rigged):
    trial_id = rigged.move()
    label_trial(workspace, trial_id, Label(outcome="F", note="caught the rim"), "operator-2")
    rigged.cart.finish(Label(outcome="E"))
    label = find_trial(workspace, trial_id).label
    assert (label.outcome, label.note) == ("E", "caught the rim")


def test_a_finished_trial_frees_its_policy_at_once_and_its_buffers_with_the_next(rigged, no_collector):
    pilot = Steady()
    candidate = add_candidate(rigged.workspace)
    authorise(rigged.workspace, candidate, rigged.rig, 1, "operator-1", override="a test")
    rigged.cart.arm(LoadedCandidate(candidate, pilot, 1.0))
    wait_for(lambda: rigged.board.outputs.any())
    policy, buffers = weakref.ref(pilot), weakref.ref(rigged.cart.connection.sensors.watch)
    del pilot
    rigged.cart.finish()
    assert policy() is None
    rigged.move()
    assert buffers() is None


def test_a_virtual_trial_is_freed_as_it_ends(no_collector):
    with unguarded(twin_rig(), Steady()).armed() as session:
        session.tick(picture(0))
    buffers = weakref.ref(session.runner)
    del session
    assert buffers() is None
