"""Calls on split arrays of a kernel with no signature. Inference sees stand-ins with no cells."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from sureloop.api.inferring import Inferring
from sureloop.api.kernel import Kernel
from sureloop.api.ranks.agreement import together
from sureloop.api.ranks.arrays import SplitArray
from sureloop.api.ranks.calls import Caller, output
from sureloop.capture import binding as recipes
from sureloop.capture.snapshot import Snapshot
from sureloop.capture.versions import MISS, attempt_for
from sureloop.errors import ContractError

_KEPT = 32


def with_inferred_types(kernel: Kernel, caller: Caller) -> Callable[..., Any]:
    assert isinstance(kernel, Inferring)
    return _Unannotated(kernel, caller)


class _Unannotated:
    def __init__(self, kernel: Inferring, caller: Caller) -> None:
        self.kernel, self.caller = kernel, caller
        self.attempts: list[tuple[Callable[..., Any], Callable[..., Any]]] = []
        self.real: dict[int, tuple[object, SplitArray]] = {}  # by the stand-in's id

    def __call__(self, /, *positional: Any, **keywords: Any) -> Any:
        try:
            with together(self.caller.place.comm):
                given = self.kernel._in_order(*positional, **keywords)
                named = self.kernel._plain(_mapped(self._stand_in, given))
                attempt = self._attempt_for(named)
            return _mapped(self._real, attempt(*named.values()))
        finally:
            self.real.clear()

    def _attempt_for(self, named: dict[str, Any]) -> Callable[..., Any]:
        for takes, attempt in self.attempts:
            if takes(*named.values()) is not MISS:
                return attempt
        version = self.kernel._version_for(named, avoids_heap=True)._snapshot
        assert version.binding
        if not all(map(_is_whole, version.binding.assumed.returns.exits)):
            raise ContractError(f"{version.name} returns a view, which ranks cannot; return a copy")
        attempt = attempt_for(version.binding, partial(self._run, version), self._empty)
        # Each change of a global adds one, so the oldest go.
        self.attempts = [*self.attempts[-_KEPT:], (attempt_for(version.binding, None), attempt)]
        return attempt

    def _run(self, version: Snapshot, /, *positional: Any, **keywords: Any) -> Any:
        return self.caller.call(version, list(map(self._real, positional)), keywords)

    def _empty(self, shape: tuple[int, ...], dtype: np.dtype[Any]) -> Any:
        like = next((array for _, array in self.real.values()), None)
        return self._stand_in(output(like, shape, dtype)) if like else np.empty(shape, dtype)

    def _stand_in(self, value: Any) -> Any:
        if not isinstance(value, SplitArray):
            return value
        stand_in = np.broadcast_to(np.zeros((), value.dtype), value.shape)
        self.real[id(stand_in)] = stand_in, value
        return stand_in

    def _real(self, value: Any) -> Any:
        return self.real.get(id(value), (None, value))[1]


def _mapped(change: Callable[[Any], Any], value: Any) -> Any:
    if not isinstance(value, tuple | list):
        return change(value)
    return getattr(value, "_make", type(value))(_mapped(change, item) for item in value)


def _is_whole(recipe: recipes.Recipe) -> bool:
    if isinstance(recipe, recipes.Several):
        return all(map(_is_whole, recipe.items))
    return isinstance(recipe, recipes.Constant | recipes.Whole | recipes.Number)
