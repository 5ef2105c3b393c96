"""Image-based visual servoing on the dark opening, as ONNX graphs like any other policy's."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from endorsi.evidence.candidates import Manifest
from endorsi_core import CHUNK_STEPS, FRAME_SIDE

CHUNK_SHAPE = (CHUNK_STEPS, 3)  # insert, bend up, bend left

SAMPLE_STEP = 4
SIDE = FRAME_SIDE // SAMPLE_STEP // 2

_GRAPH = f"""
<ir_version: 9, opset_import: ["" : 18]>
servo (uint8[{FRAME_SIDE}, {FRAME_SIDE}, 3] frame, float[1, 2] state)
   => (float{list(CHUNK_SHAPE)} chunk, float[1, 2] next_state)
{{
    sampled = Slice(frame, starts, ends, image_axes, steps)
    levels = Cast<to = 1>(sampled)
    blocks = Reshape(levels, block_shape)
    pooled = ReduceMean<keepdims = 0>(blocks, block_axes)
    grey = Reshape(pooled, row_shape)
    floored = Add(grey, floor)
    brightness = Log(floored)

    # Darkness is measured against the smooth surface that best fits the picture.
    coefficients = MatMul(brightness, fit)
    background = MatMul(coefficients, basis)
    darkness = Sub(background, brightness)
    darkest = ReduceMax(darkness)
    cut = Mul(darkest, threshold)
    is_dark = GreaterOrEqual(darkness, cut)
    blob = Cast<to = 1>(is_dark)
    is_found = Greater(darkest, least_contrast)
    found = Cast<to = 1>(is_found)

    # The error is the frame's centre less the blob's, as [vertical, horizontal] shares of the frame.
    count = ReduceSum(blob)
    area = Max(count, one)
    moments = MatMul(blob, offsets)
    centroid = Div(moments, area)
    error = Mul(centroid, found)
    remembered = Mul(state, memory)
    next_state = Add(remembered, error)
    proportional = Mul(error, gains)
    integral = Mul(next_state, integral_gain)
    bending = Add(proportional, integral)

    # Insertion slows as the error grows, and as the opening nears.
    distance = ReduceL2(error)
    misalignment = Div(distance, gate)
    alignment = Sub(one, misalignment)
    pace = Relu(alignment)
    nearness = Mul(area, braking)
    drag = Add(one, nearness)
    braked = Div(pace, drag)
    allowed = Mul(braked, found)
    insertion = Mul(allowed, speed)

    command = Concat<axis = 1>(insertion, bending)
    chunk = Expand(command, chunk_shape)
}}
"""


@dataclass(frozen=True)
class Servo:
    gains: tuple[float, float]  # m3 and m4 for an error of one frame's width
    speed: float  # m1 when the opening is centred and far
    gate: float  # the error at which insertion stops
    threshold: float = 0.6  # the blob is what reaches this share of the greatest darkness
    braking: float = 0.0  # insertion is divided by 1 + braking x the blob's share of the frame
    integral: float = 0.0  # the weight of the last second's errors beside the present one
    shading_corrected: bool = False
    manifest: Manifest = field(default_factory=lambda: Manifest(name="ibvs"))  # holds the execution profile

    def graph(self) -> bytes:
        import onnx  # slow to import, and most workers never need it

        model = onnx.parser.parse_model(_GRAPH)
        model.graph.initializer.extend(
            onnx.numpy_helper.from_array(value, name) for name, value in self._constants().items()
        )
        return bytes(model.SerializeToString())

    def _constants(self) -> dict[str, NDArray[np.generic]]:
        down, across = 0.5 - (np.indices((SIDE, SIDE)).reshape(2, -1) + 0.5) / SIDE
        terms = [np.ones_like(down), down, across, down * down, down * across, across * across]
        basis = np.stack(terms if self.shading_corrected else terms[:1])
        memory = 0.95
        integers = {
            "starts": [1, 1],
            "ends": [FRAME_SIDE] * 2,
            "image_axes": [0, 1],
            "steps": [SAMPLE_STEP] * 2,
            "block_shape": [SIDE, 2, SIDE, 6],
            "block_axes": [1, 3],
            "row_shape": [1, -1],
            "chunk_shape": list(CHUNK_SHAPE),
        }
        numbers = {
            "one": 1,
            "floor": 8,  # keeps the noise of a black picture from passing for an opening
            "fit": np.linalg.pinv(basis),
            "basis": basis,
            "threshold": self.threshold,
            "least_contrast": 0.25,
            "offsets": np.stack([down, across], axis=1),
            "memory": memory,
            "gains": self.gains,
            "integral_gain": np.multiply(self.gains, self.integral * (1 - memory)),
            "gate": self.gate,
            "braking": self.braking / SIDE**2,
            "speed": self.speed,
        }
        return {name: np.array(value, np.int64) for name, value in integers.items()} | {
            name: np.array(value, np.float32) for name, value in numbers.items()
        }


# The paper names its reference without giving its law. This one takes the paper's fitted tracking gains and
# its mean forward command.
IBVS = Servo(gains=(23.803, 32.325), speed=16.7, gate=0.35)
# The result of benchmarks/tune_ibvs.py.
IBVS_TUNED = Servo(gains=(830, 830), speed=8.7, gate=0.2, threshold=0.37, braking=5.9, shading_corrected=True)
