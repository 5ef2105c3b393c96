"""`train`: one policy from demonstrations, frozen as a candidate."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import msgspec
import numpy as np

from endorsi.errors import Refusal
from endorsi.evidence.candidates import Candidate, Manifest, Profile, check_new_name, load_candidate
from endorsi.evidence.datasets import Dataset, dataset_names, load_dataset
from endorsi.evidence.lessons import LOSSES_FILE
from endorsi.evidence.workspace import Workspace
from endorsi.research.evolution.gen1 import gen1_preset, make_gen1
from endorsi.research.evolution.sources import Sources, advances
from endorsi.training.braking import freeze_braked, share_held_back
from endorsi.training.choices import BRAKE, DEFAULT_ENSEMBLE_K, ENSEMBLED, Choice
from endorsi.training.cloning import Cloning
from endorsi.training.demonstrations import inherited_scale, instruction_of, joint_scale
from endorsi.training.jobs import run_as_group
from endorsi.training.policies import (
    check_no_stop_is_lost,
    freeze_policy,
    lineage_details,
    load_spec,
    refusing,
)

# In the workspace: checkpoints of unfinished runs, and loss curves. Neither is evidence.
RUNS = "runs"
HELD_BACK = "held_back"  # in a manifest's details: by dataset, the share of its advances that the brake stops


def train_together(
    workspace: Workspace, name: str, job: Callable[[], Candidate], choice: Choice, processes: int
) -> Candidate:
    """Run `job`, which trains and freezes `name`, on this many processes."""
    if processes == 1:
        return job()
    check_new_name(workspace, name)
    run_as_group(job, processes, choice.chosen_device)
    return load_candidate(workspace, name)


def train_gen1(workspace: Workspace, name: str, sources: Sources, choice: Choice) -> Candidate:
    if choice.policy == ENSEMBLED:
        raise Refusal("train Gen1 as v2, then use `endorsi candidate revise --decoding ensemble`.")
    plan = choice.adjust(gen1_preset(sources, choice.kind, choice.chosen_size))
    identity = f"gen1-{Cloning([sources.tracking, sources.navigation], sources.robot, plan).identity}"
    with _checkpoint(workspace, name, identity) as checkpoint, refusing():
        return make_gen1(workspace, name, sources, plan, checkpoint, details=choice.details)


def train_candidate(
    workspace: Workspace,
    name: str,
    datasets: Sequence[Dataset],
    choice: Choice,
    instruction: str | None = None,
    recipe: str = "train",
) -> Candidate:
    """Clone the demonstrations, for the first one's robot.

    A VLA learns each dataset's instruction, and runs under `instruction`.
    """
    robot = datasets[0].manifest.robot
    manifest = Manifest(
        name=name,
        robot=robot,
        instruction=instruction or ("" if choice.image_only else instruction_of(datasets[0])),
        decoding="ensemble" if choice.policy == ENSEMBLED else "newest",
        ensemble_k=DEFAULT_ENSEMBLE_K if choice.policy == ENSEMBLED else 0.0,
        recipe=recipe,
        details={"policy": choice.policy} | choice.details,
    )
    plan = choice.preset(joint_scale(datasets, robot), robot.roles)
    return _clone(workspace, manifest, Cloning(datasets, robot, plan))


def train_further(
    workspace: Workspace,
    name: str,
    datasets: Sequence[Dataset],
    choice: Choice,
    instruction: str | None,
    parent: Candidate,
) -> Candidate:
    """Clone the demonstrations, starting from the weights of `parent`."""
    check_no_stop_is_lost(parent)
    spec, robot = load_spec(parent), parent.manifest.robot_on(datasets[0].manifest.robot)
    # A navigator steers in millimetres and degrees, so another scale would multiply all its speeds.
    if spec.kind != "navigator":
        spec = msgspec.structs.replace(spec, scale=inherited_scale(spec.scale, joint_scale(datasets, robot)))
    manifest = msgspec.structs.replace(
        parent.manifest,
        name=name,
        robot=robot,
        instruction=instruction or parent.manifest.instruction,
        # Demonstrations say what the motors did, so the parent's profile must not act on them again.
        profile=Profile(),
        parent=parent.digest,
        recipe="train",
        details=lineage_details(parent) | {"policy": spec.kind} | choice.details,
        trials=(),
        outcomes={},
    )
    return _clone(workspace, manifest, Cloning(datasets, robot, choice.continuing(spec), parent))


def _clone(workspace: Workspace, manifest: Manifest, cloning: Cloning) -> Candidate:
    check_new_name(workspace, manifest.name)
    with _checkpoint(workspace, manifest.name, cloning.identity) as checkpoint:
        policy, losses = cloning.learn(manifest.name, checkpoint)
        plan = cloning.plan
        details = manifest.details | {
            "size": plan.spec.size,
            "parameters": sum(parameter.numel() for parameter in policy.parameters()),
            "steps": plan.settings.steps,
            "batch_size": plan.batch_size,
            "seed": plan.settings.seed,
            "validation": cloning.validate(policy),
        }
        datasets = manifest.datasets | {dataset.name: dataset.digest for dataset in cloning.datasets}
        advancing = list(filter(advances, cloning.datasets))
        if advancing and details.get(BRAKE, True) and plan.spec.kind != "navigator":
            details[HELD_BACK] = {each.name: share_held_back(each, plan.spec.side_px) for each in advancing}
        manifest = msgspec.structs.replace(manifest, details=details, datasets=datasets)
        freeze = freeze_braked if advancing or BRAKE in details else freeze_policy
        return freeze(workspace, policy, manifest, losses)


@contextmanager
def _checkpoint(workspace: Workspace, name: str, identity: str) -> Iterator[Path]:
    """Where a run keeps its state. The file outlives any failure, so that the same command resumes."""
    path = workspace.root / RUNS / f"{name}-{identity}.safetensors"
    path.parent.mkdir(exist_ok=True)
    yield path
    path.unlink(missing_ok=True)


def find_datasets(workspace: Workspace, names: Sequence[str]) -> list[Dataset]:
    """Those named; with no name, all that the workspace has."""
    if not (names := names or list(dataset_names(workspace))):
        raise Refusal(
            "this workspace has no dataset. Make one with `endorsi data import` or `endorsi data collect`."
        )
    return [load_dataset(workspace, name) for name in dict.fromkeys(names)]


def draw_loss_curve(workspace: Workspace, candidate: Candidate) -> Path:
    from matplotlib.figure import Figure

    losses = np.array(msgspec.json.decode(candidate.read(LOSSES_FILE), type=list[float]))
    steps, span = np.arange(1, len(losses) + 1), max(1, len(losses) // 50)
    figure = Figure(figsize=(6, 3.2), layout="constrained")
    axes = figure.subplots()
    axes.plot(steps, losses, color="0.8", linewidth=0.6)
    axes.plot(steps[span - 1 :], np.convolve(losses, np.ones(span) / span, "valid"))
    axes.set(xlabel="step", ylabel="training loss", yscale="log")
    path = workspace.root / RUNS / f"{candidate.name}-loss.png"
    path.parent.mkdir(exist_ok=True)
    figure.savefig(path, dpi=120)
    return path
