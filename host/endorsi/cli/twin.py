"""`evaluate` and `data collect`."""

from typing import Literal

import click

from endorsi.cli.options import json_option, open_workspace, show, workspace_option

jobs_option = click.option(
    "--jobs", type=click.IntRange(1, 256), help="Worker processes.  [default: one for each core]"
)
seed_option = click.option("--seed", type=int, default=0, show_default=True)


@click.command()
@click.argument("name")
@click.option("--rig", "rig_name", default="twin", show_default=True, help="`twin`, or a `gym` rig.")
@click.option("--scene", help="A scene of the twin, or on a `gym` rig any name.  [default: plate]")
@click.option("--trials", type=int, help="[default: 200, or 1 for `teleop`]")
@seed_option
@click.option(
    "--set", "pairs", multiple=True, metavar="KEY=VALUE", help="An option of the simulator's reset."
)
@click.option(
    "--record",
    is_flag=True,
    help="Use authorised attempts and fresh training seeds, and keep the trials for `evolve`.",
)
@click.option("--provider", type=click.Choice(["cpu", "cuda"]), default="cpu", show_default=True)
@jobs_option
@workspace_option
@json_option
def evaluate(
    name: str,
    rig_name: str,
    scene: str | None,
    trials: int | None,
    seed: int,
    pairs: tuple[str, ...],
    record: bool,
    provider: Literal["cpu", "cuda"],
    jobs: int | None,
    as_json: bool,
) -> None:
    """Run a policy in closed loop on a simulated rig, in virtual time.

    NAME is a candidate; or teleop, for the simulator's own hands; or one of ibvs, ibvs-tuned, straight and
    teacher. On the twin's built-in scenes, only a candidate needs a workspace.
    """
    from dataclasses import asdict

    from endorsi.errors import Refusal
    from endorsi.evidence.candidates import load_candidate
    from endorsi.robot.rigs import TWIN, load_rig, twin_rig
    from endorsi.twin.policies import BUILT_INS
    from endorsi.twin.seeds import Seeds, claim_training_seeds
    from endorsi.twin.simulators import find_simulator, parse_settings
    from endorsi.twin.trials import check_recordable, run_trials, summarise

    settings = parse_settings(pairs)
    try:
        workspace = open_workspace()
    except Refusal:
        if record or rig_name != TWIN:
            raise
        workspace = None
    rig = load_rig(workspace, rig_name) if workspace else twin_rig()
    if not (rig.is_twin or rig.env):
        raise Refusal(f"rig {rig.name} cannot run in virtual time. Use `endorsi run`, or --rig twin.")
    policy = BUILT_INS.get(name) or load_candidate(open_workspace(), name)
    simulator = find_simulator(rig, scene, settings, workspace)
    if trials is None:
        trials = 1 if name == "teleop" else 200
    seeds = Seeds("evaluation", seed, trials)
    if workspace and record:
        check_recordable(workspace, policy, rig, seeds.count)
        seeds = claim_training_seeds(workspace, seed, seeds.count)
    results = run_trials(
        policy,
        scene,
        seeds,
        settings,
        rig=rig,
        workspace=workspace,
        record=workspace if record else None,
        jobs=jobs,
        provider=provider,
    )
    summary = summarise(results)
    value = {
        "kind": simulator.kind,
        "policy": name,
        "rig": rig.name,
        "scene": simulator.scene,
        "settings": settings,
        "seed": seed,
        "stream": seeds.stream,
        **asdict(summary),
        "trial_ids": [result.trial_id for result in results if result.trial_id],
    }
    where = f"the twin's {simulator.recorded_scene}" if rig.is_twin else f"rig {rig.name}, simulated"
    show(as_json, value, f"{name} on {where}: {summary.describe()}")


@click.command()
@click.option("--scene", type=click.Choice(["stomach", "colon"]), required=True)
@click.option("--name", help="The dataset's name.  [default: tracking or navigation]")
@click.option("--episodes", type=int, default=100, show_default=True)
@seed_option
@jobs_option
@workspace_option
@json_option
def collect(scene: str, name: str | None, episodes: int, seed: int, jobs: int | None, as_json: bool) -> None:
    """Record source demonstrations by the twin's scripted operators."""
    from endorsi.twin import sources

    dataset = sources.collect(open_workspace(), scene, name, episodes, seed, jobs)
    frames = sum(episode.frames for episode in dataset.manifest.episodes)
    value = {"name": dataset.name, "digest": dataset.digest, "episodes": episodes, "frames": frames}
    show(as_json, value, f"Collected {dataset.name} on the twin: {episodes} episodes, {frames} frames.")
