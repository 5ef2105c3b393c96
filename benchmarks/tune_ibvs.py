"""Searches the settings of `ibvs-tuned` on the twin's plate, on tuning seeds alone.

Usage: python benchmarks/tune_ibvs.py [JOBS]. The winner belongs in host/endorsi/twin/servo.py.
"""

import math
import sys

import numpy as np

from endorsi.evidence.candidates import Manifest, Profile
from endorsi.research.evolution.profiles import NEUTRAL, REVISED
from endorsi.twin.results import Summary
from endorsi.twin.seeds import Seeds
from endorsi.twin.servo import Servo
from endorsi.twin.trials import run_trials, summarise

PROFILES = {"neutral": NEUTRAL, "smoothed": Profile(smoothing_s=0.15), "revised": REVISED}
NAVIGATION_SCALES = (28.0, 120.0, 120.0)  # the unit of the revised profile's biases
# Successive halving: how many settings enter each round, and how many fresh trials each gets.
ROUNDS = ((54, 10), (10, 50), (3, 200))
TIME_LIMIT_S = 25.0


def draw(rng: np.random.Generator, profile: str) -> Servo:
    def spread(low: float, high: float) -> float:
        return float(f"{math.exp(rng.uniform(math.log(low), math.log(high))):.2g}")

    gain = spread(150, 1500)
    return Servo(
        gains=(gain, gain),
        speed=spread(7, 24),
        gate=spread(0.08, 0.8),
        threshold=spread(0.35, 0.75),
        braking=spread(0.5, 15),
        integral=float(rng.choice([0, 0, 0.5, 1.5])),
        shading_corrected=True,
        manifest=Manifest(name=profile, profile=PROFILES[profile], scales=NAVIGATION_SCALES),
    )


def merit(summary: Summary) -> tuple[int, int, float]:
    return summary.success, summary.without_contact, -(summary.median_success_s or TIME_LIMIT_S)


def main() -> None:
    jobs = int(sys.argv[1]) if len(sys.argv) > 1 else None
    rng = np.random.default_rng(0)
    profiles = ["neutral", "neutral", "neutral", "neutral", "smoothed", "revised"]
    servos = [draw(rng, profiles[index % len(profiles)]) for index in range(ROUNDS[0][0])]
    for number, (entrants, trials) in enumerate(ROUNDS):
        seeds = Seeds("tuning", 100 + number, trials)
        scored = [
            (summarise(run_trials(servo, "plate", seeds, jobs=jobs, time_limit_s=TIME_LIMIT_S)), servo)
            for servo in servos[:entrants]
        ]
        scored.sort(key=lambda pair: merit(pair[0]), reverse=True)
        print(f"Round {number + 1}: success, without contact, median seconds, settings")
        for summary, servo in scored:
            settings = {key: value for key, value in vars(servo).items() if key != "manifest"}
            print(f"{summary.success}/{trials}", merit(summary)[1], summary.median_success_s, end=" ")
            print(servo.manifest.name, settings, flush=True)
        servos = [servo for _, servo in scored]


if __name__ == "__main__":
    main()
