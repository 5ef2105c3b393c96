"""`evolve` with a recipe that is code: a forged candidate's or a person's. It runs only in the sandbox."""

from pathlib import Path

from endorsi.errors import Refusal
from endorsi.evidence.candidates import Candidate, check_new_name
from endorsi.evidence.workspace import Workspace
from endorsi.forge.checks import describe_check
from endorsi.forge.submission import Builder, kept_source
from endorsi.sandbox.allowance import Allowance
from endorsi.sandbox.collection import MAX_SOURCE_BYTES
from endorsi.sandbox.layout import RECIPE
from endorsi.sandbox.output import excerpt, say
from endorsi.sandbox.sandbox import exclusive, open_sandbox


def retrain(
    workspace: Workspace, parent: Candidate, name: str, recipe: Path | None, allowance: Allowance
) -> Candidate:
    """Run `recipe`, or else the source that `parent` keeps, on today's evidence, and freeze what it saves."""
    check_new_name(workspace, name)
    source = {RECIPE: _read_recipe(recipe)} if recipe else kept_source(parent)
    if RECIPE not in source:
        raise Refusal(f"candidate {parent.name} keeps no recipe of its own. Name one with --recipe.")
    with exclusive(workspace), open_sandbox(workspace, parent, allowance, throwaway=True) as sandbox:
        say(f"Running {recipe or f'the recipe of {parent.name}'} in the sandbox.")
        builder = Builder(sandbox, parent.manifest.limits)
        build = builder.build(source, sandbox.limits.time_s)
        say(excerpt(build.printed, lines=20))
        say(f"Pre-flight: {describe_check(builder.examine(build).preflight)}.")
        summary = f"Ran {recipe.name if recipe else 'the kept recipe'}."
        return builder.freeze(build, name, {"summary": summary}, {})


def _read_recipe(path: Path) -> bytes:
    if not path.is_file() or path.stat().st_size > MAX_SOURCE_BYTES:
        raise Refusal(f"{path} must be a Python file of at most {MAX_SOURCE_BYTES >> 20} MiB.")
    return path.read_bytes()
