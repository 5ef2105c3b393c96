"""From source to a frozen candidate: the product runs the recipe, scores and checks, and not the agent.

Only a graph that was made here, from the source alone, is ever tried, checked or frozen.
"""

import difflib
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from endorsi.errors import Refusal
from endorsi.evidence.authorisations import record_preflight
from endorsi.evidence.candidates import Candidate, Manifest, freeze, load_candidate, next_generation
from endorsi.evidence.files import digest_value, partial
from endorsi.evidence.workspace import Workspace
from endorsi.forge.checks import Examine, Findings, send
from endorsi.research.evolution.profiles import TRACKING_SCALES
from endorsi.robot.rig_tables import Limits
from endorsi.robot.rigs import Rig
from endorsi.sandbox.collection import collect_policy
from endorsi.sandbox.evidence_copy import spoken_robot
from endorsi.sandbox.layout import FORGED, KEPT_DIFF, KEPT_SOURCE, RECIPE, Proposal
from endorsi.sandbox.output import printable
from endorsi.sandbox.sandbox import Sandbox
from endorsi.twin.simulators import DEFAULT_SCENE

UNFROZEN = "unfrozen"  # a build's name
KEPT_BUILDS = 8


@dataclass
class Build:
    """What one run of a recipe made."""

    staged: Candidate  # in a workspace of its own
    printed: str
    findings: Findings | None = None


class Builder:
    """Keeps its newest builds, so that the graph which was tried is the one that is frozen.

    No build is looser than `limits`. It is checked in the twin's `scene`, for `rig` or else its usual one.
    """

    def __init__(
        self, sandbox: Sandbox, limits: Limits, scene: str = DEFAULT_SCENE, rig: Rig | None = None
    ) -> None:
        self._sandbox, self._limits, self._scene, self._rig = sandbox, limits, scene, rig
        self._builds: dict[Path, Build] = {}

    def build(self, source: Mapping[str, bytes], time_s: float) -> Build:
        """Run the recipe, unless this source has been run on this evidence."""
        folder = self._sandbox.temporary / digest_value([source, self._sandbox.index])
        build = self._builds.pop(folder, None) or self._run(source, folder, time_s)
        self._builds[folder] = build
        for old in list(self._builds)[:-KEPT_BUILDS]:
            del self._builds[old]
            shutil.rmtree(old)
        return build

    def examine(self, build: Build) -> Findings:
        if build.findings is None:
            allowance = self._sandbox.allowance
            work = Examine(
                str(build.staged.folder), self._scene, allowance.check_trials, self._rig, allowance.gpu
            )
            build.findings = msgspec.json.decode(send(self._sandbox, work), type=Findings)
        return build.findings

    def freeze(
        self,
        build: Build,
        name: str,
        details: Mapping[str, str],
        kept: Mapping[str, Path],
        who: str | None = None,
    ) -> Candidate:
        """Freeze the very files that were examined."""
        workspace, staged, findings = self._sandbox.workspace, build.staged, self.examine(build)
        manifest = msgspec.structs.replace(
            staged.manifest,
            name=name,
            details={**staged.manifest.details, **details, "validation_mae": findings.mae},
        )
        with workspace.ledger.transaction():
            candidate = freeze(workspace, manifest, {**staged.paths(), **kept}, who)
            record_preflight(workspace, candidate, findings.preflight)
        return candidate

    def _run(self, source: Mapping[str, bytes], folder: Path, time_s: float) -> Build:
        with partial(self._sandbox.temporary) as scratch:
            finished = self._sandbox.run_recipe(source, scratch, time_s)
            if finished.failure:
                raise Refusal(f"{RECIPE} failed, run from the source alone:\n{printable(finished.failure)}")
            proposal, made = collect_policy(scratch, self._sandbox.allowance.submission_bytes)
            parent = self._parent(proposal)
            kept = {KEPT_SOURCE + name: content for name, content in source.items()}
            files: dict[str, bytes | Path] = {**made, **kept, KEPT_DIFF: _diff(parent, source)}
            staged = freeze(Workspace.create(folder), self._manifest(proposal, parent), files)
        return Build(staged, finished.out.decode(errors="replace"))

    def _parent(self, proposal: Proposal) -> Candidate | None:
        if proposal.parent is None:
            return self._sandbox.parent
        if proposal.parent not in self._sandbox.index.candidates:
            raise Refusal("the submission's `parent` is not the digest of a candidate.")
        return load_candidate(self._sandbox.workspace, proposal.parent)

    def _manifest(self, proposal: Proposal, parent: Candidate | None) -> Manifest:
        index, before = self._sandbox.index, parent.manifest.details if parent else {}
        details = {key: value for key, value in before.items() if key == TRACKING_SCALES}
        digest = parent.digest if parent else None
        return Manifest(
            **msgspec.structs.asdict(msgspec.structs.replace(proposal, parent=digest)),
            name=UNFROZEN,
            robot=spoken_robot(parent, index, self._sandbox.evidence),
            limits=self._limits.within(parent.manifest.limits) if parent else self._limits,
            recipe=FORGED,
            details=details | {"generation": next_generation(parent)},
            # All that it could have learned from: only the recipe knows what it used.
            datasets=index.datasets,
            trials=tuple(trial.id for trial in index.recorded),
            outcomes={trial.id: trial.result for trial in index.recorded if trial.result},
        )


def _diff(parent: Candidate | None, after: Mapping[str, bytes]) -> bytes:
    """From the parent's kept source to this one. The scratch folder's git history is not taken on trust."""
    before = kept_source(parent) if parent else {}
    lines: list[str] = []
    for name in sorted(before.keys() | after.keys()):
        old, new = (source.get(name, b"").decode(errors="replace").splitlines() for source in (before, after))
        lines += difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", lineterm="")
    return "".join(f"{line}\n" for line in lines).encode(errors="replace")


def kept_source(candidate: Candidate) -> dict[str, bytes]:
    """By path in the scratch folder."""
    names = (name for name in candidate.manifest.files if name.startswith(KEPT_SOURCE))
    return {name.removeprefix(KEPT_SOURCE): candidate.read(name) for name in names}
