"""A numba type for a few doubles that one instruction handles together.

The compiler vectorises only long loops, and sets each one up at a cost. A mixture's loops over components are short.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typeconv import Conversion
from numba.extending import intrinsic, lower_builtin, lower_cast, models, register_model, type_callable
from numba.np.arrayobj import populate_array

FLAGS = ("contract", "nsz")


class Lanes(types.Type):
    """Takes + - * / with its like or with a float, which stands for the same value in every lane."""

    def __init__(self, width: int) -> None:
        self.width, self.vector = width, ir.VectorType(ir.DoubleType(), width)
        super().__init__(f"Lanes{width}")

    def can_convert_from(self, typing_context: Any, other: Any) -> Any:
        return Conversion.safe if other == types.float64 else None


register_model(Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, kind.vector))


def _shuffle(builder: Any, vector: Any, places: Any) -> Any:
    return builder.shuffle_vector(vector, vector, ir.VectorType(ir.IntType(32), len(places))([*places]))


@lower_cast(types.Float, Lanes)
def _broadcast(context: Any, builder: Any, source: Any, kind: Lanes, value: Any) -> Any:
    return _shuffle(builder, builder.insert_element(kind.vector(None), value, ir.IntType(32)(0)), [0] * kind.width)


def _arithmetic(operation: Any, instruction: str) -> None:
    def typer(a: Any, b: Any) -> Any:
        kind = a if isinstance(a, Lanes) else b
        return kind(kind, kind) if isinstance(kind, Lanes) else None

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*arguments, flags=FLAGS)

    type_callable(operation)(lambda context: typer)
    lower_builtin(operation, Lanes, Lanes)(generate)


for _name, _instruction in {"add": "fadd", "sub": "fsub", "mul": "fmul", "truediv": "fdiv"}.items():
    _arithmetic(getattr(operator, _name), _instruction)
    _arithmetic(getattr(operator, f"i{_name}"), _instruction)


@intrinsic(prefer_literal=True)
def in_lanes(typing_context: Any, array: Any, width: Any) -> Any:
    """A contiguous array of doubles seen as (all its leading axes, its last axis in `Lanes` of a constant width)."""
    if not isinstance(width, types.IntegerLiteral):
        return None
    view = types.Array(Lanes(width.literal_value), 2, "C", aligned=False)

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        source, result = (
            context.make_array(array)(context, builder, arguments[0]),
            context.make_array(view)(context, builder),
        )
        whole, last = source.nitems.type, cgutils.unpack_tuple(builder, source.shape)[-1]
        size = whole(8 * width.literal_value)
        populate_array(
            result,
            data=builder.bitcast(source.data, result.data.type),
            shape=[builder.udiv(source.nitems, last), builder.udiv(last, whole(width.literal_value))],
            strides=[builder.mul(last, whole(8)), size],
            itemsize=size,
            meminfo=source.meminfo,
        )
        if context.enable_nrt:
            context.nrt.incref(builder, view, result._getvalue())
        return result._getvalue()

    return view(array, width), generate


@intrinsic
def lane_sum(typing_context: Any, lanes: Any) -> Any:
    """The sum over the lanes, by halves."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        while half := vector.type.count // 2:
            low, high = (_shuffle(builder, vector, range(at, at + half)) for at in (0, half))
            vector = builder.fadd(low, high)
        return builder.extract_element(vector, ir.IntType(32)(0))

    return types.float64(lanes), generate


@intrinsic
def ratio(typing_context: Any, above: Any, below: Any) -> Any:
    """Zero wherever `above` is, even over zero."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        zero = above.vector(None)
        return builder.select(builder.fcmp_ordered("==", arguments[0], zero), zero, builder.fdiv(*arguments))

    return above(above, below), generate


@intrinsic
def below(typing_context: Any, lanes: Any, limit: Any) -> Any:
    """One in each lane that is below the limit, and zero in the others."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.uitofp(builder.fcmp_ordered("<", *arguments), lanes.vector)

    return lanes(lanes, lanes), generate
