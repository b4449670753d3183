"""Puts together the two programs of a certificate, its assumptions and its hints."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from sureloop.certify import assumptions, regrouping
from sureloop.certify import program as model
from sureloop.certify.assumptions import Assumption
from sureloop.certify.indices import feeding_indices, is_table
from sureloop.certify.lanes import with_lanes_in_step
from sureloop.certify.links import links_between, moves_between
from sureloop.certify.program import Buffer, Outside, Stmt
from sureloop.certify.reductions import LOOSE, reorderable_operations
from sureloop.certify.relocation import Relocation, covers_of, kept_in_place, relocate
from sureloop.certify.scopes import Shared
from sureloop.certify.stages import Stage, find_stages, unstaged
from sureloop.certify.statements import read_program
from sureloop.errors import Position
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.nodes import Block, Expr

# Lean's work grows with the square of the count.
STORE_LIMIT = 400


@dataclass(frozen=True)
class Certificate:
    """`sizes` has the integers that come from outside, each with its value in the example."""

    source: Stmt
    scheduled: Stmt
    sizes: dict[ir.Var, int]
    tables: list[ir.Array]
    arguments: list[Buffer]
    in_place: list[Buffer]  # the locals that are compared as arguments are
    floats: list[Buffer]  # among the arguments
    assumes: list[Assumption]
    reorders: list[str]
    stages: list[Stage]
    regrouped: tuple[Stmt, Relocation] | None
    relocation: Relocation
    has_prophecies: bool
    unproved: set[Position | None]  # the accesses whose bounds the model has as guards

    @property
    def is_linear(self) -> bool:
        """Otherwise the search for a proof may miss one that exists."""
        exprs = (e for s in model.statements(self.scheduled) for e in _expressions(s))
        return not any(
            isinstance(e, ir.Op)
            and e.name in ("mul", "floordiv", "mod")
            and not any(isinstance(operand, ir.Const) for operand in e.args[e.name != "mul" :])
            for e in walk.subexpressions(*exprs)
        )


def certificate_of(
    source: Block,
    scheduled: Block,
    known: Sequence[Expr],
    definitions: Mapping[ir.Array, ir.Store] | None = None,
) -> Certificate:
    """Raises Outside. `known` has conditions that hold wherever the blocks start."""
    tables = _tables(source)
    conditions = list(assumptions.from_conditions(known, tables))
    shared = Shared(tables, [each.test for each in conditions], definitions or {})
    first, second = read_program(source, shared, True), read_program(scheduled, shared, False)
    if len(model.leaves(second)) > STORE_LIMIT:
        raise Outside(f"it has more than {STORE_LIMIT} stores and temporary values")
    second = with_lanes_in_step(second)
    arguments, stages = list(shared.arguments.values()), list(find_stages(second))
    plain = unstaged(second, stages)
    links, regrouped, original = links_between(first, plain), None, first
    # Tiles, which alone have moves, keep each cell's steps in order.
    moves = moves_between(first, plain, shared)
    # Lean has less to check of an argument, and to compare a local as one only claims more.
    kept = {a: b for a, b in kept_in_place(links, moves).items() if a not in shared.forwarded}
    for buffer, own in kept.items():
        buffer.id = own.id
    if not moves and regrouping.is_regrouped(links):
        original = regrouping.on_source_cells(plain, links)
        regrouped = original, Relocation(links, covers_of(links), {}, {})
        links = regrouping.same_order(original, links)
    assumes = [*conditions]
    assumes += (each for table in tables for each in assumptions.from_table(table))
    sizes = _free_variables([first, second], assumes)
    assumes += (each for size in sizes for each in assumptions.from_type(size))
    # A product in another order may underflow elsewhere, which would leave no bound on rounding.
    reorders = [
        name
        for name in reorderable_operations(first)
        if not name.startswith(f"mul{LOOSE}") or regrouped or name in combining_operations(second)
    ]
    return Certificate(
        first,
        second,
        dict(zip(sizes, assumptions.example(assumes, sizes), strict=True)),
        [*tables, *shared.prophecies.tables.values()],
        arguments,
        list(kept.values()),
        [buffer for outer, buffer in shared.arguments.items() if outer.type.is_float],
        assumes,
        reorders,
        stages,
        regrouped,
        relocate(original, links, moves, [*arguments, *kept]),
        bool(shared.prophecies.tables),
        shared.unproved,
    )


def _tables(source: Block) -> list[ir.Array]:
    """The integer arrays that are only read, and that indices come from."""
    arrays, feeding = (
        dict.fromkeys(cell.array for cell in walk.cells(source)),
        feeding_indices(source),
    )
    offsets = (table for array in arrays if array.domain for table in array.domain.offsets)
    return list(dict.fromkeys([*(a for a in arrays if is_table(a) and a in feeding), *offsets]))


def combining_operations(program: Stmt) -> list[str]:
    loops = (s for s in model.statements(program) if isinstance(s, model.Loop))
    return list(dict.fromkeys(name for loop in loops for name in loop.operations))


def _free_variables(programs: Sequence[Stmt], assumes: Sequence[Assumption]) -> list[ir.Var]:
    statements = [statement for program in programs for statement in model.statements(program)]
    bound = {s.index for s in statements if isinstance(s, model.Loop)}
    bound |= {var for assumption in assumes for var in assumption.variables}
    exprs = [*(a.test for a in assumes), *(e for s in statements for e in _expressions(s))]
    return [var for var in walk.variables(*exprs) if var not in bound]


def _expressions(node: Stmt | model.Value) -> Iterator[Expr]:
    match node:
        case model.Store(target=first, value=second):
            yield from (*_expressions(first), *_expressions(second))
        case model.Lookup(cell):
            yield from _expressions(cell)
        case model.Cell(buffer, indices):
            yield from (*indices, *buffer.shape)
        case model.Apply(operands=operands) | model.Choose(operands):
            yield from (expr for operand in operands for expr in _expressions(operand))
        case model.Number(index) | model.When(index):
            yield index
        case model.Loop(start=start, stop=stop):
            yield from (start, stop)
