"""Writes docs/reference/functions.md from the tables: python -m tools.docs.function_table"""

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from sureloop.frontend.library import array_library, entries, prelude
from sureloop.frontend.objects.functions import FUNCTIONS
from sureloop.frontend.objects.methods import METHODS
from sureloop.frontend.python import library_calls
from sureloop.frontend.python.generators import FOLDS

PAGE = Path(__file__).parent.parent.parent / "docs/reference/functions.md"
_HEAD = """# Functions

What a kernel may call. Any other function, and any other argument, is refused by name.
[Plain NumPy](../guides/numpy.md#differences-from-numpy) lists the limits.
`python -m tools.docs.function_table` writes this page from the compiler's own tables.
"""
_ON_EACH_CELL = """These broadcast. The ufuncs take `out` and `dtype`, and NumPy picks their types.
Of the elementary functions, only `exp`, `log` and `sqrt` take complex numbers.
"""
_CONFORMANCE = """## Conformance

`tests/conformance` reads the same tables, and compares each function, method and operator with
NumPy's. It draws dtypes, Python's numbers, arrays that are empty, strided, broadcast or without
axes, and values such as NaN, infinity, -0.0 and the ends of each type's range. Results must agree
in type, shape, value and shared memory, and a call that NumPy refuses must raise. Only elementary
functions, complex arithmetic and sums get a tolerance.

A test fails unless each parameter has been in a call that gave NumPy's result, so a new parameter
needs a generator in `inputs.py`. A refusal covers nothing, and is itself a failure unless
`limits.py` lists it. Most kernels run in the IR's interpreter, each on 8 sets of values.

| Command | Kernels |
|---|---|
| `tools/bazelw test //tests/conformance/...` | Enough to cover each parameter, and 5 compiled |
| The same, with `SURELOOP_TEST_FULL=1` | 12 more for each entry, and 40 compiled |
| `python -m tests.conformance.run --calls 100 --seed 7` | 100 for each entry |
| `python -m tests.conformance.run --compiled np.pad .sum` | 20 for each of those two, compiled |
"""
_UFUNC_METHODS = ("outer", "at", "reduce", "accumulate")


def _short(name: str) -> str:
    return name.replace("numpy.", "np.").removeprefix("builtins.")


def _listed(names: Iterable[str]) -> str:
    return ", ".join(f"`{_short(name)}`" for name in sorted(names))


def _arguments(function: Callable[..., Any], skipped: int) -> str:
    """Those that may be left out end in `=`."""
    parameters = list(inspect.signature(function).parameters.values())[skipped:]
    return ", ".join(
        f"`{'*' * (p.kind is p.VAR_POSITIONAL)}{p.name}{'=' * (p.default is not p.empty)}`"
        for p in parameters
        if p.name != "more"  # only a method takes the items of a tuple one by one
    )


def table() -> str:
    whole = {
        name: _arguments(f, 1)
        for name, f in library_calls.GENERAL.items()
        if name.startswith("numpy.")
    }
    for name, own in prelude.FUNCTIONS.items():
        if not name.startswith("math."):
            whole[name] = _arguments(prelude.snapshot_of(own).function, 0)
    of_ufuncs = {
        m: [n for n in whole if n.endswith(f".{m}") and n.count(".") == 2] for m in _UFUNC_METHODS
    }
    methods = {*array_library.METHODS, *array_library.PRELUDE_METHODS}
    cells = entries.ELEMENTWISE.keys() - whole.keys()
    plain = {*cells, *library_calls.GENERAL, *prelude.FUNCTIONS, *FOLDS}

    lines = [_HEAD, "## On each cell\n", _ON_EACH_CELL]
    lines += [
        _listed(n for n in cells if n.startswith(home)) + "\n" for home in ("numpy.", "scipy.")
    ]
    lines += ["NumPy's scalar types work as casts.\n", "| Method | Of |", "|---|---|"]
    for method, names in of_ufuncs.items():
        owners = _listed(name.rpartition(".")[0] for name in names)
        lines.append(
            f"| `{method}` | {'Each with two operands' if 'hypot' in owners else owners} |"
        )
    lines += ["\n## On arrays\n", "Each also takes the keyword `out` if NumPy's does.\n"]
    lines += ["| Function | Arguments | Also a method |", "|---|---|---|"]
    for name in sorted(whole.keys() - {name for names in of_ufuncs.values() for name in names}):
        is_method = name.removeprefix("numpy.") in methods
        lines.append(f"| `{_short(name)}` | {whole[name]} | {'Yes' * is_method} |")
    others = (method for method in methods if f"numpy.{method}" not in whole)
    lines.append(
        f"\nArrays also have {_listed(others)}. `np.mgrid` and `np.ogrid` take slices of integers."
    )
    lines += ["\n## Python's own\n", "| Module | Functions |", "|---|---|"]
    for home in ("builtins", "math", "cmath"):
        own_names = (n.partition(".")[2] for n in plain if n.startswith(f"{home}."))
        lines.append(f"| `{home}` | {_listed(own_names)} |")
    lines.append("\nThe `math` and `cmath` functions take scalars only.\n")
    lines += [
        "## Random numbers\n",
        f"A `np.random.Generator` has {_listed(prelude.GENERATOR_METHODS)}.\n",
    ]
    lines.append(
        f"`np.random` has {_listed(name.split('.')[-1] for name in prelude.LEGACY_DRAWS)}.\n"
    )
    return "\n".join([*lines, *_containers(), _CONFORMANCE])


def _containers() -> list[str]:
    homes = dict.fromkeys(name.partition(".")[0] for name in FUNCTIONS)
    lines = ["## Containers\n", "| Module | Functions of [containers and objects](objects.md) |"]
    lines.append("|---|---|")
    for home in sorted(homes.keys() - {"sureloop"}):
        own = (name.partition(".")[2] for name in FUNCTIONS if name.startswith(f"{home}."))
        lines.append(f"| `{home}` | {_listed(own)} |")
    lines += ["\n| Class | Methods |", "|---|---|"]
    kinds = "tuple", "list", "deque", "dict", "set", "str"
    return [*lines, *(f"| `{kind}` | {_listed(METHODS[kind])} |" for kind in kinds), ""]


if __name__ == "__main__":
    PAGE.write_text(table(), "utf-8")
