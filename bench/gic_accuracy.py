"""GIC against a tuned CLINK, on other networks and loss laws than it simulates for itself.

    python -m bench.gic_accuracy [--seed N] [NAME...]

Both learn from the first rounds and are scored on the rest. An error is a miss or a false alarm.
CLINK's threshold for a bad route is the one that suits the true labels best; GIC sees no label.
"""

import argparse

import numpy as np

from bench.gic_peers import clink, clink_priors
from bench.gic_scenarios import (
    STEP,
    Drawn,
    Scenario,
    draw,
    hot_spots,
    log_uniform,
    markdown,
    probabilities,
    uniform,
)
from diagnoser import gic
from diagnoser.settings import GicSettings
from linkcast.terminal import counted

TRAINING, SCORED = 700, 400
SCENARIOS = {
    "germany50": Scenario(),
    "Abilene": Scenario("sndlib/abilene", monitors=6),
    "GEANT, every node probing": Scenario("sndlib/geant", monitors=22),
    "Tata, 143 nodes": Scenario("topozoo/TataNld", monitors=20),
    "A few hot spots": Scenario(link_rates=hot_spots(0.02), node_rates=hot_spots(0.005)),
    "Rare congestion": Scenario(link_rates=uniform(0, 0.004), node_rates=uniform(0, 0.001)),
    "Losses of 10% to 90%": Scenario(loss=uniform(0.1, 0.9)),
    "Loss differs by 70% between routes": Scenario(spread=0.7),
    "5 packets": Scenario(packets=5, loss=log_uniform(0.05, 0.5)),
    "20 packets, episodes of 8 rounds": Scenario(packets=20, lasting=8),
    "40% of probes missing": Scenario(missing=0.4),
    "Round trips": Scenario(round_trip=True),
    "ECMP, paths unknown": Scenario(ecmp=True),
}


def tuned_clink(drawn: Drawn) -> np.ndarray:
    sent = drawn.history.sent.values
    lost, tries = sent - drawn.history.received.values, []
    for share in (0.005, 0.01, 0.015, 0.025, 0.06):
        good, bad = lost < share * sent, lost >= share * sent
        priors = clink_priors(drawn.crosses, good[:TRAINING], bad[:TRAINING])
        tries.append(clink(drawn.crosses, priors, good, bad))
    return min(tries, key=lambda blamed: (blamed != drawn.congested)[:TRAINING].sum())[TRAINING:]


def calibration_error(chance: np.ndarray, truth: np.ndarray) -> float:
    """Over the links given 0.1 or more: the mean gap between a tenth's claim and its frequency."""
    listed = chance >= 0.1
    gaps = np.bincount((10 * chance[listed]).astype(int), chance[listed] - truth[listed])
    return float(np.abs(gaps).sum() / listed.sum())


def compare(scenario: Scenario, seed: int) -> list[str]:
    drawn = draw(scenario, TRAINING + SCORED, seed)
    truth = drawn.congested[TRAINING:]
    model = gic.train(drawn.history.between(0, TRAINING * STEP), GicSettings(), seed)
    chances = [probabilities(m, drawn.history, TRAINING, drawn.links) for m in (None, model)]
    peer = (tuned_clink(drawn) != truth).sum()
    ratios = (((chance >= 0.5) != truth).sum() / peer for chance in chances)
    found = *ratios, calibration_error(chances[1], truth)
    return [f"{truth.sum():,}", f"{peer:,}", *(f"{figure:.2f}" for figure in found)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", default=[""], help="parts of scenarios' names")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    rows = [
        (name, *compare(scenario, arguments.seed))
        for name, scenario in counted(SCENARIOS.items(), "scenarios", len(SCENARIOS))
        if any(part in name for part in arguments.names)
    ]
    header = "Congested", "CLINK's errors", "Untrained / CLINK", "GIC / CLINK", "Calibration error"
    print(markdown(("Scenario", *header), rows))


if __name__ == "__main__":
    main()
