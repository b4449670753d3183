"""`reshape`, `ravel` and `flatten`.

NumPy gives a view or a copy, by the strides. Where it is not known which, the result is a view
through an alias of the array, and a store that could tell the difference is refused.
"""

from collections import Counter
from dataclasses import replace
from functools import partial, reduce

from sureloop.capture.signature import RANK_LIMIT
from sureloop.capture.snapshot import Options
from sureloop.frontend.building.array_ir import Shape
from sureloop.frontend.building.values import NONE, Elementwise, Static, Value
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.frontend.library.array_arguments import Table, array_of, formula_of, text_of
from sureloop.frontend.library.entries import Site
from sureloop.ir import build, polynomials, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import INT

_REST, _C = build.integer(-1), Static("C")

# Runs of the old axes and of the new that hold the same cells, by their numbers.
_Groups = list[tuple[list[int], list[int]]]


def _reshape(site: Site, a: Value, /, shape: Value, *more: Value, order: Value = _C) -> Value:
    text_of(site, order, "C")
    given = shape if isinstance(shape, tuple) and not more else (shape, *more)
    lengths = [arrays.as_int(site.frame, length, site.node) for length in given]
    source = array_of(site, a)
    return _reshaped(site, source, _fitted(site, source.shape, lengths), copies_strided=False)


def ravel(site: Site, a: Value, order: Value = _C) -> ir.View | Elementwise:
    text_of(site, order, "C")
    source = array_of(site, a)
    return _reshaped(site, source, (_count(site, source.shape),), copies_strided=True)


def _flatten(site: Site, a: Value, /, order: Value = _C) -> Value:
    return ravel(site, formula_of(site, a), order)


def flat_unless(site: Site, a: Value, axis: Value) -> tuple[ir.View | Elementwise, Value]:
    """With no axis, NumPy works on the flattened array."""
    source = array_of(site, a)
    if axis != NONE:
        return source, axis
    return source if len(source.shape) == 1 else ravel(site, formula_of(site, source)), build.ZERO


def _count(site: Site, shape: Shape) -> Expr:
    strict = site.frame.arithmetic(site.node).with_options(Options())
    total = reduce(partial(strict.binary, "mul"), shape) if shape else build.ONE
    return site.frame.builder.pin(total, "size")


def _factors(site: Site, shape: Shape) -> tuple[int, Counter[Expr]]:
    plain = site.frame.builder.facts.plain
    parts = [build.tidy(part) for length in shape for part in polynomials.factors(plain(length))]
    numbers = [int(part.value) for part in parts if isinstance(part, ir.Const)]
    others = Counter[Expr](part for part in parts if not isinstance(part, ir.Const))
    return reduce(int.__mul__, numbers, 1), others


def _fitted(site: Site, old: Shape, lengths: list[Expr]) -> Shape:
    """The new shape, with its -1 worked out."""
    frame, builder, at = site.frame, site.frame.builder, site.frame.at(site.node)
    for length in lengths:
        if (frame.unit.specialiser.sampled(length) or 0) < 0:
            frame.unit.specialiser.constant(length)
        for part in walk.subexpressions(builder.facts.plain(length)):
            if isinstance(part, ir.Op) and part.name == "floordiv":
                frame.unit.specialiser.prefer_constant(part.args[1])
    if lengths.count(_REST) > 1 or len(lengths) > RANK_LIMIT:
        message = f"{at.text} has too many axes, or more than one of length -1"
        raise frame.refuse("wrong-rank", message, site.node, "give the other lengths")
    lengths = [builder.pin(length, "length") for length in lengths]
    given = tuple(length for length in lengths if length != _REST)
    least = int(_REST in lengths)
    claim = f"{at.text} has {'only positive lengths beside -1' if least else 'no negative length'}"
    guard = ir.Guard("shape", claim, at, fault=f"a length in {at.text} can be below {least}")
    builder.emit(ir.Check(build.all_of(build.compare("ge", n, least) for n in given), guard))
    if not least:
        return given
    others, divisors = list(old), []
    for length in given:
        equal = next((other for other in others if builder.facts.equal(other, length)), None)
        if equal is None:
            frame.unit.specialiser.prefer_constant(length)
            divisors.append(length)
        else:
            others.remove(equal)
    total, known = _count(site, tuple(others)), _count(site, tuple(divisors))
    if known != build.ONE:
        left_over = build.op("mod", total, _divisor(known))
        fault = f"the cells of {at.text} may not fill its rows"
        guard = ir.Guard("broadcast", f"the cells of {at.text} fill its rows", at, fault=fault)
        builder.emit(ir.Check(build.compare("eq", left_over, 0), guard))
        builder.facts.learn(
            build.compare(
                "eq", build.product(known, build.op("floordiv", total, _divisor(known))), total
            )
        )
        total = build.op("floordiv", total, _divisor(known))
    return tuple(total if length == _REST else length for length in lengths)


def _divisor(length: Expr) -> Expr:
    """A length of 0 has no index to divide, but compiled code may divide early."""
    is_positive = (build.constant_of(length) or 0) > 0
    return length if is_positive else build.op("max", length, 1)


def _hold_the_same(site: Site, old: Shape, new: Shape) -> bool:
    if _factors(site, old) == _factors(site, new):
        return True
    frame, (left, right) = site.frame, (reduce(build.product, shape) for shape in (old, new))
    factors = (_factors(site, shape) for shape in (old, new))
    is_linear = all(number <= INT.highest and others.total() < 2 for number, others in factors)
    if is_linear and frame.builder.facts.equal(left, right):
        elementwise.require_equal(frame, left, right, site.node, or_one=False)
        return True
    specialiser = frame.unit.specialiser
    if is_linear and (
        specialiser.equate(left, right) or specialiser.sampled(build.subtract(left, right)) == 0
    ):
        specialiser.speculate(build.compare("eq", left, right), frame.at(site.node))
        return True
    return False


def _grouped(site: Site, old: Shape, new: Shape) -> _Groups:
    """The shorter the runs, the fewer indices must be divided."""
    olds, news = ([k for k, n in enumerate(shape) if n != build.ONE] for shape in (old, new))
    groups: _Groups = []
    while olds or news:
        counts = [(a, b) for a in range(1, len(olds) + 1) for b in range(1, len(news) + 1)]
        runs = ((olds[:a], news[:b]) for a, b in sorted(counts, key=sum))
        alike = (
            (one, other)
            for one, other in runs
            if _hold_the_same(site, tuple(old[k] for k in one), tuple(new[k] for k in other))
        )
        if (group := next(alike, None)) is None:
            elementwise.require_equal(
                site.frame, _count(site, old), _count(site, new), site.node, or_one=False
            )
            return [*groups, (olds, news)]
        groups.append(group)
        olds, news = olds[len(group[0]) :], news[len(group[1]) :]
    return groups


def _reshaped(
    site: Site, source: ir.View | Elementwise, shape: Shape, copies_strided: bool
) -> ir.View | Elementwise:
    frame, groups = site.frame, _grouped(site, source.shape, shape)

    def place(at: Shape) -> Shape:
        indices = [build.ZERO] * len(source.shape)
        for olds, news in groups:
            flat = build.ZERO
            for k in news:
                flat = build.add(build.product(flat, shape[k]), at[k])
            for k in olds[:0:-1]:
                length = _divisor(source.shape[k])
                indices[k], flat = build.op("mod", flat, length), build.op("floordiv", flat, length)
            for k in olds[:1]:
                indices[k] = flat
        return tuple(indices)

    if isinstance(source, Elementwise):
        return elementwise.derived(frame, source, shape, place, site.node)
    axes = tuple(ir.Var(f"i{axis}") for axis in range(len(shape)))
    cell = arrays.cell_at(source, place(axes), frame.at(site.node))
    may_copy = copies_strided or any(olds[1:] for olds, _ in groups)
    if may_copy and not arrays.is_row_major(frame, source):
        cell = replace(cell, array=frame.unit.storage.alias(cell.array))
    elif may_copy:
        frame.unit.reshaped.add(cell.array)
    view = ir.View(cell, axes, shape)
    frame.unit.reshapes[view] = source
    if copies_strided:
        frame.unit.ravels.add(view)
    return view


FUNCTIONS: Table = {"reshape": _reshape, "ravel": ravel}
METHODS: Table = {**FUNCTIONS, "flatten": _flatten}
