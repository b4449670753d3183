"""A kernel with no signature. It has a version for each kind of call."""

import inspect
import pickle
import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import cached_property, partial
from itertools import count, takewhile
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np

from sureloop._native import Dispatcher, Matcher, Watch, _untraced
from sureloop.api.gpu_calls import as_if_on_host, is_on_gpu, require_on_gpu, wherever_it_is
from sureloop.api.kernel import Kernel
from sureloop.api.programs import (
    OUTDATED_LIMIT,
    RETRY_LIMIT,
    Program,
    overlap_error,
    restless_error,
)
from sureloop.build import cache
from sureloop.build.forks import without_forks
from sureloop.build.progress import doing
from sureloop.build.toolchain import CUDA_INSTRUCTION_SETS
from sureloop.capture.binding import Binding, Specialisation
from sureloop.capture.forms import (
    GROUP_LIMIT,
    ArrayForm,
    ConvertedList,
    FormReader,
    GroupForm,
    HeapForm,
    NeedsHeap,
    paired,
    plain,
    within,
)
from sureloop.capture.matchers import matcher_for
from sureloop.capture.reachable import Capture
from sureloop.capture.snapshot import Definition, Snapshot, as_it_is
from sureloop.capture.source import read_source
from sureloop.capture.versions import MISS, attempt_for
from sureloop.capture.watch import Read, watch_of
from sureloop.errors import CompileError, ContractError, InternalError, Refusal
from sureloop.testing.reference import run_reference

if TYPE_CHECKING:
    from sureloop.check.ledger import Ledger

_VERSION_LIMIT, _LENGTH_LIMIT = 256, 2
_ASSUMED = "assumed.pickle"

Attempt = Callable[..., Any]
Route = tuple[Matcher, Watch, Dispatcher, object]


class Versions:
    """The attempts of a kernel's versions, in the order in which a call tries them."""

    def __init__(self) -> None:
        self.attempts: list[Attempt] = []
        self._digests: dict[Attempt, str] = {}  # of the kernel, with its globals, for each

    def call(self, named: dict[str, Any], new: Callable[[], tuple[Attempt, Snapshot]]) -> Any:
        """`new` gives a version for the plain arguments, if none takes them."""
        for attempt in self.attempts:
            if (result := attempt(*named.values())) is not MISS:
                return result
        for _ in range(RETRY_LIMIT):
            attempt, version = new()
            self._add(attempt, replace(version.primal or version, binding=None, signature=None))
            if (result := attempt(*named.values())) is not MISS:
                return result
        raise restless_error(version.name)

    def _add(self, attempt: Attempt, kernel: Snapshot) -> None:
        digests = self._digests | {attempt: kernel.digest}
        present = [each for each, digest in digests.items() if digest == kernel.digest]
        outdated = [each for each, digest in digests.items() if digest != kernel.digest]
        present, outdated = present[-_VERSION_LIMIT:], outdated[-OUTDATED_LIMIT:]
        self._digests = {each: digests[each] for each in outdated + present}
        self.attempts = present + outdated


class Inferring(Kernel):
    """Its snapshot has no signature. Each version is a kernel whose snapshot has one."""

    def __init__(
        self, definition: Definition, instruction_set: str | None = None, emulated: bool = False
    ) -> None:
        super().__init__(definition, instruction_set, emulated)
        self._versions = Versions()
        self._latest: Callable[[], dict[str, Any]] | None = None  # makes a call like the last one
        self._lengths: set[tuple[str, int]] = set()  # of the lists that it has been given, by path
        self._matcher: Any = None
        self._matcher_code: object = None
        self._count: int | None = None  # of its parameters, if all can be given by position
        self._routes: dict[Attempt, Route] = {}
        self._reroute()

    def _reroute(self) -> None:
        """Native code tries the versions in the same order, up to one that it cannot judge."""
        attempts, routes = self._versions.attempts, self._routes
        self._routes = routes = {each: routes[each] for each in attempts if each in routes}
        known = takewhile(routes.__contains__, attempts)
        self._route(tuple(routes[each] for each in known), self._call_in_python)

    @_untraced
    def _call_in_python(self, /, *positional: Any, **keywords: Any) -> Any:
        given = positional
        if keywords or len(positional) != self._count:
            given = self._in_order(*positional, **keywords)
        for attempt in self._versions.attempts:
            if (result := attempt(*given)) is not MISS:
                return result
        named = self._plain(self._in_order(*positional, **keywords))
        kernel = self._placed(named)
        try:
            return kernel._versions.call(named, partial(kernel._new_attempt, named))
        finally:
            self._latest = kernel._latest or self._latest
            kernel._reroute()

    def _placed(self, named: dict[str, Any]) -> "Inferring":
        """The kernel for the machine that has the arrays."""
        kernel = self._for_gpu if not self._is_on_gpu and is_on_gpu(named) else self
        if kernel._is_on_gpu:
            require_on_gpu(self.__wrapped__.__name__, named)
        return kernel

    @cached_property
    def _for_gpu(self) -> "Inferring":
        """A call builds the newest code that its own GPU runs."""
        if self._emulated:
            raise ContractError(
                f"{self.__wrapped__.__name__}: the emulator takes arrays in host memory"
            )
        return self._retargeted(max(CUDA_INSTRUCTION_SETS))

    def _new_attempt(self, named: dict[str, Any]) -> tuple[Attempt, Snapshot]:
        program = self._chooser.program(partial(self._for_a_call, named), self._target)
        dispatcher, on_gpu = self._dispatcher(program), self._is_on_gpu
        attempt = attempt_of(program, dispatcher, on_gpu=on_gpu)
        assert program.snapshot.binding
        is_direct = not program.integers and len(named) == self._count and not on_gpu
        if is_direct and (found := matcher_for(program.snapshot.binding)):
            self._routes[attempt] = found[0], program.watch, dispatcher, found[1]
        return attempt, program.snapshot

    def _for_a_call(self, named: dict[str, Any], capture: Capture) -> Snapshot:
        binding = (snapshot := self._bound(named, capture)).binding
        assert binding
        is_sparse = binding.assumed.returns.sparse
        return snapshot.bound(replace(binding, gives_zeros=True)) if is_sparse else snapshot

    @_untraced
    def reference(self, /, *positional: Any, **keywords: Any) -> Any:
        return run_reference(self._snapshot, *positional, **keywords)

    @_untraced
    @without_forks()
    def check(self, /, *positional: Any, **keywords: Any) -> "Ledger":
        """The ledger for these arguments, or with none that of the last version made."""
        from sureloop.api import compilation

        try:
            if positional or keywords:
                return self._version_for(
                    self._plain(self._in_order(*positional, **keywords))
                ).check()
            return self._version().check()
        except compilation.Refuted as refuted:
            return refuted.ledger
        except Refusal as refusal:
            return compilation.refused_ledger(self.__wrapped__.__name__, refusal)

    @_untraced
    def compile(self, target: str = "cpu", *, emulate: bool = False) -> Kernel:
        """Nothing is built before a call."""
        return self._for_target(target, emulate)

    def _version(self) -> Kernel:
        if not self._parameters:
            return self._version_for({})
        if self._latest is None:
            raise self._needs_signature("has not been called, and its types come from a call")
        return self._version_for(self._latest())

    def _declared(self, purpose: str) -> Kernel:
        raise self._needs_signature(f"has no signature, which {purpose} needs")

    def _needs_signature(self, problem: str) -> Refusal:
        source, fix = self._snapshot.source, "annotate it as `sureloop signature` suggests"
        return source.refusal(
            "no-signature", f"{self._snapshot.name} {problem}", source.definition, fix
        )

    def _retargeted(self, instruction_set: str, emulated: bool = False) -> Self:
        duplicate = type(self)(self._definition, instruction_set, emulated)
        duplicate._latest, duplicate._origin = self._latest, self
        return duplicate

    @property
    def _parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(as_it_is(self.__wrapped__), follow_wrapped=False).parameters

    @property
    def _names(self) -> tuple[str, ...]:
        """Of its parameters, at less cost."""
        code = self.__wrapped__.__code__
        names, count = code.co_varnames, code.co_argcount
        end = count + code.co_kwonlyargcount
        rest = names[end : end + bool(code.co_flags & inspect.CO_VARARGS)]
        return names[:count] + rest + names[count:end]

    def _in_order(self, /, *positional: Any, **keywords: Any) -> tuple[Any, ...]:
        """The arguments, with the function's present defaults."""
        function = self.__wrapped__
        if function.__code__ is not self._matcher_code:
            self._read_parameters()
        matcher = self._matcher
        matcher.__defaults__, matcher.__kwdefaults__ = (
            function.__defaults__,
            function.__kwdefaults__,
        )
        return matcher(*positional, **keywords)  # type: ignore[no-any-return]

    def _read_parameters(self) -> None:
        """Makes a function with the same parameters, so that Python does the matching."""
        function = self.__wrapped__
        code, source = function.__code__, read_source(function, self._definition.lines)
        if extra := source.definition.args.kwarg:
            message = "a kernel takes no ** parameter"
            raise source.refusal("bad-signature", message, extra, "name each one")
        bare = [inspect.Parameter(name, p.kind) for name, p in self._parameters.items()]
        head, names = str(inspect.Signature(bare))[1:-1], "".join(f"{p.name}, " for p in bare)
        self._matcher = eval(f"lambda {head}: ({names})")
        self._matcher.__qualname__ = function.__qualname__
        self._count = code.co_argcount if len(bare) == code.co_argcount else None
        if self._matcher_code:  # a reloader has replaced it
            self._versions, self._latest = Versions(), None
            self._reroute()
            vars(self).pop("_for_gpu", None)
        self._matcher_code = code

    def _plain(self, given: tuple[Any, ...]) -> dict[str, Any]:
        pairs = zip(self._names, given, strict=True)
        with self._naming_itself():
            return {name: plain(name, value, wherever_it_is) for name, value in pairs}

    @contextmanager
    def _naming_itself(self) -> Iterator[None]:
        try:
            yield
        except ContractError as error:
            raise ContractError(f"{self.__wrapped__.__name__}: {error}") from None

    @without_forks()
    def _version_for(self, named: dict[str, Any], avoids_heap: bool = False) -> Kernel:
        """A kernel for the call, with the present value of every global as a constant."""
        snapshot = self._bound(named, capture := Capture(), avoids_heap)
        assert snapshot.binding

        def on_overlap(table: Read) -> None:
            raise overlap_error(snapshot, table)

        version = Kernel(self._definition, self._instruction_set, self._emulated)
        watch = watch_of(capture.reads, (), on_overlap)
        version._pinned = snapshot.bound(replace(snapshot.binding, watch=watch))
        return version

    def _bound(
        self, named: dict[str, Any], capture: Capture, avoids_heap: bool = False
    ) -> Snapshot:
        """A short list is passed item by item, until it has had a few lengths or must change."""
        kernel, on_heap = capture.of_kernel(self._definition), frozenset[str]()
        named = as_if_on_host(named)
        while True:
            try:
                call = self._call(kernel, named, capture, on_heap)
                if avoids_heap or self._instruction_set in CUDA_INSTRUCTION_SETS:
                    call = call._replace(binding=replace(call.binding, avoids_heap=True))
                elif varying := self._varying_lists(call):
                    with suppress(CompileError, ContractError, NeedsHeap):
                        return self._taking(self._call(kernel, named, capture, on_heap | varying))
                    call = self._call(kernel, named, capture, on_heap)
                return self._taking(call)
            except NeedsHeap as needed:
                assert not needed.paths <= on_heap
                on_heap |= needed.paths

    def _call(
        self, kernel: Snapshot, named: dict[str, Any], capture: Capture, on_heap: frozenset[str]
    ) -> "_Call":
        taken = [*named, *kernel.sizes_named]
        capture.restart_arguments()
        reader = FormReader(taken, capture.of_argument, capture.attributes_of, on_heap)
        with self._naming_itself():
            forms = {name: reader.read(name, value) for name, value in named.items()}
            reader.objects.merge_overlapping()
        kernel = capture.with_classes(kernel)
        # A global integer may be a length, so it gets the preconditions that an argument would.
        for hidden, value in capture.integers.items():
            forms[hidden.key] = reader.read(reader.fresh(re.sub(r"\W", "_", hidden.name)), value)
            named = named | {hidden.key: value}
        roots = [form.schema for form in within(*forms.values()) if isinstance(form, HeapForm)]
        layout = reader.objects.classes.layout(roots)
        forms = {name: reader.resolved(form) for name, form in forms.items()}
        binding = Binding(forms, layout=layout, mutables=tuple(capture.mutables))
        return _Call(kernel, binding, named, reader.sample)

    def _varying_lists(self, call: "_Call") -> frozenset[str]:
        groups = (f for f in within(*call.binding.forms.values()) if isinstance(f, GroupForm))
        lists = {form.path: len(form.items) for form in groups if form.kind is list}
        self._lengths.update(lists.items())
        counts = Counter(path for path, _ in self._lengths)
        return frozenset(path for path in lists if counts[path] > _LENGTH_LIMIT)

    def _taking(self, call: "_Call") -> Snapshot:
        """The first version that takes the call, of those that the cache has or can be given."""
        kernel, binding, named = call.kernel, call.binding, call.named
        for number in count():

            def build(folder: Path, number: int = number) -> None:
                try:
                    found: object = _infer(call, number)
                except NeedsHeap as needed:
                    found = needed.paths
                (folder / _ASSUMED).write_bytes(pickle.dumps(found))

            key = "assumed", kernel.digest, binding, number, cache.installation_digest()
            with doing(f"inferring the types and shapes of {kernel.name}"):
                assumed = pickle.loads((cache.fetch(repr(key), build) / _ASSUMED).read_bytes())
            if isinstance(assumed, frozenset):
                raise NeedsHeap(assumed)
            if _takes(replace(binding, assumed=assumed), named):
                break
        makers = {n: _stand_in(named[n]) for n in self._names}
        self._latest = lambda: {name: make() for name, make in makers.items()}
        return kernel.bound(replace(binding, assumed=assumed))


class _Call(NamedTuple):
    """`named` has the arguments and the hidden integers, and `sample` their sizes."""

    kernel: Snapshot
    binding: Binding
    named: dict[str, Any]
    sample: Mapping[str, int]


def attempt_of(
    program: Program,
    run: Callable[..., Any],
    empty: Callable[..., Any] = np.empty,
    on_gpu: bool = False,
) -> Attempt:
    binding = (program.snapshot.primal or program.snapshot).binding
    assert binding
    binding, hidden = replace(binding, watch=program.watch), program.hidden
    watched, name = hidden + program.integers, program.snapshot.name
    return attempt_for(binding, run, empty, watched, len(hidden), name, on_gpu)


def _stand_in(value: Any) -> Callable[[], Any]:
    """Makes an argument that the same version takes, and does not keep an array's cells alive."""
    if type(value) is np.recarray or (type(value) is list and len(value) > GROUP_LIMIT):
        return lambda: value
    if isinstance(value, np.ndarray) and value.flags.c_contiguous:
        return partial(np.zeros, value.shape, value.dtype)
    if isinstance(value, np.ndarray):
        return partial(np.broadcast_to, np.zeros((), value.dtype), value.shape)
    if isinstance(value, tuple) or type(value) in (list, ConvertedList):
        group, makers = getattr(type(value), "_make", type(value)), list(map(_stand_in, value))
        return lambda: group(make() for make in makers)
    return lambda: value


def _takes(binding: Binding, named: dict[str, Any]) -> bool:
    return attempt_for(binding, None)(*named.values()) is not MISS


def _infer(call: _Call, number: int) -> Specialisation:
    from sureloop.api.inference import infer

    kernel, binding = call.kernel, call.binding
    pairs = paired(binding.forms.values(), call.named.values())
    contiguous = [f.name for f, v in pairs if isinstance(f, ArrayForm) and v.flags.c_contiguous]
    assumed = infer(kernel, binding, call.sample, contiguous, number)
    if _takes(replace(binding, assumed=assumed), call.named):
        return assumed
    if binding.on_heap:
        problem = (
            "a key that is NaN or a large number among floats, or an object that lacks an attribute"
        )
        raise ContractError(f"{kernel.name}: it cannot take {problem}")
    raise InternalError(f"the preconditions of {kernel.name} do not hold of their own call")
