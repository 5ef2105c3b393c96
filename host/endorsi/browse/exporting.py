"""A trial as one file for other programs."""

from pathlib import Path

from endorsi.browse.catalogue import row_of
from endorsi.browse.viewing import filmed_recording
from endorsi.errors import Refusal
from endorsi.evidence.selection import select_trial
from endorsi.evidence.workspace import Workspace


def export_trial(workspace: Workspace, trial_id: str, path: Path) -> None:
    """Save a trial as MP4 or MCAP, by the suffix. Both hold the commands, so a blinded trial is refused."""
    match path.suffix.lower():
        case ".mp4":
            from endorsi.browse.film import write_film as write
        case ".mcap":
            from endorsi.browse.mcap_file import write_mcap as write
        case _:
            raise Refusal(f"a trial is saved as MP4 or MCAP. End the name {path.name} with .mp4 or .mcap.")
    trial = select_trial(workspace, trial_id, counting=True)
    write(filmed_recording(workspace, trial), trial, row_of(trial, trial.arming.candidate), path)
