"""A kernel. With a warm cache, a call imports nothing of the compiler."""

import functools
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sureloop._native import Dispatcher, host_instruction_set
from sureloop.driver import cache
from sureloop.driver.toolchain import (
    CUDA_INSTRUCTION_SETS,
    Toolchain,
    find_emulator,
    find_nvcc,
    find_toolchain,
)
from sureloop.driver.variants import Variant, contiguous_variants
from sureloop.errors import Refusal
from sureloop.language.annotations import Intent
from sureloop.language.reference import run_reference
from sureloop.language.signature import Parameter
from sureloop.language.snapshot import Definition, Snapshot, take_snapshot
from sureloop.language.steps import Step

if TYPE_CHECKING:
    from sureloop.check.ledger import Ledger

_ROLES = {None: "scalar", Intent.IN: "in", Intent.OUT: "out", Intent.INOUT: "inout"}
_LIBRARY = "kernel.so"


def _role(parameter: Parameter) -> str:
    is_partial = parameter.domain and parameter.intent is Intent.OUT
    return "partial out" if is_partial else _ROLES[parameter.intent]


class Kernel(Dispatcher):
    """A function that is checked and compiled on first use. Its globals are read then, once."""

    _steps: tuple[Step, ...] | None = None  # with none, the scheduler chooses
    _origin: "Kernel | None" = None  # what `compile` made it from

    def __init__(
        self, definition: Definition, instruction_set: str | None = None, emulated: bool = False
    ) -> None:
        function = definition.function
        self._suffix = "".join(derivative.suffix for derivative in definition.options.derivatives)
        if instruction_set in CUDA_INSTRUCTION_SETS and not emulated:
            from sureloop.driver.device_arrays import library_of

            super().__init__(function.__name__, self._call_signature, self._library, library_of)
        else:
            super().__init__(function.__name__, self._call_signature, self._library)
        self._definition, self._emulated = definition, emulated
        self._instruction_set = instruction_set or host_instruction_set()
        for name in ("__module__", "__name__", "__qualname__", "__doc__", "__annotations__"):
            setattr(self, name, getattr(function, name))
        self.__wrapped__ = function

    def __repr__(self) -> str:
        return f"<sureloop kernel {self.__wrapped__.__qualname__}{self._suffix}>"

    def _repr_html_(self) -> str:
        from sureloop.driver import reports

        return reports.source_html(self.__wrapped__, self.check())

    def __reduce__(self) -> Any:
        if self._origin:
            return type(self)._retargeted, (self._origin, self._instruction_set, self._emulated)
        return self.__wrapped__.__qualname__

    def reference(self, /, *positional: Any, **keywords: Any) -> Any:
        """Run the body as plain Python."""
        return run_reference(self._snapshot, *positional, **keywords)

    def check(self) -> "Ledger":
        """The ledger. A kernel that is refused has one too, whose `ok` is false."""
        from sureloop.driver import pipeline

        try:
            return pipeline.ledger_of(self._snapshot)
        except Refusal as refusal:
            return pipeline.refused_ledger(self.__wrapped__.__name__, refusal)

    def compile(self, target: str = "cpu", *, emulate: bool = False) -> "Kernel":
        """A callable for "cpu" or "cuda", whose code for contiguous arrays is built now.

        With `emulate`, the CUDA code runs on the CPU and takes NumPy arrays.
        """
        compiled = self._for_target(target, emulate)
        for variant in contiguous_variants(self._snapshot):
            compiled._library(variant)
        return compiled

    def _version(self) -> "Kernel":
        """A kernel with a signature, for the tools that describe one."""
        return self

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
        from sureloop.driver import devices

        return self._retargeted(devices.instruction_set(devices.capability()))

    def _retargeted(self, instruction_set: str, emulated: bool = False) -> Self:
        """The same kernel, with the same steps and the same values of its globals."""
        twin = type(self).__new__(type(self))
        Kernel.__init__(twin, self._definition, instruction_set, emulated)
        twin._snapshot, twin._steps, twin._origin = self._snapshot, self._steps, self
        return twin

    @functools.cached_property
    def _snapshot(self) -> Snapshot:
        return take_snapshot(self._definition)

    def _call_signature(self) -> Any:
        signature = self._snapshot.signature
        assert signature
        parameters = [
            (p.name, _role(p), p.type.dtype.name, len(p.axes), p.bound is not None)
            + (() if p.default is None else (p.default,))
            for p in signature.parameters
        ]
        return parameters, signature.sizes

    def _toolchain(self, device: int | None) -> tuple[Toolchain, str]:
        """With the instruction set to build, since a machine's GPUs need not be alike."""
        if self._instruction_set not in CUDA_INSTRUCTION_SETS:
            return find_toolchain(self._instruction_set), self._instruction_set
        if self._emulated:
            return find_emulator(host_instruction_set()), self._instruction_set
        from sureloop.driver import devices

        capability = devices.capability(device)
        return find_nvcc(capability), min(
            self._instruction_set, devices.instruction_set(capability)
        )

    def _library(self, variant: Variant, device: int | None = None) -> Path:
        snapshot = self._snapshot
        toolchain, instruction_set = self._toolchain(device)

        def build(folder: Path) -> None:
            from sureloop.driver import pipeline

            source = pipeline.just_in_time_source(snapshot, variant, instruction_set, self._steps)
            toolchain.compile(source, folder / _LIBRARY)

        parts = snapshot.digest, variant, self._steps, instruction_set, toolchain.identity
        key = repr((*parts, cache.installation_digest()))
        return cache.fetch(key, build) / _LIBRARY


def as_kernel(snapshot: Snapshot) -> Kernel:
    assert snapshot.options
    kernel = Kernel(Definition(snapshot.function, snapshot.options, {}))
    kernel._snapshot = snapshot
    return kernel
