"""`sl.Schedule`. docs/guides/schedules.md describes each step."""

import operator
import os
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sureloop._native import _untraced
from sureloop.api.derivatives import Gradient
from sureloop.api.kernel import Kernel
from sureloop.build import cache, schedule_files
from sureloop.build.variants import contiguous_variant
from sureloop.language.steps import KNOBS, Step

if TYPE_CHECKING:
    from sureloop.check.ledger import Ledger

_LABEL = re.compile(r"[^\W\d]\w*(#[1-9]\d{0,5})?")
_SIZE_LIMIT, _SKEW_LIMIT, _COPY_LIMIT, _STEP_LIMIT = 1 << 20, 1024, 32, 100


class Schedule(Kernel):
    """A kernel whose loops run as its steps say. Each step is checked, and gives a new schedule."""

    _steps: tuple[Step, ...]

    def __new__(cls, kernel: Kernel | None = None) -> "Schedule":
        is_gradient = isinstance(getattr(kernel, "_kernel", kernel), Gradient)
        return super().__new__(_OfGradient if is_gradient else cls)

    def __init__(self, kernel: Kernel) -> None:
        if not isinstance(kernel, Kernel):
            raise TypeError(f"sl.Schedule takes a function marked with @sl.kernel, not {kernel!r}")
        kernel._declared("a schedule")
        super().__init__(kernel._definition, kernel._instruction_set, kernel._emulated)
        self._pinned, self._steps = kernel._pinned, kernel._steps or ()
        self._kernel: Kernel = getattr(kernel, "_kernel", kernel)

    def __repr__(self) -> str:
        return ".".join(
            [f"Schedule({self.__wrapped__.__name__}{self._suffix})", *map(str, self._steps)]
        )

    def __str__(self) -> str:
        """The loops as they will run."""
        from sureloop.api import reports

        return "\n".join(
            reports.explain(self._snapshot, self._instruction_set, self._steps).schedule
        )

    def __reduce__(self) -> Any:
        return super().__reduce__() if self._origin else (_replayed, (self._kernel, self._steps))

    def _retargeted(self, instruction_set: str, emulated: bool = False) -> Self:
        duplicate = super()._retargeted(instruction_set, emulated)
        duplicate._kernel = self._kernel._retargeted(instruction_set, emulated)
        return duplicate

    @_untraced
    def check(self) -> "Ledger":
        """The kernel's ledger, with a fact for each step and for each sum that they reorder."""
        from sureloop.api import reports

        ledger = super().check()
        return reports.with_schedule(ledger, self._snapshot, self._instruction_set, self._steps)

    def save(self, path: str | os.PathLike[str]) -> None:
        schedule_files.write(Path(path), self._snapshot, self._steps)

    @staticmethod
    def load(kernel: Kernel, path: str | os.PathLike[str]) -> "Schedule":
        """Each step is checked again, against the kernel as it is now."""
        steps = schedule_files.read(Path(path), kernel._declared("a schedule")._snapshot)
        try:
            return _replayed(kernel, steps)
        except (TypeError, KeyError, ValueError) as error:
            raise ValueError(f"{path} has a step that is malformed: {error}") from None

    def automatic(self, **knobs: int) -> "Schedule":
        """Leave the nests that no step names to the automatic scheduler."""
        if unknown := [name for name in knobs if name not in KNOBS]:
            raise ValueError(f"{unknown[0]} is not one of {', '.join(KNOBS)}")
        return self._then("automatic", **{k: _whole(k, v, *KNOBS[k]) for k, v in knobs.items()})

    def split(self, loop: str, size: int) -> "Schedule":
        return self._then("split", loop=_label(loop), size=_whole("a size", size, 1, _SIZE_LIMIT))

    def tile(self, *loops_then_sizes: str | int) -> "Schedule":
        count, odd = divmod(len(loops_then_sizes), 2)
        if odd or not count:
            raise TypeError('tile takes some loops and then a size for each: tile("i", "j", 8, 8)')
        sizes = [_whole("a size", size, 1, _SIZE_LIMIT) for size in loops_then_sizes[count:]]
        return self._then("tile", loops=_labels(loops_then_sizes[:count]), sizes=sizes)

    def interchange(self, first: str, second: str) -> "Schedule":
        return self._then("interchange", first=_label(first), second=_label(second))

    def skew(self, loop: str, by: str, factor: int = 1) -> "Schedule":
        factor = _whole("the factor", factor, -_SKEW_LIMIT, _SKEW_LIMIT)
        return self._then("skew", loop=_label(loop), by=_label(by), factor=factor)

    def shift(self, loop: str, by: int) -> "Schedule":
        by = _whole("a shift", by, -_SIZE_LIMIT, _SIZE_LIMIT)
        return self._then("shift", loop=_label(loop), by=by)

    def reverse(self, loop: str) -> "Schedule":
        return self._then("reverse", loop=_label(loop))

    def remap(self, loops: Sequence[str], /, **new: str | Sequence[str]) -> "Schedule":
        to = {_label(k): v if isinstance(v, str) else list(map(str, v)) for k, v in new.items()}
        return self._then(
            "remap", loops=_labels([loops] if isinstance(loops, str) else loops), to=to
        )

    def fuse(self, first: str, second: str, shift: int = 0) -> "Schedule":
        shift = _whole("a shift", shift, -_SIZE_LIMIT, _SIZE_LIMIT)
        return self._then("fuse", first=_label(first), second=_label(second), shift=shift)

    def distribute(self, loop: str) -> "Schedule":
        return self._then("distribute", loop=_label(loop))

    def parallel(self, loop: str) -> "Schedule":
        return self._then("parallel", loop=_label(loop))

    def bind(self, loop: str, to: str) -> "Schedule":
        if to not in ("grid", "blocks", "threads"):
            raise ValueError(f'a loop is bound to "grid", "blocks" or "threads", not {to!r}')
        return self._then("bind", loop=_label(loop), to=to)

    def unroll(self, loop: str, copies: int = 4) -> "Schedule":
        return self._then("unroll", loop=_label(loop), copies=_copies(copies))

    def jam(self, loop: str, copies: int = 4) -> "Schedule":
        return self._then("jam", loop=_label(loop), copies=_copies(copies))

    def vectorize(self, loop: str, lanes: int | None = None, copies: int = 1) -> "Schedule":
        if lanes is not None and (lanes := _whole("lanes", lanes, 2, 64)).bit_count() > 1:
            raise ValueError(f"lanes must be a power of two, not {lanes}")
        return self._then("vectorize", loop=_label(loop), lanes=lanes, copies=_copies(copies, 8))

    def pack(self, array: str, at: str, order: Sequence[int] = ()) -> "Schedule":
        return self._then("pack", array=_label(array), at=_label(at), order=_axes(order))

    def accumulate(self, array: str, over: str) -> "Schedule":
        return self._then("accumulate", array=_label(array), over=_label(over))

    def compute_at(self, array: str, at: str) -> "Schedule":
        return self._then("compute_at", array=_label(array), at=_label(at))

    def window(self, array: str, along: str) -> "Schedule":
        return self._then("window", array=_label(array), along=_label(along))

    def layout(self, array: str, order: Sequence[int]) -> "Schedule":
        return self._then("layout", array=_label(array), order=_axes(order))

    def _then(self, name: str, /, **arguments: Any) -> "Schedule":
        if len(self._steps) >= _STEP_LIMIT:
            raise ValueError(f"a schedule has at most {_STEP_LIMIT} steps")
        longer = Schedule(self)
        longer._steps = steps = (*self._steps, Step(name, arguments))
        if all(step.name == "automatic" for step in steps):
            return longer

        def judge(folder: Path) -> None:
            from sureloop.api import compilation

            variant = contiguous_variant(self._snapshot)
            compilation.scheduled(self._snapshot, variant, self._instruction_set, steps)
            (folder / "legal").touch()

        # The verdict is cached, so that a warm process never loads the checker.
        key = "legal", self._snapshot.digest, steps, self._instruction_set
        cache.fetch(repr((key, cache.installation_digest())), judge)
        return longer


class _OfGradient(Schedule):
    """It is called as its gradient is."""

    _kernel: Gradient

    @_untraced
    def __call__(self, /, *positional: Any, **keywords: Any) -> Any:
        return self._kernel._run(super().__call__, positional, keywords)

    @_untraced
    def reference(self, /, *positional: Any, **keywords: Any) -> Any:
        return self._kernel.reference(*positional, **keywords)

    def _as_signed(self) -> Kernel:
        signed = Schedule(self._kernel._as_signed())
        signed._steps = self._steps
        return signed


def step_names() -> list[str]:
    return [n for n in vars(Schedule) if n not in ("save", "load", "check") and n[0] != "_"]


def _replayed(kernel: Kernel, steps: Sequence[Step]) -> Schedule:
    """Through the public methods, which check the arguments."""
    schedule = Schedule(kernel)
    for name, arguments in steps:
        if name == "tile":
            schedule = schedule.tile(*arguments["loops"], *arguments["sizes"])
        elif name == "remap":
            schedule = schedule.remap(arguments["loops"], **arguments["to"])
        elif name in step_names():
            schedule = getattr(schedule, name)(**arguments)
        else:
            raise ValueError(f"there is no step {name!r}")
    return schedule


def _label(name: object) -> str:
    if not isinstance(name, str):
        raise TypeError(f'expected a name such as "i" or "i#2", not {name!r}')
    if not _LABEL.fullmatch(name):
        raise ValueError(f'expected a name such as "i" or "i#2", not {name!r}')
    return unicodedata.normalize("NFKC", name)


def _labels(names: Sequence[object]) -> list[str]:
    labels = list(map(_label, names))
    if not labels or len(set(labels)) < len(labels):
        raise ValueError(f"expected some different loops, not {labels}")
    return labels


def _whole(what: str, value: Any, least: int, most: int) -> int:
    if not least <= (number := operator.index(value)) <= most:
        raise ValueError(f"{what} must be from {least} to {most}, not {number}")
    return number


def _copies(copies: int, most: int = _COPY_LIMIT) -> int:
    return _whole("copies", copies, 1, most)


def _axes(order: Sequence[int]) -> list[int]:
    return list(map(operator.index, order))
