"""What one arming of the loop is to do."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from endorsi_core._native import ffi, lib
from endorsi_core.constants import (
    HUNDREDTHS,
    SECOND_NS,
    SLOT_NAMES,
    SLOTS,
    STILL_UNITS,
    THOUSANDTHS,
    UNIT_SECOND,
)
from endorsi_core.descriptions import BOARDS, BoardInfo

Decoding = Literal["newest", "ensemble"]

# Bounds that keep the C arithmetic finite. They are far beyond any useful setting.
_LARGEST = 1e6
_LARGEST_K = 10.0
# For each field of `bounds_t`: the config's name for it, a channel's, and the board's steps to the unit.
_BOUNDS = (
    ("max_command", "max_command", HUNDREDTHS),
    ("rise", "rise", HUNDREDTHS),
    ("travel_limit", "travel", UNIT_SECOND),
    ("sensor_limit", "sensor_limit", THOUSANDTHS),
)
_SWAPPED = {lib.ROLE_BEND_UP: lib.ROLE_BEND_LEFT, lib.ROLE_BEND_LEFT: lib.ROLE_BEND_UP}
_QUANTITIES = {"A": "current", "N": "force"}


@dataclass(frozen=True)
class LoopConfig:
    """The settings of one arming.

    Sequences have a value for each slot, in motor units. The board's own limit holds if it is tighter.
    """

    board: BoardInfo = BOARDS["six"]
    by_hand: bool = False  # There is no policy, and only a takeover moves anything.
    decoding: str = "newest"
    ensemble_k: float = 0.0
    gain: Sequence[float] = (1.0,) * SLOTS
    bias: Sequence[float] = (0.0,) * SLOTS
    still: Sequence[float] = (STILL_UNITS,) * SLOTS  # A plan under this in every slot is a stop.
    smoothing_s: float = 0.0
    max_command: Sequence[float] = (_LARGEST,) * SLOTS  # Zero for an axis that the robot lacks.
    rise: Sequence[float] = (_LARGEST,) * SLOTS  # Per tick.
    travel_limit: Sequence[float] = (30.0,) * SLOTS  # Unit-seconds either side of the neutral pose.
    sensor_limit: Sequence[float] = (_LARGEST,) * SLOTS  # For the board's analogue inputs, in A or N.
    signs: Sequence[int] = ()  # For M1 onwards; the rest are 1. Zero leaves that motor off.
    swap_bending: bool = False
    reaction_s: float = 0.2  # From a sensor's reading until the scope has obeyed it. See `set_room`.
    time_limit_s: float = 180.0

    def __post_init__(self) -> None:
        if len(self.signs) > len(self.board.channels) or not set(self.signs) <= {-1, 0, 1}:
            raise ValueError(f"signs must be 1, -1 or 0 for each of the board's motors, not {self.signs}")
        _check_inputs(self.board)
        check_decoding(self.decoding, self.ensemble_k)
        _check_range("smoothing_s", self.smoothing_s, 0, _LARGEST)
        _check_range("reaction_s", self.reaction_s, 1 / _LARGEST, _LARGEST)
        _check_range("time_limit_s", self.time_limit_s, 0, _LARGEST)
        _check_slots("gain", self.gain, 0, _LARGEST)
        _check_slots("still", self.still, 0, _LARGEST)
        _check_slots("bias", self.bias, -_LARGEST, _LARGEST)
        for name, _, steps in _BOUNDS:
            _check_slots(name, getattr(self, name), 0, np.inf)
            for slot, value in zip(SLOT_NAMES, getattr(self, name), strict=True):
                if 0 < value < 1 / steps:
                    raise ValueError(f"{name} for {slot} must be at least {1 / steps:g}, not {value:g}")

    @property
    def sensors(self) -> dict[str, tuple[int, str]]:
        """The board's analogue inputs by name, each with its slot in `readings` and its unit."""
        return {
            f"{_QUANTITIES[channel.sensor_unit]}_{SLOT_NAMES[slot]}": (slot, channel.sensor_unit)
            for slot, channel in zip(self._slots(), self.board.channels, strict=True)
            if slot is not None and channel.sensor_unit
        }

    def to_slots(self, channels: ArrayLike) -> NDArray[np.float64]:
        """Map one value a channel, such as a board's `outputs`, back to slots. A pair is averaged."""
        return np.asarray(channels, np.float64) @ _shares(self._signs())

    def to_c(self) -> Any:
        profile = {name: list(getattr(self, name)) for name in ("gain", "bias", "still")}
        fields = {
            "wiring": self._wiring(),
            "by_hand": self.by_hand,
            "ensemble": self.decoding == "ensemble",
            "ensemble_k": self.ensemble_k,
            "profile": profile | {"smoothing_s": self.smoothing_s},
            "reaction_s": self.reaction_s,
            "time_limit_ns": round(self.time_limit_s * SECOND_NS),
        }
        return ffi.new("loop_config_t *", fields)

    def _slots(self) -> list[int | None]:
        """The slot that each channel follows."""
        swaps = _SWAPPED if self.swap_bending else {}
        return [swaps.get(channel.role, channel.role) for channel in self.board.channels]

    def _signs(self) -> NDArray[np.float64]:
        """[channels, slots]: which way each motor turns for each slot."""
        signs = np.zeros((len(self.board.channels), SLOTS))
        for number, slot in enumerate(self._slots()):
            if slot is not None:
                signs[number, slot] = self.signs[number] if number < len(self.signs) else 1
        return signs

    def _wiring(self) -> dict[str, Any]:
        signs = self._signs()
        measured = signs * np.array([[channel.has_encoder] for channel in self.board.channels])
        counted = np.where(measured.any(axis=0), measured, signs)
        output_shares, position_shares = _shares(signs), _shares(counted)
        wires = [
            {
                "slot": slot or 0,  # An unused motor has no sign and no share, so any slot will do.
                "sign": int(signs[number].sum()),
                "output_share": output_shares[number].sum(),
                "position_share": position_shares[number].sum(),
            }
            for number, slot in enumerate(self._slots())
        ]
        return {
            "digest": int(self.board.digest, 16),
            "channel_count": len(self.board.channels),
            "channels": wires,
            "bounds": [self._bounds(slot) for slot in range(SLOTS)],
        }

    def _bounds(self, slot: int) -> list[int]:
        """The tightest among the config and the slot's motors. A slot with no motor gets zeros."""
        motors = [each for its, each in zip(self._slots(), self.board.channels, strict=True) if its == slot]
        bounds = []
        for name, field, steps in _BOUNDS:
            own = [getattr(motor, field) for motor in motors if field != "sensor_limit" or motor.sensor_unit]
            tightest = min(getattr(self, name)[slot], min(own, default=0))
            # Rounds down, since a limit must not grow, but not for the error in a number like 0.29.
            bounds.append(int(round(tightest * steps, 6)))
        return bounds


def check_decoding(decoding: str, k: float) -> None:
    if decoding not in ("newest", "ensemble"):
        raise ValueError(f"decoding must be newest or ensemble, not {decoding!r}")
    _check_range("ensemble_k", k, -_LARGEST_K, _LARGEST_K)


def _shares(signs: NDArray[np.float64]) -> NDArray[np.float64]:
    return np.asarray(signs / np.maximum(np.count_nonzero(signs, axis=0), 1))


def _check_inputs(board: BoardInfo) -> None:
    """The loop keeps one reading and one limit for each slot."""
    units: dict[int, str] = {}
    for number, channel in enumerate(board.channels, 1):
        if not channel.sensor_unit:
            continue
        if channel.role is None:
            raise ValueError(f"the board's input on M{number} must be on a motor that drives an axis")
        if units.setdefault(channel.role, channel.sensor_unit) != channel.sensor_unit:
            raise ValueError(f"the board's input on M{number} must be in the same unit as its partner's")


def _check_slots(name: str, values: Sequence[float], low: float, high: float) -> None:
    if len(values) != SLOTS:
        raise ValueError(f"{name} must be one value for each of {', '.join(SLOT_NAMES)}, not {list(values)}")
    for slot, value in zip(SLOT_NAMES, values, strict=True):
        _check_range(f"{name} for {slot}", value, low, high)


def _check_range(name: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise ValueError(f"{name} must be between {low:g} and {high:g}, not {value:g}")
