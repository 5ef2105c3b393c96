"""One run of behaviour cloning: from datasets to a trained policy and its validation scores."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

import msgspec

from endorsi.evidence.candidates import Candidate
from endorsi.evidence.datasets import Dataset
from endorsi.evidence.files import digest_value
from endorsi.robot.robot import Robot
from endorsi.training.demonstrations import Demonstrations, instruction_of, predict_chunks
from endorsi.training.policies import fit, load_policy, new_policy, refusing
from endorsi.training.rarity import for_rare_commands
from endorsi.training.scoring import score, score_axes, source_steps
from endorsi_models.policy import Policy
from endorsi_models.presets import Preset
from endorsi_models.training import start_accelerator


@dataclass(frozen=True)
class Cloning:
    datasets: Sequence[Dataset]
    robot: Robot  # whose axes and units the policy speaks
    plan: Preset
    parent: Candidate | None = None  # whose weights it starts from

    @property
    def identity(self) -> str:
        """Equal only for runs that would give the same policy, so that none resumes another's checkpoint."""
        digests = [dataset.digest for dataset in self.datasets]
        return digest_value([digests, self.plan, self.parent and self.parent.digest])[:12]

    @refusing()
    def learn(self, label: str, checkpoint: Path) -> tuple[Policy, list[float]]:
        plan = self.plan
        source = Demonstrations(self.datasets, self.robot, plan.spec, plan.batch_size, plan.max_frames)
        # One process downloads and decodes; the others then find it done.
        with start_accelerator(plan.settings.device).main_process_first():
            policy = self._starting_policy()
            source.decode()
        settings = plan.settings if source.chances is None else for_rare_commands(plan.settings)
        return policy, fit(policy, source, settings, label, checkpoint)

    @refusing()
    def validate(self, policy: Policy) -> dict[str, object]:
        """Each chunk's first command against the validation splits, in each dataset's own units."""
        results: dict[str, object] = {}
        # A run that rations its frames cannot afford the whole split either.
        most = self.plan.max_frames and max(1, self.plan.max_frames // 8)
        policy.to(self.plan.settings.device)
        for dataset in self.datasets:
            if split := dataset.split("validation"):
                steps = source_steps(split, most)
                chunks = predict_chunks(policy.instructed(instruction_of(dataset)), split, steps)
                predicted = chunks[:, 0] @ self.robot.conversion_to(dataset.manifest.robot)
                results[dataset.name] = {
                    "frames": len(steps),
                    **asdict(score(predicted, split.actions[steps])),
                    "axes": msgspec.to_builtins(score_axes(predicted, split.actions[steps], dataset)),
                }
        policy.cpu()
        return results

    def _starting_policy(self) -> Policy:
        if self.parent is None:
            return new_policy(self.plan.spec, self.plan.settings.seed)
        trained = load_policy(self.parent)
        return Policy(self.plan.spec, trained.encoder, trained.head).eval()
