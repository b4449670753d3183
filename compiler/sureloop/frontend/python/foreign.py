"""What a foreign function may take."""

from sureloop.errors import refusal
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.language.sizes import size_names


def require_plain_signature(function: ir.Function) -> None:
    signature, problem = function.signature, None
    assert function.foreign
    launch = {n for e in function.foreign.blocks + function.foreign.threads for n in size_names(e)}
    if signature.returned or (signature.result and signature.result.stored != signature.result):
        problem = "returns more than one plain number", "write the result to an Out parameter"
    elif any(array.domain for array in signature.arrays):
        problem = "takes a ragged or triangular array", "give it plain axes"
    elif unknown := launch - {*signature.sizes}:
        problem = f"is launched by {min(unknown)}, which is not its size", "use those of its arrays"
    if problem:
        message = f"{function.name} is foreign, and {problem[0]}"
        raise refusal("bad-signature", message, function.position, problem[1])


def has_strides(view: ir.View) -> bool:
    """Whether each step along an axis moves as far in memory as the first."""

    def is_linear(index: Expr) -> bool:
        for term in build.linear_terms(index):
            parts = term.args if isinstance(term, ir.Op) and term.name == "mul" else (term,)
            moving = [part for part in parts if {*walk.variables(part)} & {*view.axes}]
            if moving and (len(moving) > 1 or moving[0] not in view.axes):
                return False
        return True

    return not view.cell.array.domain and all(map(is_linear, view.cell.indices))
