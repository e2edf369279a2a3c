"""The forecaster's error on real traffic, beside its peers'.

    python -m bench.forecast_accuracy [abilene:2004-05-08 ...] [--chronos] [--plot FILE.png]

The peers are those of the outside checks in ../shared. Chronos-2 needs `chronos-forecasting`, and
several minutes a case. The plot shows what `forecast.quantile` trades.
"""

import argparse
import sys

import numpy as np
import polars as pl
from matplotlib.figure import Figure

from bench.datasets import DATA
from bench.forecast_cases import CONFIRMATION, Case
from bench.gic_scenarios import markdown

PLOTTED = (0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9)
_CURVES = {
    "under_share": "share of points too low",
    "p90_under": "p90 error of those too low",
    "p90_over": "p90 error of those too high",
}


def peer_forecasts(case: Case, chronos: bool) -> dict[str, np.ndarray]:
    sys.path.append(str(DATA.parent))
    from referee import peers
    from referee.traffic import Traffic

    loads = case.traffic.loads
    values = loads.values.astype(float)
    given = Traffic(
        pl.DataFrame(), [], None, values, loads.times, loads.step, case.window, case.horizon
    )
    methods = {
        "Last week": peers.last_week,
        "XGBoost, classic": peers.xgboost_classic,
        "XGBoost, tuned": peers.xgboost_tuned,
        **({"Chronos-2": peers.chronos} if chronos else {}),
    }
    return {name: method(given, values) for name, method in methods.items()}


def plot(results: dict[str, tuple[Case, list]], path: str) -> None:
    figure = Figure((3.6 * len(results), 3.4), layout="constrained")
    panels = figure.subplots(1, len(results), squeeze=False)[0]
    for panel, (name, (case, made)) in zip(panels, results.items(), strict=True):
        curve = [case.scores([one.quantile(level) for one in made]) for level in PLOTTED]
        default = case.scores([one.point for one in made])
        for figure_name, label in _CURVES.items():
            values = [100 * getattr(found, figure_name) for found in curve]
            (line,) = panel.plot(PLOTTED, values, "o-", ms=4, label=label)
            panel.axhline(100 * getattr(default, figure_name), color=line.get_color(), ls=":")
        panel.set(title=name, xlabel="forecast.quantile (dotted: not set)", ylabel="%")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=CONFIRMATION)
    parser.add_argument("--chronos", action="store_true")
    parser.add_argument("--plot")
    arguments, rows, results = parser.parse_args(), [], {}
    for name in arguments.cases:
        print(f"{name}: training and forecasting", file=sys.stderr)
        case = Case.named(name)
        made, plain = case.forecasts(case.train()), case.forecasts(None)
        results[name] = case, made
        found = {key: case.scores(p) for key, p in peer_forecasts(case, arguments.chronos).items()}
        for key, forecasts in (("linkcast, baseline", plain), ("linkcast", made)):
            found[key] = case.scores(
                *zip(*((f.point, f.quantile(0.9)) for f in forecasts), strict=True)
            )
        for key, s in found.items():
            errors = (f"{100 * error:.1f}" for error in (s.p90_ape, s.p90_under, s.p90_over))
            covered = f"{s.coverage:.1%}" if s.coverage else ""
            rows.append(
                (name, key, *errors, covered, f"{found['linkcast'].p90_ape / s.p90_ape:.2f}")
            )
    header = "Case", "Method", "p90 APE", "Under", "Over", "q0.9 covers", "linkcast / method"
    print(markdown(header, rows))
    if arguments.plot:
        plot(results, arguments.plot)


if __name__ == "__main__":
    main()
