"""Tells every process on this machine that a trial is armed, so that research jobs can stand aside.

The signal is a Linux abstract socket: it needs no file, crosses user accounts, and ends with its process.
"""

import os
import re
import secrets
import signal
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

POLL_S = 0.1


def _prefix() -> str:
    return f"endorsi-armed/{os.environ.get('ENDORSI_INTERLOCK', 'machine')}/"


def announce_armed() -> socket.socket:
    """A trial counts as armed until the result is closed."""
    announcement = socket.socket(socket.AF_UNIX)
    announcement.bind(f"\0{_prefix()}{secrets.token_hex(4)}")
    return announcement


def any_armed() -> bool:
    return f" @{_prefix()}".encode() in Path("/proc/net/unix").read_bytes()


def lock_holders() -> set[int]:
    """The processes that hold a file lock. One paused with the ledger's would keep a trial unrecorded."""
    return set(map(int, re.findall(r"POSIX\s+\w+\s+\w+\s+(\d+)", Path("/proc/locks").read_text())))


@contextmanager
def standing_aside(quiet: bool = False) -> Iterator[None]:
    """Pause this process's main thread, wherever it is, for as long as a trial is armed."""
    leaving, paused = threading.Event(), threading.Lock()

    def pause(*_: object) -> None:
        if os.getpid() in lock_holders() or not paused.acquire(blocking=False):
            return
        try:
            if not quiet:
                os.write(2, b"\nA trial is armed on this machine, so this waits.\n")
            while any_armed():
                time.sleep(POLL_S)
        finally:
            paused.release()

    def watch() -> None:
        while not leaving.wait(POLL_S):
            if not paused.locked() and any_armed():
                signal.raise_signal(signal.SIGUSR2)

    watcher = threading.Thread(target=watch, name="interlock", daemon=True)
    before = signal.signal(signal.SIGUSR2, pause)
    watcher.start()
    try:
        if any_armed():
            pause()
        yield
    finally:
        leaving.set()
        watcher.join()
        signal.signal(signal.SIGUSR2, before)
