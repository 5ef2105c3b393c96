"""What a lab says about its recordings, where they do not say it themselves."""

from collections.abc import Mapping
from dataclasses import dataclass, field

Names = tuple[str, ...]


@dataclass(frozen=True)
class Reading:
    """The options for reading recordings. Columns are named as `tables.select` takes them."""

    actions: Names = ()  # else the names of the robot's axes
    camera: str | None = None  # a key, a topic, or a pattern of image names
    time: Names = ()  # else `timestamp`, or a name like it
    time_unit: str | None = None  # else from the column's name, or from its values
    rate_hz: float | None = None  # of the frames, where nothing gives their times
    offset_s: float | None = None  # from the first frame to the first row
    trim: bool = False  # keep what the frames and the rows share, however much they differ
    columns: Mapping[str, Names] = field(default_factory=dict)  # an episode's optional columns, by name
