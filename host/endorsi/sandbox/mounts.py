"""What the sandbox shows of this machine: its programs and this Python's packages, all read-only."""

import os
import site
import sys
from collections.abc import Iterable
from importlib.util import find_spec
from pathlib import Path

from endorsi.errors import Refusal
from endorsi.sandbox.allowance import Allowance
from endorsi.sandbox.jobs import SYSTEM_PATH
from endorsi.sandbox.layout import SCRATCH

PACKAGES = ("endorsi", "endorsi_core", "endorsi_models", "endorsi_export")
# The twin's code holds the true geometry, the judge and a teacher, none of which a real rig offers.
HIDDEN_PARTS = ("twin", "drivers", "console")
SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache")
PROCESSOR = "/sys/devices/system/cpu"
# A prefix's other contents stay out: a virtual environment may hold pip.conf, or be the checkout itself.
PREFIX_PARTS = ("bin", "lib", "lib64", "pyvenv.cfg")
GPU_DRIVER = ("/sys/module/nvidia", "/sys/module/nvidia_uvm")
MODELS = "/models"


def machine_options(allowance: Allowance, private: Iterable[Path]) -> list[str]:
    """Bubblewrap's options for all but the evidence and the scratch folder. None of `private` may show."""
    packages = {name: _package_folder(name) for name in PACKAGES}
    shown = {path: path for path in _software(packages.values())}
    if allowance.gpu:
        shown |= {Path(path): Path(path) for path in GPU_DRIVER}
    if allowance.models:
        shown[Path(MODELS)] = allowance.models.resolve()
    _check_private(shown.values(), private)
    tmp_bytes = str(allowance.limits.memory_bytes // 4)
    options = ["--cap-drop", "ALL", "--disable-userns", "--hostname", "forge"]
    options += ["--proc", "/proc", "--dev", "/dev"]
    options += ["--size", tmp_bytes, "--tmpfs", "/tmp", "--size", tmp_bytes, "--tmpfs", "/dev/shm"]
    for inside, outside in shown.items():
        options += ["--ro-bind-try", str(outside), str(inside)]
    for part in HIDDEN_PARTS:
        hidden = str(packages["endorsi"] / part)
        options += ["--tmpfs", hidden, "--remount-ro", hidden]
    own = packages["endorsi"]
    options += ["--ro-bind", str(own / "sandbox/no_command.py"), str(own / "cli/main.py")]
    options += [*gpu_options(allowance), "--remount-ro", "/dev", "--remount-ro", "/proc", "--clearenv"]
    for name, value in _environment(packages.values()).items():
        options += ["--setenv", name, value]
    return options


def _package_folder(name: str) -> Path:
    spec = find_spec(name)
    assert spec is not None
    assert spec.origin is not None
    return Path(spec.origin).parent


def _user_site() -> list[Path]:
    return [Path(site.getusersitepackages())] if site.ENABLE_USER_SITE else []


def _software(packages: Iterable[Path]) -> list[Path]:
    prefixes = (Path(sys.prefix), Path(sys.base_prefix), Path(sys.executable).resolve().parents[1])
    wanted = {*map(Path, (*SYSTEM, PROCESSOR)), *packages, *_user_site()}
    wanted |= {prefix / part for prefix in prefixes for part in PREFIX_PARTS}
    return sorted(path for path in wanted if wanted.isdisjoint(path.parents))


def _check_private(shown: Iterable[Path], private: Iterable[Path]) -> None:
    folders = {path.resolve() for path in shown}
    for path in map(Path.resolve, private):
        if exposed := folders.intersection([path, *path.parents]):
            raise Refusal(
                f"the sandbox would show {exposed.pop()}, and with it {path}. Keep the workspace and the "
                "home folder apart from installed software and from the folder of --models."
            )


def gpu_options(allowance: Allowance) -> list[str]:
    if not allowance.gpu:
        return []
    devices = sorted(Path("/dev").glob("nvidia*"))
    if not devices:
        raise Refusal("--gpu was given, but there is no /dev/nvidia* device. Check `nvidia-smi`.")
    return [word for device in devices for word in ("--dev-bind", str(device), str(device))]


def _environment(packages: Iterable[Path]) -> dict[str, str]:
    standard = set(map(Path, site.getsitepackages()))
    imports = sorted({*(package.parent for package in packages), *_user_site()} - standard)
    return {
        "PATH": f"{Path(sys.executable).parent}:{SYSTEM_PATH}",
        "PYTHONPATH": ":".join(map(str, [*imports, SCRATCH])),
        "HOME": "/tmp",
        "USER": "forge",
        "LANG": "C.UTF-8",
        "TERM": "xterm",
        "PYTHONDONTWRITEBYTECODE": "1",
        "PYTHONUNBUFFERED": "1",
        "HF_HUB_OFFLINE": "1",
        "HF_HUB_CACHE": MODELS,
        # The one variable that passes, since it only keeps a job to fewer cores.
        **{name: os.environ[name] for name in ["OMP_NUM_THREADS"] if name in os.environ},
    }
