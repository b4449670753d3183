"""Gives each name storage of its own, where specialising on what the names hold would explode.

    if better: best = new    ->  if better: best[:] = new
    if swap: a, b = b, a         if swap: t = a.copy(); a[:] = b; b[:] = t

Every path then ends in one context, so the code after the join is read once. The alias analysis
confirms that no copy can be told from its source, and that a loop with copies makes such arrays
anyway. Where a loop only exchanges its buffers, they move between slots instead.
"""

from collections.abc import Iterator
from dataclasses import replace

from sureloop.frontend.building.draft import is_static
from sureloop.frontend.building.tags import part_name
from sureloop.frontend.building.values import UNBOUND, Value, views_in
from sureloop.frontend.flow import loans
from sureloop.frontend.flow.contexts import Contexts, entered, varies
from sureloop.frontend.flow.homes import has_shape, standard
from sureloop.frontend.flow.slots import Slotting
from sureloop.frontend.frame import Edge, Frame, shown_name
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.language.types import INT


def _parts(part: str, value: Value) -> Iterator[tuple[str, ir.View]]:
    if isinstance(value, tuple):
        for number, item in enumerate(value):
            yield from _parts(part_name(part, value, number), item)
    elif isinstance(value, ir.View):
        yield part, value


def _views(contexts: Contexts, path: Edge) -> Iterator[tuple[str, str, ir.View]]:
    for name in contexts.names:
        yield from ((name, *pair) for pair in _parts(name, path.names.get(name, UNBOUND)))


def _is_copied(contexts: Contexts, name: str, view: ir.View) -> bool:
    """A part of an array that lasts is not, since variables can hold its bounds."""
    unit, array = contexts.frame.unit, view.cell.array
    owner = contexts.owner(array)
    if name in contexts.dynamic or owner in unit.slots or array.layout or array.bound is not None:
        return False
    if not all((known := contexts.outer(n)) and is_static(known) for n in view.shape):
        return False
    if owner in contexts.storage:
        return True
    lasts = owner in contexts.frame.builder.scope or owner.contents is not None
    is_exempt = contexts.site(name) in unit.aliasing.policy.exempt
    return not is_exempt and (arrays.is_whole(view) or not lasts)


def adopt_storage(contexts: Contexts, paths: list[Edge]) -> None:
    """An array that only these names can see serves the first of them, which saves a copy."""
    held = [(path, *v) for path in paths for v in _views(contexts, path)]
    seen = {contexts.owner(v.cell.array) for _, n, _, v in held if not _is_copied(contexts, n, v)}
    for path in paths:
        others = (
            v for n, v in path.names.items() if n in contexts.live and n not in contexts.names
        )
        seen.update(contexts.owner(view.cell.array) for v in others for view in views_in(v))
    for _, _, part, view in held:
        array = view.cell.array
        is_free = array not in seen and array not in contexts.storage and contexts.is_own(array)
        is_whole = arrays.is_whole(view) and array is contexts.owner(array)
        if is_free and is_whole and part not in contexts.storage.values():
            _dedicate(contexts, array, part)


def _origin(frame: Frame, array: ir.Array) -> ir.Load:
    return frame.unit.aliasing.origins.setdefault(array, ir.Load(ir.Array("origin", INT)))


def with_first_origins(frame: Frame, block: Block) -> Block:
    """A new array is a copy of no argument."""
    origins = frame.unit.aliasing.origins

    def start(local: Stmt) -> Block:
        if not isinstance(local, ir.Local):
            return (local,)
        own = (ir.Store(origins[a], build.ZERO, join=True) for a in local.arrays if a in origins)
        return (replace(local, body=(*own, *local.body)),)

    return walk.rewrite_statements(block, start) if origins else block


def _dedicate(contexts: Contexts, array: ir.Array, part: str) -> None:
    """It may come to stand for an array that NumPy holds in another order, or with gaps."""
    contexts.storage[array] = part
    _origin(contexts.frame, array)
    contexts.frame.unit.row_major.discard(array)
    contexts.frame.unit.strided.add(array)


def _arguments(frame: Frame) -> list[ir.Array]:
    return [a for a in frame.builder.scope if isinstance(a, ir.Array) and a.intent and a.shape]


def stand_ins(frame: Frame, view: ir.View) -> list[tuple[Expr, ir.View]]:
    """The same view of each argument that its array may be a copy of, with the test for that."""
    aliasing, array = frame.unit.aliasing, frame.unit.storage.original(view.cell.array)
    if array not in aliasing.origins:
        return []
    if array is not view.cell.array:
        aliasing.link(array, array)  # a reshape of an argument is left to NumPy
        return []
    found = []
    for number, argument in enumerate(_arguments(frame), 1):
        is_possible = aliasing.loops or argument in aliasing.class_of(array).since
        if (
            is_possible
            and argument.type == array.type
            and has_shape(frame, argument, [*array.shape])
        ):
            test = build.compare("eq", aliasing.origins[array], number)
            found.append((test, loans.moved_to(view, argument)))
        else:
            aliasing.untested.append((array, argument))
    return found


class ByValue(Slotting):
    """`placed` has the views that were copied, by part. That comes before all else on the path."""

    def __init__(self, contexts: Contexts, edge: Edge) -> None:
        super().__init__(contexts, edge)
        self.placed: dict[str, ir.View] = {}
        self.detached: dict[str, ir.View] = {}  # of dynamic names, out of the others' storage

    def copy_values(self) -> None:
        contexts, aliasing = self.contexts, self.frame.unit.aliasing
        copies: dict[ir.Array, ir.View] = {}
        for name, part, view in _views(contexts, self.edge):
            owner = contexts.owner(view.cell.array)
            is_outer = owner in self.frame.builder.scope and not contexts.is_own(owner)
            is_shared = self.held[owner] > 1 or is_outer or owner.contents is not None
            is_shared |= owner in self.frame.unit.read_only
            if _is_copied(contexts, name, view):
                target = self.storage_for(name, part, view)
                self.placed[part] = standard(build.whole(target))
                if standard(view) != self.placed[part]:
                    copies[target], is_whole = view, arrays.is_whole(view)
                    aliasing.copy(owner, target, is_shared, is_whole and view.cell.array is owner)
                aliasing.class_of(target).sites.add(contexts.site(name))
            elif owner in contexts.storage:
                if name not in contexts.dynamic or not view.shape:
                    raise varies(name)
                self.detached[part] = made = self.copy_of(name, view)
                aliasing.copy(owner, made.cell.array, is_shared, False)
                self.held[made.cell.array] = 1
        self.held.update(contexts.storage.keys())
        with self.frame.builder.inner() as draft:
            self.emit(copies)
        self.edge.slot.append(draft)

    def storage_for(self, name: str, part: str, view: ir.View) -> ir.Array:
        contexts = self.contexts
        shape = [length for n in view.shape if (length := contexts.outer(n))]
        for array, own in contexts.storage.items():
            if own == part and array.type == view.cell.type and has_shape(self.frame, array, shape):
                return array
        array = contexts.new_home(name, view, shape)
        self.frame.unit.aliasing.homes.add(array)
        _dedicate(contexts, array, part)
        return array

    def emit(self, copies: dict[ir.Array, ir.View]) -> None:
        """As one parallel assignment. A temporary breaks each cycle."""
        frame, node, owner = self.frame, self.contexts.node, self.contexts.owner
        olds = [self.origin_of(view.cell.array) for view in copies.values()]
        for target, old in zip(copies, olds, strict=True):
            frame.builder.emit(ir.Store(_origin(frame, target), old, join=True))
        for target, view in copies.items():
            elementwise.fill_blank(frame, view.cell.array, node)
            copies[target] = entered(frame, view)  # type: ignore[assignment]
        while copies:
            needed = {owner(view.cell.array) for view in copies.values()}
            if free := next((array for array in copies if array not in needed), None):
                elementwise.copy_cells(frame, build.whole(free), copies.pop(free), node)
                continue
            target, view = next(p for p in copies.items() if owner(p[1].cell.array) in copies)
            name = shown_name(view.cell.array.name)
            copies[target] = elementwise.home(frame, view.shape, target.type, node, name, True)
            elementwise.copy_cells(frame, copies[target], view, node)

    def origin_of(self, array: ir.Array) -> Expr:
        """As it is before any of this path's copies."""
        frame, kept = self.frame, ir.Load(ir.Array("origin", INT))
        if array in (arguments := _arguments(frame)):
            return build.integer(arguments.index(array) + 1)
        if array.contents is not None or array is not self.contexts.owner(array):
            return build.ZERO
        frame.builder.emit(ir.Store(kept, _origin(frame, array), join=True))
        return kept
