"""Views whose cells lie at regular steps."""

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr


def has_strides(view: ir.View) -> bool:
    """Whether each step along an axis moves as far in memory as the first."""
    steps = (steps_of(view, index) for index in view.cell.indices)
    return not view.cell.array.domain and None not in steps


def unit_axis(view: ir.View, own: int | None) -> int | None:
    """An axis of the view whose stride is 1, if `own` is such an axis of its array."""
    if own is None or view.cell.array.interleaved:
        return None
    wanted = [build.integer(int(k == own)) for k in range(len(view.cell.indices))]
    columns = zip(*(steps_of(view, index) or () for index in view.cell.indices), strict=True)
    return next((axis for axis, steps in enumerate(columns) if [*steps] == wanted), None)


def start_of(view: ir.View, index: Expr) -> Expr:
    """The value of one of the view's indices at its first cell."""

    def fold(part: Expr) -> Expr:
        is_product = isinstance(part, ir.Op) and part.name == "mul" and not part.guard
        return build.product(*walk.operands(part)) if is_product else part

    first = walk.substitute(index, dict.fromkeys(view.axes, build.ZERO))
    return build.tidy(walk.rewrite(first, fold))


def steps_of(view: ir.View, index: Expr) -> list[Expr] | None:
    """How far each axis moves one of the view's indices, if that is the same everywhere."""

    def step(expr: Expr, axis: ir.Var) -> Expr | None:
        if axis not in walk.variables(expr):
            return build.ZERO
        match expr:
            case ir.Var():
                return build.ONE
            case ir.Op("neg", (operand,)) if own := step(operand, axis):
                return build.scale(own, -1)
            case ir.Op("add" | "sub" as name, args):
                left, right = (step(arg, axis) for arg in args)
                return left and right and build.tidy(build.op(name, left, right))
            case ir.Op("mul", args):
                for factor, rest in (args, args[::-1]):
                    if {*view.axes}.isdisjoint(walk.variables(factor)) and (
                        own := step(rest, axis)
                    ):
                        return build.product(factor, own)
        return None

    steps = [found for axis in view.axes if (found := step(index, axis))]
    return steps if len(steps) == len(view.axes) else None
