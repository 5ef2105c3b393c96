"""`trials list`, `show`, `label` and `lose`. `trials import` is in `data`, and `export` in `browse`."""

from typing import TYPE_CHECKING, Any

import click

from endorsi.cli.browse import export
from endorsi.cli.data import import_as_trials
from endorsi.cli.options import (
    KINDS,
    json_option,
    open_workspace,
    operator_option,
    show,
    table,
    workspace_option,
)
from endorsi.errors import Refusal

if TYPE_CHECKING:
    from endorsi.evidence.recordings import Recording
    from endorsi.evidence.trials import TrialEntry
    from endorsi.evidence.workspace import Workspace

# Keys of a summary that change what an outcome means, and how a table says so.
MARKS = {
    "setup_check": "set-up check",
    "assisted": "assisted",
    "corrected": "corrected",
    "imported": "imported",
    "lost": "lost",
}
kind_option = click.option("--kind", type=click.Choice(KINDS), help="Only trials of this kind.")


@click.group()
@workspace_option
def trials() -> None:
    """List, inspect and label trials."""


trials.add_command(import_as_trials)
trials.add_command(export)


def _find(workspace: "Workspace", trial_id: str) -> "TrialEntry":
    from endorsi.evidence.selection import select_trial

    return select_trial(workspace, trial_id, counting=True, blinded=True)


def _unsealed(workspace: "Workspace", entry: "TrialEntry") -> tuple[int, str]:
    from endorsi.evidence.recordings import open_recording

    try:
        recording = open_recording(workspace, entry.id)
        recording.check_unsealed()
        return len(recording.ticks), "not sealed"
    except (Refusal, OSError):
        return 0, "damaged"


def _summary(workspace: "Workspace", entry: "TrialEntry") -> dict[str, Any]:
    ticks, stop = (entry.seal.ticks, entry.stop) if entry.seal else _unsealed(workspace, entry)
    arming, conditions = entry.arming, entry.arming.conditions
    return {
        "id": entry.id,
        "candidate": arming.candidate,
        "outcome": entry.outcome,
        "cause": entry.cause or None,
        "ticks": ticks,
        "kind": arming.kind,
        "rig": arming.rig,
        "scene": conditions.scene,
        "settings": conditions.settings or None,
        "specimen": conditions.specimen,
        "protocol": conditions.protocol,
        "condition": conditions.condition,
        "labelled_by": entry.label.by if entry.label else None,
        "stop": stop,
        "digest": arming.digest,
        "setup_check": conditions.setup_check,
        "assisted": entry.assisted,
        "hands_s": entry.hands_s,
        "corrected": entry.corrected,
        "imported": arming.imported or None,
        "lost": entry.lost or None,
    }


def _marked_outcome(summary: dict[str, Any]) -> str:
    marks = ", ".join(words for key, words in MARKS.items() if summary[key])
    outcome = summary["outcome"] or "-"
    return f"{outcome} ({marks})" if marks else outcome


@trials.command("list")
@click.option("--candidate", help="Only this candidate's trials; `teleop` for those that a person drove.")
@click.option("--scene", help="Only this scene's trials.")
@click.option("--protocol", help="Only this protocol's trials.")
@click.option("--rig", help="Only this rig's trials.")
@kind_option
@workspace_option
@json_option
def list_(as_json: bool, **only: Any) -> None:
    """List every attempt, oldest first. A blinded one does not name its candidate."""
    from endorsi.evidence.selection import select_trials

    workspace = open_workspace()
    entries = select_trials(workspace, counting=True, blinded=True, setup_checks=True, **only)
    summaries = [_summary(workspace, entry) for entry in entries]
    columns = ["id", "candidate", "kind", "rig", "scene", "outcome", "cause", "labelled_by", "ticks", "stop"]
    rows = (
        [_marked_outcome(each) if key == "outcome" else each[key] for key in columns] for each in summaries
    )
    show(as_json, summaries, "" if as_json else table(columns, rows))


def _recorded(recording: "Recording") -> dict[str, Any]:
    import numpy as np

    from endorsi.evidence.tables import intervention_spans

    sensors = {}
    for sensor in recording.robot.sensors:
        values = recording.readings(sensor.name)["value"].astype(float).round(6)
        least, greatest = (end(values, axis=0).tolist() if len(values) else None for end in (np.min, np.max))
        sensors[sensor.name] = {
            "unit": sensor.unit,
            "readings": len(values),
            "least": least,
            "greatest": greatest,
        }
    return {
        "axes": recording.robot.names,
        "frames": len(recording.frame_times_s),
        "duration_s": recording.motion_s,
        "max_late_ms": round(float(recording.ticks["late_ms"].max(initial=0)), 3),
        "folder": recording.folder,
        "interventions": intervention_spans(recording.ticks),
        "sensors": sensors,
    }


def _details_text(details: dict[str, Any]) -> str:
    plain = details | {
        "axes": ", ".join(details.get("axes", ())),
        "interventions": ", ".join(f"{a:.2f} to {b:.2f} s" for a, b in details.get("interventions", ())),
    }
    apart = ("id", "labels", "sensors")
    facts = [(key, value) for key, value in plain.items() if key not in apart and value not in (None, "")]
    parts = [table(["trial", details["id"]], facts)]
    if details.get("sensors"):
        rows = ([name, *figures.values()] for name, figures in details["sensors"].items())
        parts.append(table(["sensor", "unit", "readings", "least", "greatest"], rows))
    if details["labels"]:
        columns = ["at", "who", "outcome", "cause", "click", "reason", "note"]
        parts.append(table(columns, ([given[key] or None for key in columns] for given in details["labels"])))
    return "\n\n".join(parts)


@trials.command("show")
@click.argument("trial_id", metavar="ID")
@workspace_option
@json_option
def show_(trial_id: str, as_json: bool) -> None:
    """Show one trial: every label it has had, its takeovers and sensors, and where its files are."""
    from msgspec.structs import asdict

    from endorsi.evidence.recordings import open_recording

    workspace = open_workspace()
    entry = _find(workspace, trial_id)
    details = _summary(workspace, entry) | {
        "armed_at": entry.armed_at,
        "operator": entry.operator,
        "note": entry.label.note if entry.label else "",
        "click": entry.label.click if entry.label else None,
        "labels": [{"at": given.at, "who": given.who, **asdict(given.label)} for given in entry.labels],
        **({} if entry.lost else _recorded(open_recording(workspace, trial_id))),
    }
    show(as_json, details, _details_text(details))


@trials.command()
@click.argument("trial_id", metavar="ID")
@click.argument("outcome", type=click.Choice(["S", "F", "E"], case_sensitive=False))
@operator_option
@click.option("--cause", help="Why it ended so: collision, force, scraping, wrong way, overshot, time, ...")
@click.option("--note", help="What happened.")
@click.option("--click", "point", type=(int, float, float), metavar="FRAME X Y", help="The opening; 0 to 1.")
@click.option("--no-click", is_flag=True, help="Remove the click.")
@click.option("--reason", default="", help="Why an earlier outcome was wrong. A correction needs one.")
@workspace_option
@json_option
def label(
    trial_id: str,
    outcome: Any,
    operator: str | None,
    cause: str | None,
    note: str | None,
    point: tuple[int, float, float] | None,
    no_click: bool,
    reason: str,
    as_json: bool,
) -> None:
    """Label an interrupted trial, correct an outcome, or add a cause, a note or a click on the opening."""
    from endorsi.evidence.recordings import seal_interrupted
    from endorsi.evidence.trials import Label, label_trial

    workspace = open_workspace()
    seal_interrupted(workspace)
    entry = _find(workspace, trial_id)
    if point and (no_click or entry.seal is None):
        raise Refusal("--click needs a trial that has ended and is whole, and cannot go with --no-click.")
    earlier = entry.label or Label(outcome=outcome)
    # A cause and a judge's word belong to the outcome that they were given with.
    standing = earlier if outcome == earlier.outcome else Label(outcome=outcome)
    new = Label(
        outcome=outcome,
        by=standing.by,
        cause=standing.cause if cause is None else cause,
        note=earlier.note if note is None else note,
        click=None if no_click else point or earlier.click,
        reason=reason,
    )
    label_trial(workspace, trial_id, new, operator, seen=entry.label_hash)
    show(as_json, _summary(workspace, _find(workspace, trial_id)), f"Trial {trial_id} is {outcome}.")


@trials.command()
@click.argument("trial_id", metavar="ID")
@click.option("--reason", required=True, help="What happened to its files, for the record.")
@operator_option
@workspace_option
@json_option
def lose(trial_id: str, reason: str, operator: str | None, as_json: bool) -> None:
    """Put a damaged trial on record as lost. It still counts, and nothing reads its files."""
    from endorsi.evidence.losses import lose_trial

    workspace = open_workspace()
    lose_trial(workspace, trial_id, reason, operator)
    text = (
        f"Trial {trial_id} is on record as lost. It still counts, and a bundle with a good copy repairs it."
    )
    show(as_json, _summary(workspace, _find(workspace, trial_id)), text)
