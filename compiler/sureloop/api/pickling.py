"""Pickles a kernel as the pickler would its function: by name, or by value with its source.

`pickle` names a script's function, and cloudpickle sends its code. An object is not told which of
the two has it. So a kernel that has a name hands over a function, its carrier, whose attributes
hold the recipe. A pickler that names the carrier leaves those out.
"""

import copy
import re
import sys
from contextlib import suppress
from functools import reduce
from types import FunctionType, SimpleNamespace
from typing import Any, Protocol

from sureloop.capture.reachable import Capture
from sureloop.capture.signature import written_annotations
from sureloop.capture.snapshot import Definition
from sureloop.capture.source import collecting_sources, read_source, receive_sources
from sureloop.errors import CompileError


class Picklable(Protocol):
    __qualname__: str

    def _recipe(self) -> tuple[tuple[Any, ...], Definition]:
        """The arguments of `__init__`, and a definition that reaches all of its source."""


def carrier_of(owner: Picklable) -> FunctionType:
    """For the owner to keep as `_carrier`, which is where a pickler looks for it."""
    carrier = FunctionType(_nothing.__code__, {})
    carrier.__module__, carrier.__qualname__ = owner.__module__, f"{owner.__qualname__}._carrier"
    vars(carrier)["recipe"] = _Recipe(owner)
    return carrier


def reduced(owner: Picklable) -> Any:
    module, path = sys.modules.get(owner.__module__), owner.__qualname__.split(".")
    found: object = reduce(lambda outer, name: getattr(outer, name, None), path, module)
    if found is owner:
        return _restored, (type(owner), owner._carrier)  # type: ignore[attr-defined]
    # It is the same object each time, so that a pickler sees where a kernel reaches itself.
    unnamed = vars(owner).setdefault("_unnamed_carrier", SimpleNamespace(recipe=_Recipe(owner)))
    return _restored, (type(owner), unnamed)


def _nothing() -> None:
    pass


class _Recipe:
    """It comes out of a pickle as a tuple."""

    def __init__(self, owner: Picklable) -> None:
        self.owner = owner

    def __deepcopy__(self, _: object) -> "_Recipe":
        return self

    def __reduce__(self) -> Any:
        arguments, definition = self.owner._recipe()
        # A kernel that is refused is refused again by whoever calls it.
        with collecting_sources() as sources, suppress(CompileError):
            read_source(definition.function, definition.lines)
            Capture().of_kernel(definition)
        return tuple, ([arguments, sources],)


def _restored(kind: Any, carrier: Any) -> Any:
    """A kernel that reaches itself is asked for before its recipe is read, and again after."""
    held = vars(carrier)
    if isinstance(held.get("recipe"), _Recipe):
        return held["recipe"].owner
    made = held.setdefault("made", kind.__new__(kind))
    if "recipe" in held:
        arguments, sources = held.pop("recipe")
        receive_sources(sources)
        made.__init__(*arguments)
    return made


def portable(definition: Definition) -> Definition:
    """Without the rest of its file and its scope, or what it has learnt from calls.

    A pickler takes only the globals that the code uses, so those in quoted annotations are added.
    """
    function, sent = definition.function, copy.copy(definition)
    quoted = " ".join(
        text for text in written_annotations(function).values() if isinstance(text, str)
    )
    known = {**function.__globals__, **definition.scope}
    sent.scope = {name: known[name] for name in re.findall(r"\w+", quoted) if name in known}
    sent.fast_paths = {test: portable(path) for test, path in definition.fast_paths.items()}
    sent.lines, sent.first_values, sent.changed = [], {}, set()
    return sent
