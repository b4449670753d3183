"""What to say about Python that is outside the language."""

import ast

from sureloop.errors import Refusal
from sureloop.frontend.frame import Frame

_OUTSIDE = "move it out of the kernel"
_ADVICE: dict[type, tuple[str, str]] = {
    ast.ClassDef: ("a class", _OUTSIDE),
    ast.Import: ("import", _OUTSIDE),
    ast.ImportFrom: ("import", _OUTSIDE),
    ast.With: ("with", _OUTSIDE),
    ast.TryStar: ("except*", "use except"),
    ast.Global: ("global", "a global is a constant here, so pass an array or an object instead"),
    ast.Nonlocal: (
        "nonlocal",
        "a variable outside the kernel is a constant here, so pass an array",
    ),
    ast.Yield: (
        "this use of yield",
        "loop over the generator in a kernel, with yield as a statement",
    ),
    ast.YieldFrom: (
        "this use of yield",
        "loop over the generator in a kernel, with yield as a statement",
    ),
    ast.Starred: ("this use of * or **", "name each item"),
    ast.Attribute: ("this use of an attribute", "assign to a variable or an array's element"),
}


def unsupported(frame: Frame, node: ast.AST, what: str = "") -> Refusal:
    own, fix = _ADVICE.get(type(node), (frame.at(node).text, _OUTSIDE))
    return frame.refuse("unsupported", f"{what or own} is not supported in a kernel", node, fix)
