"""`sl.jacobian`, which calls a kernel's adjoint once for each cell of its results."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import count
from typing import Any

import numpy as np

from sureloop.api.derivatives import vjp
from sureloop.api.generated import function_from
from sureloop.api.kernel import Kernel
from sureloop.capture.derivatives import RESULT, derived_signature
from sureloop.capture.signature import Parameter
from sureloop.capture.snapshot import Definition, Options
from sureloop.language.annotations import ArrayAnnotation, IndexAnnotation
from sureloop.language.sizes import Size


def jacobian(kernel: Kernel, wrt: str | Iterable[str] | None = None) -> Callable[..., Any]:
    """Takes the kernel's inputs, and gives an array for each result of floats and each of `wrt`.

    Its axes are the result's, and then the input's. Several come as a tuple, result by result.
    If the kernel has a signature, this is a kernel too.
    """
    adjoint = vjp(kernel, wrt)
    return _declared(kernel, adjoint) if kernel._definition.is_declared else _Rows(kernel, adjoint)


class _Rows:
    def __init__(self, kernel: Kernel, adjoint: Kernel) -> None:
        self._kernel, self._adjoint = kernel, adjoint

    def __call__(self, /, *positional: Any, **keywords: Any) -> Any:
        results = self._kernel(
            *(_copy(value) for value in positional),
            **{name: _copy(value) for name, value in keywords.items()},
        )
        arrays = map(np.asarray, results if isinstance(results, tuple) else [results])
        seeds = [np.zeros_like(array) for array in arrays if array.dtype.kind in "fc"]

        def gradients() -> tuple[Any, ...]:
            return self._adjoint(*positional, *(seed[()] for seed in seeds), **keywords)  # type: ignore[no-any-return]

        zeros, blocks = gradients(), list[Any]()
        if any(map(np.iscomplexobj, (*seeds, *zeros))):
            raise ValueError(_ONLY_REAL)
        for seed in seeds:
            own = [np.empty(seed.shape + np.shape(zero), zero.dtype) for zero in zeros]
            for at in np.ndindex(seed.shape):
                seed[at] = 1
                for block, row in zip(own, gradients(), strict=True):
                    block[at] = row
                seed[at] = 0
            blocks += own
        return tuple(blocks) if blocks[1:] else blocks[0]


_ONLY_REAL = "sl.jacobian takes real inputs and results; for complex ones use sl.vjp"


def _copy(value: Any) -> Any:
    return value.copy() if isinstance(value, np.ndarray) else value


def _declared(kernel: Kernel, adjoint: Kernel) -> Kernel:
    primal, options = kernel._snapshot.signature, adjoint._definition.options
    assert primal
    signature, names = derived_signature(primal, options.derivatives[-1])
    named = {p.name: p for p in signature.parameters}
    if primal.structs or primal.grouping or any(p.domain for p in primal.parameters):
        raise ValueError("sl.jacobian takes plain arrays and numbers; for others use sl.vjp")
    seeds = {key: named.pop(name) for key, name in names.seeds.items()}
    gradients = {key: named.pop(name) for key, name in names.gradients.items()}
    if any(p.type.is_complex for p in (*seeds.values(), *gradients.values())):
        raise ValueError(_ONLY_REAL)
    taken = {*(p.name for p in signature.parameters), *signature.sizes}

    def fresh(stem: str) -> str:
        taken.add(name := next(n for k in count() if (n := stem + "_" * k) not in taken))
        return name

    numpy, call = fresh("np"), fresh("adjoint")
    passed = [*named, *(p.name + "[()]" * (not p.intent) for p in seeds.values())]
    passed += (f"{size}={size}" for size in signature.free_sizes)
    rows = "".join(f"{p.name}, " for p in gradients.values())
    body = [
        f"{p.name} = {numpy}.zeros(({''.join(f'{n}, ' for n in p.axes)}), {numpy}.{p.type.dtype})"
        for p in seeds.values()
    ]
    for result, seed in seeds.items():
        axes = [fresh("i") for _ in seed.axes]
        at, lines = ", ".join(axes) or "...", list[str]()
        for key, row in gradients.items():
            name = fresh(f"d_{'result' if result == RESULT else result}_by_{key}")
            named[name] = replace(row, name=name, axes=seed.axes + row.axes)
            lines.append(f"{name}[{at}] = {row.name}")
        lines = [f"{seed.name}[{at}] = 1", f"{rows} = {call}({', '.join(passed)})", *lines]
        lines.append(f"{seed.name}[{at}] = 0")
        for index, length in reversed(list(zip(axes, seed.axes, strict=True))):
            lines = [f"for {index} in range({length}):", *(f"    {line}" for line in lines)]
        body += lines
    outside = {"__name__": kernel.__module__, numpy: np, call: adjoint}
    outside |= {size: Size(size) for size in signature.sizes}
    head = f"{kernel._snapshot.name}_jacobian({', '.join(named)})"
    function = function_from("jacobian", head, body, outside)
    function.__annotations__ = {name: _annotation(p) for name, p in named.items()}
    defaults = [p.default for p in named.values()]
    if first := next((k + 1 for k, value in enumerate(defaults) if value is not None), 0):
        function.__defaults__ = tuple(defaults[first - 1 :])
    return Kernel(Definition(function, Options(strict=options.strict), {}))


def _annotation(parameter: Parameter) -> object:
    if not parameter.intent:
        return parameter.type.constructor
    element: object = parameter.type.dtype
    if parameter.bound is not None:
        element = IndexAnnotation(parameter.bound, parameter.offsets)
    return ArrayAnnotation(parameter.intent, element, parameter.axes)
