"""Finds the dependences, and judges whether some loops run each instance once and keep them."""

import ast
import itertools
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from sureloop.capture.equations import OLD
from sureloop.frontend.recurrences.indices import Names
from sureloop.frontend.recurrences.model import Mention, Model
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral import sets
from sureloop.polyhedral.affine import equal, relation
from sureloop.polyhedral.dependences import primes
from sureloop.polyhedral.sets import ALL, NONE, Points


@dataclass(frozen=True)
class Dependence:
    """Between two rules, by number. In `pairs` the later one's indices are primed."""

    first: int
    second: int
    pairs: Points
    read: Mention


def dependences(model: Model, in_place: Collection[str]) -> Iterator[Dependence]:
    """A state that is updated in place must also have each old cell read before it is replaced."""
    for (a, writer), (b, reader) in itertools.product(enumerate(model.rules), repeat=2):
        name = writer.target.name
        for read in reader.reads:
            if read.name == name:
                first, second = a, b
                pairs = writer.target.cells & read.cells.rename(primes(reader.indices))
            elif read.name == name + OLD and name in in_place:
                first, second, later = b, a, primes(writer.indices)
                pairs = read.cells & writer.target.cells.rename(later)
                pairs -= equal(writer.indices, list(later.values())) if a == b else NONE
            else:
                continue
            if pairs := pairs.for_some(model.axes):
                yield Dependence(first, second, pairs, read)


@dataclass(frozen=True)
class _Run:
    """`instances` ties the loops' indices to the rule's. Earlier times run first."""

    rule: int
    loops: tuple[ir.Var, ...]
    instances: Points
    time: tuple[Expr, ...]


def is_legal(model: Model, loops: list[ast.stmt], found: list[Dependence]) -> bool:
    """Of loops in the form that `ordered_loops` gives."""
    values = {sets.name_of(size): size for size in model.sizes}
    names = Names({"range": range, "min": min, "max": max}, {}, {}, values)
    runs: dict[int, list[_Run]] = {number: [] for number in range(len(model.rules))}
    for run in _runs(model, loops, names, _Run(-1, (), model.facts, ())):
        runs[run.rule].append(run)
    for number, rule in enumerate(model.rules):
        done = sets.union(run.instances.for_some(run.loops) for run in runs[number])
        if not (done <= rule.domain and rule.domain <= done):
            return False
        same = equal(rule.indices, list(primes(rule.indices).values()))
        for first, second in itertools.product(runs[number], repeat=2):
            both, in_order = _compared(model, first, second)
            if both & same & in_order:
                return False
    for dependence in found:
        for first, second in itertools.product(runs[dependence.first], runs[dependence.second]):
            both, in_order = _compared(model, first, second)
            if not (both & dependence.pairs) <= in_order:
                return False
    return True


def _runs(model: Model, block: list[ast.stmt], names: Names, around: _Run) -> Iterator[_Run]:
    loops, where = around.loops, around.instances
    for place, statement in enumerate(block):
        time = (*around.time, build.integer(place))
        match statement:
            case ast.For(ast.Name(name), ast.Call(args=[_, _, step]) as over, body):
                assert (build.constant_of(names.integer(step)) or 0) > 0
                index = ir.Var(name)
                inside = _Run(-1, (*loops, index), where & names.span(index, over), (*time, index))
                yield from _runs(model, body, names.given(name, index), inside)
            case ast.If(test, body, otherwise):
                for side, holds in ((body, True), (otherwise, False)):
                    inside = _Run(-1, loops, where & names.where(test, holds), time)
                    yield from _runs(model, side, names, inside)
            case _:
                number, indices = call_in(statement)
                tied = equal(model.rules[number].indices, [*map(names.integer, indices)])
                yield _Run(number, loops, where & tied, time)


def call_in(statement: ast.stmt) -> tuple[int, list[ast.expr]]:
    assert isinstance(statement, ast.Expr)
    assert isinstance(statement.value, ast.Call)
    number, *indices = statement.value.args
    return ast.literal_eval(number), indices


def _compared(model: Model, first: _Run, second: _Run) -> tuple[Points, Points]:
    """All pairs of their instances, and those in which the first one's is the earlier."""
    later = primes((*second.loops, *model.rules[second.rule].indices))
    earlier, tied = NONE, ALL
    for a, b in zip(first.time, second.time, strict=False):
        b = walk.substitute(b, later)
        earlier |= tied & relation("lt", a, b)
        if not (tied := tied & relation("eq", a, b)):
            break
    return first.instances & second.instances.rename(later), earlier
