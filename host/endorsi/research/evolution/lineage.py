"""From a candidate and its trials in a workspace, or from a person's drives, to a frozen child."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import msgspec
import torch

from endorsi.errors import Refusal
from endorsi.evidence.candidates import Candidate, Manifest, check_new_name, frozen_names
from endorsi.evidence.files import read_json, to_json
from endorsi.evidence.lessons import USES_FILE, picture_file
from endorsi.evidence.recordings import Recording, open_recording, seal_interrupted
from endorsi.evidence.selection import in_scene, select_trials
from endorsi.evidence.trials import SEAL, TELEOP, Kind, SealFile, TrialEntry, weightiest_kind
from endorsi.evidence.workspace import Workspace
from endorsi.research.evolution.gathering import gather, open_trials
from endorsi.research.evolution.profiles import TRACKING_SCALES, by_role, named_profile
from endorsi.research.evolution.recipe import Evidence, Lesson, Recipe, Use, teach
from endorsi.research.evolution.trial import Trial
from endorsi.robot.rigs import Platform
from endorsi.training.braking import freeze_braked
from endorsi.training.choices import BRAKE
from endorsi.training.policies import load_policy, source_datasets
from endorsi_models.storage import SPEC_FILE


@dataclass(frozen=True, kw_only=True)
class Options:
    """What a person may choose of `evolve`."""

    seed: int = 0
    steps: int | None = None  # None leaves it to the recipe, as with the profile and the instruction
    profile: str | None = None
    instruction: str | None = None
    kind: Kind | None = None  # None is the weightiest kind that the lineage has
    scene: str | None = None  # None is every scene
    platform: Platform | None = None  # None is every platform
    gpu: bool = False


@dataclass(frozen=True)
class Evolved:
    child: Candidate
    uses: list[Use]
    warnings: list[str]
    summary: str


def evolve(
    workspace: Workspace, parent: Candidate | None, recipe: Recipe, name: str, options: Options | None = None
) -> Evolved:
    """Freeze the child that `recipe` makes of a parent's trials, or with no parent, of a person's drives."""
    options = options or Options()
    check_new_name(workspace, name)
    before = parent.manifest if parent else Manifest(name=name)
    profile = named_profile(options.profile, before) if options.profile else None
    entries = _entries(workspace, parent, options)
    kind = options.kind or _kind(parent, entries)
    trials = open_trials(entries, partial(_checked, workspace), kind, options.platform)
    if parent is None:
        _check_one_route(trials)
    sources, missing = source_datasets(workspace, parent) if parent else ([], [])
    policy = load_policy(parent) if parent and SPEC_FILE in before.files else None
    gathered = gather(parent, trials, policy, sources=sources)
    evidence = replace(gathered.evidence, seed=options.seed, steps=options.steps)
    if profile and parent is None:  # only the drives say which axes the child has
        profile = by_role(profile, evidence.robot.roles)

    lesson = recipe(evidence)
    # A policy of the published size is what `train` makes on a GPU, and would take hours without it.
    gpu = options.gpu or (evidence.spec.size == "published" and torch.cuda.is_available())
    lesson = replace(
        lesson,
        effort=lesson.effort.adjusted(options.steps, options.seed, gpu),
        uses=[*lesson.uses, *gathered.left_out],
        profile=profile or lesson.profile,
        instruction=options.instruction or lesson.instruction,
    )
    if lesson.policy:
        # Of a parent that gave it no weights, it keeps only what a person set.
        policy, missing = lesson.policy, []
        before = Manifest(
            name=name, limits=before.limits, instruction=before.instruction, details=before.details
        )
    elif parent is None:
        raise Refusal("this recipe only updates a policy. Begin a lineage with the default one.")
    else:
        policy = policy or load_policy(parent)
    losses = teach(policy, replace(lesson, instruction=lesson.instruction or before.instruction), name)

    used = {use.trial for use in lesson.uses if use.rule != "unused"}
    manifest = msgspec.structs.replace(
        before,
        name=name,
        robot=evidence.robot,
        scales=policy.spec.scale,
        parent=parent.digest if parent else None,
        recipe=getattr(recipe, "__name__", type(recipe).__name__).replace("_", "-"),
        trials=tuple(entry.id for entry in entries if entry.id in used),
        outcomes={entry.id: entry.result for entry in entries if entry.id in used and entry.result},
        details=_details(before, evidence, lesson, len(losses)),
        files={},
        **lesson.settings,
    )
    kept = {picture_file(trial): picture for trial, picture in lesson.pictures.items()}
    child = freeze_braked(workspace, policy, manifest, losses, kept | {USES_FILE: to_json(lesson.uses)})
    warnings = [f"trial {use.trial} ({use.rule}): {use.note}" for use in lesson.uses if use.warning]
    warnings += [
        f"source dataset {dataset} is not in this workspace, so it was not used" for dataset in missing
    ]
    if not losses:
        warnings.append(f"no trial gave a sample, so {name} has the weights of its parent")
    return Evolved(child, list(lesson.uses), warnings, _summary(lesson, len(entries) - len(trials)))


def _summary(lesson: Lesson, others: int) -> str:
    unused = Counter(use.note for use in lesson.uses if use.rule == "unused")
    used = len(lesson.uses) - unused.total()
    unused["they are of another kind or platform"] = others
    reasons = "; ".join(f"{count} because {note}" for note, count in unused.items() if count)
    learned = lesson.summary or f"Learned from {used} trial{'s' * (used != 1)}."
    return f"{learned} Trials not used: {reasons}." if reasons else f"{learned} Every trial was used."


def _details(before: Manifest, evidence: Evidence, lesson: Lesson, steps: int) -> dict[str, object]:
    rules = Counter(use.rule for use in lesson.uses)
    trained = (
        {"policy": lesson.policy.spec.kind} if lesson.policy else {"layers": lesson.effort.training.layers}
    )
    return {
        "generation": evidence.generation,
        "trials": ", ".join(f"{count} {rule}" for rule, count in sorted(rules.items())),
        "kind": [*evidence.trials, *evidence.drives][0].recording.header.arming.kind,
        "steps": steps,
        **trained,
        "seed": evidence.seed,
        **lesson.details,
        **{key: value for key, value in before.details.items() if key in (TRACKING_SCALES, BRAKE)},
    }


def _entries(workspace: Workspace, parent: Candidate | None, options: Options) -> list[TrialEntry]:
    """The drives, and then each generation's trials in an order that no race to arm can change."""
    seal_interrupted(workspace)
    lineage = select_trials(workspace, lineage=parent.digest) if parent else []
    entries = in_scene([entry for entry in lineage if not entry.by_hand], options.scene)
    drives = select_trials(workspace, candidate=TELEOP)
    first = [entry for entry in lineage if entry.by_hand]
    if options.scene or not parent:
        # With no drive at all, a child could forget where to stop.
        drives = in_scene(drives, options.scene) or first
    else:
        # A route that is driven again, under its own name, joins its lineage.
        named = {entry.arming.conditions.scene for entry in first} - {None}
        drives = [entry for entry in drives if entry in first or entry.arming.conditions.scene in named]
    age = list(frozen_names(workspace))

    def place(entry: TrialEntry) -> tuple[int, int | None]:
        # Physical trials run one at a time, and their seeds are random.
        arming = entry.arming
        return age.index(str(arming.digest)), 0 if arming.kind == "physical" else arming.conditions.seed

    return [*drives, *sorted(entries, key=place)]


def _kind(parent: Candidate | None, entries: Sequence[TrialEntry]) -> Kind | None:
    kind = weightiest_kind([entry for entry in entries if not parent or entry.arming.digest == parent.digest])
    if kind == "replay":
        raise Refusal(
            "these trials are replays, whose picture did not answer to the motors. "
            "To learn from them all the same, add --kind replay."
        )
    return kind


def _check_one_route(drives: Sequence[Trial]) -> None:
    made = [drive.recording.header.arming.conditions for drive in drives]
    # A name that a person gave to a `gym` rig's trials stands for one route, whatever its settings.
    scenes = {(each.settings and each.scene) or each.task or "(none)" for each in made}
    if len(scenes) > 1 and not all(drive.recording.ticks["hint"].any() for drive in drives):
        raise Refusal(
            f"the drives are of several scenes: {', '.join(sorted(scenes))}. Choose one with --scene."
        )


def _checked(workspace: Workspace, entry: TrialEntry) -> Recording:
    """A trial's recording, if it is as the ledger says that it was sealed."""
    if entry.seal is None:
        raise Refusal(f"trial {entry.id} is still running. Wait until it has ended.")
    recording = open_recording(workspace, entry.id)
    if read_json(recording.folder / SEAL, SealFile).seal != entry.seal:
        raise Refusal(
            f"the seal of trial {entry.id} is not the ledger's. Restore {recording.folder} from a backup."
        )
    recording.check()
    return recording
