"""Graph layers against DGL's own, the training loop, and models as bytes."""

import numpy as np
import pytest
import torch
from torch import nn

from gnn.graph import Relation, dgl
from gnn.layers import RelationalLayer
from gnn.training import DivergedError, Schedule, fit, seeded
from gnn.weights import CorruptModelError, pack, unpack

# Vertex 3 hears nothing, and vertex 1 hears two neighbours along one relation.
EDGES = {"near": ([0, 2, 1, 3], [1, 1, 0, 2]), "far": ([3, 0], [1, 2])}


def test_a_layer_and_its_gradients_match_relgraphconv():
    with seeded(0):
        ours = RelationalLayer({"v": 3}, dict.fromkeys(EDGES, "v"), 2)
        theirs = dgl.nn.RelGraphConv(3, 2, len(EDGES))
        features = torch.randn(4, 3, requires_grad=True)
    theirs.linear_r.W.data = torch.stack([ours.along[name].weight.T for name in EDGES]).detach()
    theirs.loop_weight.data, theirs.h_bias.data = ours.own["v"].weight.T, ours.own["v"].bias
    graph = {name: Relation("v", "v", *ends, (4, 4)) for name, ends in EDGES.items()}
    joined = dgl.graph(tuple(near + far for near, far in zip(*EDGES.values(), strict=True)))
    kinds, norms = torch.tensor([0, 0, 0, 0, 1, 1]), torch.tensor([0.5, 0.5, 1, 1, 1, 1])

    found = ours(graph, {"v": features})["v"]
    expected = theirs(joined, features, kinds, norms[:, None])

    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(
        *(torch.autograd.grad(out.square().sum(), features)[0] for out in (found, expected))
    )


@pytest.mark.parametrize("shape", [(2, 5), (5, 2)])
def test_a_batch_between_two_kinds_matches_dense_products(shape):
    rng = np.random.default_rng(0)
    dense = rng.random(shape) * (rng.random(shape) < 0.6)
    relation = Relation("a", "b", *dense.nonzero(), shape, dense[dense.nonzero()])
    layer = RelationalLayer({"a": 3, "b": 4}, {"ab": "a", "absent": "b"}, 2)
    a, b = torch.randn(shape[0], 7, 3), torch.randn(shape[1], 7, 4)
    shares = torch.tensor(dense / np.maximum(dense.sum(0), 1e-9), dtype=torch.float32)
    expected = layer.own["b"](b) + layer.along["ab"](torch.einsum("st,sbf->tbf", shares, a))
    torch.testing.assert_close(layer({"ab": relation}, {"a": a, "b": b})["b"], expected)


def test_a_relation_with_no_edges_sends_zeros():
    assert Relation("a", "b", [], [], (2, 3)).mean(torch.ones(2, 4)).equal(torch.zeros(3, 4))


def test_fit_finds_a_line_and_reports_each_step():
    with seeded(0):
        line, seen = nn.Linear(1, 1), []

    def loss(rng):
        x = torch.tensor(rng.normal(size=(32, 1)), dtype=torch.float32)
        return (line(x) - (2 * x - 1)).square().mean()

    fit(line, loss, Schedule(150, 0.1, average_last=0.2), 0, lambda *done: seen.append(done))
    assert (line.weight.item(), line.bias.item()) == pytest.approx((2, -1), abs=0.02)
    assert seen == [(step + 1, 150) for step in range(150)]


def test_a_loss_that_is_not_a_number_stops_training():
    line = nn.Linear(1, 1)
    with pytest.raises(DivergedError, match="step 1 of 5"):
        fit(line, lambda rng: line.weight.sum() * torch.nan, Schedule(5), 0)


def test_any_flipped_bit_in_a_stored_model_is_noticed():
    blob = pack({"weight": torch.arange(4.0)}, {"format": 1})
    tensors, description = unpack(blob)
    assert (tensors["weight"].tolist(), description) == ([0, 1, 2, 3], {"format": 1})
    for place in range(len(blob)):
        with pytest.raises(CorruptModelError):
            unpack(blob[:place] + bytes([blob[place] ^ 1]) + blob[place + 1 :])
