"""The paper's network (section 3.3) with an optional summary of the list, and its export to ONNX."""

import itertools
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from ranker.encoding import Inputs
from training.settings import NetworkSettings


class Dropout(nn.Dropout):
    def forward(self, values: Tensor) -> Tensor:
        """On a CPU, torch draws uniform numbers several times as fast as the coin flips of its own."""
        if not self.training or not self.p:
            return values
        return values * torch.rand_like(values).ge_(self.p).div_(1 - self.p)


def _dense(wide: int, narrow: int, settings: NetworkSettings) -> nn.Module:
    linear = nn.Linear(wide, narrow)
    activation = [nn.BatchNorm1d(narrow), nn.ReLU()] if settings.batch_norm else [nn.SiLU()]
    return nn.Sequential(Dropout(settings.dropout), linear, *activation)


class HotelNetwork(nn.Module):
    def __init__(self, numbers: int, categories: int, table_rows: int, settings: NetworkSettings) -> None:
        super().__init__()
        size = settings.embedding
        # One table, so that a hotel has the same vector in the list and in the history. It is sparse,
        # so that a step updates only the rows that it used.
        self.embedding = nn.Embedding(table_rows, size, sparse=True)
        nn.init.normal_(self.embedding.weight, std=settings.embedding_scale)
        self.gru = nn.GRU(2 * size, size // 2, settings.gru_layers, bidirectional=True, batch_first=True)
        widths = [numbers + (categories + 2) * size, *settings.dense]
        layers = [_dense(wide, narrow, settings) for wide, narrow in itertools.pairwise(widths)]
        self.lower = nn.Sequential(*layers[:1])
        self.upper = nn.Sequential(*layers[1:])
        self.output = nn.Linear(widths[-1], 1)
        self.summary = nn.Linear(widths[1], widths[1]) if settings.summary and len(layers) > 1 else None

    def read_sessions(self, history: Tensor, events: Tensor) -> Tensor:
        """One vector per list. Packing matters: the backward direction must not start in the padding."""
        steps = self.embedding(history).flatten(2)
        packed = pack_padded_sequence(steps, events.cpu(), batch_first=True, enforce_sorted=False)
        states, _ = pad_packed_sequence(self.gru(packed)[0], batch_first=True)
        padding = torch.arange(states.shape[1], device=states.device) >= events.unsqueeze(1)
        return states.masked_fill(padding.unsqueeze(2), -1.0).amax(1)  # a GRU's states lie above -1

    def forward(
        self, numbers: Tensor, codes: Tensor, owners: Tensor, history: Tensor, events: Tensor
    ) -> Tensor:
        session = self.read_sessions(history, events).index_select(0, owners)
        fields = torch.cat([self.embedding(codes), session.unsqueeze(1)], 1)
        total = fields.sum(1)
        second_order = (total * total - (fields * fields).sum(1)) * 0.5
        hotels = self.lower(torch.cat([numbers, fields.flatten(1), second_order], 1))
        if self.summary:
            hotels = hotels + self.summary(list_means(hotels, owners, events.shape[0])).index_select(
                0, owners
            )
        margins: Tensor = self.output(self.upper(hotels))
        return margins.flatten()


def list_sums(values: Tensor, owners: Tensor, lists: int) -> Tensor:
    """`values` has a row for each hotel, and the result one for each list."""
    sums = values.new_zeros((lists, values.shape[1]))
    return sums.scatter_add(0, owners.unsqueeze(1).expand_as(values), values)


def list_means(values: Tensor, owners: Tensor, lists: int) -> Tensor:
    lengths = list_sums(torch.ones_like(values[:, :1]), owners, lists)
    return list_sums(values, owners, lists) / lengths.clamp(min=1)


def export(network: HotelNetwork, example: Inputs, path: Path) -> None:
    """The TorchScript exporter is deprecated, but it is the one that exports a packed GRU exactly."""
    rows, lists = {0: "rows"}, {0: "lists"}
    axes = {"numbers": rows, "codes": rows, "owners": rows, "history": {**lists, 1: "steps"}, "events": lists}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            network.eval(),
            tuple(map(torch.from_numpy, example)),
            path,
            input_names=list(Inputs._fields),
            output_names=["margins"],
            dynamic_axes={**axes, "margins": rows},
            dynamo=False,
        )
