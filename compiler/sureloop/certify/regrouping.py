"""Where a schedule changes the order of a reduction's steps, the source in that new order."""

from dataclasses import replace
from itertools import product

from sureloop.certify import program as model
from sureloop.certify.links import Link
from sureloop.certify.overlaps import Pair, shared_loops
from sureloop.certify.program import Buffer, Cell, Stmt
from sureloop.certify.reductions import reorderable


def is_regrouped(links: list[Link]) -> bool:
    """Whether some reduction's steps run in another order, even on one thread."""
    steps = [(link, name) for link in links if (name := reorderable(link.source.store))]
    pairs = product([step for step in steps if not step[0].source.store.guarded], repeat=2)
    return any(name == other and _overtakes(a, b) for (a, name), (b, other) in pairs)


def _overtakes(first: Link, second: Link) -> bool:
    a, b = first.source.store, second.source.store
    if a.target.buffer is not b.target.buffer:
        return False
    pair, depth = Pair(first.leaf, second.leaf), len(shared_loops(first.source, second.source))
    own, other = first.indices[:depth], second.indices[:depth]
    later = pair.before(own, other, "gt")
    later = later | pair.equal(own, other) if a.id > b.id else later
    same_cell = pair.equal(first.meant(a.target), second.meant(b.target))
    # Tiles that each work out the same sum, in places of their own, reorder nothing.
    places = [link.leaf.store.target for link in (first, second)]
    if places[0].buffer is places[1].buffer:
        same_cell &= pair.equal(places[0].position, places[1].position)
    return bool(same_cell & later & pair.both & pair.in_order())


def on_source_cells(target: Stmt, links: list[Link]) -> Stmt:
    """The target's loops. A cell spells its whole position, as its loops are not these."""
    by_id, plain = {link.leaf.store.id: link for link in links}, dict[Buffer, Buffer]()

    def visit(statement: Stmt) -> Stmt:
        if not isinstance(statement, model.Store):
            return model.map_children(statement, visit)
        link = by_id[statement.id]

        def meant(cell: Cell) -> Cell:
            bare = replace(cell.buffer, loops=(), shape=()) if cell.buffer.loops else cell.buffer
            return Cell(plain.setdefault(cell.buffer, bare), link.meant(cell))

        own = link.source.store
        value = model.with_loads(statement.value, map(meant, model.loads(own.value)))
        return replace(statement, target=meant(own.target), value=value)

    return visit(target)


def same_order(middle: Stmt, links: list[Link]) -> list[Link]:
    """From the target to the program that `on_source_cells` made of it."""
    pairs = zip(links, model.leaves(middle), strict=True)
    return [Link(link.leaf, own, own.indices, spelled=own.indices) for link, own in pairs]
