"""What to say about Python that is outside the language."""

import ast

from sureloop.errors import Refusal
from sureloop.frontend.frame import Frame

_ARRAY = "fill an array from np.empty in a loop"
_OUTSIDE = "move it out of the kernel"

_ADVICE: dict[type, tuple[str, str]] = {
    ast.SetComp: ("a set", _ARRAY),
    ast.Set: ("a set", _ARRAY),
    ast.DictComp: ("a dict", _ARRAY),
    ast.Dict: ("a dict", _ARRAY),
    ast.GeneratorExp: ("a generator outside sum, min, max, any or all", "write a loop"),
    ast.Lambda: ("lambda", "define a function outside the kernel, and call it"),
    ast.FunctionDef: ("a nested function", "define it outside the kernel, and call it"),
    ast.ClassDef: ("a class", _OUTSIDE),
    ast.Import: ("import", _OUTSIDE),
    ast.ImportFrom: ("import", _OUTSIDE),
    ast.With: ("with", _OUTSIDE),
    ast.Try: ("try", "test the condition with if"),
    ast.Delete: ("del of anything but names", "remove it"),
    ast.Global: ("global", "a global is a constant here, so pass an InOut array instead"),
    ast.Nonlocal: ("nonlocal", "an outer variable is a constant here, so pass an InOut array"),
    ast.Match: ("match", "use if and elif"),
    ast.Yield: ("yield", "store the values in an Out array"),
    ast.YieldFrom: ("yield", "store the values in an Out array"),
    ast.NamedExpr: (":=", "assign on a line of its own"),
    ast.JoinedStr: ("a formatted string", _OUTSIDE),
    ast.Starred: ("this use of * or **", "name each item"),
    ast.Compare: ("this use of `in` or `is`", "compare with == and or"),
    ast.Attribute: ("assignment to an attribute", "assign to a variable or an array's element"),
}


def unsupported(frame: Frame, node: ast.AST) -> Refusal:
    what, fix = _ADVICE.get(type(node), (frame.at(node).text, _OUTSIDE))
    return frame.refuse("unsupported", f"{what} is not supported in a kernel", node, fix)
