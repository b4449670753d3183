"""NumPy's arrays whose cells follow from their indices: ranges, grids, triangles and repeats."""

from functools import partial

from sureloop.capture.snapshot import Options
from sureloop.frontend.building.array_ir import Fill, Generate, Shape
from sureloop.frontend.building.conversions import make, select
from sureloop.frontend.building.values import NONE, SCALARS, Elementwise, Slice, Static, Value
from sureloop.frontend.flow import loops
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.frontend.inference.type_resolution import result_type
from sureloop.frontend.library.array_arguments import (
    Table,
    array_of,
    bad_argument,
    dtype_of,
    formula_of,
    lengths_of,
    one_axis,
    require_rank,
    text_of,
    with_item,
)
from sureloop.frontend.library.entries import Site, cast
from sureloop.frontend.library.reshaping import flat_unless
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import F64, FLOAT, I64, INT, Type, promote

_FIFTY, _XY, _INT = build.integer(50), Static("xy"), Static(int)


def _arange(
    site: Site, start: Value, stop: Value = NONE, step: Value = NONE, dtype: Value = NONE
) -> Elementwise:
    frame, node = site.frame, site.node
    start, stop = (build.ZERO, start) if stop == NONE else (start, stop)
    given = [frame.number(v, node) for v in (start, stop, build.ONE if step == NONE else step)]
    if any(number.type.kind not in "iu" for number in given):
        return _float_range(site, given, dtype_of(site, dtype) or F64)
    type = dtype_of(site, dtype) or result_type([I64, *(number.type for number in given)])
    bounds = [arrays.as_int(frame, number, node) for number in given]
    items = loops.from_zero(frame, loops.range_of(frame, bounds, node, False), node)
    count = frame.builder.facts.simplest(items.stop)
    if not frame.builder.facts.is_natural(count):
        frame.unit.specialiser.speculate(build.compare("ge", count, 0), frame.at(node))
        count = build.op("max", count, 0)

    def item(at: Shape) -> Expr:
        return frame.arithmetic(node).convert(frame.number(items.item(at[0]), node), type)

    return elementwise.lazy(frame, Generate((count,), type, item), node)


def _float_range(site: Site, given: list[Expr], type: Type) -> Elementwise:
    """NumPy takes the step from the first two cells, once they are in the array's type."""
    frame = site.frame
    calculus, hold = frame.arithmetic(site.node).with_options(Options()), frame.builder.hold
    if not type.is_float:
        raise bad_argument(site, "a range of floats needs a float dtype")
    start, stop, step = map(hold, given)
    steps = calculus.convert(
        calculus.binary("div", calculus.binary("sub", stop, start), step), FLOAT
    )
    count = calculus.convert(make("ceil", (steps,), FLOAT), INT)
    count = frame.builder.pin(make("max", (count, build.ZERO), INT), "count")
    first = hold(calculus.convert(start, type))
    second = hold(calculus.convert(calculus.binary("add", start, step), type))
    delta = hold(calculus.binary("sub", second, first))

    def item(at: Shape) -> Expr:
        value = calculus.binary("add", first, calculus.binary("mul", at[0], delta))
        return select(build.compare("eq", at[0], 1), second, value)

    return elementwise.lazy(frame, Generate((count,), type, item), site.node)


def _linspace(
    site: Site,
    start: Value,
    stop: Value,
    num: Value = _FIFTY,
    endpoint: Value = build.TRUE,
    retstep: Value = build.FALSE,
    dtype: Value = NONE,
) -> Value:
    frame, node, hold = site.frame, site.node, site.frame.builder.hold
    calculus = frame.arithmetic(node).with_options(Options())
    ends = [frame.number(value, node) for value in (start, stop)]
    type = promote(calculus.common_type(ends), FLOAT).strong
    (count,), (low, high) = lengths_of(site, num), (hold(calculus.convert(e, type)) for e in ends)
    is_closed = arrays.constant(frame, endpoint, "endpoint", node)
    gaps, span = build.subtract(count, bool(is_closed) + 0), hold(calculus.binary("sub", high, low))
    divisor = calculus.convert(build.op("max", gaps, 1), type)
    step, wanted = hold(calculus.binary("div", span, divisor)), dtype_of(site, dtype) or type

    def item(at: Shape) -> Expr:
        # A step that underflows to 0 is not used.
        tiny = calculus.binary(
            "mul", calculus.binary("div", calculus.convert(at[0], type), divisor), span
        )
        rise = select(
            calculus.compare("eq", step, build.ZERO), tiny, calculus.binary("mul", at[0], step)
        )
        value = calculus.binary("add", rise, low)
        if is_closed:
            value = select(
                build.all_of([build.compare("eq", at[0], gaps), build.compare("gt", gaps, 0)]),
                high,
                value,
            )
        return cast(wanted, calculus, make("floor", (value,), type) if wanted.is_integer else value)

    cells = elementwise.lazy(frame, Generate((count,), wanted, item, is_slow=True), node)
    if not arrays.constant(frame, retstep, "retstep", node):
        return cells
    has_step, nothing = build.compare("gt", gaps, 0), ir.Const(float("nan"), FLOAT)
    if frame.decide(has_step, node) is False:
        return cells, nothing
    return cells, select(has_step, step, calculus.convert(nothing, type))


def _spread(
    site: Site, lines: list[Elementwise], order: list[int], is_sparse: bool
) -> tuple[Value, ...]:
    """Each line along its own axis of a grid."""
    whole, grids = tuple(lines[k].shape[0] for k in order), []
    for axis, line in zip(order, lines, strict=True):
        shape = with_item((build.ONE,) * len(lines), axis, line.shape[0]) if is_sparse else whole
        source = formula_of(site, elementwise.for_reuse(site.frame, line, site.node))
        pick = partial(lambda axis, at: (at[axis],), axis)
        grids.append(elementwise.derived(site.frame, source, shape, pick, site.node))
    return tuple(grids)


def _meshgrid(site: Site, *xi: Value, indexing: Value = _XY, sparse: Value = build.FALSE) -> Value:
    lines, order = [formula_of(site, flat_unless(site, x, NONE)[0]) for x in xi], [*range(len(xi))]
    if text_of(site, indexing, "xy", "ij") == "xy" and xi[1:]:
        order[:2] = 1, 0
    return _spread(
        site, lines, order, bool(arrays.constant(site.frame, sparse, "sparse", site.node))
    )


def _indices(site: Site, dimensions: Value, dtype: Value = _INT) -> Value:
    if not isinstance(dimensions, tuple):
        raise bad_argument(site, "it takes a tuple of lengths")
    type = dtype_of(site, dtype) or F64
    lines = [_arange(site, n, dtype=Static(type.dtype)) for n in lengths_of(site, dimensions)]
    grids = _spread(site, lines, [*range(len(lines))], is_sparse=False)
    return elementwise.from_items(site.frame, grids, type, site.node, site.name)


def grid(site: Site, is_sparse: bool, index: Value) -> Value:
    """`np.mgrid[...]` or `np.ogrid[...]`, of integers."""
    parts = index if isinstance(index, tuple) else (index,)
    if not all(isinstance(part, Slice) and part.stop for part in parts):
        raise bad_argument(site, "it takes slices that have a stop")
    slices = [part for part in parts if isinstance(part, Slice)]
    lines = [_arange(site, s.start or build.ZERO, s.stop or NONE, s.step or NONE) for s in slices]
    if not isinstance(index, tuple):
        return lines[0]
    for s in () if is_sparse else slices:  # only here does NumPy refuse a range that runs backwards
        bounds = [s.start or build.ZERO, s.stop or build.ZERO, s.step or build.ONE]
        items = loops.range_of(site.frame, bounds, site.node, False)
        lengths_of(site, loops.from_zero(site.frame, items, site.node).stop)
    grids = _spread(site, lines, [*range(len(lines))], is_sparse)
    return (
        grids
        if is_sparse
        else elementwise.from_items(site.frame, grids, None, site.node, site.name)
    )


def _banded(site: Site, relation: str, k: Value, source: Elementwise) -> Elementwise:
    """The cells whose column less their row has the relation to k, and zeros elsewhere."""
    frame, calculus = site.frame, site.frame.arithmetic(site.node)
    offset = frame.builder.pin(arrays.as_int(frame, k, site.node), "k")
    zero = calculus.convert(build.FALSE, source.type)

    def item(at: Shape) -> Expr:
        keeps = build.compare(relation, build.subtract(at[-1], at[-2]), offset)
        return select(keeps, frame.builder.hold(source.item(at)), zero)

    return elementwise.lazy(
        frame, Generate(source.shape, source.type, item, (source.node,)), site.node
    )


def _triangle(relation: str, site: Site, m: Value, k: Value = build.ZERO) -> Value:
    source = formula_of(site, array_of(site, m))
    if len(source.shape) < 2:
        require_rank(site, (1,), source)
        source = elementwise.derived(
            site.frame, source, source.shape * 2, lambda at: at[1:], site.node
        )
    return _banded(site, relation, k, source)


def _ones_where(
    relation: str, site: Site, N: Value, M: Value = NONE, k: Value = build.ZERO, dtype: Value = NONE
) -> Value:
    shape, type = lengths_of(site, (N, N if M == NONE else M)), dtype_of(site, dtype) or F64
    one = site.frame.arithmetic(site.node).convert(build.ONE, type)
    return _banded(
        site, relation, k, elementwise.lazy(site.frame, Fill(shape, type, one), site.node)
    )


def _identity(site: Site, n: Value, dtype: Value = NONE) -> Value:
    return _ones_where("eq", site, n, dtype=dtype)


def _times(site: Site, length: Expr, count: Expr) -> Expr:
    calculus = site.frame.arithmetic(site.node).with_options(Options())
    return (
        length
        if count == build.ONE
        else site.frame.builder.pin(calculus.binary("mul", length, count), "length")
    )


def _positive(length: Expr) -> Expr:
    return make("max", (length, build.ONE), INT)


def _tile(site: Site, A: Value, reps: Value) -> Value:
    source, counts = (
        formula_of(site, elementwise.for_reuse(site.frame, formula_of(site, A), site.node)),
        lengths_of(site, reps),
    )
    rank = max(len(source.shape), len(counts))
    own, counts = ((build.ONE,) * (rank - len(shape)) + shape for shape in (source.shape, counts))

    def place(at: Shape) -> Shape:
        indices = [
            index
            if count == build.ONE
            else build.ZERO
            if length == build.ONE
            else build.op("mod", index, _positive(length))
            for index, length, count in zip(at, own, counts, strict=True)
        ]
        return tuple(indices[rank - len(source.shape) :])

    shape = tuple(map(partial(_times, site), own, counts))
    return elementwise.derived(site.frame, source, shape, place, site.node)


def _repeat(site: Site, a: Value, repeats: Value, axis: Value = NONE) -> Value:
    if not isinstance(repeats, SCALARS):
        return site.prelude("_repeat_each", a, repeats, axis)
    flat, axis = flat_unless(site, a, axis)
    source = formula_of(site, elementwise.for_reuse(site.frame, flat, site.node))
    along, (count,) = one_axis(site, axis, len(source.shape)), lengths_of(site, repeats)
    is_single = source.shape[along] == build.ONE
    if not is_single:
        site.frame.unit.specialiser.prefer_constant(count)

    def place(at: Shape) -> Shape:
        return with_item(
            at,
            along,
            build.ZERO if is_single else build.op("floordiv", at[along], _positive(count)),
        )

    shape = with_item(
        source.shape, along, count if is_single else _times(site, source.shape[along], count)
    )
    return elementwise.derived(site.frame, source, shape, place, site.node)


METHODS: Table = {"repeat": _repeat}
FUNCTIONS: Table = {
    "arange": _arange,
    "linspace": _linspace,
    "meshgrid": _meshgrid,
    "indices": _indices,
    "triu": partial(_triangle, "ge"),
    "tril": partial(_triangle, "le"),
    "eye": partial(_ones_where, "eq"),
    "tri": partial(_ones_where, "le"),
    "identity": _identity,
    "tile": _tile,
    **METHODS,
}
