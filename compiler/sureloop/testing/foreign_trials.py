"""Compares foreign code with its Python body, in another process and under the sanitizers."""

import itertools
import os
import pickle
import re
import subprocess
import sys
import warnings
from collections.abc import Callable, Iterator
from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import numpy as np

from sureloop._native import host_instruction_set
from sureloop.build import cache
from sureloop.build.loading import described
from sureloop.build.toolchain import Toolchain, ToolchainError, find_emulator, find_toolchain
from sureloop.build.variants import Variant
from sureloop.capture.signature import Signature
from sureloop.capture.snapshot import Snapshot, key_of
from sureloop.check.foreign import Trial
from sureloop.language.annotations import Intent
from sureloop.testing.agreement import few_lines
from sureloop.testing.boundary_inputs import KINDS, drawn
from sureloop.testing.comparison import differences, rounding_tolerance, sizes_to_try
from sureloop.testing.reference import run_reference

_SANITIZE = "-fsanitize=address,undefined", "-fno-sanitize-recover=all", "-g1", "-O1"
_SECONDS, _SHOWN_CELL_LIMIT = 120, 24
_PROGRAM = """
import pickle, sys, numpy
from sureloop._native import Dispatcher
name, signature, library, calls, log = pickle.load(sys.stdin.buffer)
kernel = Dispatcher(name, lambda: signature, lambda variant: library)
with open(log, "wb", buffering=0) as file:
    for sizes, given in calls:
        own = [numpy.array(v) if isinstance(v, numpy.ndarray) else v for v in given.values()]
        pickle.dump((kernel(*own, **sizes), own), file)
"""

Call = tuple[dict[str, int], dict[str, Any]]
Case = tuple[Call, dict[str, Any]]
Source = Callable[[Snapshot, Variant, str], str]  # for an instruction set


def trial_of(kernel: Snapshot, source_of: Source) -> Trial:
    """Of each of its files. The CUDA one runs in the emulator."""
    assert kernel.options and kernel.options.foreign
    host, files, trials = host_instruction_set(), kernel.options.foreign, []
    for file, target, find in (
        (files.cpp, host, find_toolchain),
        (files.cuda, "sm_90", find_emulator),
    ):
        try:
            trials += [_cached(kernel, source_of, target, find(host))] if file else []
        except ToolchainError as error:
            trials.append(Trial(remark=f"it was not run: {str(error).partition(';')[0]}"))
    return max(trials, key=lambda trial: ("tested", "assumed", "refuted").index(trial.status))


def _cached(kernel: Snapshot, source_of: Source, target: str, toolchain: Toolchain) -> Trial:
    """The body may depend on anything, so it is run each time, and what it gives is in the key."""
    assert kernel.options and kernel.options.foreign
    cases = list(_cases(kernel, kernel.options.foreign.is_exact))

    def build(folder: Path) -> None:
        assert kernel.signature
        strided = tuple((0 if a.bound is None else 64, None) for a in kernel.signature.arrays)
        found = _run(kernel, source_of(kernel, strided, target), target, toolchain, folder, cases)
        (folder / "trial").write_bytes(pickle.dumps(found))

    given = [[key_of(np.asarray(value)) for value in left.values()] for _, left in cases]
    sizes = [sizes for (sizes, _), _ in cases]
    parts = kernel.digest, sizes, given, target, toolchain.identity
    key = "trial", parts, cache.installation_digest()
    trial: Trial = pickle.loads((cache.fetch(repr(key), build) / "trial").read_bytes())
    return trial


def _run(
    kernel: Snapshot,
    source: str,
    target: str,
    toolchain: Toolchain,
    folder: Path,
    cases: list[Case],
) -> Trial:
    assert kernel.signature and kernel.options and kernel.options.foreign
    foreign, library, log = kernel.options.foreign, folder / "kernel.so", folder / "log"
    preloaded = _sanitizer_library(toolchain)
    try:
        toolchain._replace(command=(*toolchain.command, *_SANITIZE)).compile(source, library)
    except ToolchainError as error:
        lines = tuple(line for line in str(error).splitlines()[1:] if "error" in line)[:3]
        if target == "sm_90":  # it may be right, and use what only nvcc has
            return Trial(remark=f"the emulator cannot compile it: {' '.join(lines[:1])}")
        return Trial("refuted", f"{foreign.symbol} does not compile", notes=lines)
    job = kernel.name, described(kernel), library, [c for c, _ in cases], log
    ending = _in_another_process(job, preloaded)
    library.unlink()
    if not log.exists():
        raise ToolchainError(f"the sanitizers did not start: {ending}")
    tolerance = 0 if foreign.is_exact else rounding_tolerance(kernel.signature)
    with log.open("rb") as file:
        log.unlink()
        for (sizes, given), expected in cases:
            try:
                result, values = pickle.load(file)
                found = dict(zip(given, values, strict=True)) | {"the result": result}
                fault = next(differences(found, expected, tolerance), None)
            except EOFError:
                fault = ending
            if fault:
                notes = _shown(kernel.signature, given)
                return Trial(
                    "refuted", f"{foreign.symbol} is wrong: {fault}", (*sizes.items(),), notes
                )
    if not cases:
        return Trial(remark="the Python body ended on no input that was drawn")
    return Trial("tested", f"it did on {len(cases)} inputs, under the sanitizers")


def _shown(signature: Signature, given: dict[str, Any]) -> tuple[str, ...]:
    read = (p.name for p in signature.parameters if p.intent is not Intent.OUT)
    small = (name for name in read if np.size(given[name]) <= _SHOWN_CELL_LIMIT)
    return tuple(f"{name} = {np.asarray(given[name]).tolist()}" for name in small)


def _sanitizer_library(toolchain: Toolchain) -> str:
    for name in (f"libclang_rt.asan-{os.uname().machine}.so", "libasan.so"):
        asking = [*toolchain.command, f"-print-file-name={name}"]
        if os.path.isabs(
            path := subprocess.run(asking, capture_output=True, text=True).stdout.strip()
        ):
            return path
    raise ToolchainError("the C++ compiler has no address sanitizer")


def _in_another_process(job: object, preloaded: str) -> str:
    """Why it ended."""
    settings = {
        "LD_PRELOAD": preloaded,
        "ASAN_OPTIONS": "detect_leaks=0",
        "OPENBLAS_NUM_THREADS": "1",
    }
    environment = os.environ | settings | {"PYTHONPATH": os.pathsep.join(sys.path)}
    command = [sys.executable, "-c", _PROGRAM]
    try:
        run = subprocess.run(
            command, input=pickle.dumps(job), env=environment, capture_output=True, timeout=_SECONDS
        )
    except subprocess.TimeoutExpired:
        return f"it did not end within {_SECONDS} s"
    report = run.stderr.decode(errors="replace")
    found = re.search(r".*runtime error: .*|(?<=^SUMMARY: ).*|^\S*Error: .*", report, re.MULTILINE)
    if not found:
        return f"it ended the process with status {run.returncode}"
    return found[0].partition(" in ")[0] if "Sanitizer" in found[0] else found[0]


def _cases(kernel: Snapshot, is_exact: bool) -> Iterator[Case]:
    """Each call on which Python ends, and what it leaves. Integers stay small, lest they wrap."""
    signature, generator = kernel.signature, np.random.default_rng(0)
    assert signature
    integers = [p.name for p in signature.parameters if p.type.kind not in "fc"]
    for sizes, kind in itertools.product(
        sizes_to_try(signature, {}), KINDS if is_exact else KINDS[:2]
    ):
        with suppress(Exception), warnings.catch_warnings(action="ignore"):
            given = drawn(signature, sizes, kind, generator, counts=integers)
            own = deepcopy(given)
            with few_lines():
                result = run_reference(kernel, *own.values(), **sizes)
            arrays = {array.name: own[array.name] for array in signature.arrays}
            yield (sizes, given), arrays | ({"the result": result} if signature.result else {})
