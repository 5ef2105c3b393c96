"""Writes episodes as a LeRobot dataset, v3.0 or v2.1, without LeRobot and without encoding a frame again."""

import math
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import av
import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from numpy.typing import NDArray

from endorsi.data.lerobot_format import (
    CHUNK_FILES,
    INFO,
    LAYOUTS,
    MEASURED_TIME,
    OURS,
    STATE,
    V2_EPISODES,
    Provenance,
)
from endorsi.evidence.episodes import HINT, INTERVENTION, POSITION, Episode
from endorsi.evidence.files import to_json
from endorsi.evidence.tables import HINT_PARTS, STAGES
from endorsi.evidence.video import RATE_HZ
from endorsi.progress import progress
from endorsi.robot.rigs import Platform
from endorsi.robot.robot import Robot
from endorsi_core import FRAME_SIDE

CAMERA = "observation.images.endoscope"
QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
SAMPLE_SIDE = 16  # the pixel statistics come from a grid this wide on each key frame

Columns = dict[str, NDArray[Any]]
Json = dict[str, Any]


def write_lerobot(
    root: Path, version: str, episodes: Sequence[Episode], listings: Sequence[Json], platform: Platform
) -> None:
    """Fill `root`. Each listing holds its episode's `tasks`, and anything else for the table of episodes."""
    data_path, video_path = LAYOUTS[version]
    tasks = list(dict.fromkeys(listing["tasks"][0] for listing in listings))
    rows: list[Json] = []
    samples: list[Columns] = []
    first = 0
    for index, episode in enumerate(progress(episodes, "Exporting", unit="episode")):
        chunk, file = divmod(index, CHUNK_FILES)
        place = {"chunk_index": chunk, "file_index": file, "episode_chunk": chunk, "episode_index": index}
        columns = _columns(episode, index, first, tasks.index(listings[index]["tasks"][0]))
        pq.write_table(_table(columns), _make_room(root / data_path.format(**place)))
        pixels = _copy_video(episode, _make_room(root / video_path.format(video_key=CAMERA, **place)))
        samples.append({CAMERA: pixels, **columns})
        rows.append({"episode_index": index, **listings[index], "length": episode.entry.frames})
        if version == "v3.0":
            rows[-1] |= _whereabouts(chunk, file, first, episode.entry.frames)
        first += episode.entry.frames
    robot = episodes[0].robot
    info = _info(version, _features(robot, samples[0]), len(rows), first, len(tasks))
    _make_room(root / INFO).write_bytes(to_json({**info, "robot_type": platform}))
    has_position = POSITION in (episodes[0].steps().dtype.names or ())
    (root / OURS).write_bytes(to_json(Provenance(platform, robot, has_position)))
    joined = {name: np.concatenate([sample[name] for sample in samples]) for name in samples[0]}
    (root / "meta/stats.json").write_bytes(to_json(_statistics(joined)))
    write_tables = _write_v3_tables if version == "v3.0" else _write_v21_tables
    write_tables(root, tasks, rows, [_statistics(sample) for sample in samples])


def _make_room(path: Path) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def _columns(episode: Episode, index: int, first: int, task: int) -> Columns:
    steps = episode.steps()
    numbers = np.arange(len(steps))
    own = {name: steps[name] for name in steps.dtype.names or () if name not in ("time_s", POSITION)}
    if INTERVENTION in own:
        own[INTERVENTION] = own[INTERVENTION] > 0
    return {
        **own,
        STATE: episode.positions(),
        MEASURED_TIME: steps["time_s"],
        "timestamp": (numbers / RATE_HZ).astype(np.float32),
        "frame_index": numbers,
        "episode_index": np.full(len(steps), index),
        "index": first + numbers,
        "task_index": np.full(len(steps), task),
    }


def _table(columns: Columns) -> pa.Table:
    return pa.table(
        {
            # LeRobot stores a feature of one number as a plain column.
            name: values.ravel()
            if values[0].size == 1
            else pa.FixedSizeListArray.from_arrays(values.ravel(), values[0].size)
            for name, values in columns.items()
        }
    )


def _copy_video(episode: Episode, destination: Path) -> NDArray[np.uint8]:
    """Copy it into a plain MP4, in which any reader can seek. Returns samples: [key frames, pixels, 3]."""
    episode.check()
    samples = []
    with av.open(episode.video, "r") as source, av.open(destination.absolute(), "w") as copy:
        stream = source.streams.video[0]
        stream.codec_context.thread_count = 1
        output = copy.add_stream_from_template(stream)
        for packet in source.demux(stream):
            if packet.is_keyframe or not packet.size:
                step = FRAME_SIDE // SAMPLE_SIDE
                pictures = (frame.to_ndarray(format="rgb24") for frame in stream.decode(packet))
                samples += [
                    pixels[step // 2 :: step, step // 2 :: step].reshape(-1, 3) for pixels in pictures
                ]
            if packet.size:
                packet.stream = output
                copy.mux(packet)
    return np.array(samples, np.uint8)


def _whereabouts(chunk: int, file: int, first: int, length: int) -> Json:
    return {
        "data/chunk_index": chunk,
        "data/file_index": file,
        "dataset_from_index": first,
        "dataset_to_index": first + length,
        f"videos/{CAMERA}/chunk_index": chunk,
        f"videos/{CAMERA}/file_index": file,
        f"videos/{CAMERA}/from_timestamp": 0.0,
        f"videos/{CAMERA}/to_timestamp": length / RATE_HZ,
        "meta/episodes/chunk_index": 0,
        "meta/episodes/file_index": 0,
    }


def _statistics(columns: Columns) -> dict[str, Json]:
    return {name: _describe(values, name == CAMERA) for name, values in columns.items()}


def _describe(values: NDArray[Any], is_image: bool) -> Json:
    table = values.reshape(-1, 3) / 255 if is_image else values.reshape(len(values), -1).astype(np.float64)
    # An extra column is NaN where it has no value.
    present = table[np.isfinite(table).all(axis=1)]
    present = present if len(present) else np.zeros_like(table[:1])
    figures = {"min": present.min(0), "max": present.max(0), "mean": present.mean(0), "std": present.std(0)}
    figures |= zip(QUANTILES, np.quantile(present, list(QUANTILES.values()), axis=0), strict=True)
    shape = (3, 1, 1) if is_image else (-1,)
    return {
        **{name: figure.reshape(shape).tolist() for name, figure in figures.items()},
        "count": [len(values)],
    }


def _features(robot: Robot, sample: Columns) -> Json:
    names = {HINT: HINT_PARTS, **dict.fromkeys(("action", STATE, *STAGES), robot.names)}
    features: Json = {
        name: {
            "dtype": values.dtype.name,
            "shape": [values[0].size],
            "names": names.get(name),
        }
        for name, values in sample.items()
    }
    video = {"height": FRAME_SIDE, "width": FRAME_SIDE, "channels": 3, "fps": RATE_HZ}
    video_info = {**video, "codec": "h264", "pix_fmt": "yuv420p", "is_depth_map": False}
    features[CAMERA] = {
        "dtype": "video",
        "shape": [FRAME_SIDE, FRAME_SIDE, 3],
        "names": ["height", "width", "channels"],
        "info": {**{f"video.{key}": value for key, value in video_info.items()}, "has_audio": False},
    }
    return features


def _info(version: str, features: Json, episodes: int, frames: int, tasks: int) -> Json:
    sizes = {"data_files_size_in_mb": 100, "video_files_size_in_mb": 200}
    counts = {"total_videos": episodes, "total_chunks": math.ceil(episodes / CHUNK_FILES)}
    return {
        "codebase_version": version,
        "fps": RATE_HZ,
        "total_episodes": episodes,
        "total_frames": frames,
        "total_tasks": tasks,
        "chunks_size": CHUNK_FILES,
        "splits": {"train": f"0:{episodes}"},
        "data_path": LAYOUTS[version][0],
        "video_path": LAYOUTS[version][1],
        "features": features,
        **(sizes if version == "v3.0" else counts),
    }


def _write_v3_tables(
    root: Path, tasks: list[str], rows: list[Json], statistics: list[dict[str, Json]]
) -> None:
    # LeRobot finds a task's text in the pandas index.
    index = pd.Index(tasks, name="task")
    pd.DataFrame({"task_index": range(len(tasks))}, index=index).to_parquet(root / "meta/tasks.parquet")
    flat = [
        row | {f"stats/{name}/{key}": value for name in figures for key, value in figures[name].items()}
        for row, figures in zip(rows, statistics, strict=True)
    ]
    pq.write_table(pa.Table.from_pylist(flat), _make_room(root / "meta/episodes/chunk-000/file-000.parquet"))


def _write_v21_tables(
    root: Path, tasks: list[str], rows: list[Json], statistics: list[dict[str, Json]]
) -> None:
    def write(name: str, lines: Iterable[Json]) -> None:
        (root / name).write_bytes(msgspec.json.Encoder().encode_lines(lines))

    write("meta/tasks.jsonl", ({"task_index": index, "task": task} for index, task in enumerate(tasks)))
    write(V2_EPISODES, rows)
    write("meta/episodes_stats.jsonl", ({"episode_index": i, "stats": s} for i, s in enumerate(statistics)))
