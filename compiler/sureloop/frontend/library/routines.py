"""Calls of the runtime's routines. To the checker, each is a function that fills its outputs."""

import inspect
from dataclasses import replace
from functools import partial

from sureloop.capture.foreign import Foreign
from sureloop.capture.groups import Drawing, opaque
from sureloop.capture.signature import Parameter, Signature
from sureloop.frontend.building.conversions import convert
from sureloop.frontend.building.tags import is_a
from sureloop.frontend.building.values import ARRAYS, NONE, Value
from sureloop.frontend.finishing.storage import Storage
from sureloop.frontend.indexing import arrays, elementwise
from sureloop.frontend.inference.heap_typing import OUTPUT, Finding
from sureloop.frontend.library.array_arguments import Table, view_of
from sureloop.frontend.library.entries import Site
from sureloop.frontend.library.prelude import derivable_routines, looped_routines, parallel_routines
from sureloop.frontend.numbers.scalar_surrogates import paired
from sureloop.ir import build, views
from sureloop.ir import nodes as ir
from sureloop.language.annotations import Intent
from sureloop.language.routines import DRAWS, ROUTINES
from sureloop.language.sizes import Size
from sureloop.language.types import BOOL, F64, I64

_SMALL_ORDER = 16
_IN_ADJOINTS = "argsort", "argpartition", "fft"  # see autodiff/routines.py


def _strided(site: Site, value: Value) -> ir.View:
    view = view_of(site, value)
    if views.has_strides(view) and view.cell.array not in site.frame.unit.storage.aliases:
        return view
    return elementwise.formula(site.frame, view, site.node).keep("temporary")


def _require_prelude(site: Site) -> None:
    """Nothing checks that a routine's shapes agree."""
    if not site.frame.is_numpys:
        message = f"{site.frame.at(site.node).text} is only for sureloop's own library"
        raise site.frame.refuse("unsupported", message, site.node, "call NumPy's function")


def _substitute(site: Site, name: str) -> str | None:
    """The function of the prelude that stands for the routine, on a GPU or in a gradient."""
    frame, looped = site.frame, f"_looped_{name}"
    looped *= hasattr(looped_routines, looped) or hasattr(parallel_routines, looped)
    is_constant = frame.snapshot.function.__module__ == derivable_routines.__name__
    if not frame.builder.derivative_order or is_constant or name in _IN_ADJOINTS:
        return looped if looped and frame.unit.options.on_gpu else None
    if hasattr(derivable_routines, derivable := f"_derivable_{name}"):
        return derivable
    if looped:
        return looped
    raise _without_derivative(site, "derivative")


def _without_derivative(site: Site, which: str) -> Exception:
    message = f"{site.frame.at(site.node).text} has no {which} here"
    fix = "compute it outside the function that is differentiated"
    return site.frame.refuse("not-differentiable", message, site.node, fix)


def _with_slope_of(site: Site, value: Value, linear: Value, /) -> Value:
    if site.frame.builder.derivative_order > 1:
        raise _without_derivative(site, "second derivative")
    _require_prelude(site)
    pair = partial(paired, site.frame.arithmetic(site.node))
    return elementwise.apply(site.frame, pair, [value, linear], site.node)


def _call(name: str, site: Site, /, *given: Value) -> Value:
    frame, routine, at = site.frame, ROUTINES[name], site.frame.at(site.node)
    _require_prelude(site)
    if substitute := _substitute(site, name):
        return frame.call_prelude(substitute, given, site.node)
    scalars, values, declared, passed, storage = [], [], [], [], Storage()
    for number, (own, value) in enumerate(
        zip(inspect.signature(routine.model).parameters, given, strict=True)
    ):
        if not isinstance(value, ARRAYS):
            value = value[0] if is_a(value, Drawing) else build.ZERO if value == NONE else value
            cell = frame.number(value, site.node)
            type = BOOL if cell.type.is_bool else I64 if cell.type.is_integer else F64
            values.append(frame.builder.pin(convert(cell, type, at, wraps=True), own))
            scalars.append(ir.Var(own, values[-1].type))
            continue
        if elementwise.type_of(value).is_narrow:
            message = f"{at.text} needs floats of 32 or 64 bits"
            raise frame.refuse("wrong-type", message, site.node, "convert them with astype")
        intent = Intent.OUT if number >= len(given) - routine.outputs else Intent.IN
        view = _strided(site, value) if intent is Intent.IN else view_of(site, value)
        if intent is Intent.OUT:
            assert views.has_strides(view)
            arrays.require_writable(frame, view.cell.array, site.node)
        shape = tuple(ir.Var(f"{own}.length{axis}") for axis in range(len(view.shape)))
        declared.append(ir.Array(own, view.cell.type, shape, intent, position=at))
        passed.append(replace(view, cell=replace(view.cell, position=at)))
    sizes = tuple(n for array in declared for n in array.shape if isinstance(n, ir.Var))
    parameters = [Parameter(var.name, var.type) for var in scalars]
    for array in declared:
        axes = tuple(Size(n.name) for n in sizes if n in array.shape)
        parameters.append(Parameter(array.name, array.type, array.intent, axes))
    symbol = f"sl::routines::{routine.home}::{name}<{str(declared[0].type.is_complex).lower()}>"
    function = ir.Function(
        name,
        Signature(tuple(parameters), None, tuple(n.name for n in sizes)),
        sizes,
        tuple(scalars),
        tuple(map(storage.array, declared)),
        (),
        (),
        at,
        foreign=Foreign(symbol, None, None, (), (), is_exact=True, is_routine=True),
    )
    lengths = (frame.builder.pin(length, "length") for view in passed for length in view.shape)
    cells = tuple(map(frame.unit.storage.view, passed))
    if routine.home == DRAWS:  # it keeps its order among all that draw or print
        frame.unit.typing.learn(Finding.HAS_EFFECTS)
        frame.unit.written.append(OUTPUT)
        frame.builder.emit(ir.HeapOp("draw", (), at, writes=(ir.Load(OUTPUT, (build.ZERO,) * 2),)))
    frame.builder.emit(ir.Call(function, (*lengths, *values), cells, position=at))
    return NONE


def _generator_at(site: Site, address: Value, /) -> Value:
    _require_prelude(site)
    return site.frame.hold(opaque(Drawing(), [address]))


def _is_large(site: Site, length: Value, /) -> Value:
    frame = site.frame
    if not frame.is_for_a_cpu:
        return build.FALSE
    test = build.compare("gt", arrays.as_int(frame, length, site.node), _SMALL_ORDER)
    if isinstance(test, ir.Const):
        return test
    return ir.Const(bool(frame.decide(test, site.node)), BOOL)


FUNCTIONS: Table = {f"sureloop.{name}": partial(_call, name) for name in ROUTINES}
FUNCTIONS["sureloop.with_slope_of"] = _with_slope_of
FUNCTIONS["sureloop.constant"] = lambda site, value: _with_slope_of(site, value, build.ZERO)
FUNCTIONS["sureloop.is_for_a_cpu"] = lambda site: ir.Const(site.frame.is_for_a_cpu, BOOL)
FUNCTIONS["sureloop.is_large"] = _is_large
FUNCTIONS["sureloop.generator_at"] = _generator_at
FUNCTIONS["sureloop.is_differentiated"] = lambda site: ir.Const(
    bool(site.frame.builder.derivative_order), BOOL
)
