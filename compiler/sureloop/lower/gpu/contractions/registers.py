"""Fills in the skeleton of a tile that works in registers, with the contraction's own code.

    step(row, column, position, held[r, c], a_run[r], b_run[c])
        ->  acc_held[r, c] = acc_held[r, c] + a_run[r] * b_run[c]

An array of states becomes one for each scalar that passes through the steps.
"""

from collections.abc import Callable
from dataclasses import replace

from sureloop.check.gpu.contractions import DIVIDED_DEPTH_LIMIT, Contraction, Nest
from sureloop.ir import build, tiles, walk
from sureloop.ir import nodes as ir
from sureloop.ir.axes import location, origin
from sureloop.ir.build import parts
from sureloop.ir.cooperative import WAIT, is_sync
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.targets import Setting
from sureloop.ir.tiles import STATE, Leaf, Place, Task, leaf_of
from sureloop.language.types import INT
from sureloop.lower.gpu.contractions.skeletons import skeleton_of_tile
from sureloop.lower.gpu.contractions.tiles import BARRIER, Tile
from sureloop.lower.gpu.failures import caught
from sureloop.schedule.gpu.contractions.choices import runs_down
from sureloop.schedule.gpu.contractions.shapes import RegisterShape, Work, is_unrolled
from sureloop.schedule.gpu.contractions.tiles import Request, Staged

_LANE = ir.Var("lane")

Cells = dict[ir.Array, ir.Load]  # where each scalar is kept


def carried_scalars(nest: Nest) -> list[ir.Array]:
    """Those whose values pass through the steps."""
    early, late = (_mentioned(b) for b in (nest.before + nest.step, nest.step + nest.after))
    return [scalar for scalar in nest.scalars if scalar in early and scalar in late]


def work_of(contraction: Contraction) -> Work:
    nest, operands = contraction.nest, [(o.side, o.var.type.bytes) for o in contraction.operands]
    return Work(nest.step, walk.can_fail(nest.step), carried_scalars(nest), operands)


def in_registers(tile: Tile, shape: RegisterShape, setting: Setting) -> Block:
    contraction, nest = tile.contraction, tile.contraction.nest
    operands = tuple(
        Staged(o.side, o.var.type.bytes, runs_down(o.value, contraction, setting))
        for o in contraction.operands
    )
    sides = tuple(operand.side for operand in operands)
    task = Task(shape.lanes, shape.threads, shape.depth, sides, nest.starts_alike, bool(nest.reach))
    visits = tile.visit_for(nest.before), tile.visit_for(nest.after)
    skeleton = skeleton_of_tile(
        Request(task, shape, operands, *visits, is_unrolled(shape, work_of(contraction)))
    )
    slices = tile.steps_taken(parts(nest.depth.size, shape.depth))
    values = {tiles.DEPTH: nest.depth.size, **dict(zip(tiles.SLICES, slices, strict=True))}

    def filled(*reaches: Expr) -> Block:
        known = values | dict(zip((*tiles.SOME, *tiles.EVERY), reaches, strict=False))
        placed = tile.placed(skeleton, known)
        return _Filler(tile, placed).block(placed, in_loop=False)

    return tile.launch(_with_reaches(tile, filled) if nest.reach else filled())


def _with_reaches(tile: Tile, then: Callable[..., Block]) -> Block:
    """Passes on the range of steps that some cell of the tile takes, and the one that all do."""
    nest = tile.contraction.nest
    assert nest.reach
    (start, stop), size = nest.reach, nest.depth.size
    folds = ("min", start, size), ("max", stop, 0), ("max", start, 0), ("min", stop, size)
    cells = [ir.Load(ir.Array(f"{name}_reach", INT)) for name, _, _ in folds]
    starts, steps, ends = [], [], []
    for cell, (name, value, neutral) in zip(cells, folds, strict=True):
        starts.append(ir.Store(cell, build.integer(neutral)))
        steps.append(ir.Store(cell, build.op(name, cell, value)))
        ends.append(ir.Store(cell, build.op(f"team_reduce_{name}", cell)))
    search = *starts, *tile.each_cell(lambda _: tuple(steps), at_speed=False), *ends
    inside = (build.op("max", cell, 0) for cell in cells)
    return (ir.Local(tuple(cell.array for cell in cells), (*search, *then(*inside))),)


class _Filler:
    """`arrays` has, for each of the skeleton's, a real one for each thing that it holds."""

    def __init__(self, tile: Tile, skeleton: Block) -> None:
        self.tile, self.nest, self.operands = tile, tile.contraction.nest, tile.contraction.operands
        self.carried = carried_scalars(self.nest)
        self.arrays: dict[ir.Array, dict[ir.Array | ir.Var, ir.Array]] = {}
        self.starts: dict[tuple[int, Expr, Expr], tuple[ir.Array, Block]] = {}
        self.may_have_failed = self.has_stepped = False
        for leaf in filter(None, map(leaf_of, walk.statements(skeleton))):
            if leaf.target and (array := leaf.target.array) not in self.arrays:
                self.arrays[array] = {
                    each: replace(array, name=f"{each.name}_{array.name}", type=each.type)
                    for each in self.held_by(leaf, array)
                }

    def held_by(self, leaf: Leaf, array: ir.Array) -> list[ir.Array | ir.Var]:
        """Shared memory has only what the code before the steps gives, or the code after takes."""
        if leaf.value.number != STATE:
            return [self.operands[leaf.value.number].var]
        used = _mentioned(self.nest.before if leaf.kind == "start" else self.nest.after)
        return [scalar for scalar in self.carried if scalar in used or not array.shared]

    def cells(self, cell: ir.Load | None) -> Cells:
        assert cell
        own = self.arrays[cell.array].items()
        return {s: ir.Load(array, cell.indices) for s, array in own if isinstance(s, ir.Array)}

    def only_cell(self, cell: ir.Load | None) -> ir.Load:
        assert cell
        (array,) = self.arrays[cell.array].values()
        return ir.Load(array, cell.indices)

    def block(self, block: Block, in_loop: bool) -> Block:
        return tuple(new for statement in block for new in self.statement(statement, in_loop))

    def statement(self, statement: Stmt, in_loop: bool) -> Block:
        if statement == BARRIER and self.may_have_failed and not in_loop:
            self.may_have_failed = False
            return self.tile.leave_if_failed()
        if is_sync(statement) and statement.name == WAIT:
            return (ir.Intrinsic(f"{WAIT}<{build.constant_of(statement.args[0])}>"),)
        inside = list(walk.statements((statement,)))
        kinds = {leaf.kind for leaf in map(leaf_of, inside) if leaf}
        if "fetch" not in kinds and not any(map(is_sync, inside)):
            done = self.alone((statement,))
            if "finish" in kinds or not walk.can_fail(done):
                return done
            self.may_have_failed = True
            return (caught(done),)
        match statement:
            case ir.For(body=(only,)) if (leaf := leaf_of(only)) and not self.tile.is_plain:
                return self.fetches(statement, leaf)
            case ir.Local(arrays, body):
                known, body = set(self.starts), self.block(body, in_loop)
                new = [self.starts.pop(key) for key in list(self.starts) if key not in known]
                body = *(s for _, prepare in new for s in prepare), *body
                return (ir.Local((*self.declared(arrays), *(array for array, _ in new)), body),)
        if leaf := leaf_of(statement):
            assert self.tile.is_plain
            return self.leaf(leaf)
        is_loop = in_loop or isinstance(statement, ir.For)
        return (walk.map_blocks(statement, lambda inner: self.block(inner, is_loop)),)

    def declared(self, arrays: tuple[ir.Array, ...]) -> tuple[ir.Array, ...]:
        return tuple(own for array in arrays for own in self.arrays[array].values())

    def alone(self, block: Block) -> Block:
        """Code in which threads do not meet."""
        done: list[Stmt] = []
        for statement in block:
            if leaf := leaf_of(statement):
                done += self.leaf(leaf)
            elif found := self.tile.jammed(statement, self.effects):
                done += found
            elif isinstance(statement, ir.Local):
                done.append(ir.Local(self.declared(statement.arrays), self.alone(statement.body)))
            else:
                done.append(walk.map_blocks(statement, self.alone))
        return tuple(done)

    def effects(self, leaf: Leaf) -> Block:
        """The code before the steps or after them."""
        nest, scalars = self.nest, {scalar: ir.Load(scalar) for scalar in self.carried}
        if leaf.kind == "start":
            return walk.scoped(
                nest.scalars, (*nest.before, *self.carry(self.cells(leaf.target), scalars))
            )
        taken = self.carry(scalars, self.cells(leaf.sources[0]), is_late=True)
        return walk.scoped(nest.scalars, (*taken, *nest.after))

    def leaf(self, leaf: Leaf) -> Block:
        nest, tile, (number, *_, position) = self.nest, self.tile, leaf.value
        if number != STATE:
            operand = self.operands[number]
            source = self.only_cell(*leaf.sources) if leaf.sources else operand.value
            assert isinstance(source, ir.Load)
            move = tile.carry(self.only_cell(leaf.target), source, operand.value)
            return nest.depth.at(
                position, tile.at(operand.side, leaf.value.place[operand.side], (move,))
            )
        if leaf.kind == "move":
            return self.at(
                leaf.value.place, self.moved(self.cells(leaf.target), self.cells(*leaf.sources))
            )
        if leaf.kind in ("start", "finish"):
            is_harmless = leaf.kind == "start" and nest.starts_alike
            body = self.effects(leaf)
            return self.at(leaf.value.place, body if is_harmless else tile.where_wanted(body))
        state, *runs = leaf.sources
        assert state == leaf.target and not state.array.shared
        self.has_stepped, held = True, self.cells(state)
        values = {o.var: self.only_cell(run) for o, run in zip(self.operands, runs, strict=True)}
        body = walk.substitute_block(nest.step, dict(values.items()))
        body = walk.rewrite_block(
            body, lambda e: held.get(e.array, e) if isinstance(e, ir.Load) else e
        )
        body = (ir.If(nest.reached, body),) if leaf.kind == "tested_step" else body
        return nest.depth.at(position, self.at(leaf.value.place, body))

    def at(self, place: Place, body: Block) -> Block:
        for side, lane in enumerate(place):
            body = self.tile.at(side, lane, body)
        return body

    def moved(self, to: Cells, source: Cells) -> Block:
        """Before the steps, a scalar that has no value yet is given one."""
        if self.has_stepped:
            return self.carry(to, source, is_late=True)
        scalars = {scalar: ir.Load(scalar) for scalar in self.carried}
        return (ir.Local(tuple(scalars), (*self.carry(scalars, source), *self.carry(to, scalars))),)

    def carry(self, to: Cells, source: Cells, is_late: bool = False) -> Block:
        """For the scalars that both have."""
        both = [scalar for scalar in to if scalar in source]
        return tuple(self.tile.carry(to[s], source[s], ir.Load(s), is_late) for s in both)

    def fetches(self, loop: ir.For, leaf: Leaf) -> Block:
        """Of one step, for evenly spaced lanes. Their part of each address is worked out once."""
        (number, *_, position), depth, index = leaf.value, self.nest.depth, loop.index
        operand, target = self.operands[number], self.only_cell(leaf.target)
        assert isinstance(operand.value, ir.Load)
        lane, (down, across) = leaf.value.place[operand.side], depth.parts(operand.value)
        apart = build.linear_terms(target.indices[-1]).get(index, 0)
        others = build.subtract(target.indices[-1], build.scale(index, apart))
        first = replace(target, indices=(*target.indices[:-1], others))
        assert index not in walk.variables(position, first) and loop.start == build.ZERO
        if (key := (number, loop.stop, walk.substitute(lane, {index: _LANE}))) not in self.starts:
            array = ir.Array(f"{operand.var.name}_starts", INT, (loop.stop,))
            start = ir.Store(
                ir.Load(array, (index,)), build.op("cuda_tiles::settled", location(across))
            )
            self.starts[key] = (
                array,
                walk.clone((replace(loop, body=self.tile.at(operand.side, lane, (start,))),)),
            )
        starts = ir.Load(self.starts[key][0], (build.ZERO,))
        offset = build.op("sub", location(down), location(origin(down)))
        name = f"tiles::copy_cells<{build.constant_of(loop.stop)}, {apart}>"
        addresses = build.op("address", first), build.op("address", starts)
        if len(depth.extents) > 1:
            position = build.op("and", position, DIVIDED_DEPTH_LIMIT)
        return depth.at(position, (ir.Intrinsic(name, (*addresses, offset), (first,)),))


def _mentioned(block: Block) -> set[ir.Array]:
    return {cell.array for cell in walk.cells(block)}
