"""What a schedule is made for: the machine, the arrays' layouts and their likely sizes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.intervals import interval
from sureloop.ir.polynomials import factors

# By the highest rank of an array that a size measures.
_TYPICAL_LENGTHS = {1: 16384, 2: 1024, 3: 128}
_TYPICAL_OTHERWISE = 32
SHUFFLED_STRIDE = 4  # cells as far apart as this move in whole vectors, and are shuffled
_TYPICAL_ON_GPU = {1: 1 << 22, 2: 4096, 3: 256, 4: 64}


@dataclass(frozen=True)
class Machine:
    """Cache sizes are those of the instruction set's usual processors, not of this one."""

    vector_bytes: int
    registers: int
    has_masks: bool  # for loads and stores of 4 or 8 bytes
    level1_bytes: int
    level2_bytes: int
    capability: int = 0  # a GPU's, such as 90


MACHINES = {
    "sse2": Machine(16, 16, False, 32 << 10, 512 << 10),
    "avx2": Machine(32, 16, True, 32 << 10, 512 << 10),
    "avx512": Machine(64, 32, True, 32 << 10, 1 << 20),
    "neon": Machine(16, 32, False, 64 << 10, 512 << 10),
    # It has no vectors. Its C++ compiler makes each of these two of its sixteen registers.
    "cortex-m7": Machine(16, 8, False, 16 << 10, 256 << 10),
    "sm_80": Machine(16, 255, False, 192 << 10, 40 << 20, 80),
    "sm_90": Machine(16, 255, False, 256 << 10, 50 << 20, 90),
}


def _rank(array: ir.Array) -> int:
    """A flat array of `n * m` cells is likely to be as large as a matrix."""
    return sum(max(sum(not isinstance(f, ir.Const) for f in factors(n)), 1) for n in array.shape)


def _is_a_window(loop: ir.For, around: Sequence[ir.For]) -> bool:
    """Whether it goes over a filter's taps, which are likely far fewer than the signal's cells."""
    outer = {other.index for other in around if other.stop != loop.stop}
    if not outer or walk.contains_loop(loop.body) or not walk.variables(loop.stop):
        return False
    sums = (build.linear_terms(index) for cell in walk.cells(loop.body) for index in cell.indices)
    is_fixed = outer.isdisjoint(walk.variables(loop.start, loop.stop))
    return is_fixed and any(
        abs(terms.get(loop.index, 0)) == 1 and any(terms.get(index) == 1 for index in outer)
        for terms in sums
    )


@dataclass(frozen=True)
class Setting:
    machine: Machine
    unit_axes: Mapping[ir.Array, int | None]  # of the array parameters
    typical: Mapping[ir.Var, int]
    knobs: Mapping[str, int] = field(default_factory=dict)
    consulted: dict[str, int] = field(default_factory=dict)  # tells the tuner what matters

    @staticmethod
    def of(function: ir.Function, machine: Machine, unit_axes: tuple[int | None, ...]) -> "Setting":
        typical = dict.fromkeys(function.sizes + function.scalars, _TYPICAL_OTHERWISE)
        lengths = _TYPICAL_ON_GPU if machine.capability else _TYPICAL_LENGTHS
        for array in sorted(function.arrays, key=_rank):
            length = lengths.get(_rank(array), _TYPICAL_OTHERWISE)
            typical.update(dict.fromkeys(walk.variables(*array.shape), length))
        return Setting(machine, dict(zip(function.arrays, unit_axes, strict=False)), typical)

    def knob(self, name: str, default: int) -> int:
        self.consulted[name] = value = self.knobs.get(name, default)
        return value

    def trips(self, loops: Sequence[ir.For]) -> list[int]:
        """Likely counts for some nested loops, each with those around it half way through."""
        values, counts = dict(self.typical), []

        def likely(expr: ir.Expr) -> int:
            def range_of(var: ir.Var) -> tuple[int, int]:
                return (values.get(var, _TYPICAL_OTHERWISE),) * 2

            return interval(expr, range_of)[0]

        for loop in loops:
            start, span = likely(loop.start), likely(loop.stop) - likely(loop.start)
            terms = build.linear_terms(build.subtract(loop.stop, loop.start))
            sizes = {
                self.typical.get(var, 0) * n for var, n in terms.items() if isinstance(var, ir.Var)
            }
            # Two lengths that are alike only because neither is known do not cancel.
            span = max([span, *(size // 2 for size in sizes if size and -size in sizes)])
            known = all(var in values for var in walk.variables(loop.start, loop.stop))
            counts.append(max(span, 1) if span > 1 or (known and span == 1) else _TYPICAL_OTHERWISE)
            if _is_a_window(loop, loops[: len(counts) - 1]):
                counts[-1] = min(counts[-1], _TYPICAL_OTHERWISE)
            values[loop.index] = start + counts[-1] // 2
        return counts

    def unit_axis(self, array: ir.Array) -> int | None:
        return self.unit_axes.get(array, len(array.shape) - 1)

    def short_row(self, array: ir.Array) -> int | None:
        """The length of its rows, if vectors can load several at once."""
        if len(array.shape) < 2 or array.domain or array.interleaved:
            return None
        length = build.constant_of(array.shape[-1]) or 0
        is_last = self.unit_axis(array) == len(array.shape) - 1
        return length if is_last and 1 <= length <= SHUFFLED_STRIDE else None

    def is_in_a_run(self, cell: ir.Load, index: ir.Var) -> bool:
        """Whether the index walks along the unit axis, or across short rows, and nothing else."""
        moving = [n for n, value in enumerate(cell.indices) if index in walk.variables(value)]
        across = len(cell.indices) - 2 if self.short_row(cell.array) else None
        if moving not in ([self.unit_axis(cell.array)], [across]):
            return False
        terms = build.linear_terms(cell.indices[moving[0]])
        return abs(terms.pop(index, 0)) == 1 and index not in walk.variables(*terms)
