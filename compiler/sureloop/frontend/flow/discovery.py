"""Discovers the dtype of an array whose items are unions, which NumPy does by looking at them all.

`np.array([max(v, 0) for v in x])` has the dtype of `x`, unless every item is the integer 0. What
matters is only which types occur, so the items need not be split in all their combinations.
"""

import ast
from collections.abc import Callable, Iterator
from functools import reduce
from itertools import combinations

from sureloop.frontend.building import conditions
from sureloop.frontend.building.values import ARRAYS, NO_NUMBER, NUMBERS, Union, Value
from sureloop.frontend.flow import speculation, splitting
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import elementwise
from sureloop.frontend.numbers import unions
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import BOOL, Type, promote

_FEW = 3  # unions of integers are more likely a shape or an index, which has no dtype


def of_items(frame: Frame, items: Value, node: ast.AST) -> Value:
    """A tuple that NumPy will make an array of, with no more than a few unions left in it."""
    if not isinstance(items, tuple):
        return items
    found, at = list(splitting.unions_in(items)), frame.at(node)
    if NO_NUMBER in found:
        return items
    alike = [u for u in found if len({case.type.strong for case in u.cases}) == 1]
    items = splitting.substituted(items, {union: union.merged for union in alike})
    others = [union for union in found if union not in alike]
    # With `dtype=`, NumPy converts each item straight to that, so the way there must not round.
    widest = reduce(promote, _occurrences(items), BOOL.strong)
    exact = (unions.is_exact(Union(u.cases, ir.Var("t", widest)), at) for u in others)
    if len(others) <= (_FEW if widest.is_integer else 1) or not all(exact):
        return items
    items = frame.hold(items)
    return splitting.converted(items, _guess(frame, _occurrences(items), node), at)


def of_rows(
    frame: Frame, count: Expr, element: Callable[[Expr], Value], node: ast.AST
) -> Type | None:
    """The dtype for so many elements, if they hold unions. A loop of its own finds it."""
    builder = frame.builder
    with frame.trying(), elementwise.body_over(frame, (count,)) as (rows, _):
        sample = element(rows[0])
    types = list(_occurrences(sample))
    if not any(splitting.unions_in(sample)) or not types:
        return None
    if len(types) == 1:
        return types[0]
    seen: dict[Type, Expr] = {}
    with elementwise.body_over(frame, (count,)) as (rows, body):
        for type, test in _occurrences(element(rows[0])).items():
            seen[type] = flag = ir.Load(ir.Array("occurs", BOOL))
            builder.emit(ir.Store(flag, ir.Op("or", (flag, test), BOOL)))
    builder.draft += [
        ir.Store(flag, build.FALSE) for flag in seen.values() if isinstance(flag, ir.Load)
    ]
    elementwise.nest(frame, rows, (count,), body, node, ir.Operation.REDUCE)
    return _guess(frame, seen, node)


def _leaves(value: Value) -> Iterator[tuple[Expr, Type]]:
    if isinstance(value, tuple):
        yield from (leaf for item in value for leaf in _leaves(item))
    elif isinstance(value, NUMBERS):
        yield from ((test, own.type.strong) for test, own in unions.alternatives(value))
    elif isinstance(value, ARRAYS):
        yield build.TRUE, elementwise.type_of(value)


def _occurrences(value: Value) -> dict[Type, Expr]:
    found: dict[Type, Expr] = {}
    for test, type in _leaves(value):
        found[type] = conditions.any_of([found.get(type, build.FALSE), test])
    return found


def _guess(frame: Frame, occurs: dict[Type, Expr], node: ast.AST) -> Type:
    """With no item at all, it is the widest."""
    named = {t: e if isinstance(e, ir.Const) else frame.builder.hold(e) for t, e in occurs.items()}
    tests = {reduce(promote, named): conditions.none_of(named.values())}
    for size in range(len(named), 0, -1):
        for present in combinations(named, size):
            parts = (test if t in present else build.negate(test) for t, test in named.items())
            type = reduce(promote, present)
            tests[type] = conditions.any_of([tests.get(type, build.FALSE), build.all_of(parts)])
    possible = {type: test for type, test in tests.items() if test != build.FALSE}
    return list(possible)[
        speculation.guess(frame, list(possible.values()), node) if len(possible) > 1 else 0
    ]
