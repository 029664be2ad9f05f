"""More operations on the register rows that `recdq.kernels.intrinsics` defines."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from recdq.kernels.intrinsics import LANES, element_address, row_type

_INT32 = ir.IntType(32)
_INTEGERS = ir.VectorType(_INT32, LANES)
_ROW = ir.VectorType(ir.FloatType(), LANES)


@intrinsic
def multiply_rows(typing_context: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.fmul(*args, flags=["contract"])

    return row_type(left, right), generate


@intrinsic
def dot_rows(typing_context: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def part(vector: Any, start: int, width: int) -> Any:
            lanes = ir.VectorType(_INT32, width)(list(range(start, start + width)))
            return builder.shuffle_vector(vector, vector, lanes)

        total, width = builder.fmul(*args, flags=["contract"]), LANES
        while width > 1:
            width //= 2
            halves = part(total, 0, width), part(total, width, width)
            total = builder.fadd(*halves, flags=["contract"])
        return builder.extract_element(total, _INT32(0))

    return types.float32(left, right), generate


def _panel_of(context: Any, builder: Any, array_type: Any, args: Any) -> tuple[Any, Any, Any]:
    """A panel's address, whether all of it is inside its row, and a mask of the lanes that are."""
    array, row, panel = args[:3]
    width = builder.extract_value(context.make_array(array_type)(context, builder, array).shape, 1)
    first = builder.mul(panel, panel.type(LANES))
    offset = builder.add(builder.mul(row, width), first)
    address = element_address(context, builder, array_type, array, offset)
    inside = builder.trunc(builder.sub(width, first), _INT32)
    whole = builder.icmp_signed(">=", inside, _INT32(LANES))
    mask = builder.icmp_signed("<", _INTEGERS(list(range(LANES))), _repeat(builder, inside))
    return builder.bitcast(address, _ROW.as_pointer()), whole, mask


def _repeat(builder: Any, integer: Any) -> Any:
    first_lane = builder.insert_element(_INTEGERS(ir.Undefined), integer, _INT32(0))
    return builder.shuffle_vector(first_lane, first_lane, _INTEGERS([0] * LANES))


def _masked(builder: Any, action: str, result: Any, args: list[Any]) -> Any:
    kind = ir.FunctionType(result, [arg.type for arg in args])
    name = f"llvm.masked.{action}.v{LANES}f32.p0"
    return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)


@intrinsic
def load_panel(typing_context: Any, array: Any, row: Any, panel: Any) -> Any:
    """array[row, panel * LANES :][:LANES] of a C-ordered array, with zeros past the row's end."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address, _, mask = _panel_of(context, builder, array, args)
        return _masked(builder, "load", _ROW, [address, _INT32(4), mask, _ROW([0.0] * LANES)])

    return row_type(array, types.intp, types.intp), generate


@intrinsic
def store_panel(typing_context: Any, array: Any, row: Any, panel: Any, value: Any) -> Any:
    """Lanes past the row's end are dropped."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address, whole, mask = _panel_of(context, builder, array, args)
        with builder.if_else(whole, likely=True) as (plainly, with_mask):
            with plainly:  # masked stores are slow on some processors
                builder.store(args[3], address, align=4)
            with with_mask:
                _masked(builder, "store", ir.VoidType(), [args[3], address, _INT32(4), mask])

    return types.void(array, types.intp, types.intp, row_type), generate


@intrinsic
def lanes_at_least(typing_context: Any, array: Any, offset: Any, floor: Any) -> Any:
    """A bit for each of the LANES int32 values from `array.flat[offset]` on that is ≥ `floor`."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        address = element_address(context, builder, array, *args[:2])
        values = builder.load(
            builder.bitcast(address, _INTEGERS.as_pointer()), align=4, typ=_INTEGERS
        )
        reached = builder.icmp_signed(">=", values, _repeat(builder, args[2]))
        return builder.bitcast(reached, ir.IntType(LANES))

    return types.int64(array, types.intp, types.int32), generate


@intrinsic
def lowest_bit(typing_context: Any, bits: Any) -> Any:
    """The position of the lowest bit that is set."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.int64), generate
