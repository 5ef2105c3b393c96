from unittest.mock import Mock

import pytest

from endorsi.drivers.class_process import serve

PULSES_US = []


class Servo:
    """It turns velocities into pulse widths in the list that it is given."""

    def open(self):
        PULSES_US.clear()

    def move(self, velocities):
        velocities[0] += 1500
        PULSES_US.append(velocities[0])

    def close(self):
        pass


def test_a_class_that_changes_its_command_in_place_still_gets_zeros_for_each_stop(monkeypatch):
    monkeypatch.setattr("sys.path", [])
    commands = Mock()
    commands.recv.side_effect = [(f"{__name__}:Servo", []), ({}, [0.0], 0.15, False), [5.0], [7.0], EOFError]
    commands.poll.side_effect = [False, False, True]
    with pytest.raises(EOFError):
        serve(commands, Mock())
    assert PULSES_US == [1500, 1505, 1500, 1507, 1500]
    commands.send.assert_called_with(({}, [7.0]))
