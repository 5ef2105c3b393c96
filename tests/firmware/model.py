"""A board written from docs/protocol.md, and random traffic to put to it."""

import struct

from endorsi_core import BOARDS
from tests.firmware import wire


class ModelBoard:
    """It has no encoders and no analogue inputs."""

    def __init__(self, kind, uptime_ms=0):
        self.kind, self.now_ms, self.booted_ms = kind, uptime_ms, uptime_ms
        self.fed_ms = self.dropped = self.seq = 0
        self.pressed = self.seen_pressed = self.pose_known = False
        self.roles, self.bounds = wire.roles(kind), wire.own_bounds(kind)
        self.positions = (0,) * len(self.roles)
        self._enter(wire.DISARMED)

    def _enter(self, state, fault=wire.NO_FAULT):
        self.state, self.fault = state, fault
        self.targets = self.outputs = (0,) * len(self.roles)

    def _fail(self, fault):
        if self.state != wire.FAULT:
            self._enter(wire.FAULT, fault)

    def _is_sound(self, frame):
        lengths = {wire.HELLO: 0, wire.DISARM: 0, wire.ESTOP: 0, wire.NEUTRAL: 4, wire.CLEAR: 4}
        lengths[wire.ARM] = 9 + 10 * len(self.outputs)
        lengths[wire.DRIVE] = 4 + 2 * len(self.outputs)
        stale = frame.body and (self.now_ms - int.from_bytes(frame.body[:4], "little")) % 2**32 > 150
        return lengths.get(frame.type) == len(frame.body) and not stale

    def receive(self, data):
        for piece in filter(None, data.split(b"\0")):
            try:
                (frame,) = wire.decode(piece + b"\0")
            except (AssertionError, IndexError):
                frame = None
            if frame and self._is_sound(frame):
                self._obey(frame)
            else:
                self.dropped += 1

    def _obey(self, frame):
        self.seq = frame.seq
        match frame.type, self.state:
            case wire.ARM, wire.DISARMED if frame.body[4:8][::-1].hex() != BOARDS[self.kind].digest:
                self._fail(wire.WRONG_DIGEST)
            case wire.ARM, wire.DISARMED:
                pairs = zip(
                    wire.own_bounds(self.kind), struct.iter_unpack("<HHIH", frame.body[9:]), strict=True
                )
                self.bounds = [wire.Bounds(*map(min, own, asked)) for own, asked in pairs]
                self._enter(wire.ARMED)
                self.fed_ms = self.now_ms
            case wire.DRIVE, wire.ARMED:
                self.targets = struct.unpack(f"<{len(self.outputs)}h", frame.body[4:])
                self.fed_ms = self.now_ms
            case wire.DISARM, wire.ARMED:
                self._enter(wire.DISARMED)
            case wire.CLEAR, wire.FAULT if not self.seen_pressed:
                self._enter(wire.DISARMED)
            case wire.NEUTRAL, wire.DISARMED | wire.FAULT:
                self.positions, self.pose_known = (0,) * len(self.roles), True
            case wire.ESTOP, _:
                self._fail(wire.ESTOP_FAULT)

    def advance(self, ms):
        """Returns each STATUS that fell due."""
        due = []
        for _ in range(ms):
            self.now_ms += 1
            self.seen_pressed = self.pressed
            if self.pressed:
                self._fail(wire.STOP_BUTTON)
            if self.state == wire.ARMED and self.now_ms - self.fed_ms >= 150:
                self._fail(wire.LINK_TIMEOUT)
            if self.state == wire.ARMED:
                self._move()
            if (self.now_ms - self.booted_ms) % 20 == 0:
                due.append(self._status())
        return due

    def _move(self):
        motors = list(zip(self.roles, self.outputs, self.targets, self.positions, self.bounds, strict=True))
        held = {
            role
            for role, _, target, at, bounds in motors
            if target * at >= abs(target) * bounds.travel and target
        }
        phase = self.now_ms % 2**32 % 50
        self.outputs = tuple(
            0 if role in held else follow(output, target, bounds, phase)
            for role, output, target, _, bounds in motors
        )
        self.positions = tuple(map(sum, zip(self.positions, self.outputs, strict=True)))

    def _status(self):
        motors = tuple(
            wire.Motor(output, at, 0, (at >= bounds.travel) + 2 * (at <= -bounds.travel))
            for output, at, bounds in zip(self.outputs, self.positions, self.bounds, strict=True)
        )
        fields = self.now_ms % 2**32, self.state, self.fault, self.dropped, 0, self.pose_known
        return wire.Status(*fields, motors, self.seq)


def follow(output, target, bounds, phase):
    rise = bounds.rise * (phase + 1) // 50 - bounds.rise * phase // 50
    bound = 0 if output * target < 0 else min(bounds.max, abs(output) + rise)
    return max(-bound, min(bound, target))


def random_bounds(rng, kind):
    """Most are tighter than the board's own, and the travel is often short enough to be used up."""
    return [
        wire.Bounds(*(rng.choice([rng.randrange(top), top]) for top in (65535, 999, 300_000, 2000)))
        for _ in wire.roles(kind)
    ]


def random_traffic(rng, kind, uptime_ms):
    """One frame, most often a sound one, so that a sequence spends much of its time in motion."""
    kinds = wire.DRIVE, wire.ARM, wire.CLEAR, wire.DISARM, wire.ESTOP, wire.HELLO, wire.STATUS, wire.NEUTRAL
    (chosen,) = rng.choices(kinds, (24, 7, 5, 1, 1, 1, 1, 1))
    stamp = uptime_ms - (rng.randrange(40) if rng.random() < 0.85 else rng.choice([-1, 0, 150, 151, 2**31]))
    spread = rng.choice([3, 300, 13000, 32767])
    targets = [rng.randint(-spread, spread) for _ in wire.roles(kind)] if chosen == wire.DRIVE else []
    body = struct.pack(f"<I{len(targets)}h", stamp % 2**32, *targets)
    if chosen in (wire.DISARM, wire.ESTOP, wire.HELLO):
        body = b""
    if chosen == wire.ARM:
        digest = 7 if rng.random() < 0.2 else None
        body = wire.arm_body(kind, stamp, random_bounds(rng, kind), rng.random() < 0.5, digest)
    damage = rng.random()
    if damage < 0.08:
        body = body[:-1] if damage < 0.04 else body + b"\0"
    data = bytearray(wire.encode(chosen, body, rng.randrange(256)))
    if damage > 0.92:
        data[rng.randrange(len(data) - 1)] ^= 1 << rng.randrange(8)
    return bytes(data)


def random_steps(rng, kind, uptime_ms, count):
    """Yields bytes to send, whether the button is down, and the milliseconds that then pass."""
    for _ in range(count):
        (ms,) = rng.choices([1, 2, 7, 23, 50, 149, 150], [8, 6, 6, 4, 2, 0.3, 0.3])
        arming = wire.stamped(wire.CLEAR, uptime_ms) + wire.arm(kind, uptime_ms, random_bounds(rng, kind))
        yield arming * (rng.random() < 0.2) + random_traffic(rng, kind, uptime_ms), rng.random() < 0.03, ms
        uptime_ms += ms
