"""`distil`: a small policy that imitates any graph. It runs without a GPU, and can be evolved."""

import sys
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import cv2
import msgspec
import numpy as np
import torch

from endorsi.errors import Refusal
from endorsi.evidence.candidates import Candidate, Manifest, check_new_name
from endorsi.evidence.datasets import Dataset, dataset_names, load_dataset
from endorsi.evidence.recordings import Recording, open_recording
from endorsi.evidence.selection import select_trials
from endorsi.evidence.video import Image, resize
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import twin_rig
from endorsi.robot.robot import Robot
from endorsi.runtime.interfaces import Observation
from endorsi.runtime.planner import Planner
from endorsi.threads import Job, run_jobs
from endorsi.training.braking import freeze_braked
from endorsi.training.choices import Choice
from endorsi.training.demonstrations import inherited_scale
from endorsi.training.footage import Footage, of_episode, of_trial
from endorsi.training.policies import (
    check_no_stop_is_lost,
    fit,
    lineage_details,
    load_spec,
    new_policy,
    refusing,
    source_datasets,
)
from endorsi.training.rarity import draw_chances, for_rare_commands, typical_sizes
from endorsi.training.samples import Samples, batches, evenly, join
from endorsi_models.policy import Policy
from endorsi_models.presets import Preset
from endorsi_models.spec import PolicySpec, Scale
from endorsi_models.storage import SPEC_FILE

GPU_FRAMES, CPU_FRAMES = 20_000, 8000
# A CPU needs 30 ms to a second for each answer of a teacher of this size.
LARGE_BYTES, LARGE_FRAMES = 150 << 20, 1000
# Every tenth clip is kept back, to measure the student on frames that it never saw.
HELD_OUT_EVERY = 10
# A good teacher's trials never show it when to stop, so it is also asked about views that have gone astray.
ASTRAY = 0.4  # of the frames
ASTRAY_KINDS = {"covered": 0.45, "part": 0.4, "blank": 0.15}
PART_SIDES = (0.15, 0.8)  # as shares of the frame's
COVERING_PX = 80


class Clip(NamedTuple):
    footage: Footage
    numbers: list[int]  # of the frames to label


@refusing()
def distil(
    workspace: Workspace, parent: Candidate, name: str, choice: Choice, datasets: Sequence[Dataset] = ()
) -> Candidate:
    """The teacher labels frames of its trials and of `datasets`. The student keeps its profile and limits."""
    check_new_name(workspace, name)
    check_no_stop_is_lost(parent)
    manifest, on_gpu = parent.manifest, choice.chosen_device == "cuda"
    plan = msgspec.structs.replace(choice, policy="v2", size="small").preset(manifest.scales, manifest.roles)
    recordings = _recordings(workspace, parent)
    datasets = datasets or _default_datasets(workspace, parent)
    clips = _clips(recordings, datasets, choice.max_frames or _affordable_frames(parent, on_gpu))
    if len(clips) < 2:
        raise Refusal(
            f"distilling {parent.name} needs frames of two trials or episodes. Run it in some trials first."
        )
    teacher = Planner.load(parent, "auto" if on_gpu else "cpu", threads=0)
    robot = manifest.robot or twin_rig().robot
    teacher_spec = load_spec(parent) if SPEC_FILE in manifest.files else None
    spec = msgspec.structs.replace(
        plan.spec,
        frames=plan.spec.frames if "history" in teacher.ports.inputs else 1,
        still_units=teacher_spec.still_units if teacher_spec else 0.0,
    )
    # Only its brake remembers anything, and a VLA is too slow to be shown every frame for that.
    forgetting = teacher_spec is not None and teacher_spec.kind == "vla"
    lessons = _label(teacher, robot, spec, clips, choice.seed, forgetting)
    held_out = join(lessons[::HELD_OUT_EVERY])
    taught = join([lesson for number, lesson in enumerate(lessons) if number % HELD_OUT_EVERY])
    # A graph made elsewhere does not say how large its commands are.
    commands = taught.chunks[:, 0]
    needed = np.maximum(np.percentile(np.abs(commands), 99, axis=0), typical_sizes(commands))
    spec = msgspec.structs.replace(spec, scale=inherited_scale(spec.scale, tuple(needed.tolist())))
    student, losses = _learn(taught, replace(plan, spec=spec), name)
    answers = student.predict(torch.from_numpy(held_out.frames)).numpy()
    details = (
        lineage_details(parent)
        | choice.details
        | {
            "frames": len(taught),
            "held_out_frames": len(held_out),
            "held_out_mae": float(np.abs(answers - held_out.chunks).mean()),
            # What a student that ignored the image would score.
            "constant_mae": float(np.abs(np.median(taught.chunks, axis=0) - held_out.chunks).mean()),
        }
    )
    child = msgspec.structs.replace(
        _rescaled(manifest, spec.scale),
        name=name,
        parent=parent.digest,
        recipe="distil",
        datasets=manifest.datasets | {dataset.name: dataset.digest for dataset in datasets},
        trials=tuple(recording.header.id for recording in recordings),
        details=details,
    )
    return freeze_braked(workspace, student, child, losses)


def _learn(taught: Samples, plan: Preset, name: str) -> tuple[Policy, list[float]]:
    chances = draw_chances(taught.chunks[:, 0], plan.spec.scale)
    source = batches(
        lambda rng, count: taught.take(rng.choice(len(taught), count, p=chances)), plan.batch_size
    )
    student = new_policy(plan.spec, plan.settings.seed)
    settings = plan.settings if chances is None else for_rare_commands(plan.settings)
    return student, fit(student, source, settings, name)


def _rescaled(manifest: Manifest, scales: Scale) -> Manifest:
    """Biases are in normalised units, so they change with the scales."""
    biases = np.multiply(manifest.profile.biases, np.divide(manifest.scales, scales))
    profile = msgspec.structs.replace(manifest.profile, biases=tuple(biases.tolist()))
    return msgspec.structs.replace(manifest, scales=scales, profile=profile)


def _affordable_frames(teacher: Candidate, on_gpu: bool) -> int:
    if on_gpu:
        return GPU_FRAMES
    return LARGE_FRAMES if teacher.size_bytes > LARGE_BYTES else CPU_FRAMES


def _recordings(workspace: Workspace, teacher: Candidate) -> list[Recording]:
    """Of its own trials, and of those that it learned from."""
    recordings = [
        open_recording(workspace, trial.id)
        for trial in select_trials(workspace, sealed=True)
        if trial.seal
        and trial.seal.frames
        and (trial.arming.digest == teacher.digest or trial.id in teacher.manifest.trials)
        # A trial that came in a bundle's ledger may be kept on another machine.
        and (workspace.trials / trial.id).is_dir()
    ]
    for recording in recordings:
        recording.check()
    return recordings


def _default_datasets(workspace: Workspace, teacher: Candidate) -> list[Dataset]:
    """Those that it learned from. A graph made elsewhere names none, and is shown all that are here."""
    if not teacher.manifest.datasets:
        return [load_dataset(workspace, name) for name in dataset_names(workspace)]
    datasets, missing = source_datasets(workspace, teacher)
    for name in missing:
        print(f"Warning: source dataset {name} is not in this workspace, so it is not used", file=sys.stderr)
    return datasets


def _clips(recordings: Sequence[Recording], datasets: Sequence[Dataset], max_frames: int) -> list[Clip]:
    """Trials get half the frames."""
    episodes = [episode for dataset in datasets for episode in dataset.split("train").episodes]
    groups = [group for group in ([*map(of_trial, recordings)], [*map(of_episode, episodes)]) if group]
    clips = []
    for group in groups:
        starts = np.cumsum([0, *map(len, group)])
        chosen = evenly(starts[-1], max_frames // len(groups))
        for footage, start in zip(group, starts, strict=False):
            numbers = chosen[(chosen >= start) & (chosen < start + len(footage))] - start
            if numbers.size:
                clips.append(Clip(footage, numbers.tolist()))
    return clips


def _label(
    teacher: Planner, robot: Robot, student: PolicySpec, clips: list[Clip], seed: int, forgetting: bool
) -> list[Samples]:
    """Clips are decoded on every core. Each has its own memory and noise, over the teacher's one session."""
    lessons: dict[int, Samples] = {}

    def job(number: int) -> Job:
        rng = np.random.default_rng([seed, number])
        footage, numbers = clips[number]
        planner = teacher.branch()
        pictures, answers = [], []
        for seen, chunk in footage.chunks(planner, numbers, robot, int(rng.integers(2**32)), forgetting):
            view = [seen.frame.pixels, *(seen.history if student.frames > 1 else ())]
            if number % HELD_OUT_EVERY and rng.random() < ASTRAY:
                view = _astray(rng, view)
                chunk = planner.branch().plan(_showing(seen, view))
            pictures.append([resize(picture, student.side_px) for picture in view[: student.frames]])
            answers.append(chunk)
            yield
        if not np.isfinite(answers).all():
            raise Refusal("the teacher gives commands that are not finite. Distil another.")
        lessons[number] = Samples.of(np.array(pictures), answers, student.roles)

    run_jobs([job(number) for number in range(len(clips))], "Labelling", "clip")
    return [lessons[number] for number in range(len(clips))]


def _showing(seen: Observation, view: list[Image]) -> Observation:
    now, *earlier = view
    return replace(
        seen,
        frame=replace(seen.frame, pixels=now),
        history=(earlier[0], earlier[1]) if earlier else seen.history,
    )


def _astray(rng: np.random.Generator, view: list[Image]) -> list[Image]:
    """The view with its opening covered, a part that the opening may be out of, or one flat colour."""
    whole = len(view[0])
    match rng.choice(list(ASTRAY_KINDS), p=list(ASTRAY_KINDS.values())):
        case "covered":
            view = [_covered(resize(frame, COVERING_PX)) for frame in view]
        case "part":
            side = round(whole * rng.uniform(*PART_SIDES))
            top, left = rng.integers(whole - side + 1, size=2)
            view = [frame[top : top + side, left : left + side] for frame in view]
        case "blank":
            view = [rng.integers(256, size=(1, 1, 3), dtype=np.uint8)] * len(view)
    sensor_noise = rng.integers(-3, 4, (len(view), whole, whole, 3), np.int16)
    frames = [cv2.resize(frame, (whole, whole)) for frame in view] + sensor_noise
    return list(frames.clip(0, 255).astype(np.uint8))


def _covered(picture: Image) -> Image:
    """Each dark patch, with its rim, is filled in from its surroundings."""
    grey = cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)
    dark = (grey < np.median(grey) / 2).astype(np.uint8)
    return np.asarray(cv2.inpaint(picture, cv2.dilate(dark, np.ones((7, 7), np.uint8)), 3, cv2.INPAINT_NS))
