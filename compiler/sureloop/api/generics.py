"""A kernel with type variables, which is one kernel for each choice of their types."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import replace
from itertools import product
from typing import TYPE_CHECKING, Any, Self, TypeVar

import numpy as np

from sureloop._native import _untraced
from sureloop.api.kernel import Kernel
from sureloop.api.pickling import portable
from sureloop.capture.signature import annotations_of, type_variables
from sureloop.capture.snapshot import Definition, as_it_is
from sureloop.errors import ContractError
from sureloop.language.types import type_named

if TYPE_CHECKING:
    from sureloop.check.ledger import Ledger


class Generic(Kernel):
    """`kernel[f32]` is the one for that type. A tool that takes one kernel takes the first."""

    def __init__(self, definition: Definition, make: Callable[[Definition], Kernel]) -> None:
        annotations = annotations_of(definition.function, definition.scope)
        self._uses = {
            name: own for name, each in annotations.items() if (own := type_variables(each))
        }
        self._variables = list(dict.fromkeys(v for own in self._uses.values() for v in own))
        self._instances = {
            chosen: make(replace(definition, types=dict(zip(self._variables, chosen, strict=True))))
            for chosen in product(*(variable.__constraints__ for variable in self._variables))
        }
        super().__init__(next(iter(self._instances.values()))._definition)
        self._places = list(
            inspect.signature(as_it_is(definition.function), follow_wrapped=False).parameters
        )

    def _recipe(self) -> tuple[tuple[Any, ...], Definition]:
        make = type(next(iter(self._instances.values())))
        return (portable(self._definition), make), self._definition

    def __getitem__(self, types: Any) -> Kernel:
        return self._instances[types if isinstance(types, tuple) else (types,)]

    def _named(self, name: str) -> list[tuple[str, Kernel]]:
        return [
            ("_".join([name, *(str(type_named(t)) for t in key)]), own)
            for key, own in self._instances.items()
        ]

    def _for(self, positional: tuple[Any, ...], keywords: Mapping[str, Any]) -> Kernel:
        given = {**dict(zip(self._places, positional, strict=False)), **keywords}
        return self[tuple(self._type_of(variable, given) for variable in self._variables)]

    def _type_of(self, variable: TypeVar, given: Mapping[str, Any]) -> Any:
        """An array decides, or else a number. One of Python's gives way, as it does in NumPy."""
        values = [
            given[n]
            for n, own in self._uses.items()
            if variable in own and given.get(n) is not None
        ]
        arrays = sorted(
            (v for v in values if hasattr(v, "dtype")), key=lambda v: isinstance(v, np.generic)
        )
        name = str(arrays[0].dtype if arrays else np.result_type(*values or [0.0])).rpartition(".")[
            2
        ]
        options = {np.dtype(each).name: each for each in variable.__constraints__}
        if arrays and name not in options:
            raise ContractError(
                f"{self._definition.function.__name__}: "
                f"{variable.__name__} is one of {', '.join(options)}, not {name}"
            )
        return options.get(name, variable.__constraints__[-1])

    @_untraced
    def __call__(self, /, *positional: Any, **keywords: Any) -> Any:
        return self._for(positional, keywords)(*positional, **keywords)

    @_untraced
    def reference(self, /, *positional: Any, **keywords: Any) -> Any:
        return self._for(positional, keywords).reference(*positional, **keywords)

    def check(self) -> "Ledger":
        """The first ledger that is refused, or else the first."""
        ledgers = [each.check() for each in self._instances.values()]
        return next((ledger for ledger in ledgers if not ledger.ok), ledgers[0])

    def compile(self, target: str = "cpu", *, emulate: bool = False) -> Self:
        made = type(self)(self._definition, Kernel)
        made._instances = {
            key: own.compile(target, emulate=emulate) for key, own in self._instances.items()
        }
        return made
