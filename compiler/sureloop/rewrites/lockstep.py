"""Validates the passes that keep every effect in its order, by walking both programs together.

Beyond new names, the new code may differ in these ways:

- A loop counts from another start, is cut into pieces, or becomes two loops over rows and columns.
- An index is simplified by what the loops around it imply.
- A flat array is seen as one with more axes, and a `Let` of a polynomial is substituted.
- A branch becomes straight code, which `branches.py` judges.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from itertools import takewhile

from sureloop.ir import build, origins, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.polynomials import are_equal_polynomials, divide, is_polynomial
from sureloop.language.types import INT
from sureloop.polyhedral.affine import between, is_affine, points, relation
from sureloop.polyhedral.sets import ALL, NONE, Points
from sureloop.rewrites.branches import check_converted
from sureloop.rewrites.matching import head, head_and_parts
from sureloop.rewrites.proposals import require
from sureloop.rewrites.sites import are_equal, is_pure

_DIFFERS = "a statement computes something else"


def validate_lockstep(
    before: Block, after: Block, facts: Points, views: Mapping[ir.Array, ir.Array] | None = None
) -> None:
    """Raises Rejected. `views` has the flat array that each new one stands for."""
    _Walk(_Facts(None, build.TRUE, facts), views or {}).block(before, after)


@dataclass(frozen=True, eq=False)
class _Facts:
    """isl sees them only if a question comes up."""

    outer: "_Facts | None"
    condition: Expr
    first: Points = ALL

    @cached_property
    def points(self) -> Points:
        own = (points(part) for part in _conjuncts(self.condition) if is_affine(part))
        outer = self.outer.points if self.outer else self.first
        # A condition with several cases would multiply the work.
        return reduce(Points.__and__, (one for one in own if one.raw.n_basic_set() <= 8), outer)

    def imply(self, name: str, left: Expr, right: Expr) -> bool:
        return is_affine(left, right) and self.points <= relation(name, left, right)

    def are_within(self, index: Expr, length: Expr) -> bool:
        return is_affine(index, length) and self.points <= between(build.ZERO, index, length)


def _conjuncts(condition: Expr) -> Iterator[Expr]:
    if isinstance(condition, ir.Op) and condition.name == "both":
        yield from (part for operand in condition.args for part in _conjuncts(operand))
    else:
        yield condition


@dataclass(frozen=True)
class _Walk:
    """`values` and `names` take what the old code binds to the new code's terms."""

    facts: _Facts
    views: Mapping[ir.Array, ir.Array]
    values: dict[ir.Var, Expr] = field(default_factory=dict)
    names: dict[object, object] = field(default_factory=dict)
    lets: dict[ir.Var, Expr] = field(default_factory=dict)  # the new code's polynomials
    depth: int = 0

    def given(self, condition: Expr) -> "_Walk":
        return replace(self, facts=_Facts(self.facts, condition))

    def binding(self, old: ir.Var, new: Expr) -> "_Walk":
        return self if old is new else replace(self, values={**self.values, old: new})

    def naming(self, pairs: Mapping[object, object]) -> "_Walk":
        return replace(self, names={**self.names, **{a: b for a, b in pairs.items() if a is not b}})

    def block(self, before: Block, after: Block) -> None:
        left = self.statements(before, list(after))
        require(not left, "a statement is added")

    def statements(self, before: Block, after: list[Stmt]) -> list[Stmt]:
        """Returns those of the new that are left over."""
        walker = self
        for number, old in enumerate(before):
            is_kept = any(isinstance(new, ir.Let) and new.var is _name(old) for new in after[:1])
            if self.views and isinstance(old, ir.Let) and not is_kept:
                require(is_polynomial(old.value), _DIFFERS)
                after = walker.binding(old.var, walker.moved(old.value)).statements(old.body, after)
                continue
            require(after, "a statement is left out")
            spare = 0 if self.views else len(after) - (len(before) - number)
            count = _pieces(old, after[: 1 + spare]) if spare > 0 else 1
            walker.statement(old, after[:count])
            if isinstance(after[0], ir.Check):
                walker = walker.given(after[0].condition)
            del after[:count]
        return after

    def statement(self, old: Stmt, pieces: list[Stmt]) -> None:
        new = pieces[0]
        if not (self.values or self.names or self.views) and pieces == [old]:
            return
        if isinstance(old, ir.For):
            return self.loop(old, pieces)
        require(len(pieces) == 1, "a statement is repeated")
        if isinstance(old, ir.If) and (old.is_eager or not isinstance(new, ir.If)):
            require(not self.values and not self.names, _DIFFERS)
            return check_converted(old, new, self.facts.points)
        require(type(old) is type(new), _DIFFERS)
        inner = self.inside(old, new)
        (old_head, old_parts), (new_head, new_parts) = head_and_parts(old), head_and_parts(new)
        if isinstance(old, ir.Exit) and isinstance(new, ir.Exit):
            require(self.names.get(old.label, old.label) is new.label, "a jump goes elsewhere")
        elif not isinstance(old, ir.Let | ir.Labelled | ir.Local):
            require(old_head == new_head, _DIFFERS)
        require(all(map(self.is_same, old_parts, new_parts)), _DIFFERS)
        for side, blocks in enumerate(zip(walk.blocks(old), walk.blocks(new), strict=True)):
            test = new.condition if isinstance(new, ir.If) else None
            (inner.given(build.negate(test) if side else test) if test else inner).block(*blocks)

    def inside(self, old: Stmt, new: Stmt) -> "_Walk":
        if isinstance(old, ir.Let) and isinstance(new, ir.Let):
            lets = (
                {new.var: walk.substitute(new.value, self.lets)} if is_polynomial(new.value) else {}
            )
            return replace(self.binding(old.var, new.var), lets={**self.lets, **lets})
        if isinstance(old, ir.Labelled) and isinstance(new, ir.Labelled):
            return self.naming({old.label: new.label})
        own, other = walk.declared_by(old), walk.declared_by(new)
        require(len(own) == len(other), _DIFFERS)
        for a, b in zip(own, other, strict=True):
            is_alike = a.type == b.type and len(a.shape) == len(b.shape)
            require(
                is_alike and all(map(self.is_same, a.shape, b.shape)), f"{a.name} has another shape"
            )
        return self.naming(dict(zip(own, other, strict=True))) if own else self

    def loop(self, old: ir.For, pieces: list[Stmt]) -> None:
        """The pieces must run each old iteration once, and in order."""
        problem, loops = (
            "a loop runs other iterations",
            [p for p in pieces if isinstance(p, ir.For)],
        )
        require(len(loops) == len(pieces), _DIFFERS)
        is_split = not loops[1:] and loops[0].index is not old.index
        if is_split and not self.is_same(old.stop, loops[0].stop):
            return self.rows(old, loops[0])
        ranges = []
        for new in loops:
            is_alike = new.tag.mode is ir.Mode.SERIAL or old.tag.mode is not ir.Mode.SERIAL
            require(is_alike and new.step == old.step, "a loop runs in another way")
            offset = _offset(old, new, self.depth)
            require(new.index not in walk.variables(offset) and is_pure(offset), problem)
            index, *ends = (
                expr if offset == build.ZERO else build.add(expr, offset)
                for expr in (new.index, new.start, new.stop)
            )
            inner = replace(self.within(new), depth=self.depth + 1).binding(old.index, index)
            inner.block(old.body, new.body)
            ranges.append(ends)
        if len(ranges) == 1:
            return require(all(map(self.is_same, (old.start, old.stop), ranges[0])), problem)
        start, stop = self.moved(old.start), self.moved(old.stop)
        require(is_affine(start, stop, *(end for ends in ranges for end in ends)), problem)
        first, second, done = ir.Var("first"), ir.Var("second"), NONE
        for low, high in ranges:
            overtakes = done & between(low, second, high) & relation("le", second, first)
            require(not overtakes & self.facts.points, problem)
            done |= between(low, first, high)
        whole, known = between(start, first, stop), self.facts.points
        require(done & known <= whole and whole & known <= done, problem)

    def within(self, loop: ir.For) -> "_Walk":
        ends = (
            build.compare("le", loop.start, loop.index),
            build.compare("lt", loop.index, loop.stop),
        )
        return self.given(build.all_of(ends))

    def rows(self, old: ir.For, rows: ir.For) -> None:
        require([type(inner) for inner in rows.body] == [ir.For], "a loop runs other iterations")
        (columns,) = rows.body
        assert isinstance(columns, ir.For)
        count, lengths = walk.substitute(self.moved(old.stop), self.lets), (rows.stop, columns.stop)
        is_whole = (
            old.start == rows.start == columns.start == build.ZERO
            and rows.index not in walk.variables(columns.stop)
            and all(self.facts.imply("ge", length, build.ZERO) for length in lengths)
            and are_equal_polynomials(count, build.op("mul", *lengths))
        )
        require(is_whole, "a loop runs other iterations")
        index = build.op("add", build.product(rows.index, columns.stop), columns.index)
        inner = replace(self.within(rows).within(columns), depth=self.depth + 1)
        inner.binding(old.index, index).block(old.body, columns.body)

    def moved(self, old: Expr) -> Expr:
        return walk.substitute(old, self.values) if self.values else old

    def is_same(self, old: Expr, new: Expr) -> bool:
        if isinstance(old, ir.Load):
            return isinstance(new, ir.Load) and self.is_same_cell(old, new)
        if walk.reads_memory(old):
            is_alike = isinstance(old, ir.Op) and isinstance(new, ir.Op) and head(old) == head(new)
            return is_alike and all(map(self.is_same, walk.operands(old), walk.operands(new)))
        if are_equal(moved := self.moved(old), new):
            return True
        moved, new = (walk.rewrite(each, self.simplified) for each in (moved, new))
        return are_equal(moved, new) or self.facts.imply("eq", moved, new)

    def is_same_cell(self, old: ir.Load, new: ir.Load) -> bool:
        if self.views.get(new.array) is not old.array:
            is_own = self.names.get(old.array, old.array) is new.array
            return (
                is_own
                and old.array not in self.views.values()
                and all(map(self.is_same, old.indices, new.indices))
            )
        axis = next(k for k, length in enumerate(old.array.shape) if not is_affine(length))
        end = axis + len(new.indices) - len(old.indices) + 1
        flat, size = build.ZERO, build.ONE
        for index, length in zip(new.indices[axis:end], new.array.shape[axis:end], strict=True):
            if not self.facts.are_within(index, length):
                return False
            flat, size = (
                build.op("add", build.op("mul", flat, length), index),
                build.op("mul", size, length),
            )
        others = (
            (*old.indices[:axis], *old.indices[axis + 1 :]),
            (*new.indices[:axis], *new.indices[end:]),
        )
        return (
            are_equal_polynomials(self.moved(old.indices[axis]), flat)
            and are_equal_polynomials(old.array.shape[axis], size)
            and all(map(self.is_same, *others))
        )

    def simplified(self, expr: Expr) -> Expr:
        """A choice or a division that the facts settle."""
        if not isinstance(expr, ir.Op) or expr.guard or expr.type != INT:
            return expr
        if expr.name in ("min", "minimum", "max", "maximum"):
            for one, other in (expr.args, expr.args[::-1]):
                if self.facts.imply("le" if expr.name.startswith("min") else "ge", one, other):
                    return one
        if expr.name in ("floordiv", "mod") and is_polynomial(expr.args[0]):
            for quotient, rest in divide(*expr.args):
                if self.facts.are_within(rest, expr.args[1]):
                    return quotient if expr.name == "floordiv" else rest
        return expr


def _name(statement: Stmt) -> ir.Var | None:
    return statement.var if isinstance(statement, ir.Let) else None


def _first_origin(statement: Stmt) -> ir.Origin | None:
    return next(filter(None, map(origins.origin_of, walk.statements((statement,)))), None)


def _pieces(old: Stmt, after: list[Stmt]) -> int:
    """A guess at how many of the new statements stand for the old one."""
    own = _first_origin(old)
    others = map(_first_origin, after[1:])
    return 1 + sum(1 for _ in takewhile(lambda o: o and own and o.number == own.number, others))


def _offset(old: ir.For, new: ir.For, depth: int) -> Expr:
    """A guess at the old index less the new."""
    own, other = _first_origin(old), _first_origin(new)
    if not own or not other or own.indices[depth : depth + 1] != (old.index,):
        return build.ZERO
    return build.subtract(other.indices[depth], new.index)
