"""What NumPy's array functions share: the reading of their arguments."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from sureloop.errors import Refusal
from sureloop.frontend.building.array_ir import Shape
from sureloop.frontend.building.values import NONE, SCALARS, Elementwise, Static, Value, describe
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.frontend.library import reductions
from sureloop.frontend.library.entries import ELEMENTWISE, Site
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.types import INT, Type, type_named


def dtype_of(site: Site, dtype: Value) -> Type | None:
    if dtype == NONE:
        return None
    named = dtype.value if isinstance(dtype, Static) else None
    if type := type_named(np.sctypeDict.get(named) if isinstance(named, str) else named):
        return type.strong
    message = f"{describe(dtype)} is not a supported dtype"
    raise site.frame.refuse("wrong-type", message, site.node, "use a type such as f32 or i64")


def bad_argument(site: Site, problem: str) -> Refusal:
    message = f"wrong arguments in {site.frame.at(site.node).text}: {problem}"
    return site.frame.refuse("bad-call", message, site.node, "see the table of functions")


def text_of(site: Site, value: Value, *allowed: str) -> str:
    text = value.value if isinstance(value, Static) else None
    if not isinstance(text, str) or (allowed and text not in allowed):
        wanted = " or ".join(map(repr, allowed)) or "a constant string"
        raise bad_argument(site, f"it has {describe(value)}, where a kernel takes {wanted}")
    return text


def lengths_of(site: Site, shape: Value) -> Shape:
    frame, given = site.frame, shape if isinstance(shape, tuple) else (shape,)
    return tuple(
        arrays.checked_length(frame, arrays.as_int(frame, n, site.node), site.node) for n in given
    )


def require_fits(site: Site, length: Expr, limit: int = INT.highest) -> None:
    """That a length which the library has worked out overflows at no step, and is within a limit.

    The check stands apart, so that the length stays a plain formula for the scheduler.
    """
    at = site.frame.at(site.node)
    claim, fault = f"the lengths of {at.text} do not overflow", f"a length of {at.text} overflows"
    guard = ir.Guard("overflow", claim, at, fault=fault)

    def guarded(part: Expr) -> Expr:
        if isinstance(part, ir.Const) and part.type == INT:
            return site.frame.arithmetic(site.node).convert(part, INT)
        is_step = isinstance(part, ir.Op) and part.name in ("add", "sub", "mul") and not part.guard
        return replace(part, guard=guard) if isinstance(part, ir.Op) and is_step else part

    if (checked := walk.rewrite(length, guarded)) != length or limit < INT.highest:
        site.frame.builder.emit(ir.Check(build.compare("le", checked, limit), guard))


def array_of(site: Site, value: Value) -> ir.View | Elementwise:
    if isinstance(value, tuple):
        return elementwise.from_items(site.frame, value, None, site.node)
    if isinstance(value, SCALARS):
        return formula_of(site, value)
    return elementwise.require_array(site.frame, value, site.node)


def view_of(site: Site, value: Value) -> ir.View:
    array = array_of(site, value)
    return array if isinstance(array, ir.View) else array.keep("temporary")


def formula_of(site: Site, value: Value) -> Elementwise:
    """As `np.asarray` makes it, so that a Python number no longer gives way to other types."""
    if isinstance(value, SCALARS):
        value = site.frame.arithmetic(site.node).convert(value, value.type.strong)
    return elementwise.formula(site.frame, value, site.node)


def each(site: Site, name: str, *values: Value) -> Value:
    compute = partial(ELEMENTWISE[f"numpy.{name}"][1], site.frame.arithmetic(site.node))
    return elementwise.apply(site.frame, compute, list(values), site.node)


def require_rank(site: Site, ranks: tuple[int, ...], *values: Value) -> None:
    if any(len(array_of(site, value).shape) not in ranks for value in values):
        counts = " or ".join(map(str, ranks))
        message = f"in a kernel, {site.frame.at(site.node).text} needs arrays of rank {counts}"
        raise site.frame.refuse("wrong-rank", message, site.node, "loop over the other axes")


def one_axis(site: Site, axis: Value, rank: int) -> int:
    found = reductions.axes_of(site.frame, axis if axis == NONE else (axis,), rank, site.node)
    if len(found) != 1:
        message = f"in a kernel, {site.frame.at(site.node).text} needs an axis"
        raise site.frame.refuse("wrong-rank", message, site.node, "pass axis=")
    return found[0]


def with_item(items: Shape, axis: int, item: Expr) -> Shape:
    return *items[:axis], item, *items[axis + 1 :]


def permuted(view: ir.View, order: list[int]) -> ir.View:
    return ir.View(
        view.cell, tuple(view.axes[a] for a in order), tuple(view.shape[a] for a in order)
    )


Table = dict[str, Callable[..., Value]]  # each takes its site, then the user's arguments
