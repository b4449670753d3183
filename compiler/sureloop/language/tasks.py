"""`sl.tasks()`, as plain Python runs it."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any


class Tasks:
    def spawn(self, function: Callable[..., Any], /, *positional: Any, **keywords: Any) -> None:
        """In a kernel the call may run beside the rest of the block, which it must not disturb."""
        function(*positional, **keywords)


def tasks() -> AbstractContextManager[Tasks]:
    """A block that ends when all the calls that it has spawned have."""
    return nullcontext(Tasks())
