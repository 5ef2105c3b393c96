"""The built-in recipes, by name."""

from dataclasses import replace

from endorsi.research.evolution.hindsight.recipe import hindsight
from endorsi.research.evolution.paper import imitate, instruction_for, paper, success_only
from endorsi.research.evolution.recipe import Evidence, Lesson, Recipe, thorough_effort
from endorsi.training.augment import flipped

KEY_FRAMES = 40  # of each trial


def paper_matched(evidence: Evidence) -> Lesson:
    """Eq. 2 with ampler means: frames of every trial so far, and every layer trained."""
    trials = evidence.all_trials
    successes = sum(trial.outcome == "S" for trial in trials)
    lesson = imitate(trials, evidence.spec, KEY_FRAMES * successes, KEY_FRAMES * (len(trials) - successes))
    recorded = lesson.draw
    return replace(
        lesson,
        draw=recorded and (lambda rng, count: flipped(rng, recorded(rng, count))),
        effort=thorough_effort(evidence.spec),
        instruction=instruction_for(evidence.generation),
    )


RECIPES: dict[str, Recipe] = {
    "hindsight": hindsight,
    "paper": paper,
    "paper-matched": paper_matched,
    "success-only": success_only,
}
