"""Tells which arguments decide whether NumPy gives an elementwise result in Fortran order."""

from sureloop.capture.binding import Leaders
from sureloop.frontend.building.array_ir import Fill, Map, Node, Read, Rearrange
from sureloop.frontend.frame import Frame
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral.affine import if_it_passes


def leaders_of(frame: Frame, node: Node) -> Leaders:
    """None of them, unless the result surely has that order when they all do."""
    if (
        not frame.is_for_a_cpu
        or frame.is_numpys
        or not isinstance(node, Map)
        or len(node.shape) < 2
    ):
        return ()
    axes = tuple(ir.Var("i") for _ in node.shape)
    with frame.builder.inner(*axes):
        found = _leaders(frame, node, axes, axes)
    return tuple(sorted(found or ()))


def _leaders(
    frame: Frame, node: Node, at: tuple[Expr, ...], axes: tuple[ir.Var, ...]
) -> set[tuple[str, bool]] | None:
    moving = [var for var in walk.variables(*at) if var in axes]
    if isinstance(node, Fill) or len(moving) < 2:
        return set()  # a number or a vector has no say
    if node in frame.unit.own_orders:
        return None
    if isinstance(node, Rearrange) and len(node.source.shape) <= len(node.shape):
        is_in_place = len(node.source.shape) < 2 or node.source.shape == node.shape
        return _leaders(frame, node.source, node.place(at), axes) if is_in_place else None
    if isinstance(node, Map):
        parts = [_leaders(frame, operand, at, axes) for operand in node.operands]
        return None if None in parts else {leader for part in parts for leader in part or ()}
    if not isinstance(node, Read) or not isinstance(cell := node.load(at), ir.Load):
        return None
    order = tuple(_axis(index, axes) for index in cell.indices)
    if order not in (axes, axes[::-1]):
        return None
    if frame.unit.storage.original(cell.array) is not cell.array:
        return None
    if cell.array.intent and cell.array.contents is None and not cell.array.is_hidden:
        return {(cell.array.name, order != axes)}
    known = frame.unit.leaders.get(cell.array)
    return set(known) if known and order == axes else None


def _axis(index: Expr, axes: tuple[ir.Var, ...]) -> ir.Var | None:
    terms = build.linear_terms(if_it_passes(index))
    own = [axis for axis in axes if terms.pop(axis, 0) == 1]
    return own[0] if len(own) == 1 and set(axes).isdisjoint(walk.variables(*terms)) else None
