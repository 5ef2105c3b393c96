"""`scene add`: from mesh files to a scene in a workspace."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from endorsi.errors import Refusal
from endorsi.evidence.files import check_name, digest_file, new_folder
from endorsi.evidence.scenes import record_scene
from endorsi.evidence.workspace import Workspace
from endorsi.twin.catalogue import SCENES
from endorsi.twin.meshes.drawing import draw
from endorsi.twin.meshes.reading import read_surface
from endorsi.twin.meshes.survey import survey
from endorsi.twin.meshes.voxels import VOXELS
from endorsi.twin.navigation.library import PICTURE, SCOPES, SceneFile, Scope, write_scene
from endorsi.twin.navigation.mission import fits
from endorsi.twin.scenes import SOURCES

# A lumen gets the colonoscope if its median radius or its length is above these.
WIDE_MM, LONG_MM = 10.0, 400.0


def add_scene(
    workspace: Workspace,
    meshes: Sequence[Path],
    name: str,
    unit: str | None = None,
    entry: Sequence[float] | None = None,
    voxels: int = VOXELS,
) -> SceneFile:
    folder = workspace.scenes / check_name(name, "scene")
    if name in SCENES | SOURCES or folder.exists():
        raise Refusal(f"there is already a scene {name}. Choose another name.")
    if entry is not None and not np.isfinite(entry).all():
        raise Refusal("the entry is three numbers, in the mesh's own coordinates.")
    found = survey(read_surface(meshes), unit, None if entry is None else np.array(entry, float), voxels)
    centreline = found.anatomy.centreline
    routes = {branch.name: centreline.route(index) for index, branch in enumerate(centreline.branches)}
    longest = max(routes.values(), key=lambda route: route.along_mm[-1])
    is_large = np.median(longest.radii) > WIDE_MM or longest.along_mm[-1] > LONG_MM
    scope: Scope = "colonoscope" if is_large else "bronchoscope"
    diameter_mm = SCOPES[scope][0].geometry.diameter_mm
    lengths_mm = {target: float(route.along_mm[-1]) for target, route in routes.items()}
    reachable = [target for target, route in routes.items() if fits(route, diameter_mm)]
    scene = SceneFile(
        meshes={path.name: digest_file(path) for path in meshes},
        unit=found.unit,
        entry=found.entry.tolist(),
        widest_mm=2 * max(float(route.radii.max()) for route in routes.values()),
        scope=scope,
        lengths_mm=lengths_mm,
        reachable=reachable,
        target=max(reachable or ["0"], key=lengths_mm.__getitem__),
    )
    with new_folder(folder) as draft:
        write_scene(draft, scene, found.anatomy)
        draw(found, set(reachable), draft / PICTURE)
        record_scene(workspace, name, draft)
    return scene
