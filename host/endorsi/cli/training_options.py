"""Options of the commands that train a policy."""

import click

from endorsi.cli.options import together

COUNT = click.IntRange(1, 10**8)
STUDIED = ("cnn-bc", "act", "diffusion", "v1", "v2")

# These two give the fields of `Choice`. Whatever is left out comes from the policy's preset.
effort_options = together(
    click.option("--steps", type=COUNT, help="Optimiser steps."),
    click.option("--batch-size", type=click.IntRange(1, 4096), help="Samples a step, over all processes."),
    click.option("--learning-rate", type=click.FloatRange(0, 1, min_open=True)),
    click.option("--max-frames", type=COUNT, help="Learn from this many frames at most."),
    click.option("--seed", type=click.IntRange(0, 2**32), default=0, show_default=True),
    click.option("--device", type=click.Choice(["cpu", "cuda"]), help="[default: a GPU if there is one]"),
    click.option(
        "--precision", type=click.Choice(["auto", "bf16", "fp32"]), default="auto", show_default=True
    ),
)

size_options = together(
    click.option(
        "--size",
        type=click.Choice(["small", "published"]),
        help="[default: published on a GPU, else small]",
    ),
    click.option("--backbone", help="A pretrained model on the Hugging Face hub, or its folder."),
)

source_task_options = together(
    click.option("--tracking", help="The tracking dataset.  [default: the one that never advances]"),
    click.option("--navigation", help="The navigation dataset.  [default: the one that advances]"),
)
