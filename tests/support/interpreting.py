"""Runs kernels in the IR's interpreter: as they would run, or after each pass."""

from contextlib import contextmanager

import sureloop as sl
from sureloop.api import compilation
from sureloop.api.inferring import Inferring
from sureloop.build.variants import contiguous_variant
from sureloop.capture.arguments import bind_arguments
from sureloop.capture.versions import MISS, attempt_for
from sureloop.errors import ContractError, GuardError
from sureloop.frontend.translate import translate
from sureloop.ir.instrumentation import Stage, recording
from sureloop.ir.interpreter import Fault, interpret
from sureloop.testing.bisection import first_change


def interpreted(kernel, steps=1_000_000, instruction_set=None):
    """A stand-in for the kernel that infers and checks as it does, but compiles no C++.

    It raises what the kernel would. A `Fault` that escapes is an access that no guard stopped,
    and `OutOfSteps` a run of more statements than `steps`. With an instruction set, each call
    first asserts that no pass for it changes the result.
    """
    assert isinstance(kernel, Inferring), "a declared kernel runs with run_interpreter"
    attempts = []

    def call(*positional, **keywords):
        named = kernel._plain(kernel._in_order(*positional, **keywords))
        for attempt in attempts:
            if (result := attempt(*named.values())) is not MISS:
                return result
        snapshot = kernel._version_for(named)._snapshot
        function = compilation.checked(snapshot, ()).function
        stages = stages_of(snapshot, instruction_set) if instruction_set else None
        attempts.append(attempt_for(snapshot.binding, _runner(function, steps, stages)))
        return attempts[-1](*named.values())

    return call


def stages_of(snapshot, instruction_set, steps=None):
    """The IR after the frontend, and after each pass that changes it."""
    variant = contiguous_variant(snapshot)
    stages = [Stage("translate", translate(snapshot))]
    stages.append(Stage("check", compilation.checked(snapshot, variant).function))
    with recording() as later:
        compilation.just_in_time_source(snapshot, variant, instruction_set, steps)
    return stages + [stage for stage in later if not stage.function.is_outlined]


def changing_pass(kernel, arguments, stages=None):
    """The first pass that changes what a declared kernel computes from these arguments, if any."""
    stages = stages or stages_of(kernel._snapshot, kernel._instruction_set, kernel._steps)
    call = bind_arguments(kernel._snapshot, arguments, {})
    return first_change(stages, call.sizes, call.arguments)


@contextmanager
def naming_the_pass(find):
    """If the block fails, the error also says what `find` gives or raises."""
    try:
        yield
    except AssertionError as error:
        try:
            found = find()
        except Exception as other:
            found = other
        error.add_note(str(found or "no pass changes the result: see the frontend and the emitter"))
        raise


def in_every_pass(function, arguments):
    """Raises an error that names the first pass to change an undeclared function's result."""
    kernel = sl.kernel(function)
    interpreted(kernel, 20_000_000, kernel._instruction_set)(*arguments)


def _runner(function, steps, stages):
    signature = function.signature

    def run(*given, **counts):
        named = dict(zip((p.name for p in signature.parameters), given, strict=True))
        shapes = (zip(a.axes, named[a.name].shape, strict=True) for a in signature.arrays)
        sizes = {str(axis): length for shape in shapes for axis, length in shape} | counts
        change = stages and first_change(stages, sizes, named, 20 * steps)
        assert not change, str(change)
        try:
            result = interpret(function, sizes, named, steps)
        except Fault as fault:
            if fault.guard is None:
                raise
            error = ContractError if fault.guard.kind == "precondition" else GuardError
            raise error(fault.guard.fault or fault.guard.claim) from None
        return signature.result.constructor(result) if signature.result else None

    return run
