"""Loops that burn fuel, so that Python can stop a kernel. See Fuel in the runtime's context.h.

    for t in 0..steps:      ->  for t in 0..steps:
      for i in 0..n: ...          burn(2)
                                  for each strip of 0..n:
                                    burn(7 * its length)
                                    for i in the strip: ...

An innermost loop is strip-mined, which leaves its body as it was. A vector loop or a `while` that
goes once along an array's axis cannot take long, so it only charges for its iterations, and the
loop around it polls.
"""

from collections.abc import Iterator

from sureloop.emit import heap
from sureloop.emit.expressions import length_of_wrap
from sureloop.emit.statements import Statements, braces, unrolled_trips
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.costs import operation_cost
from sureloop.ir.nodes import Block, Stmt

_FUEL = "sl_fuel"
_TANK = 1 << 16  # as in context.h
# A function has fuel of its own, so its caller cannot tell how much it has burnt.
_CALL = _TANK // 64


class PollingStatements(Statements):
    def __init__(self) -> None:
        super().__init__()
        self.is_polled = False  # by a loop around this statement, in the same function

    def function_body(self, body: Block) -> list[str]:
        outer, self.is_polled = self.is_polled, False
        lines = super().function_body(body)
        self.is_polled = outer
        return [f"sl::Fuel {_FUEL};"] * any(f"{_FUEL}." in line for line in lines) + lines

    def call(self, call: ir.Call) -> list[str]:
        # A recursion may have no loop, so all its frames share the thread's fuel.
        burning = [_burn(_CALL, f"{heap.HEAP}->fuel")] * bool(call.callee.recursion)
        return [*burning, *super().call(call)]

    def loop(self, loop: ir.For | ir.Forever, jumps: dict[ir.Label, str]) -> list[str]:
        if _is_brief(loop) or (isinstance(loop, ir.For) and unrolled_trips(loop)):
            return super().loop(loop, jumps)
        weight = _weight(loop.body)
        if isinstance(loop, ir.For) and all(map(_is_brief, walk.statements(loop.body))):
            each = max(weight // loop.step, 1)
            if self.is_polled and loop.step > 1 and _walks_memory(loop):
                ends = ", ".join(map(self.text, (loop.start, loop.stop)))
                return [f"{_FUEL}.charge({ends}, {each});", *super().loop(loop, jumps)]
            return self.in_strips(loop, each)
        if self.is_polled and isinstance(loop, ir.Forever) and _steps_along_an_axis(loop):
            return self.loop_around(
                loop, [f"{_FUEL}.spend({weight});", *self.loop_body(loop, jumps)]
            )
        outer, self.is_polled = self.is_polled, True
        if isinstance(loop, ir.Forever):
            lines = self.until_dry(loop, weight)
        else:
            lines = self.loop_around(loop, [_burn(weight), *self.loop_body(loop, jumps)])
        self.is_polled = outer
        return lines

    def until_dry(self, loop: ir.Forever, weight: int) -> list[str]:
        """The inner loop has no call, which would cost registers and hide its stores from GCC."""
        inner = braces("do", self.loop_body(loop, {}), f" while ({_FUEL}.lasts({weight}));")
        return braces("for (;;)", [*inner, _burn(0)])

    def in_strips(self, loop: ir.For, weight: int) -> list[str]:
        """A `break` would leave only its strip, so it becomes a `goto`."""
        index = self.name(loop.index)
        first, end = (self.names.of(object(), f"{index}_{word}") for word in ("first", "limit"))
        stop, most = self.text(loop.stop), max(_TANK // weight // loop.step, 64) * loop.step
        head = f"for (int64_t {index} = {first}; {index} < {end}; {self.step(loop)})"
        lines = [
            f"const int64_t {end} = sl::Fuel::strip_end({first}, {stop}, {most});",
            _burn(f"({end} - {first}) * {weight}"),
            *self.unrolling(loop),
            *braces(head, self.loop_body(loop, {})),
            f"{first} = {end};",
        ]
        return braces(
            f"for (int64_t {first} = {self.text(loop.start)}; {first} < ({stop});)", lines
        )


def _burn(amount: object, fuel: str = _FUEL) -> str:
    return f"if (sl_status sl_stop = {fuel}.burn(ctx, {amount})) return sl_stop;"


def _trips(loop: Stmt) -> int | None:
    if not isinstance(loop, ir.For) or loop.work:
        return None
    span = build.constant_of(build.subtract(loop.stop, loop.start))
    return None if span is None else max(-(-span // loop.step), 0)


def _is_brief(statement: Stmt) -> bool:
    """Whether it is no loop, or one that is known to end within a tank."""
    if not isinstance(statement, ir.For | ir.Forever):
        return True
    inside = (s for s in walk.statements((statement,)) if isinstance(s, ir.For | ir.Forever))
    return None not in map(_trips, inside) and _weight((statement,)) < _TANK


def _weight(block: Block) -> int:
    """Operations in one run of it, where a loop with no constant count is left to itself."""
    total = 0.0
    for statement in block:
        own = walk.all_expressions((walk.map_blocks(statement, lambda _: ()),))
        total += 1 + sum(map(operation_cost, own))
        if isinstance(statement, ir.Call | ir.Intrinsic) or getattr(statement, "work", None):
            total += _CALL
        trips = _trips(statement) if isinstance(statement, ir.For | ir.Forever) else 1
        total += sum(trips * _weight(inner) for inner in walk.blocks(statement)) if trips else 0
    return round(min(total, _TANK))


def _walks_memory(loop: ir.For) -> bool:
    indices = (index for cell in walk.cells(loop.body) for index in cell.indices)
    return any(loop.index in build.linear_terms(index) for index in indices)


def _steps_along_an_axis(loop: ir.Forever) -> bool:
    """Whether each iteration moves a counter by a constant, and indexes an array with it."""
    inside, always = list(walk.statements(loop.body)), list(_unconditional(loop.body))
    if not all(_is_brief(s) and not isinstance(s, ir.Call | ir.Intrinsic) for s in inside):
        return False
    stored = [target for statement in inside for target in walk.targets(statement)]
    return any(
        _is_an_index(s.target, always)
        for s in always
        if isinstance(s, ir.Store) and not s.target.indices and stored.count(s.target) == 1
        if _distance(s.value, s.target)
    )


def _unconditional(block: Block) -> Iterator[Stmt]:
    for statement in block:
        yield from (
            _unconditional(statement.body) if isinstance(statement, ir.Local) else [statement]
        )


def _is_an_index(counter: ir.Load, statements: list[Stmt]) -> bool:
    moving: list[ir.Expr] = [counter]

    def moves(value: ir.Expr) -> bool:
        if isinstance(value, ir.Op) and value.name == "select" and length_of_wrap(value):
            return moves(value.args[2])
        return any(_distance(value, other) is not None for other in moving)

    for statement in statements:
        certain = set(walk.targets(statement)).union(
            *map(walk.certain_loads, walk.expressions(statement))
        )
        if any(moves(index) for cell in certain for index in cell.indices):
            return True
        written = [cell for s in walk.statements((statement,)) for cell in walk.targets(s)]
        is_copy = isinstance(statement, ir.Store | ir.Let) and moves(statement.value)
        moving = [value for value in moving if value not in written]
        scalars = [cell for cell in written if not cell.indices]
        moving += ([statement.var] if isinstance(statement, ir.Let) else scalars) * is_copy
    return False


def _distance(a: ir.Expr, b: ir.Expr) -> int | None:
    is_int = a.type == b.type and a.type.is_integer and a.type.bits == 64 and a.type.lanes == 1
    return build.constant_of(build.subtract(a, b)) if is_int else None
