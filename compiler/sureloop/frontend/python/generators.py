"""`sum`, `min`, `max`, `any` and `all` over a generator, read as the loops that they mean."""

from __future__ import annotations

import ast
import copy
import sys
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from sureloop.frontend.building import conditions, syntax
from sureloop.frontend.building.conversions import truth
from sureloop.frontend.building.values import (
    ARRAYS,
    NO_NUMBER,
    NUMBERS,
    AlreadyReported,
    Broken,
    Elementwise,
    Sequence,
    Static,
    Union,
    Unreached,
    Value,
)
from sureloop.frontend.flow import loops
from sureloop.frontend.frame import Frame
from sureloop.frontend.inference.liveness import mentioned
from sureloop.frontend.library.exact_sum import Adder, exact_sum
from sureloop.frontend.numbers import unions, variables
from sureloop.frontend.objects import protocols
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.language.types import FLOAT, Type

# ITEM is the generator's element. TOTAL, SEEN and FOLD stand for fresh names.
_STEPS = {
    "sum": "FOLD(ITEM)\nTOTAL = TOTAL + ITEM",
    "fsum": "FOLD(ITEM)",
    "prod": "TOTAL = TOTAL * ITEM",
    "min": "TOTAL = FOLD(TOTAL, ITEM) if SEEN else ITEM\nSEEN = True",
    "max": "TOTAL = FOLD(TOTAL, ITEM) if SEEN else ITEM\nSEEN = True",
    "any": "if ITEM:\n TOTAL = True\n break",
    "all": "if not ITEM:\n TOTAL = False\n break",
}
# From Python 3.12 on, `sum` keeps the rounding errors of a run of Python floats, as Neumaier does.
_ADD_ERROR = "if IS_FLOAT(TOTAL) and ERROR and ERROR - ERROR == 0: TOTAL = TOTAL + ERROR"
_COMPENSATED = f"""
if IS_FLOAT(TOTAL) and IS_FLOAT(ITEM):
    A, B = FLOAT(TOTAL), FLOAT(ITEM)
    ERROR = ERROR + ((A - (A + B)) + B if ABS(A) >= ABS(B) else (B - (A + B)) + A)
elif not IS_PYTHONS(ITEM):
    {_ADD_ERROR}
TOTAL = TOTAL + ITEM
"""
FOLDS = [f"{'math' if name in ('fsum', 'prod') else 'builtins'}.{name}" for name in _STEPS]
_ZERO = ir.Const(0.0, FLOAT)
_STARTS = {"sum": build.ZERO, "prod": build.ONE, "any": build.FALSE, "all": build.TRUE}


@dataclass(frozen=True)
class Step:
    """A function of one value that the frontend supplies."""

    take: Callable[[Value], Value | None]


def _has_type(wanted: Callable[[Type], bool], value: Value) -> Value:
    options = unions.alternatives(value) if isinstance(value, NUMBERS) else []
    return conditions.any_of(test for test, own in options if wanted(own.type))


_HELPERS = {
    "IS_FLOAT": Static(Step(partial(_has_type, lambda type: type == FLOAT))),
    "IS_PYTHONS": Static(Step(partial(_has_type, lambda type: type.weak and not type.is_complex))),
    "FLOAT": Static(float),
    "ABS": Static(abs),
}


def _fresh_names(node: ast.Call) -> dict[str, str]:
    words = ("TOTAL", "SEEN", "FOLD", "ITEM", "BLOCK", "ERROR", "A", "B", *_HELPERS)
    return {word: f"{word.lower()}@{id(node)}" for word in words}


def exact_fold(frame: Frame, node: ast.Call) -> Value:
    """The generator's first loop is run one block at a time."""
    fresh = _fresh_names(node)
    (loop,) = _desugar(_STEPS["fsum"], node.args[0], node, fresh)
    assert isinstance(loop, ast.For)
    first = loop.iter
    source, loop.iter = (
        frame.value(loop.iter),
        ast.copy_location(ast.Name(fresh["BLOCK"], ast.Load()), node),
    )
    if (
        isinstance(source, Elementwise)
        and len(source.shape) == 1
        and not frame.may_store([node.args[0]])
    ):
        cell = source.item
        items = Sequence(build.ZERO, source.shape[0], lambda k: cell((k,)))
    else:
        items = loops.as_sequence(frame, protocols.iterable(frame, source, first), node)
    before = frame.names

    def run(block: Sequence, add: Adder) -> None:
        def take(item: Value) -> None:
            number = frame.any_number(item, node)
            add(
                unions.converted(number, FLOAT, frame.at(node))
                if isinstance(number, Union)
                else number
            )

        frame.names = {**before, fresh["BLOCK"]: block, fresh["FOLD"]: Static(Step(take))}
        frame.run([loop])
        frame.names = before

    return exact_sum(frame, items, run, node)


def fold(frame: Frame, name: str, node: ast.Call, start: ast.expr | None) -> Value:
    fresh, source = _fresh_names(node), node.args[0]
    is_listed = isinstance(source, ast.ListComp)
    stores = frame.may_store([source, *filter(None, [start])])
    if start and stores and _may_change(frame, start):
        if isinstance(source, ast.GeneratorExp) and frame.may_store([start]):
            message = f"the start of {frame.at(node).text} may store"
            raise frame.refuse(
                "unsupported", message, start, "give it a name, on a line of its own"
            )
        if not isinstance(source, ast.GeneratorExp):
            # All the items come before the start.
            frame.assign(fresh["BLOCK"], frame.hold(frame.value(source)))
            source, is_listed = ast.copy_location(ast.Name(fresh["BLOCK"], ast.Load()), node), False
    first = frame.value(start) if start else None
    total, seen = fresh["TOTAL"], fresh["SEEN"]
    if node not in frame.desugared:
        frame.desugared[node] = _desugar(_STEPS[name], source, node, fresh)
    frame.local_names.add(total)
    if name in _STARTS:
        frame.assign(total, first or _STARTS[name])
    else:
        frame.names.update({total: NO_NUMBER, seen: build.FALSE})
        frame.names[fresh["FOLD"]] = Static(min if name == "min" else max)
    if name == "sum":
        _add_up(frame, source, node, fresh)
    else:
        frame.run(frame.desugared[node])
    if name not in _STARTS:
        guard = frame.raising("ValueError", f"{frame.at(node).text} has an item", node)
        frame.require(truth(frame.number(frame.names[seen], node)), guard)
    result = frame.names.get(total, Broken())
    frame.names = {n: v for n, v in frame.names.items() if not n.endswith(f"@{id(node)}")}
    if isinstance(result, Broken):
        raise AlreadyReported
    if is_listed and stores and isinstance(result, ARRAYS):
        message = f"an item of the list in {frame.at(node).text} may change an earlier one"
        raise frame.refuse("unsupported", message, node, "give the list a name first")
    if result == NO_NUMBER and not frame.has_guessed:
        raise Unreached
    return variables.read_at(result, frame.at(node))


def _add_up(frame: Frame, source: ast.expr, node: ast.Call, fresh: dict[str, str]) -> None:
    """It is read again, with compensation, if an item turns out to be a Python float."""
    builder, items = frame.builder, list[Value]()
    before = frame.names = frame.names | {fresh["FOLD"]: Static(Step(items.append))}
    start, depth, known = len(builder.draft), len(builder.scope), list(builder.facts.rows)
    frame.run(frame.desugared[node])
    owns = [own for v in items if isinstance(v, NUMBERS) for _, own in unions.alternatives(v)]
    is_open = frame.unit.options.fast or frame.unify or builder.derivative_order
    has_floats = any(own.type == FLOAT and own != _ZERO for own in owns)
    if sys.version_info < (3, 12) or is_open or not has_floats:
        return
    del builder.draft[start:], builder.scope[depth:]
    frame.names = before | {fresh[word]: value for word, value in _HELPERS.items()}
    frame.names[fresh["ERROR"]], frame.reachable, builder.facts.rows = _ZERO, True, known
    steps = _desugar(_COMPENSATED, source, node, fresh)
    # Each step needs the last one's total, even over `sl.parallel`.
    frame.in_order.update(p for step in steps for p in ast.walk(step) if isinstance(p, ast.For))
    frame.run(steps + _parsed(_ADD_ERROR, node, fresh))


def _may_change(frame: Frame, start: ast.expr) -> bool:
    """Whether it could matter that it is read before the items are made."""
    return any(isinstance(part, ast.Subscript | ast.Call) for part in ast.walk(start)) or any(
        isinstance(frame.names.get(name), ir.View | tuple) for name in mentioned(start)
    )


def _parsed(text: str, call: ast.Call, fresh: dict[str, str]) -> list[ast.stmt]:
    body = ast.parse(text).body
    for part in (part for statement in body for part in ast.walk(statement)):
        ast.copy_location(part, call)
        if isinstance(part, ast.Name):
            part.id = fresh[part.id]
    return [syntax.with_home(statement, call) for statement in body]


def _desugar(step: str, items: ast.expr, call: ast.Call, fresh: dict[str, str]) -> list[ast.stmt]:
    source = copy.deepcopy(items)
    if isinstance(source, ast.ListComp):
        # Python makes all of a list first, and any item of it may store or fail.
        step = step.removesuffix("\n break")
    if not isinstance(source, ast.GeneratorExp | ast.ListComp):
        item = ast.copy_location(ast.Name("item", ast.Load()), call)
        target = ast.copy_location(ast.Name("item", ast.Store()), call)
        source = ast.GeneratorExp(item, [ast.comprehension(target, source, [], 0)])
    clauses = source.generators

    # The generator's own names must not disturb the function's. Its first iterable is outside it.
    own = {n.id for c in clauses for n in ast.walk(c.target) if isinstance(n, ast.Name)}
    source = syntax.renamed(source, own, f"@{id(call)}")
    source.generators[0].iter, clauses = clauses[0].iter, source.generators

    body = _parsed(step, call, fresh)
    item_name = ast.copy_location(ast.Name(fresh["ITEM"], ast.Store()), call)
    body = [ast.copy_location(ast.Assign([item_name], source.elt), call), *body]
    for depth, clause in enumerate(reversed(clauses)):
        if depth and step.endswith("break"):
            body += _parsed(
                "if TOTAL: break" if step == _STEPS["any"] else "if not TOTAL: break", call, fresh
            )
        for test in reversed(clause.ifs):
            body = [ast.copy_location(ast.If(test, body, []), call)]
        body = [ast.copy_location(ast.For(clause.target, clause.iter, body, []), call)]
    return [syntax.with_home(statement, call) for statement in body]
