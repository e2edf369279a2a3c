"""Missing links of an edge list, and links of a mesh that are about to change."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

from bench import links_changes
from forecaster.linkprediction import missing
from forecaster.linkprediction.presence import Past
from linkcast.cli import application
from netmodel.series import Series


def predict_links(folder, edges, pairs, out="out.csv"):
    for name, text in (("edges.csv", edges), ("pairs.csv", pairs)):
        (folder / name).write_text(text)
    paths = [folder / "edges.csv", "--pairs", folder / "pairs.csv", "--out", folder / out]
    return CliRunner().invoke(application(), ["predict-links", *map(str, paths)])


def csv(rows):
    return "src,dst\n" + "".join(f"{src},{dst}\n" for src, dst in rows)


def test_hidden_edges_outrank_their_reverses_and_rows_keep_their_order(tmp_path):
    rng = np.random.default_rng(0)
    edges = [(f"client {a}", f"{b:03}") for a in range(40) for b in range(10) if rng.random() < 0.5]
    hidden = edges[::8]
    known = [edge for edge in edges if edge not in hidden]
    pairs = [*hidden, *(edge[::-1] for edge in hidden), known[0], ("new", "007"), ("003", "003")]
    assert predict_links(tmp_path, csv(known), csv(pairs)).exit_code == 0
    out = pl.read_csv(tmp_path / "out.csv", schema_overrides={"src": pl.String, "dst": pl.String})
    assert out.select("src", "dst").rows() == pairs
    *guessed, listed, newcomer, loop = out["probability"]
    assert roc_auc_score(np.repeat([1, 0], len(hidden)), guessed) > 0.95
    assert (listed, loop) == (1, 0)
    assert 0 < newcomer < 1


@pytest.mark.parametrize(
    ("edges", "out", "cause"),
    [
        ("src,dst\na,b\n", "out.csv", "1 different edges"),
        ("src,dst\n", "out.csv", "0 different edges"),
        ("src,weight\na,1\n", "out.csv", "no column named dst"),
        ("src,dst\na,b\nc,\n", "out.csv", "line 3"),
        ("src,dst\na,b\n", "edges.csv", "would overwrite"),
    ],
)
def test_unusable_input_is_refused_with_its_cause(tmp_path, edges, out, cause):
    result = predict_links(tmp_path, edges, "src,dst\na,c\n", out)
    assert cause in str(result.exception)
    assert (tmp_path / "edges.csv").read_text() == edges
    assert not (tmp_path / "out.csv").exists()


def test_edges_being_predicted_carry_no_messages():
    rng = np.random.default_rng(0)
    edges = np.unique(rng.integers(30, size=(200, 2)), axis=0)
    lesson = missing._lesson(missing.adjacency(edges, 30), edges, np.arange(20), rng)
    identity = lesson.questions.vertices.new_tensor(np.eye(30))
    passes = lesson.questions.graph["forwards"].sum(identity).T
    assert passes.sum() == len(edges) - 20
    assert not passes[*lesson.questions.pairs.T].any()


def test_features_of_a_bin_do_not_depend_on_later_bins():
    keys = tuple((a, b) for a in "abcde" for b in "abcde" if a != b)
    values = np.random.default_rng(0).random((60, len(keys)), np.float32).round()
    values[:41, :3] = 0
    whole = Series(0, 300, keys, values)
    views = Past(whole, 3), Past(replace(whole, values=values[:41]).select(keys[3:]), 3)
    pairs, same_pairs = (past.candidates(40) for past in views)
    np.testing.assert_array_equal(pairs, same_pairs)
    for knowing, blind in zip(*(past.describe(40, pairs, 4.5)[1:] for past in views), strict=True):
        np.testing.assert_allclose(knowing, blind, atol=1e-4)


@pytest.mark.parametrize("horizon", [1, 2, 3])
def test_a_change_counts_only_within_the_horizon(horizon):
    past = Past(Series(0, 300, (("a", "b"),), np.float32([[1] * 5 + [0] + [1] * 4]).T), horizon)
    changed = [now for now in range(10 - horizon) if past.changed(now, np.array([[0, 1]]))[0]]
    assert changed == list(range(5 - horizon, 6))


@pytest.mark.parametrize("load", [links_changes.grenoble, links_changes.hospital])
def test_real_changes_are_predicted_better_than_by_past_frequency(shared, load):
    precision = links_changes.evaluate(load(), horizon=3, trees=False, stride=4)
    ours = precision.pop("GraphSAGE")
    assert (ours > np.max(list(precision.values()), axis=0)).all()
