"""The three loops that numba cannot vectorise, as generic LLVM vectors that any CPU can run.

They check no bounds: `cuts` and `lower` make every index, in range for any input row.
"""

import functools
import math
from collections.abc import Callable, Iterable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ranker.arrays import Array
from ranker.jit import inner

LANES = 32  # hotels scored together
MANY_LANES = 128  # the same in a long list, where more hotels share the cost of reading each split
GROUP = 16  # pieces stepped together, so that their dependency chains overlap
SLOTS = 64  # leaves in a piece: few enough for their values to fit in registers
FAN = 16  # cuts compared at once
ADDRESS_UNIT = 8  # bytes; the most that x86 scales an index by for free
COLUMN_UNITS = LANES // ADDRESS_UNIT  # from one column's address to the next
CACHE_LINE = 64

I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


def aligned(shape: tuple[int, ...], dtype: type) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


@inner
def aligned_bytes(size: int) -> Array:
    """The same for compiled code."""
    memory = np.zeros(size + CACHE_LINE, np.int8)
    start = -np.int64(memory.ctypes.data) % CACHE_LINE
    return memory[start : start + size]


class _Emitter:
    """Shorthand for vector IR. `wide` says that the CPU has registers of 64 bytes."""

    def __init__(self, builder: Any, wide: bool) -> None:
        self.builder, self.wide = builder, wide
        self.width = 16 if wide else 1  # hotels per table look-up: narrower permutes lose to plain loads
        self.integers = ir.VectorType(I32, self.width)

    def at(self, pointer: Any, index: Any, stride: int = 1, offset: int = 0) -> Any:
        builder = self.builder
        return builder.gep(pointer, [builder.add(builder.mul(index, I64(stride)), I64(offset))])

    def load(self, pointer: Any, element: Any, count: int) -> Any:
        kind = ir.VectorType(element, count)
        return self.builder.load(self.builder.bitcast(pointer, kind.as_pointer()), align=1)

    def store(self, vector: Any, pointer: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(pointer, vector.type.as_pointer()), align=1)

    def pick(self, vectors: list[Any], lanes: Iterable[int]) -> Any:
        """These lanes of one vector, or of two laid end to end."""
        chosen = [int(lane) for lane in lanes]
        return self.builder.shuffle_vector(vectors[0], vectors[-1], ir.VectorType(I32, len(chosen))(chosen))

    def look_up(self, table: Any, size: int, index: Any) -> Any:
        """`table[index]` in each lane, for a table of floats whose size is a power of two."""
        builder, width, element = self.builder, self.width, ir.FloatType()
        if width == 1:
            return self.load(builder.gep(table, [builder.extract_element(index, I32(0))]), element, 1)
        if size > width:
            half = size // 2
            halves = (self.look_up(builder.gep(table, [I64(at)]), half, index) for at in (0, half))
            is_low = builder.icmp_signed("==", builder.and_(index, self.integers(half)), self.integers(0))
            return builder.select(is_low, *halves)
        entries, index = self.load(table, element, width), builder.and_(index, self.integers(width - 1))
        found = entries.type(None)
        for lane in map(I32, range(width)):  # LLVM makes this one permute
            entry = builder.extract_element(entries, builder.extract_element(index, lane))
            found = builder.insert_element(found, entry, lane)
        return found


def _emitted(body: Callable[..., Any]) -> Callable[..., int]:
    """Let compiled code call `body`, which gets an emitter, then arrays as pointers and integers as int64."""

    def codegen(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
        arguments = (
            context.make_array(kind)(context, builder, value).data
            if isinstance(kind, types.Array)
            else context.cast(builder, value, kind, types.int64)
            for kind, value in zip(signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True)
        )
        _, _, cpu_features = context.codegen().magic_tuple()
        return body(_Emitter(builder, "+avx512bw" in cpu_features), *arguments) or I64(0)

    def typer(_context: Any, *arguments: Any) -> Any:
        return types.int64(types.StarArgTuple.from_types(arguments)), codegen

    return cast(Callable[..., int], intrinsic(typer))


@_emitted
def count_below(emit: _Emitter, ordinals: Any, start: Any, limit: Any) -> Any:
    """How many of the FAN ordinals from `start` are below `limit`."""
    builder = emit.builder
    limits = emit.pick([builder.bitcast(builder.trunc(limit, I32), ir.VectorType(I32, 1))], [0] * FAN)
    below = builder.icmp_signed("<", emit.load(emit.at(ordinals, start), I32, FAN), limits)
    return builder.zext(builder.ctpop(builder.bitcast(below, ir.IntType(FAN))), I64)


def _walk(
    lanes: int, emit: _Emitter, columns: Any, addresses: Any, operands: Any, start: Any, stop: Any, slots: Any
) -> None:
    """Run one group's steps, and leave in `slots[piece, lane]` where each hotel ends."""
    builder = emit.builder
    # With few lanes a wide CPU interleaves pieces, whose operands then make a word that one load spreads.
    woven = MANY_LANES // lanes if emit.wide else 1
    per_pass = min(GROUP, (1024 if emit.wide else 256) // lanes)  # as many as fit in the registers
    vector = ir.VectorType(I8, woven * lanes)

    def ranks(step: Any, piece: int, count: int) -> Any:
        """The columns of `count` pieces, end to end."""
        if count > 1:
            halves = [ranks(step, piece + at, count // 2) for at in (0, count // 2)]
            return emit.pick(halves, range(count * lanes))
        address = builder.zext(builder.load(emit.at(addresses, step, GROUP, piece)), I64)
        return emit.load(emit.at(columns, address, lanes // COLUMN_UNITS), I8, lanes)

    def operand(step: Any, row: int, piece: int) -> Any:
        word = emit.load(emit.at(operands, step, 3 * GROUP, row * GROUP + piece), ir.IntType(8 * woven), 1)
        return builder.bitcast(emit.pick([word], [0] * lanes), vector)

    weave = np.arange(vector.count).reshape(woven, lanes).T.ravel()
    for first in range(0, GROUP, per_pass):
        pieces = range(first, first + per_pass, woven)
        states = {piece: cgutils.alloca_once_value(builder, vector(None)) for piece in pieces}
        with cgutils.for_range(builder, stop, start) as loop:
            for piece, state in states.items():
                byte, inside, jump = (operand(loop.index, row, piece) for row in range(3))
                over = builder.icmp_signed(">", emit.pick([ranks(loop.index, piece, woven)], weave), byte)
                slot = builder.load(state)
                jumps = builder.and_(over, builder.icmp_signed("==", slot, inside))
                builder.store(builder.select(jumps, jump, slot), state)
        for piece, state in states.items():
            emit.store(emit.pick([builder.load(state)], np.argsort(weave)), emit.at(slots, I64(piece), lanes))


walk = _emitted(functools.partial(_walk, LANES))
walk_many = _emitted(functools.partial(_walk, MANY_LANES))


@_emitted
def add_leaves(
    emit: _Emitter, values: Any, group: Any, slots: Any, lanes: Any, count: Any, totals: Any
) -> None:
    """Add to `count` totals the values in one group's slots, summed in the same order on every CPU."""
    builder, width = emit.builder, emit.width

    def value(lane: Any, piece: int) -> Any:
        of_piece = emit.at(slots, lanes, piece)
        slot = builder.zext(emit.load(emit.at(of_piece, lane), I8, width), emit.integers)
        return emit.look_up(emit.at(values, group, GROUP * SLOTS, piece * SLOTS), SLOTS, slot)

    with cgutils.for_range_slice(builder, I64(0), count, I64(width)) as (lane, _):
        part = functools.reduce(builder.fadd, (value(lane, piece) for piece in range(GROUP)))
        total = emit.load(emit.at(totals, lane), ir.DoubleType(), width)
        emit.store(builder.fadd(total, builder.fpext(part, total.type)), emit.at(totals, lane))
