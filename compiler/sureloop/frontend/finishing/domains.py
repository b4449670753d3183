"""Gives parameters their domains, and each access to one the guard that it stays inside."""

from collections.abc import Mapping
from dataclasses import replace

from sureloop.frontend.building.conversions import select
from sureloop.ir import build, domains, walk
from sureloop.ir import nodes as ir
from sureloop.ir.extents import formula
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.domains import Domain
from sureloop.language.types import INT


def domain_of(
    declared: Domain, sizes: Mapping[str, Expr], arrays: Mapping[str, ir.Array]
) -> ir.Domain:
    """`arrays` has the offsets that it names."""
    axes = tuple(ir.Var(f"i{axis}") for axis in range(len(declared.shape)))
    length = None if declared.length is None else formula(declared.length, sizes)
    offsets = tuple(arrays[name] for name in declared.dividers)
    return ir.Domain(axes, pieces_in(declared, axes, sizes), offsets, length)


def pieces_in(
    declared: Domain, axes: tuple[ir.Var, ...], sizes: Mapping[str, Expr]
) -> tuple[tuple[Expr, ...], ...]:
    values = dict[int | str, Expr]([("", build.ONE), *sizes.items(), *enumerate(axes)])

    def total(row: tuple[tuple[int | str, int], ...]) -> Expr:
        found = build.ZERO
        for key, factor in sorted(row, key=str):
            found = build.add(found, build.scale(values[key], factor))
        return found

    return tuple(tuple(map(total, piece)) for piece in declared.pieces)


def guard_domains(block: Block) -> Block:
    """Slices and whole arrays are loops by now, so this judges them cell by cell."""

    def in_cell(expr: Expr) -> Expr:
        return _guarded(expr, build.TRUE) if isinstance(expr, ir.Load) else expr

    def in_view(call: ir.Call, parameter: ir.Array, view: ir.View) -> ir.View:
        sizes = dict(zip(call.callee.sizes, call.values, strict=False))
        is_touched = walk.substitute(domains.contains(parameter, view.axes), sizes)
        return replace(view, cell=_guarded(view.cell, is_touched))

    def in_statement(statement: Stmt) -> Block:
        if isinstance(statement, ir.Call):
            passed = zip(statement.callee.arrays, statement.views, strict=True)
            return (replace(statement, views=tuple(in_view(statement, *p) for p in passed)),)
        return (walk.map_expressions(statement, lambda e: walk.rewrite(e, in_cell)),)

    return walk.rewrite_statements(block, in_statement)


def _guarded(cell: ir.Load, is_touched: Expr) -> ir.Load:
    """The guard rides on the domain's last index, after those of the box have passed."""
    array, inside = cell.array, domains.contains(cell.array, cell.indices)
    if inside == build.TRUE:
        return cell
    at = cell.position or array.position
    assert at
    assert array.domain
    if is_touched != build.TRUE:
        inside = build.any_of([build.negate(is_touched), inside])
    where = f"the domain of {array.name}"
    claim, fault = f"{at.text} stays in {where}", f"{at.text} can leave {where}"
    guard = ir.Guard("bounds", claim, at, fault=fault, of_domain=True)
    highest = select(inside, build.integer(INT.highest), build.integer(-1))
    indices, last = list(cell.indices), len(array.domain.axes) - 1
    indices[last] = ir.Op("within", (indices[last], build.integer(INT.lowest), highest), INT, guard)
    return replace(cell, indices=tuple(indices))
