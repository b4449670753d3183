"""Which arrays carry a derivative: those between the chosen inputs and the results."""

from collections.abc import Iterable

from sureloop.autodiff.routines import linear_edges
from sureloop.autodiff.rules import carriers
from sureloop.errors import Position, Refusal, refusal
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block

Carrier = ir.Array | ir.Var


def not_differentiable(message: str, at: Position, fix: str) -> Refusal:
    return refusal("not-differentiable", message, at, fix)


def active(
    block: Block, inputs: Iterable[Carrier], results: Iterable[Carrier], at: Position
) -> set[Carrier]:
    stores = [s for s in walk.statements(block) if isinstance(s, ir.Store)]
    edges = [(source, store.target.array) for store in stores for source in carriers(store.value)]
    edges += linear_edges(block)
    varied = _reached(inputs, edges)
    for statement in walk.statements(block):
        # Code that the frontend wrote has no position, but follows the value that it works on.
        parts = [*walk.targets(statement), *walk.subexpressions(*walk.expressions(statement))]
        at = next(filter(None, (getattr(part, "position", None) for part in parts)), at)
        _refuse_lost_derivatives(statement, varied, at)
    return varied & _reached(results, [(target, source) for source, target in edges])


def _reached(first: Iterable[Carrier], edges: Iterable[tuple[Carrier, Carrier]]) -> set[Carrier]:
    onward: dict[Carrier, list[Carrier]] = {}
    for source, target in edges:
        onward.setdefault(source, []).append(target)
    pending, found = list(first), set[Carrier]()
    while pending:
        if (carrier := pending.pop()) not in found:
            found.add(carrier)
            pending += onward.get(carrier, [])
    return found


def _refuse_lost_derivatives(statement: ir.Stmt, varied: set[Carrier], at: Position) -> None:
    """These operations hide a float in an integer, whose derivative would silently be zero."""
    for expr in walk.subexpressions(*walk.expressions(statement)):
        if not isinstance(expr, ir.Op) or varied.isdisjoint(carriers(expr.args[0])):
            continue
        if expr.name.startswith("encode_") or expr.name in ("round_to_odd", "float_bits"):
            if expr.name == "float_bits":
                fix = "use sum in place of math.fsum, and a branch in place of an atomic swap"
                raise not_differentiable(f"{at.text} is taken apart into bits", at, fix)
            message = f"{at.text} is rounded to a float of under 32 bits"
            raise not_differentiable(message, at, "compute in f32 or f64")
