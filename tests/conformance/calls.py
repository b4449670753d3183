"""Draws a call of an entry, as the source of a function and the operands that it takes."""

import math
import warnings
from dataclasses import dataclass, field, replace

import ml_dtypes
import numpy as np
import scipy.linalg
import scipy.special

from tests.conformance.comparison import hardest_for
from tests.conformance.inputs import generator_for, matches, out_for
from tests.conformance.operands import EXTREME, MILD, Draw, Operand, Passed, Text
from tests.support import module_from

# How to return what a kernel cannot return as it is.
_OBSERVED = {
    "np.dtype np.result_type np.promote_types": "np.zeros(1, {0})",
    "np.finfo": "({0}.max, {0}.eps, {0}.tiny)",
    "np.iinfo": "({0}.min, {0}.bits)",
    "range reversed": "np.array([item for item in {0}], complex)",
    "enumerate zip": "np.array([left - 2 * right for left, right in {0}], complex)",
    "slice": "np.arange(6)[{0}]",
    # NumPy leaves these orders and signs open. tests/routines has their properties.
    "np.partition np.argpartition .argpartition": "({0}.shape, np.sort({0}, None))",
    "np.linalg.eigh": "({0}.eigenvalues, abs({0}.eigenvectors))",
}
_UNWRITTEN = "np.empty np.empty_like np.ndarray"


@dataclass
class Call:
    """`given` names the entry's parameters that it passes."""

    entry: object
    given: list[str]
    lines: list[str] = field(default_factory=list)
    parameters: dict = field(default_factory=dict)  # each Operand or Passed, with its name
    hardest: int = EXTREME
    wraps: bool = False

    @property
    def source(self):
        body = "".join(f"    {line}\n" for line in self.lines)
        return f"def case({', '.join(self.parameters)}):\n{body}"

    def function(self):
        return module_from(self.source, scipy=scipy, ml_dtypes=ml_dtypes).case

    def values(self, random, level):
        return [
            p.value if isinstance(p, Passed) else p.make(random, min(level, self.hardest))
            for p in self.parameters.values()
        ]

    def arguments(self, values):
        """Fresh ones, since a call may write them."""
        pairs = zip(self.parameters.values(), values, strict=True)
        return [value if isinstance(p, Passed) else p.laid_out(value) for p, value in pairs]

    def spell(self, argument, random):
        if isinstance(argument, Text):
            return argument.text
        if isinstance(argument, tuple | list):
            items = "".join(f"{self.spell(item, random)}, " for item in argument)
            return f"({items})" if isinstance(argument, tuple) else f"[{items}]"
        if isinstance(argument, Operand) and argument.spelling == "literal":
            value = argument.make(random, random.randint(MILD, self.hardest))
            return self.spell(np.asarray(value).tolist(), random)
        if isinstance(argument, Operand | Passed):
            known = (name for name, other in self.parameters.items() if other is argument)
            name = next(known, f"p{len(self.parameters)}")
            self.parameters[name] = argument
            return getattr(argument, "spelling", "{}").format(name)
        if isinstance(argument, complex):
            return f"complex{self.spell((argument.real, argument.imag), random)}"
        if isinstance(argument, float) and not math.isfinite(argument):
            return repr(argument).replace("inf", "math.inf").replace("nan", "math.nan")
        return repr(argument)


def in_python(function, arguments):
    """The result, or the exception."""
    with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
        try:
            return function(*arguments)
        except Exception as error:
            return error


def draw_call(entry, random, wanted=()):
    """It passes the `wanted` parameter, and some others. Returns it with NumPy's result."""
    d = Draw(random)
    given = d.notes["given"] = [
        p.name
        for p in entry.parameters
        if p.name in wanted
        or (p.default is p.empty and p.name not in ("more", "varargs"))
        or d.chance(0.2 if p.name == "out" or entry.parameters[0].name == "x1" else 0.45)
    ]
    arguments = {n: generator_for(entry, n)(d) for n in given if n != "out"}
    if "; r " in entry.template:  # it writes its left operand, and a broadcast array is read-only
        arguments["x1"] = replace(arguments["x1"], layout=d.pick("dense", "strided", "fortran"))
    call = Call(entry, given, hardest=hardest_for(entry, d.has_complex), wraps=d.chance(0.3))
    positional, keywords = _spelt_arguments(call, arguments, d)

    def attempt():
        text = _expression(entry, positional, keywords)
        call.lines = f"r = {text}; return r".split("; ")
        return in_python(call.function(), call.arguments(call.values(random, MILD)))

    result = attempt()
    # A function that has no `out` must refuse one.
    is_library = entry.name.startswith(("np.", ".")) and not entry.template
    if "out" in given or (is_library and d.chance(0.02)):
        operands = [p for p in call.parameters.values() if isinstance(p, Operand)]
        model = result if isinstance(result, np.ndarray | np.generic) else 0.0
        keywords.append(f"out={call.spell(out_for(d, model, operands), random)}")
        result = attempt()
    _vary_the_use(call, result, d)
    return call, result


def _spelt_arguments(call, arguments, d):
    positional, keywords, is_in_order = [], [], True
    parameters = call.entry.parameters
    has_rest = any(p.kind is p.VAR_POSITIONAL and p.name in arguments for p in parameters)
    for number, p in enumerate(parameters):
        if p.name not in arguments:
            is_in_order = False
        elif p.kind is p.VAR_POSITIONAL:
            positional += [call.spell(item, d.random) for item in arguments[p.name]]
            is_in_order = False
        else:
            text = call.spell(arguments[p.name], d.random)
            is_bound = (
                p.kind is p.POSITIONAL_ONLY
                or has_rest
                or (not number and call.entry.name[0] == ".")
            )
            is_named = not is_bound and d.chance(0.1 if p.default is p.empty else 0.5)
            is_in_order &= p.kind is not p.KEYWORD_ONLY and not is_named
            (positional if is_in_order else keywords).append(
                text if is_in_order else f"{p.name}={text}"
            )
    return positional, keywords


def _expression(entry, positional, keywords):
    if entry.template:
        return entry.template.format(*positional)
    name = entry.name.removesuffix("(items)")
    if name[0] == ".":
        name, positional = f"({positional[0]}){name}", positional[1:]
    text = f"{name}({', '.join(positional + keywords)})"
    observers = (form for names, form in _OBSERVED.items() if matches(names, entry.name))
    return next(observers, "{}").format(text)


def _vary_the_use(call, result, d):
    """A store after the call shows inside the kernel whether the result is a view or a copy."""
    arrays = {n: p for n, p in call.parameters.items() if getattr(p, "shape", None) is not None}
    may_store = isinstance(result, np.ndarray) and all(
        p.layout != "broadcast" for p in arrays.values()
    )
    use = d.pick("named", "unnamed", "unnamed", "result", "operand")
    if matches(_UNWRITTEN, call.entry.name) or (may_store and use == "result"):
        call.lines.insert(-1, "r[...] = 1")
    elif may_store and use == "operand" and arrays:
        call.lines.insert(-1, f"{d.pick(*arrays)}[...] = 1")
    elif use == "unnamed" and len(call.lines) == 2:
        call.lines = [call.lines[0].replace("r =", "return", 1)]
