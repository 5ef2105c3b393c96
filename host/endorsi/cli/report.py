"""`report`."""

from pathlib import Path

import click

from endorsi.cli.options import json_option, open_workspace, show, workspace_option


@click.command()
@click.option(
    "-o",
    "--output",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The HTML file.  [default: report.html in the workspace]",
)
@click.option(
    "--export",
    type=click.Path(file_okay=False, path_type=Path),
    help="Also write each table (CSV, LaTeX) and figure (SVG) to this folder.",
)
@json_option
@workspace_option
def report(output: Path | None, export: Path | None, as_json: bool) -> None:
    """Write the workspace's evidence as one offline HTML file, and print its path."""
    from endorsi.analysis.report import write_report

    path = write_report(open_workspace(), output, export)
    show(as_json, {"report": path, "export": export}, str(path))
