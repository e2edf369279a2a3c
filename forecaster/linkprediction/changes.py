"""The links of a changing mesh that will drop or appear within a horizon."""

from __future__ import annotations

from dataclasses import dataclass
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy import sparse

from forecaster.linkprediction.presence import Past
from forecaster.linkprediction.sage import Floats, Lesson, PairNetwork, Pairs, Questions
from gnn.training import Progress, Schedule, seeded
from gnn.weights import CorruptModelError, pack, unpack
from netmodel.series import Series
from netmodel.topology import Pair

FORMAT = 1
_WIDTHS = 30, 38, 24  # of vertex features, pair features and the hidden state
_MOST_MOMENTS, _MOMENTS_A_LESSON = 800, 8
_UNCHANGED = 150  # of each state, in each moment; they stand for the rest
_MOST_CHANGED = 500
_STEPS, _LEARNING_RATE, _WEIGHT_DECAY = 400, 0.006, 0.1
_MOST_SCORED = 60


class Prediction(NamedTuple):
    src: str
    dst: str
    linked: bool  # so the change in question is a drop
    probability: float


@dataclass(frozen=True, eq=False)
class MeshModel:
    """No weight belongs to one node, so new nodes need no retraining."""

    network: PairNetwork
    horizon: int  # in bins
    cycle: float

    def to_bytes(self) -> bytes:
        about = {"format": FORMAT, "horizon": self.horizon, "cycle": self.cycle}
        return pack(self.network.state_dict(), about)

    @classmethod
    def from_bytes(cls, blob: bytes) -> MeshModel:
        (tensors, about), network = unpack(blob), PairNetwork(*_WIDTHS)
        if about.get("format") != FORMAT:
            raise CorruptModelError(f"the stored model is not a GraphSAGE of format {FORMAT}")
        try:
            network.load_state_dict(tensors)
            return cls(network.eval(), about["horizon"], about["cycle"])
        except (RuntimeError, KeyError) as error:
            raise CorruptModelError(f"the stored GraphSAGE cannot be read: {error}") from error


def train(
    series: Series[Pair], horizon: int, seed: int, progress: Progress | None = None
) -> MeshModel:
    """Each example asks about one bin's horizon, with the graph and the history up to that bin."""
    past, rng = Past(series, horizon), np.random.default_rng(seed)
    with seeded(seed):
        model = MeshModel(PairNetwork(*_WIDTHS), horizon, past.cycle())
    usable = np.flatnonzero(series.values[:-horizon].any(1).cumsum())
    moments = rng.permutation(usable)[:_MOST_MOMENTS]
    if len(moments):
        groups = np.array_split(moments, ceil(len(moments) / _MOMENTS_A_LESSON))
        lessons = [_lesson(past, group.tolist(), model.cycle, rng) for group in groups]
        schedule = Schedule(_STEPS, _LEARNING_RATE, _WEIGHT_DECAY, average_last=0.3)
        model.network.learn(lessons, schedule, seed, progress)
    return model


def chances(model: MeshModel | None, past: Past, now: int, pairs: Pairs) -> Floats:
    """With no model for this horizon, each pair's own record answers."""
    if not model or model.horizon != past.horizon or not len(pairs):
        return past.frequency(now, pairs)
    links, vertices, features = past.describe(now, pairs, model.cycle)
    return model.network.answer(Questions.of(links, vertices, pairs, features))


def predict(
    model: MeshModel | None, series: Series[Pair], horizon: int, least: float = 0.0
) -> list[Prediction]:
    """The changes at least this likely in the horizon after the last bin, likeliest first."""
    if not series.values.size:
        return []
    past, now = Past(series, horizon), len(series.values) - 1
    pairs = past.candidates(now)
    columns = *past.nodes[pairs].T, past.linked(now, pairs), chances(model, past, now, pairs)
    found = map(Prediction, *(column[columns[-1] >= least].tolist() for column in columns))
    return sorted(found, key=lambda prediction: -prediction.probability)


def validate(
    model: MeshModel | None, series: Series[Pair], since: int, horizon: int
) -> dict[str, float]:
    """The Brier score of the predictions made from `since` on; nothing if there were none."""
    past, errors = Past(series, horizon), []
    moments = np.flatnonzero(series.times[:-horizon] >= since).tolist()
    for now in moments[:: len(moments) // _MOST_SCORED + 1]:
        pairs = past.candidates(now)
        errors += ((chances(model, past, now, pairs) - past.changed(now, pairs)) ** 2).tolist()
    return {"error": float(np.mean(errors))} if errors else {}


def _lesson(past: Past, moments: list[int], cycle: float, rng: np.random.Generator) -> Lesson:
    """Several moments as the separate parts of one graph."""
    graphs, parts = [], []
    for place, now in enumerate(moments):
        pairs = past.candidates(now)
        changed = past.changed(now, pairs)
        kind = 2 * changed + past.linked(now, pairs)
        share = np.minimum(
            np.where(changed, _MOST_CHANGED, _UNCHANGED) / np.bincount(kind)[kind], 1
        )
        kept = rng.random(len(pairs)) < share
        links, vertices, features = past.describe(now, pairs[kept], cycle)
        graphs.append(links)
        shifted = pairs[kept] + place * len(past.nodes)
        parts.append((vertices, shifted, features, 1.0 * changed[kept], 1 / share[kept]))
    vertices, pairs, features, answers, weights = map(np.concatenate, zip(*parts, strict=True))
    questions = Questions.of(sparse.block_diag(graphs, "csr"), vertices, pairs, features)
    return Lesson(questions, answers, weights)
