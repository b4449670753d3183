"""A C function for each kernel, which says how much scratch memory is enough at given sizes."""

import math
from collections.abc import Sequence

from sureloop.emit.exports import Export
from sureloop.emit.expressions import Expressions
from sureloop.emit.headers import prototype
from sureloop.emit.spelling import Names, type_name
from sureloop.emit.statements import braces, fits_on_stack
from sureloop.emit.value_ranges import Ranges
from sureloop.errors import Position
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.dynamic import Obstacle, obstacle_at
from sureloop.ir.foreign import CELLS, routine_of
from sureloop.ir.nodes import Block, Expr
from sureloop.language.routines import ROUTINES
from sureloop.passes import Lowered

# The arena's header, and the padding that aligns it.
_BYTES_BESIDE = 128
_THREADS = "sl_threads"
# What routine_*.h take for one item, by their home: bytes for each cell of an operand's last
# axes, how many axes those are, a padding of each, and a constant.
_ROUTINE_WORK = {"sort": (16, 1, 0, 128 << 10), "fft": (2048, 1, 64, 64 << 10)}
_MATRIX_WORK = 96, 2, 48, 1 << 20
_ROUTINE_BLOCKS = 24  # as in routine.h


class Unbounded(Exception):
    def __init__(self, obstacle: Obstacle) -> None:
        self.obstacle = obstacle


def scratch_name(export: Export) -> str:
    return f"{export.symbol}_scratch_size"


def scratch_function(
    export: Export, variants: Sequence[Lowered], is_serial: bool
) -> tuple[list[str], list[str], list[str]]:
    """Its parameters, the private code behind it, and its definition.

    With no bound, a serial library raises `Unbounded`, and another's function gives SIZE_MAX.
    """
    signature = export.signature
    counts = [p for p in signature.parameters if not p.intent and p.type.is_integer]
    needs, used = ["0.0"], set[str]()
    try:
        for function in (variant.function for variant in variants):
            measure = _Measure(export, function, [*signature.sizes, *(p.name for p in counts)])
            measure.has_threads = not is_serial
            needs.append(measure.block(function.body, Ranges(frozenset(measure.given))))
            used |= measure.used
    except Unbounded:
        if is_serial:
            raise
        needs, used = ["0x1p52"], set()
    inputs = dict.fromkeys(signature.sizes, "int64_t")
    inputs |= {p.name: type_name(p.type) for p in counts if p.name in used}
    names = [export.spellings[name] for name in inputs]
    declared = [f"{type} {name}" for type, name in zip(inputs.values(), names, strict=True)]
    head, inner = f"size_t {scratch_name(export)}", f"sl_scratch_of_{export.symbol}"
    threads = [f"const double {_THREADS} = ::sl::most_threads();"]
    private = braces(
        f"double {inner}({', '.join(f'[[maybe_unused]] {each}' for each in declared)})",
        [*threads * any(_THREADS in need for need in needs), f"return {_largest(needs)};"],
    )
    body = [
        f"const double sl_bytes = {inner}({', '.join(names)});",
        "return sl_bytes < 0x1p52 && sl_bytes < double(SIZE_MAX) ? size_t(sl_bytes) : SIZE_MAX;",
    ]
    return declared, [*private, ""], [*braces(f"{head}({', '.join(declared)})", body), ""]


def scratch_prototype(export: Export, parameters: Sequence[str], digest: str) -> list[str]:
    note = f"/* Bytes of scratch memory that suffice for {export.symbol} at these sizes. */"
    return [note, *prototype("size_t", scratch_name(export), parameters or ["void"], digest)]


def _largest(needs: Sequence[str]) -> str:
    distinct = [need for need in dict.fromkeys(needs) if need != "0.0"] or ["0.0"]
    if half := len(distinct) // 2:
        return f"sl::max({_largest(distinct[:half])}, {_largest(distinct[half:])})"
    return distinct[0]


def _on_threads(need: str, blocks: int) -> str:
    """Threads free their blocks in any order, which may leave a gap before each."""
    factor = f"({_THREADS} > 1 ? {_THREADS} * {blocks + 1} : 1)"
    return need if need == "0.0" else f"{factor} * ({need})"


class _Measure:
    """Writes C++ for the most bytes that are live at once. A double cannot overflow."""

    def __init__(self, export: Export, function: ir.Function, inputs: Sequence[str]) -> None:
        self.function, self.used, names = function, set[str](), Names()
        self.given = {v for v in (*function.sizes, *function.scalars) if v.name in inputs}
        for var in self.given:
            names.fix(var, export.spellings[var.name])
        self.text = Expressions(names).text
        self.has_threads = False  # whether a loop here could still be spread over them
        self.blocks = 0  # that have been met so far

    def block(self, block: Block, scope: Ranges) -> str:
        needs = []
        for statement in block:
            written = [ir.Load(a) for a in walk.written_arrays((statement,)) if not a.shape]
            is_loop = isinstance(statement, ir.For | ir.Forever)
            needs.append(self.statement(statement, scope.without(written) if is_loop else scope))
            match statement:
                case ir.Store(ir.Load(_, ()) as scalar, value) if value.type.is_integer:
                    scope = scope.between(scalar, value, value)
                case _:
                    scope = scope.without(written)
        return _largest(needs)

    def statement(self, statement: ir.Stmt, scope: Ranges) -> str:
        own, before = [], self.blocks
        match statement:
            case ir.Intrinsic() if routine := routine_of(statement):
                return self.routine(statement, routine, scope)
            case ir.Intrinsic(foreign=ir.Function() as opaque):
                why = f"{opaque.name} is foreign code, whose needs are not known"
                raise Unbounded(Obstacle("", why, opaque.position, "write it as a kernel"))
            case _ if obstacle := obstacle_at(statement):
                raise Unbounded(obstacle)
            case ir.Call(callee, values):
                for var, value in zip((*callee.sizes, *callee.scalars), values, strict=False):
                    scope = scope.between(var, value, value) if var.type.is_integer else scope
                return self.block(callee.body, scope)
            case ir.Let(var, value) if var.type.is_integer and var.type.lanes == 1:
                scope = scope.between(var, value, value)
            case ir.For(index, start, stop, body):
                scope = scope.between(index, start, build.subtract(stop, 1))
                if statement.work and self.has_threads:
                    self.has_threads = False
                    need, self.has_threads = self.block(body, scope), True
                    return _on_threads(need, self.blocks - before)
            case ir.Local(arrays):
                own = [self.array(array, scope) for array in arrays if not fits_on_stack(array)]
        inner = _largest([self.block(body, scope) for body in walk.blocks(statement)])
        return " + ".join([*own, inner])

    def array(self, array: ir.Array, scope: Ranges) -> str:
        self.blocks += 1
        lengths = (self.length(n, scope, array.name, array.position) for n in array.shape)
        cell = f"double(sizeof({type_name(array.type)}))"
        return f"{' * '.join([cell, *lengths])} + {_BYTES_BESIDE}"

    def routine(self, call: ir.Intrinsic, routine: ir.Function, scope: Ranges) -> str:
        home = ROUTINES[routine.name].home
        operands = [e.args[1::2] for e in call.args if isinstance(e, ir.Op) and e.name == CELLS]
        if home != "fft" and all(map(_is_small, operands)):
            return "0.0"
        self.blocks += _ROUTINE_BLOCKS
        factor, axes, padding, constant = _ROUTINE_WORK.get(home, _MATRIX_WORK)
        terms = []
        for array, lengths in zip(routine.arrays, operands, strict=True):
            own = lengths[: len(lengths) - array.interleaved][-axes:]
            texts = (self.length(n, scope, routine.position.text, routine.position) for n in own)
            terms.append(" * ".join([f"{factor}.0", *(f"({n} + {padding})" for n in texts)]))
        need = " + ".join([*terms, str(constant)])
        return _on_threads(need, _ROUTINE_BLOCKS) if self.has_threads else need

    def length(self, length: Expr, scope: Ranges, name: str, at: Position | None) -> str:
        if not (most := scope.most(length)):
            why = f"sizes and int arguments give no bound on the size of {name}"
            fix = "give it a length in those alone, and use a slice of it"
            raise Unbounded(Obstacle("", why, at or self.function.position, fix))
        self.used |= {var.name for var in walk.variables(most)}
        return f"double({self.text(build.op('max', most, 0))})"


def _is_small(lengths: Sequence[Expr]) -> bool:
    """A routine's work then fits on the stack. See routine.h."""
    counts = [build.constant_of(length) for length in lengths]
    return None not in counts and math.prod(filter(None, counts)) <= 15 * 15
