"""Everything that a training run changes, and its checkpoint."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import safetensors.torch
import torch
from torch import Tensor, nn

from endorsi_models.errors import ModelError


@dataclass
class RunState:
    parameters: list[nn.Parameter]
    optimiser: torch.optim.Optimizer
    averages: list[Tensor]
    losses: list[float] = field(default_factory=list)

    @torch.no_grad()
    def average(self, decay: float) -> None:
        # The decay grows with the run, or a short run's average would be mostly its starting weights.
        steps = len(self.losses)
        share = 1 - min(decay, (steps - 1) / (steps + 8))
        for average, parameter in zip(self.averages, self.parameters, strict=True):
            average.lerp_(parameter, share)

    @torch.no_grad()
    def adopt_averages(self) -> None:
        for average, parameter in zip(self.averages, self.parameters, strict=True):
            parameter.copy_(average)
            parameter.grad = None

    def save(self, path: Path) -> None:
        """Replace the checkpoint in one step, so that a kill leaves the old one or the new one."""
        tensors = {"losses": torch.tensor(self.losses, dtype=torch.float64)}
        for index, parameter in enumerate(self.parameters):
            own = {"value": parameter, "average": self.averages[index], **self.optimiser.state[parameter]}
            tensors |= {f"{index}.{name}": value.contiguous() for name, value in own.items()}
        partial = path.with_suffix(".partial")
        safetensors.torch.save_file(tensors, partial)
        with partial.open("rb") as file:
            os.fsync(file.fileno())
        partial.replace(path)

    @torch.no_grad()
    def restore(self, path: Path) -> None:
        try:
            tensors = safetensors.torch.load_file(path)
        except safetensors.SafetensorError as error:
            raise ModelError(
                f"the checkpoint {path} is damaged ({error}). Delete it to start again."
            ) from error
        self.losses = tensors["losses"].tolist()
        for index, parameter in enumerate(self.parameters):
            parameter.copy_(tensors[f"{index}.value"])
            self.averages[index].copy_(tensors[f"{index}.average"])
            if f"{index}.step" not in tensors:  # it has had no gradient yet
                continue
            # The fused optimiser needs its moments in the parameter's memory layout, which the file drops.
            self.optimiser.state[parameter] = {
                "step": tensors[f"{index}.step"].to(parameter.device, copy=True),
                "exp_avg": torch.empty_like(parameter).copy_(tensors[f"{index}.exp_avg"]),
                "exp_avg_sq": torch.empty_like(parameter).copy_(tensors[f"{index}.exp_avg_sq"]),
            }
