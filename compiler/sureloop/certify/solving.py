"""Works out loop indices from equations. A wrong answer only makes a proof fail."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce

from sureloop.certify.program import Loop
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr

Equation = tuple[Expr, Expr]


def placeholders(count: int) -> tuple[ir.Var, ...]:
    return tuple(ir.Var(f"x{number}") for number in range(count))


def renamed(exprs: Iterable[Expr], old: Iterable[ir.Var], new: Iterable[Expr]) -> tuple[Expr, ...]:
    values = dict(zip(old, new, strict=False))
    return tuple(walk.substitute(expr, values) for expr in exprs)


def solve(
    loops: Sequence[Loop],
    given: Mapping[ir.Var, Expr],
    equations: Sequence[Equation],
    others: Iterable[ir.Var] = (),
) -> tuple[Expr, ...]:
    """Each loop's index. `others` are unknown too. A loop that nothing settles is at its start."""
    values = dict(given)
    unknown = {*(loop.index for loop in loops), *others} - values.keys()
    zeros = [build.op("sub", left, right) for left, right in equations]
    for loop in loops:
        while loop.index in unknown:
            zeros = [walk.substitute(zero, values) for zero in zeros]
            found = [step for zero in zeros if (step := _isolated(zero, unknown))]
            start = 1, loop.index, walk.substitute(loop.start, values)
            _, var, values[var] = min(found, key=lambda step: step[0], default=start)
            unknown.remove(var)
    return tuple(values[loop.index] for loop in loops)


def _isolated(zero: Expr, unknown: set[ir.Var]) -> tuple[int, ir.Var, Expr] | None:
    """The one unknown of an equation and its value, after the divisor that it took."""
    mentioned = unknown.intersection(walk.variables(zero))
    terms = build.linear_terms(zero)
    if len(mentioned) != 1 or not (factor := terms.pop(var := mentioned.pop(), 0)):
        return None
    if var in walk.variables(*terms):
        return None
    rest = build.scale(build.from_terms(terms), -1 if factor > 0 else 1)
    return abs(factor), var, rest if abs(factor) == 1 else build.op("floordiv", rest, abs(factor))


def defined(origin: ir.Origin, bound: Iterable[ir.Var]) -> tuple[tuple[Expr, ...], set[ir.Var]]:
    """An origin's indices in terms of the loops around it, and the variables that it adds."""
    loops = set(bound)
    names = {left: right for left, right in origin.equations if isinstance(left, ir.Var)}
    names = {var: value for var, value in names.items() if var not in loops}

    def expanded(index: Expr) -> Expr:
        return reduce(lambda expr, name: walk.substitute(expr, dict([name])), names.items(), index)

    return tuple(map(expanded, origin.indices)), set(names)
