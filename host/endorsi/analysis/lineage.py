"""How each candidate came about: what it learned from, and how it differs from its parent."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import msgspec

from endorsi.analysis.cohorts import Record
from endorsi.evidence.candidates import (
    GRAPH,
    UNSTATED_ROLES,
    Candidate,
    Manifest,
    lost_candidates,
    open_candidate,
)
from endorsi.evidence.outcomes import Result, count_outcomes
from endorsi.evidence.trials import trials_in

SETTINGS = ("instruction", "decoding", "ensemble_k", "profile", "limits", "scales")


@dataclass(frozen=True)
class Generation:
    digest: str
    name: str
    parent: str | None  # its name
    recipe: str
    learned_from: list[str]
    changes: list[str]
    candidate: Candidate | None  # None if its files are not in this workspace


def in_words(value: object) -> str:
    """Any JSON value, for reading."""
    if isinstance(value, dict):
        given = {key: item for key, item in value.items() if item not in (None, "", [], {}, ())}
        return "; ".join(f"{key.replace('_', ' ')}: {_nested(item)}" for key, item in given.items())
    if isinstance(value, list | tuple):
        return ", ".join(map(_nested, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def _nested(value: object) -> str:
    return f"({in_words(value)})" if isinstance(value, dict | list | tuple) else in_words(value)


def _settings(manifest: Manifest) -> dict[str, object]:
    flat: dict[str, object] = {}
    for key in SETTINGS:
        value = msgspec.to_builtins(getattr(manifest, key))
        flat |= {f"{key} {k}": v for k, v in value.items()} if isinstance(value, dict) else {key: value}
    return flat


def _policy_files(manifest: Manifest) -> set[str]:
    """Digests of the graph and of any large weights beside it, without the records that a recipe keeps."""
    return {stored.sha256 for name, stored in manifest.files.items() if name == GRAPH or stored.shared}


def _changes(child: Manifest, parent: Manifest | None) -> Iterator[str]:
    """Against the parent; for a first candidate, the settings that are not the defaults."""
    if parent:
        yield (
            "New weights or graph"
            if _policy_files(child) != _policy_files(parent)
            else "Same weights and graph"
        )
    if child.roles != (parent.roles if parent else UNSTATED_ROLES):
        yield f"Axes: {', '.join(child.roles)}"
    before = _settings(parent or Manifest(name="", robot=child.robot))
    for key, value in _settings(child).items():
        if value != before[key]:
            # An instruction is long, and the one before it is in the parent's row.
            was = f", was {_nested(before[key])}" if parent and key != "instruction" else ""
            yield f"{key.replace('_', ' ').capitalize()}: {_nested(value) or 'none'}{was}"


def _results_when_learned(
    digest: str, manifests: Mapping[str, Manifest], record: Record
) -> dict[str, Result]:
    """By trial id. A label that was corrected afterwards taught the candidate nothing."""
    manifest = manifests[digest]
    # A revised or distilled candidate lists the trials that its parent learned from.
    parent = manifests.get(manifest.parent or "")
    if manifest.parent and parent and parent.trials == manifest.trials and not manifest.outcomes:
        return _results_when_learned(manifest.parent, manifests, record)
    used = set(manifest.trials)
    if used <= manifest.outcomes.keys():
        return manifest.outcomes
    frozen = next(event for event in record.events if (event.kind, event.subject) == ("freeze", digest))
    known = [e for e in record.events if e.subject in used and frozen.knew_of(e, None)]
    armed = {event.subject for event in known if event.kind == "arming"}
    return {t.id: t.result for t in trials_in(record.workspace, [e for e in known if e.subject in armed])}


def _learned_from(digest: str, manifests: Mapping[str, Manifest], record: Record) -> Iterator[str]:
    manifest, results = manifests[digest], _results_when_learned(digest, manifests, record)
    used, groups = set(manifest.trials), defaultdict(list)
    for trial in record.trials:
        if trial.id in used and trial.arming.conditions.protocol not in record.blinded:
            groups[f"{'hand-driven ' * trial.by_hand}{trial.arming.kind}"].append(trial)
    for words, trials in groups.items():
        then = [results.get(trial.id, trial.result) for trial in trials]
        changed = sum(result != trial.result for result, trial in zip(then, trials, strict=True))
        corrections = f"; {changed} corrected since" if changed else ""
        yield f"{len(trials)} {words} trials ({count_outcomes(then)}{corrections})"
    yield from (f"{name} ({digest[:8]})" for name, digest in manifest.datasets.items())


def generations(record: Record) -> list[Generation]:
    """Every frozen candidate, oldest first."""
    folders = {
        digest: record.workspace.candidates / digest
        for digest in record.freezes.keys() - lost_candidates(record.workspace)
    }
    present = {d: open_candidate(folder, record.names[d]) for d, folder in folders.items() if folder.exists()}
    manifests = {digest: candidate.manifest for digest, candidate in present.items()}
    found = []
    for digest, freeze in record.freezes.items():
        learned_from, changes = [], ["Its files are not in this workspace."]
        if digest in present:
            learned_from = list(_learned_from(digest, manifests, record))
            changes = list(_changes(manifests[digest], manifests.get(freeze.parent or "")))
        parent = freeze.parent and record.name_of(freeze.parent)
        name, candidate = record.names[digest], present.get(digest)
        found.append(Generation(digest, name, parent, freeze.recipe, learned_from, changes, candidate))
    return found
