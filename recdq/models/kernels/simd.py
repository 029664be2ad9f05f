"""More operations on the register rows that `recdq.measures.intrinsics` defines."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from recdq.measures.intrinsics import LANES, _address, _vector

_ROW = ir.VectorType(ir.FloatType(), LANES)


@intrinsic
def dot_rows(typing_context: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def part(vector: Any, start: int, width: int) -> Any:
            lanes = ir.VectorType(ir.IntType(32), width)(list(range(start, start + width)))
            return builder.shuffle_vector(vector, vector, lanes)

        total, width = builder.fmul(*args, flags=["contract"]), LANES
        while width > 1:
            width //= 2
            halves = part(total, 0, width), part(total, width, width)
            total = builder.fadd(*halves, flags=["contract"])
        return builder.extract_element(total, ir.IntType(32)(0))

    return types.float32(left, right), generate


@intrinsic
def load_at(typing_context: Any, array: Any, offset: Any) -> Any:
    """The LANES values from `array.flat[offset]` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = builder.bitcast(_address(context, builder, array, *args), _ROW.as_pointer())
        return builder.load(address, align=4, typ=_ROW)

    return _vector(array, types.intp), generate


@intrinsic
def store_at(typing_context: Any, array: Any, offset: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, array, *args[:2])
        builder.store(args[2], builder.bitcast(address, _ROW.as_pointer()), align=4)

    return types.void(array, types.intp, _vector), generate
