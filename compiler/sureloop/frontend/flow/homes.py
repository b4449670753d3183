"""Copies an array that was made on a path to a home, whose shape is known where the paths part.

    if c: y = x + 1     ->  local home[n]:
    else: y = x * 2           if c: home[:] = x + 1
                              else: home[:] = x * 2

The home may be an array that nothing can see any more, so `x = x + dt * v` needs no other.
"""

from collections import Counter
from dataclasses import replace
from functools import partial

from sureloop.frontend.building.draft import is_static
from sureloop.frontend.building.values import (
    views_in,
)
from sureloop.frontend.flow.contexts import AXES, Contexts, Unsettled, varies
from sureloop.frontend.frame import RETURNED, Edge, Frame, shown_name
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.frontend.numbers.variables import VARIES
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr


class Homing:
    """One path's end. `held` counts the views that live names have of each array."""

    def __init__(self, contexts: Contexts, edge: Edge) -> None:
        self.contexts, self.frame, self.edge = contexts, contexts.frame, edge
        seen = (view for n, v in edge.names.items() if n in contexts.live for view in views_in(v))
        self.held = Counter(contexts.owner(view.cell.array) for view in seen)
        self.moved: dict[ir.Array, ir.Array] = {}

    def carried(self, part: str, value: Expr) -> Expr:
        variable = self.frame.variable(part, {value.type: ()})
        assert isinstance(variable, ir.Load)
        if value != variable:
            self.edge.slot.append(ir.Store(variable, value, join=True))
        return replace(variable, position=self.frame.at(self.contexts.node))

    def view(self, name: str, part: str, view: ir.View) -> ir.View:
        contexts, array = self.contexts, view.cell.array
        base = contexts.original(array)
        if base not in self.frame.builder.scope and base.contents is None:
            if base.layout or base in self.frame.unit.read_only:
                raise Unsettled({name: VARIES})
            if (owner := contexts.owner(base)) in self.frame.unit.slots or (
                self.moved.get(owner) in self.frame.unit.slots
            ):
                raise varies(name)
            if self.held[base] == 1 and all(map(contexts.outer, view.shape)):
                return standard(build.whole(self.move(name, view)))
            if self.held[base] == 1 and not all(map(contexts.outer, base.shape)):
                view = ir.View(
                    ir.Load(array := self.move(name, view), view.axes), view.axes, view.shape
                )
            elif array is base:
                array = self.moved[base] = self.moved.get(base) or self.move(
                    name, build.whole(base)
                )
            else:
                raise varies(name)
        indices = []
        for axis, index in enumerate(view.cell.indices):
            terms = build.linear_terms(index)
            moving = {t: n for t, n in terms.items() if set(walk.variables(t)) & {*AXES}}
            if (steps := contexts.outer(build.from_terms(moving))) is None:
                raise varies(name)
            start = build.subtract(index, build.from_terms(moving))
            start = contexts.outer(start) or self.carried(f"{part}.start{axis}", start)
            indices.append(build.add(start, steps))
        shape = [
            contexts.outer(n) or self.carried(f"{part}.length{k}", n)
            for k, n in enumerate(view.shape)
        ]
        if (
            array is not view.cell.array
            and view.shape == base.shape
            and all(map(contexts.outer, base.shape))
        ):
            shape = list(array.shape)
        return ir.View(ir.Load(array, tuple(indices), view.cell.position), view.axes, tuple(shape))

    def move(self, name: str, view: ir.View) -> ir.Array:
        contexts, frame = self.contexts, self.frame
        shape = [n for length in view.shape if (n := contexts.room(length)) and is_static(n)]
        if len(shape) < len(view.shape):
            raise varies(name)

        def fits(array: ir.Array) -> bool:
            is_free = not self.held[array] and array not in frame.unit.reshaped
            return is_free and array.type == view.cell.type and has_shape(frame, array, shape)

        others = [a for own, a in contexts.held if own == name and not has_shape(frame, a, shape)]
        if any(contexts.owner(array) in frame.unit.slots for array in others):
            raise varies(name)
        # A buffer that grows has cells that are unwritten, and so may a result under Numba.
        if any(map(contexts.is_own, others)) or (frame.numba and name.startswith(RETURNED)):
            elementwise.fill_blank(frame, view.cell.array, contexts.node)
        spare = (array for _, array in sorted(contexts.spare, key=lambda pair: pair[0] != name))
        home = next(filter(fits, spare), None) or contexts.new_home(name, view, shape)
        self.held[home] += 1
        frame.unit.row_major.discard(home)
        if len(shape) == 1 and not _is_dense(frame, view):
            frame.unit.strided.add(home)
        with frame.builder.inner() as copy:
            target = build.whole(home)
            if not all(map(contexts.outer, view.shape)):
                at = frame.at(contexts.node)
                holds = build.all_of(map(partial(build.compare, "le"), view.shape, home.shape))
                frame.builder.emit(
                    ir.Check(holds, ir.Guard("bounds", f"{shown_name(name)} does not grow", at))
                )
                target = replace(target, shape=view.shape)
                contexts.fill_homes()
            elementwise.copy_cells(frame, target, view, contexts.node)
        frame.unit.aliasing.link(contexts.owner(view.cell.array), home)
        self.edge.slot.append(copy)
        return home


def has_shape(frame: Frame, array: ir.Array, shape: list[Expr]) -> bool:
    is_alike = len(array.shape) == len(shape)
    return is_alike and all(map(frame.builder.facts.equal, array.shape, shape))


def _is_dense(frame: Frame, vector: ir.View) -> bool:
    whole = build.whole(array := vector.cell.array)
    steps = [build.linear_terms(index).get(vector.axes[0]) for index in vector.cell.indices]
    is_run = steps == [*[None] * (len(steps) - 1), 1] and array is frame.unit.storage.original(
        array
    )
    return is_run and arrays.is_row_major(frame, whole)


def standard(view: ir.View) -> ir.View:
    """With the same axes as any other, so that equal views compare equal."""
    axes = AXES[: len(view.axes)]
    along = dict(zip(view.axes, axes, strict=True))
    indices = tuple(walk.substitute(index, along) for index in view.cell.indices)
    return ir.View(replace(view.cell, indices=indices), axes, view.shape)
