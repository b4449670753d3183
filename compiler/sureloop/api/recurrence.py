"""A kernel whose body is equations."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from sureloop.api.kernel import Kernel
from sureloop.testing.reference import run_reference


class Recurrence(Kernel):
    def shuffled(self, seed: int) -> Callable[..., Any]:
        """Like `reference`, in an order drawn at random from all those that are legal."""
        options = replace(self._definition.options, order=seed)
        return partial(run_reference, replace(self._snapshot, options=options))
