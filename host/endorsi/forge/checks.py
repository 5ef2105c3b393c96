"""The product's own heavy work in a round: examining a policy, trying it, and recording its trials.

Each is a supervised job, because a graph may hang or eat memory, and because an armed trial suspends these
too. They run apart from the sandbox, with no devices, and never any of the agent's code.
"""

import math
import os
import shutil
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from endorsi import twin
from endorsi.errors import Refusal
from endorsi.evidence.authorisations import Preflight, attempts_left, authorise, describe_preflight
from endorsi.evidence.candidates import load_candidate, open_candidate
from endorsi.evidence.datasets import dataset_names, load_dataset
from endorsi.evidence.files import to_json
from endorsi.evidence.ledger import login_name
from endorsi.evidence.selection import select_trials
from endorsi.evidence.workspace import Workspace
from endorsi.preflight.check import LEAST_TRIALS, TRIALS, check
from endorsi.robot.rigs import Rig, load_rig
from endorsi.runtime.planner import Planner, Provider
from endorsi.sandbox.jobs import Job
from endorsi.sandbox.layout import INDEX
from endorsi.sandbox.mounts import gpu_options
from endorsi.sandbox.sandbox import Sandbox
from endorsi.training.validation import validation_mae
from endorsi.twin.seeds import Seeds, claim_training_seeds
from endorsi.twin.trials import run_trials

PASSED_VARIABLES = (
    *("HOME", "USER", "LOGNAME", "TMPDIR", "XDG_CACHE_HOME", "NUMBA_CACHE_DIR"),
    *("LD_LIBRARY_PATH", "OMP_NUM_THREADS", "CUDA_VISIBLE_DEVICES"),
)
# So that a short limit on the agent's commands does not cut off a try or the pre-flight check.
LEAST_EXAMINATION_S = 600.0


class Findings(msgspec.Struct, frozen=True):
    mae: dict[str, float]  # on each dataset that the graph can read, in that dataset's motor units
    preflight: Preflight


class Examine(msgspec.Struct, frozen=True, tag=True):
    """Validation errors and the pre-flight check."""

    folder: str  # of a candidate that is not yet in the workspace
    scene: str
    trials: int | None
    rig: Rig | None  # whose robot it is checked for
    gpu: bool

    def run(self, workspace: Workspace) -> Findings:
        candidate = open_candidate(Path(self.folder))
        # A GPU is shown only with --gpu, and a runtime that was built for one refuses to start without it.
        provider: Provider = "auto" if self.gpu else "cpu"
        planner, manifest = Planner.load(candidate, provider), candidate.manifest
        datasets = (load_dataset(workspace, name) for name in dataset_names(workspace))
        mae = {
            dataset.name: validation_mae(planner, dataset, manifest)
            for dataset in datasets
            if len(dataset.split("validation"))
            and set(dataset.manifest.robot.roles) == set(manifest.roles)
            and set(planner.ports.sensors) <= {sensor.name for sensor in dataset.manifest.robot.sensors}
        }
        # Every check includes the covered plate, beside a scene that has a way through.
        scene = self.scene.removesuffix("-covered")
        trials = self.trials or TRIALS
        return Findings(mae, check(workspace, candidate, scene, trials, rig=self.rig, provider=provider))


class Try(msgspec.Struct, frozen=True, tag=True):
    """Trials on the twin, recorded in a workspace that is then thrown away. Their files go to `output`."""

    folder: str
    scene: str
    settings: dict[str, Any]
    rig: Rig  # which only lends its scope
    seed: int
    trials: int
    output: str

    def run(self, workspace: Workspace) -> None:
        candidate = open_candidate(Path(self.folder))
        rig = msgspec.structs.replace(self.rig, env=None, options={}, declared_physical=False)
        with tempfile.TemporaryDirectory() as folder:
            apart = Workspace.create(Path(folder))
            authorise(apart, candidate, rig, self.trials, "try")
            seeds = Seeds("tuning", self.seed, self.trials)
            run_trials(
                candidate, self.scene, seeds, self.settings, rig=rig, workspace=workspace, record=apart
            )
            shutil.copytree(apart.trials, self.output, dirs_exist_ok=True)
            entries = sorted(select_trials(apart), key=lambda trial: trial.arming.conditions.seed)
        (Path(self.output) / INDEX).write_bytes(to_json(entries))


class RecordTrials(msgspec.Struct, frozen=True, tag=True):
    """Trials that count, on a simulated rig alone. The person who started the campaign authorises them."""

    digest: str
    rig: str
    scene: str | None
    settings: dict[str, Any]
    trials: int

    def run(self, workspace: Workspace) -> None:
        candidate, rig = load_candidate(workspace, self.digest), load_rig(workspace, self.rig)
        if not (rig.is_twin or rig.env):
            raise Refusal(f"rig {rig.name} is not simulated, so only a person can authorise its trials.")
        if (missing := self.trials - attempts_left(workspace, candidate, rig)) > 0:
            authorise(workspace, candidate, rig, missing, f"{login_name()} (forge campaign)")
        # The digest seeds them, so that each candidate meets new trials.
        seeds = claim_training_seeds(workspace, int(self.digest[:8], 16), self.trials)
        run_trials(candidate, self.scene, seeds, self.settings, rig=rig, record=workspace)


Work = Examine | Try | RecordTrials


def describe_check(preflight: Preflight) -> str:
    short = f"; shortened to under {LEAST_TRIALS} trials, so it counts as a pass for no robot"
    return describe_preflight(preflight) + short * (preflight.passed and preflight.robot is None)


def send(sandbox: Sandbox, work: Work) -> bytes:
    """Run `work` under the sandbox's limits, and return its result as JSON."""
    environment = {name: os.environ[name] for name in PASSED_VARIABLES if name in os.environ}
    # Whole paths, since the job starts in another folder and must find a lab's environment as this did.
    environment["PYTHONPATH"] = os.pathsep.join(str(Path(entry).absolute()) for entry in sys.path)
    if isinstance(work, RecordTrials):
        # A frozen candidate, run as `evaluate --record` runs it. A lab's simulator may keep files anywhere.
        mounts, time_s = ["--bind", "/", "/"], math.inf
    else:
        own = sandbox.temporary / "checks"
        mounts, time_s = _read_only(own), max(sandbox.limits.time_s, LEAST_EXAMINATION_S)
        mounts += ["--bind", work.output, work.output] if isinstance(work, Try) else []
        environment["TMPDIR"] = str(own / "tmp")
    devices = ["--dev", "/dev", "--proc", "/proc", *gpu_options(sandbox.allowance)]
    job = Job(
        options=[*mounts, *devices, "--chdir", "/"],
        command=[sys.executable, "-P", "-m", __name__, str(sandbox.workspace.root)],
        limits=replace(sandbox.limits, time_s=time_s),
        disk=sandbox.workspace.root,
        stdin=msgspec.json.encode(work),
        trusted=True,
        environment=environment,
    )
    finished = sandbox.supervisor.run(job)
    if finished.failure:
        raise Refusal(f"running the policy failed: {finished.failure}")
    return finished.out


def _read_only(own: Path) -> list[str]:
    """Mounts under which a job can write only beneath the folder `own`."""
    (own / "tmp").mkdir(parents=True, exist_ok=True)
    mounts = ["--ro-bind", "/", "/", "--cap-drop", "ALL", "--bind", str(own / "tmp"), str(own / "tmp")]
    # Numba reads the compiled twin only from a folder that it can write to, so it is given copies.
    user_cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "numba"
    caches = [
        *Path(twin.__file__).parent.rglob("__pycache__"),
        Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache),
    ]
    for cache in filter(Path.is_dir, caches):
        copy = own / "caches" / cache.resolve().relative_to("/")
        if not copy.exists():
            shutil.copytree(cache, copy)
        mounts += ["--bind", str(copy), str(cache.resolve())]
    return mounts


def main(root: str) -> None:
    work: Work = msgspec.json.decode(sys.stdin.buffer.read(), type=Work)
    try:
        sys.stdout.buffer.write(msgspec.json.encode(work.run(Workspace(Path(root)))))
    except Refusal as refusal:
        sys.exit(str(refusal))


if __name__ == "__main__":
    main(*sys.argv[1:])
