"""Train the network on the shards."""

import itertools
import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np
import torch
from torch import Tensor
from torch.nn.parallel import DistributedDataParallel

from ranker.arrays import Array, Floats
from ranker.bundle.encoding import Encoding, Inputs, encode
from ranker.bundle.folder import ENCODING, NETWORK, save_arrays
from ranker.features import Features
from ranker.tables import RARE
from training.dataset.choices import LOSSES, Choices
from training.dataset.shards import take_lists
from training.models.architecture import HotelNetwork, export
from training.models.device import choose_device
from training.models.job import Job, Trained
from training.models.normalisers import fit_encoding
from training.progress import progress

IDS = ("hotel", "city", "platform", "device")
MANY_CODES = 32  # a site's category with more is an id too
CURVE_POINTS, CURVE_LISTS = 10, 2_000
WARM_UP = 0.04  # the share of the steps over which an annealed rate first rises


@contextmanager
def _torch_left_as_found() -> Iterator[None]:
    """The process may be a notebook, with torch models of its own."""
    threads, deterministic = torch.get_num_threads(), torch.get_deterministic_debug_mode()
    try:
        with torch.random.fork_rng(devices=[]):
            yield
    finally:
        torch.set_num_threads(threads)
        if torch.get_deterministic_debug_mode() != deterministic:
            torch.set_deterministic_debug_mode(deterministic)


@_torch_left_as_found()
def train_network(job: Job) -> Trained:
    settings, device = job.settings.network, choose_device(job.settings.network)
    torch.set_num_threads(job.threads)
    torch.manual_seed(job.settings.seed + job.rank)
    if device == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)

    first = job.training[0]  # shards are random samples, so one stands for all
    encoding = fit_encoding(first.features().matrix, job.features, job.tables, settings.embed_levels)
    table_rows = max([encoding.first_hotel[0] + 1 + job.tables.hotels["code"].max(), *encoding.code_ends]) + 1
    network = HotelNetwork(encoding, int(table_rows), settings)
    click_share = float(np.clip(first.choices().labels.mean(), 0.001, 0.999))
    torch.nn.init.constant_(network.output.bias, math.log(click_share / (1 - click_share)))
    network.to(device)
    together = DistributedDataParallel(network) if job.peers > 1 else network  # averages the gradients

    def margins(features: Features) -> Floats:
        with torch.no_grad():
            inputs = _tensors(encode(features, encoding), next(network.parameters()).device)
            return np.asarray(network.eval()(*inputs).cpu().numpy())

    dense = [weight for weight in network.parameters() if weight is not network.embedding.weight]
    optimisers = (
        torch.optim.AdamW(dense, weight_decay=settings.weight_decay, fused=True),
        torch.optim.SparseAdam([network.embedding.weight]),
    )
    shares = (
        job.share(rank) for rank in range(job.peers)
    )  # peers step together, so the largest sets the pace
    steps = settings.epochs * max(
        sum(_batch_count(shard.features(), job) for shard in share) for share in shares
    )
    loss, curve = LOSSES[job.settings.loss], []
    with progress(f"Network, on {device}", steps) as advance:
        for step, (inputs, choices) in enumerate(itertools.islice(_batches(job, encoding), steps), 1):
            network.train()
            outputs = together(*_tensors(inputs, device))
            slopes = loss.slopes(choices, outputs.detach().cpu().numpy())
            outputs.backward(torch.from_numpy(slopes).to(device))
            pace = min(step / (WARM_UP * steps), 1 - (step - 1) / steps) if settings.anneal else 1
            for optimiser in optimisers:
                optimiser.param_groups[0]["lr"] = pace * settings.rate
                optimiser.step()
                optimiser.zero_grad()
            if job.validation and (steps - step) % math.ceil(steps / CURVE_POINTS) == 0:
                shard = job.validation[0]
                which = np.arange(len(shard.features().lengths))[:CURVE_LISTS]
                sample, rows = take_lists(shard.features(), which)
                curve.append((step, loss.value(shard.choices().take(which, rows), margins(sample))))
            advance()
        network.cpu()
        if job.leads:
            export(network, inputs, job.bundle / NETWORK)
            save_arrays(job.bundle / ENCODING, encoding)
    return Trained(margins(job.probes).tolist(), steps, curve)


def _tensors(inputs: Iterable[Array], device: str | torch.device) -> list[Tensor]:
    return [torch.from_numpy(array).to(device) for array in inputs]


def _batch_count(features: Features, job: Job) -> int:
    """The peers share a step's rows. Batch norm needs two, so a batch is at least two lists."""
    rows = job.settings.network.batch / job.peers
    return max(1, min(round(len(features.matrix) / rows), len(features.lengths) // 2))


def _batches(job: Job, encoding: Encoding) -> Iterator[tuple[Inputs, Choices]]:
    """Whole lists in random order, without end. Some ids are shown as unseen, to train the row of those."""
    settings, rng = job.settings.network, np.random.default_rng(job.settings.seed + job.rank)
    many_codes = encoding.code_columns[encoding.code_ends - encoding.code_starts > MANY_CODES]
    ids = [
        column
        for column, feature in enumerate(job.features)
        if feature.name in IDS or (feature.source and column in many_codes)
    ]
    shards = job.share(job.rank)
    while True:
        for index in rng.permutation(len(shards)):
            shard = shards[index]
            features, choices = shard.features(), shard.choices()
            for which in np.array_split(rng.permutation(len(features.lengths)), _batch_count(features, job)):
                batch, rows = take_lists(features, which)
                for column in ids:
                    batch.matrix[
                        np.repeat(rng.random(len(which)) < settings.id_dropout, batch.lengths), column
                    ] = RARE
                batch.history[rng.random(len(which)) < settings.id_dropout, :, 0] = RARE
                yield encode(batch, encoding), choices.take(which, rows)
