"""One trial for the player: its facts, its labels, its pictures, and what another candidate makes of them."""

from collections.abc import Iterator

import msgspec
from msgspec.structs import asdict

from endorsi.analysis.motion import sealed_recording
from endorsi.analysis.videos import jpegs_at
from endorsi.browse.catalogue import Catalogue, Row
from endorsi.browse.timeline import Timeline, read_timeline, rounded
from endorsi.errors import Refusal
from endorsi.evidence.candidates import load_candidate
from endorsi.evidence.recordings import FRAMES, TICKS, VIDEO, Recording, is_running, open_recording
from endorsi.evidence.trials import Label, TrialEntry
from endorsi.evidence.workspace import Workspace
from endorsi.robot.robot import Role

THUMBNAIL_PX = 128


class TrialView(msgspec.Struct, frozen=True, kw_only=True):
    row: Row
    operator: str
    stop: str | None  # why motion ended
    by_hand: bool
    blinded: bool
    label: Label | None
    label_hash: str
    history: list[dict[str, object]]  # every label, oldest first
    timeline: Timeline | None
    trouble: str  # why there is no time line


def checked_recording(workspace: Workspace, trial: TrialEntry, *files: str) -> Recording:
    """A trial's recording, with these files or else all checked. An interrupted one is as it was left."""
    if trial.lost:
        raise Refusal(f"the recording of trial {trial.id} is on record as lost: {trial.lost}")
    if trial.seal is None:
        check_ended(workspace, trial)
        interrupted = open_recording(workspace, trial.id)
        interrupted.check_unsealed()
        return interrupted
    if recording := sealed_recording(workspace, trial, *(files or trial.seal.files)):
        return recording
    raise Refusal(f"the folder of trial {trial.id} is not in this workspace. Import a bundle that holds it.")


def filmed_recording(workspace: Workspace, trial: TrialEntry, *files: str) -> Recording:
    recording = checked_recording(workspace, trial, *files)
    if not len(recording.frame_times_s):
        raise Refusal(f"trial {trial.id} ended before its first frame. Choose another.")
    return recording


def check_ended(workspace: Workspace, trial: TrialEntry) -> None:
    if trial.seal is None and is_running(workspace.trials / trial.id):
        raise Refusal(f"trial {trial.id} is still running. Come back when it has ended.")


def view_trial(catalogue: Catalogue, trial: TrialEntry) -> TrialView:
    blinded = catalogue.is_blinded(trial)
    try:
        recording = checked_recording(catalogue.record.workspace, trial)
        timeline, trouble = read_timeline(recording, trial.by_hand, blinded), ""
    except Refusal as refusal:  # its labels can still be read and corrected
        timeline, trouble = None, str(refusal)
    history = [
        {"at": given.at, "who": given.who, "kind": given.kind, **asdict(given.label)}
        for given in trial.labels
    ]
    return TrialView(
        row=catalogue.rows[trial.id],
        operator=trial.operator,
        stop=trial.stop,
        by_hand=trial.by_hand,
        blinded=blinded,
        label=trial.label,
        label_hash=trial.label_hash,
        history=history,
        timeline=timeline,
        trouble=trouble,
    )


def thumbnail(workspace: Workspace, trial: TrialEntry) -> bytes:
    """The last frame before the stop, which shows where the scope got to."""
    recording = filmed_recording(workspace, trial, VIDEO, FRAMES, TICKS)
    number = int(recording.frame_times_s.searchsorted(recording.motion_s, "right")) - 1
    return jpegs_at(recording.video, [max(number, 0)], THUMBNAIL_PX)[0]


def replayed(workspace: Workspace, trial: TrialEntry, reference: str) -> Iterator[dict[Role, float]]:
    """A candidate's speeds for each frame of the trial. The frames do not answer to them."""
    # Only now, so that the rest of the page needs no ONNX Runtime.
    from endorsi.runtime.planner import Planner
    from endorsi.training.footage import of_trial
    from endorsi.training.open_loop import commands, spoken_robot

    candidate = load_candidate(workspace, reference)
    footage = of_trial(filmed_recording(workspace, trial))
    robot = spoken_robot(candidate.manifest, footage)
    for _, command in commands(Planner.load(candidate), candidate.manifest, footage):
        yield dict(zip(robot.roles, rounded(command * robot.rates), strict=True))
