"""Turns a snapshot's globals into values."""

from collections.abc import Callable

import numpy as np

from sureloop.capture.binding import Binding
from sureloop.capture.classes import Member
from sureloop.capture.forms import ScalarForm
from sureloop.capture.groups import like
from sureloop.capture.watch import Hidden
from sureloop.frontend.building.conversions import convert, literal, make
from sureloop.frontend.building.values import (
    AlreadyReported,
    Progression,
    Sequence,
    Slice,
    Static,
    Value,
)
from sureloop.frontend.frame import Frame
from sureloop.frontend.indexing import arrays
from sureloop.frontend.objects import instances, times
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.extents import formula
from sureloop.ir.nodes import Expr
from sureloop.language.annotations import Intent
from sureloop.language.sizes import Formula
from sureloop.language.types import I64, INT, type_named


def thaw(
    frame: Frame, frozen: object, name: str, combine: Callable[[str, Expr, Expr], Expr]
) -> Value:
    if isinstance(frozen, tuple):
        return like(frozen, (thaw(frame, item, name, combine) for item in frozen))
    if isinstance(frozen, Formula | Hidden) and (recursive := frame.unit.recursive):
        if id(frozen) not in recursive.given:  # its callers are to pass it
            recursive.outside.extend([frozen] * all(frozen is not own for own in recursive.outside))
            raise AlreadyReported
        return recursive.given[id(frozen)]
    if isinstance(frozen, Member):
        return instances.symbol(frame, frozen.family, build.integer(frozen.number))
    if isinstance(frozen, slice):
        return Slice(
            *(
                None if b is None else build.integer(b)
                for b in (frozen.start, frozen.stop, frozen.step)
            )
        )
    if isinstance(frozen, range):
        return Sequence(
            build.ZERO,
            build.integer(len(frozen)),
            Progression(*map(build.integer, (frozen.start, frozen.step))),
        )
    if isinstance(frozen, np.datetime64 | np.timedelta64):
        return times.timed(frozen.dtype, ir.Const(int(frozen.view(np.int64)), I64))
    if isinstance(frozen, Formula):
        return formula(frozen, frame.unit.sizes, combine)
    if isinstance(frozen, np.ndarray):
        return arrays.table(frame, frozen, name)
    if isinstance(frozen, Hidden):
        return _hidden(frame, frozen)
    if type := type_named(frozen.__class__):
        return literal(frozen.item() if isinstance(frozen, np.generic) else frozen, type)  # type: ignore[arg-type]
    return Static(frozen)


def integer(frame: Frame, binding: Binding, form: ScalarForm) -> Expr:
    """An integer argument of a kernel that has no signature."""
    if not form.is_size and form.name not in binding.assumed.values:
        return next(var for var in frame.unit.specialiser.inputs if var.name == form.name)
    number = formula(binding.extent(form.name), frame.unit.sizes)
    return number if form.type == INT else make("cast", (number,), form.type)


def _hidden(frame: Frame, hidden: Hidden) -> Value:
    """A number is a table of one cell. api/hidden_arguments.py makes parameters of both."""
    binding = frame.unit.binding
    if binding and isinstance(form := binding.forms.get(hidden.key), ScalarForm):
        return integer(frame, binding, form)
    type, shape = hidden.type, tuple(map(build.integer, hidden.shape or (1,)))
    made = ir.Array(hidden.name, type.strong, shape, Intent.IN, contents=b"", is_hidden=True)
    table = frame.unit.tables.setdefault(id(hidden), made)
    if hidden.shape:
        return build.whole(table)
    at = frame.at(frame.statement)
    return convert(ir.Load(table, (build.ZERO,), at), type, at)
