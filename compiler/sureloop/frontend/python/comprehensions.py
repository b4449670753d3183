"""Displays and comprehensions of lists, sets and dicts.

    [f(v) for v in x if v > 0]   ->   made = []
                                      for v in x:
                                        if v > 0: made.append(f(v))

A list of a few items, whose count is a constant, is unrolled instead. See flow/tuples.py.
"""

import ast
from functools import partial

from sureloop.frontend.building import syntax
from sureloop.frontend.building.syntax import assignment, load, located
from sureloop.frontend.building.values import AlreadyReported, Unreached, Value
from sureloop.frontend.flow import tuples
from sureloop.frontend.frame import Frame
from sureloop.frontend.objects import lists, prelude, protocols, tables
from sureloop.frontend.python import set_order
from sureloop.frontend.python.iteration import loops_of

_Any = ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp


def read_list(frame: Frame, node: ast.List) -> Value:
    if not any(isinstance(item, ast.Starred) for item in node.elts):
        return lists.made_of(frame, frame.values(node.elts), node)
    made = lists.made_of(frame, (), node)
    if isinstance(made, tuple) and (origin := getattr(made, "origin", None)):
        values = frame.values(
            [
                getattr(item, "value", item) if isinstance(item, ast.Starred) else item
                for item in node.elts
            ]
        )
        parts = [
            tuples.few_items(frame, v, item) if isinstance(item, ast.Starred) else (v,)
            for item, v in zip(node.elts, values, strict=True)
        ]
        if all(part is not None for part in parts):
            return lists.made_of(frame, [item for part in parts for item in part or ()], node)
        origin.demand()
        raise AlreadyReported
    for item in node.elts:
        if isinstance(item, ast.Starred):
            prelude.call(frame, "extend", [made, frame.value(item.value)], item)
        else:
            lists.append(frame, item, made, frame.value(item))
    return made


def read_set(frame: Frame, node: ast.Set) -> Value:
    made = tables.new(frame, "set", node)
    for item in tuples.spread(frame, node.elts):
        tables.put(frame, node, made, item)
    return made


def read_dict(frame: Frame, node: ast.Dict) -> Value:
    made = tables.new(frame, "dict", node)
    for key, value in zip(node.keys, node.values, strict=True):
        if key is None:
            prelude.call(frame, "update", [made, frame.value(value)], value)
        else:
            tables.put(frame, node, made, frame.hold(frame.value(key)), frame.value(value))
    return made


def read_comprehension(
    frame: Frame, node: _Any, as_array: bool = False, shows_dtype: bool = True
) -> Value:
    """A generator expression counts as a list's. With `as_array`, only its cells matter."""
    if isinstance(node, ast.SetComp):
        set_order.permit(frame, node)
    over = node.generators[0].iter
    first = frame.hold(protocols.iterable(frame, frame.value(over), over))
    if isinstance(node, ast.SetComp | ast.DictComp):
        return _grown(
            frame,
            node,
            first,
            tables.new(frame, "set" if isinstance(node, ast.SetComp) else "dict", node),
        )
    is_preludes = frame.site and not frame.is_numpys
    origin = None if is_preludes else frame.unit.typing.origin(frame.place(node))
    if (
        origin
        and (
            made := tuples.listed(
                frame,
                node,
                first,
                origin,
                partial(read_comprehension, frame),
                as_array,
                shows_dtype,
            )
        )
        is not None
    ):
        return made
    return _grown(frame, node, first, lists.new(frame, node))


def _grown(frame: Frame, node: _Any, first: Value, made: Value) -> Value:
    suffix = f"@{id(node)}"
    name, source, value = (word + suffix for word in ("made", "source", "key"))
    if node not in frame.desugared:
        own = tuples.private(node)
        own.generators[0].iter = located(load(source), own.generators[0].iter)
        if isinstance(own, ast.DictComp):
            target = ast.Subscript(load(name), load(value), ast.Store())
            step: list[ast.stmt] = [assignment(value, own.key), ast.Assign([target], own.value)]
        else:
            method = ast.Attribute(
                load(name), "add" if isinstance(own, ast.SetComp) else "append", ast.Load()
            )
            step = [ast.Expr(ast.Call(method, [own.elt], []))]
        frame.desugared[node] = [located(each, node) for each in loops_of(own.generators, step)]
    frame.names = {**frame.names, name: made, source: first}
    frame.local_names.update(
        n.id
        for n in syntax.own_nodes(*frame.desugared[node])
        if isinstance(n, ast.Name) and n.id.endswith(suffix)
    )
    frame.run(frame.desugared[node])
    frame.names = {own: held for own, held in frame.names.items() if not own.endswith(suffix)}
    if not frame.reachable:
        raise Unreached
    return made
