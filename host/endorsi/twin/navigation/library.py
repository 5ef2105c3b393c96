"""The scenes that a lab has added, each a folder in its workspace's `scenes`."""

import io
import zipfile
import zlib
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Literal

import msgspec
import numpy as np

from endorsi.errors import Refusal
from endorsi.evidence.files import read_json, to_json, visible, write_whole
from endorsi.evidence.scenes import REMEDY
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import Rig
from endorsi.twin.anatomy import Anatomy
from endorsi.twin.anatomy.centreline import Branch, Centreline
from endorsi.twin.anatomy.field import Field
from endorsi.twin.interfaces import Options
from endorsi.twin.navigation.tasks import BRONCHOSCOPE, COLONOSCOPE, AnatomyTask, flexible_rig
from endorsi.twin.pose import Pose

SUMMARY, ARRAYS, PICTURE = "scene.json", "anatomy.npz", "found.png"
Scope = Literal["bronchoscope", "colonoscope"]
# A colon that was scanned at rest is narrow and sharply bent, and here it cannot stretch. So its scope is
# slim and well lubricated.
SCOPES: dict[Scope, tuple[Rig, Options]] = {
    "bronchoscope": (BRONCHOSCOPE, {}),
    "colonoscope": (flexible_rig("er2", COLONOSCOPE.travel, section_mm=45.0), {"friction": 0.04}),
}
UNHURRIED_MM_S = 4.0


class SceneFile(msgspec.Struct, frozen=True, kw_only=True):
    meshes: dict[str, str]  # each file's digest, by its name
    unit: str
    entry: list[float]  # in the mesh's own coordinates
    widest_mm: float
    scope: Scope
    lengths_mm: dict[str, float]  # of the route to each target
    reachable: list[str]  # the targets that the scope fits
    target: str  # unless a trial sets another


def added_scenes(workspace: Workspace) -> list[str]:
    return [folder.name for folder in visible(workspace.scenes) if folder.is_dir()]


def read_scene(workspace: Workspace, name: str) -> SceneFile:
    return read_json(workspace.scenes / name / SUMMARY, SceneFile, REMEDY)


def added_task(workspace: Workspace, name: str) -> AnatomyTask:
    scene, path = read_scene(workspace, name), workspace.scenes / name / ARRAYS
    time_s = min(max(max(scene.lengths_mm.values()) / UNHURRIED_MM_S, 60), 180)
    source = _Stored(path, tuple(scene.meshes.values()), scene.unit, tuple(scene.entry))
    rig, settings = SCOPES[scene.scope]
    settings = {**settings, "target": scene.target, "time_s": round(time_s)}
    return AnatomyTask(name, rig, source, tuple(scene.lengths_mm), settings)


def write_scene(folder: Path, scene: SceneFile, anatomy: Anatomy) -> None:
    field, branches = anatomy.field, anatomy.centreline.branches
    arrays = io.BytesIO()
    np.savez_compressed(
        arrays,
        table=field.table,
        distance=field.distance.astype(np.float16),
        skin=field.skin,
        placement=field[3:],
        entry=np.vstack([anatomy.entry.tip, anatomy.entry.axes]),
        balls=np.concatenate([np.column_stack([branch.points, branch.radii]) for branch in branches]),
        ends=np.cumsum([len(branch.points) for branch in branches]),
        parents=[branch.parent for branch in branches],
    )
    write_whole(folder / ARRAYS, arrays.getvalue())
    write_whole(folder / SUMMARY, to_json(scene))


@dataclass(frozen=True)
class _Stored:
    """A `Source` whose specimens differ only in their look. Its origins tell its versions apart."""

    path: Path
    digests: tuple[str, ...]
    unit: str
    entry: tuple[float, ...]

    def __call__(self, specimen: int, aperture_mm: float) -> Anatomy:
        return _load(self)


@lru_cache(maxsize=1)
def _load(source: _Stored) -> Anatomy:
    try:
        with source.path.open("rb") as file, np.load(file) as arrays:
            distance = arrays["distance"].astype(np.float32)
            field = Field(arrays["table"], distance, arrays["skin"], *arrays["placement"])
            balls_by_branch = np.split(arrays["balls"], arrays["ends"][:-1])
            rows = list(zip(balls_by_branch, arrays["parents"].tolist(), strict=True))
            entry = arrays["entry"]
    except (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile, zlib.error) as error:
        raise Refusal(f"{source.path} is missing or damaged ({error}). {REMEDY}") from error
    branches = [
        Branch(str(index), balls[:, :3], balls[:, 3], parent) for index, (balls, parent) in enumerate(rows)
    ]
    names = tuple(branch.name for branch in branches)
    return Anatomy(field, Centreline(branches), Pose(entry[0], entry[1:]), names)
