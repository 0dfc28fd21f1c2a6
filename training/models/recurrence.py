"""The sessions' Bi-GRU as compiled loops, for training on a CPU.

Torch takes a dozen tensor operations for each event of the longest session, and more to go back. With a
state of a few numbers, their overhead is nearly all of the time. The arithmetic here is that of `nn.GRU`.
"""

import math
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ranker.arrays import Floats, Ints, offsets
from ranker.jit import compiled

WIDEST_STATE = 16  # a wider one is left to torch's matrix products
BEFORE, RESET, KEEP, NEW, RECALLED = range(5)  # what the way back needs of each event


def is_small(gru: nn.GRU) -> bool:
    return gru.num_layers == 1 and gru.hidden_size <= WIDEST_STATE


def highest_states(gru: nn.GRU, steps: Tensor, events: Tensor) -> Tensor:
    """Each session's maximum of the states over its events. `steps` is padded to the longest session."""
    sessions, places = (torch.arange(steps.shape[1]) < events.unsqueeze(1)).nonzero(as_tuple=True)
    rows = steps.flatten(0, 1).index_select(0, sessions * steps.shape[1] + places)
    states = _states(gru, rows, offsets(events.numpy()))
    lowest = states.new_full((len(events), states.shape[1]), -1.0)
    return lowest.scatter_reduce(0, sessions.unsqueeze(1).expand_as(states), states, "amax")


def _states(gru: nn.GRU, rows: Tensor, edges: Ints) -> Tensor:
    """Both directions' states at each event. `edges` are the rows at which the sessions start and end."""
    weights, directions = dict(gru.named_parameters()), []
    spans = {"l0": (edges[:-1], edges[1:]), "l0_reverse": (edges[1:] - 1, edges[:-1] - 1)}
    for suffix, (starts, stops) in spans.items():
        inputs = nn.functional.linear(rows, weights[f"weight_ih_{suffix}"], weights[f"bias_ih_{suffix}"])
        recurrent = weights[f"weight_hh_{suffix}"], weights[f"bias_hh_{suffix}"]
        directions.append(_Direction.apply(inputs, *recurrent, starts, stops))  # type: ignore[no-untyped-call]
    return torch.cat(directions, 1)


class _Direction(torch.autograd.Function):
    """Each session is read from its row in `starts` up to, or down to, its row in `stops`."""

    @staticmethod
    def forward(
        context: Any, inputs: Tensor, weight: Tensor, bias: Tensor, starts: Ints, stops: Ints
    ) -> Tensor:
        states, trace = _forward(inputs.numpy(), weight.numpy(), bias.numpy(), starts, stops)
        context.kept = trace, weight.numpy(), starts, stops
        return torch.from_numpy(states)

    @staticmethod
    def backward(context: Any, *slopes: Tensor) -> tuple[Tensor | None, ...]:
        by_inputs, by_recalled = map(
            torch.from_numpy, _backward(slopes[0].contiguous().numpy(), *context.kept)
        )
        before = torch.from_numpy(context.kept[0][:, BEFORE])
        return by_inputs, by_recalled.T @ before, by_recalled.sum(0), None, None


@compiled
def _forward(
    inputs: Floats, weight: Floats, bias: Floats, starts: Ints, stops: Ints
) -> tuple[Floats, Floats]:
    """`inputs` and `recalled` are what the event and the state add to the reset, keep and new gates."""
    size = weight.shape[1]
    states, trace = np.empty((len(inputs), size), np.float32), np.empty((len(inputs), 5, size), np.float32)
    recalled = np.empty(3 * size, np.float32)
    for session in range(len(starts)):
        start, step = starts[session], 1 if starts[session] < stops[session] else -1
        for row in range(start, stops[session], step):
            for unit in range(size):
                trace[row, BEFORE, unit] = 0 if row == start else states[row - step, unit]
            for gate in range(3 * size):
                recalled[gate] = bias[gate]
                for unit in range(size):
                    recalled[gate] += weight[gate, unit] * trace[row, BEFORE, unit]
            for unit in range(size):
                reset = 1 / (1 + math.exp(-inputs[row, unit] - recalled[unit]))
                keep = 1 / (1 + math.exp(-inputs[row, size + unit] - recalled[size + unit]))
                new = math.tanh(inputs[row, 2 * size + unit] + reset * recalled[2 * size + unit])
                states[row, unit] = new + keep * (trace[row, BEFORE, unit] - new)
                trace[row, RESET, unit], trace[row, KEEP, unit], trace[row, NEW, unit] = reset, keep, new
                trace[row, RECALLED, unit] = recalled[2 * size + unit]
    return states, trace


@compiled
def _backward(
    slopes: Floats, trace: Floats, weight: Floats, starts: Ints, stops: Ints
) -> tuple[Floats, Floats]:
    """From the loss's slopes by the states, those by `inputs` and by `recalled`."""
    size = weight.shape[1]
    by_inputs = np.empty((len(slopes), 3 * size), np.float32)
    by_recalled, carried = np.empty_like(by_inputs), np.empty(size, np.float32)
    for session in range(len(starts)):
        step = 1 if starts[session] < stops[session] else -1
        carried.fill(0)
        for row in range(stops[session] - step, starts[session] - step, -step):
            for unit in range(size):
                reset, keep, new = trace[row, RESET, unit], trace[row, KEEP, unit], trace[row, NEW, unit]
                slope = slopes[row, unit] + carried[unit]
                by_new = slope * (1 - keep) * (1 - new * new)
                by_keep = slope * (trace[row, BEFORE, unit] - new) * keep * (1 - keep)
                by_reset = by_new * trace[row, RECALLED, unit] * reset * (1 - reset)
                by_inputs[row, unit] = by_recalled[row, unit] = by_reset
                by_inputs[row, size + unit] = by_recalled[row, size + unit] = by_keep
                by_inputs[row, 2 * size + unit], by_recalled[row, 2 * size + unit] = by_new, by_new * reset
                carried[unit] = slope * keep
            for gate in range(3 * size):
                for unit in range(size):
                    carried[unit] += by_recalled[row, gate] * weight[gate, unit]
    return by_inputs, by_recalled
