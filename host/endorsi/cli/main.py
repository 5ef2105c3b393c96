"""The `endorsi` command: the table of its subcommands, and how a failure is shown."""

import errno
import os
import signal
import sys
import threading
import traceback
from importlib import import_module

import click

from endorsi.cli.options import workspace_option
from endorsi.errors import Refusal, not_utf_8

# Command -> "module:function" in this package. A module loads only when its command is used or listed.
COMMANDS = {
    "authorise": "authorise:authorise",
    "board": "board:board",
    "browse": "browse:browse",
    "bundle": "bundle:bundle",
    "candidate add": "add:add",
    "candidate check": "check:check",
    "candidate list": "candidate:list_",
    "candidate lose": "workspace:lose",
    "candidate quantise": "train:quantise",
    "candidate replay": "replay:replay",
    "candidate revise": "candidate:revise",
    "candidate show": "candidate:show_",
    "compose": "compose:compose",
    "data audit": "data:audit",
    "data collect": "twin:collect",
    "data export": "data:export",
    "data import": "data:import_",
    "data list": "data:list_",
    "demo": "demo:demo",
    "distil": "train:distil",
    "doctor": "doctor:doctor",
    "evaluate": "twin:evaluate",
    "evolve": "evolve:evolve",
    "forge": "forge:forge",
    "init": "workspace:init",
    "protocol": "protocol:protocol",
    "report": "report:report",
    "review": "review:review",
    "rig": "rig:rig",
    "run": "run:run",
    "scene add": "scene:add",
    "scene list": "scene:list_",
    "stats": "stats:stats",
    "study composition": "compose:composition",
    "study evolution": "evolve:evolution",
    "study offline": "offline:offline",
    "teleop": "teleop:teleop",
    "track": "evolve:track",
    "train": "train:train",
    "trials": "trials:trials",
    "verify": "workspace:verify",
    "withdraw": "authorise:withdraw",
}
GROUPS = {
    "candidate": "Freeze, inspect and check policies.",
    "data": "Import, collect, audit and export demonstrations.",
    "scene": "List the twin's scenes, or add one from a mesh.",
    "study": "Run one of the paper's comparisons in full.",
}
RESEARCH_PARTS = tuple(f"endorsi.{part}" for part in ("data", "preflight", "research", "studies", "training"))
# These would take the cores from a trial, so they wait while one is armed on this machine.
LONG_COMMANDS = {
    "candidate check",
    "candidate quantise",
    "compose",
    "data collect",
    "demo",
    "distil",
    "evaluate",
    "evolve",
    "study",
    "train",
}
# Importable package -> the extra that installs it.
EXTRAS = {
    "onnxruntime": "cpu",
    **dict.fromkeys(["matplotlib", "mcap", "openpyxl", "pandas", "scipy", "statsmodels"], "analysis"),
    **dict.fromkeys(
        ["accelerate", "h5py", "numba", "onnxscript", "pyarrow", "rosbags", "trimesh"], "research"
    ),
    **dict.fromkeys(["safetensors", "submitit", "torch", "transformers"], "research"),
    **dict.fromkeys(["openai", "psutil", "pydantic_ai"], "forge"),
}


class Commands(click.Group):
    """The entries of `COMMANDS` that start with this group's name."""

    @property
    def _prefix(self) -> str:
        return f"{self.name} " if self.name in GROUPS else ""

    def list_commands(self, ctx: click.Context) -> list[str]:
        below = (path.removeprefix(self._prefix) for path in COMMANDS if path.startswith(self._prefix))
        return sorted({path.split()[0] for path in below})

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        path = self._prefix + cmd_name
        if path in GROUPS:
            return workspace_option(Commands(path, help=GROUPS[path]))
        if path not in COMMANDS:
            return None
        module, function = COMMANDS[path].split(":")
        command: click.Command = getattr(import_module(f"endorsi.cli.{module}"), function)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if self._prefix + args[0] in LONG_COMMANDS and not set(args) & set(ctx.help_option_names):
            from endorsi.runtime.interlock import standing_aside

            ctx.with_resource(standing_aside())
        return super().resolve_command(ctx, args)


@click.group("endorsi", cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="endorsi")
@workspace_option
def endorsi() -> None:
    """Improve the policy of a motorised endoscope from its own trials, safely."""


def _check_encoding(words: list[str]) -> None:
    """Before any work, since text that cannot be stored would be refused only at the end of it."""
    for word in words:
        try:
            word.encode()
        except UnicodeEncodeError as error:
            if not os.path.exists(word):  # noqa: PTH110 - unlike `Path.exists`, it takes a name of any length
                raise Refusal(not_utf_8(word)) from error


def _repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finaliser or a callback, and the command would go on."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    else:
        sys.__unraisablehook__(lost)


def main() -> None:
    sys.unraisablehook = _repeat_lost_interrupt
    try:
        _check_encoding(sys.argv[1:])
        endorsi(prog_name="endorsi")
    except (Refusal, OSError) as error:
        is_full = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
        remedy = ". Free some space on that disk, and try again." if is_full else ""
        sys.exit(f"Error: {error}{remedy}")
    except ModuleNotFoundError as error:
        extra = EXTRAS.get((error.name or "").partition(".")[0])
        if extra is None:
            raise
        # `research` includes `analysis`, so a research command asks for it at once.
        importers = [frame.f_globals["__name__"] for frame, _ in traceback.walk_tb(error.__traceback__)]
        if extra == "analysis" and any(name.startswith(RESEARCH_PARTS) for name in importers):
            extra = "research"
        sys.exit(
            f"Error: this command needs {error.name}, which comes with the `{extra}` extra. "
            f"In the EndoRSI folder, run: pip install '.[{extra}]'"
        )
