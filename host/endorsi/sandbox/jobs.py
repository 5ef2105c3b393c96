"""Runs one command under bubblewrap: holds it to its limits, and suspends it while a trial is armed."""

import itertools
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO

import psutil

from endorsi.runtime.interlock import any_armed, lock_holders
from endorsi.sandbox.allowance import GB, JobLimits
from endorsi.sandbox.output import excerpt, say

POLL_S = 0.05
POLLS_PER_CENSUS, POLLS_PER_REPORT = 4, 300
MAX_PROCESSES = 256
DISK_RESERVE_BYTES = GB  # kept free for the recorder
SYSTEM_PATH = "/usr/local/bin:/usr/bin:/bin"

# First to go when memory runs out, and unable to take a real-time priority.
HUMBLE = ["choom", "-n", "1000", "--", "nice", "-n", "10", "prlimit", "--core=0", "--rtprio=0", "--nice=0"]
# The command gets a process namespace of its own, so nothing that it starts can outlive it.
CONTAINED = ["bwrap", "--unshare-all", "--unshare-user", "--new-session", "--die-with-parent", "--as-pid-1"]
FIRST_PROCESS = ["sh", "-c", '"$@"; exit $?', "sh"]


@dataclass(frozen=True, kw_only=True)
class Job:
    options: Sequence[str]  # bubblewrap's
    command: Sequence[str]
    limits: JobLimits
    disk: Path  # a folder on the disk that it writes to
    stdin: bytes = b""
    attached: bool = False  # uses this process's own input and output
    descriptors: Sequence[int] = ()
    trusted: bool = False  # runs the product's code alone
    environment: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class Finished:
    code: int
    out: bytes
    err: bytes
    stopped: str | None  # the limit that ended it

    @property
    def failure(self) -> str | None:
        if self.stopped:
            return f"it was stopped because {self.stopped}"
        if self.code:
            return self.err[-2000:].decode(errors="replace").strip() or f"it ended with status {self.code}"
        return None


class Supervisor:
    """Runs jobs one after another, and keeps the clock that their time limits go by."""

    def __init__(self) -> None:
        self._suspended_s = 0.0

    def clock_s(self) -> float:
        """Stands still while jobs are suspended, so that a trial costs them none of their time."""
        return time.monotonic() - self._suspended_s

    def run(self, job: Job) -> Finished:
        self._stand_aside(lambda: None)
        with (
            tempfile.TemporaryFile() as stdin,
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as err,
        ):
            stdin.write(job.stdin)
            stdin.seek(0)
            process = subprocess.Popen(
                [*HUMBLE, *CONTAINED, *job.options, "--", *FIRST_PROCESS, *job.command],
                stdin=None if job.attached else stdin,
                stdout=None if job.attached else out,
                stderr=None if job.attached else err,
                env={"PATH": SYSTEM_PATH, **job.environment},
                pass_fds=job.descriptors,
                start_new_session=True,
            )
            try:
                stopped = self._watch(process, job, [out, err])
            finally:
                _end(process)
            return Finished(process.returncode, _read(out, job.limits), _read(err, job.limits), stopped)

    def _watch(self, process: subprocess.Popen[bytes], job: Job, outputs: list[IO[bytes]]) -> str | None:
        """Wait for the job to end, or return the limit that it broke."""
        limits, started_s = job.limits, self.clock_s()
        free = shutil.disk_usage(job.disk).free
        disk_bytes = min(limits.disk_bytes, max(free - DISK_RESERVE_BYTES, free // 2))
        for poll in itertools.count(1):
            with suppress(subprocess.TimeoutExpired):
                process.wait(POLL_S)
            if sum(map(_size, outputs)) > limits.output_bytes:
                return f"it wrote more than {limits.output_bytes >> 20} MiB of output"
            if process.returncode is not None:
                break
            if self._stand_aside(lambda: _suspend(process, job.trusted)):
                _resume(process)
            if self.clock_s() - started_s > limits.time_s:
                return f"it ran for more than {limits.time_s:.0f} s"
            if free - shutil.disk_usage(job.disk).free > disk_bytes:
                return f"it used more than {disk_bytes / GB:.3g} GiB of disk"
            if poll % POLLS_PER_CENSUS == 0 and (excess := _excess(process, limits)):
                return excess
            if poll % POLLS_PER_REPORT == 0 and not job.attached:
                say(f"    {self.clock_s() - started_s:.0f} s {_last_line(outputs)}")
        return None

    def _stand_aside(self, suspend: Callable[[], None]) -> bool:
        """Wait until no trial is armed, and return whether one was."""
        if not any_armed():
            return False
        started_s = time.monotonic()
        suspend()
        say("A trial is armed on this machine, so the job is suspended.")
        while any_armed():
            # Again and again, since a process may have forked or been woken just as it was stopped.
            suspend()
            time.sleep(POLL_S)
        self._suspended_s += time.monotonic() - started_s
        say("The trial has ended, and the job goes on.")
        return True


def _members(process: subprocess.Popen[bytes]) -> list[psutil.Process]:
    """The job's processes, each after its parent."""
    return psutil.Process(process.pid).children(recursive=True)


def _suspend(process: subprocess.Popen[bytes], trusted: bool) -> None:
    holders = lock_holders() if trusted else set()
    for member in _members(process):
        with suppress(psutil.NoSuchProcess):
            if member.pid in holders:
                member.resume()
            else:
                member.suspend()


def _resume(process: subprocess.Popen[bytes]) -> None:
    # Children first, so that no shell sees a stopped job.
    for member in reversed(_members(process)):
        with suppress(psutil.NoSuchProcess):
            member.resume()


def _end(process: subprocess.Popen[bytes]) -> None:
    """Bubblewrap itself is left to exit, which it does only once the namespace is empty."""
    while process.poll() is None:
        for member in _members(process)[:1]:
            with suppress(psutil.NoSuchProcess):
                member.kill()
        time.sleep(0.005)


def _excess(process: subprocess.Popen[bytes], limits: JobLimits) -> str | None:
    members = _members(process)
    if len(members) > MAX_PROCESSES:
        return f"it started more than {MAX_PROCESSES} processes"
    if sum(map(_memory_bytes, members)) > limits.memory_bytes:
        return f"it used more than {limits.memory_bytes / GB:g} GiB of memory"
    return None


def _memory_bytes(member: psutil.Process) -> int:
    """Without mapped files, which the kernel can drop."""
    try:
        status = Path(f"/proc/{member.pid}/status").read_bytes()
    except OSError:
        return 0
    return 1024 * sum(map(int, re.findall(rb"^Rss(?:Anon|Shmem):\s+(\d+)", status, re.MULTILINE)))


def _size(file: IO[bytes]) -> int:
    return os.fstat(file.fileno()).st_size


def _last_line(outputs: list[IO[bytes]]) -> str:
    # Not by seeking: the job writes at the position that it shares with this process.
    tail = b"\n".join(os.pread(file.fileno(), 1000, max(0, _size(file) - 1000)) for file in outputs)
    return excerpt(tail.decode(errors="replace"), lines=1).strip()


def _read(file: IO[bytes], limits: JobLimits) -> bytes:
    file.seek(0)
    return file.read(limits.output_bytes)
