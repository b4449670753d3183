"""Path specialisation, for names that hold different arrays or kinds of value where paths meet.

Each combination of what they hold is a context, and the code that reads them is read once for each.
So `a, b = b, a` in a loop has two. An array that was made on the way is copied to a home.

A name is dynamic if its shape is not known where the paths part, or takes too many values. Its own
arrays then move to a slot, and variables hold its lengths, starts and steps. So one context serves.

Where contexts would multiply, by_value.py takes over.
"""

from collections.abc import Iterator

from sureloop.capture.groups import like
from sureloop.frontend.building.draft import Draft
from sureloop.frontend.building.tags import part_name
from sureloop.frontend.building.values import (
    NONE,
    SCALARS,
    UNBOUND,
    Broken,
    Choice,
    Union,
    Value,
    bounds_in,
    map_bounds,
    views_in,
)
from sureloop.frontend.flow.by_value import ByValue, adopt_storage
from sureloop.frontend.flow.contexts import (
    CONTEXT_LIMIT,
    Context,
    Contexts,
    Unsettled,
    cases,
    first_of,
)
from sureloop.frontend.flow.homes import standard
from sureloop.frontend.frame import Edge
from sureloop.frontend.numbers.variables import VARIES, form_of
from sureloop.ir import build
from sureloop.ir import nodes as ir


def settle(contexts: Contexts, edges: list[Edge]) -> list[tuple[Edge, int]]:
    """Each path, with the number of the context that it now ends in."""
    paths, ends = [path for edge in edges for path in _paths(contexts, edge)], []
    aliasing = contexts.frame.unit.aliasing
    if len(paths) > len(edges):
        aliasing.count(len(paths) // len(edges))
    if aliasing.policy.by_value:
        adopt_storage(contexts, paths)
    for path in paths:
        for name in contexts.names:
            for array in (view.cell.array for view in views_in(path.names.get(name, UNBOUND))):
                contexts.held.append((name, array))
                if (
                    contexts.is_own(array)
                    and contexts.owner(array) not in contexts.frame.unit.slots
                ):
                    contexts.spare.append((name, array))
    for path in paths:
        context = _Settling(contexts, path).context()
        contexts.frame.unit.typing.joins_none |= NONE in context
        if context not in contexts.found:
            contexts.found.append(context)
        ends.append((path, contexts.found.index(context)))
    if len(contexts.found) > CONTEXT_LIMIT:
        columns = zip(contexts.names, zip(*contexts.found, strict=True), strict=True)
        differ = {n: values for n, values in columns if values.count(values[0]) < len(values)}
        dynamic = {n: frozenset[int]() for n, values in differ.items() if views_in(values)}
        raise Unsettled(dict.fromkeys(differ, VARIES), dynamic)
    return ends


def _paths(contexts: Contexts, edge: Edge) -> Iterator[Edge]:
    values = (edge.names.get(name) for name in contexts.names)
    choice = next((value for value in values if isinstance(value, Choice)), None)
    if choice is None:
        yield edge
        return
    is_known = edge.test is not None and contexts.frame.is_in_scope(choice.selector)
    branches = []
    for test, names in cases(edge.names, choice.selector, contexts.live):
        slot: Draft = []
        branches.append((test, slot))
        both = build.all_of([edge.test, test]) if edge.test and is_known else None
        yield from _paths(contexts, Edge(names, slot, both))
    edge.slot.append(first_of(branches))


class _Settling(ByValue):
    """Brings one path's values into the forms that contexts are made of."""

    def context(self) -> Context:
        names = self.edge.names
        if self.frame.unit.aliasing.policy.by_value:
            self.copy_values()
        return tuple(self.value(n, n, names.get(n, UNBOUND)) for n in self.contexts.names)

    def value(self, name: str, part: str, value: Value) -> Value:
        if isinstance(value, tuple):
            parts = (self.value(name, part_name(part, value, k), v) for k, v in enumerate(value))
            return like(value, parts)
        if isinstance(value, SCALARS):
            return self.carried(part, value)
        if isinstance(value, Union):
            place = self.frame.variable(part, form_of(value))
            self.frame.carry([Edge({part: value}, self.edge.slot)], part, place, self.contexts.node)
            return place
        if part in self.placed:
            return self.placed[part]
        if isinstance(value, ir.View):
            view = self.given_back(standard(self.detached.get(part, value)))
            is_dynamic = name in self.contexts.dynamic and view.shape
            return self.dynamic(name, part, view) if is_dynamic else self.view(name, part, view)
        if bounds_in(value):
            outer = self.contexts.outer
            return map_bounds(value, lambda end, e: outer(e) or self.carried(f"{part}.{end}", e))
        if value != UNBOUND and (isinstance(value, Broken) or not self.frame.is_in_scope(value)):
            raise Unsettled({name: value if isinstance(value, Broken) else VARIES})
        return value
