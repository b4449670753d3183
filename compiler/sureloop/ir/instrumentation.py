"""Shows the IR after each pass to whoever watches the pipeline.

`SURELOOP_PASSES` lists what to do, with commas: `verify`, `time`, `print`, or `print:NAME` for one
pass. The output goes to standard error.
"""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from sureloop.errors import CompileError, InternalError
from sureloop.ir import nodes as ir
from sureloop.ir.printer import show_function
from sureloop.ir.wellformed import check_wellformed


@dataclass(frozen=True)
class Stage:
    """A function as the pass of this name left it."""

    name: str
    function: ir.Function


_recordings = ContextVar[tuple[list[Stage], ...]]("recordings", default=())


@contextmanager
def recording() -> Iterator[list[Stage]]:
    """A list that gains the stage after each pass that changes something."""
    stages: list[Stage] = []
    before = _recordings.set((*_recordings.get(), stages))
    try:
        yield stages
    finally:
        _recordings.reset(before)


@contextmanager
def running(
    name: str, given: ir.Function | None = None
) -> Iterator[Callable[[ir.Function], ir.Function]]:
    """Surrounds a pass, which hands its result to what this gives."""
    wanted, start = _switches(), time.process_time()

    def done(function: ir.Function) -> ir.Function:
        if "time" in wanted:
            milliseconds = 1000 * (time.process_time() - start)
            print(f"{function.name}: {name} took {milliseconds:.1f} ms", file=sys.stderr)
        if not wanted and not _recordings.get():
            return function
        is_same = given and given.body == function.body and given.strides == function.strides
        if f"print:{name}" in wanted or ("print" in wanted and not is_same):
            print(f"# after {name}\n{show_function(function)}\n", file=sys.stderr)
        if not is_same:
            if "verify" in wanted:
                _verify(name, function)
            for stages in _recordings.get():
                stages.append(Stage(name, function))
        return function

    yield done


def _switches() -> list[str]:
    words = os.environ.get("SURELOOP_PASSES", "").replace(",", " ").split()
    for word in words:
        if word not in ("verify", "time", "print") and not word.startswith("print:"):
            known = "verify, time, print and print:NAME"
            raise CompileError(f"SURELOOP_PASSES has {word!r}, and takes only {known}")
    return words


def _verify(name: str, function: ir.Function) -> None:
    try:
        check_wellformed(function, is_lowered=name != "translate")
    except InternalError as error:
        error.add_note(f"after the pass {name}, in {function.name}")
        raise
