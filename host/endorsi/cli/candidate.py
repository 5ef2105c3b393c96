"""`candidate list`, `show` and `revise`."""

import re
from typing import TYPE_CHECKING, Any

import click

from endorsi.cli.options import json_option, numbers, open_workspace, show, table, workspace_option

if TYPE_CHECKING:
    from endorsi.evidence.candidates import Candidate

PER_AXIS_OPTIONS = ("--scale", "--gains", "--biases")
NUMBER = re.compile(r"[-+]?([\d.]+(e[-+]?\d+)?|nan|inf)", re.IGNORECASE)


def describe(candidate: "Candidate") -> str:
    manifest = candidate.manifest
    profile, limits = manifest.profile, manifest.limits
    decoding = f"ensemble, k = {manifest.ensemble_k:g}" if manifest.decoding == "ensemble" else "newest plan"
    roll = f", roll {limits.max_roll:g}" if "roll" in manifest.roles else ""
    return (
        f"Candidate    {candidate.name}\n"
        f"Digest       {candidate.digest}\n"
        f"Recipe       {manifest.recipe}{f', from {manifest.parent[:12]}' if manifest.parent else ''}\n"
        f"Axes         {', '.join(manifest.roles)}\n"
        f"Instruction  {manifest.instruction!r}\n"
        f"Decoding     {decoding}\n"
        f"Profile      scale {_axes(profile.scale)}; gains {_axes(profile.gains)}; "
        f"biases {_axes(profile.biases)}; smoothing {profile.smoothing_s:g} s\n"
        f"Limits       insertion {limits.max_insertion:g}, bending {limits.max_bending:g}{roll} motor units"
    )


def _axes(values: tuple[float, ...]) -> str:
    return ", ".join(f"{value:.3g}" for value in values)


@click.command("list")
@workspace_option
@json_option
def list_(as_json: bool) -> None:
    """List the frozen candidates, oldest first."""
    from endorsi.evidence.candidates import Freeze

    frozen = {event.subject: event.read(Freeze) for event in open_workspace().ledger.events("freeze")}
    names = {digest: entry.name for digest, entry in frozen.items()}
    value = [
        {"name": entry.name, "digest": digest, "recipe": entry.recipe, "parent": entry.parent}
        for digest, entry in frozen.items()
    ]
    rows = [[e.name, digest[:12], e.recipe, names.get(e.parent or "")] for digest, e in frozen.items()]
    show(as_json, value, table(["name", "digest", "recipe", "parent"], rows))


@click.command("show")
@click.argument("name")
@workspace_option
@json_option
def show_(name: str, as_json: bool) -> None:
    """Show a candidate's manifest and its pre-flight result."""
    from msgspec.structs import asdict

    from endorsi.evidence.authorisations import describe_preflight, latest_preflight
    from endorsi.evidence.candidates import load_candidate

    workspace = open_workspace()
    candidate = load_candidate(workspace, name)
    preflight = latest_preflight(workspace, candidate)
    value = {"digest": candidate.digest, **asdict(candidate.manifest), "preflight": preflight}
    show(as_json, value, f"{describe(candidate)}\nPre-flight   {describe_preflight(preflight)}")


class PerAxisCommand(click.Command):
    """Lets an option take one number for each axis, however many the robot has."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        words: list[str] = []
        for word in args:
            if len(words) > 1 and words[-2] in PER_AXIS_OPTIONS and NUMBER.fullmatch(word):
                words[-1] += f",{word}"
            else:
                words += word.split("=", 1) if word.startswith(PER_AXIS_OPTIONS) else [word]
        return super().parse_args(ctx, words)


@click.command(cls=PerAxisCommand)
@click.argument("parent")
@click.option("--name", required=True, help="The new candidate's name.")
@click.option("--instruction", help="What a language-conditioned policy is told.")
@click.option(
    "--profile",
    type=click.Choice(["original", "revised", "neutral", "high-gain"]),
    help="The first two are the paper's.",
)
@click.option("--scale", type=numbers, metavar="EACH AXIS", help="Factors on the whole command.")
@click.option("--gains", type=numbers, metavar="EACH AXIS", help="Factors on the decoded command.")
@click.option("--biases", type=numbers, metavar="EACH AXIS", help="In normalised units.")
@click.option("--smoothing-s", type=float, help="The smoothing time constant; 0 for none.")
@click.option("--decoding", type=click.Choice(["newest", "ensemble"]))
@click.option("--ensemble-k", type=float, help="Ensemble weights are exp(-k * age in ticks).")
@workspace_option
@json_option
def revise(parent: str, name: str, profile: str | None, as_json: bool, **options: Any) -> None:
    """Make a new candidate from PARENT, with another instruction, profile or decoding."""
    from msgspec.structs import replace

    from endorsi.evidence import candidates
    from endorsi.research.evolution.profiles import named_profile

    workspace = open_workspace()
    source = candidates.load_candidate(workspace, parent)
    changes = {key: value for key, value in options.items() if value is not None}
    if not changes and not profile:
        raise click.UsageError("name something to change, such as --instruction or --gains.")
    settings = {key: changes.pop(key) for key in candidates.Profile.__struct_fields__ if key in changes}
    base = named_profile(profile, source.manifest) if profile else source.manifest.profile
    roles = source.manifest.roles
    for key, values in settings.items():
        if isinstance(values, tuple) and len(values) != len(roles):
            raise click.UsageError(f"--{key} takes one number for each of {', '.join(roles)}.")
    changes["profile"] = replace(base, **settings)
    if "instruction" in changes and source.holds_instruction:
        from endorsi.training.policies import with_instruction

        child = with_instruction(workspace, source, name=name, **changes)
    else:
        child = candidates.revise(workspace, source, name, **changes)
    show(as_json, {"name": name, "digest": child.digest}, f"Froze {name} as {child.digest}")
