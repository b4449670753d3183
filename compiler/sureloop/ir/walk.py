"""Generic traversals, so that no pass has to remember to descend."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from operator import is_

from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.operations import LAZY
from sureloop.language.annotations import Intent
from sureloop.language.types import INT

_ANYWHERE = (ir.Const(0, INT),) * 2
_HasBody = ir.For | ir.Forever | ir.Labelled | ir.Let | ir.Local | ir.Borrow | ir.Launch


def operands(expr: Expr) -> tuple[Expr, ...]:
    if isinstance(expr, ir.Op):
        return expr.args
    return expr.indices if isinstance(expr, ir.Load) else ()


def with_operands(expr: Expr, new: tuple[Expr, ...]) -> Expr:
    if isinstance(expr, ir.Op):
        return ir.Op(expr.name, new, expr.type, expr.guard, expr.loose, expr.position)
    return ir.Load(expr.array, new, expr.position) if isinstance(expr, ir.Load) else expr


def subexpressions(*roots: Expr) -> Iterator[Expr]:
    pending = list(reversed(roots))
    while pending:
        expr = pending.pop()
        yield expr
        if isinstance(expr, ir.Op):
            pending += expr.args[::-1]
        elif isinstance(expr, ir.Load):
            pending += expr.indices[::-1]


def variables(*roots: Expr) -> list[ir.Var]:
    return list(dict.fromkeys(e for e in subexpressions(*roots) if isinstance(e, ir.Var)))


def mentions(wanted: Collection[ir.Var], *roots: Expr) -> bool:
    return any(var in wanted for var in variables(*roots))


def rewrite(expr: Expr, rule: Callable[[Expr], Expr]) -> Expr:
    """Apply a rule to each node, operands first."""
    if old := operands(expr):
        new = [rewrite(operand, rule) for operand in old]
        if not all(map(is_, old, new)):
            expr = with_operands(expr, tuple(new))
    return rule(expr)


def substitute(expr: Expr, values: Mapping[ir.Var, Expr]) -> Expr:
    return rewrite(expr, lambda e: values.get(e, e) if isinstance(e, ir.Var) else e)


def blocks(statement: Stmt) -> tuple[Block, ...]:
    if isinstance(statement, ir.If):
        return statement.then, statement.otherwise
    if isinstance(statement, _HasBody):
        return (statement.body,)
    return ()


def map_blocks(statement: Stmt, change: Callable[[Block], Block]) -> Stmt:
    if isinstance(statement, ir.If):
        then, otherwise = change(statement.then), change(statement.otherwise)
        origin, is_eager = statement.origin, statement.is_eager
        return ir.If(statement.condition, then, otherwise, origin=origin, is_eager=is_eager)
    if isinstance(statement, _HasBody):
        body = change(statement.body)
        is_same = len(body) == len(statement.body) and all(map(is_, body, statement.body))
        return statement if is_same else replace(statement, body=body)
    return statement


def statements(block: Iterable[Stmt]) -> Iterator[Stmt]:
    """Every statement at any depth, in source order."""
    pending = list(block)[::-1]
    while pending:
        statement = pending.pop()
        yield statement
        for inner in reversed(blocks(statement)):
            pending += reversed(inner)


def rewrite_statements(block: Block, rule: Callable[[Stmt], Iterable[Stmt]]) -> Block:
    """Replace each statement by any number of others, inner ones first."""
    return tuple(
        new
        for old in block
        for new in rule(map_blocks(old, lambda inner: rewrite_statements(inner, rule)))
    )


def expressions(statement: Stmt) -> tuple[Expr, ...]:
    """What the statement itself evaluates. A store's target counts only with its indices."""
    match statement:
        case ir.Store():
            return statement.value, *statement.target.indices
        case ir.Atomic():
            return *statement.operands, statement.cell
        case ir.Check():
            return statement.condition, *(value for _, value in statement.shown)
        case ir.If():
            return (statement.condition,)
        case ir.For():
            return statement.start, statement.stop, *filter(None, [statement.work])
        case ir.Let():
            return (statement.value,)
        case ir.Prefetch():
            return (statement.cell,)
        case ir.Launch():
            return *statement.blocks, *statement.threads
        case ir.Intrinsic():
            return statement.args
        case ir.Local():
            return tuple(length for array in statement.arrays for length in array.shape)
        case ir.Move(source=ir.Load() as source) if source.array.is_slot:
            return (source,)
        case ir.Borrow():
            return statement.slot, *statement.array.shape, *statement.strides
        case ir.HeapOp():
            return *statement.operands, *statement.reads
        case ir.Call():
            parts = [e for view in statement.views for e in (*view.cell.indices, *view.shape)]
            return *statement.values, *parts, *statement.roots
    return ()


def all_expressions(block: Iterable[Stmt]) -> Iterator[Expr]:
    return subexpressions(*(e for statement in statements(block) for e in expressions(statement)))


def map_expressions(statement: Stmt, change: Callable[[Expr], Expr]) -> Stmt:
    """Change the statement's own expressions. A target goes through `change` too, as a load."""

    def cell(load: ir.Load) -> ir.Load:
        changed = change(load)
        assert isinstance(changed, ir.Load)
        return changed

    match statement:
        case ir.Store(target, value, join, origin):
            return ir.Store(cell(target), change(value), join, origin)
        case ir.Atomic(cell=target, operands=operands, old=old):
            operands, old = tuple(map(change, operands)), old and cell(old)
            return replace(statement, cell=cell(target), operands=operands, old=old)
        case ir.Check(condition, guard, shown, origin):
            shown = tuple((name, change(value)) for name, value in shown)
            return ir.Check(change(condition), guard, shown, origin)
        case ir.If(condition, then, otherwise, origin=origin, is_eager=is_eager):
            return ir.If(change(condition), then, otherwise, origin=origin, is_eager=is_eager)
        case ir.For(start=start, stop=stop, shown=index, work=work):
            start, stop = change(start), change(stop)
            index, work = index and change(index), work and change(work)
            return replace(statement, start=start, stop=stop, shown=index, work=work)
        case ir.Let(var, value, body, origin):
            return ir.Let(var, change(value), body, origin)
        case ir.Prefetch(target):
            return ir.Prefetch(cell(target))
        case ir.Launch(blocks=(x, y, z), threads=(along, across)):
            threads = change(along), change(across)
            return replace(statement, blocks=(change(x), change(y), change(z)), threads=threads)
        case ir.Intrinsic(_, args, writes):
            return replace(statement, args=(*map(change, args),), writes=(*map(cell, writes),))
        case ir.Move(slot, source):
            return replace(statement, slot=cell(slot), source=source and cell(source))
        case ir.Borrow(slot=slot, strides=strides):
            return replace(statement, slot=cell(slot), strides=tuple(map(change, strides)))
        case ir.HeapOp(operands=operands, result=result, reads=read, writes=written):
            operands, result = tuple(map(change, operands)), result and cell(result)
            read, written = tuple(map(cell, read)), tuple(map(cell, written))
            return replace(statement, operands=operands, result=result, reads=read, writes=written)
        case ir.Call(_, values, views, roots=roots):
            moved = [ir.View(cell(v.cell), v.axes, tuple(map(change, v.shape))) for v in views]
            values, roots = tuple(map(change, values)), tuple(map(change, roots))
            return replace(statement, values=values, views=tuple(moved), roots=roots)
    return statement


def rewrite_block(block: Block, rule: Callable[[Expr], Expr]) -> Block:
    """Apply an expression rule everywhere, in the shapes of local arrays too."""
    reshaped: dict[ir.Array, ir.Array] = {}

    def retarget(expr: Expr) -> Expr:
        if isinstance(expr, ir.Load) and expr.array in reshaped:
            expr = ir.Load(reshaped[expr.array], expr.indices, expr.position)
        return rule(expr)

    def visit(statement: Stmt) -> Stmt:
        if isinstance(statement, ir.Local | ir.Borrow):
            for array in declared_by(statement):
                shape = tuple(rewrite(length, retarget) for length in array.shape)
                if shape != array.shape:
                    reshaped[array] = replace(array, shape=shape)
            statement = _declaring(statement, reshaped)
        statement = map_expressions(statement, lambda e: rewrite(e, retarget))
        if isinstance(statement, ir.Traceable) and (old := statement.origin):
            origin = rewrite_origin(old, retarget)
            statement = statement if origin is old else replace(statement, origin=origin)
        return map_blocks(statement, lambda inner: tuple(map(visit, inner)))

    return tuple(map(visit, block))


def rewrite_origin(origin: ir.Origin, rule: Callable[[Expr], Expr]) -> ir.Origin:
    indices = tuple(rewrite(index, rule) for index in origin.indices)
    equations = tuple((rewrite(a, rule), rewrite(b, rule)) for a, b in origin.equations)
    cell = tuple(rewrite(index, rule) for index in origin.cell)
    is_same = (indices, equations, cell) == (origin.indices, origin.equations, origin.cell)
    return origin if is_same else ir.Origin(origin.number, indices, equations, origin.moves, cell)


def substitute_block(block: Block, values: Mapping[ir.Var, Expr]) -> Block:
    return rewrite_block(block, lambda e: values.get(e, e) if isinstance(e, ir.Var) else e)


def clone(block: Block, rename_var: Callable[[str], str] = str) -> Block:
    """A copy with vars, local arrays and labels of its own."""
    vars: dict[ir.Var, ir.Var] = {}
    arrays: dict[ir.Array, ir.Array] = {}
    labels: dict[ir.Label, ir.Label] = {}
    for statement in statements(block):
        if isinstance(statement, ir.For | ir.Let):
            var = statement.index if isinstance(statement, ir.For) else statement.var
            vars[var] = replace(var, name=rename_var(var.name))
        elif isinstance(statement, ir.Local | ir.Borrow):
            for array in declared_by(statement):
                arrays[array] = replace(
                    array, shape=tuple(substitute(n, vars) for n in array.shape)
                )
        elif isinstance(statement, ir.Labelled):
            labels[statement.label] = replace(statement.label)

    def rebind(statement: Stmt) -> Block:
        match statement:
            case ir.For():
                reductions = tuple((arrays.get(a, a), op) for a, op in statement.reductions)
                return (replace(statement, index=vars[statement.index], reductions=reductions),)
            case ir.Let():
                return (replace(statement, var=vars[statement.var]),)
            case ir.Local() | ir.Borrow():
                return (_declaring(statement, arrays),)
            case ir.Labelled() | ir.Exit():
                return (replace(statement, label=labels.get(statement.label, statement.label)),)
        return (statement,)

    def rename(expr: Expr) -> Expr:
        if isinstance(expr, ir.Load) and expr.array in arrays:
            return ir.Load(arrays[expr.array], expr.indices, expr.position)
        return vars.get(expr, expr) if isinstance(expr, ir.Var) else expr

    return rewrite_block(rewrite_statements(block, rebind), rename)


def targets(statement: Stmt) -> list[ir.Load]:
    """The cells that the statement itself may write."""
    if isinstance(statement, ir.Call):
        passed = zip(statement.callee.arrays, statement.views, strict=True)
        anywhere = [ir.Load(region, _ANYWHERE) for region in statement.stores]
        return [view.cell for array, view in passed if array.intent is not Intent.IN] + anywhere
    if isinstance(statement, ir.HeapOp):
        return [*statement.writes, *filter(None, [statement.result])]
    if isinstance(statement, ir.Borrow):
        return [statement.slot] * statement.writes
    if isinstance(statement, ir.Atomic):
        return [statement.cell, *filter(None, [statement.old])]
    if isinstance(statement, ir.Intrinsic):
        return list(statement.writes)
    if isinstance(statement, ir.Move):
        return [statement.slot]
    return [statement.target] if isinstance(statement, ir.Store) else []


def written_arrays(block: Iterable[Stmt]) -> list[ir.Array]:
    return list(dict.fromkeys(cell.array for s in statements(block) for cell in targets(s)))


def cells(block: Block) -> list[ir.Load]:
    """Every cell that is read or written, once for each mention."""
    found = [e for e in all_expressions(block) if isinstance(e, ir.Load)]
    for statement in statements(block):
        is_call = isinstance(statement, ir.Call)
        found += [v.cell for v in statement.views] if is_call else targets(statement)  # type: ignore[union-attr]
        if isinstance(statement, ir.Move) and statement.source and statement.source.indices:
            found.append(statement.source)
    return found


def cells_in(*roots: Expr) -> list[ir.Load]:
    return [expr for expr in subexpressions(*roots) if isinstance(expr, ir.Load)]


def free_variables(block: Block) -> list[ir.Var]:
    bound = {s.index for s in statements(block) if isinstance(s, ir.For)}
    bound |= {s.var for s in statements(block) if isinstance(s, ir.Let)}
    used = dict.fromkeys(e for e in all_expressions(block) if isinstance(e, ir.Var))
    return [var for var in used if var not in bound]


def escaping_labels(block: Block) -> set[ir.Label]:
    """The labels outside the block that it may jump to."""
    inside = list(statements(block))
    jumps = {s.label for s in inside if isinstance(s, ir.Exit)}
    return jumps - {s.label for s in inside if isinstance(s, ir.Labelled)}


def contains_loop(block: Block) -> bool:
    return any(isinstance(s, ir.For | ir.Forever) for s in statements(block))


def has_guard(*roots: Expr) -> bool:
    return any(isinstance(e, ir.Op) and e.guard for e in subexpressions(*roots))


def can_fail(block: Block) -> bool:
    """A check of `True` only keeps a schedule from moving things past it."""
    guards = [expr.guard for expr in all_expressions(block) if isinstance(expr, ir.Op)]
    for statement in statements(block):
        match statement:
            case ir.Check(ir.Const(True)):
                pass
            case ir.Atomic() | ir.Check():
                guards.append(statement.guard)
    return any(guard and guard.raises for guard in guards)


def reads_memory(*roots: Expr) -> bool:
    return any(isinstance(e, ir.Load) for e in subexpressions(*roots))


def size(expr: Expr) -> int:
    return sum(1 for _ in subexpressions(expr))


def certain_loads(expr: Expr) -> set[ir.Load]:
    """The cells that evaluating the expression reads, whatever their values."""
    lazy = isinstance(expr, ir.Op) and expr.name in LAZY
    found = {cell for part in operands(expr)[: 1 if lazy else None] for cell in certain_loads(part)}
    return found | {expr} if isinstance(expr, ir.Load) else found


def declared_arrays(block: Iterable[Stmt]) -> list[ir.Array]:
    return [array for statement in statements(block) for array in declared_by(statement)]


def declared_by(statement: Stmt) -> tuple[ir.Array, ...]:
    if isinstance(statement, ir.Borrow):
        return (statement.array,)
    return statement.arrays if isinstance(statement, ir.Local) else ()


def _declaring(statement: ir.Local | ir.Borrow, new: Mapping[ir.Array, ir.Array]) -> Stmt:
    arrays = tuple(new.get(array, array) for array in declared_by(statement))
    if isinstance(statement, ir.Local):
        return ir.Local(arrays, statement.body)
    return replace(statement, array=arrays[0])


def scoped(scalars: Iterable[ir.Array], block: Block) -> Block:
    """Declares those that the block mentions."""
    used = {cell.array for cell in cells(block)}
    arrays = tuple(scalar for scalar in scalars if scalar in used)
    return (ir.Local(arrays, block),) if arrays else block


def without_locals(block: Block, arrays: Collection[ir.Array]) -> Block:
    """Takes out their declarations."""

    def undeclare(local: Stmt) -> Block:
        if not isinstance(local, ir.Local) or not any(array in arrays for array in local.arrays):
            return (local,)
        kept = tuple(array for array in local.arrays if array not in arrays)
        return (ir.Local(kept, local.body),) if kept else local.body

    return rewrite_statements(block, undeclare)


def replace_arrays(block: Block, arrays: Mapping[ir.Array, ir.Array]) -> Block:
    """The arrays are declared outside the block."""

    def move(expr: Expr) -> Expr:
        if isinstance(expr, ir.Load) and expr.array in arrays:
            return ir.Load(arrays[expr.array], expr.indices, expr.position)
        return expr

    def retag(loop: Stmt) -> Block:
        if not isinstance(loop, ir.For):
            return (loop,)
        return (
            replace(loop, reductions=tuple((arrays.get(a, a), op) for a, op in loop.reductions)),
        )

    return rewrite_statements(rewrite_block(block, move), retag)
