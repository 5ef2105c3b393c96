"""`data export`: a dataset or trials as a LeRobot dataset."""

from collections.abc import Sequence
from pathlib import Path

import msgspec

from endorsi.data.converting import watch_all
from endorsi.data.framing import Framing
from endorsi.data.lerobot_export import write_lerobot
from endorsi.data.raw_episodes import Unalignable, resample
from endorsi.data.trials import common_robot, trial_episode, trials_named
from endorsi.errors import Refusal
from endorsi.evidence.candidates import list_candidates
from endorsi.evidence.datasets import Draft, load_dataset, read_all_episodes
from endorsi.evidence.episodes import Episode
from endorsi.evidence.files import new_folder, partial
from endorsi.evidence.protocols import blinded_protocols
from endorsi.evidence.recordings import seal_interrupted
from endorsi.evidence.workspace import Workspace


class Exported(msgspec.Struct, frozen=True):
    episodes: int
    frames: int
    left_out: list[str] = []  # trials with no unbroken run of frames and commands
    # Every such protocol is named and no trial is counted, since a count would give the schedule away.
    blinded: list[str] = []


def export_dataset(workspace: Workspace, name: str, destination: Path, version: str) -> Exported:
    _check_destination(destination)
    dataset = load_dataset(workspace, name)
    episodes = read_all_episodes(workspace, dataset, "export")
    stated, task = dataset.manifest.instruction, dataset.manifest.task or name
    listings = [
        _listing(episode, stated or episode.entry.details.get("instruction") or task)
        | {"split": episode.entry.split}
        for episode in episodes
    ]
    with new_folder(destination) as root:
        write_lerobot(root, version, episodes, listings, dataset.manifest.platform)
    return Exported(len(episodes), _frames(episodes))


def export_trials(workspace: Workspace, name: str, destination: Path, version: str) -> Exported:
    """Every trial of a candidate, failures too; or one trial, by its id."""
    _check_destination(destination)
    seal_interrupted(workspace)
    entries, raw, left_out = [], [], []
    for entry in trials_named(workspace, name):
        try:
            episode = trial_episode(workspace, entry)
            resample(episode)
        except Unalignable:
            left_out.append(entry.id)
        else:
            entries.append(entry)
            raw.append(episode)
    if not entries:
        raise Refusal(
            f"no trial of {name} recorded frames and commands together, so there is nothing to export."
        )
    platform, robot = common_robot(workspace, entries)
    instructions = {
        candidate.digest: candidate.manifest.instruction for candidate in list_candidates(workspace)
    }
    with new_folder(destination) as root, partial(root) as scratch:
        scratch.mkdir()
        draft = Draft(scratch, robot)
        watch_all(raw, Framing(), robot, draft)
        episodes = draft.episodes()
        listings = [
            _listing(stored, instructions.get(entry.arming.digest or "") or entry.arming.candidate)
            | {key: stored.entry.details[key] for key in ("candidate", "kind", "stop", "cause", "assisted")}
            | {
                "labelled_by": entry.label.by if entry.label else "",
                "setup_check": entry.arming.conditions.setup_check,
                "imported": bool(entry.arming.imported),
            }
            for stored, entry in zip(episodes, entries, strict=True)
        ]
        write_lerobot(root, version, episodes, listings, platform)
    return Exported(len(episodes), _frames(episodes), left_out, blinded_protocols(workspace))


def _check_destination(destination: Path) -> None:
    if destination.exists() and (not destination.is_dir() or any(destination.iterdir())):
        raise Refusal(f"{destination} exists and is not an empty folder. Choose another name.")


def _listing(episode: Episode, task: str) -> dict[str, object]:
    return {"tasks": [task], "outcome": episode.entry.outcome or "", "source": episode.entry.source}


def _frames(episodes: Sequence[Episode]) -> int:
    return sum(episode.entry.frames for episode in episodes)
