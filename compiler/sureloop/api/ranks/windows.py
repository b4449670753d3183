"""A phase as a function of its own, whose arrays are windows on the grid."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from sureloop.api.ranks.phases import Cut, Phase
from sureloop.api.ranks.restriction import may_fail
from sureloop.api.ranks.translation import narrowed, on_window
from sureloop.capture.signature import Parameter, Signature
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.wellformed import check_wellformed
from sureloop.language.annotations import Intent
from sureloop.language.sizes import Size


@dataclass(frozen=True)
class Windowed:
    """The function takes the values of `scalars`, then a window on each of `arrays`.

    By keyword it takes `sizes`: the kernel's, the share's ends, the window's ends, and `steps`.
    """

    function: ir.Function
    scalars: tuple[ir.Var, ...]
    arrays: tuple[ir.Array, ...]
    read: tuple[ir.Array, ...]
    written: tuple[ir.Array, ...]
    sizes: tuple[ir.Var, ...]
    windows: tuple[tuple[ir.Var, ir.Var], ...]
    first_step: ir.Var
    steps: ir.Var
    may_fail: bool
    slack: int  # the cells that a window has on each side, beyond those that are needed


def windowed(phase: Phase, kernel: ir.Function) -> Windowed:
    windows = tuple((ir.Var("first"), ir.Var("last")) for _ in phase.cuts)
    first_step, steps = ir.Var("first_step"), ir.Var("steps")
    private = walk.declared_arrays(phase.body)
    used = dict.fromkeys(cell.array for cell in walk.cells(phase.body))
    arrays = tuple(a for a in used if a not in private and a.contents is None)
    written = tuple(array for array in walk.written_arrays(phase.body) if array in arrays)
    loaded = {e.array for e in walk.all_expressions(phase.body) if isinstance(e, ir.Load)}
    read, lengths = tuple(array for array in arrays if array in loaded), list[ir.Var]()
    found = [on_window(phase.source, cut, arrays) for cut in phase.cuts]
    is_invariant = phase.loop and all(found) and _takes_stale_cells(phase.source)
    narrowings = [each for each in found if each and is_invariant]
    lengths += (each.width for each in narrowings)

    def parameter(array: ir.Array) -> ir.Array:
        """An axis that is not split keeps its length, so that the scheduler still knows it."""
        split = {cut.axes.get(array) for cut in phase.cuts}
        widths = {each.axes.get(array): each.width for each in narrowings}
        shape = list(array.shape)
        for axis, length in enumerate(shape):
            if axis in widths:
                shape[axis] = widths[axis]
            elif axis in split or not (isinstance(length, ir.Const) or length in kernel.sizes):
                lengths.append(own := ir.Var(f"{array.name}_length"))
                shape[axis] = own
        intent = Intent.INOUT if array in written else Intent.IN
        return ir.Array(array.name, array.type, tuple(shape), intent, position=array.position)

    moved = {array: parameter(array) for array in arrays}
    if narrowings:
        body = narrowed(phase.source, narrowings, moved)
    else:
        body = _shifted(phase.body, phase.cuts, windows, moved)
    if phase.loop:
        body = _repeated(body, phase, first_step, steps)
    shares = [end for cut in phase.cuts for end in (cut.low, cut.high)]
    known = {*kernel.sizes, *shares, *(end for window in windows for end in window), steps}
    shapes = [length for array in moved.values() for length in array.shape]
    free = dict.fromkeys([*walk.free_variables(body), *walk.variables(*shapes)])
    sizes = tuple(var for var in free if var in known)
    scalars = tuple(var for var in free if var not in known and var not in lengths)
    function = _function(kernel, (*sizes, *lengths), scalars, [*moved.values()], body)
    parts = scalars, arrays, read, written, sizes, windows, first_step, steps
    return Windowed(function, *parts, may_fail(body), max([0, *(n.slack for n in narrowings)]))


def _shifted(
    body: Block,
    cuts: Sequence[Cut],
    windows: Sequence[tuple[ir.Var, ir.Var]],
    parameters: dict[ir.Array, ir.Array],
) -> Block:
    def split_axes(array: ir.Array) -> dict[int, tuple[ir.Var, ir.Var]]:
        return {
            cut.axes[array]: window
            for cut, window in zip(cuts, windows, strict=True)
            if array in cut.temporaries or (array in parameters and array in cut.axes)
        }

    moved = dict(parameters)
    for array in walk.declared_arrays(body):
        shape = list(array.shape)
        for axis, (first, last) in split_axes(array).items():
            length = build.subtract(build.op("min", shape[axis], last), first)
            shape[axis] = build.op("max", length, 0)
            moved[array] = replace(array, shape=tuple(shape))

    def shift(expr: Expr) -> Expr:
        if not isinstance(expr, ir.Load) or expr.array not in moved:
            return expr
        indices = list(expr.indices)
        for axis, (first, _) in split_axes(expr.array).items():
            indices[axis] = build.subtract(indices[axis], first)
        return ir.Load(moved[expr.array], tuple(indices), expr.position)

    def declare(statement: Stmt) -> Block:
        if isinstance(statement, ir.Local):
            return (ir.Local(tuple(moved.get(a, a) for a in statement.arrays), statement.body),)
        if isinstance(statement, ir.For):
            reductions = tuple((moved.get(a, a), op) for a, op in statement.reductions)
            return (replace(statement, reductions=reductions),)
        return (statement,)

    return walk.rewrite_statements(walk.rewrite_block(body, shift), declare)


def _repeated(body: Block, phase: Phase, first_step: ir.Var, steps: ir.Var) -> Block:
    """Only the rank's own share is needed at the last step, and more at each step before it."""
    assert phase.loop
    step = ir.Var(phase.loop.index.name)
    left = build.subtract(steps, 1)
    # Limits that stand still waste a little work, but let the scheduler tile the steps.
    if not _takes_stale_cells(body):
        left = build.subtract(left, step)
    values = {phase.loop.index: build.add(first_step, step)}
    for cut in phase.cuts:
        values[cut.low] = build.subtract(cut.low, build.scale(left, cut.growth.before))
        values[cut.high] = build.add(cut.high, build.scale(left, cut.growth.after))
    body = walk.substitute_block(body, values)
    return (ir.For(step, build.ZERO, steps, body, position=phase.loop.position),)


def _takes_stale_cells(body: Block) -> bool:
    """Whether it is safe whatever the cells that it writes may hold: floats that stay floats."""
    operations = [e for e in walk.all_expressions(body) if isinstance(e, ir.Op)]
    return (
        all(array.type.kind in "fc" for array in walk.written_arrays(body))
        and not any(op.guard for op in operations)
        and not any(op.type.kind in "iu" and op.args[0].type.kind in "fc" for op in operations)
        and not any(isinstance(s, ir.Check | ir.Forever | ir.Atomic) for s in walk.statements(body))
    )


def _function(
    kernel: ir.Function,
    sizes: Sequence[ir.Var],
    scalars: Sequence[ir.Var],
    arrays: Sequence[ir.Array],
    body: Block,
) -> ir.Function:
    """Parameters are told apart by name, so each gets its number."""

    def numbered(name: str, number: int) -> str:
        return f"{name.replace('.', '_')}_{number}"

    vars = {v: replace(v, name=numbered(v.name, n)) for n, v in enumerate((*sizes, *scalars))}
    renamed = {
        array: replace(
            array,
            name=numbered(array.name, number),
            shape=tuple(walk.substitute(length, vars) for length in array.shape),
        )
        for number, array in enumerate(arrays, len(vars))
    }
    parameters = [Parameter(vars[scalar].name, scalar.type) for scalar in scalars]
    for array in renamed.values():
        axes = [
            Size(n.name) if isinstance(n, ir.Var) else build.constant_of(n) for n in array.shape
        ]
        parameters.append(Parameter(array.name, array.type.strong, array.intent, tuple(axes)))  # type: ignore[arg-type]
    function = replace(
        kernel,
        signature=Signature(tuple(parameters), None, tuple(vars[size].name for size in sizes)),
        sizes=tuple(vars[size] for size in sizes),
        scalars=tuple(vars[scalar] for scalar in scalars),
        arrays=tuple(renamed.values()),
        body=walk.replace_arrays(walk.substitute_block(body, vars), renamed),
    )
    check_wellformed(function)
    return function
