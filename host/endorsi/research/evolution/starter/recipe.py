"""`train --recipe starter`."""

import math

from endorsi.evidence.candidates import Candidate, Manifest, check_new_name
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import Rig
from endorsi.training.perceiving import new_navigator
from endorsi.training.policies import freeze_policy
from endorsi_models.navigator.shipped import perception_of
from endorsi_models.policy import build


def make_starter(
    workspace: Workspace, name: str, rig: Rig, steps: int | None = None, seed: int = 0
) -> Candidate:
    """Freeze a starter. It has the shipped weights, or with `steps` is trained from nothing as they were."""
    check_new_name(workspace, name)
    policy, losses = new_navigator(rig.robot, delay_ms=rig.geometry.delay_ms), []
    details: dict[str, object] = {"generation": 1, "policy": policy.spec.kind, "weights": "shipped"}
    if steps:
        # Only this way needs the twin's compiled optics.
        from endorsi.research.evolution.starter import teaching

        policy.load_state_dict(policy.state_dict() | perception_of(build(policy.spec, seed)))
        gallery = teaching.render(seed, math.ceil(steps / teaching.STEPS_AN_ANATOMY))
        losses = teaching.teach(policy, gallery, steps, seed)
        losses += teaching.harden(policy, gallery, math.ceil(steps * teaching.HARDENING_SHARE), seed)
        details |= {"weights": "trained here", "steps": steps, "seed": seed}
    return freeze_policy(
        workspace, policy, Manifest(name=name, robot=rig.robot, recipe="starter", details=details), losses
    )
