"""`review`."""

from contextlib import suppress
from typing import TYPE_CHECKING

import click

from endorsi.cli.browse import no_browser_option
from endorsi.cli.cart_options import port_option
from endorsi.cli.options import open_workspace, workspace_option
from endorsi.cli.trials import kind_option

if TYPE_CHECKING:
    from endorsi.evidence.trials import Kind


@click.command()
@click.option("--rater", prompt="Rater's name", help="Who rates. The same name resumes a review.")
@click.option("--candidate", "candidates", multiple=True, help="Only this candidate's trials.  [repeatable]")
@click.option("--protocol", help="Only this protocol's trials.")
@click.option("--scene", help="Only this scene's trials.")
@click.option("--rule", default="", help="What counts as success, as the rater is to read it.")
@kind_option
@port_option
@no_browser_option
@workspace_option
def review(
    rater: str,
    candidates: tuple[str, ...],
    protocol: str | None,
    scene: str | None,
    rule: str,
    kind: "Kind | None",
    port: int,
    no_browser: bool,
) -> None:
    """Rate trial videos in a local page, shuffled and stripped of identity."""
    from endorsi.analysis.review.server import serve
    from endorsi.analysis.review.session import Review, Selection

    session = Review(open_workspace(), rater, Selection(candidates, protocol, scene, kind), rule)
    with serve(session, port) as server, suppress(KeyboardInterrupt):
        click.echo(server.url)
        click.echo(f"{len(session.ratings)} videos. Each rating is saved at once; Ctrl-C ends.", err=True)
        if not no_browser:
            server.open_browser()
        server.wait()
    rated = sum(rating is not None for rating in session.ratings)
    click.echo(
        f"\n{rated} of {len(session.ratings)} rated. `endorsi stats agreement` compares the raters.", err=True
    )
