"""ROS bags and HDF5 files."""

import shutil
import sqlite3
import tracemalloc
from contextlib import closing

import cv2
import h5py
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from endorsi.data.ros_images import picture_of
from endorsi.evidence.datasets import load_dataset
from tests.dataset_builders import numbered, stored

START_NS, PERIOD_NS = 1_800_000_000 * 10**9, 33_340_000
TIMES_NS = [START_NS + step * PERIOD_NS for step in range(7)]
COMMANDS = np.array([[step, step / 2, -1.25] for step in range(7)])
FRAMES = np.array([numbered(step) for step in range(7)])
ROS2 = get_typestore(Stores.ROS2_HUMBLE)


def header(types, stamp_ns):
    stamp = types.types["builtin_interfaces/msg/Time"](*divmod(stamp_ns, 10**9))
    return types.types["std_msgs/msg/Header"](*([] if types is ROS2 else [0]), stamp, "")


def image(types, stamp_ns, pixels, encoding="bgr8", padding=2):
    rows = np.pad(pixels.reshape(len(pixels), -1).view(np.uint8), ((0, 0), (0, padding)))
    kind = types.types["sensor_msgs/msg/Image"]
    return kind(header(types, stamp_ns), *pixels.shape[:2], encoding, 0, rows.shape[1], rows.ravel())


def joints(types, stamp_ns, command, order):
    names, nothing = [["m1", "m3", "m4"][index] for index in order], np.zeros(0)
    return types.types["sensor_msgs/msg/JointState"](
        header(types, stamp_ns), names, nothing, command[order], nothing
    )


def write_bag(path, storage, skew_ns=0, frames=FRAMES):
    """Frames arrive late and unevenly, joints change places, and a force has its own rate and no stamp."""
    types = get_typestore(Stores.ROS1_NOETIC) if storage == "ros1" else ROS2
    messages = [
        (START_NS + n * 80_000_000, "/force", types.types["std_msgs/msg/Float32"](n)) for n in range(3)
    ]
    for step, pixels in enumerate(frames):
        time_ns = START_NS + step * PERIOD_NS
        picture = image(types, time_ns + skew_ns, pixels[..., ::-1])
        messages.append((time_ns + 90_000_000 + step % 2 * 20_000_000, "/scope/image_raw", picture))
        messages.append(
            (time_ns, "/cmd", joints(types, time_ns + skew_ns, COMMANDS[step % 7], np.roll([0, 1, 2], step)))
        )
    if storage == "ros1":
        writer, serialise = rosbag1.Writer(path), types.serialize_ros1
    else:
        writer = rosbag2.Writer(path, version=8, storage_plugin=rosbag2.StoragePlugin[storage])
        serialise = types.serialize_cdr
    with writer:
        kinds = {topic: message.__msgtype__ for _, topic, message in messages}
        connections = {
            topic: writer.add_connection(topic, kind, typestore=types) for topic, kind in kinds.items()
        }
        for time_ns, topic, message in sorted(messages, key=lambda entry: entry[0]):
            writer.write(connections[topic], time_ns, serialise(message, kinds[topic]))


def write_hdf5(group, pictures=FRAMES):
    group["observations/images/scope"], group["action"] = pictures, COMMANDS
    group["timestamp"] = TIMES_NS


def files(workspace, name):
    return [episode.files for episode in load_dataset(workspace, name).manifest.episodes]


def test_bags_hdf5_and_a_folder_give_the_same_dataset(endorsi, workspace, tmp_path, folder, run):
    (folder / "a").mkdir(parents=True)
    for step, pixels in enumerate(FRAMES):
        cv2.imwrite(str(folder / f"a/{step}.png"), pixels[..., ::-1])
    rows = (f"{time},{m1},{m3},{m4}\n" for time, (m1, m3, m4) in zip(TIMES_NS, COMMANDS, strict=True))
    (folder / "a.csv").write_text("timestamp,m1,m3,m4\n" + "".join(rows))
    run()
    assert stored(workspace)[0][1] == [0, 1, 3, 4, 6]
    write_bag(tmp_path / "one.bag", "ros1")
    write_bag(tmp_path / "sqlite", "SQLITE3")
    write_bag(tmp_path / "mcap", "MCAP", skew_ns=-3600 * 10**9)
    # As ROS 2 Humble wrote it, with no definitions; and without its index.
    with closing(
        sqlite3.connect(shutil.copy(tmp_path / "sqlite/sqlite.db3", tmp_path / "old.db3"))
    ) as database:
        database.executescript("DROP TABLE message_definitions; UPDATE schema SET schema_version = 3")
    encoded = [cv2.imencode(".png", pixels[..., ::-1])[1] for pixels in FRAMES]
    layouts = {
        "plain.h5": FRAMES,
        "channels-first.hdf5": FRAMES.transpose(0, 3, 1, 2) / np.float32(255),
        "padded.h5": np.array([np.pad(content, (0, 2000 - len(content))) for content in encoded]),
    }
    for name, pictures in layouts.items():
        with h5py.File(tmp_path / name, "w") as file:
            write_hdf5(file, pictures)
    for name in ("one.bag", "sqlite", "mcap", "old.db3", *layouts):
        actions = "action" if name in layouts else "/cmd/velocity"
        result = endorsi("data", "import", tmp_path / name, "--name", name, "--actions", actions)
        assert files(workspace, name) == files(workspace, "demos"), (name, result)


@pytest.mark.slow
@pytest.mark.parametrize("storage", ["ros1", "SQLITE3", "MCAP", "hdf5"])
def test_memory_stays_flat_on_an_episode_ten_times_as_long(endorsi, tmp_path, storage):
    peaks = []
    for count in (30, 300):
        frames = np.broadcast_to(numbered(1, 240, 320), (count, 240, 320, 3))
        path = tmp_path / f"{count}{ {'ros1': '.bag', 'hdf5': '.h5'}.get(storage, '') }"
        if storage == "hdf5":
            with h5py.File(path, "w") as file:
                file["scope"], file["cmd"], file.attrs["fps"] = frames, np.ones((count, 3)), 30
        else:
            write_bag(path, storage, frames=frames)
        tracemalloc.start()
        assert endorsi("data", "import", path, "--name", count, "--actions", "cmd").code == 0
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < frames.nbytes / 10


def test_a_bag_lists_its_topics_and_keeps_a_sensor_by_its_own_times(workspace, folder, run):
    folder.mkdir()
    write_bag(folder / "a", "MCAP")
    assert "/cmd/velocity/{m1, m3, m4}, /force/data" in run().err
    assert "cameras: /scope/image_raw" in run("--camera", "room").err
    run("--camera", "scope", "--actions", "cmd.velocity", "--sensor", "force")
    assert load_dataset(workspace, "demos").split("train").sensor("force").ravel().tolist() == [0, 0, 1, 1, 2]


@pytest.mark.parametrize(("name", "message"), [("a.bag", "rosbag reindex"), ("a.h5", "cannot read the HDF5")])
def test_a_file_that_was_cut_short_is_refused(folder, run, name, message):
    folder.mkdir()
    (folder / name).write_bytes(b"#ROSBAG V2.0\n" + bytes(50))
    assert message in run().err


def test_ros_encodings_give_the_same_colour():
    colour = np.full((4, 4, 3), (200, 40, 90), np.uint8)
    mosaic = np.tile(np.array([[200, 40], [40, 90]], np.uint8), (2, 2))
    encoded = {
        "rgb8": colour,
        "bgra8": cv2.cvtColor(colour, cv2.COLOR_RGB2BGRA),
        "rgb16": colour.astype("<u2"),
        "bayer_rggb8": mosaic,
        "bayer_gbrg8": np.roll(mosaic, 1, axis=0),
        "yuv422": cv2.cvtColor(colour, cv2.COLOR_RGB2YUV_UYVY),
        "yuv422_yuy2": cv2.cvtColor(colour, cv2.COLOR_RGB2YUV_YUY2),
    }
    for encoding, pixels in encoded.items():
        shown = picture_of(image(ROS2, 0, pixels, encoding), "1")[2, 2].tolist()
        assert shown == pytest.approx([200, 40, 90], abs=2), encoding


def test_groups_are_episodes_and_keep_their_marks(workspace, folder, run):
    folder.mkdir()
    with h5py.File(folder / "all.h5", "w") as file:
        for number in (10, 9, 2, 1):
            group = file.create_group(f"data/demo_{number}")
            group["obs/scope"], group["obs/room"] = FRAMES[:2], FRAMES[:2]
            group["actions"] = COMMANDS[:2] + number
            group["actions"].attrs["names"] = ["m4", "m3", "m1"]
            group.attrs["success"] = number != 2
        file["mask/test"], file.attrs["fps"] = [b"demo_9"], 20
    assert "cameras: obs/room, obs/scope" in run().err
    assert "left out (--failures keeps them): all.h5/data/demo_2" in run("--camera", "scope").out
    assert [steps["action"][0].tolist() for steps, _ in stored(workspace)] == [
        [n - 1.25, n, n] for n in (1, 9, 10)
    ]
    assert load_dataset(workspace, "demos").manifest.episodes[1].split == "test"


def test_arrays_of_other_lengths_are_aligned_by_their_times_or_refused(workspace, folder, run):
    folder.mkdir()
    with h5py.File(folder / "a.h5", "w") as file:
        file["camera/frames"], file["camera/t"] = FRAMES[:4], 50.1 + np.arange(4) / 20
        file["robot/command"] = np.arange(40)[:, None] * [1, 0, 0]
    assert "no time column to align" in run("--actions", "robot/command").err
    with h5py.File(folder / "a.h5", "a") as file:
        file["robot/time_ms"] = 50_000 + 10 * np.arange(40)
    run("--actions", "robot/command")
    ((steps, shown),) = stored(workspace)
    assert (shown, steps["action"][:, 0].tolist()) == ([0, 1, 2, 3], [10, 15, 20, 25])


def test_attributes_in_arrays_of_one_are_read_and_a_broken_group_is_named(workspace, folder, run):
    folder.mkdir()
    with h5py.File(folder / "all.h5", "w") as file:
        file.attrs["fps"] = [20.0]
        marks = [{"success": [1]}, {"success": [0]}, {"is_success": "", "outcome": [b"failed"]}]
        for number, own in enumerate(marks):
            file[f"demo_{number}/scope"], file[f"demo_{number}/action"] = FRAMES, COMMANDS
            file[f"demo_{number}"].attrs.update(own)
        file["demo_3/action"] = COMMANDS
    assert "were left out: demo_3." in run("--actions", "action", "--failures").out
    episodes = load_dataset(workspace, "demos").manifest.episodes
    assert [(episode.outcome, episode.frames) for episode in episodes] == [("S", 7), ("F", 7), ("F", 7)]
