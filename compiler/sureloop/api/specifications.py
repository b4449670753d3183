"""`spec=`: a kernel against the NumPy formula that says what it is for.

The formula becomes a kernel with the same signature, and the two are compared over the reals:

    lambda a, b: a @ b    ->    def specification(a, b, c): c[...] = formula(a, b)
"""

import ast
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sureloop.api.generated import function_from
from sureloop.capture.snapshot import Options, Snapshot
from sureloop.capture.source import read_source
from sureloop.check.facts import Fact
from sureloop.equiv import verdicts
from sureloop.equiv.counterexamples import Search, Side
from sureloop.errors import Refusal
from sureloop.ir import nodes as ir
from sureloop.language.annotations import Intent

_CODE = "spec"


def spec_fact(
    kernel: Snapshot,
    checked: Callable[[Snapshot], ir.Function],
    compiled: Callable[[Snapshot], Callable[..., Any]],
) -> Fact:
    own, at = replace(kernel, spec=None), kernel.source.position(kernel.source.definition)
    claim = f"{kernel.name} equals its specification over the reals"
    first = checked(own)
    try:
        second = checked(formula := _as_kernel(kernel))
    except Refusal as refused:
        (cause, *_) = refused.diagnostics
        fault = f"the specification of {kernel.name} is refused: {cause.message}"
        is_the_users = not cause.position.file.startswith("<")
        fix = cause.fix if is_the_users else _usage(kernel)
        at = cause.position if is_the_users else at
        return Fact("spec", "undecided", "type", claim, at, _CODE, cause.witness, fix, fault=fault)
    pair = [
        Side(name, s, compiled(s)) for name, s in ((own.name, own), ("its specification", formula))
    ]
    verdict = verdicts.decide(first, second, Search(pair, True, compares_failures=False))
    if found := verdict.counterexample:
        fault, *lines = str(verdict).removeprefix("different: ").split("\n  ")
        notes, fix = (
            tuple(lines[len(found.sizes) : -1]),
            f"correct {kernel.name} or its specification",
        )
        return Fact(
            "spec", "refuted", "run", claim, at, _CODE, found.sizes, fix, notes, fault=fault
        )
    if verdict.status == verdicts.PROVED:
        return Fact(
            "spec",
            "proved",
            verdict.by,
            f"{claim}, wherever both return and no divisor is zero",
            at,
        )
    if verdict.tried:
        return Fact("spec", "tested", "run", f"{claim}, on {verdict.tried} inputs", at)
    return Fact("spec", "assumed", "run", f"{claim}; both returned on no input that was tried", at)


def _parts(kernel: Snapshot) -> tuple[list[str], list[str]]:
    """The names of what it reads, and of what it writes."""
    assert kernel.signature
    parameters = kernel.signature.parameters
    read = [p.name for p in parameters if p.intent is not Intent.OUT]
    return read, [p.name for p in parameters if p.is_written]


def _usage(kernel: Snapshot) -> str:
    assert kernel.signature
    read, written = _parts(kernel)
    results = written + ["the result"] * bool(kernel.signature.result)
    return f"give a function of ({', '.join(read)}) that returns {', '.join(results)}"


def _as_kernel(kernel: Snapshot) -> Snapshot:
    signature, formula = kernel.signature, kernel.spec
    assert signature and kernel.options
    names = [p.name for p in signature.parameters if p.name not in signature.returned]
    prefix = "_" * max(map(len, names), default=0)  # so that no parameter has these names
    function = f"{prefix}formula"
    read, written = _parts(kernel)
    if _has_the_same_form(formula, names, read, bool(signature.result)):
        body = [f"return {function}({', '.join(names)})"]
    else:
        count = len(written) + bool(signature.result)
        values = [f"{prefix}value{number}" for number in range(count)]
        arguments = (f"{name}.copy()" if name in written else name for name in read)
        body = [f"{', '.join(values or [prefix + 'nothing'])} = {function}({', '.join(arguments)})"]
        stored = [name for name in written if name in names]
        body += (f"{name}[...] = {value}" for name, value in zip(stored, values, strict=False))
        body += [f"return {', '.join(values[len(stored) :])}"] * (count > len(stored))
    head = f"specification({', '.join(names)})"
    made = function_from("specification", head, body, {function: kernel.spec_function})
    options = Options(wrap=kernel.options.wrap)
    outside = {function: formula}
    return Snapshot(
        made, read_source(made), outside, {}, signature, options, classes=kernel.classes
    )


def _has_the_same_form(formula: object, names: list[str], read: list[str], returns: bool) -> bool:
    """Whether it takes the kernel's outputs too, and stores to them as the kernel does."""
    if not isinstance(formula, Snapshot):
        return False
    definition, code = formula.source.definition, formula.function.__code__
    if code.co_argcount - len(formula.defaults) != len(names):
        return False
    gives = any(isinstance(node, ast.Return) and node.value for node in ast.walk(definition))
    return names != read or (not gives and not returns)
