import itertools
from dataclasses import replace
from statistics import NormalDist

import numpy as np
import pytest
import torch

from ranker.bundle.encoding import Encoding, encode
from ranker.bundle.folder import ENCODING, NETWORK, load_arrays
from ranker.bundle.network import Network
from ranker.events import Action
from ranker.features import FEATURES, Features, columns_of, compute
from tests.made_up import log_of, random_rows, row
from tests.training.jobs import job_of, split_of
from training.dataset.examples import examples_of
from training.dataset.vocabulary import NO_HOTELS
from training.models.network import train_network
from training.models.normalisers import fit_encoding
from training.settings import Recipe


def job_for(folder, log, *changes, preset="default"):
    examples = examples_of(log).labelled()
    settings = Recipe(preset, ["network.device=cpu", *changes]).settings(len(examples))
    return job_of(split_of(examples, settings), NO_HOTELS, settings, folder)


def exported(job):
    network, encoding = Network(job.bundle / NETWORK, "cpu"), load_arrays(job.bundle / ENCODING, Encoding)
    return lambda features: network.margins(encode(features, encoding))


def test_every_export_in_a_process_matches_torch_at_any_length(tmp_path):
    log, rng = log_of(tmp_path, random_rows(100)), np.random.default_rng(0)
    for preset in ("default", "paper"):
        job = job_for(tmp_path / preset, log, "network.embedding_scale=1", "rare=1", preset=preset)
        pool = job.training[0].features().matrix

        def made_up(sizes, pool=pool):
            lengths, history = (
                np.array([length for _, length in sizes]),
                np.zeros((len(sizes), 30, 2), np.int32),
            )
            for own, (events, _) in zip(history, sizes, strict=True):
                own[:events] = np.c_[rng.integers(0, 40, events), rng.integers(1, 11, events)]
            return Features(rng.choice(pool, lengths.sum()), lengths, history, np.ones(lengths.sum(), bool))

        sizes = list(itertools.product([0, 1, 2, 7, 29, 30], [1, 2, 25, 200]))
        batches = [made_up(batch) for batch in [*([size] for size in sizes), sizes, sizes[::-1], sizes[:4]]]
        probes = Features(*map(np.concatenate, zip(*batches, strict=True)))
        in_torch, in_onnx = train_network(replace(job, probes=probes)).margins, exported(job)
        edges = np.cumsum([len(features.matrix) for features in batches])
        for features, expected in zip(batches, np.split(in_torch, edges[:-1]), strict=True):
            margins = in_onnx(features)
            np.testing.assert_allclose(margins, expected, rtol=0, atol=1e-4)
            first = slice(features.lengths[0])  # and the others' padding does not reach it
            alone = Features(features.matrix[first], features.lengths[:1], features.history[:1], None)
            np.testing.assert_allclose(in_onnx(alone), margins[first], rtol=0, atol=1e-5)


def test_the_network_learns_a_pattern_that_lies_only_in_the_order_of_events(tmp_path):
    """Those who filter and then sort click the first hotel, and the others the second."""
    rng, rows = np.random.default_rng(0), []
    for session in range(600):
        swapped = rng.integers(2)
        actions = [*np.roll([Action.FILTER, Action.SORT], swapped), Action.DESTINATION]
        rows += [row(f"s{session}", second, action, "x") for second, action in enumerate(actions)]
        rows.append(row(f"s{session}", 3, Action.CLICKOUT, "AB"[swapped], "AB", [80, 80]))
    log = log_of(tmp_path, rows)
    job = job_for(tmp_path, log, "network.epochs=10", "network.batch=64")
    tabular = compute(examples_of(log).lists, job.tables, columns_of(FEATURES), "last-event").matrix
    assert len({own.tobytes() for own in np.nan_to_num(tabular, nan=-1).reshape(600, -1)}) == 1

    train_network(job)
    (shard,) = job.validation
    chosen = exported(job)(shard.features()).reshape(-1, 2).argmax(1)
    assert (chosen == shard.choices().labels[1::2]).mean() > 0.95


def test_a_step_moves_only_the_embeddings_that_it_used(tmp_path):
    log = log_of(tmp_path, random_rows(60, hotels=200))
    job = job_for(tmp_path, log, "rare=1", "network.batch=40", "network.epochs=1")
    steps = []  # the table before each, and the rows that it read

    def record(module, inputs):
        if isinstance(module, torch.nn.Embedding) and module.training:
            if not steps or not torch.equal(steps[-1][0], module.weight):
                steps.append((module.weight.detach().clone(), set()))
            steps[-1][1].update(inputs[0].flatten().tolist())

    with torch.nn.modules.module.register_module_forward_pre_hook(record):
        train_network(job)
    assert len(steps) > 5
    for (before, used), (after, _) in itertools.pairwise(steps):
        moved = set((before != after).any(1).nonzero().flatten().tolist())
        assert moved <= used < set(range(len(before)))


def test_numbers_are_scaled_by_min_max_and_by_rank_gauss(bundle):
    sample = np.arange(1001, dtype=np.float32)[:, None] ** 2
    encoding = fit_encoding(sample, [FEATURES["price"]], bundle.tables, embed_levels=True)
    prices = np.array([[250**2], [500**2], [900**2], [0], [-5], [1e6], [1e9], [np.nan]], np.float32)
    features = Features(prices, np.array([8]), np.zeros((1, 30, 2), np.int32), np.ones(8, bool))
    min_max, gauss = encode(features, encoding).numbers.T
    assert min_max == pytest.approx([1 / 16, 1 / 4, 0.81, 0, 0, 1, 1, -1])
    assert gauss[:3] == pytest.approx(
        [NormalDist(0, 0.5**0.5).inv_cdf(p) for p in (0.25, 0.5, 0.9)], abs=0.01
    )
    assert gauss[3] == gauss[4] == pytest.approx(-gauss[5])
    assert (gauss[6], gauss[7]) == (gauss[5], 0)
