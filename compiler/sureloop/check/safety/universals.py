"""Reads `assert all(...)` as a formula, and instantiates it where its cells are loaded.

    assert all(p[i] < n for i in range(m))  ->  assert all(p[i] < n for i in range(m))
    y = x[p[k]]                                 assert not 0 <= k < m or p[k] < n
                                                y = x[p[k]]

The new asserts are for the proofs alone, which then need no quantifier.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.polyhedral.affine import if_it_passes

_NODE_LIMIT = 200
_ARITHMETIC = ("add", "sub", "mul", "neg")

Copy = Callable[[ir.Guard], ir.Guard]


@dataclass(frozen=True, eq=False)
class Universal:
    """`check` passes just if `condition` holds wherever `within` does. `steps` find that out."""

    variables: tuple[ir.Var, ...]
    within: Expr
    condition: Expr
    steps: Block
    check: ir.Check

    @property
    def cells(self) -> list[ir.Load]:
        """The integer ones that the variables pick by arithmetic alone."""
        loads = (e for e in walk.subexpressions(self.condition) if isinstance(e, ir.Load))
        return [
            cell
            for cell in dict.fromkeys(loads)
            if cell.type.is_integer and not walk.reads_memory(*cell.indices)
            if not set(self.variables).isdisjoint(walk.variables(cell))
        ]


def universal_at(block: Block, place: int) -> Universal | None:
    """If that statement is its check."""
    if not isinstance(check := block[place], ir.Check) or not isinstance(check.condition, ir.Load):
        return None
    start = place - 1 if place and isinstance(block[place - 1], ir.Let) else place - 2
    reader, steps = _Reader(check.condition, [], []), block[max(start, 0) : place]
    found = None if check.condition.indices else reader.holds(steps, {})
    if (
        not found
        or not reader.starts_true
        or not reader.variables
        or walk.size(found) > _NODE_LIMIT
    ):
        return None
    within, condition = map(if_it_passes, (build.all_of(reader.bounds), found))
    return Universal(tuple(reader.variables), within, condition, steps, check)


def universals_in(block: Block) -> list[Universal]:
    blocks = (
        block,
        *(inner for statement in walk.statements(block) for inner in walk.blocks(statement)),
    )
    return list(filter(None, (universal_at(own, at) for own in blocks for at in range(len(own)))))


def without_steps(block: Block, universals: Collection[Universal]) -> Block:
    """As if each held."""
    steps = {id(step): each.check.condition for each in universals for step in each.steps}
    firsts = {id(each.steps[0]) for each in universals}

    def visit(statement: Stmt) -> Block:
        if isinstance(total := steps.get(id(statement)), ir.Load):
            return (ir.Store(total, ir.Const(True, total.type)),) * (id(statement) in firsts)
        return (
            walk.map_blocks(statement, lambda inner: tuple(n for s in inner for n in visit(s))),
        )

    return tuple(new for statement in block for new in visit(statement)) if steps else block


@dataclass
class _Reader:
    total: ir.Load
    variables: list[ir.Var]
    bounds: list[Expr]
    starts_true: bool = False

    def holds(self, block: Block, values: dict[Expr, Expr | None]) -> Expr | None:
        """When the block leaves the total true. None if it may do anything else."""

        def expanded(expr: Expr) -> Expr | None:
            found = walk.rewrite(expr, lambda part: values.get(part) or part)
            is_known = {self.total, *values}.isdisjoint(walk.subexpressions(found))
            return found if is_known and walk.size(found) <= _NODE_LIMIT else None

        total = self.total
        match block:
            case (ir.Store(flag, ir.Const(True)), loop) if flag == total and not self.variables:
                self.starts_true = True
                return self.holds((loop,), values)
            case (ir.Local(arrays, body),) if not any(array.shape for array in arrays):
                return self.holds(body, values | dict.fromkeys(map(ir.Load, arrays)))
            case (ir.Let(var, value, body),) if found := expanded(value):
                return self.holds(body, values | {var: found})
            case (ir.Labelled(_, body),):
                return self.holds(body, values)
            case (inner, ir.If(ir.Op("not", (flag,)), (ir.Exit(),), ())) if flag == total:
                return self.holds((inner,), values)
            case (ir.For(index, start, stop, body),):
                low, high = expanded(start), expanded(stop)
                if low and high:
                    self.variables.append(index)
                    self.bounds += build.compare("le", low, index), build.compare("lt", index, high)
                    return self.holds(body, values)
            case (ir.Store(target, value), *rest) if target in values and rest:
                return (found := expanded(value)) and self.holds(
                    tuple(rest), values | {target: found}
                )
            case (ir.Store(target, ir.Op("and", (old, term))),) if target == old == total:
                return expanded(term)
            case (ir.If(test, (ir.Store(flag, ir.Const(False)), ir.Exit()), ()),) if flag == total:
                return (found := expanded(test)) and build.negate(found)
            case (ir.If(test, body, ()),) if not walk.contains_loop(body):
                found, then = expanded(test), self.holds(body, values)
                return found and then and build.any_of([build.negate(found), then])
        return None


def with_instances(block: Block, copy: Copy) -> Block:
    """`copy` makes a guard that no proof has to settle, and that stands for another."""
    return _instantiated(block, [], copy)[0] if universals_in(block) else block


def _instantiated(
    block: Block, known: list[Universal], copy: Copy
) -> tuple[Block, list[Universal]]:
    """Also returns those that still hold at the end."""
    done: list[Stmt] = []
    for place, statement in enumerate(block):
        written = walk.written_arrays((statement,)) if known else []
        later = [each for each in known if all(c.array not in written for c in _loads(each))]
        for load in dict.fromkeys(
            walk.subexpressions(*walk.expressions(statement)) if known else ()
        ):
            done += (check for each in known for check in _instances(each, load, copy))
        if found := universal_at(block, place):
            names, found = _with_names(found)
            done, known = [*done, *names], [*known, found]
        elif isinstance(statement, ir.Local | ir.Let):
            body, known = _instantiated(statement.body, known, copy)
            statement = replace(statement, body=body)
        else:
            inside = known if isinstance(statement, ir.If | ir.Labelled) else later
            statement = walk.map_blocks(statement, partial(_inside, known=inside, copy=copy))
            known = later
        done.append(statement)
    return tuple(done), known


def _inside(block: Block, known: list[Universal], copy: Copy) -> Block:
    return _instantiated(block, known, copy)[0]


def _loads(universal: Universal) -> list[ir.Load]:
    parts = walk.subexpressions(universal.within, universal.condition)
    return [part for part in parts if isinstance(part, ir.Load)]


def _with_names(universal: Universal) -> tuple[list[Stmt], Universal]:
    """Each scalar gets a name for its present value, which the provers keep past its scope."""
    scalars = (cell for cell in _loads(universal) if not cell.indices)
    names: dict[Expr, ir.Var] = {cell: ir.Var(cell.array.name, cell.type) for cell in scalars}
    within, condition = (
        walk.rewrite(expr, lambda part: names.get(part, part))
        for expr in (universal.within, universal.condition)
    )
    lets: list[Stmt] = [ir.Let(name, cell, ()) for cell, name in names.items()]
    return lets, replace(universal, within=within, condition=condition)


def _instances(universal: Universal, load: Expr, copy: Copy) -> Iterator[ir.Check]:
    cells = [c for c in universal.cells if isinstance(load, ir.Load) and c.array is load.array]
    if not cells or not isinstance(plain := _before_its_guards(load, copy), ir.Load):
        return
    for cell in cells:
        values: dict[ir.Var, Expr] = {}
        for own, index in zip(cell.indices, plain.indices, strict=True):
            terms = build.linear_terms(own)
            var = next((var for var in universal.variables if terms.get(var) == 1), None)
            offset = build.subtract(own, var) if var else own
            if not set(universal.variables).isdisjoint(walk.variables(offset)):
                break
            if var and var not in values:
                moved = ir.Op("sub", (index, offset), index.type, copy(build.WRAPS))
                values[var] = index if offset == build.ZERO else moved
        if len(values) < len(universal.variables):
            continue
        # The provers know a cell by the spelling of its indices.
        same = (
            build.compare("eq", *pair) for pair in zip(cell.indices, plain.indices, strict=True)
        )
        within = walk.substitute(build.all_of([universal.within, *same]), values)
        stand_in = ir.Var("cell", cell.type)
        condition = walk.rewrite(universal.condition, lambda e: stand_in if e == cell else e)  # noqa: B023
        condition = walk.substitute(condition, values | {stand_in: plain})
        yield ir.Check(build.any_of([build.negate(within), condition]), copy(universal.check.guard))


def _before_its_guards(expr: Expr, copy: Copy) -> Expr | None:
    """The same value if they pass, from which the provers learn nothing of whether they do."""
    operands = [_before_its_guards(operand, copy) for operand in walk.operands(expr)]
    if any(not each or (isinstance(each, ir.Load) and each.array.bound) for each in operands):
        return None
    expr = walk.with_operands(expr, tuple(filter(None, operands)))
    if not isinstance(expr, ir.Op) or not expr.guard:
        return expr
    if expr.name == "within":
        return expr.args[0]
    return replace(expr, guard=copy(build.WRAPS)) if expr.name in _ARITHMETIC else None
