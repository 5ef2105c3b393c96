"""`trials list`, `show` and `label`."""

from typing import TYPE_CHECKING, Any

import click

from endorsi.cli.options import json_option, open_workspace, operator_option, show, table, workspace_option
from endorsi.errors import Refusal

if TYPE_CHECKING:
    from endorsi.evidence.trials import TrialEntry
    from endorsi.evidence.workspace import Workspace


@click.group()
@workspace_option
def trials() -> None:
    """List, inspect and label trials."""


def _unsealed(workspace: "Workspace", entry: "TrialEntry") -> tuple[int, str]:
    from endorsi.evidence.recordings import open_recording

    try:
        return len(open_recording(workspace, entry.id).ticks), "not sealed"
    except (Refusal, OSError):
        return 0, "damaged"


def _summary(workspace: "Workspace", entry: "TrialEntry") -> dict[str, Any]:
    ticks, stop = (entry.seal.ticks, entry.seal.stop) if entry.seal else _unsealed(workspace, entry)
    return {
        "id": entry.id,
        "candidate": entry.arming.candidate,
        "outcome": entry.outcome,
        "ticks": ticks,
        "kind": entry.arming.kind,
        "rig": entry.arming.rig,
        "labelled_by": entry.label.by if entry.label else None,
        "stop": stop,
        "digest": entry.arming.digest,
        "setup_check": entry.arming.conditions.setup_check,
    }


@trials.command("list")
@click.option("--candidate", help="Only this candidate's trials.")
@workspace_option
@json_option
def list_(candidate: str | None, as_json: bool) -> None:
    """List every attempt, oldest first."""
    from endorsi.evidence.candidates import find_digest
    from endorsi.evidence.trials import list_trials

    workspace = open_workspace()
    digest = find_digest(workspace, candidate) if candidate else None
    summaries = [_summary(workspace, entry) for entry in list_trials(workspace, digest)]
    columns = ["id", "candidate", "kind", "rig", "outcome", "labelled_by", "ticks", "stop"]
    show(as_json, summaries, "" if as_json else table(columns, ([s[c] for c in columns] for s in summaries)))


@trials.command("show")
@click.argument("trial_id", metavar="ID")
@workspace_option
@json_option
def show_(trial_id: str, as_json: bool) -> None:
    """Show one trial, and where its video and commands are."""
    from endorsi.evidence.recordings import open_recording
    from endorsi.evidence.trials import find_trial

    workspace = open_workspace()
    entry, recording = find_trial(workspace, trial_id), open_recording(workspace, trial_id)
    summary = _summary(workspace, entry) | {
        "armed_at": entry.armed_at,
        "operator": entry.operator,
        "note": entry.label.note if entry.label else "",
        "frames": len(recording.frame_times_s),
        "duration_s": float(recording.ticks["time_s"].max(initial=0)),
        "max_late_ms": round(float(recording.ticks["late_ms"].max(initial=0)), 3),
        "folder": recording.folder,
    }
    show(as_json, summary, table(["trial", entry.id], list(summary.items())[1:]))


@trials.command()
@click.argument("trial_id", metavar="ID")
@click.argument("outcome", type=click.Choice(["S", "F", "E"], case_sensitive=False))
@operator_option
@click.option("--note", help="What happened.")
@click.option("--click", "point", type=(int, float, float), metavar="FRAME X Y", help="The opening; 0 to 1.")
@click.option("--reason", default="", help="Why an earlier outcome was wrong. A correction needs one.")
@workspace_option
@json_option
def label(
    trial_id: str,
    outcome: Any,
    operator: str | None,
    note: str | None,
    point: tuple[int, float, float] | None,
    reason: str,
    as_json: bool,
) -> None:
    """Label an interrupted trial, correct an outcome, or add a note or a click on the opening."""
    from endorsi.evidence.recordings import seal_interrupted
    from endorsi.evidence.trials import Label, find_trial, label_trial

    workspace = open_workspace()
    earlier = find_trial(workspace, trial_id).label or Label(outcome=outcome)
    seal_interrupted(workspace)
    new = Label(
        outcome=outcome,
        by=earlier.by if outcome == earlier.outcome else "person",
        note=earlier.note if note is None else note,
        click=point or earlier.click,
        reason=reason,
    )
    label_trial(workspace, trial_id, new, operator)
    show(as_json, _summary(workspace, find_trial(workspace, trial_id)), f"Trial {trial_id} is {outcome}.")
