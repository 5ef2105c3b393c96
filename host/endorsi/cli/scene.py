"""`scene add` and `scene list`."""

from pathlib import Path

import click

from endorsi.cli.options import json_option, open_workspace, show, table, workspace_folder, workspace_option


@click.command()
@click.argument(
    "meshes", nargs=-1, required=True, type=click.Path(exists=True, dir_okay=False, path_type=Path)
)
@click.option("--name", required=True, help="For `evaluate --scene`.")
@click.option(
    "--entry",
    type=(float, float, float),
    metavar="X Y Z",
    help="A point near the way in, in the mesh's own coordinates.  [default: guessed]",
)
@click.option("--unit", type=click.Choice(["mm", "cm", "m", "in", "um"]), help="[default: guessed]")
@workspace_option
@json_option
def add(
    meshes: tuple[Path, ...], name: str, entry: tuple[float, ...] | None, unit: str | None, as_json: bool
) -> None:
    """Make a scene of the twin from a CT model or a phantom.

    MESHES is an STL, OBJ, PLY or GLB file of up to 150 MB and 3 million triangles, or several that are parts
    of one anatomy.
    """
    import msgspec

    from endorsi.twin.meshes.adding import add_scene
    from endorsi.twin.navigation.library import PICTURE

    workspace = open_workspace()
    scene = add_scene(workspace, meshes, name, unit, entry)
    picture = workspace.scenes / name / PICTURE
    lines = [
        f"Added the scene {name}. Check it in {picture}.",
        f"Unit: {scene.unit}{'' if unit else ' (guessed; --unit names another)'}, "
        f"so the lumen is up to {scene.widest_mm:.0f} mm wide.",
        f"Way in: {' '.join(f'{value:.4g}' for value in scene.entry)}"
        f"{'' if entry else ' (guessed; --entry names another)'}.",
        f"Targets: {len(scene.lengths_mm)}, of which the {scene.scope} fits {len(scene.reachable)}. "
        f"Trials go {scene.lengths_mm[scene.target]:.0f} mm to target {scene.target} by default.",
    ]
    show(as_json, {"name": name, "picture": str(picture), **msgspec.structs.asdict(scene)}, "\n".join(lines))


@click.command("list")
@workspace_option
@json_option
def list_(as_json: bool) -> None:
    """The twin's scenes and their targets, with those that this workspace has added."""
    from endorsi.evidence.workspace import MARKER
    from endorsi.twin.catalogue import find_scene, scene_names

    workspace = open_workspace() if (workspace_folder() / MARKER).exists() else None
    tasks = {name: find_scene(name, workspace) for name in scene_names(workspace)}
    scenes = [
        {"name": name, "diameter_mm": task.rig.geometry.diameter_mm, "targets": task.targets}
        for name, task in tasks.items()
    ]
    rows = [
        (name, f"{task.rig.geometry.diameter_mm:g} mm", " ".join(task.targets))
        for name, task in tasks.items()
    ]
    show(as_json, scenes, table(("Scene", "Scope", "Targets"), rows))
