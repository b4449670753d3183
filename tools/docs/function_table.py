"""Writes docs/functions.md from the frontend's tables: python -m tools.docs.function_table"""

import inspect
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from sureloop.frontend import array_library, library, library_calls, prelude
from sureloop.frontend.generators import FOLDS

PAGE = Path(__file__).parent.parent.parent / "docs" / "functions.md"
_HEAD = """# Functions

What a kernel may call. Any other function, and any other argument, is refused by name.
[Plain NumPy](numpy.md#differences-from-numpy) lists the limits.
`python -m tools.docs.function_table` writes this page from the compiler's own tables.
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
    )


def table() -> str:
    whole = {
        name: _arguments(f, 1)
        for name, f in library_calls.GENERAL.items()
        if name.startswith("numpy.")
    }
    for name, own in prelude.FUNCTIONS.items():
        whole[name] = _arguments(prelude.snapshot_of(own).function, 0)
    of_ufuncs = {
        m: [n for n in whole if n.endswith(f".{m}") and n.count(".") == 2] for m in _UFUNC_METHODS
    }
    methods = {*array_library.METHODS, *array_library.PRELUDE_METHODS}
    cells = library.ELEMENTWISE.keys() - whole.keys()
    plain = {*cells, *library_calls.GENERAL, *FOLDS}

    lines = [_HEAD, "## On each cell\n", "These broadcast. The ufuncs take `out` and `dtype`.\n"]
    lines += [
        _listed(n for n in cells if n.startswith(home)) + "\n" for home in ("numpy.", "scipy.")
    ]
    lines += ["NumPy's scalar types work as casts.\n", "| Method | Of |", "|---|---|"]
    for method, names in of_ufuncs.items():
        owners = _listed(name.rpartition(".")[0] for name in names)
        lines.append(
            f"| `{method}` | {'Each with two operands' if 'hypot' in owners else owners} |"
        )
    lines += ["\n## On arrays\n", "Each that returns an array also takes `out`.\n"]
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
    return "\n".join([*lines, "\nThe `math` and `cmath` functions take scalars only.\n"])


if __name__ == "__main__":
    PAGE.write_text(table(), "utf-8")
