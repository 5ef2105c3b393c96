"""The control loop, and the thread that runs it in real time."""

import os
import weakref
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from endorsi_core._native import ffi, lib
from endorsi_core.config import LoopConfig, check_decoding
from endorsi_core.constants import CHUNK_STEPS, SLOTS, Lease, Reason
from endorsi_core.reports import TICK_DTYPE, Snapshot, read_snapshot

# Small batches keep the loop's lock short.
_DRAIN_BATCH = 32


def owned(pointer: Any, free: Any) -> Any:
    """Tie a new C object's life to its Python handle."""
    if pointer == ffi.NULL:
        raise MemoryError
    return ffi.gc(pointer, free)


def _doubles(name: str, values: ArrayLike, shape: tuple[int, ...]) -> Any:
    array = np.ascontiguousarray(values, np.float64)
    if array.shape != shape:
        raise ValueError(f"{name} must have the shape {shape}, not {array.shape}")
    return ffi.from_buffer("double[]", array)


class ControlLoop:
    """Plans in, limited motor commands out. Any thread may call any method.

    Times are nanoseconds on one monotonic clock. A time that lies ahead of the next tick's counts as expired.
    """

    def __init__(self) -> None:
        self.handle = owned(lib.shared_new(), lib.shared_free)

    def arm(self, config: LoopConfig, now_ns: int) -> int:
        """Start the leases and the handshake, forget plans, hands and records, and number this arming."""
        return int(lib.shared_arm(self.handle, config.to_c(), now_ns))

    def submit(self, arming: int, chunk: ArrayLike, captured_ns: int, now_ns: int) -> bool:
        """Offer the plan made from the frame captured at `captured_ns`, and say whether it counts."""
        steps = _doubles("a chunk", chunk, (CHUNK_STEPS, SLOTS))
        return bool(lib.shared_submit(self.handle, arming, steps, captured_ns, now_ns))

    def take_over(self, command: ArrayLike, now_ns: int) -> bool:
        """Drive by a person's command, for 250 ms. After that the motors hold still until `let_go`."""
        return bool(lib.shared_take_over(self.handle, _doubles("a command", command, (SLOTS,)), now_ns))

    def let_go(self, now_ns: int) -> None:
        """End any takeover. The policy goes on from the first plan that it makes from a later frame."""
        lib.shared_let_go(self.handle, now_ns)

    def renew(self, lease: Lease, now_ns: int) -> None:
        lib.shared_renew(self.handle, Lease(lease), now_ns)

    def stop(self, reason: Reason = Reason.OPERATOR) -> None:
        """Disarm until the next `arm`. It takes no lock, so a signal handler may call it."""
        lib.shared_stop(self.handle, reason if reason.disarms else Reason.OPERATOR)

    def set_room(self, unit_seconds: float) -> None:
        """Until the next call or arming, advance no faster than would cover this in the reaction time."""
        lib.shared_set_room(self.handle, unit_seconds)

    def wire(self, config: LoopConfig) -> None:
        """Read the board's reports through this config's channel map, until the next arming."""
        settings = config.to_c()
        lib.shared_wire(self.handle, ffi.addressof(settings, "wiring"))

    def confirm_neutral(self) -> bool:
        """Have the board count positions from where the scope is now. Refused while armed."""
        return bool(lib.shared_confirm_neutral(self.handle))

    def request_info(self) -> None:
        """Send one HELLO. The snapshot's `info_count` rises when the board answers."""
        lib.shared_request_info(self.handle)

    def drain(self) -> NDArray[np.void]:
        """The records, of `TICK_DTYPE`, of every tick since the last drain or arming."""
        batch = ffi.new("record_t[]", _DRAIN_BATCH)
        taken = bytearray()
        count = _DRAIN_BATCH
        while count == _DRAIN_BATCH:
            count = lib.shared_drain(self.handle, batch, _DRAIN_BATCH)
            taken += ffi.buffer(batch, count * TICK_DTYPE.itemsize)
        return np.frombuffer(taken, TICK_DTYPE)

    def snapshot(self) -> Snapshot:
        return read_snapshot(self._look())

    @property
    def armed(self) -> bool:
        """As `snapshot().armed`, at a tenth of the cost."""
        snapshot = self._look()
        return bool(snapshot.view.armed)

    def receive(self, data: bytes, now_ns: int) -> None:
        """In virtual time: take bytes from the board."""
        lib.shared_receive(self.handle, data, len(data), now_ns)

    def tick(self, now_ns: int, lateness_ns: int = 0) -> bytes:
        """In virtual time: run one tick, and return the bytes for the board."""
        out = ffi.new("outgoing_t *")
        lib.shared_tick(self.handle, now_ns, lateness_ns, out)
        return bytes(ffi.buffer(out.bytes, out.length))

    def flush(self, now_ns: int) -> bytes:
        """In virtual time: the bytes that do not wait for a tick, which are stops, HELLO and NEUTRAL."""
        out = ffi.new("outgoing_t *")
        lib.shared_flush(self.handle, now_ns, out)
        return bytes(ffi.buffer(out.bytes, out.length))

    def _look(self) -> Any:
        snapshot = ffi.new("snapshot_t *")
        lib.shared_snapshot(self.handle, snapshot)
        return snapshot


class ControlThread:
    """A C thread that ticks `loop` on CLOCK_MONOTONIC and is the only reader and writer of `fd`."""

    def __init__(self, loop: ControlLoop, fd: int, *, want_priority: bool = True) -> None:
        self._loop = loop
        self._fd = fd
        self._want_priority = want_priority
        self._thread: Any = None
        self.realtime_priority = False
        self.memory_locked = False

    def start(self) -> Self:
        if self._thread is not None:
            raise RuntimeError("the control thread is already running")
        thread = lib.thread_start(self._loop.handle, self._fd, self._want_priority)
        if thread == ffi.NULL:
            raise OSError(ffi.errno, os.strerror(ffi.errno))
        self._thread = thread
        self._finalizer = weakref.finalize(self, _close_thread, thread, self._loop)
        self.realtime_priority = lib.thread_has_priority(thread)
        self.memory_locked = lib.thread_has_locked_memory(thread)
        return self

    def close(self) -> None:
        """Stop the motors, wait up to 150 ms for the board to confirm it, and end the thread."""
        if self._thread is not None:
            self._thread = None
            self._finalizer()

    def __enter__(self) -> Self:
        return self.start()

    def __exit__(self, *_: object) -> None:
        self.close()


def _close_thread(thread: Any, _loop_kept_alive: ControlLoop) -> None:
    lib.thread_close(thread)


class ExecutionProfile:
    """The loop's gains, biases and smoothing on their own, with no limiter after them."""

    def __init__(self, config: LoopConfig) -> None:
        self._config, self._profile = config.to_c(), ffi.new("profile_t *")

    def step(self, proposed: Sequence[float]) -> list[float]:
        """One tick, from and to a value for each slot."""
        settings = ffi.addressof(self._config.profile)
        lib.profile_step(
            self._profile, settings, ffi.new(f"double[{SLOTS}]", proposed), self._config.wiring.bounds
        )
        return list(self._profile.output)


def decode(chunks: ArrayLike, decoding: str = "newest", k: float = 0.0) -> NDArray[np.float64]:
    """The (n, axes) commands that the loop would propose from (n, 8, axes) chunks made one tick apart."""
    check_decoding(decoding, k)
    given = np.asarray(chunks, np.float64)
    if given.ndim != 3 or given.shape[1] != CHUNK_STEPS or given.shape[2] > SLOTS:
        raise ValueError(f"chunks must have the shape (n, {CHUNK_STEPS}, up to {SLOTS}), not {given.shape}")
    count, _, axes = given.shape
    steps, commands = np.zeros((count, CHUNK_STEPS, SLOTS)), np.empty((count, SLOTS))
    steps[..., :axes] = given
    source, into = ffi.from_buffer("double[]", steps), ffi.from_buffer("double[]", commands)
    if not lib.plans_replay(source, count, decoding == "ensemble", k, into):
        raise ValueError("chunks must be finite")
    return commands[:, :axes]
