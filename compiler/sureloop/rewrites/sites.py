"""A block as a list of its statements, each with the loops and the branches around it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.polyhedral.accesses import span
from sureloop.polyhedral.affine import is_affine, points
from sureloop.polyhedral.sets import ALL, Points
from sureloop.rewrites.proposals import require


@dataclass(eq=False)
class Loop:
    """`sites` has the numbers of those inside. A `while` has no `stop`."""

    index: ir.Var
    start: Expr
    stop: Expr | None
    is_serial: bool = True
    sites: range = range(0)

    @cached_property
    def runs_once(self) -> bool:
        return bool(self.stop) and are_equal(
            build.op("add", self.start, 1), self.stop or self.start
        )

    @cached_property
    def domain(self) -> Points:
        return span(self.index, self.start, self.stop or build.add(self.index, 1))


@dataclass(frozen=True, eq=False)
class Scope:
    """`controls` has each `If`, `Let` or other statement around, and the number of its block."""

    all_loops: tuple[Loop, ...] = ()
    controls: tuple[tuple["Site", int], ...] = ()

    @cached_property
    def loops(self) -> tuple[Loop, ...]:
        """Those that may repeat."""
        return tuple(loop for loop in self.all_loops if not loop.runs_once)

    @cached_property
    def depths(self) -> dict[ir.Var, int]:
        """Of each var that is bound here: how many of `loops` settle its value."""
        found = {loop.index: depth for depth, loop in enumerate(self.loops, 1)}
        for loop in (loop for loop in self.all_loops if loop.runs_once):
            found[loop.index] = len(self.loops) if walk.variables(loop.start) else 0
        for control, _ in self.controls:
            if isinstance(control.statement, ir.Let):
                found[control.statement.var] = len(control.scope.loops)
        return found

    @cached_property
    def domain(self) -> Points:
        """Never too few iterations."""
        found = ALL
        for loop in self.all_loops:
            found &= loop.domain
        for control, side in self.controls:
            if test := control.affine_test:
                found &= points(test, side == 0)
        return found


@dataclass(frozen=True, eq=False)
class Site:
    """Any statement but a `For` or a `Local`. `number` is its place in the text."""

    number: int
    statement: Stmt
    scope: Scope

    @property
    def affine_test(self) -> Expr | None:
        is_affine_if = isinstance(self.statement, ir.If) and is_affine(self.statement.condition)
        return self.statement.condition if is_affine_if else None  # type: ignore[union-attr]

    @property
    def is_barrier(self) -> bool:
        """Proofs may rest on a check, a jump skips what follows, and a call hides its effects."""
        return not isinstance(self.statement, ir.Store | ir.If | ir.Let)


@dataclass(eq=False)
class Storage:
    """A parameter, or one declaration of a local array, which each iteration around it repeats."""

    array: ir.Array
    scope: Scope | None = None
    sites: range = range(0)
    writers: list[Site] = field(default_factory=list)


@dataclass(frozen=True, eq=False)
class Instance:
    """One iteration of a site. A loop's index that `values` lacks stands for itself."""

    site: Site
    values: Mapping[ir.Var, Expr] = field(default_factory=dict)

    def value(self, expr: Expr) -> Expr:
        return walk.substitute(expr, self.values) if self.values else expr

    def index(self, loop: Loop) -> Expr:
        return self.values.get(loop.index, loop.index)


class Program:
    def __init__(self, block: Block) -> None:
        self.sites: list[Site] = []
        self.declared: dict[ir.Array, list[Storage]] = {}
        self.outer: dict[ir.Array, Storage] = {}
        self._read(block, Scope())
        for site in self.sites:
            for array in dict.fromkeys(cell.array for cell in walk.targets(site.statement)):
                self.storage(array, site).writers.append(site)

    def storage(self, array: ir.Array, site: Site) -> Storage:
        for declared in self.declared.get(array, ()):
            if site.number in declared.sites:
                return declared
        return self.outer.get(array) or self.outer.setdefault(array, Storage(array))

    def _read(self, block: Block, scope: Scope) -> None:
        for statement in block:
            first, loop, inner = len(self.sites), _loop_of(statement), scope
            site = Site(first, statement, scope)
            self.sites += [] if isinstance(statement, ir.For | ir.Local) else [site]
            start = len(self.sites)
            for side, body in enumerate(walk.blocks(statement)):
                if not isinstance(statement, ir.Local):
                    controls = () if isinstance(statement, ir.For) else ((site, side),)
                    inner = Scope(
                        scope.all_loops + ((loop,) if loop else ()), scope.controls + controls
                    )
                self._read(body, inner)
            inside = range(start, len(self.sites))
            if loop:
                loop.sites = inside
            for array in walk.declared_by(statement):
                self.declared.setdefault(array, []).append(Storage(array, scope, inside))


def _loop_of(statement: Stmt) -> Loop | None:
    if isinstance(statement, ir.For):
        ends = statement.start, statement.stop
        require(is_pure(*ends), f"the bounds of the loop over {statement.index.name} have no name")
        return Loop(statement.index, *ends, statement.tag.mode is ir.Mode.SERIAL)
    return Loop(ir.Var("turn"), build.ZERO, None) if isinstance(statement, ir.Forever) else None


def shared_loops(a: Scope, b: Scope) -> tuple[Loop, ...]:
    return tuple(one for one, other in zip(a.loops, b.loops, strict=False) if one is other)


def is_pure(*roots: Expr) -> bool:
    """Whether they read no memory and cannot fail."""
    return not any(
        isinstance(part, ir.Load) or (isinstance(part, ir.Op) and part.guard and part.guard.raises)
        for part in walk.subexpressions(*roots)
    )


def are_equal(a: Expr, b: Expr) -> bool:
    """Up to the order and the grouping of the terms of each sum."""
    return a == b or _normal(a) == _normal(b)


def _normal(expr: Expr) -> object:
    terms = build.linear_terms(expr)
    if terms != {expr: 1}:
        total: dict[object, int] = {}
        for term, factor in terms.items():
            key = _normal(term)
            total[key] = total.get(key, 0) + factor
        left = [pair for pair in total.items() if pair[1]]
        return left[0][0] if len(left) == 1 and left[0][1] == 1 else frozenset(left)
    if isinstance(expr, ir.Op):
        return expr.name, expr.type.strong, expr.guard, expr.loose, *map(_normal, expr.args)
    return expr
