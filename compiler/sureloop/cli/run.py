"""sureloop run: run a kernel on .npy, .npz and Matrix Market files."""

import argparse
import os
import signal
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from sureloop import _native
from sureloop.api.inferring import Inferring
from sureloop.api.kernel import Kernel
from sureloop.cli.data_files import encode, saved_dtype
from sureloop.cli.inputs import Inputs, split_name
from sureloop.cli.kernel_files import load_kernel
from sureloop.cli.ledgers import status_of
from sureloop.cli.output_files import require_writable, write_together
from sureloop.cli.plain_inputs import read_plain_inputs
from sureloop.cli.status import Status, UsageError
from sureloop.errors import Refusal
from sureloop.language.annotations import Intent

_RESULT = "return"  # No parameter can have this name.
_SHOWN_CELLS = 64

_Outcome = tuple[dict[str, Any], dict[Path, list[str]]]  # the outputs, and where some go


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", type=Path, help="a Python file")
    parser.add_argument("kernel", metavar="KERNEL", help="the name of one of its kernels")
    parser.add_argument(
        "inputs",
        metavar="[NAME=]INPUT",
        nargs="*",
        default=[],
        help="a number, or a .npy, .npz or .mtx file; without names, in the kernel's order",
    )
    parser.add_argument(
        "--out",
        metavar="[NAME=]PATH",
        action="append",
        default=[],
        help="save one output as .npy or .mtx, or all as .npz; the others are printed",
    )
    parser.add_argument("--target", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--emulate", action="store_true", help="run the CUDA code on the CPU")


def execute(arguments: argparse.Namespace) -> Status:
    if arguments.emulate != (arguments.target == "cuda"):
        raise UsageError("--target cuda and --emulate go together; to use a GPU, call from Python")
    kernel = load_kernel(arguments.file, arguments.kernel)
    kernel = kernel._for_target(arguments.target, arguments.emulate)
    try:
        _native.thread_count()
    except ValueError as error:
        raise UsageError(str(error)) from None
    try:
        outputs, destinations = (_run_inferring if isinstance(kernel, Inferring) else _run)(
            kernel, arguments
        )
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        return status_of(kernel.check()) or Status.REFUSED

    chosen = {path: {name: outputs[name] for name in names} for path, names in destinations.items()}
    write_together({path: encode(path, arrays) for path, arrays in chosen.items()})
    places = {name: path for path, names in destinations.items() for name in names}
    for name, array in outputs.items():
        print(_describe(name, array, places.get(name)))
    return Status.HOLDS


def _run(kernel: Kernel, arguments: argparse.Namespace) -> _Outcome:
    signature = kernel._snapshot.signature
    assert signature
    inputs = Inputs(arguments.kernel, signature, arguments.inputs)
    ranks = {_RESULT: 0} if signature.result else {}
    ranks |= {a.name: len(a.axes) for a in signature.arrays if a.intent is not Intent.IN}
    destinations = _destinations(arguments.out, ranks, [arguments.file, *inputs.files])
    returned = _call(kernel, [], inputs.values)
    names = [_RESULT] if signature.result else []
    names += [array.name for array in signature.arrays if array.intent is Intent.OUT]
    results = returned if len(names) > 1 else [returned] * len(names)
    found = inputs.values | dict(zip(names, map(np.asarray, results), strict=True))
    return {name: found[name] for name in ranks}, destinations


def _run_inferring(kernel: Kernel, arguments: argparse.Namespace) -> _Outcome:
    """Only the run can tell what its outputs are."""
    assert isinstance(kernel, Inferring)
    inputs = read_plain_inputs(kernel, arguments.inputs)
    for _, path in map(split_name, arguments.out):
        require_writable(Path(path))
    returned = _call(kernel, *inputs.call())
    binding = kernel._version()._snapshot.binding
    assert binding
    outputs = dict(_named(_RESULT, returned))
    outputs |= {n: value for n, value in inputs.values.items() if n in binding.assumed.intents}
    ranks = {name: array.ndim for name, array in outputs.items()}
    return outputs, _destinations(arguments.out, ranks, [arguments.file, *inputs.files])


def _named(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, tuple | list):
        for number, item in enumerate(value):
            yield from _named(f"{name}_{number}", item)
    elif value is not None:
        yield name, np.asarray(value)


def _destinations(
    words: list[str], ranks: dict[str, int], read: list[Path]
) -> dict[Path, list[str]]:
    """The outputs that go to each file. Judged before the run where that can be."""
    destinations: dict[Path, list[str]] = {}
    listed = ", ".join(ranks) or "none"
    for name, value in map(split_name, words):
        path = Path(value)
        if path.suffix not in (".npy", ".npz", ".mtx"):
            raise UsageError(f"--out {path}: the name must end in .npy, .npz or .mtx")
        if not ranks or (name and name not in ranks):
            raise UsageError(f"--out {name or path}: no such output; the kernel has {listed}")
        require_writable(path)
        if os.path.exists(path) and any(map(path.samefile, read)):
            raise UsageError(f"--out {path} would replace an input; choose another name")
        path = next((other for other in destinations if other.resolve() == path.resolve()), path)
        names = destinations.setdefault(path, [])
        names += [name] if name else ranks
        if path.suffix != ".npz" and len(names) > 1:
            fix = "use a .npz file, or --out NAME=PATH for each"
            raise UsageError(f"{path} can hold one array, not {', '.join(names)}; {fix}")
        if path.suffix == ".mtx" and ranks[names[0]] > 2:
            raise UsageError(f"{path} cannot hold {names[0]}, which has over two axes; use .npy")
    return destinations


def _call(kernel: Kernel, positional: list[Any], keywords: dict[str, Any]) -> Any:
    # Python's handler would wait for the kernel to end, which may be never.
    handler = signal.signal(signal.SIGINT, signal.SIG_DFL)
    try:
        return kernel(*positional, **keywords)
    finally:
        signal.signal(signal.SIGINT, handler)


def _describe(name: str, array: Any, place: Path | None) -> str:
    widened = f" as {saved_dtype(array)}" * (saved_dtype(array) != array.dtype)
    saved = f", saved in {place}{widened}" if place else ""
    if array.ndim == 0:
        return f"{name} = {array[()]!s}{saved}"
    summary = f"{name}: {array.dtype} with shape {array.shape}"
    if place:
        return summary + saved
    return f"{summary}\n{np.array2string(array, threshold=_SHOWN_CELLS)}"
