import os
from types import SimpleNamespace

import pytest
from msgspec.structs import replace

from endorsi.drivers.serial_board import is_physical
from endorsi.errors import Refusal
from tests.builders import add_rig

CHIP = SimpleNamespace(info=SimpleNamespace(simulated=False))


def test_a_rig_file_left_as_emulated_does_not_open_the_gates_of_a_real_board(workspace):
    ends = os.openpty()
    rig = replace(add_rig(workspace, os.ttyname(ends[1]), "clip.mp4"), emulated=True)
    assert not is_physical(CHIP, rig)
    for end in ends:
        os.close(end)
    with pytest.raises(Refusal, match="Remove `emulated`"):
        is_physical(CHIP, replace(rig, port=os.devnull))
