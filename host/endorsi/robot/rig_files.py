"""Writes rig files. What a person wrote in one, comments too, stays."""

import tomllib
from collections.abc import Mapping

import msgspec
import tomlkit

from endorsi.errors import Refusal
from endorsi.evidence.files import write_whole
from endorsi.evidence.workspace import Workspace
from endorsi.robot.rig_tables import Capture
from endorsi.robot.rigs import TWIN, Rig, make_rig, rig_path

RigKeys = Mapping[str, object]  # a key inside a table is dotted: "lens.fov_deg"


def new_rig(workspace: Workspace, name: str, keys: RigKeys) -> Rig:
    if name == TWIN or rig_path(workspace, name).exists():
        raise Refusal(f"there is already a rig {name}. Choose another name, or edit its file.")
    return _write(workspace, name, "", keys)


def update_rig(workspace: Workspace, name: str, keys: RigKeys) -> Rig:
    return _write(workspace, name, rig_path(workspace, name).read_text("utf-8-sig"), keys)


def stated_geometry(workspace: Workspace, rig: Rig) -> set[str]:
    """The keys of [geometry] that the rig's file gives. The others are unmeasured defaults."""
    text = "" if rig.is_twin else rig_path(workspace, rig.name).read_text("utf-8-sig")
    return set(tomllib.loads(text).get("geometry", {}))


def capture_keys(mode: Capture) -> RigKeys:
    return {f"capture.{key}": value for key, value in msgspec.structs.asdict(mode).items()}


def as_toml(keys: RigKeys, into: str = "") -> str:
    # tomlkit may add a key straight after a last line that was never ended.
    document = tomlkit.parse(into if not into or into.endswith("\n") else f"{into}\n")
    for dotted, value in keys.items():
        section, _, key = dotted.rpartition(".")
        table = document.setdefault(section, tomlkit.table()) if section else document
        table[key] = value
    return document.as_string()


def _write(workspace: Workspace, name: str, text: str, keys: RigKeys) -> Rig:
    text = as_toml(keys, text)
    try:
        rig = make_rig(name, tomllib.loads(text))
    except msgspec.ValidationError as error:
        raise Refusal(f"rig {name} was not written: {error}. docs/formats.md lists its keys.") from error
    write_whole(rig_path(workspace, name), text.encode())
    return rig
