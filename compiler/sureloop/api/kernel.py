"""A kernel. With a warm cache, a call imports nothing of the compiler."""

from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from types import MethodType
from typing import TYPE_CHECKING, Any, Self

from sureloop._native import Dispatcher, Watch, _untraced, host_instruction_set
from sureloop.api.pickling import carrier_of, portable, reduced
from sureloop.api.programs import (
    OUTDATED_LIMIT,
    RETRY_LIMIT,
    Chooser,
    Program,
    Target,
    restless_error,
)
from sureloop.build.device_arrays import library_of
from sureloop.build.forks import without_forks
from sureloop.build.loading import described, library
from sureloop.build.toolchain import (
    CUDA_INSTRUCTION_SETS,
    Toolchain,
    find_emulator,
    find_nvcc,
    find_toolchain,
)
from sureloop.build.variants import Variant, contiguous_variants, dense_variant
from sureloop.capture.reachable import Capture
from sureloop.capture.signature import written_annotations
from sureloop.capture.snapshot import Definition, Snapshot
from sureloop.capture.watch import Hidden, watch_of
from sureloop.errors import Refusal
from sureloop.language.steps import Step
from sureloop.testing.reference import run_reference

if TYPE_CHECKING:
    from sureloop.check.ledger import Ledger


class Kernel(Dispatcher):
    """A function that is checked and compiled on first use, and again if its globals need it."""

    __qualname__: str
    _steps: tuple[Step, ...] | None = None  # with none, the scheduler chooses
    _origin: "Kernel | None" = None  # what `compile` made it from
    _pinned: Snapshot | None = None  # if it stands for one snapshot, whatever the globals become
    _captured: tuple[Watch, Snapshot] | None = None
    _carrier = cached_property(carrier_of)

    def __init__(
        self, definition: Definition, instruction_set: str | None = None, emulated: bool = False
    ) -> None:
        function = definition.function
        self._suffix = "".join(derivative.suffix for derivative in definition.options.derivatives)
        super().__init__(_untraced(self._select))
        self._chooser = Chooser(definition, instruction_set in CUDA_INSTRUCTION_SETS)
        self._programs: list[tuple[Program, Dispatcher]] = []
        self._definition, self._emulated = definition, emulated
        self._instruction_set = instruction_set or host_instruction_set()
        for name in ("__module__", "__name__", "__qualname__", "__doc__"):
            setattr(self, name, getattr(function, name))
        self.__annotations__ = written_annotations(function)
        self.__wrapped__ = function

    def __repr__(self) -> str:
        return f"<sureloop kernel {self.__wrapped__.__qualname__}{self._suffix}>"

    def _repr_html_(self) -> str:
        from sureloop.api import reports

        return reports.source_html(self.__wrapped__, self.check())

    def __get__(self, instance: object, _: object = None) -> Any:
        """In a class it is a method, as its function would be."""
        return self if instance is None else MethodType(self, instance)

    @property
    def _numba_type_(self) -> Any:
        """Numba asks for this, where one of its functions names the kernel."""
        from sureloop.api.from_numba import numba_type

        return numba_type(self)

    def __reduce__(self) -> Any:
        if self._origin:
            return type(self)._retargeted, (self._origin, self._instruction_set, self._emulated)
        return reduced(self)

    def _recipe(self) -> tuple[tuple[Any, ...], Definition]:
        return (portable(self._definition),), self._definition

    @_untraced
    def reference(self, /, *positional: Any, **keywords: Any) -> Any:
        """Run the body as plain Python."""
        return run_reference(self._snapshot, *positional, **keywords)

    @_untraced
    @without_forks()
    def check(self) -> "Ledger":
        """The ledger. A kernel that is refused has one too, whose `ok` is false."""
        from sureloop.api import compilation

        try:
            return compilation.ledger_of(self._snapshot)
        except Refusal as refusal:
            return compilation.refused_ledger(self.__wrapped__.__name__, refusal)

    @_untraced
    def compile(self, target: str = "cpu", *, emulate: bool = False) -> "Kernel":
        """A callable for "cpu" or "cuda", whose code for contiguous arrays is built now.

        With `emulate`, the CUDA code runs on the CPU and takes NumPy arrays.
        """
        compiled = self._for_target(target, emulate)
        program, _ = compiled._program()
        for variant in contiguous_variants(program.snapshot):
            compiled._built(
                program.snapshot, program.hidden, variant + dense_variant(program.hidden)
            )
        return compiled

    def _version(self) -> "Kernel":
        """A kernel with a signature, for the tools that describe one."""
        return self

    def _named(self, name: str) -> list[tuple[str, "Kernel"]]:
        """The kernels that a library has for it."""
        return [(name, self._as_signed())]

    def _as_signed(self) -> "Kernel":
        """One that takes and returns just what its signature says."""
        return self

    def _declared(self, purpose: str) -> "Kernel":
        """Itself, unless its signature is not written out."""
        return self

    def _for_target(self, target: str, emulate: bool) -> "Kernel":
        if target not in ("cpu", "cuda"):
            raise ValueError(f'the target is "cpu" or "cuda", not {target!r}')
        if not isinstance(emulate, bool) or (emulate and target == "cpu"):
            raise ValueError('emulate is True or False, and True needs target="cuda"')
        is_cuda = self._instruction_set in CUDA_INSTRUCTION_SETS
        if (is_cuda, self._emulated) == (target == "cuda", emulate):
            return self
        if target == "cpu":
            return self._retargeted(host_instruction_set())
        if emulate:
            return self._retargeted(self._instruction_set if is_cuda else "sm_90", emulated=True)
        from sureloop.build import devices

        return self._retargeted(devices.instruction_set(devices.capability()))

    def _retargeted(self, instruction_set: str, emulated: bool = False) -> Self:
        """The same kernel, with the same steps."""
        duplicate = type(self).__new__(type(self))
        Kernel.__init__(duplicate, self._definition, instruction_set, emulated)
        duplicate._pinned, duplicate._steps, duplicate._origin = self._pinned, self._steps, self
        return duplicate

    @property
    def _snapshot(self) -> Snapshot:
        """With the present value of every global as a constant."""
        if self._pinned:
            return self._pinned
        if not self._captured or self._captured[0]() is None:
            with without_forks():
                snapshot = (capture := Capture()).of_kernel(self._definition)
            self._captured = watch_of(capture.reads), snapshot
        return self._captured[1]

    @_snapshot.setter
    def _snapshot(self, snapshot: Snapshot) -> None:
        self._pinned = snapshot

    def _select(self, failures: int) -> tuple[Watch, Dispatcher]:
        if failures > RETRY_LIMIT:
            raise restless_error(self.__wrapped__.__name__)
        program, dispatcher = self._program()
        return program.watch, dispatcher

    def _program(self) -> tuple[Program, Dispatcher]:
        """What a call would run now."""
        for pair in self._programs:
            if not pair[0].is_overlapped and pair[0].watch() is not None:
                return pair
        if self._pinned:
            program = Program(self._pinned, (), watch_of(()))
        else:
            program = self._chooser.program(lambda c: c.of_kernel(self._definition), self._target)
        pair = program, self._dispatcher(program)
        self._programs = [pair, *self._programs[:OUTDATED_LIMIT]]
        return pair

    @property
    def _target(self) -> Target:
        return Target(self._instruction_set, self._steps)

    def _dispatcher(self, program: Program) -> Dispatcher:
        """It takes the hidden arguments last."""
        name, snapshot, hidden = self.__wrapped__.__name__, program.snapshot, program.hidden
        signature, load = (
            described(snapshot, hidden),
            _untraced(partial(self._built, snapshot, hidden)),
        )
        return Dispatcher(name, signature, load, library_of if self._is_on_gpu else None)

    @property
    def _is_on_gpu(self) -> bool:
        return self._instruction_set in CUDA_INSTRUCTION_SETS and not self._emulated

    def _call_signature(self) -> Any:
        return described(self._snapshot)

    def _toolchain(self, device: int | None) -> tuple[Callable[[], Toolchain], str, object]:
        """With the instruction set and the device to build for, since GPUs need not be alike."""
        own, host = self._instruction_set, host_instruction_set()
        if own not in CUDA_INSTRUCTION_SETS:
            return partial(find_toolchain, own), own, None
        if self._emulated:
            return partial(find_emulator, host), own, host
        from sureloop.build import devices

        capability = devices.capability(device)
        instruction_set = min(own, devices.instruction_set(capability))
        return partial(find_nvcc, capability), instruction_set, capability

    def _library(self, variant: Variant, device: int | None = None) -> Path:
        return self._built(self._snapshot, (), variant, device)

    def _built(
        self,
        snapshot: Snapshot,
        hidden: tuple[Hidden, ...],
        variant: Variant,
        device: int | None = None,
    ) -> Path:
        find, instruction_set, machine = self._toolchain(device)
        source = partial(Target(instruction_set, self._steps).source, snapshot, hidden, variant)
        identity = snapshot.digest, hidden, variant, self._steps, instruction_set, machine
        return library(snapshot.name, identity, find, source)


def as_kernel(snapshot: Snapshot) -> Kernel:
    assert snapshot.options
    kernel = Kernel(Definition(snapshot.function, snapshot.options, {}))
    kernel._pinned = snapshot
    return kernel
