"""Which command belongs to which frame, whatever the format. What cannot be told is refused."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from endorsi.data.clocks import UNITS_S, Clock, check_decimals
from endorsi.data.notices import Notices, some
from endorsi.data.raw_episodes import Channel, Pictures, RawEpisode, Times, usual_interval_s
from endorsi.data.reading import Reading
from endorsi.data.series import Channels, Series
from endorsi.data.tables import Table
from endorsi.errors import Refusal

# A log and a video that differ by more than both of these may not share a clock.
MISMATCH_S = 0.5
MISMATCH_SHARE = 0.1
# A log with nearly one row per frame, and this much another length, says that the video's rate is wrong.
DRIFT_SHARE = 0.02
LENGTH_RATIOS = (1 / 20, 20)

Indices = NDArray[np.intp]


@dataclass(frozen=True)
class Footage:
    """An episode's frames, with whatever their format tells of when each was taken."""

    origin: str  # for messages
    count: int
    pictures: Pictures
    times_s: Times | None = None  # from the first frame, at the rate that the file claims
    table: Table | None = None  # with a row for each frame, and perhaps its time on the commands' clock
    stamps: Clock | None = None  # numbers in the files' names, which may be on the commands' clock
    counts: Indices | None = None  # numbers in the files' names, which skip any that are missing
    rows: Indices | None = None  # each frame's row, where the log names the files
    notices: Notices = field(default_factory=dict)


@dataclass(frozen=True)
class _Timeline:
    """From a recording's own times to seconds after its first frame."""

    zero: float  # a time as it was written...
    unit_s: float
    at_s: float = 0.0  # ...and where it falls

    def seconds(self, clock: Clock) -> Times:
        """To the microsecond, so that every unit and origin gives the same numbers."""
        unit_s = clock.unit_s or self.unit_s
        return np.round((clock.values - self.zero * (self.unit_s / unit_s)) * unit_s + self.at_s, 6)


def pair(name: str, footage: Footage, channels: Channels, reading: Reading) -> RawEpisode:
    commands, others = channels.read()
    frame_clock = channels.clock(footage.table) if footage.table else None
    pairing = _Pairing(footage, frame_clock, commands, reading)
    episode = pairing.episode(name, others)
    return replace(episode, notices={**footage.notices, **channels.notices, **pairing.notices})


def _span(first: int, last: int) -> str:
    return f"{first} to {last}" if last > first else str(first)


class _Pairing:
    def __init__(self, footage: Footage, frame_clock: Clock | None, commands: Series, reading: Reading):
        self._footage, self._commands, self._reading = footage, commands, reading
        self._frame_clock, self._log = frame_clock, commands.clock
        self._row_count = len(commands.values)
        self.notices: Notices = {}

    def episode(self, name: str, others: Mapping[str, Series]) -> RawEpisode:
        if self._log:
            check_decimals(self._log, 0.5)
        shared = self._shared_clock()
        rows = self._own_rows(shared)
        timeline: _Timeline | None
        if rows is not None:
            frames_s, timeline = self._paired_times(rows)
        else:
            frames_s, timeline = shared or self._apart()
        commands = self._commands.values if rows is None else self._commands.values[rows]
        rows_s = timeline.seconds(self._log) if timeline and self._log and rows is None else None
        offset_s = self._reading.offset_s
        if offset_s is not None:
            rows_s = frames_s if rows_s is None else rows_s
            shift_s = frames_s[0] + offset_s - rows_s[0]
            # At an offset of zero, rows that were written frame by frame stay with their frames.
            rows_s = rows_s + shift_s if rows is None or offset_s else None
            timeline = timeline and replace(timeline, at_s=timeline.at_s + shift_s)
        extras = {key: self._channel(key, series, rows, timeline) for key, series in others.items()}
        return RawEpisode(name, frames_s, self._footage.pictures, commands, rows_s, extras)

    def _channel(
        self, name: str, series: Series, rows: Indices | None, timeline: _Timeline | None
    ) -> Channel:
        if series.clock is self._log and len(series.values) == self._row_count:
            return Channel(series.values if rows is None else series.values[rows])
        if (
            rows is not None
            and series.clock is self._frame_clock
            and len(series.values) == self._footage.count
        ):
            return Channel(series.values[: len(rows)])
        if series.clock is None or timeline is None:
            raise Refusal(
                f"{self._footage.origin} has {self._row_count} commands and {len(series.values)} rows of "
                f"{name}, with no times to align them by."
            )
        return Channel(series.values, timeline.seconds(series.clock))

    def _refusal(self, problem: str) -> Refusal:
        footage = self._footage
        return Refusal(f"{footage.origin} has {footage.count} frames and {self._row_count} rows{problem}")

    def _shared_clock(self) -> tuple[Times, _Timeline] | None:
        """The frames' times and the timeline, if the frames were timed on the commands' clock."""
        frames, log = self._frame_clock or self._footage.stamps, self._log
        if frames is None or log is None:
            return None
        # Numbers in names are times only if the log bears that out.
        if not self._frame_clock and not frames.has_camera_rate():
            return None
        unit_s = frames.camera_unit_s()
        own_s = frames.values * unit_s

        def overlaps(log_unit_s: float) -> bool:
            first_s, last_s = log.values[[0, -1]] * log_unit_s
            return bool(min(own_s[-1], last_s) - max(own_s[0], first_s) > LENGTH_RATIOS[0] * np.ptp(own_s))

        units = [log.unit_s] if log.unit_s else [unit_s, *UNITS_S.values()]
        if not self._frame_clock and not any(map(overlaps, units)):
            return None
        log_unit_s = next(filter(overlaps, units), units[0])
        timeline = _Timeline(frames.values[0] * (unit_s / log_unit_s), log_unit_s)
        return _Timeline(frames.values[0], unit_s).seconds(frames), timeline

    def _own_rows(self, shared: tuple[Times, _Timeline] | None) -> Indices | None:
        """Each frame's own row, if the rows were written frame by frame."""
        footage, rows = self._footage, np.arange(self._row_count)
        if footage.rows is not None:
            if footage.rows[-1] >= self._row_count:
                raise self._refusal(" with commands, fewer than the log names. Give every row its command.")
            if footage.count < self._row_count:
                self.notices["rows with no image of their own were left out"] = str(len(rows) - footage.count)
            return footage.rows
        if shared and self._log:
            frames_s, timeline = shared
            near_s = usual_interval_s(frames_s) / 2
            is_paired = (
                len(rows) == footage.count and np.abs(timeline.seconds(self._log) - frames_s).max() < near_s
            )
            return rows if is_paired else None
        counts = footage.counts
        if counts is not None and (np.diff(counts) > 1).any():
            gaps = np.flatnonzero(np.diff(counts) > 1)
            missing = some([_span(counts[gap] + 1, counts[gap + 1] - 1) for gap in gaps])
            self.notices["images are missing, by their numbers"] = missing
            if counts[-1] - counts[0] + 1 == len(rows):
                return np.asarray(counts - counts[0])
            if len(rows) == footage.count and self._log:
                intervals = np.diff(self._log.values)
                if (intervals[gaps] < 1.5 * np.median(intervals)).any():
                    raise self._refusal(
                        f", but the images {missing} are missing where the log has no gap. "
                        "Restore them, or name each row's image in a column of the log."
                    )
        if len(rows) == footage.count:
            return rows
        if self._log is None and self._reading.trim and len(rows) == footage.count - 1:
            return rows
        return None

    def _paired_times(self, rows: Indices) -> tuple[Times, _Timeline | None]:
        clock = self._frame_clock or self._log
        if clock is None:
            return self._claimed_times_s()[: len(rows)], None
        frames = replace(clock, values=clock.values[: len(rows)] if self._frame_clock else clock.values[rows])
        check_decimals(frames, 0.1)
        timeline = _Timeline(frames.values[0], frames.camera_unit_s())
        frames_s, start_s = timeline.seconds(frames), timeline.zero * timeline.unit_s
        if self._footage.times_s is not None and 3 * usual_interval_s(frames_s) < start_s < frames_s[-1] / 2:
            notice = "each row was paired with its frame; if the log really began late, give --offset"
            self.notices[notice] = f"it starts at {start_s:.2f} s"
        return frames_s, timeline

    def _claimed_times_s(self) -> Times:
        footage, rate_hz = self._footage, self._reading.rate_hz
        if rate_hz:
            counts = np.arange(footage.count) if footage.counts is None else footage.counts
            return np.asarray((counts - counts[0]) / rate_hz)
        if footage.times_s is None:
            raise self._refusal(", and nothing gives each frame's time. Log one per frame, or give --rate.")
        return footage.times_s

    def _apart(self) -> tuple[Times, _Timeline]:
        """The frames' times and the timeline, where the rows have times and the frames only a rate."""
        log, reading = self._log, self._reading
        if log is None:
            extra = self._footage.count == self._row_count + 1
            remedy = "give --trim if the last frame has no command" if extra else "restore what is missing"
            raise self._refusal(f", with no time column to align them by. Name one with --time, or {remedy}.")
        frames_s = self._claimed_times_s()
        video_s = max(frames_s[-1] + usual_interval_s(frames_s), 1e-3)
        span = float(np.ptp(log.values))
        unit_s = log.unit_where(
            lambda unit_s: LENGTH_RATIOS[0] <= span * unit_s / video_s <= LENGTH_RATIOS[1],
            f"a span of {span:g} is not near the frames' {video_s:.1f} s in any unit",
        )
        rows_s = log.values * unit_s
        self._check_lengths(frames_s, rows_s)
        keeps_zero = reading.offset_s is None and self._starts_with(frames_s, rows_s)
        return frames_s, _Timeline(0 if keeps_zero else log.values[0], unit_s)

    def _check_lengths(self, frames_s: Times, rows_s: Times) -> None:
        frame_s, row_s = usual_interval_s(frames_s), usual_interval_s(rows_s)
        video_s, log_s = frames_s[-1] + frame_s, np.ptp(rows_s) + row_s
        reading, counts = self._reading, self._footage.counts
        frames = len(frames_s) if counts is None else int(np.ptp(counts)) + 1
        is_nearly_paired = abs(frames - len(rows_s)) <= max(2, DRIFT_SHARE * frames)
        drifts = is_nearly_paired and abs(row_s - frame_s) * frames > max(0.1, DRIFT_SHARE * video_s)
        allowed_s = max(MISMATCH_S, MISMATCH_SHARE * video_s) + abs(reading.offset_s or 0)
        if not reading.trim and (drifts or abs(log_s - video_s) > allowed_s):
            raise self._refusal(
                f"; the frames last {video_s:.2f} s and the log {log_s:.2f} s, so their alignment is "
                "ambiguous. Give the frames' true --rate, or --trim if both clocks are right and unbroken."
            )
        lacking = len(rows_s) - frames
        if abs(row_s - frame_s) > 0.1 * frame_s or lacking <= 0:
            return
        # The rows were written frame by frame, so frames are missing, and nothing says where.
        if counts is not None and 0 < counts[0] <= lacking + 1 and reading.offset_s is None:
            raise self._refusal(
                f", and the images start at number {counts[0]}, so the missing ones may be first or last. "
                "Restore them, or give --offset 0 if the first image belongs to the first row."
            )
        if counts is None:
            notice = "there are fewer frames than rows, and the missing ones were taken to be last"
            self.notices[notice] = str(lacking)

    def _starts_with(self, frames_s: Times, rows_s: Times) -> bool:
        """Whether the log's times count from the first frame. If not, its first row meets that frame."""
        step_s = max(usual_interval_s(frames_s), usual_interval_s(rows_s))
        video_s = frames_s[-1] + usual_interval_s(frames_s)
        start_s, overrun_s = rows_s[0], rows_s[-1] + usual_interval_s(rows_s) - video_s
        if abs(start_s) <= step_s or (start_s > 0 and rows_s[-1] <= video_s + usual_interval_s(rows_s)):
            return True
        if abs(start_s) > video_s / 2:
            notice = "the log is on another clock, so its first row was set at the first frame (see --offset)"
            self.notices[notice] = f"it ends {overrun_s - start_s:+.2f} s from the last frame"
            return False
        if abs(overrun_s - start_s) <= 2 * step_s:
            raise self._refusal(
                f"; the log starts at {start_s:.3g} s and is as long as the video. Give --offset "
                f"{start_s:.6g} if its times are the video's, or --offset 0 if both began together."
            )
        notice = "the log's times were taken to count from the first frame (see --offset)"
        self.notices[notice] = f"it starts at {start_s:.2f} s"
        return True
