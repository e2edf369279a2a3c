"""The experiment that GIC was published with: Boolean route states on small simulated networks.

    python -m bench.gic_published [--plots docs/images]

Each scenario has an RGCN of its own. They train side by side as one stacked model, and each
batch is reduced to its distinct patterns of bad routes, which leaves the gradients as they are.
"""

import argparse
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise, product
from pathlib import Path

import networkx as nx
import numpy as np
import torch
from torch import nn
from torch.nn.functional import binary_cross_entropy_with_logits

from bench.gic_peers import ExactPosterior, clink, clink_priors, scfs, suspects
from bench.gic_scenarios import STEP, as_history, as_topology, markdown, probabilities
from diagnoser import gic
from diagnoser.coverage import cover
from diagnoser.network import GicNetwork, build_graph
from diagnoser.settings import GicSettings
from gnn.training import Schedule, fit, seeded
from linkcast.terminal import show_progress
from netmodel.history import Route

SCENARIOS, ROUNDS, TRAINING, BATCH, EPOCHS = 20, 1000, 800, 200, 50
SIMULATED = 4000
HIDDEN, RATE = 16, 0.09
EGRESS = {"d1": "e1", "d2": "e1", "d3": "e2", "d4": "e2"}


class Network:
    def __init__(self, paths: list[tuple[str, ...]]) -> None:
        graph = nx.DiGraph((*hop, {"metric": 1}) for path in paths for hop in pairwise(path))
        self.topology, self.routes = as_topology(graph), [Route(p[0], p[-1], p) for p in paths]
        full = cover(self.topology, tuple(self.routes))
        self.links, self.tail = full.links, full.tail
        self.coverage = replace(full, responders=(), shares=full.shares[:, : len(self.links)])
        self.crosses = self.coverage.shares.toarray() > 0
        self.paths = [[self.links.index(f"{a}>{b}") for a, b in pairwise(p)] for p in paths]
        self.exact = ExactPosterior(self.crosses, self.tail)

    def draw(self, link: np.ndarray, node: np.ndarray, rounds: int, rng) -> np.ndarray:
        """[round, link] congestion under these priors."""
        own, by_node = (rng.random((rounds, len(rates))) < rates for rates in (link, node))
        return own | by_node[:, self.tail]

    def bad(self, congested: np.ndarray) -> np.ndarray:
        return congested @ self.crosses.T

    def pattern(self, congested: np.ndarray) -> np.ndarray:
        return self.bad(congested) @ 2 ** np.arange(len(self.routes))

    @cached_property
    def features(self) -> dict[str, torch.Tensor]:
        """[vertex, pattern, feature]. A link sees its routes, and what else explains them."""
        count = len(self.routes)
        bad = np.arange(2**count)[:, None] >> np.arange(count) & 1 > 0
        possible = suspects(self.crosses, ~bad)
        rivals = np.maximum(1.0 * possible @ self.crosses.T, 1)[..., None]
        need = possible * (self.crosses / rivals).max(1)
        whole = ~(~possible @ np.eye(self.tail.max() + 1, dtype=bool)[self.tail])
        columns = {
            "link": [
                possible,
                ~possible,
                bad @ (self.crosses / self.crosses.sum(0)),
                need,
                need == 1,
            ],
            "node": [whole],
        }
        # A feature for each vertex lets a model learn that vertex's prior.
        for own in columns.values():
            own += [own[0] * row for row in np.eye(own[0].shape[1])]
        return {kind: torch.tensor(np.array(c, np.float32).T.copy()) for kind, c in columns.items()}


def published_network() -> Network:
    return Network([("s", a, EGRESS[d], d) for a, d in product(("a1", "a2"), EGRESS)])


def binary_tree(nodes: int) -> Network:
    """A source with one link, above a binary tree. Every leaf is probed."""
    leaves = range(nodes // 2, nodes)
    return Network([tuple(f"n{k >> up}" for up in range(k.bit_length(), -1, -1)) for k in leaves])


class StackedLinear(nn.Module):
    """One linear layer for each model. Features are [vertex, model, pattern, width]."""

    def __init__(self, like: nn.Linear, models: int) -> None:
        super().__init__()
        bound = like.in_features**-0.5
        weight = torch.empty(models, like.in_features, like.out_features).uniform_(-bound, bound)
        self.weight = nn.Parameter(weight)
        self.bias = 0 if like.bias is None else nn.Parameter(torch.zeros_like(weight[:, :1]))

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return values @ self.weight + self.bias


def train_stacked(network: Network, congested: list[np.ndarray], hidden: int) -> np.ndarray:
    """[model, pattern, link] answers, from a model trained on each set of labelled rounds."""
    features, graph, models = network.features, build_graph(network.coverage), len(congested)
    with seeded(0):
        stack = GicNetwork({kind: f.shape[-1] for kind, f in features.items()}, hidden)
        for table in [m for m in stack.modules() if isinstance(m, nn.ModuleDict)]:
            table.update({name: StackedLinear(layer, models) for name, layer in table.items()})
    patterns = [network.pattern(rounds) for rounds in congested]

    def log_odds(asked: np.ndarray) -> torch.Tensor:
        return stack(graph, {kind: f[:, asked] for kind, f in features.items()})["link"]

    def batch_loss(rng: np.random.Generator) -> torch.Tensor:
        rows = [rng.choice(len(rounds), BATCH, replace=False) for rounds in congested]
        batch = np.array([pattern[r] for pattern, r in zip(patterns, rows, strict=True)])
        labels = np.array([rounds[r] for rounds, r in zip(congested, rows, strict=True)])
        slot = np.array([np.unique(row, return_inverse=True)[1] for row in batch])
        asked, model = np.zeros((models, slot.max() + 1), np.int64), np.arange(models)[:, None]
        asked[model, slot] = batch
        flat = torch.from_numpy((model * asked.shape[1] + slot).ravel())
        found = log_odds(asked).flatten(1).T.index_select(0, flat)
        return binary_cross_entropy_with_logits(found, torch.tensor(labels).flatten(0, 1).float())

    fit(stack, batch_loss, Schedule(EPOCHS * TRAINING // BATCH, 0.01, anneal=False), seed=0)
    with torch.inference_mode():
        every = np.tile(np.arange(2 ** len(network.routes)), (models, 1))
        return log_odds(every).permute(1, 2, 0).numpy() > 0


def from_counts(network: Network, congested: np.ndarray, rng) -> np.ndarray:
    """The service's own GIC: no labels, and 1,000 packets a route in place of good or bad."""
    loss = congested * rng.uniform(0.015, 0.1, congested.shape)
    received = rng.binomial(1000, np.exp(np.log1p(-loss) @ network.crosses.T))
    history = as_history(network.topology, network.routes, np.full_like(received, 1000), received)
    model = gic.train(history.between(0, TRAINING * STEP), GicSettings(), seed=0)
    return probabilities(model, history, TRAINING, network.links) >= 0.5


@dataclass(frozen=True)
class Score:
    detection: float
    false_positives: float
    f1: float

    @classmethod
    def of(cls, blamed: np.ndarray, truth: np.ndarray) -> "Score":
        hits, congested = (blamed & truth).sum(), truth.sum() or np.nan
        return cls(hits / congested, blamed[~truth].mean(), 2 * hits / (blamed.sum() + congested))


def experiment(
    network: Network, dl: float | np.ndarray, dn: float, hidden: int = HIDDEN, counts: bool = False
) -> dict[str, Score]:
    """Scores over the test rounds of all scenarios. `dl` may differ between scenarios."""
    rng, crosses = np.random.default_rng(0), network.crosses
    drawn, simulated, answers = [], [], []
    for most in np.broadcast_to(dl, SCENARIOS):
        priors = (
            rng.uniform(0, most, len(network.links)),
            rng.uniform(0, dn, network.tail.max() + 1),
        )
        drawn.append(network.draw(*priors, ROUNDS, rng))
        past, bad = np.split(network.bad(drawn[-1]), [TRAINING])
        simulated.append(network.draw(*network.exact.fit(past), SIMULATED, rng))
        answers.append(
            {
                "SCFS": scfs(network.paths, crosses, bad),
                "CLINK": clink(crosses, clink_priors(crosses, ~past, past), ~bad, bad),
                "Exact posterior": network.exact.links(*priors, bad) >= 0.5,
            }
        )
    tables = train_stacked(network, [rounds[:TRAINING] for rounds in drawn] + simulated, hidden)
    for index, (answer, rounds) in enumerate(zip(answers, drawn, strict=True)):
        asked = network.pattern(rounds[TRAINING:])
        answer["GIC, labelled"], answer["GIC, label-free"] = tables[index::SCENARIOS, asked]
        if counts:
            answer["GIC, label-free, from packet counts"] = from_counts(network, rounds, rng)
    truth = np.array(drawn)[:, TRAINING:]
    return {name: Score.of(np.array([a[name] for a in answers]), truth) for name in answers[0]}


def plot_sweeps(folder: Path) -> None:
    from matplotlib.figure import Figure

    network, rates = published_network(), np.linspace(0, 0.3, 7)
    every_dl = np.linspace(0, 0.3, SCENARIOS)
    sweeps = {
        "hidden units (dl = dn = 0.09)": {n: (network, RATE, RATE, n) for n in (2, 4, 8, 16, 32)},
        "dl (dn = 0)": {dl: (network, dl, 0) for dl in rates},
        "dn (averaged over dl)": {dn: (network, every_dl, dn) for dn in rates},
        "nodes of a binary tree (dl = dn = 0.09)": {
            n: (binary_tree(n), RATE, RATE) for n in range(2, 17, 2)
        },
    }
    figure, done = Figure(figsize=(13, 6), layout="constrained"), 0
    columns = figure.subplots(2, len(sweeps), sharex="col", sharey="row").T
    with show_progress(sum(map(len, sweeps.values()))) as update:
        for (above, below), (label, points) in zip(columns, sweeps.items(), strict=True):
            scores = []
            for arguments in points.values():
                scores.append(experiment(*arguments))
                update(done := done + 1, label)
            for name, style in zip(scores[0], ("s:", "^:", "k-", "o--", "x--"), strict=True):
                above.plot(list(points), [s[name].detection for s in scores], style, label=name)
                below.plot(list(points), [s[name].false_positives for s in scores], style)
            below.set_xlabel(label)
    columns[0, 0].set_ylabel("detection rate")
    columns[0, 1].set_ylabel("false-positive rate")
    figure.legend(*columns[0, 0].get_legend_handles_labels(), loc="outside upper center", ncols=5)
    figure.savefig(folder / "gic-published.png", dpi=80)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plots", type=Path, help="run the four sweeps, and plot them here")
    parser.add_argument("--counts", action="store_true", help="add the service's own GIC")
    arguments = parser.parse_args()
    if arguments.plots:
        plot_sweeps(arguments.plots)
    scores = experiment(published_network(), RATE, RATE, counts=arguments.counts)
    rows = [
        (name, f"{s.detection:.3f}", f"{s.false_positives:.4f}", f"{s.f1:.3f}")
        for name, s in scores.items()
    ]
    print(markdown(("Method", "Detection rate", "False-positive rate", "F1"), rows))


if __name__ == "__main__":
    main()
