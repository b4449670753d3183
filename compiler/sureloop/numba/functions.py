"""`njit` and `jit`."""

import inspect
from collections.abc import Callable, Mapping
from types import FunctionType
from typing import Any

from sureloop.api.inferring import Inferring
from sureloop.capture.numba import (
    NumbaHelper,
    NumbaSignature,
    declared,
    python_function,
    signature_of,
)
from sureloop.capture.snapshot import Definition, Options, Snapshot, as_it_is
from sureloop.errors import ContractError, Refusal
from sureloop.numba.types import as_signature

# Each of these asks for what a kernel always does, or is about Numba's own compiler.
_IGNORED = {"nopython", "nogil", "cache", "boundscheck", "debug", "inline", "forceinline", "target"}
_IGNORED |= {"looplift", "no_rewrites", "no_cpython_wrapper", "no_cfunc_wrapper", "target_backend"}
_OPTIONS = _IGNORED | {"_nrt", "locals", "parallel", "fastmath", "error_model", "forceobj"}


class _Mismatch(TypeError, ContractError):
    """The arguments suit none of the signatures. Numba raises a TypeError."""


class Function(Inferring):
    """A kernel that computes with Numba's types."""

    def __init__(
        self, function: FunctionType, helper: NumbaHelper, options: Mapping[str, Any]
    ) -> None:
        self.py_func, self._helper, self.targetoptions = function, helper, dict(options)
        super().__init__(Definition(function, Options(fast=helper.is_fast), {}, dispatcher=self))
        vars(self).update(vars(function) | vars(self))
        self.__signature__ = inspect.signature(as_it_is(function), follow_wrapped=False)

    def _recipe(self) -> tuple[tuple[Any, ...], Definition]:
        return (self.py_func, self._helper, self.targetoptions), self._definition

    def _retargeted(self, instruction_set: str, emulated: bool = False) -> Any:
        duplicate = Inferring(self._definition, instruction_set, emulated)
        duplicate._latest, duplicate._origin = self._latest, self
        return duplicate

    def _bound(self, *given: Any) -> Snapshot:
        try:
            return super()._bound(*given)
        except Refusal as refused:
            first = refused.diagnostics[0]
            if first.code != "bad-call" or f"has for {self.py_func.__name__} " not in first.message:
                raise
            raise _Mismatch(first.message) from None

    def recompile(self) -> None:
        """A kernel sees a global's new value by itself."""

    def enable_caching(self) -> None:
        """A kernel is always cached."""


def signatures_of(given: Any) -> tuple[NumbaSignature, ...]:
    listed = given if isinstance(given, list) else [] if given is None else [given]
    return tuple(signature_of(as_signature(each)) for each in listed)


def helper_for(
    decorator: str, signatures: Any, options: Mapping[str, Any], error_model: str
) -> NumbaHelper:
    if unknown := options.keys() - _OPTIONS:
        raise TypeError(f"{decorator} has no option {min(unknown)}")
    if options.get("forceobj"):
        raise TypeError("there is no object mode; leave such a function undecorated")
    error_model = options.get("error_model", error_model)
    if error_model not in ("python", "numpy", ""):
        raise ValueError(f'error_model is "python" or "numpy", not {error_model!r}')
    flags = options.get("fastmath")
    return NumbaHelper(
        decorator,
        signatures_of(signatures),
        tuple((name, declared(type)) for name, type in options.get("locals", {}).items()),
        is_parallel=bool(options.get("parallel")),
        is_own=True,
        is_fast=flags is True or any(flag in (flags or ()) for flag in ("fast", "reassoc")),
        error_model=error_model,
    )


def plain_function(function: Any, decorator: str) -> FunctionType:
    if not isinstance(own := python_function(function), FunctionType):
        raise TypeError(f"{decorator} takes a function written with def, not {function!r}")
    return own


def jit(
    signature_or_function: Any = None, locals: Mapping[str, Any] | None = None, **options: Any
) -> Any:
    """Numba's decorator, with its signatures and options. It always means `nopython=True`."""
    is_bare = callable(signature_or_function) and not hasattr(signature_or_function, "args")
    helper = helper_for(
        "jit", None if is_bare else signature_or_function, options | {"locals": locals or {}}, ""
    )

    def mark(function: Callable[..., Any]) -> Function:
        return Function(plain_function(function, "jit"), helper, options)

    return mark(signature_or_function) if is_bare else mark


njit = jit
