"""What the loop and the board say about themselves, as Python values."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from endorsi_core._native import ffi
from endorsi_core.constants import BoardState, Fault, Reason
from endorsi_core.descriptions import BoardInfo, read_info

Slots = tuple[float, float, float, float]


def _field_dtype(ctype: Any) -> Any:
    if ctype.kind == "array":
        return _field_dtype(ctype.item), (ctype.length,)
    return "float32" if ctype.cname == "float" else ctype.cname.removesuffix("_t")


TICK_DTYPE = np.dtype([(name, _field_dtype(field.type)) for name, field in ffi.typeof("record_t").fields])


@dataclass(frozen=True)
class BoardStatus:
    """A STATUS frame. Its tuples have a value for each channel."""

    received_ns: int
    uptime_ms: int
    state: BoardState
    fault: Fault
    fault_channel: int  # Counted from one. Zero if the fault is not a channel's.
    dropped: int
    outputs: tuple[float, ...]  # Motor units.
    positions: tuple[float, ...]  # Unit-seconds.
    readings: tuple[float, ...]  # Amperes or newtons.


@dataclass(frozen=True)
class Snapshot:
    """The loop at one moment. The counts of ticks and records start again at each arming."""

    arming: int
    armed: bool  # From `arm` until a stop.
    driving: bool  # Armed, and the board has said so too.
    reason: Reason  # Why it disarmed or, while armed, the newest tick's reason.
    stop_confirmed: bool
    intervention: bool  # A person drove the newest tick.
    proposed: Slots
    hands: Slots
    limited: Slots
    reported: Slots
    readings: Slots
    position: Slots  # Unit-seconds from the neutral pose, by the board's newest STATUS.
    pose_known: bool
    lateness_ns: int
    missed_ticks: int
    lost_records: int
    bad_frames: int
    status: BoardStatus | None
    info: BoardInfo | None
    info_count: int
    round_trip_ns: int | None  # From the newest HELLO to its INFO.

    def status_age_ns(self, now_ns: int) -> int | None:
        return None if self.status is None else now_ns - self.status.received_ns


def read_snapshot(snapshot: Any) -> Snapshot:
    view = snapshot.view
    link, newest = view.link, view.newest
    status = _read_status(link.status) if link.has_status else None
    board_stopped = status is not None and status.state != BoardState.ARMED
    return Snapshot(
        arming=view.arming,
        armed=view.armed,
        driving=view.driving,
        reason=_read_reason(view),
        stop_confirmed=board_stopped and not view.armed and not link.stopping,
        intervention=bool(newest.intervention) and view.driving,
        proposed=tuple(newest.proposed),
        hands=tuple(newest.hands),
        limited=tuple(newest.limited),
        reported=tuple(newest.reported),
        readings=tuple(newest.readings),
        position=tuple(snapshot.position),
        pose_known=snapshot.pose_known,
        lateness_ns=newest.lateness_ns,
        missed_ticks=view.missed_ticks,
        lost_records=snapshot.lost_records,
        bad_frames=link.bad_frames,
        status=status,
        info=read_info(link.info) if link.info_count else None,
        info_count=link.info_count,
        round_trip_ns=link.round_trip_ns if link.info_count else None,
    )


def _read_reason(view: Any) -> Reason:
    if not view.armed:
        return Reason(view.stop_reason or Reason.NOT_ARMED)
    return Reason(view.newest.reason if view.driving else Reason.ARMING)


def _read_status(status: Any) -> BoardStatus:
    channels = status.channels[0 : status.channel_count]
    return BoardStatus(
        received_ns=status.received_ns,
        uptime_ms=status.uptime_ms,
        state=BoardState(status.state),
        fault=Fault(status.fault),
        fault_channel=status.fault_channel,
        dropped=status.dropped,
        outputs=tuple(channel.output for channel in channels),
        positions=tuple(channel.position for channel in channels),
        readings=tuple(channel.reading for channel in channels),
    )
