"""The one training loop, for every policy and every source of samples."""

import ctypes
import math
import os
import platform
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from accelerate import Accelerator
from torch import Tensor, nn

from endorsi_models.batch import Batch, BatchSource
from endorsi_models.errors import ModelError
from endorsi_models.policy import Policy
from endorsi_models.run_state import RunState

Device = Literal["cpu", "cuda"]
Precision = Literal["auto", "bf16", "fp32"]

SMALL_PARAMETERS = 1_000_000
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4  # from malloc.h


@dataclass(frozen=True, kw_only=True)
class TrainSettings:
    steps: int
    learning_rate: float = 2e-3
    # With None, the encoder learns at the head's rate.
    encoder_learning_rate: float | None = None
    layers: Literal["all", "head"] = "all"
    # "cosine" warms up over the first twentieth of the run, then falls to zero.
    schedule: Literal["cosine", "constant"] = "cosine"
    # For this share of the run, a small error counts for less. Under an absolute loss, the many commands
    # that are nearly right would otherwise drown out the few that are missed altogether.
    large_errors_first: float = 0.0
    weight_decay: float = 0.01
    max_gradient_norm: float = 1.0
    # The weight average's decay in a long run; 0 keeps the last weights.
    average_decay: float = 0.999
    # Each process passes its share of a batch in up to this many parts, to save memory.
    accumulation: int = 1
    seed: int = 0
    device: Device = "cpu"
    # "auto" is bf16 where the hardware has instructions for it.
    precision: Precision = "auto"
    checkpoint_interval_s: float = 30.0


def train(
    policy: Policy,
    source: BatchSource,
    settings: TrainSettings,
    *,
    progress: Callable[[range], Iterable[int]] = iter,
    checkpoint: Path | None = None,
) -> list[float]:
    """Train `policy` in place, leave it on the CPU with its averaged weights, and return each step's loss.

    A run resumes from `checkpoint` if that file exists. Under a distributed launcher, every process
    draws the same batch and takes its own share of it.
    """
    keep_freed_memory()
    accelerator = start_accelerator(settings.device)
    policy.to(settings.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    state = _initial_state(policy, settings)
    if checkpoint and checkpoint.exists():
        state.restore(checkpoint)
    objective = accelerator.prepare(_Objective(policy, settings))
    rates = [group["lr"] for group in state.optimiser.param_groups]
    remaining = range(len(state.losses), settings.steps)
    saved_s = time.monotonic()

    def draw(step: int) -> tuple[Batch, np.random.Generator]:
        random = np.random.default_rng([settings.seed, step])
        return source(random), random

    # Making a batch can cost as much as learning from it, so the next one is made meanwhile.
    with ThreadPoolExecutor(1) as sampler, _threads_for(policy):
        drawn = sampler.submit(draw, remaining.start)
        for step in progress(remaining) if accelerator.is_main_process else remaining:
            for group, rate in zip(state.optimiser.param_groups, rates, strict=True):
                group["lr"] = rate * _rate_factor(step, settings)
            batch, random = drawn.result()
            _check_axes(batch, policy)
            if step + 1 < settings.steps:
                drawn = sampler.submit(draw, step + 1)
            noise = random.standard_normal((len(batch.chunks), policy.head.training_noise), dtype=np.float32)
            small_error = _small_error(step, settings)
            loss = _backward(accelerator, objective, batch, torch.from_numpy(noise), small_error, settings)
            norm = nn.utils.clip_grad_norm_(state.parameters, settings.max_gradient_norm, foreach=True)
            if not math.isfinite(loss + norm.item()):
                raise ModelError(
                    f"the loss is not finite at step {step + 1}. "
                    "Lower the learning rate, or check the samples."
                )
            state.optimiser.step()
            state.optimiser.zero_grad()
            state.losses.append(loss)
            state.average(settings.average_decay)
            due = time.monotonic() - saved_s >= settings.checkpoint_interval_s
            if checkpoint and due and accelerator.is_main_process:
                state.save(checkpoint)
                saved_s = time.monotonic()
    state.adopt_averages()
    policy.cpu()
    return state.losses


def _check_axes(batch: Batch, policy: Policy) -> None:
    if batch.roles not in (None, policy.spec.roles) or batch.chunks.shape[-1] != policy.spec.axes:
        raise ModelError(
            f"the samples are not for the policy's axes, {', '.join(policy.spec.roles)}. "
            "Make them with `Samples.of(frames, targets, spec.roles)`."
        )


def keep_freed_memory() -> None:
    """glibc gives each step's tensors back to the kernel, and faulting them in again can double the step."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(M_TRIM_THRESHOLD, 2**31 - 1)
        mallopt(M_MMAP_MAX, 0)


def prefers_bf16(device: Device) -> bool:
    """Whether the hardware has instructions for bfloat16."""
    if device == "cuda":
        return bool(torch.cuda.is_bf16_supported(including_emulation=False))
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


@contextmanager
def _threads_for(policy: Policy) -> Iterator[None]:
    """A small network gains less from the last core than the sampler does."""
    threads = torch.get_num_threads()
    if sum(parameter.numel() for parameter in policy.parameters()) < SMALL_PARAMETERS:
        torch.set_num_threads(max(threads - 1, 1))
    try:
        yield
    finally:
        torch.set_num_threads(threads)


def start_accelerator(device: Device) -> Accelerator:
    """Join this process's group, if it has one. "cuda" then means the process's own GPU."""
    if device == "cpu" or torch.cuda.is_available():
        # Or cuDNN would round float32 to 10 bits, and answer otherwise than the exported graph.
        torch.backends.cudnn.allow_tf32 = False
        # accelerate keeps its first device for the life of a process, so only a group tells it of one.
        # The objective sets its own precision, whatever a launcher was told.
        accelerator = Accelerator(
            cpu=device == "cpu" and "WORLD_SIZE" in os.environ, device_placement=False, mixed_precision="no"
        )
        if accelerator.num_processes == 1 or accelerator.device.type == device:
            return accelerator
    raise ModelError(
        "a GPU was asked for, but torch is not using one. Install torch's CUDA build and check "
        "`nvidia-smi`, or train with --device cpu."
    )


class _Objective(nn.Module):
    """The weighted sum of a policy's losses, as a module so that accelerate can share its gradients."""

    def __init__(self, policy: Policy, settings: TrainSettings) -> None:
        super().__init__()
        self.encoder_learns = settings.layers == "all"
        # Only what learns is a submodule: distributed training waits for a gradient from each of those.
        self.learner = policy if self.encoder_learns else policy.head
        self.encode, self.loss, self.scale = policy.encode, policy.head.loss, policy.scale
        self.bf16 = (
            prefers_bf16(settings.device) if settings.precision == "auto" else settings.precision == "bf16"
        )

    def forward(
        self,
        frames: Tensor,
        chunks: Tensor,
        weights: Tensor,
        noise: Tensor,
        instructions: Sequence[str | None] | None,
        small_error: float,
    ) -> Tensor:
        with torch.autocast(frames.device.type, torch.bfloat16, enabled=self.bf16):
            with torch.set_grad_enabled(self.encoder_learns):
                tokens = self.encode(frames, instructions)
            losses = self.loss(tokens, chunks.float() / self.scale, noise)
        if small_error:
            # This changes the gradient alone, so that the loss curve means the same throughout.
            losses = losses.detach().lerp(losses, (losses.detach() / small_error).clamp(max=1))
        return (losses * weights).sum()


def _initial_state(policy: Policy, settings: TrainSettings) -> RunState:
    groups = [(list(policy.head.parameters()), settings.learning_rate)]
    if settings.layers == "all":
        tuned = [parameter for parameter in policy.encoder.parameters() if parameter.requires_grad]
        groups.append((tuned, settings.encoder_learning_rate or settings.learning_rate))
    optimiser = torch.optim.AdamW(
        [{"params": members, "lr": rate} for members, rate in groups],
        betas=(0.9, 0.99),
        weight_decay=settings.weight_decay,
        fused=True,
    )
    parameters = [parameter for members, _ in groups for parameter in members]
    return RunState(parameters, optimiser, [parameter.detach().clone() for parameter in parameters])


def _rate_factor(step: int, settings: TrainSettings) -> float:
    if settings.schedule == "constant":
        return 1.0
    warm_up = min(1.0, (step + 1) / max(1, settings.steps // 20))
    return warm_up * (1 + math.cos(math.pi * step / settings.steps)) / 2


def _small_error(step: int, settings: TrainSettings) -> float:
    """In normalised units. It falls from one to zero."""
    last = settings.large_errors_first * settings.steps
    return (1 - step / last) ** 2 if step < last else 0.0


def _backward(
    accelerator: Accelerator,
    objective: nn.Module,
    batch: Batch,
    noise: Tensor,
    small_error: float,
    settings: TrainSettings,
) -> float:
    """Accumulate the whole batch's gradient, and return its loss."""
    processes = accelerator.num_processes
    accumulation = min(settings.accumulation, len(batch.chunks) // processes)
    if not accumulation:
        raise ModelError(
            f"a batch of {len(batch.chunks)} cannot be split {processes} ways. "
            "Use a larger batch, or fewer processes."
        )
    weights = (torch.ones(()) if batch.weights is None else batch.weights.float()).expand(batch.chunks.shape)
    # Gradients are averaged over the processes, so each one counts its share that many times.
    weights = weights * (processes / weights.sum().clamp(min=1e-12))
    total = torch.zeros((), device=settings.device)
    for part in range(accumulation):
        share = slice(part * processes + accelerator.process_index, None, processes * accumulation)
        tensors = (whole[share].to(settings.device) for whole in (batch.frames, batch.chunks, weights, noise))
        with nullcontext() if part == accumulation - 1 else accelerator.no_sync(objective):
            loss = objective(*tensors, batch.instructions and batch.instructions[share], small_error)
            accelerator.backward(loss)
        total += loss.detach()
    return float(accelerator.reduce(total, "mean"))
