"""Links that drop or appear, predicted on two real changing networks.

    python -m bench.links_changes [--horizon 15m]

Models train on the first 60% of the time and are scored on the rest. A change of a pair that a
method did not consider counts against it, with a score of zero.
"""

import argparse
from itertools import permutations

import numpy as np
import polars as pl
from sklearn.metrics import average_precision_score
from xgboost import XGBClassifier

from bench.datasets import DATA
from bench.gic_scenarios import markdown
from forecaster.linkprediction import changes
from forecaster.linkprediction.presence import Past
from linkcast.terminal import counted
from netmodel.series import Series
from netmodel.settings import parse_duration

STEP, TRAINING_SHARE = 300, 0.6
USABLE = 0.5  # the delivery ratio from which a radio link counts as up


def as_series(rows: pl.DataFrame) -> Series:
    """From the `bin`, `src` and `dst` of each link that is up."""
    keys = rows.select("src", "dst").unique().sort("src", "dst").with_row_index("column")
    rows, first = rows.join(keys, on=["src", "dst"]), rows["bin"].min()
    values = np.zeros((rows["bin"].max() - first + 1, len(keys)), np.float32)
    values[rows["bin"] - first, rows["column"]] = 1
    return Series(first * STEP, STEP, tuple((str(a), str(b)) for _, a, b in keys.rows()), values)


def grenoble() -> Series:
    """A link is up from a burst in which it delivered well until its sender's next burst."""
    heard = pl.read_parquet(DATA / "grenoble-mesh" / "link_quality.parquet")
    heard = heard.with_columns(pl.col("time").dt.epoch("s")).sort("time")
    # Receivers report one burst a few seconds apart.
    burst = (pl.col("time").diff() > 60).fill_null(False).cum_sum().over("src")
    heard = heard.with_columns(burst=burst).with_columns(pl.col("time").max().over("src", "burst"))
    bins = pl.int_range(heard["time"].min() // STEP + 2, heard["time"].max() // STEP, eager=True)
    asked = pl.DataFrame({"bin": bins, "middle": bins * STEP + STEP // 2})
    latest = (
        asked.join(heard.select("src").unique(), how="cross")
        .sort("middle")
        .join_asof(
            heard.select("src", "time").unique().sort("time"),
            left_on="middle",
            right_on="time",
            by="src",
            check_sortedness=False,
        )
    )
    return as_series(latest.join(heard.filter(pl.col("pdr") >= USABLE), on=["src", "time"]))


def hospital() -> Series:
    """Two people are linked, both ways, in each bin in which they met."""
    met = pl.read_csv(DATA / "hospital-contacts" / "contacts.csv")
    met = met.select("src", "dst", bin=pl.col("t") // STEP)
    return as_series(pl.concat([met, met.select(src="dst", dst="src", bin="bin")]))


def boosted_trees(past: Past, moments: range, cycle: float):
    """A peer that gets GraphSAGE's own features of the pair and of its two ends."""

    def table(now, pairs):
        _, vertices, features = past.describe(now, pairs, cycle)
        return np.hstack([features, *vertices[pairs.T]]).astype(np.float32)

    rng, parts = np.random.default_rng(0), []
    for now in moments:
        pairs = past.candidates(now)
        changed = past.changed(now, pairs)
        share = np.where(changed | past.linked(now, pairs), 1, 0.1)
        kept = rng.random(len(pairs)) < share
        parts.append((table(now, pairs[kept]), changed[kept], 1 / share[kept]))
    rows, answers, weights = map(np.concatenate, zip(*parts, strict=True))
    trees = XGBClassifier(n_estimators=120, max_depth=5, learning_rate=0.08, max_bin=32)
    trees.fit(rows, answers, sample_weight=weights)
    return lambda now, pairs: trees.predict_proba(table(now, pairs))[:, 1]


def evaluate(series: Series, horizon: int, trees: bool = True, stride: int = 2) -> dict:
    """Each method's average precision for drops and for appearances."""
    cut = int(TRAINING_SHARE * len(series.values))
    model = changes.train(series.between(0, series.start + cut * STEP), horizon, seed=0)
    past = Past(series, horizon)
    count = len(past.nodes)
    every = np.array(list(permutations(range(count), 2)))
    up = np.array([past.linked(now, every) for now in range(len(series.values))])
    share_up = up.cumsum(0) / np.arange(1, len(up) + 1)[:, None]

    def on_candidates(method):
        def score(now):
            pairs, scores = past.candidates(now), np.zeros((count, count))
            scores[*pairs.T] = method(now, pairs)
            return scores[*every.T]

        return score

    methods = {
        "Stays as it is": lambda now: np.zeros(len(every)),
        "Past frequency of the link": lambda now: np.abs(up[now] - share_up[now]),
        "Past frequency of the change": on_candidates(past.frequency),
        "GraphSAGE": on_candidates(lambda now, pairs: changes.chances(model, past, now, pairs)),
    }
    if trees:
        peer = boosted_trees(past, range(cut - horizon), model.cycle)
        methods["Boosted trees, same features"] = on_candidates(peer)
    moments = range(cut, len(up) - horizon, stride)
    changed, linked = np.array([past.changed(now, every) for now in moments]), up[moments]
    results = {}
    for name, method in counted(methods.items(), "methods scored"):
        scores = np.array([method(now) for now in moments])
        results[name] = [average_precision_score(changed[s], scores[s]) for s in (linked, ~linked)]
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--horizon", type=parse_duration, default="15m")
    horizon = -(-parser.parse_args().horizon // STEP)
    results = [evaluate(series, horizon) for series in (grenoble(), hospital())]
    header = [f"{d}, {c}" for d in ("Grenoble", "Hospital") for c in ("drops", "appearances")]
    rows = [(name, *(f"{ap:.3f}" for r in results for ap in r[name])) for name in results[0]]
    print(markdown(("Average precision", *header), rows))


if __name__ == "__main__":
    main()
