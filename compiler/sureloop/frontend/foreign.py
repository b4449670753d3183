"""What a foreign function may take, and its call as a statement."""

from sureloop.errors import refusal
from sureloop.frontend.outside import formula
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.foreign import CELLS
from sureloop.ir.nodes import Expr
from sureloop.language.annotations import Intent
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


def foreign_call(function: ir.Function) -> ir.Intrinsic:
    """Its operands are the scalars, the arrays, the sizes, and then the blocks and threads."""

    def cell(array: ir.Array, axis: int | None = None) -> ir.Load:
        return ir.Load(array, tuple(build.integer(int(a == axis)) for a in range(len(array.shape))))

    def cells(array: ir.Array) -> Expr:
        steps = (build.op("address", cell(array, axis)) for axis in range(len(array.shape)))
        pairs = (part for pair in zip(array.shape, steps, strict=True) for part in pair)
        return build.op(CELLS, build.op("address", cell(array)), *pairs)

    assert function.foreign
    sizes = {size.name: size for size in function.sizes}
    launch = (formula(e, sizes) for e in function.foreign.blocks + function.foreign.threads)
    operands = *function.scalars, *map(cells, function.arrays), *function.sizes, *launch
    writes = tuple(cell(array) for array in function.arrays if array.intent is not Intent.IN)
    return ir.Intrinsic(function.foreign.symbol, operands, writes, function.position, function)
