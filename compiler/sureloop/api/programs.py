"""What a kernel runs for the present values of its globals, and which of those it compiles in.

A small table or a number is a constant until it changes, since code is faster for knowing it. From
then on it is a hidden argument, as a large table always is. One that the kernel needs to know, such
as an axis, stays a constant, and each new value is compiled.
"""

import pickle
from collections.abc import Callable, Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from sureloop._native import Watch
from sureloop.build import cache
from sureloop.build.forks import without_forks
from sureloop.build.variants import Variant, contiguous_variant
from sureloop.capture.reachable import Capture
from sureloop.capture.snapshot import Definition, Snapshot, key_of
from sureloop.capture.watch import Hidden, Read, watch_of
from sureloop.errors import CompileError, ContractError
from sureloop.language.steps import Steps

# Comparing more at each call would cost more than passing the array does.
_SMALL_BYTES = 2048
_PARAMETER_LIMIT, _HIDDEN_LIMIT = 64, 48
# How many programs are kept for values that the globals no longer have, but may have again.
OUTDATED_LIMIT = 8
# How often one call may find that the program which was just made for it is outdated.
RETRY_LIMIT = 8
_READ = "read.pickle"


@dataclass(eq=False)
class Program:
    """It serves a call that passes its watch. `hidden` are its last parameters.

    The watch gives their values, and then those of the `integers` that inference has taken.
    """

    snapshot: Snapshot
    hidden: tuple[Hidden, ...]
    watch: Watch
    integers: tuple[Hidden, ...] = ()
    is_overlapped: bool = False  # a call has written to one of its tables


@dataclass(frozen=True)
class Target:
    instruction_set: str
    steps: Steps

    def source(self, snapshot: Snapshot, hidden: tuple[Hidden, ...], variant: Variant) -> str:
        from sureloop.api import compilation, hidden_arguments

        if not hidden:
            return compilation.just_in_time_source(
                snapshot, variant, self.instruction_set, self.steps
            )
        return hidden_arguments.source(snapshot, hidden, variant, self.instruction_set, self.steps)


class Chooser:
    """It remembers which values cannot be hidden. `on_device` keeps all arrays compiled in."""

    def __init__(self, definition: Definition, on_device: bool) -> None:
        self._definition, self._on_device = definition, on_device
        self._constant: set[object] = set()

    def program(self, take: Callable[[Capture], Snapshot], target: Target) -> Program:
        """`take` gives the snapshot to compile, and may be called again with less hidden."""
        with without_forks():
            return self._most_hidden(take, target)

    def _most_hidden(self, take: Callable[[Capture], Snapshot], target: Target) -> Program:
        capture = self._capture()
        try:
            return self._program(capture, take, target)
        except (CompileError, ContractError):
            if not capture.hidden:
                raise
        # Arrays come first, since they cost the most to compile in.
        wanted = sorted(capture.hidden.items(), key=lambda pair: pair[0].shape is None)
        paths = [read.path for _, read in wanted]
        program = self._program(self._capture(paths), take, target)
        _require_ok(program.snapshot)
        needed = set(paths)
        for path in paths if len(paths) > 1 else ():
            try:
                program = self._program(self._capture(needed - {path}), take, target)
                needed.remove(path)
            except (CompileError, ContractError):
                pass
        self._constant |= needed
        return program

    def _capture(self, constant: Collection[object] = ()) -> Capture:
        definition, count = self._definition, 0

        def hides(read: Read, value: Any) -> bool:
            nonlocal count
            is_array = isinstance(value, np.ndarray)
            if read.path in self._constant or read.path in constant or count == _HIDDEN_LIMIT:
                return False
            if is_array and self._on_device:
                return False
            if not (is_array and value.nbytes > _SMALL_BYTES or read.path in definition.changed):
                key = key_of(value)
                if definition.first_values.setdefault(read.path, key) == key:
                    return False
                definition.changed.add(read.path)
            count += 1
            return True

        return Capture(hides)

    def _program(
        self, capture: Capture, take: Callable[[Capture], Snapshot], target: Target
    ) -> Program:
        snapshot = take(capture)
        hidden = _read_by(snapshot, tuple(capture.hidden), target) if capture.hidden else ()
        changed = self._definition.changed
        stuck = {r for r in capture.reads if r.test == "cells" and r.path in changed}

        def on_overlap(table: Read) -> None:
            """As a hidden argument it is refused only if it is read, and does share a cell."""
            if table in stuck:
                raise overlap_error(snapshot, table)
            changed.add(table.path)
            program.is_overlapped = True

        is_inferred = not self._definition.is_declared
        integers = tuple(each for each in capture.integers if is_inferred and each not in hidden)
        watched = [capture.hidden[each] for each in hidden + integers]
        program = Program(snapshot, hidden, watch_of(capture.reads, watched, on_overlap), integers)
        return program


def overlap_error(kernel: Snapshot, table: Read) -> ContractError:
    problem = f"it writes to an argument that overlaps the global {table.name}"
    return ContractError(f"{kernel.name}: {problem}; pass a copy, and copy it back afterwards")


def restless_error(name: str) -> ContractError:
    problem = "a global or an attribute that it uses is different each time that it is read"
    return ContractError(f"{name}: {problem}; pass its value as an argument")


def _require_ok(snapshot: Snapshot) -> None:
    from sureloop.api import compilation

    compilation.checked(snapshot, contiguous_variant(snapshot))


def _read_by(snapshot: Snapshot, hidden: tuple[Hidden, ...], target: Target) -> tuple[Hidden, ...]:
    """Those whose values it reads. It raises if the kernel cannot do without knowing them."""
    assert snapshot.signature

    def build(folder: Path) -> None:
        from sureloop.api import hidden_arguments

        names = hidden_arguments.names_read(snapshot, hidden, target.instruction_set, target.steps)
        (folder / _READ).write_bytes(pickle.dumps(names))

    key = "hidden", snapshot.digest, target, cache.installation_digest()
    names = pickle.loads((cache.fetch(repr(key), build) / _READ).read_bytes())
    if len(snapshot.signature.parameters) + len(names) > _PARAMETER_LIMIT:
        raise CompileError(f"{snapshot.name} has no room for {len(names)} more parameters")
    return tuple(each for each in hidden if each.name in names)
