"""What hindsight tells a person of what it learned: a note and a picture of each trial, and a summary."""

from collections import Counter
from collections.abc import Sequence

from torch import Tensor

from endorsi.evidence.lessons import Use
from endorsi.research.evolution.hindsight.pictures import encode, sheet, shown_frames
from endorsi.research.evolution.hindsight.routes import Learned
from endorsi.research.evolution.hindsight.ways import Way
from endorsi.research.evolution.trial import Trial


def sort_of(trial: Trial) -> str:
    if trial.by_hand:
        return "drive"
    if trial.assisted:
        return "rescued trial"
    return "successful trial" if trial.outcome == "S" else "failed trial"


def use_of(way: Way, labelled_frames: int, learned: Learned) -> Use:
    trial = way.journey.trial
    strayed = any(other is way for other in learned.elsewhere)
    note = f"the way on in {labelled_frames} of {len(way.journey)} frames"
    if way.put_right:
        note += " before its wrong turn"
    if any(laid.way is way for laid in learned.along):
        note += ", and the route"
    if strayed:
        note += "; it took another route"
    if trial.label and trial.label.click and not way.journey.click:
        note += "; its click is unused, since that frame is not on the way in"
    return Use(trial.id, "hindsight", note, warning=strayed and not way.put_right)


def picture_of(way: Way, hints: Tensor) -> bytes:
    journey, shown = way.journey, shown_frames(len(way.journey))
    frames = [journey.pictures[step].numpy() for step in shown]
    is_open = (way.seen.open[shown] > 0).tolist()
    captions = [f"{journey.times_s[step]:.0f} s, {journey.inserted_mm[step]:.0f} mm" for step in shown]
    return encode(sheet(frames, way.aims[shown], hints[shown], is_open, captions), ".jpg")


def describe_trials(ways: Sequence[Way]) -> str:
    sorts = Counter(sort_of(way.journey.trial) for way in ways)
    return ", ".join(f"{count} {sort}{'s' * (count > 1)}" for sort, count in sorts.items())


def describe_route(learned: Learned, ways: Sequence[Way]) -> str:
    if not learned.along:
        hinted = any(way.journey.guided for way in ways)
        return "none, " + ("since a person's hints chose the way" if hinted else "since no trial arrived")
    spine = learned.along[0].way
    if spine.put_right:
        turn_mm = spine.journey.inserted_mm[-1]
        return f"that of trial {spine.trial_id}, but for the other opening {turn_mm:.0f} mm in"
    stop = "no stop" if learned.stop_mm is None else f"a stop {learned.stop_mm:.0f} mm in"
    return f"that of trial {spine.trial_id}, with {stop}"
