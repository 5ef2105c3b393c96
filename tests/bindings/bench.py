"""The C loop and the firmware core, joined by a line that a test can break, in virtual time."""

import numpy as np

from endorsi_core import BOARDS, SLOTS, ControlLoop, Lease, LoopConfig, VirtualBoard

MS = 1_000_000
FAR = (1e5,) * SLOTS
STEADY = (10, 20, -30, 0)


def slots(command):
    """A command that names fewer than all slots leaves the rest at zero."""
    return np.array([*command, *[0] * (SLOTS - len(command))], float)


def chunk(command):
    return np.tile(slots(command), (8, 1))


class Bench:
    """`to_board` and `to_host` may change or swallow what crosses the line.

    Each tick plans `command` and takes over with `hands`, unless they are None.
    """

    def __init__(self, kind="six", start_ms=7000, **settings):
        self.config = LoopConfig(**{"board": BOARDS[kind], "travel_limit": FAR} | settings)
        self.loop, self.board = ControlLoop(), VirtualBoard(kind)
        self.loop.wire(self.config)
        self.to_board = self.to_host = bytes
        self.leases = list(Lease)
        self.command = self.hands = None
        self.sent = b""
        self.now_ns = start_ms * MS
        self.wait(20)

    def arm(self):
        self.arming = self.loop.arm(self.config, self.now_ns)
        return self

    def started(self, command=STEADY, ticks=0):
        """Armed, with the handshake's tick behind it."""
        self.arm().run(1)
        self.command = command
        self.run(ticks)
        return self

    def submit(self, steps, age_ns=0):
        return self.loop.submit(self.arming, steps, self.now_ns - age_ns, self.now_ns)

    def send(self, data):
        self.sent += data
        self.board.receive(self.to_board(data))

    def wait(self, ms):
        """Pass time between ticks, as the thread does."""
        for _ in range(ms // 10):
            self.send(self.loop.flush(self.now_ns))
            self.now_ns += 10 * MS
            self.loop.receive(self.to_host(self.board.advance(10)), self.now_ns)

    def freeze(self, ms):
        """Pass time in which only the board runs. The host then reads what it sent meanwhile."""
        self.now_ns += ms * MS
        self.loop.receive(self.to_host(self.board.advance(ms)), self.now_ns)

    def tick(self, lateness_ns=0):
        for lease in self.leases:
            self.loop.renew(lease, self.now_ns)
        if self.command is not None:
            self.submit(chunk(self.command))
        if self.hands is not None:
            self.loop.take_over(slots(self.hands), self.now_ns)
        self.send(self.loop.tick(self.now_ns, lateness_ns))

    def run(self, ticks):
        for _ in range(ticks):
            self.tick()
            self.wait(50)
        return self.loop.drain()

    def follow(self, *commands):
        """The limited command of one tick for each of `commands`, in as many slots as they have."""
        limited, width = [], max((len(each) for each in commands if each is not None), default=SLOTS)
        for self.command in commands:
            limited.append([round(value, 2) for value in self.run(1)["limited"][0].tolist()][:width])
        return limited

    def ms_until_still(self):
        assert self.board.outputs.any()
        for elapsed_ms in range(0, 2000, 10):
            if elapsed_ms % 50 == 0:
                self.tick()
            if not self.board.outputs.any():
                return elapsed_ms
            self.wait(10)
        raise AssertionError("the motors never stopped")

    @property
    def reason(self):
        return self.loop.snapshot().reason
