"""Python's statements."""

from __future__ import annotations

import ast
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from sureloop.capture import schemas
from sureloop.capture.groups import Constants, Listed, Opaque, Structured, Timed
from sureloop.capture.snapshot import assigned_names
from sureloop.errors import Refusal
from sureloop.frontend.building import syntax
from sureloop.frontend.building.draft import Skipped
from sureloop.frontend.building.tags import Generator, form_on_heap, is_a
from sureloop.frontend.building.values import (
    ARRAYS,
    NO_NUMBER,
    NONE,
    SCALARS,
    UNBOUND,
    AlreadyReported,
    Broken,
    Choice,
    Elementwise,
    Ragged,
    Slice,
    Static,
    Union,
    Unreached,
    Value,
    describe,
)
from sureloop.frontend.flow import joins, loops, speculation, splitting
from sureloop.frontend.frame import RETURNED, Frame
from sureloop.frontend.indexing import arrays, elementwise, ragged, scatters, slices, windows
from sureloop.frontend.inference.liveness import mentioned
from sureloop.frontend.library import cooperative
from sureloop.frontend.numbers import unions, variables
from sureloop.frontend.objects import instances, lists, prelude, protocols, records, words
from sureloop.frontend.python import (
    accumulators,
    closures,
    exceptions,
    iteration,
    numba_types,
    set_order,
    tasks,
)
from sureloop.frontend.python.expressions import (
    BINARY,
    attribute_of,
    binary,
    item_of,
    note_promotion,
)
from sureloop.frontend.python.unsupported import unsupported
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.language.tasks import tasks as sureloop_tasks

_FEW_REBINDINGS = 3


def read_block(frame: Frame, block: list[ast.stmt]) -> None:
    liveness, number = frame.liveness, 0
    if block and block[0] not in liveness.before:
        liveness.add(block, frame.names)  # the frontend wrote it, for a generator
    while number < len(block) and frame.reachable:
        node, end = block[number], number + 1
        selector = joins.selector_among(frame, mentioned(node) & liveness.before[node])
        if selector is None:
            _read_statement(frame, node)
        else:
            chosen = {
                n
                for n, v in frame.names.items()
                if isinstance(v, Choice) and v.selector == selector
            }
            end = 1 + max(k for k, other in enumerate(block) if chosen & mentioned(other))
            binds = [k for k in range(number, end) if chosen & {*assigned_names([block[k]])}]
            # Each of those may branch again, so the paths must meet before they multiply.
            end = binds[0] + 1 if len(binds) > _FEW_REBINDINGS else end
            live = liveness.before[node], liveness.after[block[end - 1]]
            joins.split(frame, selector, partial(read_block, frame, block[number:end]), node, live)
        number = end


def _read_statement(frame: Frame, node: ast.stmt) -> None:
    """A refused statement is reported and skipped, so that one run finds the others too."""
    builder, before, outer = frame.builder, frame.names, frame.statement
    frame.names, frame.statement, depth = dict(before), node, len(builder.scope)
    frame.unit.selections.clear()
    dialect = getattr(node, "dialect", None) and frame.dialect
    if dialect:
        frame.dialect = node.dialect  # type: ignore[attr-defined]
    with builder.inner() as draft:
        try:
            live = frame.liveness.after.get(node, frozenset[str]())
            speculation.read_statement(frame, partial(_statement, frame, node), node, live)
            _flag_tests(frame, builder.scope[depth:], node)
        except Unreached:
            frame.reachable = False
        except (Refusal, AlreadyReported) as error:
            draft += error.diagnostics if isinstance(error, Refusal) else [Skipped()]
            frame.unit.refused.extend(getattr(error, "diagnostics", ()))
            frame.names = {**before, **dict.fromkeys(assigned_names([node]), Broken())}
            frame.reachable = True
            if isinstance(node, ast.Return):
                frame.names[RETURNED] = Broken()
        opened, known = builder.scope[depth:], builder.facts.rows
    builder.facts.rows, frame.statement = known, outer
    if dialect:
        frame.dialect = dialect
    frame.unit.selections.clear()
    changed = [value for name, value in frame.names.items() if before.get(name) is not value]
    if opened and not all(map(frame.is_in_scope, changed)):
        # A name refers to what the statement declared, so that must last.
        builder.draft += draft
        builder.scope += opened
    else:
        builder.emit(draft)


def _flag_tests(frame: Frame, opened: Collection[object], node: ast.stmt) -> None:
    """A union's test is seldom read, and so must not prolong what the statement declared."""
    for name, value in frame.names.items() if opened and frame.reachable else ():
        tests = [case.test for case in value.cases] if isinstance(value, Union) else []
        if any(var in opened for var in walk.variables(*tests)):
            place = frame.variable(name, variables.form_of(value))
            frame.carry(frame.edge(), name, place, node)
            frame.names[name] = place


def _statement(frame: Frame, node: ast.stmt) -> None:
    accumulators.note(frame, node)
    if isinstance(node, ast.For | ast.While):
        _pin_references(frame, node)
    match node:
        case ast.Pass() | ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
            pass
        case ast.Expr(value):
            frame.hold(frame.options(value))
        case ast.Raise():
            exceptions.read_raise(frame, node)
        case ast.If(test, [ast.Raise() as failure], []):
            exceptions.read_raise(frame, failure, test)
        case ast.Try():
            exceptions.read_try(frame, node)
        case ast.With([ast.withitem(ast.Call() as manager, None)], body) if _is_errstate(
            frame, manager
        ):
            frame.run(body)  # a kernel never warns
        case ast.With([ast.withitem(ast.Call(manager, [], []), ast.Name(name))]) if (
            frame.snapshot.outside.get(ast.unparse(manager)) is sureloop_tasks
        ):
            tasks.read_with(frame, node, name)
        case ast.Delete(targets):
            for target in targets:
                _delete(frame, target)
        case ast.FunctionDef(name):
            frame.assign(name, closures.define(frame, node))
        case syntax.Block():
            loops.read_labelled(frame, node)
        case syntax.Leave():
            frame.jump(frame.blocks[node.label])
        case ast.Assign([ast.Name()], ast.IfExp() as choice) if _names_an_array(frame, choice):
            frame.run(_as_if(frame, node, choice))
        case ast.Assign(targets, value):
            _assign(frame, targets, value, node)
        case ast.AnnAssign(target, value=ast.expr() as value):
            _assign(frame, [target], value, node)
        case ast.AugAssign(op=operator) if type(operator) in BINARY:
            _update(frame, node)
        case ast.If():
            _if(frame, node)
        case ast.For(iter=over) if cooperative.role_of(frame, over):
            cooperative.read_for(frame, node, partial(bind, frame))
        case ast.For():
            _for(frame, node)
        case ast.While():
            loops.read_while(frame, node)
        case ast.Break():
            frame.jump(frame.loops[-1][0])
        case ast.Continue():
            frame.jump(frame.loops[-1][1])
        case ast.Return():
            _return(frame, node)
        case ast.Assert():
            exceptions.read_assert(frame, node)
        case _:
            raise unsupported(frame, node)


def _names_an_array(frame: Frame, choice: ast.IfExp) -> bool:
    sides = (side for side in (choice.body, choice.orelse) if isinstance(side, ast.Name))
    return any(isinstance(frame.names.get(side.id), ir.View) for side in sides)


def _as_if(frame: Frame, node: ast.Assign, choice: ast.IfExp) -> list[ast.stmt]:
    """The array that the name had is then free to be the new one's home, which saves a copy."""
    if node not in frame.desugared:
        sides: list[list[ast.stmt]] = [
            [ast.copy_location(ast.Assign(node.targets, side), node)]
            for side in (choice.body, choice.orelse)
        ]
        frame.desugared[node] = [ast.copy_location(ast.If(choice.test, *sides), node)]
        frame.liveness.add(frame.desugared[node], frame.liveness.after[node])
    return frame.desugared[node]


def _is_errstate(frame: Frame, call: ast.Call) -> bool:
    """Unless it asks for an exception."""
    is_quiet = all(
        ast.unparse(keyword.value) in ("'ignore'", "'warn'") for keyword in call.keywords
    )
    return is_quiet and frame.snapshot.outside.get(ast.unparse(call.func)) is np.errstate


def _for(frame: Frame, node: ast.For) -> None:
    over = protocols.iterable(frame, frame.value(node.iter), node.iter)
    if is_a(over, Generator):
        iteration.read_for(frame, node, over)
        return
    is_set = form_on_heap(over) == "set" or (is_a(over, Constants) and over.tag.form == "set")
    if is_set and set_order.iterations_commute(frame, node):
        over = protocols.unordered(over)
    loops.read_for(frame, node, over, partial(bind, frame))
    if is_set and frame.reachable and not set_order.counts_exactly(frame, node):
        raise set_order.refused(frame, node.iter)


def _pin_references(frame: Frame, loop: ast.For | ast.While) -> None:
    """A loop can then read the fields of what it does not rebind, once and before it starts."""
    for name in sorted(mentioned(loop) - frame.unsure - {*assigned_names([loop])}):
        if is_a(value := frame.names.get(name), schemas.Pointer, schemas.Cells):
            frame.names[name] = frame.hold(value) if walk.reads_memory(*value) else value


def _delete(frame: Frame, target: ast.expr) -> None:
    match target:
        case ast.Name(name):
            frame.names[name] = UNBOUND
        case ast.Subscript():
            owner, index = frame.values([target.value, target.slice])
            protocols.delete_item(frame, words.present(frame, owner, target), index, target)
        case _:
            raise unsupported(frame, target)


def _assign(frame: Frame, targets: list[ast.expr], source: ast.expr, node: ast.stmt) -> None:
    def use(value: Value) -> None:
        simple = len(targets) == 1 and not isinstance(targets[0], ast.Tuple | ast.List)
        if not simple or frame.may_store(targets):
            value = frame.hold(value)
        for target in targets:
            (_bind_apart if targets[1:] else bind)(frame, target, value)

    joins.for_each_option(frame, frame.options(source), use, node, frame.liveness.after[node])


def _bind_apart(frame: Frame, target: ast.expr, value: Value) -> None:
    """For one of several targets. A wrong guess in it must not repeat the stores to the others."""
    if isinstance(target, ast.Subscript | ast.Attribute):
        speculation.read_statement(
            frame, partial(bind, frame, target, value), target, {*frame.names}
        )
    else:
        bind(frame, target, value)


def bind(frame: Frame, target: ast.expr, value: Value) -> None:
    if isinstance(value, Choice) and not isinstance(target, ast.Name):
        live = {*frame.names, *mentioned(target)}
        joins.for_each_option(frame, value, partial(bind, frame, target), target, live)
        return
    match target:
        case ast.Name(name):
            if name in frame.reduced and frame.unit.claimed.intersection(frame.builder.indices):
                value = accumulators.in_any_order(value)
            frame.assign(name, numba_types.as_local(frame, name, value, target), frame.at(target))
        case ast.Tuple(parts) | ast.List(parts):
            star = next((k for k, part in enumerate(parts) if isinstance(part, ast.Starred)), None)
            value = windows.opened(frame, words.present(frame, value, target))
            if isinstance(value, Opaque):
                value = _taken_apart(frame, value, len(parts), star, target)
            elif star is not None and isinstance(value, tuple) and len(value) >= len(parts) - 1:
                end = len(value) - len(parts) + star + 1
                value = (*value[:star], lists.made_of(frame, value[star:end], target), *value[end:])
            if star is not None and isinstance(value, tuple):
                parts = [part.value if isinstance(part, ast.Starred) else part for part in parts]
            items = _unpack(frame, value, len(parts), target)
            for part, item in zip(parts, items, strict=True):
                _bind_apart(frame, part, item)
        case ast.Subscript():
            owner = words.present(frame, frame.value(target.value), target)
            if isinstance(owner, Opaque | Listed):
                _store_item(frame, frame.hold(owner), frame.value(target.slice), value, target)
            else:
                _store(frame, _place(frame, owner, target), value, target)
            frame.unit.selections.clear()  # the store may have changed a mask
        case ast.Attribute():
            _store_attribute(frame, frame.value(target.value), value, target)
        case _:
            raise unsupported(frame, target)


def _store_item(frame: Frame, owner: Value, index: Value, value: Value, node: ast.AST) -> None:
    protocols.set_item(frame, owner, index, value, node, partial(_store, frame, node=node))


def _store_attribute(frame: Frame, owner: Value, value: Value, target: ast.Attribute) -> None:
    owner = words.present(frame, owner, target)
    if is_a(owner, Structured) and records.has_field(frame, owner, target.attr):
        _store_item(frame, owner, Static(target.attr), value, target)
    elif isinstance(owner, ir.View) and target.attr in ("real", "imag"):
        _store(frame, attribute_of(frame, owner, target), value, target)  # type: ignore[arg-type]
    else:
        if owner == NONE:
            frame.present(owner, target)
        instances.set_attribute(frame, owner, target.attr, value, target)


def _taken_apart(
    frame: Frame, items: Opaque, count: int, star: int | None, node: ast.expr
) -> tuple[Value, ...]:
    """A value for each of so many targets, of which one may have a star."""
    if is_a(items, Structured) and items.tag.is_element:
        return tuple(
            frame.hold(protocols.get_item(frame, items, Static(name), node))
            for name in items.fields
        )
    own = items if form_on_heap(items) == "list" else prelude.call(frame, "list_of", [items], node)
    length, is_starred = lists.length(frame, own, node), star is not None
    holds = build.compare("ge" if is_starred else "eq", length, count - is_starred)
    frame.require(
        holds,
        frame.raising("ValueError", f"{frame.at(node).text} gets a value for each name", node),
    )

    def index(k: int) -> Value:
        if k == star:
            return Slice(build.integer(k), build.add(length, k + 1 - count), None)
        return build.integer(k if star is None or k < star else k - count)

    return tuple(lists.get_item(frame, own, index(k), node) for k in range(count))


def _unpack(frame: Frame, value: Value, count: int, node: ast.expr) -> tuple[Value, ...]:
    if isinstance(value, ir.View) and value.shape:
        elementwise.require_equal(frame, value.shape[0], build.integer(count), node, or_one=False)
        rows = [arrays.item_at(value, build.integer(k), frame.at(node)) for k in range(count)]
        return tuple(map(frame.hold, rows))
    if value == NO_NUMBER:
        return (value,) * count
    if (
        not isinstance(frame.present(value, node), tuple)
        or not isinstance(value, tuple)
        or len(value) != count
    ):
        has = f"a tuple of {len(value)}" if isinstance(value, tuple) else describe(value)
        message = f"{has} cannot be unpacked into {count} names"
        raise frame.refuse("wrong-type", message, node, "give as many names as values")
    return value


def _place(frame: Frame, base: Value, target: ast.Subscript) -> scatters.Place:
    base, index = frame.present(base, target), None
    if isinstance(base, Ragged):
        base, index = ragged.descend(frame, base, slices.read_index(frame, target), target)
        if isinstance(base, ir.Load | ir.View) and not index:
            return base
    if not isinstance(base, ir.View):
        message = f"{frame.at(target).text} stores into {describe(base)}"
        raise frame.refuse(
            "wrong-type", message, target, "store into an array, such as np.empty(n)"
        )
    if index is None:
        return scatters.place_of(frame, base, slices.read_index(frame, target), target)
    return scatters.place_of(frame, base, index if index[1:] else index[0], target)


def _cells(place: ir.View | scatters.Gathered) -> ir.View | Elementwise:
    return place if isinstance(place, ir.View) else place.cells


def _store(frame: Frame, place: scatters.Place, value: Value, node: ast.AST) -> None:
    value = protocols.plain(frame, value, node, shows_dtype=False)
    type = place.type if isinstance(place, ir.Load) else elementwise.type_of(_cells(place))
    value = numba_types.as_stored(frame, value, type, node)
    if isinstance(place, ir.Load):
        arrays.store(frame, place, frame.any_number(value, node), node)
        return
    value = splitting.converted(value, type, frame.at(node))
    if isinstance(place, ir.View):
        elementwise.assign(frame, place, value, node)
    else:
        scatters.scatter(frame, place, value, node)


def _update(frame: Frame, node: ast.AugAssign) -> None:
    name, target = BINARY[type(node.op)], node.target
    if isinstance(target, ast.Name):
        current, operand = frame.values([target, node.value])
        if (new := _updated(frame, current, operand, node)) is not None:
            bind(frame, target, new)
    elif isinstance(target, ast.Attribute):
        owner = frame.hold(frame.value(target.value))
        current = frame.hold(frame.resolved(attribute_of(frame, owner, target), target))
        if (
            new := _updated(frame, windows.opened(frame, current), frame.value(node.value), node)
        ) is not None:
            _store_attribute(frame, owner, new, target)
    elif isinstance(
        owner := words.present(frame, frame.value(target.value), target), Opaque | Listed
    ):
        owner, index = frame.hold(owner), frame.hold(frame.value(target.slice))
        current = frame.hold(frame.resolved(item_of(frame, owner, index, target), target))
        new = _updated(frame, windows.opened(frame, current), frame.value(node.value), node)
        if new is not None:
            _store_item(frame, owner, index, new, target)
    else:
        place = _place(frame, owner, target)
        if not isinstance(place, ir.Load):
            _update_array(frame, place, frame.value(node.value), node)
            return
        old: Value = place
        if isinstance(place, ir.Load) and frame.may_store([node.value]):
            place = replace(place, indices=tuple(map(frame.builder.pin, place.indices)))
            old = frame.hold(place)
        _store(frame, place, binary(frame, name, [old, frame.value(node.value)], node), target)


def _updated(frame: Frame, current: Value, operand: Value, node: ast.AugAssign) -> Value | None:
    """None if an array has changed in place, and so need not be stored again."""
    name, current = BINARY[type(node.op)], words.present(frame, current, node)
    note_promotion(frame, [current, operand], node)
    if isinstance(current, ir.View):
        _update_array(frame, current, operand, node)
        return None
    if is_a(current, Timed) and isinstance(current[0], ir.View):
        _store_item(
            frame, current, Static(...), binary(frame, name, [current, operand], node), node
        )
        return None
    is_numpys = isinstance(operand, ARRAYS) or (name == "add" and isinstance(operand, SCALARS))
    if is_numpys and (isinstance(current, Listed) or form_on_heap(current) in ("list", "deque")):
        # Python asks NumPy's operator before a sequence's, so this makes a new array.
        plain = ast.copy_location(ast.BinOp(node.target, node.op, node.value), node)
        return binary(frame, name, [current, operand], plain)
    own = (
        protocols.updated(frame, name, current, operand, node)
        if isinstance(current, tuple)
        else None
    )
    return binary(frame, name, [current, operand], node) if own is None else own


def _update_array(
    frame: Frame, place: ir.View | scatters.Gathered, operand: Value, node: ast.AugAssign
) -> None:
    if not isinstance(place, ir.View) and frame.may_store([node.value]):
        message = f"{frame.at(node).text} calls a function between reading cells and writing them"
        raise frame.refuse("unsupported", message, node, "name the function's result first")
    old = _cells(place)
    new = binary(frame, BINARY[type(node.op)], [old, operand], node)
    new = numba_types.as_stored(frame, new, elementwise.type_of(old), node)
    elementwise.require_same_kind(frame, old, new, node)
    if isinstance(new, ARRAYS) and len(new.shape) > len(old.shape):
        message = f"{frame.at(node).text} has more axes on its right than on its left"
        raise frame.refuse("wrong-rank", message, node, "assign with =")
    _store(frame, place, new, node.target)


def _if(frame: Frame, node: ast.If) -> None:
    condition = frame.condition(node.test)
    holds = bool(condition.value) if isinstance(condition, ir.Const) else None
    # What a version returns should be known before it runs.
    if holds is None and any(isinstance(part, ast.Return) for part in ast.walk(node)):
        holds = frame.decide(condition, node.test)
    if holds is not None:
        frame.run(node.body if holds else node.orelse)
        return
    before, drafts, edges = frame.names, [], []
    for branch in (node.body, node.orelse):
        frame.names, frame.reachable = dict(before), True
        with frame.nested() as draft:
            frame.builder.facts.learn(condition, branch is node.body)
            frame.run(branch)
            edges += frame.edge(condition if branch is node.body else build.negate(condition))
        drafts.append(draft)
    frame.builder.nest(partial(ir.If, condition), *drafts)
    joins.meet(frame, edges, node.test, frame.liveness.after[node])


def _return(frame: Frame, node: ast.Return) -> None:
    value = frame.options(node.value) if node.value else NONE
    joins.for_each_option(frame, value, partial(_give, frame, node), node, ())


def _give(frame: Frame, node: ast.Return, value: Value) -> None:
    if frame.give:
        frame.give(value, node)
    elif frame.snapshot.signature is None:
        value = closures.sealed(value, frame)
        is_only_exit = not frame.depth and not frame.returns.edges
        if is_only_exit and isinstance(value, Elementwise):
            frame.names[RETURNED] = value  # its caller may store it with no temporary
        else:
            frame.assign(RETURNED, value)
        if is_only_exit:
            frame.reachable = False
            return
    elif frame.result:
        at = frame.at(node.value or node)
        number = unions.converted(frame.any_number(value, node), frame.result.type, at)
        frame.builder.emit(ir.Store(ir.Load(frame.result), number))
    elif value != NONE:
        message = f"{frame.snapshot.name} returns a value, but declares no result"
        fix = "annotate it, as in `-> f64` or `-> Out[f64, n]`"
        raise frame.refuse("bad-signature", message, node, fix)
    frame.jump(frame.returns)
