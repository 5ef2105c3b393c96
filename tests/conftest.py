import json
import os
import secrets
import signal
import sys
from dataclasses import dataclass

import pytest

from endorsi.cli.main import main
from endorsi.evidence.workspace import Workspace

# Trials armed by one test process must not suspend the sandboxes of another.
os.environ["ENDORSI_INTERLOCK"] = f"test-{secrets.token_hex(4)}"
# A shell makes its background jobs ignore Ctrl-C, and the commands under test would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)
# It only ends a hang, and must leave room for a busy machine.
SLOW_TIMEOUT_S = 7200


def pytest_itemcollected(item):
    if item.get_closest_marker("slow"):
        item.add_marker(pytest.mark.timeout(SLOW_TIMEOUT_S))


@pytest.fixture
def workspace(tmp_path):
    return Workspace.create(tmp_path / "lab")


@dataclass
class Finished:
    code: int
    out: str
    err: str

    @property
    def json(self):
        assert self.code == 0, self.err
        return json.loads(self.out)


@pytest.fixture
def endorsi(workspace, monkeypatch, capsys):
    """Runs a command in this process, on `workspace`."""
    monkeypatch.setattr("endorsi.cli.main._repeat_lost_interrupt", sys.unraisablehook)

    def run(*words):
        monkeypatch.setattr(sys, "argv", ["endorsi", "-w", str(workspace.root), *map(str, words)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main()
        out, err = capsys.readouterr()
        code = ended.value.code or 0
        return Finished(1, out, err + code) if isinstance(code, str) else Finished(code, out, err)

    return run
