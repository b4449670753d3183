"""A kernel with no signature. It has a version for each kind of call, and picks one in Python."""

import functools
import inspect
import pickle
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from sureloop.driver import cache
from sureloop.driver.kernel import Kernel
from sureloop.driver.toolchain import CUDA_INSTRUCTION_SETS
from sureloop.driver.versions import MISS, attempt_for
from sureloop.errors import ContractError, InternalError, Refusal
from sureloop.language.binding import Binding, Terms
from sureloop.language.forms import Form, FormReader, arrays_given, plain
from sureloop.language.reference import run_reference
from sureloop.language.snapshot import Definition, Snapshot, fixed

if TYPE_CHECKING:
    from sureloop.check.ledger import Ledger

# Once calls of the same types have this many versions, no more are made only for speed.
_THRIFTY_AFTER = 8
_TERMS = "terms.pickle"


class Inferring(Kernel):
    """Its snapshot has no signature. Each version is a kernel whose snapshot has one."""

    def __init__(
        self, definition: Definition, instruction_set: str | None = None, emulated: bool = False
    ) -> None:
        super().__init__(definition, instruction_set, emulated)
        self._attempts: list[Callable[..., Any]] = []
        self._latest: Kernel | None = None

    def __call__(self, /, *positional: Any, **keywords: Any) -> Any:
        given = self._in_order(*positional, **keywords)
        for attempt in self._attempts:
            if (result := attempt(*given)) is not MISS:
                return result
        named = self._plain(given)
        for attempt in self._attempts:
            if (result := attempt(*named.values())) is not MISS:
                return result
        version = self._version_for(named)
        assert version._snapshot.binding
        attempt = attempt_for(version._snapshot.binding, version)
        self._attempts = [*self._attempts, attempt]
        return attempt(*named.values())

    def reference(self, /, *positional: Any, **keywords: Any) -> Any:
        return run_reference(self._snapshot, *positional, **keywords)

    def check(self, /, *positional: Any, **keywords: Any) -> "Ledger":
        """The ledger for these arguments, or with none that of the last version made."""
        from sureloop.driver import pipeline

        try:
            if positional or keywords:
                self._version_for(self._plain(self._in_order(*positional, **keywords)))
            return self._version().check()
        except pipeline.Refuted as refuted:
            return refuted.ledger
        except Refusal as refusal:
            return pipeline.refused_ledger(self.__wrapped__.__name__, refusal)

    def compile(self, target: str = "cpu", *, emulate: bool = False) -> Kernel:
        """Nothing is built before a call."""
        return self._for_target(target, emulate)

    def _version(self) -> Kernel:
        if self._latest is None and not self._parameters:
            self._version_for({})
        if self._latest is None:
            raise self._needs_signature("has not been called, and its types come from a call")
        return self._latest

    def _declared(self, purpose: str) -> Kernel:
        raise self._needs_signature(f"has no signature, which {purpose} needs")

    def _needs_signature(self, problem: str) -> Refusal:
        source, fix = self._snapshot.source, "annotate it as `sureloop signature` suggests"
        return source.refusal(
            "no-signature", f"{self._snapshot.name} {problem}", source.definition, fix
        )

    def _for_target(self, target: str, emulate: bool) -> Kernel:
        if target == "cuda" and emulate is False:
            self._declared("a GPU")
        return super()._for_target(target, emulate)

    def _retargeted(self, instruction_set: str, emulated: bool = False) -> Self:
        assert emulated or instruction_set not in CUDA_INSTRUCTION_SETS
        twin = type(self)(self._definition, instruction_set, emulated)
        twin._snapshot, twin._origin = self._snapshot, self
        twin._latest = self._latest and self._latest._retargeted(instruction_set, emulated)
        return twin

    @functools.cached_property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.__wrapped__, follow_wrapped=False).parameters

    @functools.cached_property
    def _in_order(self) -> Callable[..., tuple[Any, ...]]:
        """A function with the same parameters, so that Python does the matching."""
        function, source = self.__wrapped__, self._snapshot.source
        if extra := source.definition.args.vararg or source.definition.args.kwarg:
            message = "a kernel takes a fixed list of parameters"
            raise source.refusal("bad-signature", message, extra, "name each one")
        bare = [inspect.Parameter(name, p.kind) for name, p in self._parameters.items()]
        head, names = str(inspect.Signature(bare))[1:-1], "".join(f"{p.name}, " for p in bare)
        in_order: Any = eval(f"lambda {head}: ({names})")
        in_order.__qualname__ = function.__qualname__
        in_order.__defaults__ = function.__defaults__
        in_order.__kwdefaults__ = function.__kwdefaults__
        return in_order  # type: ignore[no-any-return]

    def _plain(self, given: tuple[Any, ...]) -> dict[str, Any]:
        pairs = zip(self._parameters, given, strict=True)
        with self._naming_itself():
            return {name: plain(name, value) for name, value in pairs}

    @contextmanager
    def _naming_itself(self) -> Iterator[None]:
        try:
            yield
        except ContractError as error:
            raise ContractError(f"{self.__wrapped__.__name__}: {error}") from None

    def _version_for(self, named: dict[str, Any]) -> Kernel:
        """The first that takes the call, of those that the cache has or that can be added to it."""
        kernel = self._snapshot
        reader = FormReader([*named, *kernel.sizes_named], fixed)
        with self._naming_itself():
            forms = {name: reader.read(name, value) for name, value in named.items()}
        for number in count():

            def build(folder: Path, number: int = number) -> None:
                terms = _infer(kernel, forms, reader.sample, named, number >= _THRIFTY_AFTER)
                if not _takes(Binding(forms, terms), named):
                    raise InternalError(f"the terms of {kernel.name} do not hold of their own call")
                (folder / _TERMS).write_bytes(pickle.dumps(terms))

            key = "terms", kernel.digest, forms, number, cache.installation_digest()
            binding = Binding(
                forms, pickle.loads((cache.fetch(repr(key), build) / _TERMS).read_bytes())
            )
            if _takes(binding, named):
                break
        version = Kernel(self._definition, self._instruction_set, self._emulated)
        version._snapshot = kernel.bound(binding)
        self._latest = version
        return version


def _takes(binding: Binding, named: dict[str, Any]) -> bool:
    return attempt_for(binding, None)(*named.values()) is not MISS


def _infer(
    kernel: Snapshot,
    forms: Mapping[str, Form],
    sample: Mapping[str, int],
    named: dict[str, Any],
    is_thrifty: bool,
) -> Terms:
    from sureloop.driver.inference import infer

    arrays = arrays_given(forms, named)
    contiguous = [name for name, cells in arrays.items() if cells.flags.c_contiguous]
    return infer(kernel, forms, sample, contiguous, is_thrifty)
