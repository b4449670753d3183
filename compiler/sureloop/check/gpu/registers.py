"""A loop whose iterations each load some cells into registers first, and store some last."""

from dataclasses import dataclass, replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block
from sureloop.ir.targets import Setting
from sureloop.rewrites.proposals import require


@dataclass(frozen=True)
class Held:
    register: ir.Load
    cell: ir.Load
    is_read: bool
    is_written: bool


def with_moves(held: tuple[Held, ...], body: Block) -> Block:
    """Lowering moves the cells of several iterations together, so their places must be plain."""
    indices = [index for each in held for index in each.cell.indices]
    require(not walk.reads_memory(*indices) and not walk.has_guard(*indices), "a held cell moves")
    loads = (ir.Store(each.register, each.cell) for each in held if each.is_read)
    stores = (ir.Store(each.cell, each.register) for each in held if each.is_written)
    return (ir.Local(tuple(each.register.array for each in held), (*loads, *body, *stores)),)


def in_registers(held: tuple[Held, ...], loop: ir.For) -> ir.For:
    return replace(loop, body=with_moves(held, loop.body))


def is_run(cell: ir.Load, index: ir.Var, setting: Setting) -> bool:
    """Whether neighbouring iterations have neighbouring cells."""
    array = cell.array
    moving = [axis for axis, place in enumerate(cell.indices) if walk.mentions([index], place)]
    if array.domain or array.interleaved or moving != [setting.unit_axis(array)]:
        return False
    terms = build.linear_terms(cell.indices[moving[0]])
    return terms.pop(index, 0) == 1 and not walk.mentions([index], *terms)
