import subprocess
import sys
import threading
import time
from contextlib import ExitStack

import pytest

from endorsi.runtime.interlock import POLL_S, announce_armed, standing_aside
from tests.builders import wait_for


@pytest.mark.parametrize("command", ["candidate check", "compose", "evolve", "train"])
def test_a_long_command_waits_while_a_trial_is_armed(workspace, command):
    words = ["-w", workspace.root, *command.split(), "--absent"]
    with announce_armed():
        process = subprocess.Popen(
            [sys.executable, "-m", "endorsi", *words], stderr=subprocess.PIPE, text=True
        )
        assert "A trial is armed" in process.stderr.readline() + process.stderr.readline()
        assert process.poll() is None
        process.terminate()
    process.communicate()


def test_it_lets_go_of_the_ledger_first_and_goes_on_afterwards(workspace, capfd):
    armed = announce_armed()

    def end_the_trial():
        wait_for(lambda: "A trial is armed" in capfd.readouterr().err)
        workspace.ledger.append("note", "trial", "written during the pause")
        armed.close()

    cart = threading.Thread(target=end_the_trial)
    with ExitStack() as job:
        with workspace.ledger.transaction():
            cart.start()
            job.enter_context(standing_aside())
            time.sleep(3 * POLL_S)
        wait_for(lambda: not cart.is_alive())
    assert len(workspace.ledger.events("note")) == 1
