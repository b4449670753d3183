"""One version of a kernel that has no signature: what it assumes of a call, and what it returns."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TypeAlias

from sureloop._native import Watch
from sureloop.capture.forms import ArrayForm, Form, HeapForm, ScalarForm, leaves, spellings, within
from sureloop.capture.object_calls import HeapPlan
from sureloop.capture.schemas import Layout, Schema
from sureloop.capture.signature import Parameter, Signature
from sureloop.language.annotations import Intent
from sureloop.language.sizes import Extent, Size, evaluate, renamed
from sureloop.language.types import Type

SCALAR = "result"  # the output of a kernel that returns one number
NUMBERS = "result.numbers"  # the output in which recipes find their integers
OBJECTS = "result.objects"  # the input that has the heap's address, and the arguments on it


@dataclass(frozen=True)
class Condition:
    """A size in it may also name an integer argument."""

    left: Extent
    relation: str  # >= or >, or in messages ==
    right: Extent
    is_needed: bool = False  # otherwise it only makes the code simpler

    def holds(self, values: Mapping[str, int]) -> bool:
        return evaluate(self.left, values) >= evaluate(self.right, values) + (self.relation == ">")

    def spelt(self, names: Mapping[str, str]) -> str:
        return f"{renamed(self.left, names)} {self.relation} {renamed(self.right, names)}"


@dataclass(frozen=True)
class Constant:
    value: str | None


@dataclass(frozen=True)
class Whole:
    """An argument or an output, itself."""

    name: str


@dataclass(frozen=True)
class Number:
    """The one cell of an output."""

    name: str
    type: Type


@dataclass(frozen=True)
class Window:
    """A view. From `first` on, NUMBERS has its first cell, its shape and each axis's steps."""

    base: "Whole | Trimmed | Decoded"
    first: int
    rank: int


@dataclass(frozen=True)
class Trimmed:
    """The start of an output that has room to spare. From `first` on, NUMBERS has its shape."""

    name: str
    first: int


@dataclass(frozen=True)
class Reshaped:
    """NumPy decides between a view and a copy. From `first` on, NUMBERS has its shape."""

    source: "Recipe"
    first: int
    rank: int
    is_ravel: bool = False  # it copies whatever is not contiguous


@dataclass(frozen=True)
class Several:
    """`kind` names its class."""

    items: tuple["Recipe", ...]
    kind: str = "tuple"
    fields: tuple[str, ...] = ()


@dataclass(frozen=True)
class Given:
    """An argument, or a part of one, itself."""

    path: str


@dataclass(frozen=True)
class Decoded:
    """From `first` on, NUMBERS has its words."""

    schema: Schema
    first: int


@dataclass(frozen=True)
class Composed:
    """An f-string, an array of records, or times. `how` is the tag of its group; see groups.py."""

    items: tuple["Recipe", ...]
    how: object


Recipe: TypeAlias = (
    Constant | Whole | Number | Window | Trimmed | Reshaped | Several | Given | Decoded | Composed
)


@dataclass(frozen=True)
class Retyped:
    """On some paths Python's number has another type than the output that holds its value.

    `when` is what the sizes are like on those paths, or else the place of a flag in NUMBERS.
    """

    name: str
    type: Type
    when: tuple[Condition, ...] | int


# Arguments by name, each with whether it is read transposed.
Leaders: TypeAlias = tuple[tuple[str, bool], ...]


@dataclass(frozen=True)
class Returns:
    """With several exits, NUMBERS starts with the one that was taken.

    `rooms` are the sizes of axes whose lengths only the run can tell, and where NUMBERS has those.
    """

    exits: tuple[Recipe, ...] = ()
    outputs: tuple[Parameter, ...] = ()
    rooms: tuple[tuple[str, int], ...] = ()
    scalar: Type | None = None  # the only thing that it ever returns
    retyped: tuple[Retyped, ...] = ()
    heap: HeapPlan | None = None
    leaders: tuple[tuple[str, Leaders], ...] = ()  # an output is in Fortran order if all of its are
    sparse: tuple[str, ...] = ()  # outputs that start as zeros, of which few cells then change


@dataclass(frozen=True)
class Specialisation:
    """What inference found. `values` has the sizes that others determine."""

    values: Mapping[str, Extent] = field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()
    intents: Mapping[str, Intent] = field(default_factory=dict)
    contiguous: tuple[str, ...] = ()
    returns: Returns = Returns()
    longest_constant: int = 0  # a large call with a free axis this short wants its own version
    is_strict: bool = False  # an access fails wherever it is reached, so the checker must refuse it


@dataclass(frozen=True, eq=False)
class Binding:
    """`watch` tests the globals, and the functions among the arguments, for a call."""

    forms: Mapping[str, Form]
    assumed: Specialisation = Specialisation()
    watch: Watch | None = field(default=None, repr=False)
    layout: Layout = Layout()  # of the arguments on the heap
    avoids_heap: bool = False  # it is wanted for a gradient or a GPU, so short lists are unrolled
    gives_zeros: bool = False  # the caller fills the sparse outputs, by allocating them
    mutables: tuple[object, ...] = field(default=(), repr=False)  # among the globals

    @cached_property
    def on_heap(self) -> list[HeapForm]:
        return [form for form in within(*self.forms.values()) if isinstance(form, HeapForm)]

    @cached_property
    def arrays(self) -> list[ArrayForm]:
        return [form for form in leaves(*self.forms.values()) if isinstance(form, ArrayForm)]

    @cached_property
    def counts(self) -> list[str]:
        """The integer arguments that are sizes."""
        found = leaves(*self.forms.values())
        return [form.name for form in found if isinstance(form, ScalarForm) and form.is_size]

    def extent(self, name: str) -> Extent:
        return self.assumed.values.get(name, Size(name))

    @cached_property
    def signature(self) -> Signature:
        parameters = []
        for form in leaves(*self.forms.values()):
            if isinstance(form, ArrayForm):
                intent = self.assumed.intents.get(form.name, Intent.IN)
                axes = tuple(map(self.extent, form.axes))
                parameters.append(Parameter(form.name, form.type, intent, axes))
            elif not form.is_size:
                parameters.append(Parameter(form.name, form.type))
        names = dict.fromkeys([*(a for form in self.arrays for a in form.axes), *self.counts])
        returns = self.assumed.returns
        sizes = (*(name for name in names if name not in self.assumed.values), *dict(returns.rooms))
        return Signature((*parameters, *returns.outputs), returns.scalar, sizes)

    @property
    def preconditions(self) -> list[str]:
        """In the user's words."""
        assumed, names = self.assumed, spellings(self.forms)
        found = [
            Condition(Size(n), "==", value).spelt(names) for n, value in assumed.values.items()
        ]
        found += [
            c.spelt(names) + " (in this version)" * (not c.is_needed) for c in assumed.conditions
        ]
        return found + [f"{name} is C-contiguous (in this version)" for name in assumed.contiguous]
