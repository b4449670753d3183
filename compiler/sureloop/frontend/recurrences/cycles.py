"""Explains why some equations have no order, by a cycle at small sizes if there is one."""

from graphlib import CycleError, TopologicalSorter

from sureloop.errors import Refusal
from sureloop.frontend.recurrences.model import Mention, Model
from sureloop.frontend.recurrences.order import Dependence
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.polyhedral import sets
from sureloop.polyhedral.affine import equal, relation
from sureloop.polyhedral.dependences import primed

_LARGEST_SIZE, _PAIR_LIMIT, _SHOWN = 8, 20_000, 8

Instance = tuple[int, tuple[int, ...]]


def no_order(model: Model, dependences: list[Dependence]) -> Refusal:
    for least in range(_LARGEST_SIZE + 1):
        large = model.facts & sets.intersection(relation("ge", n, least) for n in model.sizes)
        if not large:
            break
        sizes = large.smallest(model.sizes)
        needs = _needs(model, dependences, sizes)
        try:
            TopologicalSorter(needs).prepare()
        except CycleError as error:
            cycle: list[Instance] = error.args[1][::-1]
            read = needs[cycle[0]][cycle[1]]
            is_sure = all(needs[a][b].is_exact for a, b in zip(cycle, cycle[1:], strict=False))
            cells = [_cell(model, instance, sizes) for instance in cycle]
            message = f"{cells[0]} {'depends' if is_sure else 'may depend'} on itself"
            shown = cells if len(cells) <= _SHOWN else [*cells[:3], "...", *cells[-3:]]
            fix = "read an earlier cell, or a state's old value"
            note = "each needs the next: " + " -> ".join(shown)
            return model.refusal("cycle", message, read.node, fix, sizes, (note,))
    message = "no affine order was found for these equations, nor a cycle at small sizes"
    fix = "give each variable an axis along which its reads look back"
    return model.refusal("cycle", message, model.kernel.source.definition, fix)


def _needs(
    model: Model, dependences: list[Dependence], sizes: dict[ir.Var, int]
) -> dict[Instance, dict[Instance, Mention]]:
    needs: dict[Instance, dict[Instance, Mention]] = {}
    for dependence in dependences:
        before = model.rules[dependence.first].indices
        after = [primed(index) for index in model.rules[dependence.second].indices]
        for pair in (dependence.pairs & _at(sizes)).listed([*before, *after], _PAIR_LIMIT):
            writer, reader = pair[: len(before)], pair[len(before) :]
            own = needs.setdefault((dependence.second, reader), {})
            own[dependence.first, writer] = dependence.read
    return needs


def _cell(model: Model, instance: Instance, sizes: dict[ir.Var, int]) -> str:
    rule = model.rules[instance[0]]
    cells = rule.target.cells & _at(sizes | dict(zip(rule.indices, instance[1], strict=True)))
    return model.cell(rule.target.name, cells.smallest(model.axes_of(rule.target.name)))


def _at(values: dict[ir.Var, int]) -> sets.Points:
    return equal(list(values), [build.integer(value) for value in values.values()])
