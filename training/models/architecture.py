"""The paper's network (section 3.3) with flags and a summary of the list, and its export to ONNX."""

import itertools
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence
from torch.onnx.utils import register_custom_op_symbolic, unregister_custom_op_symbolic

from ranker.arrays import spans
from ranker.bundle.encoding import Encoding, Inputs
from training.models import recurrence
from training.settings import NetworkSettings

OPSET = 20


class Dropout(nn.Dropout):
    def forward(self, values: Tensor) -> Tensor:
        """On a CPU, torch draws uniform numbers several times as fast as the coin flips of its own."""
        if not self.training or not self.p:
            return values
        return values * torch.rand_like(values).ge_(self.p).div_(1 - self.p)


class Dense(nn.Module):
    """One layer. With `summary`, each hotel also sees the mean of its list's inputs."""

    def __init__(self, wide: int, narrow: int, settings: NetworkSettings, summary: bool) -> None:
        super().__init__()
        self.linear = nn.Sequential(Dropout(settings.dropout), nn.Linear(wide, narrow))
        self.summary = nn.Linear(wide, narrow, bias=False) if summary else None
        self.activation = (
            nn.Sequential(nn.BatchNorm1d(narrow), nn.ReLU()) if settings.batch_norm else nn.SiLU()
        )

    def forward(self, hotels: Tensor, owners: Tensor, lists: int) -> Tensor:
        sums = self.linear(hotels)
        if self.summary:
            ones = torch.ones_like(owners, dtype=hotels.dtype).unsqueeze(1)
            lengths = hotels.new_zeros((lists, 1)).index_add(0, owners, ones)
            totals = hotels.new_zeros((lists, self.summary.in_features)).index_add(0, owners, hotels)
            sums = sums + self.summary(totals / lengths.clamp(min=1)).index_select(0, owners)
        activated: Tensor = self.activation(sums)
        return activated


class HotelNetwork(nn.Module):
    def __init__(self, encoding: Encoding, table_rows: int, settings: NetworkSettings) -> None:
        super().__init__()
        size = settings.embedding
        # One table, so that a hotel has the same vector in the list and in the history. It is sparse,
        # so that a step updates only the rows that it used.
        self.embedding = nn.Embedding(table_rows, size, sparse=True)
        nn.init.normal_(self.embedding.weight, std=settings.embedding_scale)
        self.gru = nn.GRU(2 * size, size // 2, settings.gru_layers, bidirectional=True, batch_first=True)

        # A flag for each code of each small category.
        codes = encoding.code_ends + 1 - encoding.code_starts
        small = np.flatnonzero(codes <= settings.one_hot)
        flagged = spans(encoding.code_starts[small], encoding.code_ends[small] + 1)
        # A matrix picks each flag's category, because ONNX Runtime is slow to gather columns.
        self.flag_columns = nn.Buffer(torch.eye(len(codes))[:, small.repeat(codes[small])])
        self.flag_codes = nn.Buffer(torch.from_numpy(flagged).float())

        inputs = 2 * len(encoding.number_columns) + len(flagged) + (len(codes) + 2) * size
        widths = [inputs, *settings.dense]
        self.dense = nn.ModuleList(
            Dense(wide, narrow, settings, summary=settings.summary and layer == 1)
            for layer, (wide, narrow) in enumerate(itertools.pairwise(widths))
        )
        self.output = nn.Linear(widths[-1], 1)

    def read_sessions(self, history: Tensor, events: Tensor) -> Tensor:
        """One vector per list. Packing matters: the backward direction must not start in the padding."""
        steps = self.embedding(history).reshape(history.shape[0], history.shape[1], self.gru.input_size)
        if self.training and steps.is_cpu and recurrence.is_small(self.gru):
            return recurrence.highest_states(self.gru, steps, events)
        needs_no_sorting = torch.onnx.is_in_onnx_export()  # ONNX's GRU takes lengths in any order
        packed = pack_padded_sequence(steps, events.cpu(), batch_first=True, enforce_sorted=needs_no_sorting)
        states, _ = pad_packed_sequence(self.gru(packed)[0])  # (step, list, state)
        padding = torch.arange(states.shape[0], device=states.device).unsqueeze(1) >= events
        return states.masked_fill(padding.unsqueeze(2), -1.0).amax(0)  # a GRU's states lie above -1

    def forward(
        self, numbers: Tensor, codes: Tensor, owners: Tensor, history: Tensor, events: Tensor
    ) -> Tensor:
        session = self.read_sessions(history, events).index_select(0, owners)
        fields = torch.cat([self.embedding(codes), session.unsqueeze(1)], 1)
        total = fields.sum(1)
        second_order = (total * total - (fields * fields).sum(1)) * 0.5
        flags = (codes.float() @ self.flag_columns == self.flag_codes).float()
        hotels = torch.cat([numbers, flags, fields.flatten(1), second_order], 1)
        for layer in self.dense:
            hotels = layer(hotels, owners, events.shape[0])
        margins: Tensor = self.output(hotels)
        return margins.reshape(-1)


def _add_whole_rows(graph: Any, sums: Any, _dimension: Any, owners: Any, rows: Any, _factor: Any) -> Any:
    """`index_add` of rows. The exporter's own takes no repeated index, and `scatter_add` is slow."""
    one_index_each = graph.op("Unsqueeze", owners, graph.op("Constant", value_t=torch.tensor([1])))
    return graph.op("ScatterND", sums, one_index_each, rows, reduction_s="add")


def export(network: HotelNetwork, example: Inputs, path: Path) -> None:
    """The TorchScript exporter is deprecated, but it is the one that exports a packed GRU exactly."""
    rows, lists = {0: "rows"}, {0: "lists"}
    axes = {"numbers": rows, "codes": rows, "owners": rows, "history": {**lists, 1: "steps"}, "events": lists}
    longest_first = example._replace(events=-np.sort(-example.events))  # or torch would refuse to pack them
    register_custom_op_symbolic("aten::index_add", _add_whole_rows, OPSET)
    try:
        with warnings.catch_warnings(action="ignore"):
            torch.onnx.export(
                network.eval(),
                tuple(map(torch.from_numpy, longest_first)),
                path,
                input_names=list(Inputs._fields),
                output_names=["margins"],
                dynamic_axes={**axes, "margins": rows},
                opset_version=OPSET,
                dynamo=False,
            )
    finally:
        unregister_custom_op_symbolic("aten::index_add", OPSET)
