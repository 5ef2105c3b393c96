"""What to know about a dataset before training on it."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from endorsi.data.directions import Response, compare_axes
from endorsi.data.looks import Looks, Sight, Watch, attention, write_contact_sheet
from endorsi.data.notices import Notices, gather, some
from endorsi.data.raw_episodes import Correspondence, gaps_s
from endorsi.evidence.datasets import CACHE, Dataset
from endorsi.evidence.episodes import SPLITS, Episode, EpisodeEntry
from endorsi.evidence.files import digest_bytes
from endorsi.evidence.video import RATE_HZ, whole_frames
from endorsi.robot.robot import Robot
from endorsi.threads import Job, run_jobs

# Commands below this share of an axis's scale move nothing that a camera would see.
STILL_SHARE = 0.02
IDLE_S = 0.5
SLOW_HZ = 0.9 * RATE_HZ
CONTACT_SHEET = "contact-sheet.jpg"


class EpisodeAudit(msgspec.Struct, frozen=True):
    index: int
    source: str
    split: str
    frames: int
    video_frames: int
    source_rate_hz: float
    repeated_frames: int  # steps that show the frame of the step before
    gaps: int
    longest_gap_s: float
    idle_lead_in_s: float
    correspondence: Correspondence | None  # None if it was recorded step by step

    @property
    def findings(self) -> Notices:
        found = {}
        if self.video_frames != self.frames:
            found["frames and steps differ in number"] = f"{self.video_frames} and {self.frames}"
        if self.correspondence:
            found |= self.correspondence.findings
        if self.gaps:
            found["gaps between frames"] = f"up to {self.longest_gap_s:.2f} s"
        if self.source_rate_hz < SLOW_HZ:
            found[f"recorded slower than {RATE_HZ} Hz, so frames are repeated"] = (
                f"{self.source_rate_hz:.1f} Hz"
            )
        if self.idle_lead_in_s >= IDLE_S:
            found["idle lead-ins, from which a policy can learn to stand still"] = (
                f"{self.idle_lead_in_s:.2f} s"
            )
        return found


class Audit(msgspec.Struct, frozen=True, kw_only=True):
    name: str
    digest: str
    task: str
    platform: str
    episodes: int
    frames: int
    splits: dict[str, int]  # episodes in each
    source_rate_hz: float  # the median episode's
    axes: tuple[str, ...]
    sensors: list[str]
    action_min: list[float]
    action_max: list[float]
    scales: tuple[float, ...]
    constant_axes: list[str]
    duplicates: list[list[int]]  # groups of episodes with the same video, or the same varying commands
    responses: list[Response]  # of the picture, to each axis
    notices: list[str]  # what the import assumed or left out
    findings: list[str]
    contact_sheet: Path
    per_episode: list[EpisodeAudit]

    def describe(self) -> str:
        splits = ", ".join(f"{count} {name}" for name, count in self.splits.items())
        axes = zip(self.responses, self.action_min, self.action_max, self.scales, strict=True)
        lines = [
            f"{self.name}: task {self.task} on {self.platform}, digest {self.digest[:12]}",
            f"episodes: {self.episodes} ({splits}), frames: {self.frames} at {RATE_HZ} Hz, "
            f"recorded at {self.source_rate_hz:.1f} Hz",
            *(
                f"{own.axis}: {low:.4g} to {high:.4g}, scale {scale:.4g}; {own.summary}"
                for own, low, high, scale in axes
            ),
            *([f"sensors: {', '.join(self.sensors)}"] if self.sensors else []),
            f"contact sheet: {self.contact_sheet}",
            *(f"Notice: {text}." for text in self.notices),
        ]
        lines += [f"Warning: {text}." for text in self.findings] or ["Nothing to report."]
        return "\n".join(lines)


def audit(dataset: Dataset, episodes: Sequence[Episode]) -> Audit:
    """The audit of a dataset. `episodes` are all of its own, whose reading the caller has put on record."""
    robot = dataset.manifest.robot
    tables = [episode.steps() for episode in episodes]
    actions = np.concatenate([table["action"] for table in tables])
    still = STILL_SHARE * np.array(dataset.manifest.scales)
    per_episode = [_audit_episode(e, table, still) for e, table in zip(episodes, tables, strict=True)]
    sights = _watch(episodes, tables)
    responses = compare_axes(sights, robot)
    low, high = np.percentile(actions, [1, 99], axis=0)
    result = Audit(
        name=dataset.name,
        digest=dataset.digest,
        task=dataset.manifest.task,
        platform=dataset.manifest.platform,
        episodes=len(episodes),
        frames=len(actions),
        splits={name: sum(e.split == name for e in per_episode) for name in SPLITS},
        source_rate_hz=float(np.median([episode.source_rate_hz for episode in per_episode])),
        axes=robot.names,
        sensors=[sensor.name for sensor in robot.sensors],
        action_min=_decimal(actions.min(axis=0)),
        action_max=_decimal(actions.max(axis=0)),
        scales=dataset.manifest.scales,
        constant_axes=[axis for axis, flat in zip(robot.names, high - low <= still, strict=True) if flat],
        duplicates=_duplicates(episodes, tables),
        responses=responses,
        notices=dataset.manifest.details.get("notices", []),
        findings=picture_findings([_label(episode) for episode in per_episode], sights, responses),
        contact_sheet=contact_sheet(dataset, [episode.entry for episode in episodes], sights),
        per_episode=per_episode,
    )
    result.findings.extend(gather([(_label(episode), episode.findings) for episode in per_episode]))
    result.findings.extend(limit_findings(actions, robot, result.platform))
    result.findings.extend(_dataset_findings(result))
    return result


def picture_findings(
    names: Sequence[str], sights: Sequence[Sight], responses: Sequence[Response]
) -> list[str]:
    looks = gather([(name, sight.looks.findings) for name, sight in zip(names, sights, strict=True)])
    return [*looks, *(response.finding for response in responses if response.finding)]


def limit_findings(actions: NDArray[np.floating[Any]], robot: Robot, platform: str) -> Iterator[str]:
    for axis, largest in zip(robot.axes, np.abs(actions).max(axis=0), strict=True):
        # A command that the limiter held at the limit is that limit in single precision.
        if np.float32(largest) > np.float32(axis.max_command):
            limit = f"the default limit of {axis.max_command:g} on {platform}"
            yield f"{axis.name} reaches {largest:.4g}, past {limit}"


def contact_sheet(dataset: Dataset, entries: Sequence[EpisodeEntry], sights: Sequence[Sight]) -> Path:
    """Write the contact sheet. It shows no test episode, since looking at it is not recorded."""
    path = dataset.folder / CACHE / CONTACT_SHEET
    pairs = zip(entries, sights, strict=True)
    write_contact_sheet(path, [(_label(entry), sight) for entry, sight in pairs if entry.split != "test"])
    return path


def _label(episode: EpisodeEntry | EpisodeAudit) -> str:
    return episode.source or f"episode {episode.index}"


def _watch(episodes: Sequence[Episode], tables: Sequence[NDArray[np.void]]) -> list[Sight]:
    """Each episode's sight. One that its import saw whole is decoded again only to be followed closely."""
    sights: dict[int, Sight] = {}

    def job(index: int, followed_frames: int) -> Job:
        episode, steps = episodes[index], tables[index]
        known = msgspec.convert(episode.entry.details.get("looks"), Looks | None)
        watch = Watch(steps["action"], episode.robot, followed_frames)
        is_new = np.diff(steps["time_s"], prepend=-np.inf) != 0
        if followed_frames or not known:
            for step, frame in zip(range(len(steps)), episode.frames(), strict=False):
                if is_new[step]:
                    watch.see(step, frame)
                    yield
        sights[index] = watch.sight(known)

    run_jobs([job(*plan) for plan in enumerate(attention(len(episodes)))], "Looking", "episode")
    return [sights[index] for index in range(len(episodes))]


def _decimal(values: NDArray[np.float32]) -> list[float]:
    """0.1 as it was logged, rather than as single precision holds it."""
    return [float(str(value)) for value in values]


def _audit_episode(episode: Episode, steps: NDArray[np.void], still: NDArray[np.float64]) -> EpisodeAudit:
    episode.check()
    entry = episode.entry
    captured_s = np.unique(steps["time_s"])
    gaps = gaps_s(captured_s)
    moving = np.flatnonzero((np.abs(steps["action"]) > still).any(axis=1))
    return EpisodeAudit(
        index=entry.index,
        source=entry.source,
        split=entry.split,
        frames=len(steps),
        video_frames=whole_frames(episode.video)[0],
        source_rate_hz=entry.source_rate_hz,
        repeated_frames=len(steps) - len(captured_s),
        gaps=len(gaps),
        longest_gap_s=round(float(gaps.max(initial=0)), 6),
        idle_lead_in_s=int(moving.min(initial=len(steps))) / RATE_HZ,
        correspondence=msgspec.convert(entry.details.get("correspondence"), Correspondence | None),
    )


def _duplicates(episodes: Sequence[Episode], tables: Sequence[NDArray[np.void]]) -> list[list[int]]:
    groups = defaultdict(list)
    for episode, table in zip(episodes, tables, strict=True):
        groups[episode.entry.files["video.mp4"]].append(episode.entry.index)
        # Unlike its video, an episode's commands survive being copied and encoded again.
        if np.ptp(table["action"], axis=0).any():
            groups[digest_bytes(table["action"].tobytes())].append(episode.entry.index)
    return [list(group) for group in sorted({tuple(group) for group in groups.values() if len(group) > 1})]


def _dataset_findings(result: Audit) -> Iterator[str]:
    if result.constant_axes:
        yield f"constant or nearly constant axes: {', '.join(result.constant_axes)}"
    by_index = {episode.index: episode for episode in result.per_episode}
    for group in result.duplicates:
        copies = [f"{_label(by_index[index])} ({by_index[index].split})" for index in group]
        yield f"duplicate episodes: {some(copies)}"
    if empty := [name for name, count in result.splits.items() if not count]:
        yield f"no episode for {' or '.join(empty)}"
