"""Python's side of a call whose arguments or results are on the heap."""

from collections.abc import Sequence
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.lib.array_utils import byte_bounds

from sureloop._native import Heap, _record_write
from sureloop.capture.decoding import Decoder, Words
from sureloop.capture.encoding import Encoder, Mismatch
from sureloop.capture.schemas import Layout, Schema
from sureloop.capture.unification import Classes
from sureloop.errors import ContractError

# For what the call prints or raises, which may be its arguments' strings or arrays.
current_call = ContextVar["ObjectCall | None"]("current_call", default=None)


@dataclass(frozen=True)
class HeapPlan:
    """`arguments` has each one's name and schema, and `written` the classes that may change."""

    layout: Layout
    arguments: tuple[tuple[str, Schema], ...]
    written: tuple[int, ...]

    @property
    def effects(self) -> tuple[tuple[str, bool], ...]:
        """Each argument, with whether the call may change it."""
        reached = Classes(self.layout).reached
        return tuple(
            (name, any(n in self.written for n in reached([own]))) for name, own in self.arguments
        )


class ObjectCall:
    """`words` has the heap's address and then the arguments. Even a failure's changes go back."""

    def __init__(self, name: str, plan: HeapPlan, values: Sequence[Any]) -> None:
        """A Mismatch says that another version must take the call."""
        self.name, self.plan, self.heap = name, plan, Heap()
        self.encoder = encoder = Encoder(self.heap, plan.layout, plan.written)
        pairs = zip(plan.arguments, values, strict=True)
        words = [word for (_, schema), value in pairs for word in encoder.words(schema, value)]
        self.words = np.array([self.heap.address, *words], np.int64)
        if encoder.is_aliased() or any(
            self._is_written(*pair) for pair in overlaps(encoder.arrays)
        ):
            raise Mismatch
        self.decoder = self.new_decoder(plan.layout)
        self.decoder.objects = encoder.objects

    def _is_written(self, *regions: int) -> bool:
        return any(region in self.plan.written for region in regions)

    def new_decoder(self, layout: Layout) -> Decoder:
        is_own = layout.texts == self.plan.layout.texts
        decoder = Decoder(layout, list(self.encoder.texts) if is_own else ())
        decoder.arrays = [array for arrays in self.encoder.arrays.values() for array in arrays]
        return decoder

    def require_apart(self, read: Sequence[Any], written: Sequence[Words]) -> None:
        """From the call's other arguments, and from the globals, which are not on the heap."""
        encoder, arrays = self.encoder, [each for each in read if isinstance(each, np.ndarray)]
        for number, known in encoder.references.items():
            if self._is_written(number) and any(id(each) in known for each in read):
                self._refuse("changes a list or an object that it also gets in another way")
        for region, own in encoder.arrays.items():
            others = [*written, *arrays * self._is_written(region)]
            if any(np.shares_memory(array, other) for other in others for array in own):
                self._refuse("writes to an array that overlaps one in a list or an object")
            for array in own if self._is_written(region) else ():
                if not array.flags.writeable:
                    self._refuse(
                        "writes to the arrays of a list or an object, and one is read-only"
                    )
                _record_write(array)

    def _refuse(self, problem: str) -> None:
        raise ContractError(f"{self.name}: it {problem}; pass a copy")

    def __enter__(self) -> Self:
        self._outer = current_call.set(self)
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        current_call.reset(self._outer)
        if kind:
            self.write_back()

    def write_back(self) -> None:
        known = self.encoder.references
        self.decoder.fill({n: [*known[n].values()] for n in self.plan.written if known.get(n)})


def overlaps(arrays: dict[int, list[Words]]) -> set[tuple[int, int]]:
    """The pairs of regions that have arrays with a cell in common."""
    if len(arrays) < 2:
        return set()
    spans = [(*byte_bounds(a), region, a) for region, own in arrays.items() for a in own if a.size]
    found, near = set(), list[tuple[int, int, int, Words]]()
    for span in sorted(spans, key=lambda span: span[0]):
        near = [other for other in near if other[1] > span[0]]
        for _, _, region, array in near:
            if (
                region != span[2]
                and (region, span[2]) not in found
                and np.shares_memory(array, span[3])
            ):
                found.add((region, span[2]))
        near.append(span)
    return found
