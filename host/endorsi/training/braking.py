"""Freezes a trained policy behind the brake, since no demonstration teaches a stop at a wall."""

from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
import torch

from endorsi.evidence.candidates import Candidate, Manifest
from endorsi.evidence.datasets import Dataset
from endorsi.evidence.video import resize
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import twin_rig
from endorsi.training.choices import BRAKE
from endorsi.training.policies import freeze_policy
from endorsi.training.samples import evenly
from endorsi_core import STILL_UNITS
from endorsi_models.brake import Lookout, openness
from endorsi_models.navigator.head import RISE_MM_S
from endorsi_models.navigator.perception import SIDE_PX
from endorsi_models.policy import Policy

SAMPLED_ADVANCES = 200


def freeze_braked(
    workspace: Workspace,
    policy: Policy,
    manifest: Manifest,
    losses: Sequence[float] = (),
    extra: Mapping[str, bytes] | None = None,
) -> Candidate:
    """As `freeze_policy`. A navigator stops by itself, and a manifest's details may decline the brake."""
    spec, details = msgspec.structs.replace(policy.spec, rise_units=0.0), dict(manifest.details)
    if spec.kind == "navigator" or "insert" not in spec.roles:
        details.pop(BRAKE, None)
    elif details.setdefault(BRAKE, True):
        rise_units = RISE_MM_S / (manifest.robot or twin_rig().robot).axis("insert").rate
        spec = msgspec.structs.replace(
            spec, still_units=max(spec.still_units, STILL_UNITS), rise_units=rise_units
        )
    braked = Policy(spec, policy.encoder, policy.head).eval()
    return freeze_policy(workspace, braked, msgspec.structs.replace(manifest, details=details), losses, extra)


@torch.no_grad()
def share_held_back(dataset: Dataset, side_px: int) -> float:
    """Of the steps at which the dataset advances, in its frames of this size."""
    split = dataset.split("train")
    steps = np.flatnonzero(split.actions[:, dataset.manifest.robot.index("insert")] >= STILL_UNITS)
    if not len(steps):
        return 0.0
    frames = split.frames(side_px)[steps[evenly(len(steps), SAMPLED_ADVANCES)]]
    pictures = torch.from_numpy(np.array([resize(frame, SIDE_PX) for frame in frames]))
    return float((openness(Lookout()(pictures)) < 0.5).float().mean())
