"""Whether a result that NumPy makes an array with no axes may stay a number, which is faster.

best = np.where(x[i] > best, x[i], best)    # only read, so a number will do
flag = np.where(x[i] > 0, 1, 2); other = flag; flag += 1    # an array, so `other` changes
"""

import ast

import numpy as np

from sureloop.capture.snapshot import dotted_name, library_name
from sureloop.frontend.frame import Frame
from sureloop.language.types import type_named


def is_only_read(frame: Frame, call: ast.Call) -> bool:
    """Whether the call's value, under any name that it gets, is only ever used as a number."""
    nodes = list(ast.walk(frame.snapshot.source.definition))
    parents = {child: node for node in nodes for child in ast.iter_child_nodes(node)}

    def is_read(use: ast.AST) -> bool:
        match parent := parents.get(use):
            case ast.BinOp() | ast.UnaryOp() | ast.Compare() | ast.If() | ast.While():
                return True
            case ast.IfExp():
                return use is parent.test or is_read(parent)
            case ast.Assign([ast.Subscript()]) | ast.AugAssign():
                return use is parent.value
            case ast.Return():
                return frame.result is not None
            case ast.Call(function, arguments) if use in arguments:
                target = frame.snapshot.outside.get(dotted_name(function) or "")
                if isinstance(target, np.ufunc):
                    return use in arguments[: target.nin]
                name = library_name(target) or ""
                return name.startswith(("math.", "numpy.where")) or bool(type_named(target))
        return False

    match parents.get(call):
        case ast.Assign([ast.Name(name)]):
            uses = (node for node in nodes if isinstance(node, ast.Name) and node.id == name)
            return all(
                isinstance(parents[use], ast.Assign)
                and isinstance(use.ctx, ast.Store)
                or is_read(use)
                for use in uses
            )
    return is_read(call)
