"""Cooperative regions: loops over blocks and threads, and the arrays that a block owns."""

import ast
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from sureloop.capture.signature import RANK_LIMIT
from sureloop.capture.snapshot import dotted_name, library_name
from sureloop.errors import Position, Refusal
from sureloop.frontend.building.values import NONE, Value
from sureloop.frontend.flow import repetition
from sureloop.frontend.frame import Frame, Target, shown_name
from sureloop.frontend.indexing import arrays
from sureloop.frontend.library.array_arguments import Table, dtype_of
from sureloop.frontend.library.entries import Site
from sureloop.ir import build, cooperative, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Role, Stmt
from sureloop.language.types import F32, Type

_ROLES = {"sureloop.blocks": Role.BLOCKS, "sureloop.threads": Role.THREADS}
_LARGEST = 1 << 20  # of any constant here; the checker has the true limits
_PENDING_LIMIT = 8


def bad_call(site: Site, problem: str, fix: str) -> Refusal:
    message = f"wrong arguments for {ast.unparse(getattr(site.node, 'func', site.node))}: {problem}"
    return site.frame.refuse("bad-call", message, site.node, fix)


def constant(site: Site, value: Value, what: str, low: int = 1, high: int = _LARGEST) -> int:
    found = build.constant_of(arrays.as_int(site.frame, value, site.node))
    if found is None or not low <= found <= high:
        problem = f"{what} must be a constant from {low} to {high}"
        raise bad_call(site, problem, "use a literal or a global")
    return found


def _constants(site: Site, values: Value, what: str) -> list[int]:
    return [constant(site, v, what) for v in (values if isinstance(values, tuple) else (values,))]


def role_of(frame: Frame, node: ast.expr) -> Role | None:
    name = dotted_name(node.func) if isinstance(node, ast.Call) else None
    return _ROLES.get(library_name(frame.snapshot.outside.get(name or "")) or "")


def read_for(frame: Frame, node: ast.For, bind: Callable[[ast.expr, Value], None]) -> None:
    assert isinstance(node.iter, ast.Call)
    at, (role, stops) = frame.at(node.iter), _axes(Site(frame, node.iter, ""))
    names = [part.id for part in ast.walk(node.target) if isinstance(part, ast.Name)]
    names = names if len(names) == len(stops) else list("zyx"[-len(stops) :])
    indices = tuple(ir.Var(shown_name(name)) for name in names)

    def iteration(_: Target) -> None:
        for index, stop in zip(indices, stops, strict=True):
            frame.builder.facts.rows += frame.builder.facts.counting(index, build.ZERO, stop)
        bind(node.target, indices if indices[1:] else indices[0])

    def make_loop(body: Block) -> Stmt:
        tag = ir.Tag()
        if role is Role.BLOCKS:
            private = {array for array in walk.declared_arrays(body) if not array.layout}
            tag, body = ir.Tag(ir.Mode.CLAIMED), _with_one_writer(body, private, at)
        for index, stop in reversed(list(zip(indices, stops, strict=True))):
            body = (ir.For(index, build.ZERO, stop, body, tag, position=at, role=role),)
        return body[0]

    repetition.repeat(frame, repetition.Loop(node, iteration, make_loop, indices))


def _axes(site: Site) -> tuple[Role | ir.Fragments, list[Expr]]:
    frame, node = site.frame, site.node
    assert isinstance(node, ast.Call)
    values = frame.values(node.args)
    if node.keywords or not 1 <= len(values) <= 3:
        raise bad_call(site, "it takes one to three counts", "give a count for each axis")
    if role_of(frame, node) is Role.BLOCKS:
        # With a name, a count never needs a statement between the loops of two axes.
        names = [ir.Var("blocks") for _ in values]
        for name, value in zip(names, values, strict=True):
            frame.builder.let(name, arrays.as_int(frame, value, node))
        return Role.BLOCKS, [*names]
    if isinstance(values[0], ir.View) and not values[1:]:
        return whole_fragments(site, values[0]), list(values[0].shape)
    return Role.THREADS, [build.integer(n) for n in _constants(site, tuple(values), "a count")]


def whole_fragments(site: Site, view: Value) -> ir.Fragments:
    if isinstance(view, ir.View) and view.cell.indices == view.axes:
        array = view.cell.array
        if isinstance(array.layout, ir.Fragments) and view.shape == array.shape:
            return array.layout
    raise bad_call(site, "the array must be fragments, whole", "make it with sl.fragments")


def _with_one_writer(block: Block, private: set[ir.Array], at: Position) -> Block:
    """Where uniform code stores to memory, the first thread does it."""

    def placed(statement: Stmt) -> Stmt:
        if cooperative.is_dealt(statement):
            return statement
        for cell in walk.targets(statement):
            if (cell.indices or cell.array.intent) and cell.array not in private:
                loop = ir.For(ir.Var("thread"), build.ZERO, build.ONE, (statement,))
                return replace(loop, position=cell.position or at, role=Role.THREADS)
        return walk.map_blocks(statement, lambda inner: tuple(map(placed, inner)))

    return tuple(map(placed, block))


def _name(site: Site) -> str:
    """Refusals speak of these arrays, so one of several on a line keeps its name too."""
    for node in ast.walk(site.frame.snapshot.source.definition) if site.name == "temporary" else ():
        match node:
            case ast.Assign([ast.Tuple(targets)], ast.Tuple(values)) if site.node in values:
                return ast.unparse(targets[min(values.index(site.node), len(targets) - 1)])
    return site.name


def declare(site: Site, shape: list[int], type: Type | None, layout: ir.Layout) -> ir.View:
    if not type or type.is_complex or not 1 <= len(shape) <= RANK_LIMIT:
        problem = f"it needs 1 to {RANK_LIMIT} axes, and a real dtype"
        raise bad_call(site, problem, "give the parts of a complex number an axis of their own")
    at, lengths = site.frame.at(site.node), tuple(map(build.integer, shape))
    array = ir.Array(_name(site), type.strong, lengths, position=at, layout=layout)
    site.frame.builder.declare(array)
    site.frame.unit.row_major.add(array)
    view = build.whole(array)
    return replace(view, cell=replace(view.cell, position=at))


def _shared(
    site: Site, shape: Value, dtype: Value, *, pad: Value = build.ZERO, swizzle: Value = build.ZERO
) -> Value:
    layout = ir.Shared(constant(site, pad, "pad", 0), constant(site, swizzle, "swizzle", 0))
    lengths, type = _constants(site, shape, "a length"), dtype_of(site, dtype)
    if layout.swizzle and type:
        runs, per_line = cooperative.swizzled_runs(layout, type, lengths[-1] if lengths else 0)
        cycle = min(runs, per_line)
        fits = len(lengths) > 1 and cycle > 1 and lengths[-1] % (cycle * layout.swizzle) == 0
        if not fits or cycle.bit_count() > 1 or layout.swizzle.bit_count() > 1 or layout.pad:
            problem = f"the rows do not part evenly into runs of {layout.swizzle}"
            fix = "use powers of two for a row's length and for swizzle, two axes, and no pad"
            raise bad_call(site, problem, fix)
    return declare(site, lengths, type, layout)


def _registers(site: Site, shape: Value, dtype: Value) -> Value:
    return declare(site, _constants(site, shape, "a length"), dtype_of(site, dtype), ir.Registers())


def _fragments(site: Site, shape: Value, *, warps: Value = (build.ONE, build.ONE)) -> Value:
    lengths, grid = _constants(site, shape, "a length"), _constants(site, warps, "warps")
    if (
        len(lengths) != 2
        or len(grid) != 2
        or lengths[0] % (16 * grid[0]) + lengths[1] % (16 * grid[1])
    ):
        problem = "each warp's tile must have a multiple of 16 rows, and of 16 columns"
        raise bad_call(site, problem, "change the shape or the warps")
    view = declare(site, lengths, F32, ir.Fragments((grid[0], grid[1])))
    site.frame.builder.emit([*walk.clone(cooperative.filling(view, ir.Const(0.0, F32)))])
    return view


def _sync(name: str, site: Site) -> Value:
    site.frame.builder.emit(ir.Intrinsic(name, position=site.frame.at(site.node)))
    return NONE


def _wait_copies(site: Site, pending: Value = build.ZERO) -> Value:
    groups = build.integer(constant(site, pending, "pending", 0, _PENDING_LIMIT))
    at = site.frame.at(site.node)
    site.frame.builder.emit(ir.Intrinsic(cooperative.WAIT, (groups,), position=at))
    return NONE


def _outside_for(site: Site, *_: Value) -> Value:
    message = f"{site.frame.at(site.node).text} is not all that a for statement runs over"
    raise site.frame.refuse("misplaced", message, site.node, "write it straight after `in`")


FUNCTIONS: Table = {
    **dict.fromkeys(_ROLES, _outside_for),
    "sureloop.shared": _shared,
    "sureloop.registers": _registers,
    "sureloop.fragments": _fragments,
    "sureloop.barrier": partial(_sync, cooperative.BARRIER),
    "sureloop.commit_copies": partial(_sync, cooperative.COMMIT),
    "sureloop.wait_copies": _wait_copies,
}
