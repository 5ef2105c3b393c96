"""`bundle export` and `bundle import`."""

from pathlib import Path

import click

from endorsi.cli.options import json_option, open_workspace, show, workspace_option

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


@click.group()
@workspace_option
def bundle() -> None:
    """Carry candidates and trials between workspaces."""


@bundle.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path))
@click.option(
    "--since", type=EXISTING_FILE, help="A bundle that the receiver made or has: leave out what it knows."
)
@click.option(
    "--dataset", "datasets", metavar="NAME", multiple=True, help="Also carry this dataset. Repeatable."
)
@workspace_option
@json_option
def export(file: Path, since: Path | None, datasets: tuple[str, ...], as_json: bool) -> None:
    """Write the ledger, the candidates, the trials and the scenes to FILE, a zip."""
    from endorsi.evidence.bundle import export_bundle

    carried = export_bundle(open_workspace(), file, since, datasets)
    show(as_json, carried, f"Wrote {file} ({carried.describe()}).")


@bundle.command("import")
@click.argument("file", type=EXISTING_FILE)
@workspace_option
@json_option
def import_(file: Path, as_json: bool) -> None:
    """Verify a bundle, add what is new, repair what is damaged, and merge the ledgers."""
    from endorsi.evidence.bundle import import_bundle

    added = import_bundle(open_workspace(), file)
    is_new = added.events or added.datasets or added.scenes or added.repaired
    result = f"Imported {added.describe()}." if is_new else "Nothing in it is new."
    show(as_json, added, "\n".join([*(f"Warning: {text}." for text in added.warnings), result]))
