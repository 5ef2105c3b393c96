import os
import subprocess
import sys
from unittest import mock

import psutil

from endorsi.runtime.planner import Planner
from endorsi.twin import policies
from endorsi.twin.seeds import Seeds
from endorsi.twin.trials import run_trials
from endorsi.twin.workers import spread
from tests.builders import add_candidate


def test_one_job_runs_in_this_process_and_keeps_the_order():
    results = spread(lambda batch: [(task, os.getpid()) for task in batch], range(21), 1, "test")
    assert results == [(task, os.getpid()) for task in range(21)]


def test_workers_die_with_a_parent_that_is_killed():
    code = """
import os, time
from endorsi.twin.workers import spread
spread(lambda batch: [os.write(1, b"%d\\n" % os.getpid()), time.sleep(3600)], range(4), 2, "test")
"""
    with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as parent:
        workers = [psutil.Process(int(parent.stdout.readline())) for _ in range(2)]
        assert [worker.ppid() for worker in workers] == [parent.pid] * 2
        parent.kill()
        # The pipe closes only when every process that holds it has gone.
        assert parent.stdout.read() == b""


def test_workers_are_born_with_ctrl_c_held_and_the_parent_still_hears_it():
    code = """
from signal import SIG_BLOCK, SIGINT, pthread_sigmask
from endorsi.twin.workers import spread
held = lambda batch: [SIGINT in pthread_sigmask(SIG_BLOCK, []) for _ in batch]
print(spread(held, range(4), 2, "test"), held([0]))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == f"{[True] * 4} [False]\n"


def test_a_huge_graph_is_loaded_once_whatever_the_number_of_jobs(workspace, monkeypatch):
    candidate = add_candidate(workspace)
    monkeypatch.setattr(policies, "HUGE_BYTES", candidate.size_bytes - 1)
    with mock.patch.object(Planner, "load", side_effect=Planner.load) as load:
        results = run_trials(candidate, "plate", Seeds("tuning", 0, 6), jobs=10, time_limit_s=0.1)
    assert (len(results), load.call_args_list) == (6, [mock.call(candidate, "auto", threads=0)])
