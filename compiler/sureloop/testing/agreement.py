"""Tests that the IR, interpreted, does what the kernel's body does in plain Python."""

import itertools
import math
import sys
import warnings
from collections import Counter, deque
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from functools import partial
from io import StringIO
from typing import Any

import numpy as np

from sureloop.capture.classes import is_usable
from sureloop.capture.signature import Signature
from sureloop.capture.snapshot import Snapshot
from sureloop.capture.versions import MISS, attempt_for
from sureloop.check.facts import Fact
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.inline import inline_calls, reached_by
from sureloop.ir.interpreter import Fault, Observer, OutOfSteps, interpret
from sureloop.language.sizes import evaluate
from sureloop.testing import rounding
from sureloop.testing.boundary_inputs import constants_of, varied
from sureloop.testing.example_calls import example_call, example_sizes
from sureloop.testing.reference import run_reference
from sureloop.testing.rounding import INEXACT, Finding, Results
from sureloop.testing.samples import NoSample, draw_arguments

STEPS_PER_SAMPLE = 4000
_PLAIN_SAMPLES, _LONG_RUN_LIMIT, _CELL_LIMIT = 3, 2, 100_000
_CALL_LIMIT, _PYTHON_LINE_LIMIT = 20, 500_000
_LENGTHS = (3, 2, 4, 1, 8, 16)
_INTEGER_KINDS = ("edges", "one edge", "wide") * 2
_SUSPECTS_PER_PASS = 3

Sizes = Mapping[str, int]


def agreement_fact(kernel: Snapshot, function: ir.Function) -> Fact:
    claim = "the IR agrees with the Python body"
    fact = Fact("agreement", "tested", "run", claim, function.position)
    if kernel.numba and kernel.numba.is_own:
        return replace(fact, status="assumed", statement=f"{claim}; only Numba gives it its types")
    trials = _Trials(kernel, function)
    trials.run()
    counts = Counter(finding for finding, *_ in trials.found)
    passed = counts[Finding.AGREES]
    # Rounding may happen to decide one input's result, but hardly that of nearly every input.
    is_systematic = counts[Finding.SUSPECT] >= _SUSPECTS_PER_PASS * max(passed, 1)
    for finding, sizes, notes in trials.found:
        if finding is (Finding.SUSPECT if is_systematic else Finding.DIFFERS):
            fault = f"sureloop reads {kernel.name} differently from Python"
            fix = "this is a fault in sureloop; report it with the kernel"
            refuted = replace(fact, status="refuted", code="disagreement", witness=sizes)
            return replace(refuted, fault=fault, fix=fix, notes=notes)
    if not passed:
        why = (
            "rounding decided a branch on each input" if counts else "no small input ran to the end"
        )
        return replace(fact, status="assumed", statement=f"{claim}; {why}")
    return replace(fact, statement=f"{claim} on {passed} input{'s' * (passed > 1)}")


def small_sizes(kernel: Snapshot) -> Iterator[dict[str, int]]:
    """Unequal sizes show swapped axes, and equal ones meet more preconditions."""
    assert kernel.signature
    names = kernel.signature.sizes
    for lengths in ((3, 2), (1,), (2, 3), *((n,) for n in _LENGTHS)):
        yield dict(zip(names, itertools.cycle(lengths)))


def is_large(signature: Signature, sizes: Sizes) -> bool:
    shapes = [[max(evaluate(axis, sizes), 1) for axis in a.axes] for a in signature.arrays]
    return sum(map(math.prod, shapes)) > _CELL_LIMIT


class _Trials:
    """`found` has a finding for each input on which both ended, with its sizes and notes."""

    def __init__(self, kernel: Snapshot, function: ir.Function) -> None:
        self.kernel, self.function = kernel, _without_wrapping(function, {})
        self.signature, self.binding = function.signature, kernel.binding
        self.found: list[tuple[Finding, Sizes, tuple[str, ...]]] = []
        self.seeds, self.long_runs = itertools.count(), 0
        self.operations, self.constants = _operations(function), constants_of(_whole(function))
        self.types = [p.type for p in self.signature.parameters if p.bound is None]
        self.error = rounding.largest_error(self.types, self.operations)

    def run(self) -> None:
        has_integers = any(type.is_integer for type in self.types)
        self.take("plain", self.sizes(), _PLAIN_SAMPLES)
        if has_integers:  # which may be indices or counts
            self.take("natural", self.sizes(), 1)
        # The sizes that met the preconditions, and of those the ones with the most cells.
        good = sorted((sizes for _, sizes, _ in self.found), key=lambda s: -sum(s.values()))[:2]
        kinds = ["ties", "ties", *_INTEGER_KINDS * has_integers] if self.types else []
        # What BLAS and complex arithmetic make of a NaN depends on their algorithms.
        is_open = any(op.loose for op in self.operations) or any(t.is_complex for t in self.types)
        kinds += ["one NaN"] * (not is_open and any(type.is_float for type in self.types))
        self.long_runs = 0
        self.take("plain", self.empty_sizes(), 2)
        for kind, sizes in zip(kinds, itertools.cycle(good), strict=False):
            self.take(kind, [sizes], 1)

    def sizes(self) -> Iterable[Sizes]:
        if self.binding:
            return itertools.islice(example_sizes(self.binding), _CALL_LIMIT)
        return small_sizes(self.kernel)

    def empty_sizes(self) -> Iterable[Sizes]:
        names = self.signature.sizes
        if self.binding:
            calls = example_sizes(self.binding, shortest=0)
            axes = [axis for array in self.binding.arrays for axis in array.axes]
            empty = (sizes for sizes in calls if any(sizes[axis] == 0 for axis in axes))
            return itertools.islice(empty, _PLAIN_SAMPLES * bool(axes))
        return (dict.fromkeys(names, 2) | {name: 0} for name in names)

    def take(self, kind: str, choices: Iterable[Sizes], wanted: int) -> None:
        wanted += len(self.found)
        for sizes in choices:
            is_refuted = any(finding is Finding.DIFFERS for finding, *_ in self.found)
            if is_refuted or len(self.found) == wanted or self.long_runs == _LONG_RUN_LIMIT:
                return
            try:
                if not is_large(self.signature, sizes):
                    self.compare(sizes, self.arguments(kind, sizes))
            except OutOfSteps:
                self.long_runs += 1
            except NoSample:
                pass

    def arguments(self, kind: str, sizes: Sizes) -> dict[str, Any]:
        generator = np.random.default_rng(seed := next(self.seeds))
        change = partial(varied, kind=kind, generator=generator, constants=self.constants)
        if self.binding:
            given = example_call(self.binding, sizes, seed, change)
            return dict(zip(self.binding.forms, given, strict=True))
        named = draw_arguments(self.signature, sizes, generator)
        free = (p for p in self.signature.parameters if p.bound is None)
        return named | {parameter.name: change(named[parameter.name]) for parameter in free}

    def compare(self, sizes: Sizes, given: dict[str, Any]) -> None:
        """Python runs only after the interpreter has finished."""

        def again(observer: Observer) -> Results | None:
            try:
                return self.interpreted(sizes, given, observer)
            except OutOfSteps:
                return None

        if (ours := self.interpreted(sizes, given, None)) is None:
            return
        if (theirs := self.in_python(sizes, given)) is not None:
            finding, difference = rounding.judge(again, ours, theirs, self.error)
            inputs = (f"{name} = {value!r}" for name, value in given.items() if difference)
            self.found.append(
                (finding, sizes, (difference, *(" ".join(i.split()) for i in inputs)))
            )

    def interpreted(
        self, sizes: Sizes, given: dict[str, Any], observer: Observer | None
    ) -> Results | None:
        """None if the kernel raises, or if this version of it does not take the call."""
        named, signature = _copied(given), self.signature

        def run(*values: Any, **_: int) -> Any:
            own = dict(zip((p.name for p in signature.parameters), values, strict=True))
            shapes = (zip(a.axes, own[a.name].shape, strict=True) for a in signature.arrays)
            rooms = {str(axis): length for shape in shapes for axis, length in shape}
            return interpret(self.function, {**sizes, **rooms}, own, STEPS_PER_SAMPLE, observer)

        try:
            if self.binding:
                result = attempt_for(self.binding, run, _small_empty)(*named.values())
            else:
                result = interpret(self.function, sizes, named, STEPS_PER_SAMPLE, observer)
        except Fault:
            return None
        return None if result is MISS else self.results(named, result)

    def in_python(self, sizes: Sizes, given: dict[str, Any]) -> Results | None:
        named, parameters = _copied(given), self.kernel.source.definition.args
        count = (
            len(named) - len(parameters.kwonlyargs) if self.binding else len(parameters.posonlyargs)
        )
        first, keywords = list(named.values())[:count], dict(list(named.items())[count:])
        keywords |= (
            {} if self.binding else {name: sizes[name] for name in self.signature.free_sizes}
        )
        try:
            with warnings.catch_warnings(action="ignore"), redirect_stdout(StringIO()), few_lines():
                return self.results(named, run_reference(self.kernel, *first, **keywords))
        except Exception:
            return None  # Python raises where floats give infinity or NaN

    def results(self, named: dict[str, Any], result: Any) -> Results:
        returned = {"the result": result} if self.binding or self.signature.result else {}
        arrays = {k: v for k, v in named.items() if isinstance(v, np.ndarray | tuple | list)}
        return dict(leaf for pair in (arrays | returned).items() for leaf in _leaves(*pair))


def _copied(value: Any) -> Any:
    """Only arrays can change. A function among the arguments must stay the same object."""
    if isinstance(value, dict):
        return {name: _copied(item) for name, item in value.items()}
    if isinstance(value, tuple):
        return tuple.__new__(type(value), map(_copied, value))
    if isinstance(value, list):
        return list(map(_copied, value))
    return value.copy() if isinstance(value, np.ndarray) else value


def _small_empty(shape: tuple[int, ...], dtype: Any) -> Any:
    """An extreme integer can ask for an output of any size."""
    if math.prod(max(length, 1) for length in shape) > _CELL_LIMIT:
        raise OutOfSteps
    return np.empty(shape, dtype)


def _leaves(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, set):
        value = sorted(value, key=repr)
    elif isinstance(value, dict | deque):
        value = list(value.items() if isinstance(value, dict) else value)
    elif is_usable(type(value)) and not isinstance(value, tuple):
        value = type(value).__name__  # it may hold itself
    if not isinstance(value, tuple | list):
        yield name, value
        return
    for number, item in enumerate(value):
        yield from _leaves(f"item {number} of {name}", item)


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


def _whole(function: ir.Function) -> ir.Block:
    """Each outlined helper comes once, at the end."""

    def in_place(own: ir.Function) -> ir.Block:
        return inline_calls(own.entry + own.body, lambda f: None if f.is_outlined else in_place(f))

    apart = (f for f in reached_by(function) if f is function or f.is_outlined)
    return tuple(statement for each in apart for statement in in_place(each))


def _operations(function: ir.Function) -> list[ir.Op]:
    return [e for e in walk.all_expressions(_whole(function)) if isinstance(e, ir.Op)]


def is_approximate(function: ir.Function) -> bool:
    inexact = (*INEXACT, "sqrt")
    return any(
        op.loose or (op.type.is_float and op.name in inexact) for op in _operations(function)
    )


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
