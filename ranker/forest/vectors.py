"""The three loops that numba cannot vectorise, as generic LLVM vectors that any CPU can run."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from ranker.arrays import Array

LANES = 32  # hotels scored together
GROUP = 16  # pieces stepped together, so that their dependency chains overlap
SLOTS = 64  # leaves in a piece: few enough for their values to fit in registers
FAN = 16  # cuts compared at once
ADDRESS_UNIT = 8  # bytes; the most that x86 scales an index by for free
CACHE_LINE = 64

I8, I32, I64 = ir.IntType(8), ir.IntType(32), ir.IntType(64)


def aligned(shape: tuple[int, ...], dtype: type) -> Array:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = math.prod(shape) * np.dtype(dtype).itemsize
    memory = np.zeros(size + CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % CACHE_LINE
    return memory[start : start + size].view(dtype).reshape(shape)


class _Emitter:
    """An intrinsic's builder and arguments (arrays as pointers), with shorthand for vectors."""

    def __init__(self, context: Any, builder: Any, signature: Any, values: Any) -> None:
        self.builder = builder
        self.wide = "+avx512bw" in context.codegen().magic_tuple()[2]
        self.arguments = [
            context.make_array(kind)(context, builder, value).data if isinstance(kind, types.Array) else value
            for kind, value in zip(signature.args, values, strict=True)
        ]

    def at(self, pointer: Any, index: Any, stride: int = 1, offset: int = 0) -> Any:
        return self.builder.gep(
            pointer, [self.builder.add(self.builder.mul(index, I64(stride)), I64(offset))]
        )

    def load(self, pointer: Any, element: Any, count: int) -> Any:
        kind = ir.VectorType(element, count)
        return self.builder.load(self.builder.bitcast(pointer, kind.as_pointer()), align=1)

    def store(self, vector: Any, pointer: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(pointer, vector.type.as_pointer()), align=1)

    def pick(self, vectors: list[Any], lanes: Iterable[int]) -> Any:
        """These lanes of one vector, or of two laid end to end."""
        chosen = list(lanes)
        return self.builder.shuffle_vector(vectors[0], vectors[-1], ir.VectorType(I32, len(chosen))(chosen))


@intrinsic
def count_below(_typing: Any, ordinals: Any, _start: Any, _limit: Any) -> Any:
    """How many of the FAN ordinals from `start` are below `limit`."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        emit = _Emitter(context, builder, signature, values)
        ordinals, start, limit = emit.arguments
        limits = emit.pick([builder.bitcast(limit, ir.VectorType(I32, 1))], [0] * FAN)
        below = builder.icmp_signed("<", emit.load(emit.at(ordinals, start), I32, FAN), limits)
        return builder.zext(builder.ctpop(builder.bitcast(below, ir.IntType(FAN))), I64)

    return types.int64(ordinals, types.int64, types.int32), codegen


@intrinsic
def walk(
    _typing: Any, columns: Any, addresses: Any, operands: Any, _start: Any, _stop: Any, slots: Any
) -> Any:
    """Run one group's steps, and leave in `slots[piece, lane]` where each hotel ends."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit = _Emitter(context, builder, signature, values)
        columns, addresses, operands, start, stop, slots = emit.arguments
        # AVX-512 holds two pieces in a register, and has the registers for a whole group.
        per_vector, per_pass = (2, GROUP) if emit.wide else (1, 4)
        vector = ir.VectorType(I8, per_vector * LANES)

        def column(step: Any, piece: int) -> Any:
            address = builder.zext(builder.load(emit.at(addresses, step, GROUP, piece)), I64)
            return emit.load(emit.at(columns, address, ADDRESS_UNIT), I8, LANES)

        def operand(step: Any, row: int, pieces: range) -> Any:
            loaded = emit.load(emit.at(operands, step, 3 * GROUP, row * GROUP), I8, GROUP)
            return emit.pick([loaded], (piece for piece in pieces for _ in range(LANES)))

        for first in range(0, GROUP, per_pass):
            states = {
                range(piece, piece + per_vector): cgutils.alloca_once_value(builder, vector(None))
                for piece in range(first, first + per_pass, per_vector)
            }
            with cgutils.for_range(builder, stop, start) as loop:
                for pieces, state in states.items():
                    byte, inside, jump = (operand(loop.index, row, pieces) for row in range(3))
                    ranks = emit.pick([column(loop.index, piece) for piece in pieces], range(vector.count))
                    slot = builder.load(state)
                    jumps = builder.and_(
                        builder.icmp_signed(">", ranks, byte), builder.icmp_signed("==", slot, inside)
                    )
                    builder.store(builder.select(jumps, jump, slot), state)
            for pieces, state in states.items():
                emit.store(builder.load(state), emit.at(slots, I64(pieces.start), LANES))

    return types.void(columns, addresses, operands, types.int64, types.int64, slots), codegen


@intrinsic
def add_leaves(_typing: Any, leaves: Any, _group: Any, slots: Any, _count: Any, totals: Any) -> Any:
    """Add to the first `count` totals the values in one group's slots, summed in the order of its pieces."""

    def codegen(context: Any, builder: Any, signature: Any, values: Any) -> None:
        emit = _Emitter(context, builder, signature, values)
        leaves, group, slots, count, totals = emit.arguments
        width = 16 if emit.wide else 1
        floats, doubles = ir.VectorType(ir.FloatType(), width), ir.VectorType(ir.DoubleType(), width)
        integers = ir.VectorType(I32, width)

        def permute(table: Any, index: Any) -> Any:
            result = floats(None)  # LLVM knows this pattern as one instruction
            for lane in map(I32, range(width)):
                value = builder.extract_element(table, builder.extract_element(index, lane))
                result = builder.insert_element(result, value, lane)
            return result

        def look_up(table: Any, slot: Any, size: int) -> Any:
            if not emit.wide:
                return emit.load(
                    builder.gep(table, [builder.extract_element(slot, I32(0))]), floats.element, 1
                )
            if size == width:
                return permute(emit.load(table, floats.element, size), builder.and_(slot, integers(size - 1)))
            low, high = (look_up(builder.gep(table, [I64(at)]), slot, size // 2) for at in (0, size // 2))
            is_low = builder.icmp_signed("==", builder.and_(slot, integers(size // 2)), integers(0))
            return builder.select(is_low, low, high)

        with cgutils.for_range_slice(builder, I64(0), count, I64(width)) as (lane, _):
            part = floats(None)
            for piece in range(GROUP):
                slot = builder.zext(emit.load(emit.at(slots, lane, 1, piece * LANES), I8, width), integers)
                table = emit.at(leaves, group, GROUP * SLOTS, piece * SLOTS)
                part = builder.fadd(part, look_up(table, slot, SLOTS))
            total = emit.load(emit.at(totals, lane), doubles.element, width)
            emit.store(builder.fadd(total, builder.fpext(part, doubles)), emit.at(totals, lane))

    return types.void(leaves, types.int64, slots, types.int64, totals), codegen
