"""The one place where research code runs: a copy of the evidence, a scratch folder, and nothing else."""

import fcntl
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from endorsi.errors import Refusal
from endorsi.evidence.candidates import Candidate
from endorsi.evidence.datasets import CACHE
from endorsi.evidence.files import PARTIAL_PREFIX, partial
from endorsi.evidence.round_files import forge_folder
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rigs import twin_rig
from endorsi.robot.robot import Robot
from endorsi.sandbox.allowance import Allowance
from endorsi.sandbox.evidence_copy import copy_evidence
from endorsi.sandbox.jobs import SYSTEM_PATH, Finished, Job, Supervisor
from endorsi.sandbox.layout import EVIDENCE, RECIPE, SCRATCH, TRIES, WORK, Index
from endorsi.sandbox.mounts import machine_options
from endorsi.sandbox.output import say
from endorsi.sandbox.syscalls import seccomp_filter

PROGRAMS = {"bwrap": "bubblewrap", "git": "git", "choom": "util-linux", "prlimit": "util-linux"}
CHORE_S = 120.0  # the limit on what the product itself runs inside, such as a commit
APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")

# Files are named one by one, because `git add` would run git in any repository nested in the folder,
# under that repository's settings. Weights and other large files stay out of the history.
CHECKPOINT = """set -e
[ -e .git/HEAD ] || git init -q --template= --initial-branch=main
find .git -name '*.lock' -delete
git read-tree --empty
find . -name .git -prune -o -type f -size -257k -readable -printf '%P\\0' | git update-index --add -z --stdin
git diff --cached --quiet || git -c user.name=forge -c user.email= -c maintenance.auto=false commit -qm "$1"
"""


class Sandbox:
    """Runs commands and recipes under bubblewrap. `open_sandbox` makes one, and `robot` is the rig's."""

    parent: Candidate | None
    index: Index

    def __init__(
        self, workspace: Workspace, robot: Robot, allowance: Allowance, scratch: Path, temporary: Path
    ) -> None:
        self.workspace, self._robot = workspace, robot
        self.allowance, self.limits, self.supervisor = allowance, allowance.limits, Supervisor()
        self.scratch, self.temporary = scratch, temporary
        self.evidence, self.tries = temporary / "evidence", temporary / "tries"
        self._options = machine_options(allowance, private=[workspace.root, Path.home()])
        self._options += ["--ro-bind", str(self.evidence), str(EVIDENCE)]

    def show(self, parent: Candidate | None) -> None:
        """Copy the evidence as it now is, with `parent` as the candidate to start from."""
        shutil.rmtree(self.evidence, ignore_errors=True)
        self.parent = parent
        self.index = copy_evidence(self.workspace, parent, self._robot, self.evidence)
        self.tries.mkdir(exist_ok=True)
        for folder in (self.scratch / ".git", self.scratch / WORK):
            # It is mounted by its name outside, so a link would lead out. A mount point cannot be replaced.
            if folder.is_symlink() or folder.is_file():
                folder.rename(folder.with_name(f"{folder.name}.old"))
            folder.mkdir(parents=True, exist_ok=True)

    def run(
        self,
        command: Sequence[str],
        *,
        stdin: bytes = b"",
        time_s: float | None = None,
        writable: bool = True,
        attached: bool = False,
    ) -> Finished:
        """Run a command in the scratch folder. It can always write in `work`, and never in the history."""
        mounts = ["--bind" if writable else "--ro-bind", str(self.scratch), str(SCRATCH)]
        mounts += ["--ro-bind", str(self.scratch / ".git"), str(SCRATCH / ".git")]
        mounts += ["--bind", str(self.scratch / WORK), str(SCRATCH / WORK)]
        mounts += ["--ro-bind", str(self.tries), str(TRIES), *self._frame_caches(self.temporary / "frames")]
        limits = replace(self.limits, time_s=self.limits.time_s if time_s is None else time_s)
        job = Job(options=mounts, command=command, limits=limits, disk=self.scratch)
        return self._start(replace(job, stdin=stdin, attached=attached))

    def run_recipe(self, source: Mapping[str, bytes], folder: Path, time_s: float) -> Finished:
        """With the new `folder` as its scratch folder. It sees nothing that another command has written."""
        (folder / WORK).mkdir(parents=True)
        for name, content in source.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        with partial(self.temporary) as frames:
            mounts = ["--bind", str(folder), str(SCRATCH), *self._frame_caches(frames)]
            limits = replace(self.limits, time_s=time_s)
            return self._start(Job(options=mounts, command=["python3", RECIPE], limits=limits, disk=folder))

    def _frame_caches(self, folder: Path) -> list[str]:
        mounts = []
        for name in self.index.datasets:
            (folder / name).mkdir(parents=True, exist_ok=True)
            mounts += ["--bind", str(folder / name), str(EVIDENCE / "datasets" / name / CACHE)]
        return mounts

    def output_of(self, command: Sequence[str], *, stdin: bytes = b"", writable: bool = False) -> bytes:
        """For short chores. Paths are followed inside, so no link can lead this process to a file outside."""
        finished = self.run(command, stdin=stdin, time_s=min(self.limits.time_s, CHORE_S), writable=writable)
        if finished.failure:
            raise Refusal(finished.failure)
        return finished.out

    def write(self, path: str, content: bytes, writable: bool = True) -> None:
        script = 'mkdir -p -- "$(dirname -- "$1")" && cat > "$1.partial" && mv -T -- "$1.partial" "$1"'
        self.output_of(["sh", "-c", script, "sh", path], stdin=content, writable=writable)

    def checkpoint(self, message: str) -> None:
        """Commit the scratch folder. Git never runs outside."""
        mounts = ["--bind", str(self.scratch), str(SCRATCH)]
        command = ["sh", "-c", CHECKPOINT, "sh", message]
        limits = replace(self.limits, time_s=CHORE_S)
        finished = self._start(Job(options=mounts, command=command, limits=limits, disk=self.scratch))
        if finished.failure:
            say(f"The scratch folder was not committed: {finished.failure}")

    def _start(self, job: Job) -> Finished:
        with tempfile.TemporaryFile() as rules:
            rules.write(seccomp_filter())
            rules.seek(0)
            last = ["--remount-ro", "/", "--chdir", str(SCRATCH), "--seccomp", str(rules.fileno())]
            options = [*self._options, *job.options, *last]
            return self.supervisor.run(replace(job, options=options, descriptors=[rules.fileno()]))


@contextmanager
def exclusive(workspace: Workspace) -> Iterator[None]:
    """One user of the scratch folder at a time, so that nothing changes a submission while it is read."""
    folder = forge_folder(workspace)
    folder.mkdir(exist_ok=True)
    with (folder / "lock").open("a") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Refusal(
                f"another `endorsi forge` or `evolve` is using {folder}. Wait for it, or stop it."
            ) from None
        for leftover in folder.glob(f"{PARTIAL_PREFIX}*"):
            shutil.rmtree(leftover, ignore_errors=True)
        yield


@contextmanager
def open_sandbox(
    workspace: Workspace,
    parent: Candidate | None,
    allowance: Allowance,
    *,
    throwaway: bool = False,
    robot: Robot | None = None,
) -> Iterator[Sandbox]:
    """A sandbox that has been seen to work. Hold `exclusive`. A throwaway one has an empty scratch folder."""
    for program, package in PROGRAMS.items():
        if not shutil.which(program, path=SYSTEM_PATH):
            raise Refusal(
                f"the sandbox needs {program}, and research code never runs without the sandbox. "
                f"Install it, on Debian or Ubuntu with: sudo apt install {package}"
            )
    with partial(forge_folder(workspace)) as temporary:
        scratch = (temporary if throwaway else forge_folder(workspace)) / "scratch"
        sandbox = Sandbox(workspace, robot or twin_rig().robot, allowance, scratch, temporary)
        sandbox.show(parent)
        probe = sandbox.run(["python3", "-P", "-c", "import endorsi.errors"], time_s=CHORE_S, writable=False)
        if failure := probe.failure:
            raise Refusal(
                f"the sandbox does not work here ({failure}), and research code never runs without it. "
                + _remedy()
            )
        sandbox.checkpoint("Changes since the last command")
        yield sandbox


def _remedy() -> str:
    if APPARMOR_SWITCH.exists() and APPARMOR_SWITCH.read_text().strip() == "1":
        return (
            "AppArmor withholds user namespaces on this machine. Give bwrap a profile that allows them: "
            "docs/agent.md has the two commands."
        )
    return "It needs bubblewrap 0.8 or later, and unprivileged user namespaces: see docs/agent.md."
