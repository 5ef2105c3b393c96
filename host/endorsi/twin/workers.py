"""Spreads independent trials over the cores."""

import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from itertools import chain
from math import ceil
from multiprocessing import resource_tracker
from typing import TypeVar

import joblib

from endorsi.progress import progress
from endorsi.runtime.interlock import standing_aside

Task = TypeVar("Task")
Result = TypeVar("Result")

# Enough to even out the workers' loads, and few enough that loading a policy for each costs little.
BATCHES_PER_WORKER = 8
IDLE_WORKER_S = 30


def spread(
    run: Callable[[Sequence[Task]], list[Result]], tasks: Sequence[Task], jobs: int | None, label: str
) -> list[Result]:
    """One result a task, in order. `jobs` is the number of processes: None for all cores, 1 for this one."""
    jobs = min(jobs or joblib.cpu_count(), ceil(len(tasks) / 2))
    size = ceil(len(tasks) / (jobs * BATCHES_PER_WORKER))
    calls = (
        joblib.delayed(_run_batch)(run, tasks[start : start + size], os.getpid())
        for start in range(0, len(tasks), size)
    )
    with joblib.parallel_config(
        "loky",
        inner_max_num_threads=1,
        idle_worker_timeout=IDLE_WORKER_S,
        initializer=_follow,
        initargs=(os.getpid(),),
    ):
        with _holding_ctrl_c():
            batches = joblib.Parallel(jobs, return_as="generator", batch_size=1, max_nbytes=None)(calls)
        return list(progress(chain.from_iterable(batches), label, len(tasks)))


@contextmanager
def _holding_ctrl_c() -> Iterator[None]:
    """A process started meanwhile inherits the hold, so Ctrl-C cannot catch it half started."""
    # Python lifts any hold when it starts this helper, so it comes first.
    resource_tracker.ensure_running()
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)


def _run_batch(
    run: Callable[[Sequence[Task]], list[Result]], tasks: Sequence[Task], parent: int
) -> list[Result]:
    with nullcontext() if os.getpid() == parent else standing_aside(quiet=True):
        return run(tasks)


def _follow(parent: int) -> None:
    """Leave Ctrl-C to the parent, and die with it: an orphan would go on using authorised attempts."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
