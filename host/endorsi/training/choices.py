"""Which policy to train and how, as a person chooses it. Whatever they leave open, the preset settles."""

import dataclasses
from pathlib import Path
from typing import Literal

import msgspec
import torch

from endorsi.errors import Refusal
from endorsi_models.presets import Preset, preset
from endorsi_models.spec import Kind, PolicySpec, Roles, Scale, Size
from endorsi_models.training import Device, Precision

COPY_PREVIOUS = "copy-previous"
ENSEMBLED = "v2-te"
# v2-te's weights fall as exp(-k * age in ticks).
DEFAULT_ENSEMBLE_K = 0.3
# The key of a manifest's details that says whether it has the brake. False is a person's choice, and lasts.
BRAKE = "brake"
CONTINUING_RATE = 0.5  # of the preset's learning rate


class Choice(msgspec.Struct, frozen=True, kw_only=True):
    policy: Kind | Literal["v2-te", "copy-previous"] = "v2"
    size: Size | None = None  # by default, published on a GPU and small on a CPU
    backbone: str | None = None
    image_only: bool = False
    steps: int | None = None
    batch_size: int | None = None
    learning_rate: float | None = None
    max_frames: int | None = None
    seed: int = 0
    device: Device | None = None  # by default, a GPU if there is one
    precision: Precision = "auto"
    brake: bool = True

    @property
    def details(self) -> dict[str, bool]:
        return {} if self.brake else {BRAKE: False}

    @property
    def kind(self) -> Kind:
        if self.policy == "copy-previous":
            raise Refusal(
                "copy-previous is a diagnostic that reads the recorded command and ignores the image, so it "
                "can never be frozen or drive a rig. `endorsi study offline` reports its error."
            )
        return "v2" if self.policy == "v2-te" else self.policy

    @property
    def chosen_device(self) -> Device:
        return self.device or ("cuda" if torch.cuda.is_available() else "cpu")

    @property
    def chosen_size(self) -> Size:
        return self.size or ("published" if self.chosen_device == "cuda" else "small")

    def preset(self, scale: Scale, roles: Roles) -> Preset:
        return self.adjust(preset(self.kind, self.chosen_size, scale, roles))

    def continuing(self, spec: PolicySpec) -> Preset:
        """For more training of a policy that has been trained."""
        base = preset(spec.kind, spec.size, spec.scale, spec.roles)
        rate = base.settings.learning_rate * CONTINUING_RATE
        settings = dataclasses.replace(base.settings, learning_rate=rate)
        return self.adjust(dataclasses.replace(base, spec=spec, settings=settings))

    def adjust(self, base: Preset) -> Preset:
        if self.learning_rate is not None and not self.learning_rate > 0:
            raise Refusal(f"the learning rate is {self.learning_rate}. Give a positive number.")
        if self.image_only and self.kind != "vla":
            raise Refusal(f"{self.policy} reads no instruction anyway. Leave out --image-only.")
        if self.backbone and not base.spec.backbone:
            raise Refusal(f"the small {self.policy} has no pretrained backbone. Add --size published.")
        spec = msgspec.structs.replace(
            base.spec,
            backbone=_located(self.backbone) if self.backbone else base.spec.backbone,
            instruction=None if self.image_only else base.spec.instruction,
        )
        settings = dataclasses.replace(
            base.settings,
            steps=self.steps or base.settings.steps,
            learning_rate=self.learning_rate or base.settings.learning_rate,
            seed=self.seed,
            device=self.chosen_device,
            precision=self.precision,
        )
        budget = base.max_frames if settings.device == "cpu" else None
        return Preset(spec, settings, self.batch_size or base.batch_size, self.max_frames or budget)


def _located(backbone: str) -> str:
    """A folder is stored whole, so that the policy loads from any working directory."""
    return str(Path(backbone).resolve()) if Path(backbone).is_dir() else backbone
