"""Link faults during a real trial: the operator reads the cause, and the trial is kept.

Their time bounds are in test_faults.py.
"""

import os
import select
import threading
import tty
from contextlib import ExitStack, suppress

import pytest

from endorsi.evidence.recordings import open_recording
from endorsi.evidence.trials import Label, find_trial
from endorsi.evidence.verify import verify
from endorsi_core import Fault, PtyBoard, Reason
from tests.builders import wait_for
from tests.firmware import wire
from tests.runtime import test_session


class BoardOnCable(PtyBoard):
    """Its `path` leads through a relay, which passes bytes through `to_board` and `to_host`."""

    def start(self):
        super().start()
        self.to_board = self.to_host = bytes
        self.board_end = os.open(self.path, os.O_RDWR | os.O_NOCTTY | os.O_NONBLOCK)
        self.host_end, self.port = os.openpty()
        tty.setraw(self.port)
        os.set_blocking(self.host_end, False)
        self.path, self.cut = os.ttyname(self.port), threading.Event()
        self.relay = threading.Thread(target=self._carry)
        self.relay.start()
        return self

    def _carry(self):
        while not self.cut.is_set():
            ways = {
                self.host_end: (self.board_end, self.to_board),
                self.board_end: (self.host_end, self.to_host),
            }
            for source in select.select(list(ways), [], [], 0.01)[0]:
                with suppress(BlockingIOError):
                    os.write(ways[source][0], ways[source][1](os.read(source, 4096)))

    def close(self):
        self.cut.set()
        self.relay.join()
        for end in self.board_end, self.host_end, self.port:
            os.close(end)
        super().close()


@pytest.fixture
def rigged(workspace, monkeypatch):
    monkeypatch.setattr(test_session, "PtyBoard", BoardOnCable)
    with ExitStack() as stack:
        yield test_session.Rigged(workspace, stack)


def garbled(data):
    return bytes(byte and byte % 255 + 1 for byte in data)


def assert_kept(workspace, rigged, trial_id):
    rigged.cart.finish(Label(outcome="F"))
    assert find_trial(workspace, trial_id).outcome == "F"
    assert open_recording(workspace, trial_id).ticks["limited"].any()
    assert verify(workspace).ok


@pytest.mark.parametrize("damage", [lambda _: b"", garbled], ids=["dead", "corrupted"])
@pytest.mark.parametrize(
    ("way", "cause"), [("to_board", "not reaching the board"), ("to_host", "gone silent")]
)
def test_a_broken_cable_stops_motion_names_its_cause_and_keeps_the_trial(
    workspace, rigged, way, cause, damage
):
    trial_id = rigged.move()
    setattr(rigged.board, way, damage)
    assert cause in rigged.await_stop().cause
    assert_kept(workspace, rigged, trial_id)


def test_a_corrupted_stop_frame_still_stops_and_keeps_the_trial(workspace, rigged):
    lost = []

    def garble_first_stop(data):
        if not lost and wire.ESTOP in wire.types(data):
            lost.append(data)
            return garbled(data)
        return data

    trial_id = rigged.move()
    rigged.board.to_board = garble_first_stop
    wait_for(lambda start_ns=rigged.board.commanded_ns: rigged.board.commanded_ns > start_ns)
    rigged.cart.stop(Reason.EMERGENCY)
    assert "emergency stop" in rigged.await_stop().cause
    assert (len(lost), rigged.board.fault) == (1, Fault.ESTOP)
    assert_kept(workspace, rigged, trial_id)
