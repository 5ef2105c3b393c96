"""The offline study's arithmetic: selection on validation, then the held-out table."""

from collections.abc import Mapping
from dataclasses import dataclass

import msgspec
import numpy as np
from numpy.typing import NDArray

from endorsi.analysis.samples import PairedDifference, paired_bootstrap
from endorsi.evidence.datasets import Dataset
from endorsi.evidence.splits import Split
from endorsi.training.choices import COPY_PREVIOUS, ENSEMBLED
from endorsi.training.scoring import (
    AxisScores,
    Commands,
    Steps,
    episode_maes,
    score,
    score_axes,
    source_steps,
)
from endorsi_core import decode

REFERENCE = "cnn-bc"
HOLD_STILL, MEAN_ACTION = "hold-still", "mean-action"

# A policy's commands at the scored steps, once for each training seed.
CommandsBySeed = list[Commands]


class Selection(msgspec.Struct, frozen=True):
    """The ledger's `offline-selection` event; its subject is the dataset's digest."""

    selected: str
    ensemble_k: float
    validation_mae: dict[str, float]  # the mean over seeds


@dataclass(frozen=True)
class Row:
    policy: str
    diagnostic: bool  # ignores the image, and takes no part in selection
    validation_mae: float | None
    # On the test split, as means over seeds.
    mae: float
    rmse: float
    sign_accuracy: float | None
    seed_maes: list[float]
    axes: dict[str, AxisScores]  # over the frames of every seed
    # Of each episode's MAE, less the reference's. None without the reference or without two episodes.
    versus_reference: PairedDifference | None


@dataclass(frozen=True)
class Task:
    dataset: str
    selected: str
    ensemble_k: float
    test_episodes: int
    test_frames: int
    rows: list[Row]


def ensembled(chunks: NDArray[np.float32], split: Split, k: float) -> Commands:
    """Eq. 1 within each episode, by the ensembler that runs on the cart."""
    return np.concatenate(
        [decode(episode, "ensemble", k) for episode in np.split(chunks, split.bounds[1:-1])]
    )


def copy_previous(split: Split) -> Commands:
    """The recorded command at the source frame before each step's, and zero at an episode's first."""
    sources = source_steps(split)
    previous = np.roll(split.actions[sources], 1, axis=0)
    previous[sources.searchsorted(split.bounds[:-1])] = 0
    return previous[sources.searchsorted(np.arange(len(split)), "right") - 1]


def select(
    arms_by_k: Mapping[float, Mapping[str, CommandsBySeed]], validation: Split, steps: Steps
) -> Selection:
    recorded = validation.actions[steps]
    maes = {
        k: {name: float(np.mean([score(run, recorded).mae for run in arm])) for name, arm in arms.items()}
        for k, arms in arms_by_k.items()
    }
    k = min(maes, key=lambda k: maes[k].get(ENSEMBLED, 0))
    return Selection(min(maes[k], key=maes[k].__getitem__), k, maes[k])


def tabulate(
    dataset: Dataset, selection: Selection, arms: Mapping[str, CommandsBySeed], test: Split, steps: Steps
) -> Task:
    recorded = test.actions[steps]
    diagnostics: dict[str, CommandsBySeed] = {
        HOLD_STILL: [np.zeros_like(recorded)],
        MEAN_ACTION: [np.broadcast_to(dataset.split("train").actions.mean(axis=0), recorded.shape)],
        COPY_PREVIOUS: [copy_previous(test)[steps]],
    }
    per_episode = {
        name: np.mean([episode_maes(run, test, steps) for run in arm], axis=0) for name, arm in arms.items()
    }
    comparable = set(arms) - {REFERENCE} if REFERENCE in arms and len(test.episodes) > 1 else set()
    rows = []
    for name, arm in {**arms, **diagnostics}.items():
        scores = [score(run, recorded) for run in arm]
        signs = [each.sign_accuracy for each in scores if each.sign_accuracy is not None]
        paired = paired_bootstrap(per_episode[name], per_episode[REFERENCE]) if name in comparable else None
        rows.append(
            Row(
                policy=name,
                diagnostic=name in diagnostics,
                validation_mae=selection.validation_mae.get(name),
                mae=float(np.mean([each.mae for each in scores])),
                rmse=float(np.mean([each.rmse for each in scores])),
                sign_accuracy=float(np.mean(signs)) if signs else None,
                seed_maes=[each.mae for each in scores],
                axes=score_axes(np.concatenate(arm), np.tile(recorded, (len(arm), 1)), dataset),
                versus_reference=paired,
            )
        )
    return Task(dataset.name, selection.selected, selection.ensemble_k, len(test.episodes), len(steps), rows)
