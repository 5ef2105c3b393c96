"""Pictures that come from a lab's code."""

import numpy as np

from endorsi.errors import Refusal
from endorsi.evidence.video import Image, fit_frame
from endorsi.robot.rigs import Rig
from endorsi.runtime.contract import FRAME_SHAPE


def as_frame(picture: object, rig: Rig) -> Image:
    """The picture as a policy sees it. Always a copy, since the next may be drawn in the same array."""
    pixels = np.asarray(picture)
    if pixels.dtype != np.uint8 or pixels.ndim != 3 or pixels.shape[2] != 3:
        raise Refusal(
            f"a picture must be RGB: uint8, height x width x 3. This is {pixels.dtype} {list(pixels.shape)}."
        )
    if pixels.shape == FRAME_SHAPE and not (rig.crop or rig.rotation or rig.mirror):
        return pixels.copy()
    return fit_frame(pixels, rig.crop, rig.rotation, rig.mirror)
