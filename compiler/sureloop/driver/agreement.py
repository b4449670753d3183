"""Tests that the IR, interpreted, does what the kernel's body does in plain Python."""

import itertools
import math
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from sureloop.check.ledger import Fact
from sureloop.driver.versions import MISS, attempt_for
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.inline import inline_calls
from sureloop.ir.interpreter import Fault, OutOfSteps, interpret
from sureloop.ir.operations import APPROXIMATE
from sureloop.language.example_calls import example_call, example_sizes
from sureloop.language.reference import run_reference
from sureloop.language.samples import NoSample, draw_arguments
from sureloop.language.signature import Signature
from sureloop.language.sizes import evaluate
from sureloop.language.snapshot import Snapshot

STEPS_PER_SAMPLE = 4000
_SAMPLES, _LONG_RUN_LIMIT, _CELL_LIMIT = 3, 2, 100_000
_CALL_LIMIT, _PYTHON_LINE_LIMIT = 20, 500_000
_LENGTHS = (3, 2, 4, 1, 8, 16)
_TOLERANCE = 1e-3


def agreement_fact(kernel: Snapshot, function: ir.Function, may_differ: bool) -> Fact:
    """`may_differ` says that the ledger already allows numbers to differ from Python's."""
    claim = "the IR agrees with the Python body"
    fact = Fact("agreement", "tested", "run", claim, function.position)
    function = _without_wrapping(function, {})
    passed = long_runs = 0
    binding = kernel.binding
    samples = (
        itertools.islice(example_sizes(binding), _CALL_LIMIT) if binding else small_sizes(kernel)
    )
    for seed, sizes in enumerate(samples):
        try:
            agrees = (_call_agrees if binding else _agrees)(kernel, function, sizes, seed)
        except OutOfSteps:
            agrees, long_runs = None, long_runs + 1
        if agrees is False and not may_differ and not is_approximate(function):
            fault = f"sureloop reads {kernel.name} differently from Python"
            fix = "this is a fault in sureloop; report it with the kernel"
            return replace(
                fact, status="refuted", code="disagreement", witness=sizes, fault=fault, fix=fix
            )
        if agrees is False:
            return replace(fact, status="assumed", statement=f"{claim}, but for rounding or types")
        passed += bool(agrees)
        if passed == _SAMPLES or long_runs == _LONG_RUN_LIMIT:
            break
    if not passed:
        return replace(fact, status="assumed", statement=f"{claim}; no small input ran to the end")
    return replace(fact, statement=f"{claim} on {passed} input{'s' * (passed > 1)}")


def small_sizes(kernel: Snapshot) -> Iterator[dict[str, int]]:
    """Unequal sizes show swapped axes, and equal ones meet more preconditions."""
    assert kernel.signature
    names = kernel.signature.sizes
    for lengths in ((3, 2), (1,), (2, 3), *((n,) for n in _LENGTHS)):
        yield dict(zip(names, itertools.cycle(lengths)))


def _agrees(
    kernel: Snapshot, function: ir.Function, sizes: dict[str, int], seed: int
) -> bool | None:
    """None if the sample says nothing. Python runs only after the interpreter has finished."""
    signature = function.signature
    if is_large(signature, sizes):
        return None
    try:
        ours, theirs = (draw_arguments(signature, sizes, np.random.default_rng(seed)) for _ in "ab")
        result = interpret(function, sizes, ours, STEPS_PER_SAMPLE)
    except (NoSample, Fault):
        return None
    named = dict(theirs)
    first = [named.pop(parameter.arg) for parameter in kernel.source.definition.args.posonlyargs]
    free = {name: sizes[name] for name in signature.free_sizes}
    try:
        with warnings.catch_warnings(action="ignore"), few_lines():
            expected = run_reference(kernel, *first, **named, **free)
    except Exception:
        return None  # Python raises where floats give infinity or NaN
    pairs = [(ours[array.name], theirs[array.name]) for array in signature.arrays]
    return all(_is_close(*pair) for pair in pairs + [(result, expected)] * bool(signature.result))


def is_large(signature: Signature, sizes: dict[str, int]) -> bool:
    shapes = [[max(evaluate(axis, sizes), 1) for axis in a.axes] for a in signature.arrays]
    return sum(map(math.prod, shapes)) > _CELL_LIMIT


def _call_agrees(
    kernel: Snapshot, function: ir.Function, sizes: dict[str, int], seed: int
) -> bool | None:
    """Like `_agrees`, for a kernel whose results Python puts together."""
    binding, signature = kernel.binding, function.signature
    assert binding
    if is_large(signature, sizes):
        return None

    def run(*given: Any, **_: int) -> Any:
        named = dict(zip((p.name for p in signature.parameters), given, strict=True))
        shapes = (zip(a.axes, named[a.name].shape, strict=True) for a in signature.arrays)
        rooms = {str(axis): length for shape in shapes for axis, length in shape}
        return interpret(function, sizes | rooms, named, STEPS_PER_SAMPLE)

    ours, theirs = (example_call(binding, sizes, seed) for _ in "ab")
    try:
        result = attempt_for(binding, run)(*ours)
    except Fault:
        return None
    if result is MISS:
        return None
    first = len(theirs) - len(kernel.source.definition.args.kwonlyargs)
    keywords = dict(list(zip(binding.forms, theirs, strict=True))[first:])
    try:
        with warnings.catch_warnings(action="ignore"), few_lines():
            expected = run_reference(kernel, *theirs[:first], **keywords)
    except Exception:
        return None
    return _is_close((ours, result), (theirs, expected))


@contextmanager
def few_lines(limit: int = 0) -> Iterator[None]:
    """Rounding may let Python loop for ever where the IR does not."""
    left, tracer = itertools.count(limit or _PYTHON_LINE_LIMIT, -1), sys.gettrace()

    def count(*_: object) -> Any:
        if next(left) < 0:
            raise OutOfSteps
        return count

    sys.settrace(count)
    try:
        yield
    finally:
        sys.settrace(tracer)


def _is_close(ours: Any, theirs: Any) -> bool:
    if isinstance(ours, tuple | list):
        is_alike = isinstance(theirs, tuple | list) and len(ours) == len(theirs)
        return is_alike and all(map(_is_close, ours, theirs))
    if not isinstance(ours, np.ndarray | np.generic | int | float | complex):
        return bool(ours == theirs)
    if np.shape(ours) != np.shape(theirs):
        return False
    if np.asarray(ours).dtype.kind in "biu":
        return bool(np.array_equal(ours, theirs))
    with np.errstate(all="ignore"):
        wide = [np.asarray(side).astype(complex) for side in (ours, theirs)]
        return bool(np.allclose(wide[0], wide[1], _TOLERANCE, _TOLERANCE, equal_nan=True))


def is_approximate(function: ir.Function) -> bool:
    def whole(function: ir.Function) -> ir.Block:
        return inline_calls(function.entry + function.body, whole)

    inexact = (*APPROXIMATE, "pow", "sqrt", "erf", "erfc")
    operations = (e for e in walk.all_expressions(whole(function)) if isinstance(e, ir.Op))
    return any(op.loose or (op.type.is_float and op.name in inexact) for op in operations)


def _without_wrapping(function: ir.Function, done: dict[ir.Function, ir.Function]) -> ir.Function:
    """Where an int would wrap, Python's grows without limit. So such a sample must stop."""

    def in_operation(expr: ir.Expr) -> ir.Expr:
        if isinstance(expr, ir.Op) and expr.guard and not expr.guard.raises and expr.type.weak:
            return replace(expr, guard=replace(expr.guard, kind="overflow"))
        return expr

    def in_call(call: ir.Stmt) -> ir.Block:
        if isinstance(call, ir.Call):
            return (replace(call, callee=_without_wrapping(call.callee, done)),)
        return (call,)

    if function not in done:
        entry, body = (
            walk.rewrite_statements(walk.rewrite_block(block, in_operation), in_call)
            for block in (function.entry, function.body)
        )
        done[function] = replace(function, entry=entry, body=body)
    return done[function]
