"""Where paths meet, and where they part again by what some names hold."""

import ast
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import partial, reduce

from sureloop.frontend.building import conditions
from sureloop.frontend.building.conversions import select
from sureloop.frontend.building.draft import Draft, is_empty, is_static, parts_of
from sureloop.frontend.building.values import NUMBERS, Broken, Choice, Union, Unreached, Value
from sureloop.frontend.flow.contexts import Contexts, Dynamic, Unsettled, cases, entered, first_of
from sureloop.frontend.flow.rebinding import settle
from sureloop.frontend.frame import Edge, Frame, Names
from sureloop.frontend.numbers import unions
from sureloop.frontend.numbers.variables import VARIES, form_of, is_regular, join_forms
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import INT


def meet(frame: Frame, edges: list[Edge], node: ast.AST, live: Collection[str]) -> None:
    """Go on after the statement just emitted, with the names that the paths leave."""
    frame.names, frame.reachable, varying = {}, bool(edges), []
    for name in dict.fromkeys(name for edge in edges for name in edge.names):
        values = [edge.names[name] for edge in edges if name in edge.names]
        agreed = len(values) == len(edges) and all(v is values[0] or v == values[0] for v in values)
        if agreed and frame.is_in_scope(values[0]):
            frame.names[name] = values[0]
        elif is_regular(form := reduce(join_forms, map(form_of, values))):
            frame.names[name] = _tested(frame, frame.variable(name, form), edges, name)
            frame.carry(edges, name, frame.names[name], node)
        else:
            frame.names[name] = VARIES
            varying += [name] * (name in live)
    builder, depth = frame.builder, len(frame.builder.scope)
    dynamic: Dynamic = {}
    while varying:
        contexts, own = (
            Contexts(frame, varying, live, node, dynamic),
            [replace(e, slot=[]) for e in edges],
        )
        try:
            ends = settle(contexts, own)
        except Unsettled as unsettled:
            if not unsettled.widen(dynamic):
                frame.names |= unsettled.broken
                varying = [name for name in varying if name not in unsettled.broken]
            del builder.scope[depth:]
            continue
        for edge, copy in zip(edges, own, strict=True):
            edge.slot.append(copy.slot)
        value = _selector(contexts, ends)
        builder.draft[-1:-1] = contexts.prologue
        frame.names |= (found := contexts.choices(selector := ir.Var("path"), contexts.found))
        if any(isinstance(option, Choice) for option in found.values()):
            builder.let(selector, value)
        return


def reaching(draft: Draft, edges: list[Edge]) -> list[Edge]:
    """Without those of the readings that were thrown away."""
    kept = set(map(id, parts_of(draft)))
    return [edge for edge in edges if id(edge.slot) in kept]


def _tested(frame: Frame, place: Value, edges: list[Edge], name: str) -> Value:
    """A union needs no flag for a case whose test can be repeated."""
    paths = [(edge.test, edge.names.get(name)) for edge in edges]
    numbers = [(test, value) for test, value in paths if isinstance(value, NUMBERS)]
    if not isinstance(place, Union) or len(numbers) < len(paths):
        return place
    tests = []
    for case in place.cases:
        own = [unions.test_for(value, case) for _, value in numbers]
        pairs = [[path, test] for (path, _), test in zip(numbers, own, strict=True) if path]
        known = own[0] if len(set(own)) == 1 else case.test
        if len(pairs) == len(own) and all(map(is_static, own)):
            known = conditions.any_of(map(build.all_of, pairs)) if known is case.test else known
        tests.append(known if is_static(known) and frame.is_in_scope(known) else case.test)
    tested = unions.with_tests(place, tests)
    return tested if isinstance(tested, Union) else place


def either(
    frame: Frame,
    condition: Expr,
    chosen: Callable[[], Value],
    other: Callable[[], Value],
    node: ast.AST,
) -> Value:
    """Evaluate one of two values, and only that one."""
    if isinstance(condition, ir.Const):
        return chosen() if condition.value else other()
    name, before = f"choice@{id(node)}.{frame.depth}", frame.names
    drafts, values, edges, plain = [], [], [], True
    for branch, test in ((chosen, condition), (other, build.negate(condition))):
        frame.names, frame.reachable = dict(before), True
        with frame.nested() as draft, suppress(Unreached):
            frame.builder.facts.learn(test)
            values.append(branch())
            plain &= is_empty(draft) and isinstance(values[-1], NUMBERS)
            plain &= all(before.get(n) is v for n, v in frame.names.items())  # `:=` changes them
            frame.assign(name, values[-1])
            edges += frame.edge(test)
        drafts.append(draft)
    if plain and values[1:]:
        frame.names = before
        first, second = (frame.any_number(value, node) for value in values)
        return unions.selected(condition, first, second, frame.at(node), frame.unify)
    frame.builder.nest(partial(ir.If, condition), *drafts)
    meet(frame, edges, node, {own for edge in edges for own in edge.names})
    if not edges:
        raise Unreached
    value = frame.names.pop(name)
    if isinstance(value, Broken):
        raise frame.refuse("varying-name", f"this {value.reason}", node, value.fix)
    return frame.hold(value)


def _selector(contexts: Contexts, ends: list[tuple[Edge, int]]) -> Expr:
    if len(contexts.found) == 1:
        return build.ZERO
    tests = [(edge.test, number) for edge, number in ends if edge.test]
    if len(tests) < len(ends):
        return recorded(contexts, ends)
    value = build.integer(tests[-1][1])
    for test, number in reversed(tests[:-1]):
        value = select(test, build.integer(number), value)
    return value


def recorded(contexts: Contexts, ends: list[tuple[Edge, int]]) -> Expr:
    """A variable in which each path leaves the number of its context."""
    variable = ir.Load(ir.Array("path", INT), (), contexts.frame.at(contexts.node))
    for edge, number in ends:
        edge.slot.append(ir.Store(variable, build.integer(number)))
    contexts.fill_homes()
    contexts.frame.unit.selectors.append(variable)
    return variable


def selector_among(frame: Frame, names: Collection[str]) -> Expr | None:
    values = (value for name, value in frame.names.items() if name in names)
    return next((value.selector for value in values if isinstance(value, Choice)), None)


def enter(frame: Frame, before: Names, names: Names) -> None:
    frame.names = {
        name: entered(frame, value) if isinstance(before.get(name), Choice) else value
        for name, value in names.items()
    }


def split(
    frame: Frame,
    selector: Expr,
    read: Callable[[], None],
    node: ast.AST,
    live: tuple[Collection[str], Collection[str]],
) -> None:
    """Read something once for each context. `live` has the names before it and after it."""
    before, branches, edges = frame.names, [], []
    found, multiplied = cases(before, selector, live[0]), frame.unit.aliasing.multiplied
    if len(found) == 1:
        enter(frame, before, found[0][1])
        read()
        return
    for test, names in found:
        frame.reachable = True
        with frame.nested() as draft, multiplied(len(found)), suppress(Unreached):
            enter(frame, before, names)
            read()
            edges += frame.edge(test)
        branches.append((test, draft))
    frame.builder.emit(first_of(branches))
    meet(frame, edges, node, live[1])


def for_each_option(
    frame: Frame, value: Value, use: Callable[[Value], None], node: ast.AST, live: Collection[str]
) -> None:
    if not isinstance(value, Choice):
        use(value)
        return
    name = f"option@{id(node)}"
    frame.names = {**frame.names, name: value}

    def read() -> None:
        option = frame.names.pop(name)
        assert not isinstance(option, Broken)
        use(option)

    split(frame, value.selector, read, node, (frame.names, live))
