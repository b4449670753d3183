"""The interpreter's heap. It is the native one, so that Python fills and reads both alike."""

import math
from collections.abc import Sequence
from typing import Any

from sureloop._native import Heap
from sureloop.ir import nodes as ir


class HeapMachine:
    """It never collects. `printed` has the recipe and the values of each print."""

    def __init__(self) -> None:
        self.heap = Heap()
        self.printed: list[tuple[str, list[Any]]] = []

    def run(self, operation: ir.HeapOp, values: Sequence[Any]) -> int | None:
        heap, constants = self.heap, operation.constants
        match operation.name:
            case "object" | "container" as name:
                return int(getattr(heap, name)(*constants))
            case "cells":
                return heap.cells(math.prod(values) * constants[0])
            case "find" | "add" | "erase" as name:
                key = list(zip(constants[1:], values[1:], strict=True))
                return int(getattr(heap, name)(values[0], key))
            case "reserve" | "reserve_front" | "clear" | "compact" as name:
                getattr(heap, name)(*values)
            case "adopt":
                self.heap = Heap.at(values[0])
            case "print":
                self.printed.append((operation.texts[1], list(values)))
        return None
