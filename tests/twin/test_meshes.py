import numpy as np
import pytest
import trimesh

from endorsi.errors import Refusal
from endorsi.evidence.verify import verify
from endorsi.evidence.workspace import Workspace
from endorsi.twin.envs import TwinEnv
from endorsi.twin.meshes import reading
from endorsi.twin.meshes.adding import add_scene
from endorsi.twin.meshes.reading import Surface, read_surface
from endorsi.twin.meshes.survey import survey
from tests.twin.mesh_builders import mesh_of, moved
from tests.twin.playing import play, teach

VOXELS = 200_000
# Start, end and radius. The trunk's mouth is at the origin.
TUBES = [((0, 0, -20), (0, 0, 50), 8), ((0, 0, 50), (22, 0, 90), 5), ((0, 0, 50), (-15, 15, 80), 4)]


def fork(points):
    rooms = []
    for start, end, radius in TUBES:
        offsets, run = points - start, np.subtract(end, start)
        along = np.clip(offsets @ run / (run @ run), 0, 1)
        rooms.append(radius - np.linalg.norm(offsets - along[..., None] * run, axis=-1))
    return np.max(rooms, axis=0)


def holed():
    """The lumen's own surface, open at its mouth, with holes."""
    mesh = mesh_of(fork, np.array([-25.0, -12, 0]), (32, 24, 99), 1.5)
    mesh.update_faces(np.linalg.norm(mesh.triangles_center - (8, 0, 25), axis=1) > 2)
    mesh.update_faces(np.random.default_rng(0).random(len(mesh.faces)) > 0.02)
    return mesh


def block():
    """A phantom: the lumen is a channel in a solid, which is roomier than it is."""

    def solid(points):
        return np.minimum(-fork(points), (np.array([45, 25, 52]) - np.abs(points - (0, 0, 52))).min(axis=-1))

    return mesh_of(solid, np.array([-48.0, -28, -3]), (48, 28, 108), 2.0)


@pytest.mark.parametrize(
    ("make", "scale", "unit"), [(holed, 0.001, "m"), (holed, 1 / 25.4, "in"), (block, 1, "mm")]
)
def test_the_unit_the_lumen_the_way_in_and_the_routes_are_found(make, scale, unit):
    found = survey(Surface(moved(make(), scale).triangles, {}), None, None, VOXELS)
    mouth = moved(trimesh.PointCloud([(0, 0, 0)]), scale).vertices[0]
    assert found.unit == unit
    assert np.linalg.norm(found.entry - mouth) / scale < 20
    trunk, *twigs = found.anatomy.centreline.branches
    short_mm = np.subtract([8, 5, 4], [np.median(branch.radii) for branch in (trunk, *twigs)])
    assert (short_mm >= 0).all()
    assert (short_mm < 0.75 / found.anatomy.field.per_mm).all()
    # The longer twig is towards x and the shorter towards y, which a mirror image would reverse.
    assert np.linalg.det([trunk.direction, twigs[0].direction, twigs[1].direction]) > 0.1


def test_an_added_scene_is_entered_where_its_owner_says_and_travelled(tmp_path):
    workspace, path = Workspace.create(tmp_path), tmp_path / "Fork.STL"
    holed().export(path, "stl")
    scene = add_scene(workspace, [path], "fork", entry=(22, 0, 92), voxels=VOXELS)
    assert np.linalg.norm(np.subtract(scene.entry, (22, 0, 90))) < 12
    assert play(TwinEnv("fork", workspace=workspace, pictures=False), teach)[0]["outcome"] == "S"
    assert (tmp_path / "scenes/fork/found.png").read_bytes().startswith(b"\x89PNG")
    assert verify(workspace).checked["scenes"] == 1
    for name in ("fork", "plate", "colon"):
        with pytest.raises(Refusal, match="already a scene"):
            add_scene(workspace, [path], name)
    (tmp_path / "scenes/fork").rename(tmp_path / "scenes/cut")
    (tmp_path / "scenes/cut/anatomy.npz").write_bytes(b"PK\x03\x04")
    with pytest.raises(Refusal, match="missing or damaged"):
        TwinEnv("cut", workspace=workspace).reset()


@pytest.mark.parametrize("kind", reading.KINDS)
def test_each_kind_of_file_gives_the_same_triangles(tmp_path, kind):
    mesh = trimesh.creation.box((1, 2, 3)).apply_translation((5, 0, 0))
    mesh.export(tmp_path / f"box.{kind}")
    assert read_surface([tmp_path / f"box.{kind}"]).triangles == pytest.approx(mesh.triangles)


@pytest.mark.parametrize("kind", reading.KINDS)
def test_the_files_of_several_parts_name_them_and_a_whole_mesh_is_no_landmark(tmp_path, kind):
    paths = [tmp_path / f"{name}.{kind}" for name in ("Rectum", "caecum")]
    for path, x in zip(paths, (0, 9), strict=True):
        trimesh.creation.box().apply_translation((x, 0, 0)).export(path)
    landmarks = read_surface(paths).landmarks
    assert {name.split()[0]: round(at[0]) for name, at in landmarks.items()} == {"rectum": 0, "caecum": 9}
    assert read_surface(paths[:1]).landmarks == {}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("scan.dcm", b"DICM", "Save it as STL"),
        ("empty.stl", b"", "no triangles"),
        ("cut.glb", b"glTF\x02\0\0\0", "cannot be read as GLB"),
        ("points.obj", b"v 0 0 0\nv 1 0 0\n", "no triangles"),
        ("nan.obj", b"v 0 0 nan\nv 1 0 0\nv 0 1 0\nf 1 2 3\n", "not numbers"),
        ("flat.obj", b"v 0 0 0\nv 90 0 0\nv 0 90 0\nf 1 2 3\n", "flat"),
        ("open.obj", b"v 0 0 0\nv 90 0 0\nv 0 90 0\nv 0 0 90\nf 1 2 3\nf 1 2 4\n", "no lumen"),
        ("ball.stl", trimesh.creation.icosphere(2, 30).export(file_type="stl"), "no lumen"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_mesh_that_cannot_be_used_is_refused_and_leaves_nothing(tmp_path, name, content, message):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(Refusal, match=message):
        add_scene(Workspace.create(tmp_path), [tmp_path / name], "bad", voxels=20_000)
    assert not list(tmp_path.glob("scenes/*"))


def test_a_file_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.stl").open("wb") as file:
        file.truncate(reading.MAX_BYTES + 1_000_000)
    with pytest.raises(Refusal, match="up to 150 MB"):
        read_surface([tmp_path / "huge.stl"])
