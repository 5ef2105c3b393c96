"""Torch policies on one side, frozen candidates on the other."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import msgspec
import torch

from endorsi.errors import Refusal
from endorsi.evidence import files
from endorsi.evidence.candidates import (
    GRAPH,
    Candidate,
    Manifest,
    check_new_name,
    freeze,
    load_candidate,
    revise,
)
from endorsi.evidence.datasets import Dataset, dataset_names, load_dataset
from endorsi.evidence.lessons import LOSSES_FILE
from endorsi.evidence.workspace import Workspace
from endorsi.progress import progress
from endorsi.research.evolution.profiles import TRACKING_SCALES
from endorsi.runtime.graph import graph_files
from endorsi.runtime.planner import Planner
from endorsi.sandbox.layout import KEPT_SOURCE, RECIPE
from endorsi.training.choices import BRAKE
from endorsi_export.exporter import export
from endorsi_export.graph import Graph, graph_of
from endorsi_models.batch import BatchSource
from endorsi_models.errors import ModelError
from endorsi_models.navigator.head import Navigator
from endorsi_models.policy import Policy, build
from endorsi_models.spec import PolicySpec
from endorsi_models.storage import SPEC_FILE, from_files, to_files
from endorsi_models.training import TrainSettings, train


@contextmanager
def refusing() -> Iterator[None]:
    """Turn the models' errors into the one that users read."""
    try:
        yield
    except ModelError as error:
        raise Refusal(str(error)) from error
    except torch.OutOfMemoryError as error:
        raise Refusal(
            "the GPU ran out of memory. Close what else uses it (see `nvidia-smi`), or use a smaller "
            "--batch-size or --size."
        ) from error


@refusing()
def new_policy(spec: PolicySpec, seed: int = 0) -> Policy:
    return build(spec, seed)


@refusing()
def fit(
    policy: Policy, source: BatchSource, settings: TrainSettings, label: str, checkpoint: Path | None = None
) -> list[float]:
    """Train in place under a progress bar, and return each step's loss."""
    resumed = checkpoint is not None and checkpoint.exists()
    bar = partial(progress, label=f"{label} (resumed)" if resumed else label, unit="step")
    return train(policy, source, settings, progress=bar, checkpoint=checkpoint)


def load_spec(candidate: Candidate) -> PolicySpec:
    if SPEC_FILE not in candidate.manifest.files:
        forged = KEPT_SOURCE + RECIPE in candidate.manifest.files
        remedy = (
            "Use `endorsi evolve --recipe own`."
            if forged
            else "Use one that `endorsi train` or `evolve` made."
        )
        raise Refusal(f"candidate {candidate.name} is a graph without the torch policy behind it. {remedy}")
    return msgspec.json.decode(candidate.read(SPEC_FILE), type=PolicySpec)


@refusing()
def load_policy(candidate: Candidate) -> Policy:
    """A fresh copy of the torch policy that a candidate was exported from."""
    load_spec(candidate)
    return from_files(candidate.read)


def check_no_stop_is_lost(candidate: Candidate) -> None:
    """For training that sees single pictures, and so can neither learn nor keep a place along a route."""
    if SPEC_FILE not in candidate.manifest.files or load_spec(candidate).kind != "navigator":
        return
    head = load_policy(candidate).head
    if isinstance(head, Navigator) and head.route.stops:
        raise Refusal(
            f"{candidate.name} stops at the end of a route, and this child would no longer know where that "
            f"is. Improve it with `endorsi evolve {candidate.name}`."
        )


@refusing()
def freeze_policy(
    workspace: Workspace,
    policy: Policy,
    manifest: Manifest,
    losses: Sequence[float] = (),
    extra: Mapping[str, bytes] | None = None,
) -> Candidate:
    """Freeze a policy's graph, weights and loss curve, with any `extra` files.

    A VLA's graph takes the manifest's instruction.
    """
    if policy.spec.roles != manifest.roles:
        raise Refusal(
            f"the policy drives {', '.join(policy.spec.roles)}, and its manifest says "
            f"{', '.join(manifest.roles)}. Give the manifest the policy's `robot`."
        )
    policy = policy.instructed(manifest.instruction)
    instruction = policy.spec.instruction or manifest.instruction
    manifest = msgspec.structs.replace(manifest, scales=policy.spec.scale, instruction=instruction)
    kept = to_files(policy) | ({LOSSES_FILE: msgspec.json.encode(losses)} if losses else {})
    return freeze_graph(workspace, graph_of(policy), manifest, {**kept, **(extra or {})})


@refusing()
def freeze_graph(
    workspace: Workspace, graph: Graph, manifest: Manifest, kept: Mapping[str, bytes]
) -> Candidate:
    """Export a graph, check it against torch, and freeze it beside the `kept` files.

    Of a group of processes that trained together, the first does this while the others wait.
    """
    if not torch.distributed.is_initialized():
        return _export_and_freeze(workspace, graph, manifest, kept)
    if torch.distributed.get_rank() == 0:
        _export_and_freeze(workspace, graph, manifest, kept)
    torch.distributed.barrier()
    return load_candidate(workspace, manifest.name)


def _export_and_freeze(
    workspace: Workspace, graph: Graph, manifest: Manifest, kept: Mapping[str, bytes]
) -> Candidate:
    check_new_name(workspace, manifest.name)
    with files.partial(workspace.candidates) as folder:
        folder.mkdir()
        details = manifest.details | {"parity_units": export(graph, folder / GRAPH)}
        exported = {path.name: path for path in folder.iterdir()}
        return freeze(workspace, msgspec.structs.replace(manifest, details=details), {**exported, **kept})


def open_graph(folder: Path) -> Planner:
    """A graph that is exported but not yet frozen, on the CPU."""
    content = {name: path.read_bytes() for name, path in graph_files(folder / GRAPH).items()}
    return Planner(content.pop(GRAPH), content, provider="cpu")


def source_datasets(workspace: Workspace, candidate: Candidate) -> tuple[list[Dataset], list[str]]:
    """The datasets that a candidate learned from, and the names of those that this workspace lacks."""
    here, wanted = dataset_names(workspace), candidate.manifest.datasets
    missing = [name for name, digest in wanted.items() if here.get(name) != digest]
    return [load_dataset(workspace, name) for name in wanted if name not in missing], missing


def lineage_details(parent: Candidate) -> dict[str, Any]:
    """What any child needs of its parent's details, if it is to be evolved further."""
    return {
        key: value
        for key, value in parent.manifest.details.items()
        if key in ("generation", TRACKING_SCALES, BRAKE)
    }


def with_instruction(
    workspace: Workspace, candidate: Candidate, instruction: str, name: str, **changes: Any
) -> Candidate:
    """A child under another instruction, with any other manifest `changes`.

    A VLA's graph holds its instruction, so it is exported again. To other policies the text is only a label.
    """
    if not candidate.holds_instruction or load_spec(candidate).instruction is None:
        return revise(workspace, candidate, name, instruction=instruction, **changes)
    check_new_name(workspace, name)
    if not instruction.strip():
        raise Refusal(f"{candidate.name} acts on its instruction, so that cannot be empty. Give one.")
    manifest = msgspec.structs.replace(
        candidate.manifest,
        name=name,
        parent=candidate.digest,
        recipe="revise",
        instruction=instruction,
        details=lineage_details(candidate),
        **changes,
    )
    return freeze_policy(workspace, load_policy(candidate), manifest)
