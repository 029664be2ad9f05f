"""Vector instructions on sets of small numbers, kept as rows of 32-bit words."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from recdq.kernels.intrinsics import element_address

WORD = 32
_COUNTS = ir.VectorType(ir.IntType(32), WORD)
_QUARTER = ir.VectorType(ir.DoubleType(), WORD // 4)
_ANY_ORDER = ["reassoc", "contract"]


def _load(builder: Any, start: Any, index: Any, kind: Any) -> tuple[Any, Any]:
    address = builder.gep(builder.bitcast(start, kind.as_pointer()), [index], source_etype=kind)
    return builder.load(address, align=1, typ=kind), address


def _members(builder: Any, start: Any, index: Any, lanes: int) -> Any:
    bits, _ = _load(builder, start, index, ir.IntType(lanes))
    return builder.bitcast(bits, ir.VectorType(ir.IntType(1), lanes))


@intrinsic
def count_members(typing_context: Any, counts: Any, sets: Any, first: Any, words: Any) -> Any:
    """counts[j] += 1 for each j in the set that is `words` words from `sets.flat[first]` on."""

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> None:
        start = element_address(context, builder, counts, args[0], args[2].type(0))
        bits = element_address(context, builder, sets, *args[1:3])
        with cgutils.for_range(builder, args[3]) as loop:
            old, address = _load(builder, start, loop.index, _COUNTS)
            ones = builder.zext(_members(builder, bits, loop.index, WORD), _COUNTS)
            builder.store(builder.add(old, ones), address, align=1)

    return types.void(counts, sets, types.intp, types.intp), generate


@intrinsic
def sum_members(typing_context: Any, values: Any, sets: Any, first: Any, words: Any) -> Any:
    """The sum of values[j] over the same set, and the sum of their squares."""
    result = types.UniTuple(types.float64, 2)

    def generate(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        start = element_address(context, builder, values, args[0], args[2].type(0))
        bits = element_address(context, builder, sets, *args[1:3])
        zero = _QUARTER([0.0] * _QUARTER.count)
        sums, squares = ([cgutils.alloca_once_value(builder, zero) for _ in range(4)] for _ in "ab")
        with cgutils.for_range(builder, args[3]) as loop:
            for quarter in range(4):
                integer = loop.index.type
                index = builder.add(builder.mul(loop.index, integer(4)), integer(quarter))
                members = _members(builder, bits, index, _QUARTER.count)
                value = builder.select(members, _load(builder, start, index, _QUARTER)[0], zero)
                square = builder.fmul(value, value, flags=_ANY_ORDER)
                for total, term in ((sums[quarter], value), (squares[quarter], square)):
                    builder.store(builder.fadd(builder.load(total), term, flags=_ANY_ORDER), total)
        return context.make_tuple(builder, result, [_total(builder, t) for t in (sums, squares)])

    return result(values, sets, types.intp, types.intp), generate


def _total(builder: Any, quarters: list[Any]) -> Any:
    a, b, c, d = map(builder.load, quarters)
    vector = builder.fadd(builder.fadd(a, b), builder.fadd(c, d))
    kind = ir.FunctionType(ir.DoubleType(), [ir.DoubleType(), _QUARTER])
    name = f"llvm.vector.reduce.fadd.v{_QUARTER.count}f64"
    reduce = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(reduce, [ir.DoubleType()(-0.0), vector], fastmath=_ANY_ORDER)
