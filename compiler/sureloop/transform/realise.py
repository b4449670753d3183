"""Turns a valid loop tree into IR."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from sureloop.ir import build, origins, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.polyhedral import tree
from sureloop.polyhedral.accesses import cell_variables
from sureloop.polyhedral.region import Surroundings
from sureloop.transform.if_conversion import always_exists, mark_eager_branches

Inner = Callable[[Block, Surroundings], Block]


def realise(root: tree.Node, known: Surroundings, inner: Inner) -> Block:
    """`inner` schedules the loops that an opaque statement hides."""
    return _Place(known, inner, known).block(root)


@dataclass(frozen=True)
class _Place:
    known: Surroundings
    inner: Inner
    outside: Surroundings  # of the whole region
    stages: tuple[tree.Stage, ...] = ()
    copy: Callable[[tuple[Expr, ...]], ir.Store] | None = None

    def block(self, node: tree.Node) -> Block:
        match node:
            case tree.Run():
                return self.inner(self.statement(node), self.known)
            case tree.Copy(cell):
                assert self.copy
                return (self.copy(cell),)
            case tree.Loop(index, start, stop, body, tag, reductions):
                known = self.known.inside(index, start, stop)
                known = replace(known, threaded=known.threaded or tag.mode is not ir.Mode.SERIAL)
                known = replace(known, in_vector=known.in_vector or tag.mode is ir.Mode.VECTOR)
                known = replace(known, on_gpu=tag.mode) if tag.mode in ir.ON_GPU else known
                within = replace(self, known=known).block(body)
                return (ir.For(index, start, stop, within, tag, reductions),)
            case tree.When(condition, body):
                within = replace(self, known=self.known.given(condition)).block(body)
                return (ir.If(condition, within),)
            case tree.Steps(steps):
                return tuple(statement for step in steps for statement in self.block(step))
        return self.staged(node)

    def staged(self, stage: tree.Stage) -> Block:
        outer = [other for other in self.stages if stage.accesses & other.accesses]

        def home(cell: tuple[Expr, ...]) -> ir.Load:
            return _slot(outer[-1], cell) if outer else ir.Load(stage.array, cell)

        filling = replace(self, copy=lambda cell: ir.Store(_slot(stage, cell), home(cell)))
        draining = replace(self, copy=lambda cell: ir.Store(home(cell), _slot(stage, cell)))
        fill, drain = stage.fill, stage.drain
        if self.known.on_gpu is ir.Mode.BLOCKS:
            fill, drain = fill and _by_team(fill), drain and _by_team(drain)
        body = (
            *(filling.block(fill) if fill else ()),
            *replace(self, stages=(*self.stages, stage)).block(stage.body),
            *(draining.block(drain) if drain else ()),
        )
        return (ir.Local((stage.buffer,), body),)

    def statement(self, run: tree.Run) -> Block:
        moved: dict[Expr, Expr] = {}

        def move(expr: Expr) -> Expr:
            return moved.get(expr, expr) if isinstance(expr, ir.Load) else expr

        # A cell's indices are rewritten before it is, so inner cells come first.
        for access in sorted(run.statement.accesses, key=lambda access: walk.size(access.cell)):
            if serving := [stage for stage in self.stages if access in stage.accesses]:
                indices = tuple(walk.rewrite(index, move) for index in access.cell.indices)
                moved[ir.Load(access.cell.array, indices)] = _slot(serving[-1], indices)
        # Cells are matched by their spelling, so no other rewrite may come before this one.
        body = walk.rewrite_block(run.statement.body, move)
        # What sl.parallel claims of a read, it claims only where the source makes it.
        if not self.outside.threaded and all(
            o.tag.mode is ir.Mode.SERIAL for o in run.statement.loops
        ):
            where = run.statement.domain & self.outside.facts
            sources = {walk.rewrite(cell, move): cell for cell in walk.cells(run.statement.body)}
            body = mark_eager_branches(
                body, lambda cell: cell in sources and always_exists(sources[cell], where)
            )
        values = dict(zip(run.statement.indices, run.indices, strict=True))
        return walk.substitute_block(walk.clone(origins.placed(body, values, run.hints)), values)


def _by_team(copies: tree.Node) -> tree.Node:
    """A team shares each loop whose iterations copy different cells."""
    match copies:
        case tree.When(condition, body):
            return tree.When(condition, _by_team(body))
        case tree.Loop(index, body=body):
            cells = [node.cell for node in tree.nodes(body) if isinstance(node, tree.Copy)]
            if len(cells) == 1 and index in cells[0]:
                return replace(copies, body=_by_team(body), tag=ir.Tag(ir.Mode.TEAM))
    return copies


def _slot(stage: tree.Stage, cell: Sequence[Expr]) -> ir.Load:
    along = dict(zip(cell_variables(stage.array), cell, strict=True))
    return ir.Load(stage.buffer, tuple(build.tidy(walk.substitute(e, along)) for e in stage.slot))
