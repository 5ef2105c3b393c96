"""A camera in an anatomy: a picture of any size from any pose, with the depth of each pixel."""

import math
from functools import cached_property

import cv2
import numpy as np
from numpy.typing import ArrayLike

from endorsi.evidence.video import RATE_HZ, Image
from endorsi.twin.anatomy import Anatomy, Artwork
from endorsi.twin.jit import Doubles, Floats, f32, narrowed
from endorsi.twin.optics.lens import project
from endorsi.twin.optics.look import Look
from endorsi.twin.optics.marching import find_depths
from endorsi.twin.optics.packet import PACKET
from endorsi.twin.optics.radiance import find_radiance
from endorsi.twin.optics.sensor import Bytes, add_noise, develop, noise_bank
from endorsi.twin.optics.soiling import Soiling
from endorsi.twin.optics.view import view_from
from endorsi.twin.pose import Pose

# A thin scope resolves no more than this, so a larger frame is enlarged from it.
MOST_RAYS_A_SIDE = 200
USUAL_RADIANCE = 0.3  # what a fixed exposure is set for
MOST_GAIN = 30.0
BARE = Artwork(np.zeros((0, 0), np.uint32), 1.0, 0.0)


class Endoscope:
    """Successive captures are a tick apart: exposure lags, the last frame lingers, and fluid drifts."""

    def __init__(self, look: Look, side: int, rng: np.random.Generator) -> None:
        self.look, self.side, self._rng = look, side, rng
        self._traced = min(side, MOST_RAYS_A_SIDE)
        self._coarsest = 8 if self._traced > 128 else 4
        self._nodes = math.ceil((self._traced - 1) / self._coarsest) * self._coarsest + 1
        count = math.ceil(self._nodes**2 / PACKET) * PACKET
        self._rays, self._radiance = np.zeros((2, 3, count), np.float32)
        self._depths = np.zeros(count, np.float32)
        self._material, self._lamp = narrowed(look.material), narrowed(look.lamp)
        self._soiling = Soiling(look.fluid, look.bubbles, rng)
        self._log_gain = 0.0
        self._last: Image | None = None

    @cached_property
    def mask(self) -> Bytes:
        """255 where the frame shows anything, and otherwise 0."""
        places = np.abs(np.arange(self.side, dtype=np.float32) + 0.5 - self.side / 2) * (2 / self.side)
        reach = {
            "none": np.zeros((self.side, self.side)),
            "round": np.sqrt(places**2 + places[:, None] ** 2),
            "octagon": (places + places[:, None]) * math.sqrt(0.5),
        }[self.look.mask]
        return np.where(reach <= self.look.mask_size, np.uint8(255), np.uint8(0))

    def project(self, seen: ArrayLike) -> Doubles:
        return project(self.look.lens, seen)

    def capture(self, anatomy: Anatomy, pose: Pose, cut: bool = False) -> tuple[Image, Floats]:
        """The picture, and the millimetres along each pixel's ray."""
        picture, nodes = self.picture(anatomy, pose, cut), self._nodes
        depths = self._depths[: nodes**2].reshape(nodes, nodes)[: self._traced, : self._traced]
        return picture, np.asarray(cv2.resize(depths, (self.side, self.side)), np.float32)

    def picture(self, anatomy: Anatomy, pose: Pose, cut: bool = False, swell_mm: float = 0.0) -> Image:
        """A `cut` has nothing of the last frame. A breath has moved the walls back by `swell_mm`."""
        artwork, nodes = anatomy.artwork or BARE, self._nodes
        view, pitch = view_from(pose, self.look.lens), f32(2 / self._traced)
        find_depths(
            anatomy.field, view, pitch, f32(swell_mm), nodes, self._coarsest, self._rays, self._depths
        )
        printed = (artwork.texels, f32(artwork.texel_mm), f32(artwork.backdrop))
        find_radiance(
            anatomy.field,
            view,
            pitch,
            self._material,
            self._lamp,
            printed,
            self._rays,
            self._depths,
            self._radiance,
        )
        picture = self._process(cut or self._last is None)
        picture = np.asarray(cv2.resize(picture, (self.side, self.side)), np.uint8)
        noise = noise_bank(picture.size)[self._rng.integers(picture.size) :]
        add_noise(picture.reshape(-1), noise, self.look.processing.noise, self._colour_mask)
        return picture

    def _process(self, cut: bool) -> Image:
        processing, side = self.look.processing, self._traced
        levels = np.empty((side, side, 3), np.uint8)
        develop(self._radiance, self._nodes, self._expose(cut), processing.shoulder, levels.reshape(side, -1))
        picture: cv2.typing.MatLike = cv2.LUT(self._soiling.apply(levels, cut), self._tones)
        if (sigma := processing.blur * side) > 0.35:
            blurred = cv2.GaussianBlur(picture, (2 * math.ceil(1.5 * sigma) + 1,) * 2, sigma)
            picture = cv2.addWeighted(blurred, processing.softness, picture, 1 - processing.softness, 0)
        if processing.ghosting and not cut and self._last is not None:
            picture = cv2.addWeighted(self._last, processing.ghosting, picture, 1 - processing.ghosting, 0)
        self._last = np.asarray(picture, np.uint8)
        return self._last

    def _expose(self, cut: bool) -> float:
        """The gain, metered on red and green over the middle of the frame."""
        processing, nodes = self.look.processing, self._nodes
        middle = slice(nodes // 8, -(nodes // 8), self._coarsest)
        metered = self._radiance[:2, : nodes**2].reshape(2, nodes, nodes)[:, middle, middle]
        found = max(float(metered.sum()) / metered.size, 1e-6) / USUAL_RADIANCE
        wanted = math.log(
            min(processing.brightness / USUAL_RADIANCE / found**processing.automatic, MOST_GAIN)
        )
        kept = 0.0 if cut else math.exp(-1 / RATE_HZ / processing.lag_s)
        self._log_gain = wanted + kept * (self._log_gain - wanted)
        return math.exp(self._log_gain)

    @cached_property
    def _tones(self) -> Bytes:
        processing = self.look.processing
        curve = np.linspace(0, 1, 256)[:, None, None] ** processing.gamma * processing.balance
        return np.asarray(np.clip(processing.black + (255 - processing.black) * curve, 0, 255), np.uint8)

    @cached_property
    def _colour_mask(self) -> Bytes:
        return np.asarray(cv2.cvtColor(self.mask, cv2.COLOR_GRAY2RGB), np.uint8).reshape(-1)
