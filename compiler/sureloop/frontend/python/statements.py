"""Python's statements."""

import ast
from collections.abc import Collection
from dataclasses import replace
from functools import partial

import numpy as np

from sureloop.capture.groups import Listed
from sureloop.capture.snapshot import assigned_names
from sureloop.errors import Refusal
from sureloop.frontend.building.draft import Skipped
from sureloop.frontend.building.values import (
    ARRAYS,
    NONE,
    UNBOUND,
    AlreadyReported,
    Broken,
    Choice,
    Elementwise,
    Ragged,
    Union,
    Unreached,
    Value,
    describe,
)
from sureloop.frontend.flow import joins, loops, speculation, splitting
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays, elementwise, ragged, scatters, slices
from sureloop.frontend.inference.liveness import mentioned
from sureloop.frontend.library import cooperative
from sureloop.frontend.numbers import unions, variables
from sureloop.frontend.python import accumulators, numba_types
from sureloop.frontend.python.expressions import BINARY, binary
from sureloop.frontend.python.unsupported import unsupported
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr

RETURNED = "result@"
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
    with builder.inner() as draft:
        try:
            speculation.read_statement(frame, partial(_statement, frame, node), node)
            _flag_tests(frame, builder.scope[depth:], node)
        except Unreached:
            frame.reachable = False
        except (Refusal, AlreadyReported) as error:
            draft += error.diagnostics if isinstance(error, Refusal) else [Skipped()]
            frame.names = {**before, **dict.fromkeys(assigned_names([node]), Broken())}
            frame.reachable = True
            if isinstance(node, ast.Return):
                frame.names[RETURNED] = Broken()
        opened, known = builder.scope[depth:], builder.facts.rows
    builder.facts.rows, frame.statement = known, outer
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
    match node:
        case ast.Pass() | ast.Expr(ast.Constant()) | ast.AnnAssign(value=None):
            pass
        case ast.Expr(value):
            frame.hold(frame.options(value))
        case ast.Raise():
            raise frame.fail(f"{frame.at(node).text} is not reached", "this can be reached", node)
        case ast.If(test, [ast.Raise()], []):
            at = frame.at(test)
            _require(
                frame,
                build.negate(frame.condition(test)),
                test,
                f"{at.text} is false",
                f"{at.text} can be true",
            )
        case ast.With([ast.withitem(ast.Call() as manager, None)], body) if _is_errstate(
            frame, manager
        ):
            frame.run(body)  # a kernel never warns
        case ast.Delete(targets) if all(isinstance(target, ast.Name) for target in targets):
            frame.names.update(dict.fromkeys(mentioned(node), UNBOUND))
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
            loops.read_for(frame, node, partial(bind, frame))
        case ast.While():
            loops.read_while(frame, node)
        case ast.Break():
            frame.jump(frame.loops[-1][0])
        case ast.Continue():
            frame.jump(frame.loops[-1][1])
        case ast.Return():
            _return(frame, node)
        case ast.Assert(test, ast.Constant(str(need))) if frame.site:
            # In the prelude, its message says what NumPy's function needs.
            condition, claim = frame.condition(test), f"in {frame.site.text} {need}"
            if isinstance(condition, ir.Const) and not condition.value:
                raise frame.refuse(
                    "unsupported",
                    f"a kernel needs that {claim}",
                    node,
                    "see the table of functions",
                )
            _require(frame, condition, test, claim, f"it can be false that {claim}")
        case ast.Assert(test):
            at = frame.at(test)
            _require(frame, frame.condition(test), test, at.text, f"{at.text} can be false")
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


def _require(frame: Frame, condition: Expr, test: ast.expr, claim: str, fault: str) -> None:
    guard = ir.Guard("assert", claim, frame.at(test), fault=fault)
    frame.builder.emit(ir.Check(condition, guard, () if frame.site else _shown(frame, test)))
    frame.builder.facts.learn(condition)


def _shown(frame: Frame, test: ast.expr) -> tuple[tuple[str, Expr], ...]:
    """The values that a failed assert reports: those that are safe to read in any case."""
    parts = list(ast.walk(test))
    skips_operands = any(
        isinstance(part, ast.BoolOp | ast.IfExp | ast.GeneratorExp)
        or (isinstance(part, ast.Compare) and len(part.ops) > 1)
        for part in parts
    )
    shown: dict[str, Expr] = {}
    for name in (part.id for part in parts if isinstance(part, ast.Name)):
        value = frame.names.get(name) or frame.unit.sizes.get(name)
        if isinstance(value, ir.Load):
            if not skips_operands:
                shown[name] = replace(value, position=frame.at(test))
        elif isinstance(value, ir.Var | ir.Op) and not walk.has_guard(value):
            shown[name] = value
    return tuple(shown.items())


def _assign(frame: Frame, targets: list[ast.expr], source: ast.expr, node: ast.stmt) -> None:
    def use(value: Value) -> None:
        simple = len(targets) == 1 and not isinstance(targets[0], ast.Tuple | ast.List)
        if not simple or frame.may_store(targets):
            value = frame.hold(value)
        for target in targets:
            bind(frame, target, value)

    joins.for_each_option(frame, frame.options(source), use, node, frame.liveness.after[node])


def bind(frame: Frame, target: ast.expr, value: Value) -> None:
    match target:
        case ast.Name(name):
            frame.assign(name, numba_types.as_local(frame, name, value, target), frame.at(target))
        case ast.Tuple(parts) | ast.List(parts):
            star = next((k for k, part in enumerate(parts) if isinstance(part, ast.Starred)), None)
            if star is not None and isinstance(value, tuple) and len(value) >= len(parts) - 1:
                end = len(value) - len(parts) + star + 1
                value = (*value[:star], Listed(value[star:end]), *value[end:])
                parts = [part.value if isinstance(part, ast.Starred) else part for part in parts]
            items = _unpack(frame, value, len(parts), target)
            for part, item in zip(parts, items, strict=True):
                bind(frame, part, item)
        case ast.Subscript():
            _store(frame, _place(frame, target), value, target)
            frame.unit.selections.clear()  # the store may have changed a mask
        case _:
            raise unsupported(frame, target)


def _unpack(frame: Frame, value: Value, count: int, node: ast.expr) -> tuple[Value, ...]:
    if isinstance(value, ir.View) and value.shape:
        elementwise.require_equal(frame, value.shape[0], build.integer(count), node, or_one=False)
        rows = [arrays.item_at(value, build.integer(k), frame.at(node)) for k in range(count)]
        return tuple(map(frame.hold, rows))
    if not isinstance(value, tuple) or len(value) != count:
        has = f"a tuple of {len(value)}" if isinstance(value, tuple) else describe(value)
        message = f"{has} cannot be unpacked into {count} names"
        raise frame.refuse("wrong-type", message, node, "give as many names as values")
    return value


def _place(frame: Frame, target: ast.Subscript) -> scatters.Place:
    base, index = frame.value(target.value), None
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
        if isinstance(current, Listed):
            message = f"{frame.at(node).text} changes a list"
            raise frame.refuse(
                "unsupported", message, node, "assign a new one with =, or use an array"
            )
        if isinstance(current, ir.View):
            _update_array(frame, current, operand, node)
        else:
            bind(frame, target, binary(frame, name, [current, operand], node))
    elif isinstance(target, ast.Subscript):
        place = _place(frame, target)
        if not isinstance(place, ir.Load):
            _update_array(frame, place, frame.value(node.value), node)
            return
        old: Value = place
        if isinstance(place, ir.Load) and frame.may_store([node.value]):
            place = replace(place, indices=tuple(map(frame.builder.pin, place.indices)))
            old = frame.hold(place)
        _store(frame, place, binary(frame, name, [old, frame.value(node.value)], node), target)
    else:
        raise unsupported(frame, target)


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
