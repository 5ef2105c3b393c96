"""The control loop and the firmware core, in C. Python holds no copy of their logic."""

from endorsi_core.boards import PtyBoard, VirtualBoard
from endorsi_core.config import Decoding, LoopConfig
from endorsi_core.constants import (
    BAUD,
    BOARD_SILENCE_NS,
    CHUNK_STEPS,
    FRAME_SIDE,
    NO_FRAME,
    PLAN_GAP_NS,
    PROTOCOL_VERSION,
    SECOND_NS,
    SLOT_NAMES,
    SLOTS,
    STILL_UNITS,
    TICK_NS,
    WATCHDOG_NS,
    BoardState,
    Fault,
    Lease,
    Reason,
)
from endorsi_core.control import ControlLoop, ControlThread, ExecutionProfile, decode
from endorsi_core.descriptions import BOARD_OF, BOARDS, BoardInfo, Channel
from endorsi_core.reports import TICK_DTYPE, BoardStatus, Snapshot

__all__ = [
    "BAUD",
    "BOARDS",
    "BOARD_OF",
    "BOARD_SILENCE_NS",
    "CHUNK_STEPS",
    "FRAME_SIDE",
    "NO_FRAME",
    "PLAN_GAP_NS",
    "PROTOCOL_VERSION",
    "SECOND_NS",
    "SLOTS",
    "SLOT_NAMES",
    "STILL_UNITS",
    "TICK_DTYPE",
    "TICK_NS",
    "WATCHDOG_NS",
    "BoardInfo",
    "BoardState",
    "BoardStatus",
    "Channel",
    "ControlLoop",
    "ControlThread",
    "Decoding",
    "ExecutionProfile",
    "Fault",
    "Lease",
    "LoopConfig",
    "PtyBoard",
    "Reason",
    "Snapshot",
    "VirtualBoard",
    "decode",
]
