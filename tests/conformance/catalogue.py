"""Everything that a kernel may call, read from the compiler's own tables, and Python's operators.

This is the only file of the suite that knows how the compiler is laid out.
"""

import inspect
from dataclasses import dataclass
from inspect import Parameter

import numpy as np
import scipy.linalg
import scipy.special  # noqa: F401

from sureloop.frontend.library import array_library, entries, prelude
from sureloop.frontend.python import library_calls
from sureloop.frontend.python.generators import FOLDS

_ARITHMETIC = ["+", "-", "*", "/", "//", "%", "**", "<<", ">>", "&", "|", "^", "@"]
_COMPARISONS = ["<", "<=", ">", ">=", "==", "!="]
_ATTRIBUTES = ["T", "mT", "real", "imag", "shape", "size", "ndim", "itemsize"]
_CASTS = ["bool", "int", "float"]
_CASTS += [f"np.{np.dtype(code).name}" for code in "?bhilBHILefdFD"]


@dataclass(frozen=True)
class Entry:
    """A method's name starts with a dot. An operator has a `template` for its operands."""

    name: str
    parameters: tuple[Parameter, ...]
    template: str = ""

    @property
    def short(self):
        """What a function and the method of the same name share."""
        return self.name.removeprefix("np.").removeprefix(".")


def _operands(count):
    return tuple(Parameter(name, Parameter.POSITIONAL_ONLY) for name in ("x1", "x2", "x3")[:count])


def _option(name):
    return Parameter(name, Parameter.KEYWORD_ONLY, default=None)


def _spelt(name):
    return name.replace("numpy.", "np.").removeprefix("builtins.")


def _takes_out(name):
    """A kernel takes `out` wherever NumPy does."""
    if prelude.refuses_out(name):
        return False
    if not name.startswith(("np.", ".")):
        return name.startswith("scipy.") and isinstance(eval(name), np.ufunc)
    function = eval(f"np.ndarray{name}" if name[0] == "." else name)
    if isinstance(getattr(function, "__self__", function), np.ufunc):
        return not name.endswith(".at")
    return "out" in inspect.signature(function).parameters


def _entry(name, parameters):
    # The methods alone take a shape or an order of axes as several arguments.
    kept = [p for p in parameters if p.name != "more" or name[0] == "."]
    return Entry(name, (*kept, *[_option("out")] * _takes_out(name)))


def _own(function, skipped):
    return list(inspect.signature(function).parameters.values())[skipped:]


def _entries():
    for name, (count, _) in entries.ELEMENTWISE.items():
        is_ufunc = isinstance(vars(np).get(name.removeprefix("numpy.")), np.ufunc)
        yield _entry(_spelt(name), [*_operands(count), *[_option("dtype")] * is_ufunc])
    for name, function in library_calls.GENERAL.items():
        # Atomics and cooperative regions are sureloop's own, so NumPy cannot judge them.
        if not name.startswith("sureloop."):
            yield _entry(_spelt(name), _own(function, 1))
    for name, own in prelude.FUNCTIONS.items():
        yield _entry(_spelt(name), _own(prelude.snapshot_of(own).function, 0))
    for name, function in array_library.METHODS.items():
        yield _entry(f".{name}", _own(function, 1))
    for name, own in array_library.PRELUDE_METHODS.items():
        yield _entry(f".{name}", _own(prelude.snapshot_of(own).function, 0))
    for name in map(_spelt, FOLDS):
        start = [_option("start")] * (name in ("sum", "math.prod"))
        items = Parameter("items", Parameter.POSITIONAL_ONLY)
        yield Entry(f"{name}(items)", (items, *start))
    for name, *own in (("isinstance", "value", "classes"), ("list", "iterable")):
        yield Entry(name, tuple(Parameter(each, Parameter.POSITIONAL_ONLY) for each in own))
    for name in _CASTS:
        yield Entry(name, _operands(1))
    for sign in _ARITHMETIC + _COMPARISONS:
        yield Entry(f"x {sign} y", _operands(2), f"({{}}) {sign} ({{}})")
    for sign in _ARITHMETIC:
        yield Entry(f"x {sign}= y", _operands(2), f"{{}}; r {sign}= {{}}")
    for sign in "-+~":
        yield Entry(f"{sign}x", _operands(1), f"{sign}({{}})")
    for name in _ATTRIBUTES:
        yield Entry(f"x.{name}", _operands(1), f"({{}}).{name}")
    for name in ("np.mgrid", "np.ogrid"):
        yield Entry(name, (Parameter("slices", Parameter.POSITIONAL_ONLY),), f"{name}[{{}}]")


ENTRIES = {entry.name: entry for entry in _entries()}
