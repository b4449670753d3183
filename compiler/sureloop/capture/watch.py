"""What a snapshot has read from outside, as tests that each call repeats natively.

    def f(x):                      the entry "cfg" of f's globals   has the type Config
        return x * cfg.dt          its attribute "dt"               is 0.1

Once `cfg.dt` has changed, its test is only that it is a float, and the call passes it on.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from typing import Any, Literal, TypeAlias

from sureloop._native import Watch
from sureloop.capture.signature import Parameter, Signature
from sureloop.language.annotations import Intent
from sureloop.language.types import Type

# "constant" is the holder itself. An "entry" is of a module's dict, and an "item" of a tuple, list
# or dict. The key of "defaults" is 0 for a function's positional ones, and 1 for the others.
Access: TypeAlias = Literal[
    "constant", "argument", "entry", "attribute", "item", "cell", "defaults"
]
Test: TypeAlias = Literal[
    "absent",
    "same",  # that object, or a number, string or tuple with the same bits
    "type",
    "length",  # a type and a length
    "items",  # a type, and a tuple of the same items
    "function",  # its code, its globals, and whether it has each kind of default
    "alias",  # the object that an earlier read gave
    "number",  # a type. An int also fits in 64 bits
    "form",  # the dtype and shape of an array
    "cells",  # and its bytes too
]
# How a kernel comes to a value: through which functions, names and items.
Path: TypeAlias = tuple[object, ...]


@dataclass(eq=False)
class Read:
    """The holder is an earlier read, but for the first three kinds of access."""

    access: Access
    holder: Any
    key: object
    path: Path
    name: str
    test: Test = "absent"
    expected: Any = None

    def expect(self, test: Test, expected: object) -> None:
        self.test, self.expected = test, expected


@dataclass(frozen=True, eq=False)
class Hidden:
    """A global array or number that is not compiled in. A number has no shape."""

    name: str
    type: Type
    shape: tuple[int, ...] | None

    @property
    def key(self) -> str:
        """Of its form, if inference takes it as it takes an integer argument."""
        return f"the global {self.name}"


def with_hidden(signature: Signature, hidden: Sequence[Hidden]) -> Signature:
    taken, added = {*(p.name for p in signature.parameters), *signature.sizes}, []
    for each in hidden:
        taken.add(name := next(n for k in count() if (n := each.name + "_" * k) not in taken))
        intent = None if each.shape is None else Intent.IN
        added.append(Parameter(name, each.type.strong, intent, each.shape or ()))
    return replace(signature, parameters=(*signature.parameters, *added))


def watch_of(
    reads: Sequence[Read],
    hidden: Sequence[Read] = (),
    on_overlap: Callable[[Read], None] = lambda table: None,
) -> Watch:
    """It gives the values of `hidden`. `on_overlap` hears of a table that a call would write."""
    tables = [read for read in reads if read.test == "cells"]
    parts = (part for read in reads for part in (read.holder, read.expected))
    kept = dict.fromkeys([*hidden, *tables, *(part for part in parts if type(part) is Read)])
    slots = {read: slot for slot, read in enumerate(kept)}

    def slotted(part: object) -> object:
        return slots[part] if type(part) is Read else part

    steps = [
        (r.access, slotted(r.holder), r.key, r.test, slotted(r.expected), slots.get(r, -1))
        for r in reads
    ]
    return Watch(steps, len(hidden), lambda number: on_overlap(tables[number]))
