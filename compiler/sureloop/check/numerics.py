"""Says where a kernel's floats may round otherwise than Python's, and warns of odd widths."""

from sureloop.check.facts import Fact
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.updates import update_of
from sureloop.language.annotations import Intent
from sureloop.language.types import F32


def numerics_facts(function: ir.Function) -> list[Fact]:
    if not any(isinstance(e, ir.Op) and e.loose for e in walk.all_expressions(function.body)):
        return []
    statement = "float sums, products, minima and maxima may be reordered and fused"
    return [Fact("numerics", "assumed", "type", statement, function.position)]


def narrow_accumulators(function: ir.Function) -> list[str]:
    warnings: dict[ir.Array, str] = {}
    for loop in (s for s in walk.statements(function.body) if isinstance(s, ir.For)):
        private = set(walk.declared_arrays(loop.body))
        for array in walk.written_arrays(loop.body):
            narrow = array.type.is_integer and array.type.bits < 64
            if narrow and not array.shape and array not in private and loop.position:
                update = update_of(walk.rewrite_block(loop.body, _unconverted), ir.Load(array))
                if update and update.combine in ("add", "mul"):
                    place = f"{loop.position.shown_file}:{loop.position.line}"
                    advice = f"{array.name} accumulates in {array.type}; start it from i64(0)"
                    warnings.setdefault(array, f"{place}: {advice} for more room")
    return list(warnings.values())


def accidental_doubles(function: ir.Function) -> list[str]:
    """In a kernel whose float inputs are all f32. A small processor may have no f64 unit."""
    inputs = (p.type for p in function.signature.parameters if p.intent is not Intent.OUT)
    given = {type for type in inputs if type.is_float and not type.weak}
    lines = {(at.shown_file, at.line): at.text for at in reversed(function.promotions)}
    advice = "takes an f32 to f64; give the other side the dtype np.float32"
    found = [f"{file}:{line}: {text} {advice}" for (file, line), text in sorted(lines.items())]
    return found if given == {F32} else []


def _unconverted(expr: ir.Expr) -> ir.Expr:
    """A step that may not wrap is computed in 64 bits, and then checked."""
    is_conversion = isinstance(expr, ir.Op) and expr.name in ("cast", "within")
    return walk.operands(expr)[0] if is_conversion else expr
