"""The twin's physics: nominal values, and the `--set` keys that change them."""

from collections.abc import Iterable
from numbers import Real
from typing import Annotated, TypeVar

import msgspec
from msgspec import Meta

from endorsi.errors import Refusal
from endorsi.evidence.video import RATE_HZ
from endorsi.robot.rig_tables import Settings
from endorsi.robot.rigs import Rig
from endorsi.twin.interfaces import Options

TICK_S = 1 / RATE_HZ
# In virtual time a plan is ready one tick after its frame, however long it really took.
INFERENCE_S = TICK_S

Switch = Annotated[int, Meta(ge=0, le=1)]


class Physics(Settings, frozen=True, kw_only=True):
    """Each field is a `--set` key. None stands for a value that is drawn afresh for each trial."""

    diameter_mm: Annotated[float, Meta(ge=1, le=15)]
    section_mm: Annotated[float, Meta(ge=10, le=100)]
    feed_mm_s: Annotated[float, Meta(ge=0.05, le=3)]
    bend_deg_s: Annotated[float, Meta(ge=0.01, le=10)]
    roll_deg_s: Annotated[float, Meta(ge=0.01, le=10)]
    delay_ms: Annotated[float, Meta(ge=1000 * INFERENCE_S, le=2000)]
    fov_deg: Annotated[float, Meta(ge=40, le=150)]
    aperture_mm: Annotated[float, Meta(ge=2, le=40)]
    backlash_rad: Annotated[float, Meta(ge=0, le=0.5)] | None = None
    offset_mm: Annotated[float, Meta(ge=0, le=30)] | None = None
    sag_rad_mm: Annotated[float, Meta(ge=0, le=0.05)] = 0.0
    light: Annotated[float, Meta(ge=0, le=10)] = 1.0
    specimen: Annotated[int, Meta(ge=0, le=10**9)] | None = None

    @property
    def lag_s(self) -> float:
        """From a motor's command to its motion: the whole delay, less the inference."""
        return self.delay_ms / 1000 - INFERENCE_S


class RodPhysics(Physics, frozen=True, kw_only=True):
    """The further keys of the scenes that have an anatomy."""

    stiffness_n_mm2: Annotated[float, Meta(ge=10, le=50_000)] | None = None  # else by the diameter
    friction: Annotated[float, Meta(ge=0, le=1)] | None = None
    breathing_mm: Annotated[float, Meta(ge=0, le=5)] = 1.5
    target: str = ""
    within_mm: Annotated[float, Meta(ge=3, le=50)] | None = None  # else by the target's width
    hold_s: Annotated[float, Meta(ge=0, le=10)] = 1.0
    hints: Switch = 0
    come_back: Switch = 0
    time_s: Annotated[float, Meta(ge=1, le=180)] = 60.0

    @property
    def force_limit_n(self) -> float:
        return 0.5 * self.diameter_mm


AnyPhysics = TypeVar("AnyPhysics", bound=Physics)


def refuse_unused(scene: str, settings: Options, unused: Iterable[str]) -> None:
    """Refuse a key that the scene would ignore, so that no table claims a change that was not made."""
    if given := [key for key in unused if key in settings]:
        raise Refusal(f"{given[0]} means nothing in the scene {scene}. Leave it out.")


def make_physics(rig: Rig, settings: Options, kind: type[AnyPhysics]) -> AnyPhysics:
    """The rig's nominal physics, changed by `settings`."""
    keys = kind.__struct_fields__
    if unknown := [key for key in settings if key not in keys]:
        raise Refusal(f"the twin has no setting {unknown[0]!r}. Its settings are {', '.join(keys)}.")
    nominal = msgspec.structs.asdict(rig.geometry) | msgspec.structs.asdict(rig.lens)
    # A drawn quantity keeps its default of None: the rig file holds only the middle of its range.
    fixed = {field.name: nominal[field.name] for field in msgspec.structs.fields(kind) if field.required}
    try:
        return msgspec.convert(fixed | {key: _plain(settings[key]) for key in settings}, kind, strict=False)
    except msgspec.ValidationError as error:
        raise Refusal(f"a setting is out of range: {error}. Keep it within that bound.") from error


def _plain(value: object) -> object:
    """msgspec takes none of NumPy's numbers."""
    return float(value) if isinstance(value, Real) else value
