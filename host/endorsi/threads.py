"""Long jobs on every core, for work that FFmpeg, OpenCV and hashlib do without the interpreter's lock."""

import os
import threading
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import closing

from endorsi.progress import progress

# A job yields wherever it can be stopped.
Job = Generator[None, None, None]


def run_jobs(jobs: Sequence[Job], label: str, unit: str) -> None:
    """A failure or Ctrl-C stops the other jobs at their next yield. None is running when this returns."""
    stopping = threading.Event()

    def run(job: Job) -> None:
        with closing(job):
            for _ in job:
                if stopping.is_set():
                    return

    pool = ThreadPoolExecutor(len(os.sched_getaffinity(0)))
    try:
        for done in progress(as_completed([pool.submit(run, job) for job in jobs]), label, len(jobs), unit):
            done.result()
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
