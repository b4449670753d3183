"""Joins a library's certificates into one Lean file, and takes such a file apart to check it."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sureloop.certify.lean_programs import comment
from sureloop.emit.files import NOTICE

HEADER = f"""-- {NOTICE}
import Sureloop.Lowering
import Sureloop.Rounding
import Sureloop.Tactic

set_option maxRecDepth 1000000
set_option maxHeartbeats 0
"""
_OUTSIDE = "Outside the model: "
_SECTION = re.compile(
    rf"^-- ([^\n]*)\n(?:-- {_OUTSIDE}([^\n]*)|namespace (\S+)\n(.*?)\nend \3)$", re.M | re.S
)


class Section(NamedTuple):
    """A certificate, or else why the code from this line has none."""

    line: int
    text: str | None
    reason: str = ""


def lean_file(text: str) -> str:
    """Of one certificate."""
    return HEADER + _in_namespace(text, 1)


def library_file(kernels: Iterable[tuple[str, Sequence[Section]]]) -> str:
    found: dict[tuple[str, object], str] = {}
    for name, sections in kernels:
        for line, text, reason in sections:
            body = (
                _in_namespace(text, len(found) + 1) if text else f"\n{comment(_OUTSIDE + reason)}\n"
            )
            title = comment(f"{name}, from line {line}")
            found.setdefault((name, text or (line, reason)), f"\n{title}{body}")
    return HEADER + "".join(found.values())


def parts_of_file(library: str) -> list[tuple[str, str | None, str | None]]:
    """Each one's title, and either its certificate or why it has none."""
    return [(found[1], found[4], found[2]) for found in _SECTION.finditer(library)]


def _in_namespace(text: str, number: int) -> str:
    space = f"Sureloop.Certified.Part{number}"
    return f"\nnamespace {space}\n{text}\nend {space}\n"
