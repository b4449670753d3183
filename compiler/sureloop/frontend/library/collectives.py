"""Shuffles, tensor-core products and asynchronous copies, each as the loops that it means."""

import math
from dataclasses import replace

from sureloop.capture.snapshot import library_name
from sureloop.frontend.building.conversions import convert, select
from sureloop.frontend.building.values import NONE, Static, Value
from sureloop.frontend.indexing import arrays
from sureloop.frontend.library.array_arguments import Table, view_of
from sureloop.frontend.library.cooperative import bad_call, constant, declare, whole_fragments
from sureloop.frontend.library.entries import ELEMENTWISE, Site
from sureloop.ir import build, cooperative, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Role
from sureloop.language.cooperative import HALVINGS, WARP
from sureloop.language.types import F32

_COMBINERS = ("add", "multiply", "minimum", "maximum", "bitwise_and", "bitwise_or", "bitwise_xor")


def _fresh_axes(site: Site, view: ir.View, last: str) -> ir.View:
    axes = tuple(ir.Var(last if axis is view.axes[-1] else "row") for axis in view.axes)
    return ir.View(arrays.cell_at(view, axes, site.frame.at(site.node)), axes, view.shape)


def _in_threads(site: Site, cell: ir.Load, thread: ir.Var, value: Expr, role: Role) -> None:
    view = ir.View(cell, (thread,), cell.array.shape)
    site.frame.builder.emit([*cooperative.dealt_loops(view, role, (ir.Store(cell, value),))])


def _new_registers(site: Site, like: ir.View, name: str) -> ir.View:
    shape = cooperative.lengths(like.shape)
    return declare(replace(site, name=name), shape, like.cell.type, ir.Registers())


def _held(site: Site, values: Value, name: str) -> ir.View:
    """A copy, so that whatever must be proved of the values is proved of a loop over threads."""
    view, thread = view_of(site, values), ir.Var("thread")
    count = build.constant_of(view.shape[0]) if len(view.shape) == 1 else None
    if not count or count % WARP:
        problem = "it needs one value for each thread of some whole warps"
        raise bad_call(site, problem, "pass sl.registers of one axis, a multiple of 32 long")
    held, at = _new_registers(site, view, name), site.frame.at(site.node)
    target, value = (arrays.cell_at(each, (thread,), at) for each in (held, view))
    _in_threads(site, target, thread, value, Role.THREADS)
    return held


def _shuffled(site: Site, held: ir.View, how: str, by: Expr, name: str) -> ir.View:
    result, thread, at = _new_registers(site, held, name), ir.Var("thread"), held.cell.position
    own = build.op("mod", thread, WARP)
    if how in ("xor", "lane"):
        lane = build.op("mod", by, WARP)
        lane = build.op("xor", own, lane) if how == "xor" else lane
    else:
        step = build.op("max", build.op("min", by, WARP), -WARP)
        moved = build.op("add" if how == "down" else "sub", own, step)
        exists = build.all_of([build.compare("le", 0, moved), build.compare("lt", moved, WARP)])
        lane = select(exists, moved, own)
    source = arrays.cell_at(held, (build.op("add", build.op("sub", thread, own), lane),), at)
    _in_threads(site, arrays.cell_at(result, (thread,), at), thread, source, Role.SHUFFLE)
    return result


def _shuffle(site: Site, values: Value, **way: Value) -> Value:
    if len(way) != 1 or not way.keys() <= {"xor", "up", "down", "lane"}:
        raise bad_call(site, "it takes one of xor=, up=, down= and lane=", "give just one")
    ((how, amount),) = way.items()
    by = site.frame.builder.pin(arrays.as_int(site.frame, amount, site.node), how)
    return _shuffled(site, _held(site, values, "given"), how, by, site.name)


def _warp_reduce(site: Site, values: Value, combine: Value) -> Value:
    name = library_name(combine.value) if isinstance(combine, Static) else None
    if name not in [f"numpy.{known}" for known in _COMBINERS]:
        raise bad_call(site, "it cannot combine so", f"pass NumPy's {', '.join(_COMBINERS)}")
    total, builder = _held(site, values, site.name), site.frame.builder
    for distance in HALVINGS:
        other = _shuffled(site, total, "xor", build.integer(distance), "other")
        view = _fresh_axes(site, total, "thread")
        with builder.inner(*view.axes) as body:
            pair = view.cell, arrays.cell_at(other, view.axes, view.cell.position)
            value = ELEMENTWISE[name or ""][1](site.frame.arithmetic(site.node), *pair)
            arrays.store(site.frame, view.cell, value, site.node)
        builder.nest(lambda b, v=view: cooperative.dealt_loops(v, Role.THREADS, b)[0], body)
    return total


def _is_matrix_operand(site: Site, view: ir.View) -> bool:
    """Whether it is made of runs of 16 aligned bytes, along one of its axes."""
    array, (*others, last) = view.cell.array, view.cell.indices
    along = [axis for axis in view.axes if axis in walk.variables(last)]
    if not isinstance(array.layout, ir.Shared) or (len(view.axes), len(along)) != (2, 1):
        return False
    offset = build.linear_terms(build.op("sub", site.frame.builder.facts.plain(last), along[0]))
    pitch = cooperative.lengths(cooperative.stored_shape(array))[-1]
    is_aligned = all(cells % 8 == 0 for cells in (pitch, array.layout.swizzle, *offset.values()))
    return is_aligned and along[0] not in walk.variables(*others, *offset)


def _mma(site: Site, total: Value, a: Value, b: Value) -> Value:
    frame, at = site.frame, site.frame.at(site.node)
    if not frame.unit.options.fast:
        message = "tensor cores add in an order of their own, which exact numerics do not allow"
        raise frame.refuse("unsupported", message, site.node, 'use numerics="fast"')
    whole_fragments(site, total)
    sums, left, right = (view_of(site, value) for value in (total, a, b))
    if str(left.cell.type) not in ("f16", "bf16") or left.cell.type != right.cell.type:
        raise bad_call(site, "a and b must both be f16, or both bf16", "change their dtypes")
    if not all(_is_matrix_operand(site, view) for view in (left, right)):
        problem = "a and b must be matrices in shared memory, made of aligned runs of 8 cells"
        raise bad_call(site, problem, "use multiples of 8 for rows, pad, swizzle and slices")
    depth = constant(site, left.shape[1], "the length of a's rows")
    if (
        (left.shape[0], right.shape[1]) != sums.shape
        or right.shape[0] != left.shape[1]
        or depth % 16
    ):
        problem = "the shapes must be (m, n), (m, k) and (k, n), where 16 divides k"
        raise bad_call(site, problem, "change the shapes")
    i, j, k = axes = tuple(map(ir.Var, "ijk"))
    cell = arrays.cell_at(sums, (i, j), at)
    factors = (arrays.cell_at(view, own, at) for view, own in ((left, (i, k)), (right, (k, j))))
    product = ir.Op("mul", tuple(convert(factor, F32, at) for factor in factors), F32, loose=True)
    step = ir.Store(cell, ir.Op("add", (cell, product), F32, loose=True))
    steps = ir.View(cell, axes, (*sums.shape, left.shape[1]))
    frame.builder.emit([*cooperative.dealt_loops(steps, Role.PRODUCT, (step,))])
    return NONE


def _copy_async(site: Site, destination: Value, source: Value, origin: Value) -> Value:
    frame, node = site.frame, site.node
    to, whole = _fresh_axes(site, view_of(site, destination), "column"), view_of(site, source)
    starts, layout = origin if isinstance(origin, tuple) else (origin,), to.cell.array.layout
    if not isinstance(layout, ir.Shared) or whole.cell.array.layout or not to.shape:
        problem = "it copies from an array of the kernel's to one in shared memory"
        raise bad_call(site, problem, "store the cells in a loop over sl.threads")
    if whole.cell.type.strong != to.cell.type or not len(to.shape) <= len(whole.shape) == len(
        starts
    ):
        problem = "the source needs the destination's dtype, and an origin on each of its axes"
        raise bad_call(site, problem, "match the arrays and the origin")
    shape = [constant(site, length, "each length of the destination") for length in to.shape]
    offsets = [build.ZERO] * (len(starts) - len(shape)) + list(to.axes)
    firsts = [frame.builder.pin(arrays.as_int(frame, start, node), "origin") for start in starts]
    place = [
        frame.arithmetic(node).binary("add", *two) for two in zip(firsts, offsets, strict=True)
    ]
    inside = build.all_of(
        test
        for index, length in zip(place, whole.shape, strict=True)
        for test in (build.compare("le", 0, index), build.compare("lt", index, length))
    )
    at = frame.at(node)
    values = arrays.cell_at(whole, tuple(place), at), convert(build.FALSE, to.cell.type, at)
    body: Block = (ir.If(inside, *((ir.Store(to.cell, value),) for value in values)),)
    lanes = math.gcd(cooperative.WIDEST_COPY // to.cell.type.bytes, shape[-1], layout.swizzle)
    frame.builder.emit([*cooperative.dealt_loops(to, ir.Copy(lanes), body)])
    return NONE


FUNCTIONS: Table = {
    "sureloop.shuffle": _shuffle,
    "sureloop.warp_reduce": _warp_reduce,
    "sureloop.mma": _mma,
    "sureloop.copy_async": _copy_async,
}
