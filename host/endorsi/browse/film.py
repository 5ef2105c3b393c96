"""A trial as an MP4 for a talk: the picture with its commands drawn on, beside its time line."""

from pathlib import Path

import cv2
import numpy as np

from endorsi.browse.catalogue import Row
from endorsi.browse.timeline import Lane, Timeline, read_timeline
from endorsi.evidence.recordings import Recording
from endorsi.evidence.trials import TrialEntry
from endorsi.evidence.video import Image
from endorsi.training.overlay import drawn, timed_video

WIDTH_PX, HEIGHT_PX = 1280, 720
LEFT_PX, RIGHT_PX, TOP_PX, BOTTOM_PX = HEIGHT_PX + 24, WIDTH_PX - 24, 168, HEIGHT_PX - 44
MOST_LANES = 8
HINT_REACH = 0.42  # of the picture's side
# The page's colours.
GROUND, PANEL, TEXT, QUIET = (14, 19, 23), (23, 31, 38), (233, 239, 243), (154, 171, 184)
BLUE, VIOLET, TAKEOVER, AMBER = (108, 184, 245), (201, 162, 247), (59, 52, 82), (240, 182, 84)
KEY = (
    ("executed", BLUE, 0),
    ("proposed", QUIET, 110),
    ("a person drives", VIOLET, 220),
    ("hint", AMBER, 390),
)

Colour = tuple[int, int, int]


def _write(canvas: Image, text: str, x: int, y: int, size: float, colour: Colour = TEXT) -> None:
    """Draw text, shrunk if it would pass the right margin."""
    (width_px, _), _ = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, size, 1)
    size *= min(1, (RIGHT_PX - x) / max(width_px, 1))
    cv2.putText(canvas, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, size, colour, 1, cv2.LINE_AA)


def _column(time_s: float, timeline: Timeline) -> int:
    return round(LEFT_PX + (RIGHT_PX - LEFT_PX) * min(max(time_s / timeline.end_s, 0), 1))


def _draw_lane(canvas: Image, lane: Lane, timeline: Timeline, top: int, bottom: int) -> None:
    values = np.concatenate([[0], *(line.values for line in lane.lines)])
    low, high = values.min(), values.max()
    _write(canvas, f"{lane.title}: {low:.3g} to {high:.3g} {lane.unit}", LEFT_PX, top + 16, 0.5, QUIET)
    top += 22
    canvas[top:bottom, LEFT_PX:RIGHT_PX] = PANEL
    for start_s, end_s in timeline.takeovers:
        canvas[top:bottom, _column(start_s, timeline) : _column(end_s, timeline)] = TAKEOVER
    for line in reversed(lane.lines):
        columns = [_column(time_s, timeline) for time_s in line.times_s]
        rows = bottom - 3 - (bottom - top - 6) * (np.array(line.values) - low) / (high - low or 1)
        colour, weight = (QUIET, 1) if line.kind == "proposed" else (BLUE, 2)
        points = np.column_stack([columns, rows]).round().astype(np.int32)
        cv2.polylines(canvas, [points], False, colour, weight, cv2.LINE_AA)


def _background(row: Row, timeline: Timeline) -> Image:
    canvas = np.full((HEIGHT_PX, WIDTH_PX, 3), GROUND, np.uint8)
    place = [f"{row.kind} trial", row.scene, row.specimen and f"specimen {row.specimen}"]
    _write(canvas, f"{row.candidate}: {', '.join(filter(None, [row.outcome, row.cause]))}", LEFT_PX, 52, 1.0)
    _write(canvas, ", ".join(filter(None, place)), LEFT_PX, 84, 0.6, QUIET)
    _write(canvas, row.id, LEFT_PX, 108, 0.5, QUIET)
    lanes = timeline.lanes[:MOST_LANES]
    edges = np.linspace(TOP_PX, BOTTOM_PX, len(lanes) + 1).astype(int).tolist()
    for lane, top, bottom in zip(lanes, edges, edges[1:], strict=False):
        _draw_lane(canvas, lane, timeline, top, bottom)
    for words, colour, indent_px in KEY:
        _write(canvas, words, LEFT_PX + indent_px, HEIGHT_PX - 16, 0.5, colour)
    return canvas


def _mark_the_moment(canvas: Image, time_s: float, timeline: Timeline) -> None:
    canvas[TOP_PX:BOTTOM_PX, _column(time_s, timeline)] = TEXT
    _write(canvas, f"{max(time_s, 0):.1f} s", LEFT_PX, 150, 0.8)
    if any(start_s <= time_s < end_s for start_s, end_s in timeline.takeovers):
        _write(canvas, "A person drives", LEFT_PX + 150, 150, 0.8, VIOLET)
        cv2.rectangle(canvas, (4, 4), (HEIGHT_PX - 5, HEIGHT_PX - 5), VIOLET, 8)
    elif time_s > timeline.stop_s:
        _write(canvas, "Stopped", LEFT_PX + 150, 150, 0.8, QUIET)
    for hint in timeline.hints:
        if hint.start_s <= time_s < hint.end_s:
            way = -np.array([hint.left, hint.up]) / np.hypot(hint.left, hint.up) * HEIGHT_PX * HINT_REACH
            tail, tip = ((HEIGHT_PX / 2 + share * way).round().astype(int).tolist() for share in (0.8, 1))
            cv2.arrowedLine(canvas, tail, tip, AMBER, 6, cv2.LINE_AA, tipLength=0.4)


def write_film(recording: Recording, trial: TrialEntry, row: Row, path: Path) -> None:
    timeline = read_timeline(recording, trial.by_hand)
    ticks, times_s = recording.ticks, recording.frame_times_s
    background = _background(row, timeline)
    # The motors are at rest until the first tick.
    executed = np.vstack([np.zeros(len(recording.robot.axes)), ticks["limited"]])
    commands = executed[ticks["time_s"].searchsorted(times_s, "right")]
    with timed_video(path, WIDTH_PX, HEIGHT_PX) as add_frame:
        for pixels, time_s, command in zip(recording.frames(), times_s, commands, strict=True):
            canvas = background.copy()
            picture = np.asarray(cv2.resize(pixels, (HEIGHT_PX, HEIGHT_PX)), np.uint8)
            canvas[:, :HEIGHT_PX] = drawn(picture, command, recording.robot)
            _mark_the_moment(canvas, time_s, timeline)
            add_frame(canvas, time_s - times_s[0])
