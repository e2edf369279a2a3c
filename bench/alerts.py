"""`model_drift` and `congestion_forecast` over five weeks of Abilene: `python -m bench.alerts`."""

import argparse

from bench import alerts_congestion, alerts_drift, datasets
from forecaster import pipeline
from forecaster.comparison import trials
from linkcast.settings import Settings
from linkcast.terminal import show_progress
from netmodel.settings import DAY


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--start", default="2004-05-01", help="of the two weeks trained on first")
    parser.add_argument("--weeks", type=int, default=5)
    parser.add_argument("--seed", type=int, default=1, help="of the injected shifts")
    options, settings = parser.parse_args(), Settings()
    window, horizon = settings.training.window, settings.horizon_bins
    demands = datasets.true_demands("abilene", options.start, window // DAY + 7 * options.weeks)
    history = datasets.observed(demands, datasets.topology("abilene"))
    origins = range(demands.start + window, demands.end, settings.scores.every)

    def train(past, warm):
        return pipeline.train(past, horizon, settings.rgcn, past.loads.end, warm)

    done = []
    with show_progress(len(origins)) as update:
        for trial in trials(history, origins, horizon, window, 7 * DAY, train):
            done.append(trial)
            update(len(done), "forecasting")
    alerts_congestion.report(history, done, settings)
    alerts_drift.report(demands, history, done, settings, options.seed)


if __name__ == "__main__":
    main()
