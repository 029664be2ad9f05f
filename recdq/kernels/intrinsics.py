"""The processor features that the kernels need and Numba has no word for."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_jitable, register_model

LANES = 64
_VECTOR = ir.VectorType(ir.FloatType(), LANES)


class _Vector(types.Type):
    """One row of a C-ordered float32 array with LANES columns, held in registers."""


row_type = _Vector("float32_row")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def element_address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(array_type)(context, builder, array).data, [offset])


@intrinsic
def prefetch(typing_context: Any, array: Any, offset: Any) -> Any:
    """Start loading `array.flat[offset]` into the cache. Any offset is safe."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = builder.bitcast(
            element_address(context, builder, array, *args), cgutils.voidptr_t
        )
        int32 = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        call = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(call, [address, int32(0), int32(3), int32(1)])

    return types.void(array, types.intp), generate


@register_jitable
def prefetch_row(array: Any, row: int) -> None:
    for lane in range(0, LANES, 16):
        prefetch(array, row * LANES + lane)


def _row_address(context: Any, builder: Any, array_type: Any, array: Any, row: Any) -> Any:
    address = element_address(
        context, builder, array_type, array, builder.mul(row, row.type(LANES))
    )
    return builder.bitcast(address, _VECTOR.as_pointer())


@intrinsic
def zero_row(typing_context: Any) -> Any:
    return row_type(), lambda *_: _VECTOR([0.0] * LANES)


@intrinsic
def load_row(typing_context: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_row_address(context, builder, array, *args), align=4, typ=_VECTOR)

    return row_type(array, types.intp), generate


@intrinsic
def store_row(typing_context: Any, array: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _row_address(context, builder, array, *args[:2]), align=4)

    return types.void(array, types.intp, row_type), generate


@intrinsic
def add_scaled(typing_context: Any, total: Any, scale: Any, row: Any) -> Any:
    """total + scale * row"""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first_lane = builder.insert_element(_VECTOR(ir.Undefined), args[1], ir.IntType(32)(0))
        lane_zero = ir.VectorType(ir.IntType(32), LANES)([0] * LANES)
        scales = builder.shuffle_vector(first_lane, first_lane, lane_zero)
        product = builder.fmul(scales, args[2], flags=["contract"])
        return builder.fadd(args[0], product, flags=["contract"])

    return row_type(row_type, types.float32, row_type), generate
