import pytest

from endorsi.evidence.candidates import load_candidate
from endorsi.preflight.check import check
from endorsi.runtime.planner import Planner


@pytest.mark.slow
def test_the_starter_and_the_child_of_a_drive_need_no_override(workspace, endorsi, monkeypatch):
    monkeypatch.setattr(Planner, "warm_p99_ms", lambda _: 1.0)
    for command in (
        "train --recipe starter --name starter",
        "evaluate teleop --scene airway --set specimen=1 --record --jobs 1",
        "evolve teleop --name gen1",
    ):
        finished = endorsi(*command.split())
        assert finished.code == 0, finished.err
    for name in ("starter", "gen1"):
        result = check(workspace, load_candidate(workspace, name), trials=4, jobs=1)
        assert (result.hazards, result.figures["recorded_walls"] > 0) == ((), True), name
