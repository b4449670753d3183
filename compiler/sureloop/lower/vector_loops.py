"""Vectorisation and unroll-and-jam: a main loop of whole steps, and then the remainder.

    for i in 0..n vector 8:  ->  for i in 0..rest by 8:
      y[i] = x[i] + 1              y[ramp(i, 1)] = x[ramp(i, 1)] + splat(1)
                                 for i in rest..n: y[i] = x[i] + 1

Where the target has masks, the remainder is one masked step. A loop of bytes may instead end with a
vector that overlaps the one before.
"""

from dataclasses import replace
from functools import partial, reduce

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.reductions import joined, starting_value
from sureloop.language.types import BOOL, INT
from sureloop.lower.unroll_and_jam import Names, jam, renamed
from sureloop.lower.vector_values import Lanes
from sureloop.lower.vectorise import vectorise, wrapped

_ALIGNED_VECTORS = 8  # a shorter loop does not repay the extra step
_ALIGNED_NODE_LIMIT = 400
_OVERLAPPED_LANES = 16  # with fewer, the last iterations are not worth a copy of the body


def lower_vector_loops(block: Block, vector_bytes: int, aligns: bool) -> Block:
    def lower(statement: Stmt) -> Block:
        if isinstance(statement, ir.For) and statement.tag.lanes * statement.tag.copies > 1:
            return _Loop(statement, vector_bytes).lowered(aligns)
        return (statement,)

    return walk.rewrite_statements(block, lower)


class _Loop:
    def __init__(self, loop: ir.For, vector_bytes: int) -> None:
        self.loop, count = loop, loop.tag.lanes
        self.lanes = Lanes(count, 8 * min(max(vector_bytes // count, 1), 8))
        self.partials = [
            {scalar: self.partial(scalar) for scalar, _ in loop.reductions}
            for _ in range(loop.tag.copies)
        ]
        self.lanes.arrays.update(self.partials[0])
        self.start, self.stop = (ir.Var(f"{loop.index.name}_{end}") for end in ("start", "stop"))

    def partial(self, scalar: ir.Array) -> ir.Array:
        type = self.lanes.type(scalar.type) if self.lanes.count > 1 else scalar.type
        return ir.Array(f"{scalar.name}_part", type)

    def lowered(self, aligns: bool) -> Block:
        loop, copies = self.loop, self.loop.tag.copies
        step = self.lanes.count * copies
        trips = build.constant_of(build.subtract(loop.stop, loop.start))
        if trips and trips > 0 and trips % step == 0:
            index = replace(loop.index)
            main = ir.For(index, loop.start, loop.stop, self.together(index, copies), step=step)
            whole = (ir.Let(index, loop.start, main.body) if trips == step else main,)
            return self.reducing(whole) if loop.reductions else whole
        start = self.start
        body = (self.aligned(start) if aligns else ()) or self.whole_steps(start, copies)
        if loop.reductions:
            body = self.reducing(body)
        stop = build.op("max", start, loop.stop)
        return (ir.Let(start, loop.start, (ir.Let(self.stop, stop, body),)),)

    def aligned(self, start: Expr) -> Block:
        """A first part of a vector, so that no later store straddles two cache lines."""
        loop, count = self.loop, self.lanes.count
        if not loop.tag.masked or loop.reductions or walk.contains_loop(loop.body):
            return ()
        if not (cell := _stored_in_a_run(loop)):
            return ()
        head, first = ir.Var(f"{loop.index.name}_head"), ir.Var("head", self.lanes.type(BOOL))
        at_start = replace(
            cell, indices=(wrapped(walk.substitute(cell.indices[0], {loop.index: start})),)
        )
        is_long = build.compare("ge", build.op("sub", self.stop, start), _ALIGNED_VECTORS * count)
        cells = ir.Op(
            "select", (is_long, build.op("cells_to_boundary", at_start, count), build.ZERO), INT
        )
        part = ir.Let(first, self.lanes.first(head), self.together(start, 1, first))
        rest = self.whole_steps(build.add(start, head), loop.tag.copies)
        return (ir.Let(head, cells, (ir.If(build.compare("gt", head, 0), (part,)), *rest)),)

    def whole_steps(self, start: Expr, copies: int) -> Block:
        step, index = self.lanes.count * copies, replace(self.loop.index)
        if step == 1:
            return (self.one_by_one(start),)
        rest = ir.Var(f"{index.name}_rest")
        left_over = build.op("mod", build.op("sub", self.stop, start), step)
        main = ir.For(index, start, rest, self.together(index, copies), step=step)
        body = (replace(main, is_disjoint=self.loop.is_disjoint), *self.leftovers(rest, copies))
        return (ir.Let(rest, build.op("sub", self.stop, left_over), body),)

    def leftovers(self, start: Expr, copies: int) -> Block:
        tag = self.loop.tag
        if copies > 1 and not (tag.masked and walk.contains_loop(self.loop.body)):
            return self.whole_steps(start, 1)
        if not tag.masked:
            return self.overlapping(start) if self.may_overlap() else (self.one_by_one(start),)
        # A loop inside runs once for all the vectors that are left, so each count has a version.
        versions: Block = ()
        for count in range(1, copies + 1):
            left = build.op("sub", self.stop, build.add(start, (count - 1) * tag.lanes))
            last = ir.Var("tail", self.lanes.type(BOOL))
            version = ir.Let(last, self.lanes.first(left), self.together(start, count, last))
            versions = (ir.If(build.compare("gt", left, 0), (version,), versions),)
        return versions

    def may_overlap(self) -> bool:
        """Whether a whole vector may end the loop, by repeating some iterations."""
        loop, stored = (
            self.loop,
            (c for s in walk.statements(self.loop.body) for c in walk.targets(s)),
        )
        is_long = self.lanes.count >= _OVERLAPPED_LANES
        in_runs = all(_is_in_a_run(cell, loop.index) for cell in stored if cell.indices)
        return loop.is_disjoint and is_long and in_runs and not loop.reductions

    def overlapping(self, start: Expr) -> Block:
        last = ir.Var(f"{self.loop.index.name}_last")
        is_worthwhile = build.all_of(
            [build.compare("ge", last, self.start), build.compare("lt", start, self.stop)]
        )
        step = ir.If(is_worthwhile, self.together(last, 1), (self.one_by_one(start),))
        return (ir.Let(last, build.op("sub", self.stop, self.lanes.count), (step,)),)

    def one_by_one(self, start: Expr) -> Stmt:
        index = replace(self.loop.index)
        body = tuple(step for step in self.loop.body if not isinstance(step, ir.Prefetch))
        return ir.For(index, start, self.stop, renamed(body, {self.loop.index: index}))

    def together(self, first: Expr, copies: int, last: Expr | None = None) -> Block:
        """Some copies of the body. `last` masks the last of them."""
        loop, lanes = self.loop, self.lanes
        mask = ir.Var("on", lanes.type(BOOL)) if last else None
        body, homes = walk.clone(loop.body), {scalar: scalar for scalar in self.partials[0]}
        if lanes.count > 1:
            body, homes = vectorise(body, loop.index, lanes, mask), self.partials[0]
        names: list[Names] = []
        for copy in range(copies):
            own: dict[ir.Var | ir.Array, Expr | ir.Array] = {}
            own[loop.index] = build.add(first, copy * lanes.count)
            own.update({homes[scalar]: part for scalar, part in self.partials[copy].items()})
            if mask and last:
                own[mask] = last if copy == copies - 1 else lanes.widen(build.TRUE)
            names.append(own)
        if loop.tag.mode is ir.Mode.SERIAL:
            return tuple(statement for own in names for statement in renamed(body, own))
        return walk.rewrite_block(jam(body, names), _unmasked)

    def reducing(self, body: Block) -> Block:
        before, after = [], []
        for scalar, combine in self.loop.reductions:
            parts: list[Expr] = []
            for part in (ir.Load(copy[scalar]) for copy in self.partials):
                value = starting_value(scalar, combine)
                before.append(
                    ir.Store(part, self.lanes.widen(value) if part.type.lanes > 1 else value)
                )
                parts.append(part)
            total = reduce(partial(joined, combine), parts)
            if self.lanes.count > 1:
                is_any = combine == "or" and scalar.type.is_bool
                total = ir.Op("any" if is_any else f"reduce_{combine}", (total,), scalar.type)
            after.append(ir.Store(ir.Load(scalar), joined(combine, ir.Load(scalar), total)))
        parts_of_all = tuple(part for copy in self.partials for part in copy.values())
        return (ir.Local(parts_of_all, (*before, *body, *after)),)


def _stored_in_a_run(loop: ir.For) -> ir.Load | None:
    inside = list(walk.statements(loop.body))
    if sum(1 for _ in walk.all_expressions(loop.body)) > _ALIGNED_NODE_LIMIT:
        return None
    own = {*walk.declared_arrays(loop.body), *(s.var for s in inside if isinstance(s, ir.Let))}
    for cell in (cell for statement in inside for cell in walk.targets(statement)):
        if cell.indices and not all(isinstance(length, ir.Const) for length in cell.array.shape):
            terms = build.linear_terms(cell.indices[0])
            steady = terms.pop(loop.index, 0) == 1 and not walk.reads_memory(*terms)
            if steady and own.isdisjoint([cell.array, *walk.variables(*terms)]):
                return cell if loop.index not in walk.variables(*terms) else None
    return None


def _is_in_a_run(cell: ir.Load, index: ir.Var) -> bool:
    terms = build.linear_terms(cell.indices[0])
    return (
        terms.pop(index, 0) == 1
        and index not in walk.variables(*terms)
        and not walk.reads_memory(*terms)
    )


def _unmasked(expr: Expr) -> Expr:
    """Drop a mask whose lanes are all on."""
    match expr:
        case ir.Op("masked", (value, ir.Op("splat", (build.TRUE,)))):
            return value
        case ir.Op("select" | "and", (ir.Op("splat", (build.TRUE,)), value, *_)):
            return value
    return expr
