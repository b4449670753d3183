"""Reads a loop's body again and again, until what each name holds at its top has settled."""

import ast
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial, reduce

from sureloop.capture.snapshot import assigned_names
from sureloop.errors import Diagnostic
from sureloop.frontend.building import conditions
from sureloop.frontend.building.conversions import make, select
from sureloop.frontend.building.draft import Draft, Opens, Skipped, finish, is_static
from sureloop.frontend.building.values import NO_NUMBER, NUMBERS, Broken, Union, Unreached, Value
from sureloop.frontend.flow import joins
from sureloop.frontend.flow.contexts import (
    CONTEXT_LIMIT,
    Context,
    Contexts,
    Dynamic,
    Unsettled,
    entered,
    first_of,
)
from sureloop.frontend.flow.rebinding import settle
from sureloop.frontend.frame import Edge, Frame, Names, Target
from sureloop.frontend.indexing import elementwise
from sureloop.frontend.numbers import unions, variables
from sureloop.frontend.numbers.variables import (
    VARIES,
    Form,
    form_of,
    is_regular,
    join_forms,
    map_form,
)
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr
from sureloop.language.types import BOOL


@dataclass(frozen=True)
class Loop:
    """`begin` starts an iteration, and is given where to go if there is none."""

    node: ast.For | ast.While
    begin: Callable[[Target], None]
    make: Callable[[Block], ir.Stmt]
    indices: tuple[ir.Var, ...] = ()
    bounds: tuple[Expr, Expr] | None = None  # of its only index
    unrolled_trips: int | None = None  # if it can be unrolled, at least once inference has its say


@dataclass
class _Body:
    """The body as it is read in some contexts, which differ only in names that it overwrites."""

    seen: Context
    draft: Draft
    back: list[Edge]
    ends: list[tuple[Edge, int]] = field(default_factory=list)
    contexts: list[int] = field(default_factory=list)


class _Widened(Exception):
    """A name takes a type that the reading so far did not allow for."""


def repeat(frame: Frame, loop: Loop) -> None:
    builder, before, (entry,) = frame.builder, frame.names, frame.edge()
    depth, returns = len(builder.scope), len(frame.returns.edges)
    broken: Names = {}
    is_outermost, unit = not frame.carried, frame.unit
    # Kept between an outer loop's passes, as the forms are.
    dynamic = frame.loop_axes.setdefault(loop.node, {})
    while True:
        counts = len(unit.slots), len(unit.selectors)
        frame.has_guessed &= not is_outermost
        try:
            reading = _Reading(frame, loop, replace(entry, slot=[]), broken, dynamic)
            if not (is_outermost and frame.has_guessed):
                break
            frame.guesses_unbound = False  # no path gives that name a value
        except Unsettled as unsettled:
            if _prefers_unrolling(frame, loop, *counts) or not unsettled.widen(dynamic):
                broken |= unsettled.broken
                unit.unrolled.update(loop.indices)
        except _Widened:
            pass
        del builder.scope[depth:], frame.returns.edges[returns:]
        frame.names = before
    if builder.derivative_order and len(unit.slots) > counts[0]:
        unit.unrolled.update(loop.indices)  # a slot has no adjoint
    # Its homes are declared before the statements that enter it.
    builder.draft.pop()
    frame.guesses_unbound |= is_outermost
    reading.emit(
        may_leave=len(frame.returns.edges) > returns or bool(frame.blocks or unit.handlers)
    )


def _prefers_unrolling(frame: Frame, loop: Loop, slots: int, selectors: int) -> bool:
    """Known shapes make the better code, if unrolling gives them. The counts are from before."""
    if loop.unrolled_trips is None or len(frame.unit.slots) > slots or frame.loop_axes[loop.node]:
        return False
    return len(frame.unit.selectors) == selectors or loop.unrolled_trips < CONTEXT_LIMIT


class _Reading:
    def __init__(
        self, frame: Frame, loop: Loop, entry: Edge, broken: Names, dynamic: Dynamic
    ) -> None:
        node, liveness = loop.node, frame.liveness
        self.frame, self.loop, self.entry = frame, loop, entry
        self.header = node.iter if isinstance(node, ast.For) else node.test
        self.assigned = assigned_names([node])
        # Kept between an outer loop's passes, or nested loops would take exponential time.
        self.forms = frame.loop_forms.setdefault(node, {})
        self.widen([])
        self.speculate_constants()
        self.carried = {n: frame.variable(n, f) for n, f in self.forms.items() if is_regular(f)}
        others = [name for name in self.forms if name not in self.carried]
        refused = {name: value for name, value in entry.names.items() if value == Broken()}
        self.top = entry.names | self.carried | dict.fromkeys(others, VARIES) | broken | refused
        varying = [n for n in others if n in liveness.top[node] and n not in broken | refused]
        self.contexts = Contexts(frame, varying, liveness.top[node], self.header, dynamic)
        self.finished, self.broken = Target(ir.Label("done")), Target(ir.Label("done"))
        self.next = ir.Label("next")
        self.bodies: list[_Body] = []
        self.starts, self.first_store = settle(self.contexts, [entry]), len(frame.stores)
        for number, context in enumerate(self.contexts.found):  # which grows meanwhile
            pairs = zip(varying, context, strict=True)
            seen = tuple(
                value if name in liveness.inside[node] else VARIES for name, value in pairs
            )
            if not (body := next((body for body in self.bodies if body.seen == seen), None)):
                aliasing, scope = frame.unit.aliasing, frame.builder.scope
                with (
                    aliasing.in_loop(frame.at(node), scope),
                    aliasing.multiplied(len(self.bodies) + 1),
                ):
                    body = self.read(seen)
            body.contexts.append(number)

    def widen(self, back: list[Edge]) -> bool:
        old, before = dict(self.forms), self.entry.names
        for name in self.assigned:
            # The next pass must meet a refusal again, since only the last pass is kept.
            held = (edge.names.get(name, Broken()) for edge in (self.entry, *back))
            # A name that only an unbound one has given a value is itself still unbound.
            ignored = (Broken(), NO_NUMBER) if name not in before else (Broken(),)
            values = [value for value in held if value not in ignored]
            stays = all(isinstance(v, ir.View) and v is before.get(name) for v in values)
            if name in old or not stays:
                known = [old[name]] if name in old else []
                form = reduce(join_forms, [*known, *map(form_of, values)])
                self.forms[name] = map_form(self.settled, form)
        changed = [name for name, form in self.forms.items() if form != old.get(name)]
        for name in changed if back else ():
            if name in old and _without_constants(old[name]) == _without_constants(
                self.forms[name]
            ):
                self.frame.varying.add((self.loop.node, name))
        return bool(changed)

    def settled(self, types: unions.Types) -> unions.Types:
        return variables.unified(types, self.frame.unify)

    def speculate_constants(self) -> None:
        """That a case keeps the constant that it enters with, until an iteration disproves it."""

        def optimistic(types: unions.Types, first: unions.Types) -> unions.Types:
            return self.settled({type: first.get(type, own) for type, own in types.items()})

        for name, form in self.forms.items():
            first = form_of(self.entry.names.get(name, VARIES))
            is_optimistic = (self.loop.node, name) not in self.frame.varying
            if is_optimistic and is_regular(form) and is_regular(first) and first != Broken():
                self.forms[name] = map_form(optimistic, form, first)

    def written(self) -> set[ir.Array]:
        """The variables that have a value at the top of every iteration, and may be read there."""
        live = self.frame.liveness.top[self.loop.node].intersection(self.entry.names)
        return variables.arrays_of(tuple(v for name, v in self.carried.items() if name in live))

    def read(self, seen: Context) -> _Body:
        frame, loop, continued = self.frame, self.loop, Target(self.next)
        frame.names, frame.reachable = dict(self.top), True
        frame.loops.append((self.broken, continued))
        frame.carried.append(self.written())
        try:
            with frame.nested(*loop.indices) as draft, suppress(Unreached):
                for name, value in zip(self.contexts.names, seen, strict=True):
                    frame.names[name] = entered(frame, value)
                loop.begin(self.finished if loop.node.orelse else self.broken)
                frame.run(loop.node.body)
                continued.edges += frame.edge()
        finally:
            frame.loops.pop()
            frame.carried.pop()
        if self.widen(continued.edges):
            raise _Widened
        body = _Body(seen, draft, continued.edges)
        # A statement that was refused has said so, and leaves its names as they were.
        kept = dict(zip(self.contexts.names, seen, strict=True))
        back = [
            replace(
                edge,
                names=edge.names | {n: v for n, v in kept.items() if edge.names.get(n) == Broken()},
            )
            for edge in body.back
        ]
        body.ends = settle(self.contexts, back)
        self.bodies.append(body)
        return body

    def emit(self, may_leave: bool) -> None:
        frame, builder, contexts, node = (
            self.frame,
            self.frame.builder,
            self.contexts,
            self.loop.node,
        )
        back = [edge for body in self.bodies for edge in body.back]
        changed = set(frame.stores[self.first_store :])
        for name, variable in self.carried.items():
            frame.carry([self.entry], name, variable, self.header)
            frame.carried.append(self.written())
            frame.carry(back, name, variable, self.header)
            frame.carried.pop()
        during, after, last = self.selectors(may_leave or bool(self.broken.edges))
        builder.draft += [*contexts.prologue, self.entry.slot]
        context = ir.Var("path")
        tests = [
            build.any_of(build.compare("eq", context, k) for k in b.contexts) for b in self.bodies
        ]
        body = first_of([(test, body.draft) for test, body in zip(tests, self.bodies, strict=True)])
        if self.bodies[1:]:
            body.insert(0, Opens(partial(ir.Let, context, during)))
        selector = ir.Var("path")
        if contexts.names and not walk.reads_memory(after):
            builder.let(selector, after)
        live = frame.liveness.after[node]
        with frame.nested() as whole:
            with builder.inner() as loop:
                builder.nest(lambda block: self.loop.make((ir.Labelled(self.next, block),)), body)
            builder.nest(partial(ir.Labelled, self.finished.label), loop)
            if self.loop.indices:
                if walk.reads_memory(after):
                    builder.let(selector, after)
                frame.names, frame.reachable = self.top | contexts.choices(selector, last), True
                for name in self.carried.keys() & self.entry.names.keys():
                    frame.names[name] = self.at_end(name, frame.names[name], back, changed)
            else:
                joins.meet(frame, self.finished.edges, self.header, frame.liveness.top[node])
            refused = {n: v for edge in back for n, v in edge.names.items() if v == Broken()}
            frame.names = frame.names | refused
            frame.run(node.orelse)
            edges = self.broken.edges + frame.edge()
        builder.nest(partial(ir.Labelled, self.broken.label), whole)
        joins.meet(frame, edges, self.header, live)

    def at_end(self, name: str, value: Value, back: list[Edge], changed: set[ir.Array]) -> Value:
        """If every iteration sets a union's flag, the loop's bounds tell the same for free."""
        ends = [edge.names.get(name) for edge in (self.entry, *back)]
        numbers = [end for end in ends if isinstance(end, NUMBERS)]
        if not isinstance(value, Union) or len(value.cases) != 2 or not self.loop.bounds:
            return value
        case, (start, stop) = value.cases[1], self.loop.bounds
        first, *later = [unions.test_for(number, case) for number in numbers] or [case.test]
        if len(numbers) < len(ends) or len(set(later)) != 1:
            return value
        step = conditions.given(later[0], case.test, False)
        stays = conditions.simplified(conditions.given(later[0], case.test, True)) == build.TRUE
        is_known = all(is_static(atom) or atom == case.test for atom in conditions.atoms(first))
        if not (stays and is_known and is_static(step) and self.frame.is_in_scope(step)):
            return value
        (flag,), stores = variables.arrays_of(case.test), self.frame.stores
        if flag in changed and step != build.TRUE:
            return value
        # To an outer loop, the test says all that became of the flag here.
        stores[self.first_store :] = [a for a in stores[self.first_store :] if a is not flag]
        runs = make("lt", (start, stop), BOOL)
        test = conditions.any_of([first, build.all_of([runs, step])])
        return unions.with_tests(value, [conditions.none_of([test]), test])

    def selectors(self, may_leave: bool) -> tuple[Expr, Expr, list[Context]]:
        """The number of an iteration's context, and that of the last among those returned."""
        found, frame = self.contexts.found, self.frame
        if len(found) == 1:
            return build.ZERO, build.ZERO, found
        following = {k: {n for _, n in body.ends} for body in self.bodies for k in body.contexts}
        cycle = following[len(found) - 1]
        is_chain = all(following[k] == {k + 1} for k in range(len(found) - 1)) and len(cycle) == 1
        if not is_chain or not self.loop.bounds or self.starts[1:]:
            ends = self.starts + [end for body in self.bodies for end in body.ends]
            variable = joins.recorded(self.contexts, ends)
            return variable, variable, found
        (start, stop), (lead,) = self.loop.bounds, cycle
        if (lead, len(found), len(self.bodies)) == (1, 2, 2) and not may_leave:
            self.start_at_home()
        during = _turn(build.subtract(self.loop.indices[0], start), lead, len(found))
        count = build.subtract(frame.builder.facts.greatest(stop, start), start)
        is_used = not frame.liveness.after[self.loop.node].isdisjoint(self.contexts.names)
        runs = build.compare("ge", stop, build.add(start, lead))
        is_past = frame.decide(runs, self.header) if lead and is_used else None
        if is_past is False and lead == 1:
            return during, build.ZERO, found[:1]
        if is_past:
            return during, _turn(build.subtract(count, lead), 0, len(found) - lead), found[lead:]
        return during, _turn(count, lead, len(found)), found

    def start_at_home(self) -> None:
        """The first iteration needs no body of its own, if it may as well read copies."""
        frame, contexts, problems = self.frame, self.contexts, list[Diagnostic | Skipped]()
        written = set(
            map(contexts.original, walk.written_arrays(finish(self.bodies[0].draft, problems)))
        )
        copies: dict[ir.Array, tuple[ir.View, ir.View]] = {}
        for first, later in zip(self.bodies[0].seen, self.bodies[1].seen, strict=True):
            if first == later:
                continue
            if problems or not isinstance(first, ir.View) or not isinstance(later, ir.View):
                return
            home, is_alike = later.cell.array, len(first.shape) == len(later.shape)
            if not (
                is_alike
                and home in contexts.homes
                and (later.cell.indices, later.shape) == (later.axes, home.shape)
                and first.cell.type == home.type
                and all(map(frame.builder.facts.equal, first.shape, later.shape))
                and contexts.original(first.cell.array) not in written
                and copies.setdefault(home, (later, first)) == (later, first)
            ):
                return
        with frame.builder.inner() as start:
            for later, first in copies.values():
                frame.unit.aliasing.link(contexts.owner(first.cell.array), later.cell.array)
                elementwise.copy_cells(frame, later, first, self.header)
        self.entry.slot.append(start)
        del self.bodies[0]


def _without_constants(form: Form) -> Form:
    return map_form(lambda types: dict.fromkeys(types, ()), form)


def _turn(count: Expr, lead: int, total: int) -> Expr:
    """After so many iterations, where the first few contexts come once and the rest in turn."""
    if total - lead == 1:
        return build.op("min", count, lead) if lead else build.ZERO
    turn = build.add(build.op("mod", build.subtract(count, lead), total - lead), lead)
    return select(build.compare("lt", count, lead), count, turn) if lead else turn
