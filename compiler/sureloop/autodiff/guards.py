"""Keeps the guards of work that no gradient needs, so that an adjoint raises if its kernel does.

The adjoint starts with the slice of the kernel that evaluates them. The checker proves most, and
what is left of the slice is then dropped, so only a guard that stays costs any time.

    total += x[i] + w[at[i]]      ->      for i: probe = within(at[i], 0, n - 1)
                                          for i: d_x[i] += seed
"""

from collections.abc import Callable, Iterator

from sureloop.autodiff.dead_code import pruned
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.operations import LAZY

_LABEL = "the kernel's guards"


def lost_guards(primal: Block, adjoint: Block) -> Block:
    """The primal writes only its own local arrays."""
    kept, over = set(_guards(*walk.all_expressions(adjoint))), ir.Label(_LABEL)

    def leave(check: Stmt) -> Block:
        """The adjoint itself has every check, and reports it."""
        if isinstance(check, ir.Check):
            return (ir.If(build.negate(check.condition), (ir.Exit(over),)),)
        return (check,)

    whole = ir.Labelled(over, walk.rewrite_statements(walk.clone(primal), leave))
    return _sliced(whole, lambda guard: guard not in kept)


def without_proved_guards(block: Block) -> Block:
    """For the checker, once it has removed the guards that it proved."""

    def shrink(statement: Stmt) -> Block:
        if isinstance(statement, ir.Labelled) and statement.label.name == _LABEL:
            return _sliced(statement, lambda _: True)
        return (statement,)

    return tuple(new for statement in block for new in shrink(statement))


def _guards(*parts: Expr) -> Iterator[ir.Guard]:
    return (op.guard for op in parts if isinstance(op, ir.Op) and op.guard and op.guard.raises)


def _sliced(whole: ir.Labelled, is_wanted: Callable[[ir.Guard], bool]) -> Block:
    probes: set[ir.Array] = set()

    def guarded(expr: Expr) -> Iterator[Expr]:
        """A lazy operation is taken whole, since it decides whether its guards apply."""
        is_lazy = isinstance(expr, ir.Op) and expr.name in LAZY
        if any(map(is_wanted, _guards(*(walk.subexpressions(expr) if is_lazy else [expr])))):
            yield expr
        elif not is_lazy:
            yield from (part for operand in walk.operands(expr) for part in guarded(operand))

    def probe(statement: Stmt) -> Block:
        found = dict.fromkeys(part for e in walk.expressions(statement) for part in guarded(e))
        stores = [
            ir.Store(ir.Load(ir.Array("probe", e.type, is_artificial=True)), e) for e in found
        ]
        probes.update(store.target.array for store in stores)
        return *stores, statement

    def declare(store: Stmt) -> Block:
        is_probe = isinstance(store, ir.Store) and store.target.array in probes
        return (ir.Local(tuple(walk.written_arrays((store,))), (store,)) if is_probe else store,)

    probed = walk.rewrite_statements((whole,), probe)
    return walk.rewrite_statements(pruned(probed, set(probes)), declare)
