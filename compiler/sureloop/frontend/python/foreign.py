"""What a foreign function may take."""

from sureloop.errors import refusal
from sureloop.ir import nodes as ir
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
