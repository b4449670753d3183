"""A tile's skeleton: what each thread of a block runs, with the contraction's own code left out.

It is plain loops over shared and private arrays, with barriers, commits and waits. Its other
statements are the leaves below, which say which value they make or move. A value is an operand at a
row or a column and a position along the depth, or a cell's state after the steps before a position.
Rows and columns count from the tile's corner.

`schedule/gpu/contractions` proposes one, `check/gpu/tiles` validates it, and lowering fills it in.
"""

from dataclasses import dataclass
from typing import NamedTuple

from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr, Stmt

ROWS, COLUMNS = 0, 1
STATE = -1  # in the place of an operand's number

# What a block knows. Of the output, so many rows and columns are left from its corner on.
THREAD, DEPTH = ir.Var("thread"), ir.Var("depth")
LEFT = ir.Var("rows_left"), ir.Var("columns_left")
SLICES = ir.Var("first_slice"), ir.Var("last_slice")  # the block's share of the depth
# In a ragged contraction: the steps that some cell of the tile takes, and those that all take.
SOME = ir.Var("some_start"), ir.Var("some_stop")
EVERY = ir.Var("every_start"), ir.Var("every_stop")

Place = tuple[Expr, Expr]


@dataclass(frozen=True)
class Task:
    """What a skeleton must do. `sides` has each operand's, and a slice has `depth` steps.

    If it `starts_alike`, the code before the steps has no effect, and may be repeated.
    """

    lanes: tuple[int, int]
    threads: int
    depth: int = 1
    sides: tuple[int, ...] = ()
    starts_alike: bool = True
    is_ragged: bool = False


class Value(NamedTuple):
    """An operand has 0 for the lane that it does not depend on."""

    number: int
    row: Expr
    column: Expr
    position: Expr

    @property
    def place(self) -> Place:
        return self.row, self.column


def operand(number: int, side: int, lane: Expr, position: Expr) -> Value:
    return Value(number, *((lane, build.ZERO) if side == ROWS else (build.ZERO, lane)), position)


class Leaf(NamedTuple):
    """| Kind | Does |
    |---|---|
    | fetch | Starts to copy the operand from memory to the target |
    | move | Copies the value from its source to the target |
    | start | Runs the code before the steps, which gives the state |
    | step | Takes the step at the position, from the state and the operands in its sources |
    | tested_step | The same, if the cell has that step |
    | finish | Runs the code after the steps, from the state |
    | visit | Runs some code for the cell, in a skeleton that does nothing else |
    """

    kind: str
    value: Value
    sources: tuple[ir.Load, ...] = ()
    target: ir.Load | None = None

    @property
    def statement(self) -> Stmt:
        args = build.integer(self.value.number), *self.value[1:], *self.sources
        return ir.Intrinsic(f"leaf {self.kind}", args, (self.target,) if self.target else ())


def leaf_of(statement: Stmt) -> Leaf | None:
    if not isinstance(statement, ir.Intrinsic) or not statement.name.startswith("leaf "):
        return None
    number, row, column, position, *sources = statement.args
    assert isinstance(number, ir.Const)
    cells = tuple(cell for cell in sources if isinstance(cell, ir.Load))
    value = Value(int(number.value), row, column, position)
    return Leaf(statement.name.removeprefix("leaf "), value, cells, *statement.writes)


def nearest(side: int, lane: Expr) -> Expr:
    """Past the output's edge, a tile repeats its last row or column."""
    return build.op("min", lane, build.subtract(LEFT[side], 1))
