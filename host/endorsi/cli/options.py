"""Options and output that every command shares."""

import json
import math
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from endorsi.evidence.workspace import Workspace

Command = Callable[..., Any]


# Spelled out here, since `--help` must not load the modules that define them.
KINDS = ("physical", "simulator", "twin", "replay")
PLATFORMS = ("er1", "er2", "er3")


class FiniteRange(click.FloatRange):
    """click's own range lets `nan` through, since no comparison with it holds."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> float:
        number: float = super().convert(value, param, ctx)
        if not math.isfinite(number):
            self.fail("give a finite number.", param, ctx)
        return number


def _remember_workspace(ctx: click.Context, _: click.Parameter, folder: Path | None) -> None:
    if folder is not None:
        ctx.meta["workspace"] = folder


# Accepted before and after the command's name; `open_workspace` reads it.
workspace_option = click.option(
    "-w",
    "--workspace",
    type=click.Path(path_type=Path),
    metavar="DIR",
    callback=_remember_workspace,
    expose_value=False,
    help="The workspace.  [default: the current folder]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print one JSON value.")
operator_option = click.option("--operator", help="Who does this.  [default: the login name]")
provider_option = click.option(
    "--provider",
    type=click.Choice(["auto", "cpu", "cuda"]),
    default="auto",
    help="Where the policy runs.  [default: CUDA with the `gpu` extra, else the CPU]",
)


def together(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    """One decorator for several options, which the help lists in this order."""

    def add(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return add


def rectangle(text: str) -> tuple[int, ...]:
    """The type of `--crop L,T,W,H`."""
    parts = [part.strip() for part in text.split(",")]
    if len(parts) != 4 or not all(part.isdecimal() for part in parts):
        raise click.BadParameter("give left, top, width and height in pixels, such as 280,0,720,720.")
    return tuple(map(int, parts))


def numbers(text: str) -> tuple[float, ...]:
    """The type of an option that takes numbers with commas between them."""
    return tuple(map(float, text.split(",")))


def workspace_folder() -> Path:
    folder: Path = click.get_current_context().meta.get("workspace", Path())
    return folder


def open_workspace() -> "Workspace":
    from endorsi.evidence.workspace import Workspace

    return Workspace(workspace_folder())


def show(as_json: bool, value: object, text: str) -> None:
    """Print a command's result: `value` (plain data, structs or dataclasses) as JSON, or else `text`."""
    if as_json:
        import msgspec

        text = json.dumps(msgspec.to_builtins(value, enc_hook=_plain), ensure_ascii=False, allow_nan=False)
    click.echo(text)


def _plain(value: object) -> object:
    return value.tolist() if hasattr(value, "tolist") else str(value)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    lines = [header, *(["-" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)
