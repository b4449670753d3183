"""`sl.grad` and `sl.vjp`."""

import copy
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

from sureloop._native import Dispatcher, _untraced
from sureloop.api.inferring import Attempt, Inferring, Versions, attempt_of
from sureloop.api.kernel import Kernel
from sureloop.api.programs import Program, restless_error
from sureloop.capture import binding as recipes
from sureloop.capture.arguments import bind_arguments, match_arguments
from sureloop.capture.derivatives import Derivative
from sureloop.capture.reachable import Capture
from sureloop.capture.snapshot import Snapshot
from sureloop.capture.versions import attempt_for
from sureloop.capture.watch import with_hidden
from sureloop.errors import ContractError, GuardError
from sureloop.language.annotations import Intent
from sureloop.language.types import F64

if TYPE_CHECKING:
    from sureloop.check.ledger import Ledger


def grad(kernel: Kernel, wrt: str | Iterable[str] | None = None) -> Kernel:
    """For a kernel that returns a float: a kernel on its arguments that returns their gradients.

    They form a tuple, in the order of `wrt`. By default it has every input of floats.
    """
    return _derived(kernel, wrt, is_seeded=False)


def vjp(kernel: Kernel, wrt: str | Iterable[str] | None = None) -> Kernel:
    """Like `grad`, for any results. After the inputs it takes a seed for each result of floats.

    Those are the `Out` and `InOut` arrays in their order, and then the returned value.
    """
    return _derived(kernel, wrt, is_seeded=True)


def _derived(kernel: Kernel, wrt: str | Iterable[str] | None, is_seeded: bool) -> Kernel:
    if not isinstance(kernel, Kernel):
        raise TypeError(f"expected a function marked with @sl.kernel, not {kernel!r}")
    names = None if wrt is None else (wrt,) if isinstance(wrt, str) else tuple(wrt)
    derivative = Derivative(names, is_seeded, _interpreted)
    kind = Gradient if kernel._definition.is_declared else InferredGradient
    if isinstance(kernel, InferredGradient):
        kernel._declared("a second derivative")
    return kind(kernel, derivative)


def _plain(kernel: Kernel, derivative: Derivative, snapshot: Snapshot | None = None) -> Kernel:
    """It takes and returns what its signature says, as every tool expects."""
    definition, options = copy.copy(kernel._definition), kernel._definition.options
    definition.options = replace(options, derivatives=(*options.derivatives, derivative))
    plain = Kernel(definition, kernel._instruction_set, kernel._emulated)
    derived = (snapshot or kernel._snapshot).derived(derivative)  # which checks `wrt`
    plain._pinned = derived if snapshot or kernel._pinned else None
    return plain


def _interpreted(kernel: Snapshot, /, *positional: Any, **keywords: Any) -> Any:
    """An adjoint has no Python body, so its reference is the IR's interpreter."""
    from sureloop.frontend.translate import translate
    from sureloop.ir.interpreter import Fault, interpret

    call = bind_arguments(kernel, positional, keywords)
    try:
        return call.results(interpret(translate(kernel), call.sizes, call.arguments))
    except Fault as fault:
        error = ContractError if fault.kind == "precondition" else GuardError
        raise error(f"{kernel.name}: {fault}") from None


def _as_tuple(
    plain: Snapshot, run: Callable[..., Any], /, *positional: Any, **keywords: Any
) -> Any:
    """With each gradient, whether it was given or allocated. That of a scalar is a scalar."""
    signature = plain.signature
    assert signature
    given = match_arguments(plain.name, signature, positional, keywords)
    results = run(**given)
    made = iter(results if isinstance(results, tuple) else [results])
    outputs = (p for p in signature.parameters if p.intent is Intent.OUT)
    return tuple(
        given[p.name] if p.name in given else next(made) if p.axes else next(made)[()]
        for p in outputs
    )


class Gradient(Kernel):
    def __init__(self, primal: Kernel, derivative: Derivative) -> None:
        self._primal, self._derivative = primal, derivative
        self._adjoint = _plain(primal, derivative)
        super().__init__(self._adjoint._definition, primal._instruction_set, primal._emulated)
        self._pinned = self._adjoint._pinned

    @_untraced
    def __call__(self, /, *positional: Any, **keywords: Any) -> Any:
        if keywords or len(positional) != self._direct_count:
            return self._run(self._adjoint, positional, keywords)
        results = self._adjoint(*positional)
        return results if isinstance(results, tuple) else (results,)

    @cached_property
    def _direct_count(self) -> int | None:
        """How many inputs there are, if a call with just those needs no sorting out."""
        own, primal = self._adjoint._snapshot.signature, self._primal._snapshot.signature
        assert own and primal
        outputs = [p for p in own.parameters if p.intent is Intent.OUT]
        has_idle_outputs = any(p.intent is Intent.OUT for p in primal.parameters)
        if not all(p.axes for p in outputs) or (
            has_idle_outputs and not self._derivative.is_seeded
        ):
            return None
        return len(own.parameters) - len(outputs)

    @_untraced
    def reference(self, /, *positional: Any, **keywords: Any) -> Any:
        return self._run(self._adjoint.reference, positional, keywords)

    def __reduce__(self) -> Any:
        return type(self), (self._primal, self._derivative)

    def _run(
        self, run: Callable[..., Any], positional: Sequence[Any], named: dict[str, Any]
    ) -> Any:
        adjoint = self._adjoint._program()[0].snapshot
        if not self._derivative.is_seeded:  # it takes the kernel's outputs too, and leaves them be
            assert adjoint.primal and adjoint.primal.signature
            primal = adjoint.primal.signature
            if len(positional) > len(primal.parameters):
                raise TypeError(f"{adjoint.name}() takes its outputs by keyword")
            outputs = {p.name for p in primal.parameters if p.intent is Intent.OUT}
            pairs = zip(primal.parameters, positional, strict=False)
            positional = [value for p, value in pairs if p.name not in outputs]
            named = {name: value for name, value in named.items() if name not in outputs}
        return _as_tuple(adjoint, run, *positional, **named)

    def _program(self) -> tuple[Program, Dispatcher]:
        return self._adjoint._program()

    def _as_signed(self) -> Kernel:
        return self._adjoint

    def _retargeted(self, instruction_set: str, emulated: bool = False) -> Self:
        return type(self)(self._primal._retargeted(instruction_set, emulated), self._derivative)


class _Captured(Exception):
    """Takes the arguments that a version would have run on."""


def _capture(
    adjoint: Snapshot, run: Callable[..., Any], hidden: Sequence[str], /, *given: Any, **sizes: int
) -> None:
    own = len(given) - len(hidden)
    run = partial(run, **dict(zip(hidden, given[own:], strict=True)))
    raise _Captured(adjoint, run, [value for value in given[:own] if value is not None], sizes)


def _nothing(*_: object) -> None:
    """In the place of an output, which an adjoint does not take."""


class InferredGradient(Kernel):
    """It has an adjoint for each version of a kernel with no signature."""

    def __init__(self, primal: Kernel, derivative: Derivative) -> None:
        assert isinstance(primal, Inferring)
        super().__init__(primal._definition, primal._instruction_set, primal._emulated)
        self._primal, self._derivative = primal, derivative
        self._versions = Versions()
        self._latest: Callable[[], dict[str, Any]] | None = None

    @_untraced
    def __call__(self, /, *positional: Any, **keywords: Any) -> Any:
        named, seeds = self._split(positional, keywords)
        own = self if self._primal._placed(named) is self._primal else self._for_gpu
        try:
            own._versions.call(named, partial(own._new_attempt, named))
        except _Captured as captured:
            adjoint, run, given, sizes = captured.args
        self._latest = own._latest
        return _as_tuple(adjoint, run, *given, *seeds, **sizes)

    @cached_property
    def _for_gpu(self) -> "InferredGradient":
        return type(self)(self._primal._for_gpu, self._derivative)

    @_untraced
    def reference(self, /, *positional: Any, **keywords: Any) -> Any:
        named, seeds = self._split(positional, keywords)
        adjoint = self._adjoint_for(named)
        assert adjoint._snapshot.primal and adjoint._snapshot.primal.binding
        capture = partial(_capture, adjoint._snapshot, adjoint.reference, ())
        try:
            attempt_for(adjoint._snapshot.primal.binding, capture, _nothing)(*named.values())
        except _Captured as captured:
            snapshot, run, given, sizes = captured.args
            return _as_tuple(snapshot, run, *given, *seeds, **sizes)
        raise restless_error(adjoint._snapshot.name)

    def __reduce__(self) -> Any:
        return type(self), (self._primal, self._derivative)

    @_untraced
    def check(self, /, *positional: Any, **keywords: Any) -> "Ledger":
        """The ledger for these arguments, or with none that of the last version made."""
        if positional or keywords:
            return self._adjoint_for(self._split(positional, keywords)[0]).check()
        return self._version().check() if self._latest else self._primal.check()

    @_untraced
    def compile(self, target: str = "cpu", *, emulate: bool = False) -> Kernel:
        return type(self)(self._primal.compile(target, emulate=emulate), self._derivative)

    def _version(self) -> Kernel:
        return self._adjoint_for(self._latest()) if self._latest else self._declared("this")

    def _declared(self, purpose: str) -> Kernel:
        return self._primal._declared(purpose)

    def _split(
        self, positional: Sequence[Any], keywords: dict[str, Any]
    ) -> tuple[dict[str, Any], list[Any]]:
        """The kernel's own arguments, and the seeds."""
        primal, seeds = self._primal, list[Any]()
        if self._derivative.is_seeded:
            count = len(primal._names) - len(keywords)
            positional, seeds = positional[:count], list(positional[count:])
        return primal._plain(primal._in_order(*positional, **keywords)), seeds

    def _adjoint_for(self, named: dict[str, Any]) -> Kernel:
        """With the present value of every global as a constant."""
        version = self._primal._version_for(named, avoids_heap=True)
        return _plain(version, self._derivative, self._differentiable(version._snapshot))

    def _new_attempt(self, named: dict[str, Any]) -> tuple[Attempt, Snapshot]:
        def take(capture: Capture) -> Snapshot:
            version = self._primal._bound(named, capture, avoids_heap=True)
            return self._differentiable(version).derived(self._derivative)

        program = self._chooser.program(take, self._target)
        adjoint = program.snapshot
        assert adjoint.signature
        parameters = with_hidden(adjoint.signature, program.hidden).parameters
        hidden = [p.name for p in parameters[len(adjoint.signature.parameters) :]]
        capture = partial(_capture, adjoint, self._dispatcher(program), hidden)
        return attempt_of(program, capture, _nothing, self._is_on_gpu), adjoint

    def _differentiable(self, version: Snapshot) -> Snapshot:
        binding = version.binding
        assert binding
        returns = binding.assumed.returns
        if returns.retyped and not returns.exits[1:]:  # its flags say nothing of the value
            outputs = tuple(o for o in returns.outputs if o.name != recipes.NUMBERS)
            returns = replace(returns, outputs=outputs, retyped=())
        kinds = {
            exit.type.kind if isinstance(exit, recipes.Number) else "" for exit in returns.exits
        }
        if "f" in kinds and kinds <= set("biuf"):  # a real number, whose type depends on the data
            returns = recipes.Returns(scalar=F64)
        parts = [part for exit in returns.exits for part in getattr(exit, "items", [exit])]
        made = [part.name for part in parts if isinstance(part, recipes.Whole | recipes.Number)]
        is_plain = made == [output.name for output in returns.outputs] and len(made) == len(parts)
        gives_nothing = all(isinstance(part, recipes.Constant) for part in parts)
        if not (returns.scalar or is_plain or gives_nothing):
            message = f"{version.name} returns a view, an argument or one of several arrays"
            source, fix = version.source, "return new arrays, from one place"
            raise source.refusal("not-differentiable", message, source.definition, fix)
        self._latest = self._primal._latest
        # An argument that only some sizes overwrite whole must have a gradient at all sizes.
        intents = dict.fromkeys(binding.assumed.intents, Intent.INOUT)
        assumed = replace(binding.assumed, intents=intents, returns=returns)
        return version.bound(replace(binding, assumed=assumed))
