"""Rig files: which robot, which driver reaches it, and how it is wired."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from endorsi.errors import Refusal
from endorsi.evidence.files import check_name, digest_value, visible
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rig_tables import (
    Capture,
    CodeName,
    Geometry,
    Lens,
    Limits,
    SensorChannel,
    Settings,
    Travel,
)
from endorsi.robot.robot import Axis, ColumnName, Robot, Role, Sensor

TWIN = "twin"
LEAST_LIMIT = 0.01  # a board counts in hundredths of a motor unit

Platform = Literal["er1", "er2", "er3", "custom"]
DriverKind = Literal["serial", "gym", "python"]
Sign = Literal[1, -1]
Pixel = Annotated[int, Meta(ge=0)]
Side = Annotated[int, Meta(ge=16)]

PAPER_AXES: dict[Role, str] = {"insert": "m1", "bend_up": "m3", "bend_left": "m4"}
PRESETS: dict[str, dict[str, dict[str, float]]] = {
    # ER1 bends twelve times faster per unit, and its demonstrations span about 10 units.
    "er1": {"geometry": {"diameter_mm": 9.9, "bend_deg_s": 3.0}, "limits": {"max_bending": 15.0}},
    "er2": {},
    "er3": {"geometry": {"diameter_mm": 3.9}},
    "custom": {},
}
# For each driver, the keys that it needs and those that it may also have.
DRIVER_KEYS = {
    "serial": (("port", "camera"), ("emulated", "capture")),
    "gym": (("env",), ("options",)),
    "python": (("class",), ("options", "camera", "capture")),
}
# A digest always covers these, since stored authorisations did. Any other key counts once it is set.
FORMAT_1_KEYS = frozenset(
    """name platform port camera crop rotation mirror signs swap_bending limits travel lens geometry
    max_insertion max_bending insertion_rise bending_rise trial_s insertion_mm bend_deg fov_deg distortion
    diameter_mm section_mm feed_mm_s bend_deg_s backlash_rad delay_ms aperture_mm standoff_mm""".split()  # noqa: SIM905
)


class Rig(Settings, frozen=True, kw_only=True):
    """A rig file's values, with its platform's defaults."""

    name: str
    platform: Platform
    driver: DriverKind = "serial"
    port: str = ""
    camera: str = ""
    emulated: bool = False  # the port leads to an emulator, which the firmware cannot tell from a chip
    env: Annotated[str, Meta(pattern=r"^(\w+(\.\w+)*:)?[\w./-]+$")] | None = None  # for `gymnasium.make`
    driver_class: CodeName | None = msgspec.field(default=None, name="class")
    options: dict[str, Any] = {}  # noqa: RUF012 - keyword arguments of the class or the environment
    axes: Annotated[tuple[Role, ...], Meta(min_length=1)] | None = None  # else the paper's
    sensors: dict[ColumnName, SensorChannel] = {}  # noqa: RUF012
    capture: Capture | None = None
    crop: tuple[Pixel, Pixel, Side, Side] | None = None  # left, top, width, height; else the central square
    rotation: Literal[0, 90, 180, 270] = 0  # clockwise, after the crop
    mirror: bool = False  # left to right, after the rotation
    signs: tuple[Sign, ...] = (1, 1, 1, 1)  # of the serial board's motors; on other drivers, of each axis
    swap_bending: bool = False  # the motors that should bend up bend left, and the reverse
    limits: Limits = Limits()
    travel: Travel = Travel()
    lens: Lens = Lens()
    geometry: Geometry = Geometry()
    declared_physical: bool | None = None  # not a key: the driver's word, once it has been asked
    declared_board: str | None = None  # not a key: a connected serial board's digest of its configuration

    @property
    def robot(self) -> Robot:
        limits, travel, geometry = self.limits, self.travel, self.geometry
        bending = geometry.bend_deg_s, limits.max_bending, limits.bending_rise, travel.bend_deg
        figures = {
            "insert": (geometry.feed_mm_s, limits.max_insertion, limits.insertion_rise, travel.insertion_mm),
            "bend_up": bending,
            "bend_left": bending,
            "roll": (geometry.roll_deg_s, limits.max_roll, limits.roll_rise, travel.roll_deg),
        }

        def axis(role: Role) -> Axis:
            rate, max_command, rise, reach = figures[role]
            name = role if self.axes else PAPER_AXES[role]
            return Axis(role=role, name=name, rate=rate, max_command=max_command, rise=rise, travel=reach)

        # Sorted, because a stored copy of the rig does not keep the file's order.
        channels = sorted(self.sensors.items())
        sensors = (Sensor(name=name, unit=channel.unit, size=channel.size) for name, channel in channels)
        return Robot(axes=tuple(map(axis, self.axes or PAPER_AXES)), sensors=tuple(sensors))

    @property
    def digest(self) -> str:
        """What an authorisation covers. The twin is one rig, whichever scope its scene brings."""
        undeclared = msgspec.structs.replace(self, declared_physical=None, declared_board=None)
        rig = twin_rig() if self.is_twin else undeclared
        return digest_value(_significant(rig))

    @property
    def wiring_digest(self) -> str:
        """Covers what decides which way the picture moves for a command."""
        wiring = [self.platform, self.port, self.camera, self.rotation, self.mirror, self.signs]
        newer = [self.env, self.driver_class, self.options, self.axes]
        return digest_value([*wiring, self.swap_bending, *(newer if any(newer) else [])])

    @property
    def is_physical(self) -> bool:
        """Whether real motors may move, so that the sign, pose and pre-flight gates apply.

        The driver's word holds, and nothing is armed without it. Until then this is what the file suggests.
        """
        if self.declared_physical is not None:
            return self.declared_physical
        return self.driver == "python" or self.has_live_camera

    @property
    def connection(self) -> str:
        """How the robot is reached, for people."""
        way = {
            "serial": f"port {self.port}",
            "gym": f"env {self.env}",
            "python": f"class {self.driver_class}",
        }
        return way[self.driver] + (f", camera {self.camera}" if self.camera else "")

    @property
    def is_twin(self) -> bool:
        return self.name == TWIN

    @property
    def has_live_camera(self) -> bool:
        return self.camera.startswith("/dev/") and not Path(self.camera).is_file()


def _significant(value: object) -> object:
    """Without the keys that a digest leaves out."""
    if isinstance(value, dict):
        return {key: _significant(inner) for key, inner in value.items()}
    if not isinstance(value, msgspec.Struct):
        return value
    kept = {}
    for field in msgspec.structs.fields(value):
        default = field.default if field.default_factory is msgspec.NODEFAULT else field.default_factory()
        if field.name in FORMAT_1_KEYS or getattr(value, field.name) != default:
            kept[field.name] = _significant(getattr(value, field.name))
    return kept


def make_rig(name: str, table: dict[str, Any]) -> Rig:
    """A rig from the keys of a rig file, with its platform's defaults."""
    is_serial = table.get("driver", "serial") == "serial"
    platform = str(table.get("platform", "custom")).lower()
    if platform not in PRESETS or (is_serial and platform == "custom"):
        raise msgspec.ValidationError("`platform` must be one of er1, er2, er3, or left out with a `driver`")
    for key in ("name", "declared_physical", "declared_board"):
        if key in table:
            raise msgspec.ValidationError(f"Object contains unknown field `{key}`")
    merged = {**table, "name": name, "platform": platform}
    for section, defaults in PRESETS[platform].items():
        if isinstance(given := table.get(section, {}), dict):
            merged[section] = defaults | given
    rig = msgspec.convert(merged, Rig)
    _check_driver_keys(rig.driver, table)
    roles = rig.axes or tuple(PAPER_AXES)
    if not is_serial and "signs" not in table:
        rig = msgspec.structs.replace(rig, signs=(1,) * len(roles))
    _check_wiring(rig, roles)
    _check_limits(rig.limits)
    return rig


def _check_driver_keys(driver: DriverKind, table: dict[str, Any]) -> None:
    needed, optional = DRIVER_KEYS[driver]
    for key in needed:
        if not table.get(key):
            raise msgspec.ValidationError(f"the driver `{driver}` needs `{key}`")
    for other, keys in DRIVER_KEYS.items():
        for key in (*keys[0], *keys[1]):
            if key in table and key not in needed + optional:
                raise msgspec.ValidationError(f"`{key}` is for the driver `{other}`, and this is `{driver}`")


def _check_wiring(rig: Rig, roles: tuple[Role, ...]) -> None:
    if len(set(roles)) < len(roles):
        raise msgspec.ValidationError("`axes` may name each role once")
    if rig.driver == "serial" and not 4 <= len(rig.signs) <= 6:
        raise msgspec.ValidationError("`signs` needs 4 to 6 values, one for each motor from M1 on")
    if rig.driver != "serial" and len(rig.signs) != len(roles):
        raise msgspec.ValidationError(f"`signs` needs {len(roles)} values, one for each axis")
    if rig.swap_bending and not {"bend_up", "bend_left"} <= set(roles):
        raise msgspec.ValidationError("`swap_bending` needs both of the axes bend_up and bend_left")


def _check_limits(limits: Limits) -> None:
    """Not in `Limits` itself, since a stored rig must open whatever it holds."""
    for key, value in msgspec.structs.asdict(limits).items():
        if 0 < value < LEAST_LIMIT:
            raise msgspec.ValidationError(f"`limits.{key}` must be at least {LEAST_LIMIT}, or it rounds to 0")


def twin_rig(platform: Platform = "er2") -> Rig:
    return make_rig(TWIN, {"platform": platform, "port": TWIN, "camera": TWIN})


def rig_path(workspace: Workspace, name: str) -> Path:
    return workspace.rigs / f"{check_name(name, 'rig')}.toml"


def rig_names(workspace: Workspace) -> list[str]:
    return [*(path.stem for path in visible(workspace.rigs) if path.suffix == ".toml"), TWIN]


def load_rig(workspace: Workspace, name: str) -> Rig:
    path = rig_path(workspace, name)
    if name == TWIN:
        if path.exists():
            raise Refusal(
                f"`twin` is the built-in rig, so {path} cannot be used. Give the file another name."
            )
        return twin_rig()
    if not path.is_file():
        raise Refusal(
            f"there is no rig {name}: write {path}, or use one of {', '.join(rig_names(workspace))}."
        )
    try:
        return make_rig(name, tomllib.loads(path.read_text("utf-8-sig")))
    except (ValueError, msgspec.ValidationError) as error:
        raise Refusal(f"{path}: {error}. docs/formats.md lists the keys of a rig file.") from error
