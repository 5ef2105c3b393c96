"""A trial's folder: append-only while it runs, readable after a kill, then sealed."""

import fcntl
import os
import secrets
import weakref
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from datetime import UTC, datetime
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import IO, Self

import msgspec
import numpy as np
from numpy.typing import ArrayLike, NDArray

from endorsi.errors import Refusal
from endorsi.evidence.authorisations import next_authorisation
from endorsi.evidence.candidates import Candidate
from endorsi.evidence.files import (
    Flusher,
    digest_file,
    new_folder,
    read_json,
    sync,
    to_json,
    visible,
    write_whole,
)
from endorsi.evidence.tables import FRAME_TABLE, Rows, Table, read_format_1_ticks, sensor_table, tick_table
from endorsi.evidence.trials import (
    INTERRUPTED,
    SEAL,
    TELEOP,
    Arming,
    Conditions,
    FileName,
    Kind,
    Seal,
    SealFile,
    TrialEntry,
    damage_remedy,
    find_trial,
    is_whole,
)
from endorsi.evidence.video import RATE_HZ, Image, VideoWriter, read_frames, whole_frames
from endorsi.evidence.workspace import FORMAT, Workspace
from endorsi.robot.rigs import Rig
from endorsi.robot.robot import Robot
from endorsi_core import Reason

HEADER, VIDEO, FRAMES, TICKS = "trial.json", "video.mp4", "frames.csv", "ticks.csv"
STOPS = [reason.name.lower() for reason in Reason if reason.disarms]
VIDEO_HOLE_BYTES = 256  # H.264 never has three zeros in a row, and the boxes around it have under 100
SYNC_S = 0.4  # a power cut may lose one wait and one flush of a trial, which must come to under 1 s


def sensor_file(name: str) -> str:
    return f"sensor-{name}.csv"


def _tables(robot: Robot) -> dict[str, Table]:
    sensors = {sensor_file(sensor.name): sensor_table(sensor) for sensor in robot.sensors}
    return {FRAMES: FRAME_TABLE, TICKS: tick_table(robot), **sensors}


class Header(msgspec.Struct, frozen=True):
    """A trial's `trial.json`. The defaults are what format 1 left unsaid."""

    id: str
    arming: Arming
    rig: Rig
    robot: Robot | None = None
    files: tuple[FileName, ...] = (HEADER, VIDEO, FRAMES, TICKS)  # those that the seal covers
    format: int = 1

    @classmethod
    def new(cls, trial_id: str, arming: Arming, rig: Rig) -> Self:
        return cls(trial_id, arming, rig, rig.robot, (HEADER, VIDEO, *_tables(rig.robot)), FORMAT)


class Recording:
    """Reads a trial's folder, wherever it has been copied to."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.header = read_json(folder / HEADER, Header, damage_remedy(folder.name))
        self.robot = self.header.robot or self.header.rig.robot
        self.video = folder / VIDEO

    @cached_property
    def ticks(self) -> Rows:
        """One row of `tick_table` for each control tick."""
        if self.header.format == 1:
            hand_driven = self.header.arming.candidate == TELEOP
            return read_format_1_ticks(self.folder / TICKS, self.robot, hand_driven)
        return tick_table(self.robot).read(self.folder / TICKS)

    @property
    def motion_s(self) -> float:
        """From the arming to the stop, without the wait for a label."""
        times_s = self.ticks["time_s"]
        stops_s = times_s[np.isin(self.ticks["reason"], STOPS)]
        return float(stops_s.min(initial=times_s.max(initial=0)))

    def readings(self, name: str) -> Rows:
        """A sensor's readings as they came: `time_s`, and `value` with the sensor's size."""
        sensors = {sensor.name: sensor for sensor in self.robot.sensors}
        if name not in sensors:
            raise Refusal(
                f"trial {self.header.id} has no sensor {name}. It has {', '.join(sensors) or 'none'}."
            )
        return sensor_table(sensors[name]).read(self.folder / sensor_file(name))

    @cached_property
    def frame_times_s(self) -> NDArray[np.float64]:
        """When each video frame was captured."""
        sealed = self.folder / SEAL
        count = read_json(sealed, SealFile).seal.frames if sealed.exists() else whole_frames(self.video)[0]
        return np.asarray(FRAME_TABLE.read(self.folder / FRAMES)["time_s"][:count])

    def frames(self, side: int | None = None) -> Iterator[Image]:
        return islice(read_frames(self.video, side), len(self.frame_times_s))

    def check(self) -> None:
        """Refuse unless the files are those that were sealed."""
        for name, digest in read_json(self.folder / SEAL, SealFile).seal.files.items():
            path = self.folder / name
            if not path.is_file() or digest_file(path) != digest:
                raise Refusal(
                    f"{path} is missing or changed since it was sealed. {damage_remedy(self.header.id)}"
                )

    def check_unsealed(self) -> None:
        """Refuse unless the files are as a kill or a power cut leaves them: whole up to a torn end."""
        for name in self.header.files:
            path, hole = self.folder / name, bytes(VIDEO_HOLE_BYTES if name == VIDEO else 1)
            if not path.is_file() or hole in path.read_bytes().rstrip(b"\0"):
                raise Refusal(f"{path} is missing, or has a hole in it. {damage_remedy(self.header.id)}")
        # Reading a table is what checks it.
        _ = self.ticks, self.frame_times_s
        for sensor in self.robot.sensors:
            self.readings(sensor.name)


def open_recording(workspace: Workspace, trial_id: str) -> Recording:
    return Recording(workspace.trials / trial_id)


class TrialFiles:
    """Appends to the files of a trial, and never waits for the disk."""

    def __init__(self, folder: Path, header: Header) -> None:
        self.id, self.robot, self.folder = header.id, header.rig.robot, folder
        self._tables = _tables(self.robot)
        self._flusher = Flusher([folder / name for name in (*self._tables, VIDEO)], SYNC_S)
        self._opened = ExitStack()

    def open(self) -> None:
        keep = self._opened.enter_context
        self._files = {name: keep((self.folder / name).open("a")) for name in self._tables}
        self._video = keep(VideoWriter(self.folder / VIDEO))
        self._flusher.start()
        self._opened.callback(weakref.finalize(self, self._flusher.stop))

    def close(self) -> None:
        self._opened.close()

    def add_frame(self, pixels: Image, time_s: float) -> None:
        self._append(FRAMES, np.array([(time_s,)], FRAME_TABLE.dtype))
        self._video.write(pixels)

    def add_ticks(self, ticks: Rows) -> None:
        self._append(TICKS, ticks)

    def add_readings(self, sensor: str, times_s: ArrayLike, values: ArrayLike) -> None:
        """One time, and one value of the sensor's size, for each reading."""
        rows = np.zeros(np.size(times_s), self._tables[sensor_file(sensor)].dtype)
        rows["time_s"], rows["value"] = times_s, np.reshape(values, rows["value"].shape)
        self._append(sensor_file(sensor), rows)

    def _append(self, name: str, rows: Rows) -> None:
        self._flusher.check()
        self._files[name].write(self._tables[name].text(rows))
        self._files[name].flush()


class RecordingWriter(TrialFiles):
    """A running trial, from `start_recording`. Its lock tells others that its recorder is alive."""

    def __init__(self, workspace: Workspace, header: Header, lock: IO[str]) -> None:
        super().__init__(workspace.trials / header.id, header)
        self._workspace, self._lock = workspace, lock

    def seal(self, stop: str) -> Seal:
        with self._lock:
            # On a full disk the last bytes are lost, and what was written is still sealed.
            with suppress(OSError):
                self.close()
            return record_seal(self._workspace, self.id, make_seal(self.folder, stop))


def new_trial_id() -> str:
    return f"{datetime.now(UTC):%Y%m%d-%H%M%S}-{secrets.token_hex(3)}"


def lay_out(folder: Path, header: Header) -> None:
    """Fill an empty folder with a trial that has nothing in it yet."""
    (folder / HEADER).write_bytes(to_json(header))
    (folder / VIDEO).touch()
    for name, table in _tables(header.rig.robot).items():
        (folder / name).write_text(table.heading)
    # The ledger will survive a power cut, so the trial that it names must too.
    sync(folder / HEADER)
    sync(folder)


def start_recording(
    workspace: Workspace,
    candidate: Candidate | None,
    rig: Rig,
    kind: Kind,
    conditions: Conditions,
    who: str | None = None,
) -> RecordingWriter:
    """Use one authorised attempt, and begin its trial. `candidate` is None when a person drives."""
    trial_id = new_trial_id()
    with ExitStack() as on_failure, workspace.ledger.transaction():
        permit = next_authorisation(workspace, candidate, rig) if candidate else None
        arming = Arming(
            candidate=candidate.name if candidate else TELEOP,
            digest=candidate.digest if candidate else None,
            authorisation=permit.hash if permit else None,
            rig=rig.name,
            kind=kind,
            conditions=conditions,
        )
        header = Header.new(trial_id, arming, rig)
        with new_folder(workspace.trials / trial_id) as folder:
            lay_out(folder, header)
        lock = on_failure.enter_context((workspace.trials / trial_id / HEADER).open())
        fcntl.flock(lock, fcntl.LOCK_EX)
        workspace.ledger.append("arming", trial_id, arming, who or (permit.who if permit else None))
        on_failure.pop_all()
    writer = RecordingWriter(workspace, header, lock)
    writer.open()
    return writer


def make_seal(folder: Path, stop: str) -> Seal:
    recording = Recording(folder)
    # Drops a torn fragment, or else the closing index, which no player needs.
    os.truncate(recording.video, whole_frames(recording.video)[1])
    for name in recording.header.files:
        sync(recording.folder / name)
    return Seal(
        files={name: digest_file(recording.folder / name) for name in recording.header.files},
        ticks=len(recording.ticks),
        frames=len(recording.frame_times_s),
        duration_s=recording.motion_s,
        recorded_s=float(recording.ticks["time_s"].max(initial=0)),
        stop=stop,
        hands_s=int(recording.ticks["intervention"].sum()) / RATE_HZ,
    )


def record_seal(workspace: Workspace, trial_id: str, seal: Seal) -> Seal:
    same = (event for event in workspace.ledger.events("seal", subject=trial_id) if event.read(Seal) == seal)
    event = next(same, None) or workspace.ledger.append("seal", trial_id, seal)
    write_whole(workspace.trials / trial_id / SEAL, to_json(SealFile(seal, event.hash)))
    return seal


def is_running(folder: Path) -> bool:
    """Whether a recorder holds the trial's lock."""
    try:
        with (folder / HEADER).open() as lock:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False


def seal_interrupted(workspace: Workspace) -> list[str]:
    """Seal the trials whose recorder died, and return their ids.

    A running trial is left alone. So is a damaged one, which must not keep a cart from starting.
    """
    sealed = []
    for folder in visible(workspace.trials):
        if (folder / SEAL).exists() or not (folder / HEADER).exists():
            continue
        if not workspace.ledger.latest("arming", folder.name):
            continue
        with (folder / HEADER).open() as lock, suppress(BlockingIOError, Refusal):
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            if (folder / SEAL).exists():  # Its recorder has sealed it since the first look.
                continue
            if seal := _late_seal(folder, find_trial(workspace, folder.name)):
                record_seal(workspace, folder.name, seal)
                sealed.append(folder.name)
    return sealed


def _late_seal(folder: Path, trial: TrialEntry) -> Seal | None:
    if is_whole(folder, trial.seal):
        return trial.seal
    if trial.lost or (trial.seal and trial.seal.stop != INTERRUPTED):
        return None
    Recording(folder).check_unsealed()
    os.truncate(folder / VIDEO, len((folder / VIDEO).read_bytes().rstrip(b"\0")))
    return make_seal(folder, INTERRUPTED)
