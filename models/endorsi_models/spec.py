"""What a policy is, as data: enough to rebuild its layers and to prepare its input."""

from typing import Literal

import msgspec

from endorsi_models.errors import ModelError

Kind = Literal["cnn-bc", "act", "diffusion", "v1", "v2", "vla", "navigator"]
Size = Literal["small", "published"]
Scale = tuple[float, ...]  # one value an axis
Roles = tuple[str, ...]  # what each axis does, in the order of a command

PAPER_ROLES: Roles = ("insert", "bend_up", "bend_left")


class PolicySpec(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The defaults are the paper's v2 on the small encoder."""

    # Motor units per normalised unit. No training changes it.
    scale: Scale
    roles: Roles = PAPER_ROLES
    kind: Kind = "v2"
    size: Size = "small"
    side_px: int = 80
    # How many frames it sees: the current one, then those one and two ticks earlier.
    frames: int = 2
    # The small encoder takes out each frame's mean colour and contrast, so that lighting matters less.
    standardise: bool = True
    # A regressed stop is never exactly zero, and would creep. Below this, insertion becomes zero; from twice
    # this, it is left alone. Training does not see it.
    still_units: float = 0.0
    # If set, the graph has the brake, and a plan adds at most this to the last one's advance.
    rise_units: float = 0.0
    # Only the VLA reads this; with None it is the image-only variant.
    instruction: str | None = None
    # The pretrained model's name on the Hugging Face hub, or its folder.
    backbone: str | None = None

    def __post_init__(self) -> None:
        if len(self.scale) != len(self.roles):
            raise ModelError(
                f"a policy for the axes {', '.join(self.roles)} cannot have {len(self.scale)} scales. "
                "Give it `roles=robot.roles`, and one scale for each."
            )

    @property
    def axes(self) -> int:
        return len(self.roles)


def steering_axes(roles: Roles) -> list[int]:
    """The places in a command of every axis but insertion."""
    return [place for place, role in enumerate(roles) if role != "insert"]
