"""`stencil`. frontend/python/stencils.py has its loops."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from sureloop.capture.numba import Stencil
from sureloop.numba.functions import helper_for, plain_function
from sureloop.numba.ufuncs import Called


class StencilFunction(Called):
    def __init__(self, *given: Any) -> None:
        super().__init__(*given)

        def call_into(out: Any, *arguments: Any) -> Any:
            return self(*arguments, out=out)

        self._call_into = self._kernel(call_into)

    def __call__(self, *arguments: Any, out: Any = None) -> Any:
        return self._call(*arguments) if out is None else self._call_into(out, *arguments)


def stencil(
    func_or_mode: Any = "constant",
    *,
    neighborhood: Any = None,
    cval: Any = None,
    standard_indexing: Any = (),
) -> Any:
    if isinstance(func_or_mode, str) and func_or_mode != "constant":
        raise ValueError(f"Unsupported mode style {func_or_mode}")
    reach = neighborhood and tuple((int(low), int(high)) for low, high in neighborhood)
    helper = replace(
        helper_for("stencil", None, {}, "numpy"),
        stencil=Stencil(reach, cval, tuple(standard_indexing)),
    )

    def mark(function: Callable[..., Any]) -> StencilFunction:
        return StencilFunction(plain_function(function, "stencil"), helper)

    return mark if isinstance(func_or_mode, str) else mark(func_or_mode)
