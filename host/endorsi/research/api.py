"""All that a recipe needs inside the sandbox: the evidence, the parts of a policy, and a way to hand one in.

parent = api.parent()
policy = api.load_policy(parent)
api.teach(policy, api.paper(api.evidence(parent, policy.spec)), "the paper's rule")
api.save(policy, parent)
"""

import shutil
from itertools import chain
from typing import Any, NamedTuple, TypeVar
from weakref import WeakKeyDictionary

import msgspec
import numpy as np
import safetensors.torch
import torch
from numpy.typing import NDArray
from torch import nn

from endorsi.errors import Refusal
from endorsi.evidence.candidates import GRAPH, Candidate, Manifest, Profile
from endorsi.evidence.datasets import Dataset
from endorsi.evidence.files import new_folder, read_json, to_json
from endorsi.evidence.recordings import Recording
from endorsi.evidence.splits import Split
from endorsi.evidence.trials import weightiest_kind
from endorsi.evidence.video import Image, resize
from endorsi.research.evolution import recipe
from endorsi.research.evolution.gathering import gather
from endorsi.research.evolution.hindsight.recipe import hindsight
from endorsi.research.evolution.paper import avoidance_targets, paper, success_only
from endorsi.research.evolution.recipe import Effort, Evidence, Lesson
from endorsi.research.evolution.trial import Trial
from endorsi.robot.rigs import Platform
from endorsi.robot.robot import Robot
from endorsi.runtime.planner import Planner
from endorsi.sandbox import inside
from endorsi.sandbox.inside import Named, candidates, datasets, parent, robot, trials, tried
from endorsi.sandbox.layout import FORGED, KEPT_SOURCE, KEPT_WEIGHTS, PROPOSAL, SCRATCH, SUBMISSION, Proposal
from endorsi.training import perceiving, validation
from endorsi.training.augment import flipped, recoloured
from endorsi.training.footage import of_trial
from endorsi.training.perceiving import navigator_of
from endorsi.training.policies import fit, new_policy, open_graph, refusing
from endorsi.training.samples import Samples, batches, join, mix
from endorsi_export.exporter import export
from endorsi_export.graph import Graph, graph_of
from endorsi_export.resize import AreaResize
from endorsi_models.batch import Batch
from endorsi_models.encoders import Encoder
from endorsi_models.heads.base import Head
from endorsi_models.heads.regression import ChunkHead
from endorsi_models.navigator.perception import SIDE_PX, Percept
from endorsi_models.policy import Policy
from endorsi_models.spec import PolicySpec
from endorsi_models.storage import SPEC_FILE, WEIGHTS_FILE, from_files, to_files
from endorsi_models.training import TrainSettings

__all__ = [
    "AreaResize",
    "Batch",
    "Candidate",
    "ChunkHead",
    "Dataset",
    "Effort",
    "Encoder",
    "Evidence",
    "Graph",
    "Head",
    "Lesson",
    "Percept",
    "Policy",
    "PolicySpec",
    "Profile",
    "Recording",
    "Robot",
    "Samples",
    "Split",
    "TrainSettings",
    "Trial",
    "avoidance_targets",
    "batches",
    "candidates",
    "datasets",
    "evidence",
    "fit",
    "flipped",
    "graph_of",
    "hindsight",
    "join",
    "load_policy",
    "load_weights",
    "mix",
    "navigator_of",
    "new_navigator",
    "new_policy",
    "paper",
    "parent",
    "perceive",
    "recoloured",
    "replay",
    "robot",
    "save",
    "success_only",
    "teach",
    "trials",
    "tried",
    "validation_mae",
]

Module = TypeVar("Module", bound=nn.Module)

# The settings that lessons have given each policy.
_taught: WeakKeyDictionary[nn.Module, dict[str, Any]] = WeakKeyDictionary()


class Replayed(NamedTuple):
    chunks: NDArray[np.float32]
    states: NDArray[np.float32]


def evidence(
    candidate: Named | None,
    spec: PolicySpec | None = None,
    platform: Platform | None = None,
    scene: str | None = None,
) -> Evidence:
    """What the built-in recipes take: the trials of a candidate and of its ancestors, the drives that they
    learned from or else those of `scene`, and its source data. With no candidate, the drives alone."""
    lineage = _lineage(inside.find(candidate)) if candidate else []
    newest = lineage[-1] if lineage else None
    entries = inside.entries(scene)
    # A forged candidate lists all that it could see, which may hold drives along other routes.
    listing = [each for each in lineage if each.manifest.recipe != FORGED]
    learned_from = {trial for each in listing for trial in each.manifest.trials}
    drives = [entry for entry in entries if entry.by_hand]
    if listing and not scene:
        drives = [entry for entry in drives if entry.id in learned_from]
    by_age = [[entry for entry in entries if entry.arming.digest == each.digest] for each in lineage]
    kind = weightiest_kind(by_age[-1] if by_age else drives)
    found = inside.opened([*drives, *chain(*by_age)], robot(newest), kind, platform)
    if newest is None:
        return gather(None, found, spec=spec).evidence
    sources = [each for name, each in datasets().items() if name in newest.manifest.datasets]
    own = _spec(newest)
    policy = load_policy(newest) if own and own.kind == "navigator" else None
    return gather(newest, found, policy, spec or own, sources).evidence


def _lineage(candidate: Candidate) -> list[Candidate]:
    """Its ancestors that the sandbox holds, oldest first, and then itself."""
    digest = candidate.manifest.parent
    ancestors = _lineage(inside.find(digest)) if digest and digest in inside.index().candidates else []
    return [*ancestors, candidate]


def teach(policy: Policy, lesson: Lesson, label: str) -> list[float]:
    """Update `policy` in place, and return each step's loss. `save` gives it the lesson's profile."""
    _taught[policy] = _taught.get(policy, {}) | lesson.settings
    return recipe.teach(policy, lesson, label)


def new_navigator(axes: Robot | None = None, like: Policy | None = None) -> Policy:
    """The default recipe's policy, for `robot()` and with no route. It sees as `like` or the starter does."""
    return perceiving.new_navigator(axes or robot(), like)


def perceive(navigator: Policy, pictures: Image) -> Percept:
    """What a navigator sees in square RGB pictures, [N, side, side, 3]. For the points (up, left) to aim at,
    from -1 to 1, use `navigator_of(navigator).steering.aim(percept.ways)`."""
    if navigator.spec.kind != "navigator":
        raise Refusal("only a navigator perceives. Use `api.new_navigator()`.")
    pictures = np.asarray(pictures)
    small = [resize(picture, SIDE_PX) for picture in pictures.reshape(-1, *pictures.shape[-3:])]
    return perceiving.perceive(navigator, torch.from_numpy(np.stack(small)))


def replay(trial: Trial, candidate: Named | None = None) -> Replayed:
    """The `chunks` and `states` that a candidate's graph, or the one that `save` wrote, gives at each frame
    of a trial. The video is compressed, so they are close to the trial's own, and not the same."""
    spoken = robot(candidate or _saved().parent)
    planner = Planner.load(inside.find(candidate), "cpu") if candidate else open_graph(SCRATCH / SUBMISSION)
    footage, seed = of_trial(trial.recording), trial.recording.header.arming.conditions.seed
    chunks, states = [], []
    for _, chunk in footage.chunks(planner, range(len(footage)), spoken, seed):
        chunks.append(chunk)
        states.append(planner.state)
    return Replayed(np.array(chunks), np.array(states))


def _stored(candidate: Candidate, file: str) -> str:
    return KEPT_WEIGHTS + file if KEPT_WEIGHTS + file in candidate.manifest.files else file


def _spec(candidate: Candidate) -> PolicySpec | None:
    file = _stored(candidate, SPEC_FILE)
    if file not in candidate.manifest.files:
        return None
    return msgspec.json.decode(candidate.read(file), type=PolicySpec)


@refusing()
def load_policy(candidate: Named) -> Policy:
    """The torch policy of a candidate with a built-in architecture."""
    found = inside.find(candidate)
    if _stored(found, WEIGHTS_FILE) not in found.manifest.files:
        raise Refusal(f"candidate {found.name} is a graph without weights. Start from `api.new_navigator()`.")
    custom = Refusal(
        f"candidate {found.name} has an architecture of its own. Build it as its source does, in "
        f"{found.folder / KEPT_SOURCE}, and fill it with `api.load_weights(module, candidate)`."
    )
    if _spec(found) is None:
        raise custom
    try:
        return from_files(lambda file: found.read(_stored(found, file)))
    except RuntimeError as error:  # the weights do not fit the built-in layers
        raise custom from error


def load_weights(module: Module, candidate: Named) -> Module:
    """For an architecture of your own: build it as it was saved, and this fills in the weights."""
    found = inside.find(candidate)
    module.load_state_dict(safetensors.torch.load(found.read(_stored(found, WEIGHTS_FILE))))
    return module


@refusing()
def save(policy: Policy | Graph, parent: Named | None = None, **settings: Any) -> None:
    """Export to /scratch/submission, replacing what was there, after checking the graph against torch.

    `settings` may be `profile`, `instruction`, `decoding`, `ensemble_k` and `scales`. Those left out are
    as its lessons set them, or else as in `parent`, the candidate that this one descends from.
    """
    inherited = _inherited(policy, inside.find(parent)) if parent else {}
    proposal = Proposal(**inherited | _taught.get(policy, {}) | settings)
    roles = robot(proposal.parent).roles
    if isinstance(policy, Policy):
        policy = policy.instructed(proposal.instruction)
        proposal = msgspec.structs.replace(proposal, scales=policy.spec.scale)
        graph, files = graph_of(policy), to_files(policy)
        fits = policy.spec.roles == roles
    else:
        weights = {name: value.contiguous() for name, value in policy.state_dict().items()}
        graph, files = policy, {WEIGHTS_FILE: safetensors.torch.save(weights)}
        fits = policy.axes == len(roles)
    if not fits:
        raise Refusal(
            f"the robot has the axes {', '.join(roles)}. Give a spec these `roles`, or a graph `axes`."
        )
    shutil.rmtree(SCRATCH / SUBMISSION, ignore_errors=True)
    with new_folder(SCRATCH / SUBMISSION) as folder:
        export(graph, folder / GRAPH)
        for name, content in (files | {PROPOSAL: to_json(proposal)}).items():
            (folder / name).write_bytes(content)


def _inherited(policy: Policy | Graph, parent: Candidate) -> dict[str, Any]:
    keys, before = Proposal.__struct_fields__, _spec(parent)
    was_navigator = before is not None and before.kind == "navigator"
    if isinstance(policy, Policy) and policy.spec.kind == "navigator" and not was_navigator:
        # A navigator's commands are what the motors should do, so no other policy's gains may act on them.
        keys = ("instruction",)
    return {key: getattr(parent.manifest, key) for key in keys} | {"parent": parent.digest}


def _saved() -> Proposal:
    return read_json(SCRATCH / SUBMISSION / PROPOSAL, Proposal, "Call `api.save` first.")


def validation_mae(dataset: Dataset) -> float:
    """The error of what `save` wrote, in the dataset's motor units, as it is worked out on submission."""
    manifest = Manifest(name=SUBMISSION, robot=robot(_saved().parent))
    return validation.validation_mae(open_graph(SCRATCH / SUBMISSION), dataset, manifest)
