"""A fact for each fast path: how well it is known to agree with the body that it stands for."""

import ast
import itertools
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

from sureloop.capture import conditions
from sureloop.capture.snapshot import Snapshot
from sureloop.check.facts import Fact
from sureloop.equiv import verdicts
from sureloop.equiv.counterexamples import Search, Side
from sureloop.equiv.unspecified import unspecified
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr

_NAMES = {"Mult": "mul", "NotEq": "ne", "LtE": "le", "GtE": "ge"}
_SAMPLE_LIMIT = 4


def path_facts(
    kernel: Snapshot,
    checked: Callable[[Snapshot], ir.Function],
    compiled: Callable[[Snapshot], Callable[..., Any]],
) -> Iterator[Fact]:
    """With fast numerics the two may round differently, so they are compared over the reals."""
    assert kernel.options
    general, is_fast = replace(kernel, fast_paths=(), spec=None), kernel.options.fast
    first, at = (
        checked(general),
        kernel.source.position(kernel.source.definition),
    )
    for condition, path in kernel.fast_paths:
        assert path.options
        path = replace(path, options=replace(path.options, fast=path.options.fast and is_fast))
        pair = [Side(each.name, each, compiled(each)) for each in (general, path)]
        search = Search(
            pair, is_fast, partial(conditions.holds, condition), _sizes_for(condition, first)
        )
        when = _expression(conditions.parsed(condition), {size.name: size for size in first.sizes})
        verdict = verdicts.decide(first, checked(path), search, when)
        claim = (
            f"{path.name} agrees with {kernel.name}{' over the reals' * is_fast} when {condition}"
        )
        if not is_fast and (open_in := unspecified(general, path)):
            claim += f", but for {' and '.join(open_in)}"
        if found := verdict.counterexample:
            fault, *inputs = str(verdict).removeprefix("different: ").split("\n  ")
            notes = tuple(inputs[len(found.sizes) :])
            fact = Fact("equivalence", "refuted", "run", claim, at, "fast-path", found.sizes)
            yield replace(
                fact, fault=fault, notes=notes, fix=f"correct {path.name}, or narrow its condition"
            )
        elif verdict.status == verdicts.PROVED:
            ending = f", {verdicts.IF_BOTH_END}" * (verdicts.IF_BOTH_END in verdict.notes)
            yield Fact("equivalence", "proved", "z3", claim + ending, at)
        elif verdict.tried:
            yield Fact("equivalence", "tested", "run", f"{claim}, on {verdict.tried} inputs", at)
        else:
            yield Fact(
                "equivalence", "assumed", "run", f"{claim}; no input was small enough to try", at
            )


def _sizes_for(condition: str, function: ir.Function) -> list[dict[str, int]]:
    """Some that meet it, near the numbers that it names."""
    numbers = [
        n.value for n in ast.walk(conditions.parsed(condition)) if isinstance(n, ast.Constant)
    ]
    values = sorted(
        {2, *(v for n in numbers if isinstance(n, int) for v in (n, n + 1, 2 * n) if v)}
    )
    names = sorted(conditions.names_in(condition))
    rest = dict.fromkeys(function.signature.sizes, 2)
    choices = (
        rest | dict(zip(names, c, strict=True))
        for c in itertools.product(values, repeat=len(names))
    )
    return list(
        itertools.islice(filter(partial(conditions.holds, condition), choices), _SAMPLE_LIMIT)
    )


def _expression(node: ast.expr, sizes: dict[str, ir.Var]) -> Expr:
    def name(operator: ast.AST) -> str:
        return _NAMES.get(type(operator).__name__, type(operator).__name__.lower())

    read = partial(_expression, sizes=sizes)
    match node:
        case ast.BoolOp(operator, values):
            return (build.all_of if isinstance(operator, ast.And) else build.any_of)(
                map(read, values)
            )
        case ast.Compare(left, operators, others):
            sides = itertools.pairwise(map(read, (left, *others)))
            return build.all_of(
                build.compare(name(o), *s) for o, s in zip(operators, sides, strict=True)
            )
        case ast.BinOp(left, operator, right):
            return build.op(name(operator), read(left), read(right))
    return sizes[node.id] if isinstance(node, ast.Name) else build.integer(ast.literal_eval(node))
