"""The profile for controllers: what it refuses, and how much scratch memory a kernel needs."""

import math
from collections.abc import Mapping, Sequence

from sureloop.emit.exports import Export
from sureloop.emit.expressions import Expressions
from sureloop.emit.headers import prototype
from sureloop.emit.spelling import Names, type_name
from sureloop.emit.statements import braces, fits_on_stack
from sureloop.errors import Position, Refusal, refusal
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.dynamic import obstacle_in
from sureloop.ir.foreign import CELLS, foreign_in, routine_of
from sureloop.ir.inline import calls_in
from sureloop.ir.nodes import Block, Expr
from sureloop.lower.gpu.extents import Extents
from sureloop.pipeline import Lowered

_FROM_LIBC = {"fmod": "fmod", "mod": "% on floats", "floordiv": "// on floats"}
# The arena's header, and the padding that aligns it.
_BYTES_BESIDE = 128


def scratch_name(export: Export) -> str:
    return f"{export.symbol}_scratch_size"


def scratch_function(
    export: Export, variants: Sequence[Lowered], digest: str
) -> tuple[list[str], list[str], list[str]]:
    """Its prototype, the private code behind it, and its definition. It may raise a Refusal."""
    signature = export.signature
    counts = [p for p in signature.parameters if not p.intent and p.type.is_integer]
    needs, used = ["0.0"], set[str]()
    for function in (variant.function for variant in variants):
        _refuse_libc(function)
        measure = _Measure(export, function, [*signature.sizes, *(p.name for p in counts)])
        needs.append(measure.block(function.body, (), {}))
        used |= measure.used
    inputs = dict.fromkeys(signature.sizes, "int64_t")
    inputs |= {p.name: type_name(p.type) for p in counts if p.name in used}
    names = [export.spellings[name] for name in inputs]
    declared = [f"{type} {name}" for type, name in zip(inputs.values(), names, strict=True)]
    head, inner = f"size_t {scratch_name(export)}", f"sl_scratch_of_{export.symbol}"
    private = braces(
        f"double {inner}({', '.join(f'[[maybe_unused]] {each}' for each in declared)})",
        [f"return {_largest(needs)};"],
    )
    body = [
        f"const double sl_bytes = {inner}({', '.join(names)});",
        "return sl_bytes < 0x1p52 ? size_t(sl_bytes) : SIZE_MAX;",
    ]
    note = f"/* Bytes of scratch memory that suffice for {export.symbol} at these sizes. */"
    declaration = [note, *prototype("size_t", scratch_name(export), declared or ["void"], digest)]
    return declaration, [*private, ""], [*braces(f"{head}({', '.join(declared)})", body), ""]


def _unfit(function: ir.Function, why: str, at: Position | None, fix: str) -> Refusal:
    message = f"{function.name} cannot be freestanding: {why}"
    return refusal("unsupported", message, at or function.position, fix)


def _is_small_routine(statement: ir.Stmt) -> bool:
    """Its work then fits on the stack. See routine.h."""
    routine = routine_of(statement)
    if not isinstance(statement, ir.Intrinsic) or not routine or "fft" in routine.name:
        return False
    arrays = (
        each.args[1::2] for each in statement.args if isinstance(each, ir.Op) and each.name == CELLS
    )
    counts = ([build.constant_of(length) for length in lengths] for lengths in arrays)
    return all(None not in own and math.prod(filter(None, own)) <= 15 * 15 for own in counts)


def _refuse_libc(function: ir.Function) -> None:
    if opaque := foreign_in(function):
        why = f"{opaque.name} is foreign code, whose needs are not known"
        raise _unfit(function, why, opaque.position, "write it as a kernel")
    if obstacle := obstacle_in(function, _is_small_routine):
        raise _unfit(function, obstacle.reason, obstacle.position, obstacle.fix)
    for call in calls_in(function.body):
        why = f"it is so large that {call.callee.name} is compiled by itself"
        raise _unfit(function, why, call.callee.position, "split it into smaller kernels")
    for op in walk.all_expressions(function.body):
        if isinstance(op, ir.Op) and op.type.is_float and op.name in _FROM_LIBC:
            why = f"{_FROM_LIBC[op.name]} comes from the C library"
            raise _unfit(function, why, op.position, "write it with exp, log, sqrt or floor")


def _largest(needs: Sequence[str]) -> str:
    first, *rest = [need for need in dict.fromkeys(needs) if need != "0.0"] or ["0.0"]
    return f"sl::max({first}, {_largest(rest)})" if rest else first


class _Measure:
    """Writes C++ for the most bytes that are live at once. A double cannot overflow."""

    def __init__(self, export: Export, function: ir.Function, inputs: Sequence[str]) -> None:
        self.function, self.used, names = function, set[str](), Names()
        self.given = {v for v in (*function.sizes, *function.scalars) if v.name in inputs}
        for var in self.given:
            names.fix(var, export.spellings[var.name])
        self.text = Expressions(names).text

    def block(self, block: Block, loops: Sequence[ir.For], values: Mapping[ir.Var, Expr]) -> str:
        return _largest([self.statement(statement, loops, values) for statement in block])

    def statement(
        self, statement: ir.Stmt, loops: Sequence[ir.For], values: Mapping[ir.Var, Expr]
    ) -> str:
        own = []
        match statement:
            case ir.Let(var, value) if not walk.reads_memory(value):
                values = {**values, var: walk.substitute(value, values)}
            case ir.For(index, start, stop):
                start, stop = (walk.substitute(end, values) for end in (start, stop))
                loops = [*loops, ir.For(index, start, stop, ())]
            case ir.Local(arrays):
                own = [self.array(a, loops, values) for a in arrays if not fits_on_stack(a)]
        inner = _largest([self.block(body, loops, values) for body in walk.blocks(statement)])
        return " + ".join([*own, inner])

    def array(self, array: ir.Array, loops: Sequence[ir.For], values: Mapping[ir.Var, Expr]) -> str:
        factors = [f"double(sizeof({type_name(array.type)}))"]
        for length in array.shape:
            most = Extents(loops).most(walk.substitute(length, values))
            if not most or walk.reads_memory(most) or not self.given >= {*walk.variables(most)}:
                why = f"sizes and int arguments give no bound on the size of {array.name}"
                fix = "give it a length in those alone, and use a slice of it"
                raise _unfit(self.function, why, array.position, fix)
            self.used |= {var.name for var in walk.variables(most)}
            factors.append(f"double({self.text(build.op('max', most, 0))})")
        return f"{' * '.join(factors)} + {_BYTES_BESIDE}"
