"""Reads a call's arguments from one of Z3's models. Only a run can say that they matter."""

from typing import Any

import numpy as np
import z3

from sureloop.equiv.arithmetic import Term
from sureloop.equiv.questions import Question
from sureloop.ir.interpreter import as_stored
from sureloop.language.sizes import evaluate
from sureloop.language.types import Type
from sureloop.testing.samples import draw_arguments

_CELL_LIMIT = 2000


def call_in(question: Question) -> tuple[dict[str, int], dict[str, Any]] | None:
    """The sizes, and the arguments by name. Arrays of indices, and large ones, are random."""
    terms, model = question.terms, question.model()
    if model is None:
        return None
    function, signature = terms.function, terms.function.signature

    def read(term: Term, type: Type) -> Any:
        value = model.eval(term, model_completion=True)
        if z3.is_fp(value):
            bits = model.eval(z3.fpToIEEEBV(value, terms.context), model_completion=True).as_long()
            return np.nan if value.isNaN() else np.array(bits, f"u{type.bytes}").view(type.dtype)
        if z3.is_real(value):
            return float(value.as_decimal(17).rstrip("?"))
        if z3.is_bv(value) and type.kind == "i":
            return value.as_signed_long()
        return z3.is_true(value) if z3.is_bool(value) else value.as_long()

    sizes = {size.name: read(terms.fixed[size], size.type) for size in function.sizes}
    shapes = ([evaluate(axis, sizes) for axis in array.axes] for array in signature.arrays)
    if any(np.prod(shape, dtype=object) > _CELL_LIMIT**2 for shape in shapes):
        return None
    given = draw_arguments(signature, sizes, np.random.default_rng(0))
    for parameter, array in zip(signature.arrays, function.arrays, strict=False):
        cells = as_stored(given[parameter.name])
        if parameter.bound is None and not parameter.is_flat and cells.size <= _CELL_LIMIT:
            for place in np.ndindex(cells.shape):
                term = terms.first_value(array)
                for index in place:
                    term = term[index]
                cells[place] = read(term, array.type)
    scalars = iter(enumerate(function.scalars))
    for parameter in (parameter for parameter in signature.parameters if not parameter.intent):
        holder = np.zeros(1, parameter.type.dtype)
        for place, (number, var) in zip(np.ndindex(as_stored(holder).shape), scalars, strict=False):
            term = terms.fixed.get(
                var, z3.Const(f"scalar_{number}", terms.arithmetic.sort(var.type))
            )
            term = terms.arithmetic.converted.get(term.get_id(), term)
            as_stored(holder)[place] = np.array(read(term, var.type)).astype(var.type.dtype)
        given[parameter.name] = parameter.type.constructor(holder[0])
    return sizes, given
