"""Decides that no cell is read before it is written, and that every output is written.

One pass, from the inside out, sums up each block for one array at a time.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace

from sureloop.check.facts import Fact
from sureloop.check.safety.guards import OPERATIONS_PER_FACT
from sureloop.check.safety.products import with_named_products
from sureloop.check.safety.row_lengths import existing_cells, values_of
from sureloop.check.safety.small_cases import value_of
from sureloop.errors import Position
from sureloop.ir import build, domains, walk
from sureloop.ir import nodes as ir
from sureloop.ir.inline import for_each_passed
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.annotations import Intent
from sureloop.language.types import I64
from sureloop.polyhedral.accesses import cell_variables, cells_of, span
from sureloop.polyhedral.affine import between, if_it_passes, is_affine, points, relation
from sureloop.polyhedral.dependences import primed
from sureloop.polyhedral.sets import ALL, NONE, OutOfBudget, Points, budget, intersection


@dataclass(frozen=True)
class _Read:
    """The instances that may find their cell unwritten, and those that surely do."""

    cell: ir.Load
    perhaps: Points
    surely: Points
    loops: tuple[ir.For, ...] = ()


@dataclass(frozen=True)
class _Summary:
    """`must` holds at the block's end, and so is everything where the end is not reached."""

    must: Points = NONE
    may: Points = NONE
    reads: tuple[_Read, ...] = ()
    jumps: dict[ir.Label, Points] = field(default_factory=dict)  # `must`, at each jump
    ends: Points = ALL  # where the end is surely reached, unless a guard fails

    def narrowed(self, perhaps: Points, surely: Points) -> tuple[_Read, ...]:
        return tuple(
            replace(read, perhaps=read.perhaps & perhaps, surely=read.surely & surely)
            for read in self.reads
        )


def decide_initialisation(function: ir.Function) -> tuple[list[Fact], list[ir.Array]]:
    """Also returns the arrays that need a check at run time."""
    facts, unproved, scopes = [], [], _Scopes(function, _known(function))
    for array, block in scopes.all():
        try:
            with budget(4 * OPERATIONS_PER_FACT):
                found = scopes.decide(array, block)
                if array.intent and not array.domain and not is_affine(*array.shape):
                    named = scopes.decide(*with_named_products(array, block, function.sizes))
                    found = named if all(fact.status == "proved" for fact in named) else found
        except OutOfBudget:
            found = [scopes.fact(cell, "guarded") for cell in _reads_of(array, block)]
            found += [_whole_fact(array, "guarded")] if must_be_filled(array) else []
        if any(fact.status != "proved" for fact in found):
            unproved.append(array)
        elif not array.shape and not array.intent:
            continue  # a ledger that listed every use of every variable would hide the rest
        facts += found
    return facts, unproved


def doubts_of(function: ir.Function) -> list[Points]:
    """Where a cell may be left unwritten, and where one surely is."""
    scopes = _Scopes(function, _known(function))
    for array, block in scopes.all():
        with suppress(OutOfBudget), budget(4 * OPERATIONS_PER_FACT):
            scopes.decide(array, block)
    return scopes.doubts


def is_filled(function: ir.Function, array: ir.Array) -> bool:
    """Whether a parameter would do as an output."""
    with suppress(OutOfBudget), budget(OPERATIONS_PER_FACT):
        summary = _Summariser(array).block(function.entry + function.body)
        known = _known(function)
        is_read = any(read.perhaps & known for read in summary.reads)
        return not is_read and existing_cells(array) & known <= summary.must
    return False


def _known(function: ir.Function) -> Points:
    known = intersection(relation("ge", size, 0) for size in function.sizes)
    for length in (length for array in function.arrays for length in array.shape):
        known &= relation("ge", length, 0) if is_affine(length) else ALL
    for scalar in (var for var in function.scalars if not var.type.is_float):
        if scalar.type.strong != I64:
            known &= between(
                build.integer(scalar.type.lowest), scalar, build.integer(scalar.type.highest + 1)
            )
    return known


def read_guard(cell: ir.Load, around: Position) -> ir.Guard:
    """`around` serves for the compiler's own variables, which have no place in the source."""
    at = cell.position or cell.array.position or around
    what = at.text if cell.indices and at.text.startswith(cell.array.name) else _shown(cell.array)
    fault = f"{what} can be read before it is written"
    return ir.Guard("init", f"{what} is written before it is read", at, fault=fault)


def must_be_filled(array: ir.Array) -> bool:
    return bool(array.intent) and not array.may_stay_blank


def _shown(array: ir.Array) -> str:
    return "the result" if array.name.startswith("result.") else array.name


def whole_guard(array: ir.Array) -> ir.Guard:
    assert array.position
    claim = f"every cell of {_shown(array)} is written"
    fault = f"a cell of {_shown(array)} can be left unwritten"
    if array.name == "result" and not array.shape:
        claim, fault = "every path returns a value", "the kernel can end without returning a value"
    return ir.Guard("init", claim, array.position, fault=fault)


def _fact_of(guard: ir.Guard, status: str) -> Fact:
    by = "run" if status == "guarded" else "isl"
    return Fact("init", status, by, guard.claim, guard.position, fault=guard.fault)


def _whole_fact(array: ir.Array, status: str) -> Fact:
    return _fact_of(whole_guard(array), status)


def _reads_of(array: ir.Array, block: Block) -> list[ir.Load]:
    found = [e for e in walk.all_expressions(block) if isinstance(e, ir.Load)]
    for call in (s for s in walk.statements(block) if isinstance(s, ir.Call)):
        passed = zip(call.callee.arrays, call.views, strict=True)
        found += [view.cell for parameter, view in passed if parameter.intent is not Intent.OUT]
    found += [s.source for s in walk.statements(block) if isinstance(s, ir.Move) and s.source]
    return [cell for cell in found if cell.array is array and (cell.position or array.position)]


class _Scopes:
    def __init__(self, function: ir.Function, known: Points) -> None:
        self.function, self.known = function, known
        self.mentions: dict[int, set[ir.Array]] = {}
        self.around: dict[ir.Array, tuple[Callable[[Block], Stmt], ...]] = {}
        self.doubts: list[Points] = []

    def all(self) -> list[tuple[ir.Array, Block]]:
        body, arrays = self.function.entry + self.function.body, self.function.arrays
        return [(a, body) for a in arrays if a.intent is Intent.OUT] + self.locals(body, ())

    def mentioned(self, statement: Stmt) -> set[ir.Array]:
        if id(statement) not in self.mentions:
            own = walk.cells((walk.map_blocks(statement, lambda _: ()),))
            inner = [self.mentioned(s) for block in walk.blocks(statement) for s in block]
            self.mentions[id(statement)] = {cell.array for cell in own}.union(*inner)
        return self.mentions[id(statement)]

    def is_set_first(self, array: ir.Array, block: Block) -> bool:
        """Whether it is a variable whose first mention assigns it, as most are."""
        first = next((s for s in block if array in self.mentioned(s)), None)
        if array.shape or first is None:
            return False
        if any(cell.array is array for e in walk.expressions(first) for cell in _loads(e)):
            return False
        if isinstance(first, ir.Let | ir.Local | ir.Borrow):
            return self.is_set_first(array, first.body)
        return isinstance(first, ir.Store | ir.Atomic | ir.Move | ir.HeapOp)

    def until_last_use(self, array: ir.Array, block: Block) -> Block:
        """A temporary's scope is often all the rest of the kernel."""
        end = len(block)
        while end and array not in self.mentioned(block[end - 1]):
            end -= 1
        if end and isinstance(last := block[end - 1], ir.Let | ir.Local):
            return *block[: end - 1], replace(last, body=self.until_last_use(array, last.body))
        return block[:end]

    def locals(
        self, block: Block, around: tuple[Callable[[Block], Stmt], ...]
    ) -> list[tuple[ir.Array, Block]]:
        """Each local array with its scope. `around` rebuilds the way to that scope."""
        found = []
        for number, statement in enumerate(block, 1):
            if isinstance(statement, ir.Local):
                unsure = [a for a in statement.arrays if not self.is_set_first(a, statement.body)]
                found += [(a, self.until_last_use(a, statement.body)) for a in unsure]
                self.around.update(dict.fromkeys(statement.arrays, around))
            for inner in walk.blocks(statement):
                found += self.locals(inner, (*around, _entering(statement, inner)))
            around += _passing(statement) if number < len(block) else ()
        return found

    def fact(self, cell: ir.Load, status: str) -> Fact:
        return _fact_of(read_guard(cell, self.function.position), status)

    def decide(self, array: ir.Array, block: Block) -> list[Fact]:
        summary = _Summariser(array).block(block)
        reads = [read for read in summary.reads if read.perhaps]
        if reads and not array.intent:
            reads = list(_reach(self.around[array], reads))
        facts = [self.fact(cell, "proved") for cell in _reads_of(array, block)]
        for read in reads:
            self.doubts += read.perhaps & self.known, read.surely & self.known
            if found := read.surely & self.known:
                other = "declare the array InOut" if array.intent else "start from np.zeros"
                fix = f"assign it first, or {other}" if array.shape else "assign it on every path"
                facts.append(self.refute(self.fact(read.cell, "refuted"), found, read, fix))
            elif read.perhaps & self.known:
                facts.append(self.fact(read.cell, "guarded"))
        if must_be_filled(array):
            facts.append(self.whole(array, summary))
        return facts

    def whole(self, array: ir.Array, summary: _Summary) -> Fact:
        cells = existing_cells(array) & self.known
        if cells <= summary.must:
            return _whole_fact(array, "proved")
        missed = (cells & summary.ends) - summary.may
        self.doubts += cells - summary.must, missed
        if not missed or not is_affine(*array.shape) or domains.is_ragged(array):
            return _whole_fact(array, "guarded")
        fix = "write the rest too, or declare it InOut" if array.shape else "return on every path"
        return self.refute(
            _whole_fact(array, "refuted"), missed, _Read(ir.Load(array), NONE, NONE), fix
        )

    def refute(self, fact: Fact, found: Points, read: _Read, fix: str) -> Fact:
        array = read.cell.array
        inputs = [v for v in self.function.sizes + self.function.scalars if not v.type.is_float]
        indices = [loop.index for loop in read.loops]
        values = found.smallest([*inputs, *indices, *cell_variables(array)])
        witness = {var.name: values[var] for var in inputs}
        for loop in read.loops:
            shown = value_of(if_it_passes(loop.shown or loop.index), values)
            witness.update({} if shown is None else {loop.index.name: shown})
        place = ", ".join(str(values[axis]) for axis in cell_variables(array))
        notes = (f"{array.name}[{place}] has not been written",) if array.shape else ()
        return replace(fact, code="uninitialised", witness=witness, fix=fix, notes=notes)


def _loads(expr: Expr) -> list[ir.Load]:
    return [part for part in walk.subexpressions(expr) if isinstance(part, ir.Load)]


def _entering(statement: Stmt, inner: Block) -> Callable[[Block], Stmt]:
    if isinstance(statement, ir.If):
        condition = statement.condition
        return lambda b: ir.If(condition if inner is statement.then else build.negate(condition), b)
    unsure = isinstance(statement, ir.For) and walk.escaping_labels(inner)
    return lambda b: walk.map_blocks(statement, lambda _: (ir.Forever(b),) if unsure else b)


def _passing(statement: Stmt) -> tuple[Callable[[Block], Stmt], ...]:
    if isinstance(statement, ir.Check):
        return (lambda block: ir.If(statement.condition, block),)
    return (ir.Forever,) if walk.escaping_labels((statement,)) else ()


def _reach(around: tuple[Callable[[Block], Stmt], ...], reads: list[_Read]) -> tuple[_Read, ...]:
    """Narrow the reads of a local array to the instances in which its scope is entered."""
    summary = _Summary(reads=tuple(reads))
    for wrap in reversed(around):
        match statement := wrap(()):
            case ir.If(condition):
                summary = _Summary(reads=summary.narrowed(*_sides(condition, True)))
            case ir.For(body=body):
                summary = _Summary(reads=_in_loop(statement, summary, exact=not body))
            case ir.Let():
                summary = _Summary(reads=_bound(statement, summary).reads)
            case ir.Forever():
                summary = _Summary(reads=summary.narrowed(ALL, NONE))
    return summary.reads


def _sides(condition: Expr, holds: bool) -> tuple[Points, Points]:
    """Where the condition may have this value, and where it surely has."""
    match condition := if_it_passes(condition):
        case ir.Op("not", (operand,)):
            return _sides(operand, not holds)
        case ir.Op("both" | "either" as name, (left, right)):
            (a, b), (c, d) = _sides(left, holds), _sides(right, holds)
            return (a & c, b & d) if (name == "both") == holds else (a | c, b | d)
    return (points(condition, holds),) * 2 if is_affine(condition) else (ALL, NONE)


def _in_loop(loop: ir.For, body: _Summary, exact: bool) -> tuple[_Read, ...]:
    domain = span(loop.index, loop.start, loop.stop)
    exact &= is_affine(if_it_passes(loop.start), if_it_passes(loop.stop))
    reads = body.narrowed(domain, domain if exact else NONE)
    return tuple(replace(read, loops=(loop, *read.loops)) for read in reads)


def _bound(let: ir.Let, body: _Summary, array: ir.Array | None = None) -> _Summary:
    var = let.var
    known = values_of(var, if_it_passes(let.value), array)

    def always(cells: Points) -> Points:
        return cells.for_all(var, known) if cells.mentions(var) else cells

    def ever(cells: Points) -> Points:
        return (cells & known).for_some([var]) if cells.mentions(var) else cells

    reads = tuple(replace(r, perhaps=ever(r.perhaps), surely=always(r.surely)) for r in body.reads)
    jumps = {label: always(must) for label, must in body.jumps.items()}
    return _Summary(always(body.must), ever(body.may), reads, jumps, always(body.ends))


def _meet(left: dict[ir.Label, Points], right: dict[ir.Label, Points]) -> dict[ir.Label, Points]:
    return {label: left.get(label, ALL) & right.get(label, ALL) for label in {**left, **right}}


class _Summariser:
    def __init__(self, array: ir.Array) -> None:
        self.array = array

    def block(self, block: Block) -> _Summary:
        total = _Summary()
        for statement in block:
            total = _then(total, self.statement(statement))
            if total.must is ALL:
                break
        return total

    def statement(self, statement: Stmt) -> _Summary:
        reads = [read for e in walk.expressions(statement) for read in self.reads(e, ALL, ALL)]
        effect = self.effect(statement)
        return replace(effect, reads=(*reads, *effect.reads))

    def reads(self, expr: Expr, perhaps: Points, surely: Points) -> list[_Read]:
        if not any(
            isinstance(e, ir.Load) and e.array is self.array for e in walk.subexpressions(expr)
        ):
            return []
        found = []
        for number, operand in enumerate(walk.operands(expr)):
            may, must = ALL, ALL
            if number and isinstance(expr, ir.Op) and expr.name in ("select", "both", "either"):
                may, must = _sides(expr.args[0], number == 1 and expr.name != "either")
            found += self.reads(operand, perhaps & may, surely & must)
        if isinstance(expr, ir.Load) and expr.array is self.array:
            cells = cells_of(expr) & existing_cells(self.array)
            is_sure = _is_exact(expr) and not domains.is_ragged(self.array)
            found.append(_Read(expr, cells & perhaps, cells & surely if is_sure else NONE))
        return found

    def effect(self, statement: Stmt) -> _Summary:
        match statement:
            case ir.Store(target) if target.array is self.array:
                cells = cells_of(target)
                return _Summary(cells if _is_exact(target) else NONE, cells)
            case ir.Atomic(old=ir.Load(array) as old) | ir.HeapOp(result=ir.Load(array) as old) if (
                array is self.array
            ):
                return _Summary(cells_of(old), cells_of(old))
            case ir.Check(condition):
                return _Summary(must=_sides(condition, False)[1], ends=_sides(condition, True)[0])
            case ir.If():
                return self.branch(statement)
            case ir.For():
                return self.loop(statement)
            case ir.Forever(body):
                inner = self.block(body)
                return _Summary(ALL, inner.may, inner.narrowed(ALL, ALL), inner.jumps, NONE)
            case ir.Labelled(label, body):
                inner = self.block(body)
                jumps = dict(inner.jumps)
                must = inner.must & jumps.pop(label, ALL)
                ends = inner.ends if jumps or label not in inner.jumps else ALL - (must - inner.may)
                return _Summary(must, inner.may, inner.reads, jumps, ends)
            case ir.Exit(label):
                return _Summary(ALL, jumps={label: NONE}, ends=NONE)
            case ir.Let(body=body):
                return _bound(statement, self.block(body), self.array)
            case ir.Local(body=body) | ir.Borrow(body=body):
                return self.block(body)
            case ir.Move(slot) if slot.array is self.array:
                return _Summary(ALL, ALL)
            case ir.Move(source=ir.Load(array) as source) if array is self.array and array.shape:
                cells = existing_cells(array)
                return _Summary(
                    reads=(_Read(source, cells, cells if is_affine(*array.shape) else NONE),)
                )
            case ir.Call():
                return self.block(_as_loops(statement, self.array))
        return _Summary()

    def branch(self, statement: ir.If) -> _Summary:
        total = _Summary(must=ALL)
        for holds, block in ((True, statement.then), (False, statement.otherwise)):
            inner, (perhaps, surely) = self.block(block), _sides(statement.condition, holds)
            elsewhere = ALL - perhaps
            total = _Summary(
                total.must & (inner.must | elsewhere),
                total.may | (inner.may & perhaps),
                total.reads + inner.narrowed(perhaps, surely),
                _meet(total.jumps, {label: m | elsewhere for label, m in inner.jumps.items()}),
                total.ends & (inner.ends | elsewhere),
            )
        return total

    def loop(self, loop: ir.For) -> _Summary:
        body, index = self.block(loop.body), loop.index
        if body.may is NONE and not body.reads and not body.jumps:
            return _Summary()
        domain = span(index, loop.start, loop.stop)
        exact = is_affine(if_it_passes(loop.start), if_it_passes(loop.stop))
        sure_domain = domain if exact else NONE

        def before(cells: Points) -> Points:
            earlier = cells.rename({index: primed(index)}) & relation("lt", primed(index), index)
            return earlier.for_some([primed(index)])

        must, may = body.must & sure_domain, body.may & domain
        so_far = _Summary()
        if body.reads or body.jumps:
            so_far = _Summary(before(must), before(may), ends=ALL - before(domain - body.ends))
        body = _then(so_far, body)
        jumps = {label: cells.for_all(index, domain) for label, cells in body.jumps.items()}
        reads, ends = _in_loop(loop, body, exact), body.ends.for_all(index, domain)
        return _Summary(must.for_some([index]), may.for_some([index]), reads, jumps, ends)


def _then(first: _Summary, second: _Summary) -> _Summary:
    reads = [
        replace(read, perhaps=left, surely=(read.surely & first.ends) - first.may)
        for read in second.reads
        if (left := read.perhaps - first.must)
    ]
    return _Summary(
        first.must | second.must,
        first.may | second.may,
        (*first.reads, *reads),
        _meet(first.jumps, {label: first.must | must for label, must in second.jumps.items()}),
        first.ends & second.ends,
    )


def _is_exact(cell: ir.Load) -> bool:
    return is_affine(*map(if_it_passes, cell.indices))


def _as_loops(call: ir.Call, array: ir.Array) -> Block:
    """By contract a callee may read all of its inputs, and then writes all of its outputs."""
    reads: Block = ()
    writes: Block = ()
    for parameter, view in zip(call.callee.arrays, call.views, strict=True):
        if view.cell.array is array and parameter.intent is Intent.OUT:
            store = ir.Store(view.cell, ir.Const(0, array.type))
            writes += for_each_passed(call, parameter, view, (store,))
        elif view.cell.array is array:
            reads += for_each_passed(
                call, parameter, view, (ir.Let(ir.Var("read"), view.cell, ()),)
            )
    return reads + writes
