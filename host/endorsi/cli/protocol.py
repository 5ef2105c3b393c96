"""`protocol new`, `list`, `show`, `run`, `deviation` and `unblind`."""

import secrets
from typing import TYPE_CHECKING, Any

import click

from endorsi.cli.cart_options import port_option, rig_option, scene_option
from endorsi.cli.options import (
    json_option,
    open_workspace,
    operator_option,
    provider_option,
    show,
    table,
    workspace_option,
)
from endorsi.errors import Refusal

if TYPE_CHECKING:
    from endorsi.evidence.protocols import Progress
    from endorsi.evidence.workspace import Workspace


@click.group()
@workspace_option
def protocol() -> None:
    """Plan and run a schedule of trials over conditions and specimens."""


@protocol.command()
@click.argument("name")
@rig_option
@click.option(
    "--condition",
    "conditions",
    multiple=True,
    required=True,
    metavar="[LABEL=]CANDIDATE",
    help="Once for each; `teleop` is a person. The first is the reference.",
)
@click.option("--specimen", "specimens", multiple=True, help="Once for each, in the order of use.")
@click.option("--repeats", required=True, type=click.IntRange(1), help="Attempts per condition and specimen.")
@click.option(
    "--order", type=click.Choice(["interleaved", "block"]), default="interleaved", show_default=True
)
@click.option("--seed", type=click.IntRange(0, 2**63 - 1), help="Fixes the order.  [default: a random one]")
@click.option("--blind", is_flag=True, help="Hide from the operator which candidate runs.")
@click.option(
    "--stop-after",
    type=click.IntRange(1, 10_000),
    default=3,
    show_default=True,
    help="Emergency stops in a row that end a condition.",
)
@scene_option
@operator_option
@workspace_option
@json_option
def new(
    name: str,
    rig_name: str,
    conditions: tuple[str, ...],
    seed: int | None,
    operator: str | None,
    as_json: bool,
    **design: Any,
) -> None:
    """Fix a schedule, before its first attempt."""
    from endorsi.evidence.protocols import TrialProtocol, create_protocol, parse_condition
    from endorsi.robot.rigs import load_rig

    workspace = open_workspace()
    if load_rig(workspace, rig_name).is_twin and design["scene"]:
        from endorsi.twin.catalogue import find_scene

        find_scene(design["scene"], workspace)
    planned = TrialProtocol(
        rig=rig_name,
        conditions=tuple(parse_condition(workspace, text) for text in conditions),
        seed=secrets.randbelow(1 << 31) if seed is None else seed,
        **design,
    )
    create_protocol(workspace, name, planned, operator)
    show(as_json, *_describe(workspace, name))


@protocol.command("list")
@workspace_option
@json_option
def list_(as_json: bool) -> None:
    """List the protocols, and how far each has got."""
    from endorsi.evidence.protocols import protocol_names, read_progress

    workspace = open_workspace()
    columns = ["name", "rig", "done", "left", "blinded"]
    every = (read_progress(workspace, name) for name in protocol_names(workspace))
    rows = [(p.name, p.protocol.rig, len(p.attempts), len(p.remaining), p.blinded) for p in every]
    show(as_json, [dict(zip(columns, row, strict=True)) for row in rows], table(columns, rows))


@protocol.command("show")
@click.argument("name")
@workspace_option
@json_option
def show_(name: str, as_json: bool) -> None:
    """Show results so far, deviations and what is due. A blinded protocol keeps its secrets."""
    show(as_json, *_describe(open_workspace(), name))


@protocol.command()
@click.argument("name")
@click.option("--operator", help="Who arms and labels.  [default: who authorised]")
@port_option
@provider_option
@workspace_option
def run(name: str, operator: str | None, port: int, provider: Any) -> None:
    """Run the attempts that are left, in the console. After a restart, this resumes."""
    from endorsi.cli.cart import Staging, open_cart
    from endorsi.console.queues import Schedule
    from endorsi.console.server import run_console
    from endorsi.console.session import OperatorSession
    from endorsi.evidence.protocols import read_progress
    from endorsi.evidence.trials import Conditions
    from endorsi.robot.rigs import load_rig

    workspace = open_workspace()
    progress = read_progress(workspace, name)
    planned = progress.protocol
    # Once it has begun, a candidate that may not run holds up only its own attempts.
    if not progress.attempts and (commands := _authorisations_needed(workspace, name)):
        raise Refusal("\n  ".join([f"protocol {name} needs more authorised attempts. Run:", *commands]))
    staging = Staging(Conditions(scene=planned.scene))
    with open_cart(workspace, load_rig(workspace, planned.rig), staging) as cart:
        run_console(OperatorSession(cart, Schedule(cart, name), operator, provider), port)


@protocol.command()
@click.argument("name")
@click.argument("reason")
@click.option(
    "--action",
    type=click.Choice(["note", "postpone", "skip", "skip-specimen", "end-condition"]),
    default="note",
    show_default=True,
    help="What becomes of the attempt that is due.",
)
@click.option("--condition", help="Act on this condition's next attempt instead.")
@operator_option
@workspace_option
def deviation(name: str, reason: str, action: Any, condition: str | None, operator: str | None) -> None:
    """Record a departure from the protocol."""
    from endorsi.evidence.protocols import read_progress, record_deviation

    workspace = open_workspace()
    record_deviation(workspace, name, action, reason, operator, condition=condition)
    click.echo(_deviation_text(_deviations(read_progress(workspace, name))[-1]))


@protocol.command()
@click.argument("name")
@click.option("--reason", default="", help="Needed while attempts are left.")
@operator_option
@workspace_option
@json_option
def unblind(name: str, reason: str, operator: str | None, as_json: bool) -> None:
    """End the blinding, on the record, and show the results."""
    from endorsi.evidence import protocols

    workspace = open_workspace()
    protocols.unblind(workspace, name, reason, operator)
    show(as_json, *_describe(workspace, name))


def _authorisations_needed(workspace: "Workspace", name: str) -> list[str]:
    from endorsi.evidence.protocols import load_protocol, unauthorised_attempts

    rig = load_protocol(workspace, name).rig
    return [
        f"endorsi authorise {candidate} --rig {rig} --trials {count} --operator NAME"
        for candidate, count in unauthorised_attempts(workspace, name).items()
    ]


def _deviations(progress: "Progress") -> list[dict[str, Any]]:
    """Each with the attempt that it befell."""
    from msgspec.structs import asdict

    from endorsi.evidence.protocols import schedule

    slots = {
        slot.number: {
            "specimen": slot.specimen,
            "repeat": slot.repeat,
            "condition": None if progress.blinded else slot.condition.name,
        }
        for slot in schedule(progress.protocol)
    }
    return [asdict(each) | slots.get(each.slot, {}) for each in progress.deviations]


def _deviation_text(deviation: dict[str, Any]) -> str:
    keys = ("slot", "specimen", "repeat", "condition")
    place = ", ".join(f"{key} {deviation[key]}" for key in keys if deviation.get(key))
    return f"Deviation at {place or 'the end'} ({deviation['action']}): {deviation['reason']}"


def _obstacles(workspace: "Workspace", name: str) -> str:
    """What keeps the attempts that are left from running. A workstation, for one, lacks the rig file."""
    try:
        commands = _authorisations_needed(workspace, name)
    except Refusal as refusal:
        return f"It cannot run here: {refusal}"
    return "\n  ".join(["Before it can run:", *commands]) if commands else ""


def _describe(workspace: "Workspace", name: str) -> tuple[dict[str, Any], str]:
    from endorsi.analysis.proportions import format_p
    from endorsi.console.tally import by_condition, halt_warning
    from endorsi.evidence.protocols import read_progress

    progress = read_progress(workspace, name)
    planned, blinded = progress.protocol, progress.blinded
    tallies = by_condition(progress)
    deviations = _deviations(progress)
    due = [
        (s.number, s.specimen, s.repeat, None if blinded else s.condition.name) for s in progress.remaining
    ]
    due_columns = ["slot", "specimen", "repeat", "condition"]
    value = {
        "name": name,
        "rig": planned.rig,
        "order": planned.order,
        "seed": None if blinded else planned.seed,
        "blinded": blinded,
        "done": len(progress.attempts),
        "left": len(due),
        "conditions": tallies,
        "halted": None if blinded else progress.halted,
        "deviations": deviations,
        "schedule": [dict(zip(due_columns, row, strict=True)) for row in due],
    }
    parts = [
        f"Protocol {name} on {planned.rig}: {planned.order}, {value['done']} attempts made, {len(due)} left."
    ]
    if blinded:
        parts.append("Blinded, so its order and its results by condition are hidden.")
    if tallies:
        columns = ["condition", "S", "F", "E", "assisted", "unlabelled", "comparison", "anytime P"]
        rows = [
            (t.name, t.success, t.failure, t.emergency, t.assisted, t.unlabelled, t.verdict, format_p(t.p))
            for t in tallies
        ]
        parts.append(table(columns, rows))
    parts += [halt_warning(progress), "\n".join(map(_deviation_text, deviations))]
    if due and not blinded:
        parts.append("Due next (--json lists all):\n" + table(due_columns, due[:10]))
    if due:
        parts.append(_obstacles(workspace, name))
    return value, "\n\n".join(filter(None, parts))
