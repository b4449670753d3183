"""What an assistant's tools do, each in a child process."""

import argparse
import ast
import io
import json
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

from sureloop.api.equivalence import SignaturesDiffer, compare_kernels
from sureloop.api.schedule import Schedule, step_names
from sureloop.cli import explain as explain_command
from sureloop.cli.check import ledger_of_files
from sureloop.cli.kernel_files import kernel_named, load_kernel, load_kernels
from sureloop.cli.ledgers import distinct_diagnostics
from sureloop.cli.status import UsageError
from sureloop.errors import IllegalSchedule


def check(file: Path) -> dict[str, Any]:
    ledger = ledger_of_files([file])
    return {
        "ok": ledger.ok,
        "refusals": list(map(str, distinct_diagnostics(ledger))),
        **ledger.to_dict(),
    }


def explain(file: Path, kernel: str, sizes: dict[str, int], target: str) -> Any:
    if target not in ("cpu", "cuda"):
        raise UsageError(f'the target is "cpu" or "cuda", not {target!r}')
    explain_command.declare(parser := argparse.ArgumentParser())
    arguments = parser.parse_args(["--json", f"--target={target}", "--", str(file), kernel])
    arguments.size = [f"{name}={value}" for name, value in sizes.items()]
    with redirect_stdout(io.StringIO()) as printed:
        explain_command.execute(arguments)
    return json.loads(printed.getvalue())


def equiv(file: Path, first: str, second: str, over_reals: bool) -> dict[str, Any]:
    kernels = load_kernels([file])
    try:
        pair = [(name, kernel_named(kernels, name, file)) for name in (first, second)]
        return compare_kernels(pair, over_reals).to_dict()
    except SignaturesDiffer as error:
        raise UsageError(str(error)) from None


def try_schedule(file: Path, kernel: str, steps: str) -> dict[str, Any]:
    start = Schedule(load_kernel(file, kernel))
    try:
        schedule = _after(start, ast.parse(f"({steps}\n)", mode="eval").body)
    except IllegalSchedule as error:
        return {"legal": False, "reason": str(error)}
    except (SyntaxError, TypeError, ValueError) as error:
        raise UsageError(f"the steps are malformed: {error}") from None
    return {"legal": True, "loops": str(schedule), "ledger": str(schedule.check())}


def _after(start: Schedule, node: ast.expr) -> Schedule:
    """The steps are read, and never run as code."""
    match node:
        case ast.Call(ast.Name(name) | ast.Attribute(attr=name)) if name in step_names():
            before = (
                _after(start, node.func.value) if isinstance(node.func, ast.Attribute) else start
            )
            keywords = {str(word.arg): ast.literal_eval(word.value) for word in node.keywords}
            return getattr(before, name)(*map(ast.literal_eval, node.args), **keywords)  # type: ignore[no-any-return]
    raise ValueError(f"expected a chain of calls of {', '.join(step_names())}")
