"""The scenes that have an anatomy."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import lru_cache

import msgspec
import numpy as np

from endorsi.errors import Refusal
from endorsi.robot.rig_tables import Lens, SensorChannel, Travel
from endorsi.robot.rigs import Platform, Rig, twin_rig
from endorsi.twin.anatomy import Anatomy, airways, colon
from endorsi.twin.anatomy.panels import draw_panel, panel
from endorsi.twin.interfaces import Options
from endorsi.twin.navigation.voyage import ANY_TARGET, Voyage
from endorsi.twin.optics.look import Kind, draw_look
from endorsi.twin.settings import RodPhysics, make_physics, refuse_unused

# The anatomy of a specimen, given the width of its opening if it has just one.
Source = Callable[[int, float], Anatomy]


def flexible_rig(platform: Platform, travel: Travel, **geometry: float) -> Rig:
    rig = twin_rig(platform)
    return msgspec.structs.replace(
        rig,
        travel=travel,
        geometry=msgspec.structs.replace(rig.geometry, **geometry),
        sensors={"force": SensorChannel(unit="N")},
    )


BRONCHOSCOPE = flexible_rig("er3", Travel(insertion_mm=400, bend_deg=180, roll_deg=360), section_mm=20.0)
COLONOSCOPE = flexible_rig(
    "er2", Travel(insertion_mm=2000, bend_deg=180, roll_deg=360), diameter_mm=9.9, section_mm=50.0
)


@dataclass(frozen=True)
class AnatomyTask:
    """A `Task`. `settings` are the scene's own, which a trial's options may change."""

    name: str
    rig: Rig
    source: Source
    targets: tuple[str, ...]
    settings: Options = field(default_factory=dict)
    look: Kind = "tissue"

    def check(self, options: Options, rig: Rig) -> None:
        self._physics(options, rig)

    def attempt(self, options: Options, rig: Rig, seed: int, judged: bool) -> Voyage:
        physics = self._physics(options, rig)
        # A drawn specimen's number is beyond those that can be set.
        drawn = int(np.random.default_rng([seed, 0x5BEC]).integers(2**32, 2**62))
        specimen = drawn if physics.specimen is None else physics.specimen
        look = draw_look(np.random.default_rng([specimen, 0x100C]), self.look)
        lamp = look.lamp._replace(power=look.lamp.power * physics.light)
        look = replace(look, lamp=lamp, lens=Lens(fov_deg=physics.fov_deg, distortion=rig.lens.distortion))
        return Voyage(_specimen(self.source, specimen, physics.aperture_mm), look, physics, rig.robot, seed)

    def _physics(self, options: Options, rig: Rig) -> RodPhysics:
        of_panels = () if self.look == "bench" else ("aperture_mm", "offset_mm")
        refuse_unused(self.name, options, ("sag_rad_mm", *of_panels))
        settings = {**self.settings, **options}
        settings["target"] = self._target(settings.get("target", ANY_TARGET))
        return make_physics(rig, settings, RodPhysics)

    def _target(self, given: float | str) -> str:
        """By its name, or by its place in the list."""
        names = {name.lower(): name for name in (*self.targets, ANY_TARGET)}
        names |= {str(number): name for number, name in enumerate(self.targets)}
        text = str(given).lower().removesuffix(".0")
        if text not in names:
            raise Refusal(
                f"the scene {self.name} has no target {text}. "
                f"Choose {ANY_TARGET}, or one of {', '.join(self.targets)}."
            )
        return names[text]


@lru_cache(maxsize=2)
def _specimen(source: Source, number: int, aperture_mm: float) -> Anatomy:
    return source(number, aperture_mm)


def _tree(specimen: int, _: float) -> Anatomy:
    return airways.bronchial_tree(specimen)


def _colon(specimen: int, _: float) -> Anatomy:
    return colon.colon(specimen)


def _panel(specimen: int, aperture_mm: float) -> Anatomy:
    return panel(draw_panel(np.random.default_rng([specimen, 0x9A7E]), aperture_mm))


def _airway(name: str, **settings: float | str) -> AnatomyTask:
    return AnatomyTask(name, BRONCHOSCOPE, _tree, airways.LOBES + airways.SEGMENTS, settings)


ANATOMY_TASKS = (
    _airway("airway", target="RB9"),
    _airway("airway-guided", hints=1, hold_s=0),
    _airway("airway-return", target="RB9", come_back=1, time_s=120),
    AnatomyTask(
        "colonoscopy", COLONOSCOPE, _colon, tuple(colon.PATTERN), {"target": "descending", "time_s": 180}
    ),
    AnatomyTask(
        "panel",
        flexible_rig("er2", Travel()),
        _panel,
        ("opening",),
        {"target": "opening", "hold_s": 0, "within_mm": 6, "breathing_mm": 0, "time_s": 30},
        "bench",
    ),
)
