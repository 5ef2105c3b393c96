"""Runs a policy's graph in ONNX Runtime."""

import os
import sys
from collections.abc import Mapping
from contextlib import redirect_stdout
from copy import copy, deepcopy
from functools import cache
from time import perf_counter
from typing import Any, Literal, Self

import numpy as np
import onnxruntime
from numpy.typing import ArrayLike, NDArray

from endorsi.errors import Refusal
from endorsi.evidence.candidates import GRAPH, Candidate
from endorsi.evidence.episodes import SENSOR_PREFIX
from endorsi.runtime.contract import FRAME_SHAPE, Port, Shape, check_ports
from endorsi.runtime.frames import Frame
from endorsi.runtime.interfaces import Chunk, Observation
from endorsi_core import CHUNK_STEPS

Provider = Literal["auto", "cpu", "cuda"]

CPU, CUDA = "CPUExecutionProvider", "CUDAExecutionProvider"
# Leaves 30 ms of the 150 ms watchdog for the camera and the scheduler.
MAX_P99_MS = 120.0


class Planner:
    """The `Pilot` that a graph makes, in the graph's own axes and units. `threads=0` uses every core."""

    def __init__(
        self,
        graph: bytes,
        data: Mapping[str, bytes] | None = None,
        provider: Provider = "auto",
        threads: int = 1,
    ) -> None:
        self._session = _open_session(graph, data or {}, provider, threads)
        self.ports = check_ports(
            map(_port, self._session.get_inputs()), map(_port, self._session.get_outputs())
        )
        self._inputs, self._sensors = self.ports.inputs, self.ports.sensors
        self._outputs = ["chunk", "next_state"] if "state" in self._inputs else ["chunk"]
        self.provider: str = self._session.get_providers()[0]
        self._history = np.empty((2, *FRAME_SHAPE), np.uint8)
        self.reset(0)

    @classmethod
    def load(cls, candidate: Candidate, provider: Provider = "auto", threads: int = 1) -> Self:
        """Runs exactly the bytes that match the candidate's digest."""
        graph = candidate.read(GRAPH)
        # A graph spells out the names of the external data files that it reads.
        data_files = [name for name in candidate.manifest.files if name != GRAPH and name.encode() in graph]
        return cls(graph, {name: candidate.read(name) for name in data_files}, provider, threads)

    def reset(self, seed: int) -> None:
        self._state = np.zeros(self._inputs.get("state", ()), np.float32)
        self._random = np.random.default_rng(seed)

    @property
    def state(self) -> NDArray[np.float32]:
        """What the graph remembers after its newest plan."""
        return self._state

    def branch(self) -> Self:
        """Another planner over the same session, for another thread or to go on from here another way."""
        other = copy(self)
        other._history, other._random = np.empty_like(self._history), deepcopy(self._random)
        return other

    def plan(self, observation: Observation) -> Chunk:
        feed: dict[str, Any] = {"frame": observation.frame.pixels}
        if "history" in self._inputs:
            self._history[0], self._history[1] = observation.history
            feed["history"] = self._history
        if "state" in self._inputs:
            feed["state"] = self._state
        if "elapsed_ticks" in self._inputs:
            feed["elapsed_ticks"] = np.full(
                self._inputs["elapsed_ticks"], observation.elapsed_ticks, np.int64
            )
        if "noise" in self._inputs:
            feed["noise"] = self._random.standard_normal(self._inputs["noise"], np.float32)
        if "hint" in self._inputs:
            feed["hint"] = np.asarray(observation.hint, np.float32)
        if "position" in self._inputs:
            feed["position"] = _or_zeros(observation.position, self._inputs["position"])
        for name, shape in self._sensors.items():
            feed[SENSOR_PREFIX + name] = _or_zeros(observation.sensors.get(name), shape)
        try:
            chunk, *state = self._session.run(self._outputs, feed)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise Refusal(f"the policy's graph failed while running: {error}") from error
        if chunk.shape != (CHUNK_STEPS, self.ports.axes):
            raise Refusal(
                f"the policy gave a chunk of the wrong shape, {list(chunk.shape)}. Export it again."
            )
        self._state = state[0] if state else self._state
        return np.asarray(chunk)

    def warm_p99_ms(self, runs: int = 100, budget_s: float = 1.0) -> float:
        """Warm up, then time `runs` inferences; a slow graph gets what the budget allows, at least 5."""
        pixels = np.random.default_rng(0).integers(0, 256, (3, *FRAME_SHAPE), np.uint8)
        observation = Observation(Frame(pixels[0], 0), (pixels[1], pixels[2]), 0)
        for _ in range(2):
            self.plan(observation)
        times_s: list[float] = []
        while len(times_s) < 5 or (len(times_s) < runs and sum(times_s) < budget_s):
            start = perf_counter()
            self.plan(observation)
            times_s.append(perf_counter() - start)
        self.reset(0)
        return 1000 * float(np.percentile(times_s, 99))


def check_speed(planner: Planner, name: str) -> float:
    """The warm p99 inference time in milliseconds, unless it is too slow for the watchdog."""
    p99_ms = planner.warm_p99_ms()
    if p99_ms > MAX_P99_MS:
        raise Refusal(
            f"candidate {name} is too slow for the watchdog on this machine: its p99 inference time is "
            f"{p99_ms:.0f} ms on {planner.provider}, and the limit is {MAX_P99_MS:.0f} ms. "
            "Use a GPU, close other programs, or make a smaller policy with `endorsi distil`."
        )
    return p99_ms


def _or_zeros(values: ArrayLike | None, shape: Shape) -> NDArray[np.float32]:
    """A video or a warm-up has no robot behind it."""
    return np.zeros(shape, np.float32) if values is None else np.asarray(values, np.float32)


def _port(argument: Any) -> Port:
    return Port(argument.name, argument.type.removeprefix("tensor(").removesuffix(")"), argument.shape)


@cache
def _load_cuda_libraries() -> None:
    """pip puts them where the system's loader does not look."""
    # ONNX Runtime prints its complaints, which would spoil a command's JSON.
    with redirect_stdout(sys.stderr):
        onnxruntime.preload_dlls()


def _open_session(graph: bytes, data: Mapping[str, bytes], provider: Provider, threads: int) -> Any:
    has_cuda = CUDA in onnxruntime.get_available_providers()
    if provider == "cuda" and not has_cuda:
        raise Refusal("this ONNX Runtime has no CUDA provider. Install the `gpu` extra in place of `cpu`.")
    wanted = CUDA if has_cuda and provider != "cpu" else CPU
    if wanted == CUDA:
        _load_cuda_libraries()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    # External data comes from the checked bytes below, or from nowhere.
    options.add_session_config_entry("session.model_external_initializers_file_folder_path", os.devnull)
    if data:
        options.add_external_initializers_from_files_in_memory(
            list(data), list(data.values()), [len(content) for content in data.values()]
        )
    # By default CUDA rounds to TF32, and the graph was checked and scored in full fp32.
    providers = [(CUDA, {"use_tf32": "0"}) if wanted == CUDA else CPU]
    try:
        session = onnxruntime.InferenceSession(graph, options, providers=providers, enable_fallback=False)
    except Exception as error:
        raise Refusal(f"ONNX Runtime cannot load the policy's graph on {wanted}: {error}") from error
    if session.get_providers()[0] != wanted:
        raise Refusal(
            "CUDA did not start, so the policy would run on the CPU. Mend CUDA, or pass --provider cpu."
        )
    return session
