"""`vectorize` and `guvectorize`. A call from Python runs a kernel that calls the function."""

import functools
import re
from collections.abc import Callable
from dataclasses import replace
from types import FunctionType
from typing import Any

import numpy as np

from sureloop.api.inferring import Inferring
from sureloop.api.pickling import carrier_of, reduced
from sureloop.capture.forms import array_like
from sureloop.capture.numba import NumbaHelper
from sureloop.capture.snapshot import Definition, Options
from sureloop.numba.functions import helper_for, plain_function

_OWN_OPTIONS = ("identity", "writable_args")


class Called:
    """A function that only a kernel's call gives a meaning."""

    __qualname__: str
    _carrier = functools.cached_property(carrier_of)

    def __init__(self, function: FunctionType, helper: NumbaHelper) -> None:
        functools.update_wrapper(self, function)
        self.py_func, self._helper = function, helper

        def call(*arguments: Any) -> Any:
            return self(*arguments)

        self._call = self._kernel(call)

    def _kernel(self, function: Any) -> Inferring:
        return Inferring(Definition(function, Options(fast=self._helper.is_fast), {}))

    def __reduce__(self) -> Any:
        return reduced(self)

    def _recipe(self) -> tuple[tuple[Any, ...], Definition]:
        return (self.py_func, self._helper), self._call._definition

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        raise NotImplementedError


def _operand(value: Any) -> Any:
    is_number = isinstance(value, int | float | complex | np.generic)
    return value if is_number else array_like("an operand", value)


class Ufunc(Called):
    def __init__(self, function: FunctionType, helper: NumbaHelper, identity: Any) -> None:
        super().__init__(function, helper)
        self.nin, self.nout = function.__code__.co_argcount - helper.outputs, helper.outputs or 1
        self.identity = identity

        def scanned(rows: Any, out: Any) -> None:
            out[0] = rows[0]
            for k in range(1, len(rows)):
                out[k] = self(out[k - 1], rows[k])

        def folded(rows: Any, total: Any) -> None:
            total[0] = rows[0]
            for k in range(1, len(rows)):
                total[0] = self(total[0], rows[k])

        self._scanned, self._folded = self._kernel(scanned), self._kernel(folded)

    def _recipe(self) -> tuple[tuple[Any, ...], Definition]:
        return (self.py_func, self._helper, self.identity), self._call._definition

    def __call__(self, *arguments: Any, out: Any = None) -> Any:
        outputs = (
            *arguments[self.nin :],
            *(() if out is None else out if type(out) is tuple else (out,)),
        )
        inputs = list(map(_operand, arguments[: self.nin]))
        if self._helper.decorator == "guvectorize":
            # NumPy gives an output that overlaps an input the same cells as one that does not.
            inputs = [
                a.copy() if any(np.may_share_memory(a, o) for o in outputs) else a for a in inputs
            ]
            return self._call(*inputs, *outputs)
        result = self._call(*inputs)
        for output in outputs:
            np.copyto(output, result)
        return outputs[0] if outputs else result

    def _along(self, kernel: Inferring, array: Any, axis: int, count: int | None) -> Any:
        rows = np.moveaxis(array_like("an operand", array), axis, 0)
        dtype = self(rows.flat[:0], rows.flat[:0]).dtype
        kernel(
            rows, out := np.zeros((len(rows) if count is None else count, *rows.shape[1:]), dtype)
        )
        return out

    def accumulate(self, array: Any, axis: int = 0) -> Any:
        return np.moveaxis(self._along(self._scanned, array, axis, None), 0, axis)

    def reduce(self, array: Any, axis: int | None = 0) -> Any:
        array, axis = (np.ravel(array), 0) if axis is None else (np.asarray(array), axis)
        if not array.shape[axis] and isinstance(self.identity, int):
            return np.full(np.delete(array.shape, axis), self.identity, array.dtype)[()]
        return self._along(self._folded, array, axis, 1)[0]

    def outer(self, first: Any, second: Any) -> Any:
        return self(np.reshape(first, np.shape(first) + (1,) * np.ndim(second)), second)


def _helper(decorator: str, signatures: Any, options: dict[str, Any]) -> NumbaHelper:
    if options.get("target", "cpu") not in ("cpu", "parallel"):
        raise ValueError(f'the target is "cpu" or "parallel", not {options["target"]!r}')
    rest = {name: value for name, value in options.items() if name not in _OWN_OPTIONS}
    listed = list(signatures) if isinstance(signatures, tuple) else signatures
    return helper_for(decorator, listed, rest, "numpy")


def vectorize(ftylist_or_function: Any = (), **options: Any) -> Any:
    is_bare = callable(ftylist_or_function) and not hasattr(ftylist_or_function, "args")
    helper = _helper("vectorize", () if is_bare else ftylist_or_function, options)

    def mark(function: Callable[..., Any]) -> Ufunc:
        return Ufunc(plain_function(function, "vectorize"), helper, options.get("identity"))

    return mark(ftylist_or_function) if is_bare else mark


def guvectorize(*given: Any, **options: Any) -> Callable[[Callable[..., Any]], Ufunc]:
    """It takes a layout such as `(n),()->(n)`, after any signatures."""
    *signatures, layout = given
    sides = [
        [tuple(re.findall(r"\w+", axes)) for axes in re.findall(r"\((.*?)\)", side)]
        for side in layout.split("->")
    ]
    helper = _helper("guvectorize", signatures[0] if signatures else (), options)
    helper = replace(
        helper,
        axes=tuple(axes for side in sides for axes in side),
        outputs=sum(map(len, sides[1:])),
    )
    return lambda function: Ufunc(plain_function(function, "guvectorize"), helper, None)
