"""What each part of the forecaster adds: p90 APE with that part taken away.

    python -m bench.forecast_ablation [abilene:2004-05-08 ...] [--only graph block ...]

Each variant trains anew. The default is one case; `--development` takes all six.
"""

import argparse
import sys
from contextlib import ExitStack
from dataclasses import replace
from unittest.mock import patch

import numpy as np

from bench.forecast_cases import DEVELOPMENT, Case
from bench.gic_scenarios import markdown
from forecaster.rgcn import lessons, prediction, seasons, training
from forecaster.rgcn.network import Network
from forecaster.rgcn.past import Past
from forecaster.settings import RgcnSettings
from gnn.training import seeded


def untrained():
    with seeded(0):
        return Network()


def no_rhythms(*arguments):
    return tuple(0 * part for part in seasons.rhythms(*arguments))


def no_shared_cycle(past, with_shared=Past.with_shared):
    past = with_shared(past)
    past.logs[:, -1] = past.slots[:, -1] = 0
    return past


def without(*relations):
    def graph_of(traffic, whole=lessons.graph_of):
        return {
            name: found for name, found in whole(traffic).items() if not name.startswith(relations)
        }

    return [patch.object(module, "graph_of", graph_of) for module in (lessons, prediction)]


REMOVALS = {
    "nothing": ("The whole model", []),
    "block": ("One-step autoregression", []),
    "graph": ("No graph layers", without("")),
    "shared": ("No shared cycle", [patch.object(Past, "with_shared", no_shared_cycle)]),
    "rhythms": (
        "No rhythms of scheduled jobs",
        [patch("forecaster.rgcn.inputs.rhythms", no_rhythms)],
    ),
    "pretraining": ("No pretraining", [patch.object(training, "pretrained", untrained)]),
    "remix": ("No remixed demands", [patch.object(lessons, "_remixed", lambda t, rng: t)]),
    "demands": ("No messages from demands", without("crosses")),
    "ring": ("History not closed into a ring", [patch.object(Past, "as_ring", lambda past: past)]),
}


def errors(case: Case, removed: str) -> dict[str, float]:
    label, patches = REMOVALS[removed]
    settings = RgcnSettings(block=case.traffic.loads.step) if removed == "block" else RgcnSettings()
    with ExitStack() as stack:
        for change in patches:
            stack.enter_context(change)
        model = case.train(settings)
        made = case.forecasts(model)
    points = {label: [one.point for one in made]}
    if removed == "nothing":
        points["The median as the point"] = [one.quantile(0.5) for one in made]
        for name, other in (
            ("Pretraining alone", replace(model, network=training.pretrained())),
            ("The baseline", None),
        ):
            points[name] = [one.point for one in case.forecasts(other)]
    return {name: 100 * case.scores(values).p90_ape for name, values in points.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=DEVELOPMENT[:1])
    parser.add_argument("--development", action="store_true")
    parser.add_argument("--only", nargs="+", choices=REMOVALS, default=list(REMOVALS))
    parser.add_argument("--days", type=int, help="of history, in place of the whole window")
    arguments = parser.parse_args()
    names = DEVELOPMENT if arguments.development else arguments.cases
    cases, rows = [Case.named(name) for name in names], []
    if arguments.days:
        cases = [case.with_history(arguments.days) for case in cases]
    for removed in arguments.only:
        found = [errors(case, removed) for case in cases]
        for label in found[0]:
            values = [one[label] for one in found]
            rows.append((label, *(f"{value:.1f}" for value in (*values, np.mean(values)))))
            print(*rows[-1], file=sys.stderr, flush=True)
    print(markdown(("Variant", *names, "Mean"), rows))


if __name__ == "__main__":
    main()
