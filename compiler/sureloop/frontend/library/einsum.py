"""Sums of products, by the labels of their axes: `einsum`, and the functions that come to it."""

import re
from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import combinations

from sureloop.frontend.building.values import ARRAYS, Elementwise, Value
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.frontend.inference.type_resolution import result_type
from sureloop.frontend.library import products, reductions
from sureloop.frontend.library.array_arguments import (
    Table,
    array_of,
    bad_argument,
    each,
    formula_of,
    text_of,
)
from sureloop.frontend.library.entries import Site
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr

_Operand = tuple[ir.View | Elementwise, Sequence[Hashable]]

_TERM = re.compile(r"([a-zA-Z]*)(\.\.\.)?([a-zA-Z]*)")
_TWO = build.integer(2)


def _einsum(
    site: Site, subscripts: Value, /, *operands: Value, optimize: Value = build.FALSE
) -> Value:
    inputs, arrow, output = text_of(site, subscripts).replace(" ", "").partition("->")
    values = [v if isinstance(v, ir.View) else formula_of(site, v) for v in operands]
    terms = inputs.split(",")
    if len(terms) != len(values):
        raise bad_argument(site, f"its subscripts are for {len(terms)} arrays")
    labelled = [(v, _labels(site, t, len(v.shape))) for t, v in zip(terms, values, strict=True)]
    counts = Counter(label for _, labels in labelled for label in labels)
    spread = sum(isinstance(label, int) for label in counts)
    once = "".join(
        sorted(str(k) for k, count in counts.items() if count == 1 and isinstance(k, str))
    )
    output = output if arrow else f"...{once}"
    result = _labels(site, output, len(output.replace(".", "")) + spread)
    if len(set(result)) < len(result) or not set(result) <= counts.keys():
        raise bad_argument(site, "each subscript of its result must come once, and be an operand's")
    while len(labelled) > 2 and optimize != build.FALSE:
        labelled = _with_one_fewer(site, labelled, result)
    return contract(site, labelled, result, broadcasts=True)


def _labels(site: Site, term: str, rank: int) -> Sequence[Hashable]:
    """The axes of `...` are numbered from the last."""
    found = _TERM.fullmatch(term)
    spare = rank - len(term.replace(".", ""))
    if not found or spare < 0 or (spare and not found[2]):
        raise bad_argument(site, f"the subscripts {term!r} do not fit {rank} axes")
    return [*found[1], *reversed(range(spare)), *found[3]]


def _with_one_fewer(
    site: Site, operands: list[_Operand], result: Sequence[Hashable]
) -> list[_Operand]:
    """Contracts the pair that takes the fewest loops."""
    pairs = combinations(range(len(operands)), 2)
    chosen = min(pairs, key=lambda pair: len({label for k in pair for label in operands[k][1]}))
    pair, rest = (
        [operands[k] for k in chosen],
        [o for k, o in enumerate(operands) if k not in chosen],
    )
    needed = {*result, *(label for _, labels in rest for label in labels)}
    kept = list(dict.fromkeys(label for _, labels in pair for label in labels if label in needed))
    return [(formula_of(site, contract(site, pair, kept, broadcasts=True)), kept), *rest]


def contract(
    site: Site, operands: list[_Operand], result: Sequence[Hashable], broadcasts: bool = False
) -> Value:
    frame, node = site.frame, site.node
    lengths: dict[Hashable, Expr] = {}
    for value, labels in operands:
        for label, length in zip(labels, value.shape, strict=True):
            known = lengths.setdefault(label, length)
            if broadcasts and labels.count(label) == 1:
                lengths[label] = elementwise.common_shape(frame, [(known,), (length,)])[0]
            else:
                elementwise.require_equal(frame, known, length, node, or_one=False)
    summed = [label for label in lengths if label not in result]
    shape = tuple(lengths[label] for label in result)
    if isinstance(only := operands[0][0], ir.View) and not operands[1:] and not summed and shape:
        axes = {label: ir.Var(f"i{k}") for k, label in enumerate(result)}
        cell = arrays.cell_at(only, tuple(axes[label] for label in operands[0][1]), frame.at(node))
        return ir.View(cell, tuple(axes.values()), shape)
    items = []
    for value, labels in operands:
        is_reused = bool(labels) and not lengths.keys() <= {*labels}
        source = formula_of(site, elementwise.for_reuse(frame, value, node) if is_reused else value)
        own = tuple(lengths[label] for label in labels)
        items.append((elementwise.stretched(frame, source, own, node), tuple(labels)))
    type = result_type(elementwise.type_of(value) for value, _ in operands)
    made = products.contraction(frame, items, tuple(result), lengths, type, node)
    return reductions.as_value(frame, made, node)


def _tensordot(site: Site, a: Value, b: Value, axes: Value = _TWO) -> Value:
    frame, (left, right) = site.frame, (array_of(site, value) for value in (a, b))
    ranks = len(left.shape), len(right.shape)
    if not isinstance(axes, tuple):
        count = arrays.constant(frame, axes, "axes", site.node)
        axes = tuple(tuple(map(build.integer, run)) for run in (range(-count, 0), range(count)))
    sides = [reductions.axes_of(frame, s, r, site.node) for s, r in zip(axes, ranks, strict=False)]
    if len(axes) != 2 or len(sides[0]) != len(sides[1]):
        raise bad_argument(site, "axes must name as many of each array's")
    own = [
        [side.index(k) if k in side else (n, k) for k in range(ranks[n])]
        for n, side in enumerate(sides)
    ]
    result = [label for labels in own for label in labels if isinstance(label, tuple)]
    return contract(site, [(left, own[0]), (right, own[1])], result)


def _product(axis: int, site: Site, a: Value, b: Value) -> Value:
    """Along the last axis of the first, and this one of the second."""
    a, b = (formula_of(site, v) if isinstance(v, tuple) else v for v in (a, b))
    if not (isinstance(a, ARRAYS) and isinstance(b, ARRAYS) and a.shape and b.shape):
        return each(site, "multiply", formula_of(site, a), formula_of(site, b))
    if axis == -2 and len(b.shape) <= 2:
        return products.matmul(site.frame, a, b, site.node)
    return _tensordot(site, a, b, (build.integer(-1), build.integer(axis)))


def dot(site: Site, a: Value, b: Value) -> Value:
    return _product(-2, site, a, b)


def _inner(site: Site, a: Value, b: Value, /) -> Value:
    return _product(-1, site, a, b)


FUNCTIONS: Table = {"einsum": _einsum, "tensordot": _tensordot, "dot": dot, "inner": _inner}
