"""Compares kernels with NumPy on random calls of every entry of the tables of functions.

python -m tests.conformance.run --calls 100 --seed 7
python -m tests.conformance.run --calls 5 --compiled np.pad .sum "x ** y"
"""

import argparse
import re
import traceback
from collections import Counter
from dataclasses import dataclass, field
from random import Random

import numpy as np

import sureloop as sl
from tests.conformance.calls import draw_call, in_python
from tests.conformance.catalogue import ENTRIES
from tests.conformance.comparison import difference
from tests.conformance.limits import is_documented
from tests.conformance.operands import EXTREME, MILD, SPECIAL
from tests.plain.comparing import leaves
from tests.support.interpreting import interpreted

_LEVELS = [MILD, MILD, SPECIAL, SPECIAL, SPECIAL, EXTREME, EXTREME, EXTREME]
_TRIES = 40  # to draw a call that NumPy takes
_REFUSALS = (sl.CompileError, sl.ContractError, sl.GuardError)


@dataclass
class Report:
    """`covered` has each entry's parameters that were in a call which gave NumPy's result."""

    counts: Counter = field(default_factory=Counter)
    findings: list[str] = field(default_factory=list)
    covered: set[tuple[str, str]] = field(default_factory=set)

    def uncovered(self, entry):
        return [p.name for p in entry.parameters if (entry.name, p.name) not in self.covered]


def try_entry(entry, seed, report, wanted=(), compiled=False):
    """One kernel, on several sets of values. With `wanted` parameters, NumPy must take the call."""
    random = Random(f"{entry.name} {seed}")
    may_be_invalid = not wanted and not compiled and random.random() < 0.3
    for _ in range(_TRIES):
        call, result = draw_call(entry, random, wanted)
        if may_be_invalid or not isinstance(result, Exception):
            break
    samples = [call.values(random, level) for level in _LEVELS]
    report.counts["kernels"] += 1
    if finding := _try_call(call, samples, report, compiled):
        options = ', overflow="wrap"' * call.wraps
        report.findings.append(f"{entry.name} (seed {seed}{options}): {finding}\n{call.source}")


def _try_call(call, samples, report, compiled):
    function = call.function()
    kernel = sl.kernel(overflow="wrap" if call.wraps else "raise")(function)
    kernel = kernel if compiled else interpreted(kernel)
    for values in samples:
        theirs, ours = call.arguments(values), call.arguments(values)
        expected = in_python(function, theirs)
        try:
            found = kernel(*ours)
        except _REFUSALS as refusal:
            found = refusal
        except Exception:
            return f"an internal error\n{traceback.format_exc(-3)}on {values!r}"
        if isinstance(found, sl.CompileError) and "no strides of its own" in str(found):
            *work, last = call.lines
            call.lines = [*work, f"{last.replace('return', 'r =')}", "return r.copy()"]
            if last != "return r.copy()":
                return _try_call(call, samples, report, compiled)
        outcome, problem = _judge(call, (found, ours), (expected, theirs))
        report.counts[outcome] += 1
        if problem:
            return f"{problem}\non {call.arguments(values)!r}"
        if outcome == "agree":
            report.covered |= {(call.entry.name, name) for name in call.given}
        if isinstance(found, sl.CompileError):
            break
    return None


def _judge(call, ours, theirs):
    found, expected = ours[0], theirs[0]
    if isinstance(found, Exception):
        if isinstance(expected, Exception):
            return "both raise", None
        if is_documented(call.entry, message := str(found).partition("\n")[0]):
            return "documented limit", None
        return "finding", f"refused: {message}"
    if isinstance(expected, Exception):
        if _is_left_to_ieee(expected):
            return "IEEE 754", None
        return "finding", f"no error: {found!r}, where NumPy raises {expected!r}"
    if call.wraps and any(type(n) is int and not -(2**63) <= n < 2**63 for n in leaves(expected)):
        return "wrapped on request", None
    problem = difference(call.entry, ours, theirs)
    if problem and problem.startswith("values") and _blas_skips_a_zero(call, found, expected):
        return "IEEE 754", None
    return "finding" if problem else "agree", problem


def _is_left_to_ieee(error):
    """Python's own floats raise where a kernel's give an infinity or NaN."""
    pattern = r"math (domain|range) error|^(float|complex|division by zero)|out of range'"
    pattern += r"|to a negative|complex exponentiation|in fsum"
    return isinstance(error, ArithmeticError | ValueError) and bool(re.search(pattern, str(error)))


def _blas_skips_a_zero(call, found, expected):
    """Some builds of BLAS do not multiply by a lone zero, and so give 0 for 0 times infinity."""
    is_blas = call.entry.short in ("dot", "inner", "tensordot")
    return is_blas and not np.any(expected) and not np.any(np.nan_to_num(found))


def cover(entry, report):
    """Draws until each parameter has been in a call that gave NumPy's result."""
    for seed in range(_TRIES):
        if missing := report.uncovered(entry):
            # Some parameters exclude each other, so all at once may never be taken.
            wanted = missing if seed < 2 else [missing[seed % len(missing)]]
            try_entry(entry, -1 - seed, report, wanted)


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*", help="the entries to try; by default, all")
    parser.add_argument("--calls", type=int, default=20, help="kernels for each entry")
    parser.add_argument("--seed", type=int, default=0, help="the first kernel's seed")
    parser.add_argument("--compiled", action="store_true", help="compile, and do not interpret")
    options, report = parser.parse_args(), Report()
    if unknown := set(options.names) - ENTRIES.keys():
        parser.error(f"there is no entry {', '.join(sorted(unknown))}")
    np.set_printoptions(linewidth=1000, floatmode="unique")
    for name in options.names or ENTRIES:
        known = len(report.findings)
        for seed in range(options.seed, options.seed + options.calls):
            try_entry(ENTRIES[name], seed, report, compiled=options.compiled)
        for finding in report.findings[known:]:
            print(finding, flush=True)
    print(dict(report.counts), f"and {len(report.findings)} findings")
    return bool(report.findings)


if __name__ == "__main__":
    raise SystemExit(main())
