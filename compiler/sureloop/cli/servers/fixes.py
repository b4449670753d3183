"""Edits that may answer a refusal. Each is offered only once a check has shown that it does."""

import ast
import itertools
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from sureloop.cli.servers.checking import Reports, check_file
from sureloop.cli.status import UsageError
from sureloop.errors import CompileError, Diagnostic

_TRIAL_LIMIT = 16
_INTENTS = {"read-only": "In", "uninitialised": "Out"}
_OPTIONS = {
    "atomic-order": 'numerics="fast"',
    "race": 'numerics="fast"',
    "overflow": 'overflow="wrap"',
}


@dataclass(frozen=True)
class Fix:
    """It puts `new` in place of one line, which counts from 1."""

    title: str
    line: int
    new: str


def fixes_for(file: Path, text: str, refusal: Diagnostic, reports: Reports) -> list[Fix]:
    lines, line = text.split("\n"), refusal.position.line
    functions = (node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.FunctionDef))
    function = max((f for f in functions if _holds(f, line)), key=lambda f: f.lineno, default=None)
    sizes = [name for name in refusal.witness if name.isidentifier()]
    trials = _Trials(lines, function, refusal).all(sizes) if function else iter(())
    before, found = _refusals(reports), []
    for fix in itertools.islice(trials, _TRIAL_LIMIT):
        edited, added = [*lines[: fix.line - 1], fix.new, *lines[fix.line :]], fix.new.count("\n")
        with suppress(UsageError, CompileError):
            after = _refusals(check_file(file, "\n".join(edited), reports))
            after = {(code, n - added * (n > fix.line)) for code, n in after}
            if (refusal.code, line) not in after:
                left = ", ".join(sorted({code for code, _ in after - before}))
                found.append(replace(fix, title=fix.title + f" (which leaves {left})" * bool(left)))
    return found


def _refusals(reports: Reports) -> set[tuple[str, int]]:
    facts = (fact for report in reports.values() for fact in report.facts)
    return {(f.diagnostic().code, f.line) for f in facts if f.fails and f.kind != "call"}


def _holds(node: ast.stmt, line: int) -> bool:
    return node.lineno <= line <= (node.end_lineno or 0)


@dataclass
class _Trials:
    lines: list[str]
    function: ast.FunctionDef
    refusal: Diagnostic

    def all(self, names: list[str]) -> Iterator[Fix]:
        code, nodes = self.refusal.code, list(ast.walk(self.function))
        loops = [
            n for n in nodes if isinstance(n, ast.For) and _holds(n, self.refusal.position.line)
        ]
        calls = [loop.iter for loop in reversed(loops) if isinstance(loop.iter, ast.Call)]
        if code in ("race", "atomic-order"):
            for call in (call for call in calls if ast.unparse(call.func) != "range"):
                yield from self._replaced("Run the loop in order", call.func, "range")
        if code in _OPTIONS:
            yield from self._option(_OPTIONS[code])
        if code in _INTENTS:
            yield from self._arrays(_INTENTS[code], nodes)
        if self.refusal.witness and code not in _OPTIONS:
            for call in calls[:3]:
                yield from self._narrowed(call)
            own = {n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)}
            yield from self._preconditions([name for name in names if name not in own])

    def _replaced(self, title: str, node: ast.expr, new: str) -> Iterator[Fix]:
        if node.lineno == node.end_lineno:
            old = self.lines[node.lineno - 1].encode()  # the parser counts columns in bytes
            parts = old[: node.col_offset].decode(), new, old[node.end_col_offset :].decode()
            yield Fix(title, node.lineno, "".join(parts))

    def _option(self, option: str) -> Iterator[Fix]:
        for mark in self.function.decorator_list:
            name, _, rest = ast.unparse(mark).partition("(")
            joined = f"{name}({option}{', ' * (len(rest) > 1)}{rest or ')'}"
            yield from self._replaced(f"Add {option}", mark, joined)

    def _arrays(self, intent: str, nodes: list[ast.AST]) -> Iterator[Fix]:
        for node in nodes:
            if isinstance(node, ast.arg) and isinstance(node.annotation, ast.Subscript):
                old = ast.unparse(name := node.annotation.value)
                if old.rpartition(".")[2] == intent:
                    new = old.removesuffix(intent) + "InOut"
                    yield from self._replaced(f"Declare {node.arg} as InOut", name, new)
            elif isinstance(node, ast.Attribute) and node.attr in ("empty", "empty_like"):
                yield from self._replaced(
                    "Start from zeros", node, ast.unparse(node).replace("empty", "zeros")
                )

    def _narrowed(self, call: ast.Call) -> Iterator[Fix]:
        ends = ["0"] * (len(call.args) == 1) + list(map(ast.unparse, call.args))
        for end, step in ((1, "- 1"), (0, "+ 1")) if len(ends) == 2 else ():
            changed = [f"{text} {step}" if n == end else text for n, text in enumerate(ends)]
            inside = ", ".join(changed).replace("0 + 1", "1").removeprefix("0, ")
            new = f"{ast.unparse(call.func)}({inside})"
            yield from self._replaced(f"Narrow the loop to {new}", call, new)

    def _preconditions(self, sizes: list[str]) -> Iterator[Fix]:
        """Each excludes the witness."""
        values, body = self.refusal.witness, self.function.body
        first = body[min(ast.get_docstring(self.function) is not None, len(body) - 1)]
        line = self.lines[first.lineno - 1]
        tests = [
            f"{a} >= {b}" for a, b in itertools.permutations(sizes, 2) if values[a] < values[b]
        ]
        tests += [
            f"{size} >= {least}" for size in sizes for least in self._thresholds(values[size])
        ]
        for test in tests if not (indent := line[: first.col_offset]).strip() else ():
            yield Fix(f"Require {test}", first.lineno, f"{indent}assert {test}\n{line}")

    def _thresholds(self, value: int) -> list[int]:
        numbers = map(int, re.findall(r"\b\d+\b", self.refusal.position.text))
        return [max([value, *numbers]) + 1]
