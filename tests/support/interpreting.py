"""Runs a function that has no annotations in the IR's interpreter, as its kernel would run."""

from sureloop.driver import pipeline
from sureloop.driver.inferring import Inferring
from sureloop.driver.versions import MISS, attempt_for
from sureloop.errors import ContractError, GuardError
from sureloop.ir.interpreter import Fault, interpret


def interpreted(kernel, steps=1_000_000):
    """A stand-in for the kernel that infers and checks as it does, but compiles no C++.

    It raises what the kernel would. A `Fault` that escapes is an access that no guard stopped,
    and `OutOfSteps` a run of more statements than `steps`.
    """
    assert isinstance(kernel, Inferring), "a declared kernel runs with run_interpreter"
    attempts = []

    def call(*positional, **keywords):
        named = kernel._plain(kernel._in_order(*positional, **keywords))
        for attempt in attempts:
            if (result := attempt(*named.values())) is not MISS:
                return result
        snapshot = kernel._version_for(named)._snapshot
        function = pipeline.checked(snapshot, ()).function
        attempts.append(attempt_for(snapshot.binding, _runner(function, steps)))
        return attempts[-1](*named.values())

    return call


def _runner(function, steps):
    signature = function.signature

    def run(*given, **counts):
        named = dict(zip((p.name for p in signature.parameters), given, strict=True))
        shapes = (zip(a.axes, named[a.name].shape, strict=True) for a in signature.arrays)
        sizes = {str(axis): length for shape in shapes for axis, length in shape} | counts
        try:
            result = interpret(function, sizes, named, steps)
        except Fault as fault:
            if fault.guard is None:
                raise
            error = ContractError if fault.guard.kind == "precondition" else GuardError
            raise error(fault.guard.fault or fault.guard.claim) from None
        return signature.result.constructor(result) if signature.result else None

    return run
