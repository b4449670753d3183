"""Writes docs/reference/bazel-rules.md from the docstrings of the rules that defs.bzl publishes.

python -m tools.docs.rule_reference
"""

import ast
import inspect
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

ROOT = Path(__file__).parents[2]
PAGE = ROOT / "docs/reference/bazel-rules.md"

_HEAD = """\
# The Bazel rules

Load them from `@sureloop//:defs.bzl`. [The guide](../guides/bazel.md) shows them in use.
This page is made from their docstrings, by `python -m tools.docs.rule_reference`.
"""
_EMPTY: dict[str, object] = {"bool": False, "label": None, "string": "", "string_dict": {}}


@dataclass(frozen=True)
class _Rule:
    doc: str
    attrs: dict[str, dict[str, Any]]


class _Attr:
    def __getattr__(self, kind: str) -> Callable[..., dict[str, Any]]:
        return partial(dict, default=_EMPTY.get(kind, []))


class _Starlark(dict[str, Any]):
    """A .bzl file is Python, but for what Bazel defines. Only rules and attributes matter here."""

    def __missing__(self, name: str) -> Any:
        return MagicMock()


@cache
def _evaluated(file: Path) -> _Starlark:
    def load(label: str, *names: str, **renamed: str) -> None:
        package, _, name = label.partition(":")
        folder = ROOT / package.removeprefix("//") if package else file.parent
        loaded = _Starlark() if label.startswith("@") else _evaluated(folder / name)
        wanted = {name: name for name in names} | renamed
        found.update({own: loaded[theirs] for own, theirs in wanted.items()})

    def rule(doc: str = "", attrs: dict[str, Any] | None = None, **_: Any) -> _Rule:
        return _Rule(doc, attrs or {})

    found = _Starlark(load=load, rule=rule, attr=_Attr())
    exec(compile(file.read_text("utf-8"), file, "exec"), {}, found)
    return found


def _of_macro(macro: Callable[..., None]) -> _Rule:
    doc, _, listed = (inspect.getdoc(macro) or "").partition("\n\nArgs:\n")
    docs = dict(re.findall(r"^  \**(\w+): (.*(?:\n    .*)*)", listed, re.M))
    attrs = {}
    for name, parameter in inspect.signature(macro).parameters.items():
        is_rest = parameter.kind is parameter.VAR_KEYWORD
        is_required = parameter.default is parameter.empty and not is_rest
        attrs[name] = {"doc": docs[name], "default": parameter.default, "mandatory": is_required}
    return _Rule(doc, attrs)


def _section(name: str, rule: _Rule) -> Iterator[str]:
    yield from (
        f"## {name}",
        "",
        rule.doc,
        "",
        "| Attribute | Default | Meaning |",
        "|---|---|---|",
    )
    for key, attr in rule.attrs.items():
        if not key.startswith("_") and key != "name":
            default = "Required" if attr.get("mandatory") else f"`{attr['default']!r}`"
            shown = ("Others", "") if key == "kwargs" else (f"`{key}`", default.replace("'", '"'))
            yield f"| {' | '.join(shown)} | {' '.join(attr['doc'].split())} |"
    yield ""


def reference() -> str:
    file, lines = ROOT / "defs.bzl", [_HEAD]
    for statement in ast.parse(file.read_text("utf-8")).body:
        match statement:
            case ast.Assign([ast.Name(name)]):
                rule = _evaluated(file)[name]
                lines += _section(name, rule if isinstance(rule, _Rule) else _of_macro(rule))
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
