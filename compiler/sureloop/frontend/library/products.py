"""Products of matrices, and the contraction node that they and `einsum` come to.

Under fast numerics, a chain of products is multiplied in its cheapest order:

    a @ b @ v  ->  a @ (b @ v)
"""

import ast
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from functools import cache, partial, reduce

from sureloop.frontend.building.array_ir import Contraction, Item, Labels, Node, Shape
from sureloop.frontend.building.draft import Spare
from sureloop.frontend.building.values import Elementwise, Value
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import elementwise
from sureloop.frontend.library import reductions
from sureloop.ir import build
from sureloop.ir.nodes import Expr
from sureloop.language.types import F32, Type, promote

_LIKELY_LENGTH = 1000  # of an axis that is not a constant
_LEAST_GAIN, _LONGEST_CHAIN = 2, 12


def contraction(
    frame: Frame,
    operands: Sequence[tuple[Elementwise, Labels]],
    result: Labels,
    lengths: Mapping[Hashable, Expr],
    type: Type,
    node: ast.AST,
) -> Contraction:
    """Like BLAS, it adds in the operands' own type. They have the lengths of their labels."""
    calculus = reductions.loose(frame, node)
    type = F32 if type.format else type  # ml_dtypes has no products of its own
    working = reductions.working_type(type)

    def multiply(factors: list[Expr]) -> Expr:
        converted = (calculus.convert(factor, working) for factor in factors)
        return reduce(partial(calculus.binary, "mul"), converted)

    def fold(inner: Shape, term: Item) -> Expr:
        total = (
            reductions.fold_loops(frame, calculus, "sum", working, inner, term, node)
            if inner
            else term(())
        )
        return calculus.convert(total, type)

    nodes = tuple((value.node, labels) for value, labels in operands)
    summed = {label: length for label, length in lengths.items() if label not in result}
    shape = tuple(lengths[label] for label in result)
    return Contraction(shape, type, nodes, result, summed, multiply, fold)


def matmul(frame: Frame, left: Value, right: Value, node: ast.AST) -> Value:
    a, b = (
        elementwise.formula(
            frame, v if isinstance(v, tuple) else elementwise.require_array(frame, v, node), node
        )
        for v in (left, right)
    )
    if not a.shape or not b.shape:
        message = f"{frame.at(node).text} multiplies an array with no axes"
        raise frame.refuse("wrong-rank", message, node, "use *")
    columns, depth = b.shape[1:][-1:], a.shape[-1]
    elementwise.require_equal(frame, depth, b.shape[-1 - len(columns)], node, or_one=False)
    if isinstance(node, ast.AugAssign):  # `@=` does not broadcast its result
        if not columns:
            message = f"{frame.at(node).text} has a vector on its right"
            raise frame.refuse("wrong-rank", message, node, "assign with =")
        elementwise.require_equal(frame, depth, columns[0], node, or_one=False)
    chain = _chain(frame, a, b)
    if (splits := _cheaper_order(chain, len(_factors(a.node)))) is not None:
        return reductions.as_value(frame, _in_order(frame, chain, splits, node), node)
    return reductions.as_value(frame, replace(_product(frame, a, b, node), chain=chain), node)


def _product(frame: Frame, a: Elementwise, b: Elementwise, node: ast.AST) -> Contraction:
    batch = elementwise.common_shape(frame, [a.shape[:-2], b.shape[:-2]])
    lengths: dict[Hashable, Expr] = dict(enumerate(batch))
    lengths.update(zip("i", a.shape[-2:-1], strict=False))
    lengths.update(zip("j", b.shape[1:][-1:], strict=False))
    result, lengths["k"] = tuple(lengths), a.shape[-1]

    def operand(value: Elementwise, own: str, other: str) -> tuple[Elementwise, Labels]:
        if other in lengths:
            value = _for_reuse(frame, value, node)
        labels = *range(len(batch)), *(label for label in own if label in lengths)
        return elementwise.stretched(frame, value, batch + value.shape[-2:], node), labels

    operands = operand(a, "ik", "j"), operand(b, "kj", "i")
    return contraction(frame, operands, result, lengths, promote(a.type, b.type), node)


def _for_reuse(frame: Frame, value: Elementwise, node: ast.AST) -> Elementwise:
    """A later factor may give its chain another order, and then this is never computed."""
    if len(_factors(value.node)) == 1:
        return elementwise.formula(frame, elementwise.for_reuse(frame, value, node), node)
    with frame.builder.inner() as draft:
        view = value.keep("temporary")
    frame.builder.draft.append(Spare(draft, (view.cell.array,)))
    frame.builder.scope.append(view.cell.array)
    return elementwise.formula(frame, view, node)


def _factors(node: Node) -> tuple[Node, ...]:
    return node.chain if isinstance(node, Contraction) and node.chain else (node,)


def _chain(frame: Frame, a: Elementwise, b: Elementwise) -> tuple[Node, ...]:
    """Matrices of one type in memory, with perhaps a vector at an end, if their order is free."""
    chain = _factors(a.node) + _factors(b.node)
    first, *inner, last = (len(factor.shape) for factor in chain)
    is_free = frame.unit.options.fast and a.type.kind in "fc" and not a.type.is_narrow
    is_plain = all(f.type.strong == a.type and not f.has_loop and not f.is_heavy for f in chain)
    are_matrices = max(first, last) <= 2 and set(inner) <= {2} and len(chain) <= _LONGEST_CHAIN
    return chain if is_free and is_plain and are_matrices else ()


def _cheaper_order(chain: tuple[Node, ...], written: int) -> dict[tuple[int, int], int] | None:
    """Where to split each run of factors, if that beats the split at `written` by enough."""
    if len(chain) < 3:
        return None
    ends = [chain[0].shape[:-1], *(factor.shape[-1:] for factor in chain[:-1]), chain[-1].shape[1:]]
    sizes = [(build.constant_of(end[0]) or _LIKELY_LENGTH) if end else 1 for end in ends]
    splits: dict[tuple[int, int], int] = {}

    def cost_at(start: int, stop: int, split: int) -> int:
        return cost(start, split) + cost(split, stop) + sizes[start] * sizes[split] * sizes[stop]

    @cache
    def cost(start: int, stop: int) -> int:
        if stop == start + 1:
            return 0
        splits[start, stop] = min(range(stop - 1, start, -1), key=partial(cost_at, start, stop))
        return cost_at(start, stop, splits[start, stop])

    return splits if _LEAST_GAIN * cost(0, len(chain)) <= cost_at(0, len(chain), written) else None


def _in_order(
    frame: Frame, chain: tuple[Node, ...], splits: dict[tuple[int, int], int], node: ast.AST
) -> Contraction:
    def product(start: int, stop: int) -> Contraction:
        middle = splits[start, stop]
        made = _product(frame, part(start, middle), part(middle, stop), node)
        return replace(made, chain=chain[start:stop])

    def part(start: int, stop: int) -> Elementwise:
        return elementwise.lazy(
            frame, product(start, stop) if stop > start + 1 else chain[start], node
        )

    return product(0, len(chain))
