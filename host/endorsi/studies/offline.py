"""`study offline`: the paper's comparison of policies on held-out demonstrations.

Every run is trained, and the design is chosen and recorded, before any test episode is read.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from io import BytesIO
from pathlib import Path

import msgspec
import numpy as np

from endorsi.errors import Refusal
from endorsi.evidence.datasets import Dataset, read_test_split
from endorsi.evidence.files import new_folder, write_whole
from endorsi.evidence.lessons import LOSSES_FILE
from endorsi.evidence.splits import Split
from endorsi.evidence.workspace import Workspace
from endorsi.studies.offline_tables import CommandsBySeed, Selection, Task, ensembled, select, tabulate
from endorsi.training.choices import ENSEMBLED, Choice
from endorsi.training.cloning import Cloning
from endorsi.training.demonstrations import joint_scale, predict_chunks
from endorsi.training.jobs import Cluster, run_jobs
from endorsi.training.policies import refusing
from endorsi.training.scoring import Steps, source_steps
from endorsi_models.policy import Policy
from endorsi_models.presets import Preset
from endorsi_models.storage import from_files, to_files

# In the workspace. A run that has finished is found here, and is not trained again.
FOLDER = Path("studies", "offline")
ENSEMBLE_KS = (0.0, 0.1, 0.3, 1.0, 3.0)


@dataclass(frozen=True)
class Run:
    """One policy trained on one dataset with one seed."""

    dataset: Dataset
    plan: Preset
    stride: int
    root: Path

    @property
    def cloning(self) -> Cloning:
        return Cloning([self.dataset], self.dataset.manifest.robot, self.plan)

    @property
    def folder(self) -> Path:
        return self.root / f"{self.dataset.name}-{self.plan.spec.kind}-{self.cloning.identity}"

    def chunks_file(self, split_name: str) -> Path:
        return self.folder / f"{split_name}-{self.stride}.npy"

    def chunks(self, split_name: str) -> np.ndarray:
        return np.asarray(np.load(self.chunks_file(split_name)))

    def train(self) -> None:
        if self.folder.exists():
            policy = self._load()
        else:
            checkpoint = self.root / f"{self.folder.name}.safetensors"
            label = f"{self.plan.spec.kind} on {self.dataset.name}, seed {self.plan.settings.seed}"
            policy, losses = self.cloning.learn(label, checkpoint)
            with new_folder(self.folder) as folder:
                for name, content in (to_files(policy) | {LOSSES_FILE: msgspec.json.encode(losses)}).items():
                    (folder / name).write_bytes(content)
            checkpoint.unlink(missing_ok=True)
        self.predict(self.dataset.split("validation"), "validation", policy)

    @refusing()
    def predict(self, split: Split, split_name: str, policy: Policy | None = None) -> None:
        policy = (policy or self._load()).to(self.plan.settings.device)
        # Ensembling needs v2's chunk at every step, whichever steps are scored.
        steps = np.arange(len(split)) if self.plan.spec.kind == "v2" else scored_steps(split, self.stride)
        content = BytesIO()
        np.save(content, predict_chunks(policy, split, steps))
        write_whole(self.chunks_file(split_name), content.getvalue())

    @refusing()
    def _load(self) -> Policy:
        return from_files(lambda name: (self.folder / name).read_bytes())


def scored_steps(split: Split, stride: int) -> Steps:
    """Every `stride`th source frame of each episode, from its first."""
    steps = source_steps(split)
    return np.concatenate([own[::stride] for own in np.split(steps, steps.searchsorted(split.bounds[1:-1]))])


def study_offline(
    workspace: Workspace,
    datasets: Sequence[Dataset],
    choices: Sequence[Choice],
    seeds: int,
    stride: int,
    cluster: Cluster,
) -> list[Task]:
    """`choices` holds one for each policy; each is trained with `seeds` seeds, counting up from its own."""
    for dataset in datasets:
        if not any(episode.split == "test" for episode in dataset.manifest.episodes):
            raise Refusal(f"dataset {dataset.name} has no test episode. The study needs at least 3 episodes.")
    root, device = workspace.root / FOLDER, choices[0].chosen_device
    root.mkdir(parents=True, exist_ok=True)
    runs = [
        Run(dataset, _plan(dataset, msgspec.structs.replace(choice, seed=choice.seed + offset)), stride, root)
        for dataset in datasets
        for choice in choices
        for offset in range(seeds)
    ]
    untrained = [run for run in runs if not run.chunks_file("validation").exists()]
    # Decoding here keeps the workers from each doing it at once.
    for run in untrained:
        for split in (run.dataset.split("train"), run.dataset.split("validation")):
            split.frames(run.plan.spec.side_px)
    run_jobs([run.train for run in untrained], cluster, device, root / "slurm", "Training")

    groups = [[run for run in runs if run.dataset is dataset] for dataset in datasets]
    selections = [
        _select(workspace, dataset, own, stride) for dataset, own in zip(datasets, groups, strict=True)
    ]
    tests = [read_test_split(workspace, dataset, "study offline") for dataset in datasets]
    jobs = [partial(_predict_test, own, test) for own, test in zip(groups, tests, strict=True)]
    run_jobs(jobs, cluster, device, root / "slurm", "Testing")
    tasks = []
    for dataset, own, selection, test in zip(datasets, groups, selections, tests, strict=True):
        arms = _arms(own, test, "test", selection.ensemble_k)
        tasks.append(tabulate(dataset, selection, arms, test, scored_steps(test, stride)))
    return tasks


def _plan(dataset: Dataset, choice: Choice) -> Preset:
    robot = dataset.manifest.robot
    return choice.preset(joint_scale([dataset], robot), robot.roles)


def _predict_test(runs: Sequence[Run], test: Split) -> None:
    for run in runs:
        if not run.chunks_file("test").exists():
            run.predict(test, "test")


def _select(workspace: Workspace, dataset: Dataset, runs: Sequence[Run], stride: int) -> Selection:
    split = dataset.split("validation")
    by_k = {k: _arms(runs, split, "validation", k) for k in ENSEMBLE_KS}
    selection = select(by_k, split, scored_steps(split, stride))
    workspace.ledger.append("offline-selection", dataset.digest, selection)
    return selection


def _arms(runs: Sequence[Run], split: Split, split_name: str, ensemble_k: float) -> dict[str, CommandsBySeed]:
    """Each policy's commands at the scored steps, for each seed."""
    arms: dict[str, CommandsBySeed] = {}
    for run in runs:
        chunks, steps = run.chunks(split_name), scored_steps(split, run.stride)
        if run.plan.spec.kind == "v2":
            arms.setdefault("v2", []).append(chunks[steps, 0])
            arms.setdefault(ENSEMBLED, []).append(ensembled(chunks, split, ensemble_k)[steps])
        else:
            arms.setdefault(run.plan.spec.kind, []).append(chunks[:, 0])
    return arms
