"""Chooses the sums down columns that a grid starts. `check/gpu/folds.py` judges them."""

from collections.abc import Iterator

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.build import parts
from sureloop.ir.loops import is_loop
from sureloop.ir.nodes import Expr, Mode

_FEW_COLUMNS, _MANY_ROWS = 65536, 16384
_LEAST_ROWS = 32  # for each thread
_MOST_RESULTS = 1 << 20


def first_fold(columns: ir.For) -> Iterator[ir.For]:
    """A team's loop that cannot fail, and that needs nothing of its task but the column."""
    if columns.tag.mode is not Mode.BLOCKS or columns.tag.lanes == 1 or columns.reductions:
        return
    private = set(walk.declared_arrays(columns.body))
    for loop in walk.statements(columns.body):
        if is_loop(loop, Mode.TEAM):
            break
        is_start = isinstance(loop, ir.Store) and loop.target.array in private
        if not (is_start or isinstance(loop, ir.Local)) or walk.has_guard(*walk.expressions(loop)):
            return
    else:
        return
    own = {*walk.declared_arrays(loop.body), *(scalar for scalar, _ in loop.reductions)}
    written = set(walk.written_arrays(columns.body)) - own
    is_plain = all(
        isinstance(s, ir.Store | ir.If | ir.Let | ir.Local) for s in walk.statements(loop.body)
    )
    guards = (e.guard for e in walk.all_expressions(loop.body) if isinstance(e, ir.Op))
    if not is_plain or any(guard and guard.raises for guard in guards):
        return
    is_alone = written.isdisjoint(cell.array for cell in walk.cells(loop.body))
    is_box = columns.index not in walk.variables(loop.start, loop.stop)
    if loop.reductions and is_alone and is_box:
        yield loop


def plan_for(columns: ir.For, height: Expr, width: Expr) -> tuple[Expr, Expr, ir.Tag]:
    """How many threads share a column, the test that the grid repays its launch, and its tag."""
    affordable = parts(build.integer(_MOST_RESULTS), build.op("max", width, 1))
    is_tall = build.compare("lt", width, _FEW_COLUMNS), build.compare("ge", height, _MANY_ROWS)
    groups = build.op("min", parts(height, _LEAST_ROWS), affordable)
    return groups, build.all_of(is_tall), ir.Tag(Mode.GRID, max(columns.tag.lanes // 2, 1))
