"""Install the Renode emulator from conda-forge into .tools/renode, unless it is there already."""

import asyncio
import os
import shutil
from pathlib import Path

import rattler

PREFIX = Path(__file__).resolve().parents[1] / ".tools" / "renode"
COMPLETE = PREFIX / ".complete"
REQUIREMENT = "renode-cli 1.16.*"


async def install() -> None:
    packages = await rattler.solve(
        ["conda-forge"], [REQUIREMENT], virtual_packages=rattler.VirtualPackage.detect()
    )
    await rattler.install(packages, PREFIX, show_progress=False)


def main() -> None:
    if COMPLETE.exists():
        return
    print("Installing the Renode emulator (about 1 GB) from conda-forge into .tools/renode", flush=True)
    shutil.rmtree(PREFIX, ignore_errors=True)
    asyncio.run(install())
    COMPLETE.touch()
    # Rattler's threads may still call into Python, and would crash an interpreter that is shutting down.
    os._exit(0)


if __name__ == "__main__":
    main()
