"""A vector of LANES floats as a value in compiled code, with `+`, `-`, `*` and `/`.

LLVM keeps it in registers, and splits it to suit the CPU. Loops over arrays would go through memory instead.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

from ranker.forest.vectors import LANES

_VECTOR = ir.VectorType(ir.FloatType(), LANES)
_INDEX = ir.IntType(32)


class _Lanes(types.Type):  # type: ignore[misc]
    pass


@register_model(_Lanes)
class _Model(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


_LANES = _Lanes("Lanes")


def _vectors(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    """A number stands for that number in every lane."""

    def repeated(number: Any, kind: Any) -> Any:
        first = builder.insert_element(
            _VECTOR(None), context.cast(builder, number, kind, types.float32), _INDEX(0)
        )
        return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, LANES)(None))

    return [
        one if kind == _LANES else repeated(one, kind)
        for one, kind in zip(arguments, signature.args, strict=True)
    ]


def _of_two(emit: Callable[[Any, Any, Any], Any]) -> Any:
    @intrinsic  # type: ignore[untyped-decorator]
    def operation(_typing: Any, left: Any, right: Any) -> Any:
        return _LANES(left, right), lambda *call: emit(call[1], *_vectors(*call))

    return operation


def _define(python_operator: Any, instruction: str) -> None:
    operation = _of_two(lambda builder, *sides: getattr(builder, instruction)(*sides, flags=["contract"]))
    overload(python_operator)(
        lambda left, right: (lambda left, right: operation(left, right)) if _LANES in (left, right) else None
    )


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")

# 1 in each lane where the first is at most the second, and 0 elsewhere, as where either is NaN.
at_most = _of_two(lambda builder, *sides: builder.uitofp(builder.fcmp_ordered("<=", *sides), _VECTOR))


@intrinsic  # type: ignore[untyped-decorator]
def every_lane(_typing: Any, number: Any) -> Any:
    return _LANES(number), lambda *call: _vectors(*call)[0]


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [arguments[1]])


@intrinsic  # type: ignore[untyped-decorator]
def load(_typing: Any, rows: Any, _row: Any) -> Any:
    """One row of a contiguous float32 array that is LANES wide."""
    return _LANES(rows, types.int64), lambda *call: call[1].load(_address(*call), align=4)


@intrinsic  # type: ignore[untyped-decorator]
def store(_typing: Any, rows: Any, _row: Any, _lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)
        return context.get_dummy_value()

    return types.void(rows, types.int64, _LANES), emit
