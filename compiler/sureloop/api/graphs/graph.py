"""`sl.Graph`."""

import hashlib
import math
import sys
from fractions import Fraction
from typing import TYPE_CHECKING

from sureloop.api.graphs.canonical import canonical_text, wiring_of
from sureloop.api.graphs.diagram import mermaid
from sureloop.api.graphs.running import Run
from sureloop.api.graphs.signals import checked_name
from sureloop.api.graphs.tick import Tick, tick_of, tick_rate
from sureloop.api.graphs.wiring import Boundary, Region
from sureloop.errors import CompileError

if TYPE_CHECKING:
    from sureloop.check.ledger import Ledger


class Graph:
    """Operators with state, in regions that fire at set rates."""

    def __init__(self) -> None:
        self._boundary, self._regions = Boundary(), set[str]()
        self._module = sys._getframe(1).f_globals.get("__name__", "")

    def region(self, name: str, *, hz: float | Fraction) -> Region:
        if checked_name(name) in self._regions:
            raise CompileError(f"the graph has a region {name} already")
        if isinstance(hz, bool) or not 0 < hz < math.inf:
            raise ValueError(f"hz is a number above 0, not {hz!r}")
        self._regions.add(name)
        return Region(name, Fraction(str(hz)), self._boundary)

    @property
    def hz(self) -> Fraction:
        """How often to step: the least rate that is a multiple of every region's."""
        return tick_rate(wiring_of(self._boundary))

    def check(self) -> "Ledger":
        return self._tick().check()

    def start(self, *, reference: bool = False) -> Run:
        """From its first state. With `reference`, its steps run in plain Python."""
        return Run(self._tick(), reference)

    def canonical(self) -> str:
        """The same text for graphs that are wired alike, in whatever order."""
        return canonical_text(wiring_of(self._boundary))

    def hash(self) -> str:
        return hashlib.sha256(self.canonical().encode()).hexdigest()

    def mermaid(self) -> str:
        return mermaid(wiring_of(self._boundary))

    def _tick(self, name: str = "tick") -> Tick:
        return tick_of(name, wiring_of(self._boundary))
