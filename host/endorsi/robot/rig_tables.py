"""The tables of a rig file."""

from typing import Annotated

import msgspec
from msgspec import Meta

# Any slower, and a travel limit could pass the range of the C loop.
Rate = Annotated[float, Meta(ge=0.002, le=100)]
CodeName = Annotated[str, Meta(pattern=r"^\w+(\.\w+)*:\w+$")]  # MODULE:NAME
Finite = Annotated[float, Meta(ge=-1e30, le=1e30)]


class Settings(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A table of a file that people write. An unknown key is an error, so a typo never loosens a limit."""


class Limits(Settings, frozen=True, kw_only=True):
    """In motor units. The defaults are the boards' own limits, which a file can only tighten."""

    max_insertion: Annotated[float, Meta(ge=0, le=42)] = 42.0
    max_bending: Annotated[float, Meta(ge=0, le=120)] = 120.0
    insertion_rise: Annotated[float, Meta(gt=0, le=2)] = 2.0
    bending_rise: Annotated[float, Meta(gt=0, le=60)] = 60.0
    trial_s: Annotated[float, Meta(gt=0, le=180)] = 180.0
    max_roll: Annotated[float, Meta(ge=0, le=120)] = 120.0
    roll_rise: Annotated[float, Meta(ge=0.01, le=60)] = 60.0

    def within(self, other: "Limits") -> "Limits":
        """The tighter of each limit."""
        return Limits(**{key: min(getattr(self, key), getattr(other, key)) for key in self.__struct_fields__})


class Travel(Settings, frozen=True, kw_only=True):
    """How far the integrated command may go from the neutral pose, by the nominal rates."""

    insertion_mm: Annotated[float, Meta(gt=0, le=2000)] = 300.0
    bend_deg: Annotated[float, Meta(gt=0, le=210)] = 90.0
    roll_deg: Annotated[float, Meta(gt=0, le=1080)] = 180.0


class Lens(Settings, frozen=True, kw_only=True):
    """A pixel at (u, v), from -1 to 1 across the frame, looks along
    (u t, v t, 1 - distortion (u^2 + v^2)), where t = (1 - distortion) tan(fov_deg / 2)."""

    fov_deg: Annotated[float, Meta(ge=20, le=170)] = 95.0
    distortion: Annotated[float, Meta(ge=-0.45, le=0.45)] = 0.12


class Geometry(Settings, frozen=True, kw_only=True):
    """Nominal values. Rates are per motor unit."""

    diameter_mm: Annotated[float, Meta(gt=0, le=30)] = 6.0
    section_mm: Annotated[float, Meta(gt=0, le=300)] = 30.0
    feed_mm_s: Rate = 0.85
    bend_deg_s: Rate = 0.25
    roll_deg_s: Rate = 0.75
    backlash_rad: Annotated[float, Meta(ge=0, le=1)] = 0.035
    delay_ms: Annotated[float, Meta(ge=0, le=2000)] = 150.0
    # The phantom: its opening, and the tip's distance from it at the start.
    aperture_mm: Annotated[float, Meta(gt=0, le=100)] = 10.0
    standoff_mm: Annotated[float, Meta(gt=0, le=500)] = 50.0


class Capture(Settings, frozen=True, kw_only=True):
    """The mode in which a camera device is opened."""

    format: Annotated[str, Meta(pattern=r"^\w+$")]  # FFmpeg's name, such as mjpeg or yuyv422
    width: Annotated[int, Meta(ge=1)]
    height: Annotated[int, Meta(ge=1)]
    rate_hz: Annotated[float, Meta(gt=0, le=1e6)]


class SensorChannel(Settings, frozen=True, kw_only=True):
    """A sensor, and the readings at which the motors are disarmed."""

    unit: Annotated[str, Meta(max_length=32)] = ""
    size: Annotated[int, Meta(ge=1, le=64)] = 1  # numbers in one reading
    limit: Annotated[float, Meta(gt=0, le=1e30)] | None = None  # on a reading's magnitude, as a vector
    min: Finite | None = None  # on each of its numbers
    max: Finite | None = None
    # For a force in N with a `limit`: the most that it rises for each mm of insertion. The default is tissue.
    stiffness_n_mm: Annotated[float, Meta(ge=0, le=1000)] = 1.0
    silence_ms: Annotated[float, Meta(ge=50, le=2000)] = 250.0  # the longest wait for a reading
    source: CodeName | None = None  # a function that yields readings; without one, the driver gives them

    def __post_init__(self) -> None:
        if self.min is not None and self.max is not None and self.min >= self.max:
            raise ValueError("`min` must be less than `max`")
