"""Options of the commands that open a rig."""

import click

from endorsi.cli.options import together

rig_option = click.option("--rig", "rig_name", required=True, help="A rig file's name, or `twin`.")
port_option = click.option(
    "--port", type=click.IntRange(0, 65535), default=0, help="The page's TCP port.  [default: any free one]"
)
scene_option = click.option("--scene", help="The twin's scene, or your own word for the bench's set-up.")
set_option = click.option(
    "--set", "settings", multiple=True, metavar="KEY=VALUE", help="Change a simulated rig."
)
twin_seed_option = click.option(
    "--seed", type=click.IntRange(0), default=0, help="Of a simulated rig's trials."
)
# The arguments of `cart.Staging.of`.
staging_options = together(
    scene_option,
    click.option("--specimen", help="The specimen on the bench."),
    click.option("--condition", help="A name for these attempts' arm, such as `novice`."),
    set_option,
    twin_seed_option,
)
