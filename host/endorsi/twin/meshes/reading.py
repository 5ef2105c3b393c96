"""Reads mesh files as one heap of triangles. Parts, holes and the triangles' winding do not matter."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import trimesh

from endorsi.errors import Refusal
from endorsi.twin.jit import Doubles

KINDS = ("stl", "obj", "ply", "glb")
MAX_BYTES = 150_000_000
MAX_TRIANGLES = 3_000_000


@dataclass(frozen=True)
class Surface:
    triangles: Doubles  # [count, corner, xyz], in the files' own unit
    landmarks: dict[str, Doubles]  # the middle of each of several parts, by its name in lower case


def read_surface(paths: Sequence[Path]) -> Surface:
    """Several files are parts of one anatomy, in the same coordinates."""
    if (size := sum(path.stat().st_size for path in paths)) > MAX_BYTES:
        raise Refusal(
            f"a mesh may be up to {MAX_BYTES / 1e6:.0f} MB, and this is {size / 1e6:.0f}. Decimate it first."
        )
    parts = [part for path in paths for part in _read_parts(path)]
    triangles = np.concatenate([corners for _, corners in parts])
    if len(triangles) > MAX_TRIANGLES:
        raise Refusal(
            f"a mesh may have up to {MAX_TRIANGLES:,} triangles, and this has {len(triangles):,}. "
            "Decimate it first."
        )
    # The name of a whole mesh says nothing of which end is which.
    named = parts if len(parts) > 1 else []
    return Surface(triangles, {name.lower(): corners.mean(axis=(0, 1)) for name, corners in named})


def _read_parts(path: Path) -> list[tuple[str, Doubles]]:
    kind = path.suffix[1:].lower()
    if kind not in KINDS:
        raise Refusal(f"{path} is not named as a mesh. Save it as STL, OBJ, PLY or GLB.")
    try:
        with path.open("rb") as file:
            scene = trimesh.load_scene(file, kind, process=False, skip_materials=True)
        placed = [scene.graph[node] for node in scene.graph.nodes_geometry]
        parts = [
            (str(name), mesh.triangles @ transform[:3, :3].T + transform[:3, 3])
            for transform, name in placed
            if isinstance(mesh := scene.geometry[name], trimesh.Trimesh) and len(mesh.faces)
        ]
    except OSError:
        raise
    except Exception as error:  # trimesh lets through whatever its parsers raise
        raise Refusal(f"{path} cannot be read as {kind.upper()} ({error}). Export it again.") from error
    if not parts:
        raise Refusal(f"{path} has no triangles. Export the surface as a mesh, not as points or lines.")
    if not all(np.isfinite(corners).all() for _, corners in parts):
        raise Refusal(f"{path} has coordinates that are not numbers. Export it again.")
    if len(parts) == 1:
        # An STL or PLY file has no name but its own.
        name, corners = parts[0]
        return [(f"{path.stem} {name}", corners)]
    return parts
