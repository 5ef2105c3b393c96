"""Trains, exports and runs each kind of policy on CUDA. It needs no workspace, data or network.

Usage: python -m benchmarks.gpu_check [--device cpu] [--steps N] [--policy NAME ...]
It fails unless the loss falls, the graph runs where it was asked to, and it answers there as on the CPU.
`--device cpu` checks only the check.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import msgspec
import numpy as np
import transformers

from endorsi.errors import Refusal
from endorsi.evidence.datasets import Dataset
from endorsi.evidence.lessons import LOSSES_FILE
from endorsi.evidence.workspace import Workspace
from endorsi.runtime.planner import Planner
from endorsi.training.choices import Choice
from endorsi.training.scoring import replay, source_steps
from endorsi.training.train import train_candidate
from tests.policy_builders import IMAGE_KINDS, add_sources, save_backbone

PUBLISHED = "published-act"
# Another device adds in another order, so this is wider than the export's own tolerance.
TOLERANCE_UNITS = 0.01


def choice_for(name: str, folder: Path) -> Choice:
    """The backbones have random weights, so that nothing is fetched."""
    if name == "vla":
        return Choice(policy="vla", size="small", backbone=save_backbone(folder / name, "qwen"))
    if name == PUBLISHED:
        config = transformers.ResNetConfig(
            depths=[2] * 4, hidden_sizes=[64, 128, 256, 512], layer_type="basic"
        )
        transformers.ResNetModel(config).save_pretrained(folder / name)
        return Choice(policy="act", size="published", backbone=str(folder / name), learning_rate=1e-4)
    return Choice(policy=name, size="small")


def passes(workspace: Workspace, dataset: Dataset, name: str, choice: Choice) -> bool:
    candidate = train_candidate(workspace, name, [dataset], choice)
    losses = msgspec.json.decode(candidate.read(LOSSES_FILE))
    early, *_, late = map(np.mean, np.array_split(losses, 5))
    planner, split = Planner.load(candidate, choice.device), dataset.split("validation")
    there, here = (
        replay(each, split, source_steps(split)) for each in (planner, Planner.load(candidate, "cpu"))
    )
    difference = np.abs(there - here).max()
    passed = bool(late < early and difference <= TOLERANCE_UNITS)
    print(
        f"{'ok' if passed else 'FAILED':7}{name:14} loss {early:.3f} to {late:.3f}; "
        f"p99 {planner.warm_p99_ms():.1f} ms on {planner.provider}, {difference:.1e} units from the CPU",
        flush=True,
    )
    return passed


def main() -> None:
    names = [*IMAGE_KINDS, "vla", PUBLISHED]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", choices=["cuda", "cpu"], default="cuda")
    parser.add_argument("--steps", type=int, default=200)
    parser.add_argument("--policy", nargs="+", choices=names, default=names)
    arguments = parser.parse_args()
    effort = {"device": arguments.device, "steps": arguments.steps, "batch_size": 16}
    with tempfile.TemporaryDirectory() as folder:
        workspace = Workspace.create(Path(folder, "workspace"))
        tracking, _ = add_sources(workspace, steps=20)
        try:
            results = [
                passes(
                    workspace,
                    tracking,
                    name,
                    msgspec.structs.replace(choice_for(name, Path(folder)), **effort),
                )
                for name in arguments.policy
            ]
        except Refusal as refusal:
            sys.exit(f"FAILED: {refusal}")
    sys.exit(not all(results))


if __name__ == "__main__":
    main()
