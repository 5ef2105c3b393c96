"""One launch of one side of `lerobot_act.py`. Each side imports only what it needs, and that is timed."""

import json
import os
import sys
import time
from collections.abc import Callable
from statistics import median

CAMERA, STATE = "observation.images.endoscope", "observation.state"
WARM_UP, RUNS = 3, 20


def prepare(folder: str) -> None:
    """LeRobot's ACT at its default size, with chunks of 8 steps. Its speed does not depend on its weights."""
    from lerobot.configs.types import FeatureType, PolicyFeature
    from lerobot.policies.act.configuration_act import ACTConfig
    from lerobot.policies.act.modeling_act import ACTPolicy

    config = ACTConfig(
        input_features={
            CAMERA: PolicyFeature(FeatureType.VISUAL, (3, 224, 224)),
            STATE: PolicyFeature(FeatureType.STATE, (1,)),
        },
        output_features={"action": PolicyFeature(FeatureType.ACTION, (3,))},
        chunk_size=8,
        n_action_steps=8,
        pretrained_backbone_weights=None,
        device="cpu",
    )
    policy = ACTPolicy(config)
    policy.save_pretrained(folder)
    print(f"LeRobot's ACT has {sum(p.numel() for p in policy.parameters()) / 1e6:.2f} M parameters.")


def lerobot(folder: str) -> Callable[[], object]:
    import torch
    from lerobot.policies.act.modeling_act import ACTPolicy

    policy = ACTPolicy.from_pretrained(folder)
    batch = {CAMERA: torch.rand(1, 3, 224, 224), STATE: torch.zeros(1, 1)}
    return torch.inference_mode()(lambda: policy.predict_action_chunk(batch))


def endorsi(workspace: str, name: str) -> Callable[[], object]:
    from pathlib import Path

    import numpy as np

    from endorsi.evidence.candidates import load_candidate
    from endorsi.evidence.workspace import Workspace
    from endorsi.runtime.frames import Frame
    from endorsi.runtime.interfaces import Observation
    from endorsi.runtime.planner import Planner

    candidate = load_candidate(Workspace(Path(workspace)), name)
    planner = Planner.load(candidate, "cpu", int(os.environ["OMP_NUM_THREADS"]))
    pixels = np.random.default_rng(0).integers(0, 256, (400, 400, 3), np.uint8)
    return lambda: planner.plan(Observation(Frame(pixels, 0), (pixels, pixels), 0))


def report(infer: Callable[[], object]) -> None:
    infer()
    result = {"first_chunk_at_s": time.monotonic(), "launch_cpu_s": time.process_time()}
    spans = []
    for _ in range(WARM_UP + RUNS):
        wall_s, cpu_s = time.perf_counter(), time.process_time()
        infer()
        spans.append((time.perf_counter() - wall_s, time.process_time() - cpu_s))
    wall_ms, cpu_ms = (1000 * median(column) for column in zip(*spans[WARM_UP:], strict=True))
    print(json.dumps(result | {"inference_ms": wall_ms, "inference_cpu_ms": cpu_ms}))


if __name__ == "__main__":
    side, *words = sys.argv[1:]
    if side == "prepare":
        prepare(*words)
    elif side == "lerobot":
        report(lerobot(*words))
    else:
        report(endorsi(*words))
