"""Moves an array whose shape only the run can tell to a slot of `ir/slots.py`.

    if full: kept = grow(kept)   ->  if full: move slot <- grown; slot.length0 = 2 * n
                                     else:    move slot <- kept;  slot.length0 = n

The name then views the slot's template: an array that is never accessed, whose lengths are
variables. The code that uses the name borrows the slot's cells, and views those.
"""

from functools import partial

from sureloop.frontend.building.conversions import select
from sureloop.frontend.building.draft import Draft, Opens, is_static
from sureloop.frontend.flow import loans
from sureloop.frontend.flow.contexts import Contexts, Unsettled, entered, varies
from sureloop.frontend.flow.homes import Homing, standard
from sureloop.frontend.frame import Edge, Frame, shown_name
from sureloop.frontend.indexing import elementwise
from sureloop.frontend.numbers.variables import VARIES
from sureloop.ir import build, views, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.ir.slots import move, new_slot
from sureloop.language.types import INT, Type


class Slotting(Homing):
    def __init__(self, contexts: Contexts, edge: Edge) -> None:
        super().__init__(contexts, edge)
        self.first = len(edge.slot)

    def given_back(self, view: ir.View) -> ir.View:
        """A loan ends here, and its slot may go on."""
        cells, scope = view.cell.array, self.frame.builder.scope
        template = self.frame.unit.loans.get(cells)
        is_over = template and template in scope and cells not in scope
        return loans.moved_to(view, template) if template and is_over else view

    def pinned(self, expr: Expr) -> Expr:
        """With the values that its variables have before any of this path's stores."""

        def pin(part: Expr) -> Expr:
            if not isinstance(part, ir.Load):
                return part
            var = ir.Var(part.array.name, part.type)
            self.edge.slot.insert(self.first, Opens(partial(ir.Let, var, part)))
            return var

        return walk.rewrite(expr, pin)

    def dynamic(self, name: str, part: str, view: ir.View) -> ir.View:
        """A view with nothing in it that could tell this path from another, but for its array."""
        contexts, unit, array = self.contexts, self.frame.unit, view.cell.array
        owner = contexts.owner(array)
        is_alone, is_plain = self.held[owner] == 1, array is contexts.original(array)
        is_strided = all(views.steps_of(view, index) is not None for index in view.cell.indices)
        lasts = contexts.original(array) in self.frame.builder.scope or owner.contents is not None
        if not lasts and (owner.layout or owner.bound is not None or owner in unit.read_only):
            raise Unsettled({name: VARIES})
        if any(owner is template for _, template in contexts.templates) and is_plain:
            home = owner
        elif not lasts and is_plain and is_strided:
            home = self.in_slot(name, array)
        elif is_alone and (owner not in self.frame.builder.scope or contexts.is_own(owner)):
            view = (
                view
                if is_plain and is_strided and owner in unit.slots
                else self.copy_of(name, view)
            )
            home = self.in_slot(name, view.cell.array)
        elif lasts:
            home = array
        else:
            raise Unsettled({name: VARIES})

        def carried(what: str, value: Expr) -> Expr:
            return self.carried(f"{part}.{what}", self.pinned(value))

        indices, shape, array = list[Expr](), dict[int, Expr](), view.cell.array
        for number, (index, length) in enumerate(zip(view.cell.indices, array.shape, strict=True)):
            if index in view.axes and view.shape[axis := view.axes.index(index)] == length:
                indices.append(index)
                shape[axis] = home.shape[number]
                continue
            if (steps := views.steps_of(view, index)) is None:
                raise Unsettled({name: VARIES})
            index = carried(f"start{number}", views.start_of(view, index))
            for var, step, count in zip(view.axes, steps, view.shape, strict=True):
                if step not in (build.ZERO, build.ONE):
                    # With no second cell, nothing keeps a step from growing until it overflows.
                    step = select(build.compare("gt", count, 1), step, build.ONE)
                    step = carried(f"step{number}{var.name}", step)
                index = build.add(index, build.product(step, var))
            indices.append(index)
        for axis, length in enumerate(view.shape):
            if axis not in shape:
                shape[axis] = length if length == build.ONE else carried(f"length{axis}", length)
        cell = ir.Load(home, tuple(indices), view.cell.position)
        return ir.View(cell, view.axes, tuple(shape[axis] for axis in range(len(shape))))

    def copy_of(self, name: str, view: ir.View) -> ir.View:
        frame, node = self.frame, self.contexts.node
        elementwise.fill_blank(frame, view.cell.array, node)
        with frame.builder.inner() as copy:
            source = entered(frame, view)
            assert isinstance(source, ir.View)
            made = elementwise.home(frame, source.shape, view.cell.type, node, shown_name(name))
            elementwise.copy_cells(frame, made, source, node)
        self.edge.slot.extend(copy)
        frame.unit.aliasing.link(self.contexts.owner(view.cell.array), made.cell.array)
        return standard(made)

    def in_slot(self, name: str, array: ir.Array) -> ir.Array:
        """Moves all of the array, which may have gone there already for another name."""
        frame, contexts, owner = self.frame, self.contexts, self.contexts.owner(array)
        if owner not in self.moved:
            self.moved[owner] = template = self.free_template(name, array)
            self.held[template] += self.held[owner] or 1
            source = frame.unit.slots[owner].array if owner in frame.unit.slots else owner
            elementwise.fill_blank(frame, owner, contexts.node)
            frame.unit.moved.add(owner)
            frame.unit.aliasing.link(owner, template)
            self.edge.slot.append(move(frame.unit.slots[template], source, frame.at(contexts.node)))
            for variable, length in zip(template.shape, array.shape, strict=True):
                if isinstance(variable, ir.Load):
                    self.edge.slot.append(ir.Store(variable, self.pinned(length), join=True))
        if self.moved[owner] not in frame.unit.slots:  # another name has copied it to a home
            raise Unsettled({name: VARIES}, dict.fromkeys(contexts.names, frozenset()))
        return self.moved[owner]

    def free_template(self, name: str, array: ir.Array) -> ir.Array:
        contexts, facts = self.contexts, self.frame.builder.facts
        shape = [
            n
            if k not in contexts.dynamic[name] and (n := contexts.outer(own)) and is_static(n)
            else None
            for k, own in enumerate(array.shape)
        ]
        for first, template in sorted(contexts.templates, key=lambda pair: pair[0] != name):
            if (template.type, len(template.shape)) != (array.type, len(shape)):
                continue
            differ = [
                k
                for k, (old, new) in enumerate(zip(template.shape, shape, strict=True))
                if not isinstance(old, ir.Load) and not (new and facts.equal(old, new))
            ]
            if differ and first == name:
                raise varies(name, differ)
            is_as_exact = not any(
                new and isinstance(old, ir.Load)
                for old, new in zip(template.shape, shape, strict=True)
            )
            if not differ and not self.held[template] and (first == name or is_as_exact):
                return template
        made = _new_template(self.frame, shown_name(name), array.type, shape, contexts.prologue)
        contexts.templates.append((name, made))
        return made


def _new_template(
    frame: Frame, name: str, type: Type, shape: list[Expr | None], prologue: Draft
) -> ir.Array:
    """None stands for a length that varies. The slot starts empty."""
    at, slot = frame.at(frame.statement), new_slot(name)
    lengths = [n or ir.Load(ir.Array(f"{name}.length{k}", INT)) for k, n in enumerate(shape)]
    template = ir.Array(name, type, tuple(lengths), position=at)
    frame.unit.slots[template] = slot
    frame.builder.scope.append(template)
    prologue.append(move(slot, None, at))
    prologue += (ir.Store(n, build.ZERO, join=True) for n in lengths if isinstance(n, ir.Load))
    return template
