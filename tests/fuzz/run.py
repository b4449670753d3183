"""Compares Python, the interpreter and native code on random kernels, under the sanitizers.

python -m tests.fuzz.run COUNT SEED
"""

import os
import sys
import warnings
from collections import Counter
from contextlib import nullcontext
from functools import partial
from tempfile import TemporaryDirectory
from unittest.mock import patch

import pytest
from hypothesis import HealthCheck, Phase, given, note, seed, settings

import sureloop as sl
from sureloop import _native
from sureloop.api import compilation
from sureloop.api.kernel import Kernel
from sureloop.build.variants import contiguous_variant
from sureloop.capture.arguments import bind_arguments
from sureloop.errors import Refusal
from sureloop.ir.interpreter import Fault
from tests.fuzz.kernels import samples
from tests.fuzz.sanitized import Sanitized, outcome
from tests.fuzz.schedules import random_schedule, small_tiles
from tests.support import assert_same, draw, kernel_from, run_interpreter
from tests.support.interpreting import changing_pass, naming_the_pass

INSTRUCTION_SETS = ["sse2", "avx2", "avx512"]
REFUSALS = {"bounds": {"out-of-bounds"}, "race": {"race"}}


def check_sound(kernel, native, ledger, random, counts, scheduled=None):
    """`scheduled` is what `native` runs, if that is on the CPU."""
    may_fail = {fact.kind for fact in ledger.facts if fact.status == "guarded"}
    lengths = [(random.randrange(3), random.randrange(3)), (3, 4)]
    lengths += [(random.randint(9, 20), random.randint(9, 37))]
    lengths += [(random.randint(4, 5), random.randint(64, 200))]
    for n, m in lengths:
        arguments = draw(kernel, random.randrange(1000), n=n, m=m)
        arguments[0] = random.randrange(6)
        arguments[6][arguments[6] == 0] = random.choice([7, 7, 7, 0])
        find = partial(changing_pass, scheduled, arguments)
        with naming_the_pass(find) if scheduled else nullcontext():
            counts["guards that failed"] += not check_call(kernel, native, arguments, may_fail)


def check_call(kernel, native, arguments, may_fail):
    """Whether every guard held."""
    sizes = bind_arguments(kernel._snapshot, arguments, {}).sizes
    try:
        found = native(arguments)
    except sl.GuardError:
        found = None
    if sizes["n"] <= 3 or found is None:
        try:
            interpreted = outcome(partial(run_interpreter, kernel), arguments)
        except Fault as fault:
            assert fault.kind in may_fail, f"a proved fact failed: {fault}"
            assert found is None, f"native code missed {fault}"
            return False
        assert found is not None, "native code failed a guard that holds"
        assert_same(found, interpreted, f"against the interpreter, at {sizes}")
    assert_same(found, outcome(kernel.reference, arguments), f"against Python, at {sizes}")
    return True


def check(sample, random, sanitized, counts):
    note(sample.source)
    host = _native.host_instruction_set()
    choices = INSTRUCTION_SETS[: INSTRUCTION_SETS.index(host) + 1] if host != "neon" else [host]
    native = kernel = Kernel(kernel_from(sample.source)._definition, random.choice(choices))
    # Barely optimised code builds much sooner, and the sanitizers see more of it.
    level = random.choice(["-Og"] * 9 + ["-O2"])
    if sample.planted:
        with pytest.raises(Fault):
            outcome(partial(run_interpreter, kernel), draw(kernel, n=3, m=3))
    try:
        ledger = compilation.checked(kernel._snapshot, contiguous_variant(kernel._snapshot)).ledger
    except Refusal as refusal:
        if REFUSALS.get(sample.planted, set()).isdisjoint(d.code for d in refusal.diagnostics):
            raise
        counts["planted and refused"] += 1
        return
    if sample.planted:
        assert sample.planted == "bounds", "a race was accepted"
        with pytest.raises(sl.GuardError):
            sanitized.outcome(kernel, sample.source, level, draw(kernel, n=3, m=3))
        counts["planted and guarded"] += 1
        return
    how = random.choice(["automatic", "small tiles", "small tiles", "by hand", "by hand"])
    if how == "small tiles":
        native = small_tiles(kernel, random)
    elif how == "by hand":
        native, refused = random_schedule(kernel, sample.source, random)
        counts["illegal steps refused"] += refused
        counts["legal steps"] += len(native._steps)
    note(f"{native!r} for {kernel._instruction_set} {level}")
    run = partial(sanitized.outcome, native, sample.source, level)
    check_sound(kernel, run, ledger, random, counts, native)
    counts[how] += 1


def fuzz(count, number):
    counts = Counter()
    warnings.filterwarnings("error", "a fault in sureloop")

    @seed(number)
    @settings(
        max_examples=count,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
        report_multiple_bugs=False,
    )
    @given(samples(number))
    def each(drawn):
        check(*drawn, sanitized, counts)
        counts["kernels"] += 1

    with TemporaryDirectory() as cache, patch.dict(os.environ, SURELOOP_CACHE=cache):
        sanitized = Sanitized()
        try:
            each()
        finally:
            sanitized.worker.shutdown()
            print(", ".join(f"{total} {what}" for what, total in sorted(counts.items())))
    return counts


if __name__ == "__main__":
    fuzz(*map(int, sys.argv[1:]))
