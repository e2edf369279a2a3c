"""What GIC learns from probe results alone. The data comes from another generator than its own."""

import numpy as np
import pytest

from bench import gic_accuracy, gic_published
from bench.gic_scenarios import STEP, Scenario, as_history, draw, probabilities, uniform
from diagnoser import gic
from diagnoser.settings import GicSettings
from gnn.weights import CorruptModelError
from tests.support.probes import blamed, latest, probed

QUICK = GicSettings(effort=0.2)
PAST = gic_accuracy.TRAINING
SCENARIO = Scenario("sndlib/nobel-germany", 9, loss=uniform(0.03, 0.1), spread=0.4, lasting=6)


@pytest.fixture(scope="module")
def drawn():
    return draw(SCENARIO, PAST + 600, seed=0)


@pytest.fixture(scope="module")
def model(drawn):
    return gic.train(drawn.history.between(0, PAST * STEP), QUICK, seed=0)


@pytest.fixture(scope="module")
def chances(drawn, model):
    return probabilities(model, drawn.history, PAST, drawn.links)


def test_priors_are_fitted_without_labels(model):
    assert 0.6 <= model.priors.persistence <= 0.92
    assert 0.08 <= model.priors.spread <= 0.3
    assert 0.045 < model.priors.typical_loss < 0.08


def test_gic_makes_far_fewer_errors_than_a_tuned_clink(drawn, chances):
    truth = drawn.congested[PAST:]
    assert ((chances >= 0.5) != truth).sum() < 0.7 * (
        gic_accuracy.tuned_clink(drawn) != truth
    ).sum()


def test_probabilities_are_calibrated(drawn, chances):
    assert gic_accuracy.calibration_error(chances, drawn.congested[PAST:]) < 0.07


def test_validation_needs_no_labels_to_prefer_the_trained_model(drawn, model):
    trained, untrained = (gic.holdout_error(m, drawn.history, PAST * STEP) for m in (model, None))
    assert trained < 0.8 * untrained


def test_a_model_serves_routes_that_it_never_saw_and_remembers_earlier_rounds(model):
    faint, clear = {"a>x": 0.02}, {"a>x": 0.1}
    after_loss, after_calm = (
        latest(probed(["axb", "axc", "dxb"], *rounds, packets=50), model)
        for rounds in ((clear, clear, faint), ({}, {}, faint))
    )
    assert blamed(after_loss) == {"a>x"}
    assert after_loss.links["a>x"] > after_calm.links.get("a>x", 0) + 0.1


def test_a_stored_model_answers_alike_and_a_damaged_one_is_refused(drawn, model):
    blob = model.to_bytes()
    assert latest(drawn.history, gic.GicModel.from_bytes(blob)) == latest(drawn.history, model)
    with pytest.raises(CorruptModelError):
        gic.GicModel.from_bytes(blob[:-50])


def test_a_window_with_no_loss_leaves_a_model_that_still_sees_it():
    paths = ["axb", "axc", "dxb", "dxc"]
    calm = gic.train(probed(paths, *[{}] * 300), QUICK, seed=0)
    assert blamed(latest(probed(paths, {"a>x": 0.05}), calm)) == {"a>x"}


def test_a_lossy_link_is_not_learnt_as_the_node_behind_it():
    network, rng = gic_published.published_network(), np.random.default_rng(0)
    rates = np.array([0.1 if link == "s>a1" else 0.02 for link in network.links])
    congested = network.draw(rates, np.full(5, 0.01), 400, rng)
    loss = congested * rng.uniform(0.02, 0.1, congested.shape)
    received = rng.binomial(1000, np.exp(np.log1p(-loss) @ network.crosses.T))
    history = as_history(network.topology, network.routes, np.full_like(received, 1000), received)
    priors = gic.train(history, GicSettings(effort=0.02), seed=0).priors
    assert priors.links.by_name["s>a1"] > 0.06
    assert priors.nodes.by_name["a1"] < 0.03


def test_labelled_gic_comes_close_to_the_exact_posterior():
    scores = gic_published.experiment(gic_published.published_network(), 0.09, 0.09)
    assert scores["GIC, labelled"].f1 > scores["Exact posterior"].f1 - 0.02
    assert scores["GIC, label-free"].f1 > scores["CLINK"].f1 + 0.1
