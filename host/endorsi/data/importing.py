"""`data import`: recordings or trials as a dataset."""

from dataclasses import dataclass, replace
from pathlib import Path

from endorsi.data.audit import contact_sheet, picture_findings
from endorsi.data.converting import watch_all
from endorsi.data.directions import check_directions, compare_axes
from endorsi.data.framing import Framing
from endorsi.data.notices import some
from endorsi.data.sources import Recordings, Source, read_source, turned
from endorsi.data.trials import Selection, common_robot, demonstration_episode, demonstrations
from endorsi.errors import Refusal
from endorsi.evidence.datasets import Dataset, Description, check_new_name, load_dataset, new_dataset
from endorsi.evidence.recordings import seal_interrupted
from endorsi.evidence.workspace import Workspace


@dataclass(frozen=True)
class Request:
    name: str
    task: str | None = None  # else the name
    instruction: str | None = None  # else what the source says
    seed: int = 0  # of the split


@dataclass(frozen=True)
class Imported:
    dataset: Dataset
    notices: list[str]  # what was assumed or left out
    findings: list[str]  # about the pictures
    contact_sheet: Path


def import_path(workspace: Workspace, source: Source, request: Request, failures: bool = False) -> Imported:
    """A dataset from recordings. Episodes that are marked as failures are left out, unless `failures`."""
    check_new_name(workspace, request.name)
    recordings = read_source(workspace, source)
    failed = [episode.name for episode in recordings.episodes if episode.outcome in ("F", "E")]
    if failed and not failures:
        kept = [episode for episode in recordings.episodes if episode.outcome not in ("F", "E")]
        if not kept:
            raise Refusal(
                f"every episode of {source.path} is marked as a failure. Learn from them with "
                "`endorsi trials import`, or give --failures to have them imitated."
            )
        notice = f"episodes that are marked as failures were left out (--failures keeps them): {some(failed)}"
        recordings = replace(recordings, episodes=kept, notices=[*recordings.notices, notice])
    must_agree = source.framing.is_turned and source.turn_actions is None
    return _store(workspace, request, recordings, must_agree)


def import_trials(
    workspace: Workspace, selection: Selection, request: Request, framing: Framing, turn_actions: bool | None
) -> Imported:
    check_new_name(workspace, request.name)
    seal_interrupted(workspace)
    entries, notices = demonstrations(workspace, selection)
    kinds = sorted({entry.arming.kind for entry in entries})
    if len(kinds) > 1:
        raise Refusal(f"{' and '.join(kinds)} trials are never pooled. Choose some with --scene or --trial.")
    own_platform, robot = common_robot(workspace, entries)
    if selection.platform not in (None, own_platform):
        raise Refusal(f"the trials ran on {own_platform}. Leave out --platform.")
    episodes = [demonstration_episode(workspace, entry) for entry in entries]
    recordings = Recordings(episodes, f"{kinds[0]} trials", own_platform, robot, framing, notices)
    # A trial's commands belong to its own picture, so they turn with it.
    if turn_actions is not False:
        recordings = turned(recordings)
    return _store(workspace, request, recordings, must_agree=False)


def _store(workspace: Workspace, request: Request, recordings: Recordings, must_agree: bool) -> Imported:
    episodes, framing, robot = recordings.episodes, recordings.framing, recordings.robot
    instructions = {episode.details.get("instruction", "") for episode in episodes}
    description = Description(
        name=request.name,
        task=request.task or request.name,
        platform=recordings.platform,
        robot=robot,
        instruction=request.instruction or (instructions.pop() if len(instructions) == 1 else ""),
        source=recordings.kind,
        split_seed=request.seed,
        details={
            "crop": framing.found.crop if framing.found else framing.crop,
            "rotation": framing.rotation,
            "mirror": framing.mirror,
            "notices": recordings.notices,
        },
    )
    with new_dataset(workspace, description) as draft:
        sights = watch_all(episodes, framing, robot, draft)
        responses = compare_axes(sights, robot)
        if must_agree:
            check_directions(responses)
    dataset = load_dataset(workspace, request.name)
    findings = picture_findings([episode.name for episode in episodes], sights, responses)
    sheet = contact_sheet(dataset, dataset.manifest.episodes, sights)
    return Imported(dataset, recordings.notices, findings, sheet)
