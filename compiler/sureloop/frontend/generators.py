"""`sum`, `min`, `max`, `any` and `all` over a generator, read as the loops that they mean."""

import ast
import copy
from dataclasses import dataclass

from sureloop.frontend import loops
from sureloop.frontend.conversions import truth
from sureloop.frontend.exact_sum import Adder, exact_sum
from sureloop.frontend.frame import Frame
from sureloop.frontend.values import AlreadyReported, Broken, Elementwise, Sequence, Static, Value
from sureloop.ir import build
from sureloop.ir import nodes as ir

# ITEM is the generator's element. TOTAL, SEEN and FOLD stand for fresh names.
_STEPS = {
    "sum": "TOTAL = TOTAL + ITEM",
    "fsum": "FOLD(ITEM)",
    "prod": "TOTAL = TOTAL * ITEM",
    "min": "TOTAL = FOLD(TOTAL, ITEM) if SEEN else ITEM\nSEEN = True",
    "max": "TOTAL = FOLD(TOTAL, ITEM) if SEEN else ITEM\nSEEN = True",
    "any": "if ITEM:\n TOTAL = True\n break",
    "all": "if not ITEM:\n TOTAL = False\n break",
}
FOLDS = [f"{'math' if name in ('fsum', 'prod') else 'builtins'}.{name}" for name in _STEPS]
_STARTS = {"sum": build.ZERO, "prod": build.ONE, "any": build.FALSE, "all": build.TRUE}


@dataclass(frozen=True)
class Step:
    """A function that the frontend supplies, to be called on each item."""

    take: Adder


def _fresh_names(node: ast.Call) -> dict[str, str]:
    words = ("TOTAL", "SEEN", "FOLD", "ITEM", "BLOCK")
    return {word: f"{word.lower()}@{id(node)}" for word in words}


def exact_fold(frame: Frame, node: ast.Call) -> Value:
    """The generator's first loop is run one block at a time."""
    fresh = _fresh_names(node)
    (loop,) = _desugar("fsum", node, fresh)
    assert isinstance(loop, ast.For)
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
        items = loops.as_sequence(frame, source, node)
    before = frame.names

    def run(block: Sequence, add: Adder) -> None:
        frame.names = {**before, fresh["BLOCK"]: block, fresh["FOLD"]: Static(Step(add))}
        frame.run([loop])
        frame.names = before

    return exact_sum(frame, items, run, node)


def fold(frame: Frame, name: str, node: ast.Call, start: ast.expr | None) -> Value:
    first = frame.value(start) if start else None
    fresh = _fresh_names(node)
    total, seen = fresh["TOTAL"], fresh["SEEN"]
    if node not in frame.desugared:
        frame.desugared[node] = _desugar(name, node, fresh)
    frame.local_names.add(total)
    if name in _STARTS:
        frame.assign(total, first or _STARTS[name])
    else:
        # False gives way to any type, and is never used.
        frame.names.update({total: build.FALSE, seen: build.FALSE})
        frame.names[fresh["FOLD"]] = Static(min if name == "min" else max)
    frame.run(frame.desugared[node])
    if name not in _STARTS:
        at = frame.at(node)
        guard = ir.Guard("assert", f"{at.text} has an item", at, fault=f"{at.text} can be empty")
        frame.builder.emit(ir.Check(truth(frame.number(frame.names[seen], node)), guard))
    result = frame.names.get(total, Broken())
    frame.names = {n: v for n, v in frame.names.items() if not n.endswith(f"@{id(node)}")}
    if isinstance(result, Broken):
        raise AlreadyReported
    return ir.Load(result.array, (), frame.at(node)) if isinstance(result, ir.Load) else result


def _desugar(name: str, call: ast.Call, fresh: dict[str, str]) -> list[ast.stmt]:
    source = copy.deepcopy(call.args[0])
    if not isinstance(source, ast.GeneratorExp | ast.ListComp):
        item = ast.copy_location(ast.Name("item", ast.Load()), call)
        target = ast.copy_location(ast.Name("item", ast.Store()), call)
        source = ast.GeneratorExp(item, [ast.comprehension(target, source, [], 0)])
    clauses = source.generators

    # The generator's own names must not disturb the function's. Its first iterable is outside it.
    own = {n.id for c in clauses for n in ast.walk(c.target) if isinstance(n, ast.Name)}
    outer = set(ast.walk(clauses[0].iter))
    for part in ast.walk(source):
        if isinstance(part, ast.Name) and part.id in own and part not in outer:
            part.id += f"@{id(call)}"

    body: list[ast.stmt] = ast.parse(_STEPS[name]).body
    for part in (part for statement in body for part in ast.walk(statement)):
        ast.copy_location(part, call)
        if isinstance(part, ast.Name):
            part.id = fresh[part.id]
    item_name = ast.copy_location(ast.Name(fresh["ITEM"], ast.Store()), call)
    body = [ast.copy_location(ast.Assign([item_name], source.elt), call), *body]
    for depth, clause in enumerate(reversed(clauses)):
        if depth and name in ("any", "all"):
            body += _stop_when_settled(name, fresh["TOTAL"], call)
        for test in reversed(clause.ifs):
            body = [ast.copy_location(ast.If(test, body, []), call)]
        body = [ast.copy_location(ast.For(clause.target, clause.iter, body, []), call)]
    return body


def _stop_when_settled(name: str, total: str, call: ast.Call) -> list[ast.stmt]:
    statement = ast.parse("if TOTAL: break" if name == "any" else "if not TOTAL: break").body[0]
    for part in ast.walk(statement):
        ast.copy_location(part, call)
        if isinstance(part, ast.Name):
            part.id = total
    return [statement]
