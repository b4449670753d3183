"""The C++, the CUDA and the ledger of each example, as they are kept in `expected/`.

tools/bazelw run //tests/golden:examples -- --update
"""

import argparse
import hashlib
import math
import os
from pathlib import Path

import sureloop as sl
from examples import classics, cooperative, tour, workloads
from examples.patterns import estimation, networks, relaxation, signals
from examples.plain.inputs import calls
from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant

FOLDER = Path("tests/golden/expected")
_LINE_LIMIT = 500
_TARGETS = {"cc": "avx512", "cu": "sm_90"}
_DECLARED = classics, cooperative, estimation, networks, relaxation, signals, tour, workloads
_CALLS = calls(lambda length: math.isqrt(min(length, 2000)) + 1)


def _name(kernel):
    return f"{kernel.__module__.removeprefix('examples.')}.{kernel.__name__}"


EXAMPLES = {
    _name(kernel): kernel
    for kernel in (*(k for module in _DECLARED for k in vars(module).values()), *_CALLS)
    if isinstance(kernel, sl.Kernel)
}


def _line(fact):
    by = " and ".join([fact.by, *fact.checked_by])
    return f"{fact.id}, line {fact.line}, {fact.status} by {by}: {fact.statement}\n"


def outputs(name):
    """The text of each of an example's files. Plain NumPy has no CUDA."""
    kernel = EXAMPLES[name]
    if kernel in _CALLS:
        ledger, targets = kernel.check(*_CALLS[kernel]()), ["cc"]
    else:
        ledger, targets = kernel.check(), list(_TARGETS)
    snapshot = kernel._version()._snapshot
    found = {"ledger": "".join(map(_line, ledger.facts))}
    for suffix in targets:
        variant = contiguous_variant(snapshot)
        found[suffix] = compilation.just_in_time_source(snapshot, variant, _TARGETS[suffix])
    return {f"{name}.{suffix}.txt": _kept(text) for suffix, text in found.items()}


def _kept(text):
    """Nobody reviews a change to thousands of unrolled lines, so those are kept as a digest."""
    if (lines := text.count("\n")) <= _LINE_LIMIT:
        return text
    return f"{lines} lines, with the SHA-256 {hashlib.sha256(text.encode()).hexdigest()}\n"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the examples; by default, all")
    parser.add_argument("--update", action="store_true", help="rewrite the files that differ")
    options = parser.parse_args()
    folder, changed = Path(os.environ.get("BUILD_WORKSPACE_DIRECTORY", ""), FOLDER), False
    for name in options.names or EXAMPLES:
        for file, text in outputs(name).items():
            path = folder / file
            if not path.exists() or path.read_text("utf-8") != text:
                print(file, flush=True)
                changed = True
                if options.update:
                    path.write_text(text, "utf-8")
    return changed and not options.update


if __name__ == "__main__":
    raise SystemExit(main())
