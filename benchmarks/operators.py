"""Where a graph's time goes on one thread, by operator, and the rate of its arithmetic.

Usage: python -m benchmarks.operators WORKSPACE CANDIDATE
The candidate is in fp32 and has no external data. Each node counts with its quickest run.
"""

import argparse
import json
import math
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

from endorsi.evidence.candidates import GRAPH, load_candidate
from endorsi.evidence.workspace import Workspace
from endorsi.runtime.graph import check_graph

RUNS = 40


def operations(node: dict[str, Any]) -> int:
    """Multiplications and additions of a convolution or a matrix product; the others count as none."""
    inputs, outputs = (
        [shape for port in node[side] for shape in port.values()]
        for side in ("input_type_shape", "output_type_shape")
    )
    if node["op_name"] in ("Conv", "FusedConv"):
        return 2 * math.prod(outputs[0]) * math.prod(inputs[1][1:])
    if node["op_name"] in ("Gemm", "FusedGemm", "MatMul", "FusedMatMul"):
        return 2 * math.prod(outputs[0]) * inputs[0][-1]
    return 0


def profile(graph: bytes) -> list[dict[str, Any]]:
    import numpy as np
    import onnxruntime

    random = np.random.default_rng(0)
    feed = {
        name: random.integers(0, 256, shape, np.uint8)
        if name in ("frame", "history")
        else np.zeros(shape, np.float32)
        for name, shape in check_graph(graph).inputs.items()
    }
    with tempfile.TemporaryDirectory() as folder:
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = 1
        options.enable_profiling, options.profile_file_prefix = True, f"{folder}/profile"
        session = onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])
        for _ in range(RUNS):
            session.run(None, feed)
        events = json.loads(Path(session.end_profiling()).read_text())
    slowest_first = sorted(events, key=lambda event: -event["dur"])
    return list({e["name"]: e for e in slowest_first if e["name"].endswith("_kernel_time")}.values())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workspace", type=Path)
    parser.add_argument("candidate")
    arguments = parser.parse_args()
    times_us: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    for event in profile(load_candidate(Workspace(arguments.workspace), arguments.candidate).read(GRAPH)):
        count = operations(event["args"])
        for row in ("all", event["args"]["op_name"] if count else "no arithmetic counted"):
            times_us[row] += event["dur"]
            counts[row] += count
    for row, time_us in times_us.most_common():
        rate = counts[row] / time_us / 1000
        print(f"{row:22} {time_us / 1000:6.2f} ms {counts[row] / 1e9:6.2f} GFLOP {rate:5.0f} GFLOP/s")


if __name__ == "__main__":
    main()
