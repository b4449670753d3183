"""One iteration of a double-buffered loop, as two programs for a certificate.

    both[0] = u                     ->  both[0] = u            own = u
    for t:                              both[1] = f(both[0])   new = f(own); own = new
      both[1 - t % 2] = f(both[t % 2])  u = both[1]            u = own
    u = both[steps % 2]

The loop then follows by induction, if each iteration's old plane is the last one's new. That much
is checked here, and trusted. The buffered code is the certificate's source, as it has more cells.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

from sureloop.certify.program import Outside
from sureloop.fusion.steps import flattened
from sureloop.ir import build, origins, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.rewrites.sites import are_equal

_EARLIEST = (build.integer(-(1 << 62)),) * 16  # before any iteration of a statement's loops
# The copies that the pass adds have no origin, and take these numbers for a while.
_COPY_IN, _COPY_OUT = -1, -2
_MARGINS, _AT_EXITS = -1000, -1_000_000


def _require(holds: object) -> None:
    if not holds:
        raise Outside("its planes do not take turns")


@dataclass(frozen=True)
class Buffered:
    """`loop` is the old one. `margins` come before it only if no iteration copies them."""

    loop: ir.For | ir.Forever
    both: ir.Array
    copy_in: Stmt
    margins: Block
    body: Block  # of the new loop, on the planes 0 and 1, with `flip` where they change roles
    flip: Stmt | None
    copy_out: Callable[[Expr], Stmt]

    @property
    def array(self) -> ir.Array:
        (store,) = _stores(self.copy_in)
        _require(isinstance(store.value, ir.Load))
        return store.value.array  # type: ignore[union-attr]


def buffered_in(old: Stmt, new: Stmt) -> Buffered:
    """Raises Outside."""
    _require(isinstance(new, ir.Local) and len(new.body) > 2)
    assert isinstance(new, ir.Local)
    (both, *counter), (copy_in, *margins, looping, after) = new.arrays, new.body
    if isinstance(old, ir.Labelled) and isinstance(looping, ir.Labelled):
        _require(old.label is looping.label and len(old.body) == len(looping.body) == 1)
        old, looping = old.body[0], looping.body[0]
    _require(
        isinstance(old, ir.For | ir.Forever) and origins.head_of(old) == origins.head_of(looping)
    )
    assert isinstance(old, ir.For | ir.Forever) and isinstance(looping, ir.For | ir.Forever)
    body, flip = looping.body, None
    match counter, body, after:
        case [plane], (ir.Let(var, read, inner),), ir.Let(last, final, (copy,)):
            _require(
                read == final == ir.Load(plane) and margins[-1:] == [ir.Store(read, build.ZERO)]
            )
            flip = ir.Store(ir.Load(plane), build.subtract(1, var))
            stores = [s for step in inner for s in _stores(step) if s.target.array is plane]
            _require(stores == [flip] and flip in flattened(inner)[0])
            del margins[-1]
            numbers: tuple[Expr, Expr] = var, last
            body, after = inner, copy
        case _:
            _require(not counter and isinstance(old, ir.For) and not walk.escaping_labels(body))
            assert isinstance(old, ir.For)
            _require(old.start == build.ZERO)
            numbers = (
                build.op("mod", old.index, 2),
                build.op("mod", build.op("max", old.stop, 0), 2),
            )
    planes = {numbers[0]: build.ZERO, build.subtract(1, numbers[0]): build.ONE}

    def copy_out(plane: Expr) -> Stmt:
        return _on_planes((after,), both, {numbers[1]: plane})[0]

    return Buffered(
        old, both, copy_in, tuple(margins), _on_planes(body, both, planes), flip, copy_out
    )


def _stores(statement: Stmt) -> list[ir.Store]:
    return [inner for inner in walk.statements((statement,)) if isinstance(inner, ir.Store)]


def _on_planes(block: Block, both: ir.Array, planes: dict[Expr, Expr]) -> Block:
    def placed(cell: Expr) -> Expr:
        if not isinstance(cell, ir.Load) or cell.array is not both:
            return cell
        found = [fixed for own, fixed in planes.items() if are_equal(own, cell.indices[0])]
        _require(found)
        return ir.Load(both, (found[0], *cell.indices[1:]), cell.position)

    return walk.rewrite_block(block, placed)


def one_iteration(found: Buffered) -> tuple[Block, Block]:
    """The buffered program and the plain one, with the first's numbers on both."""
    array, both, own = found.array, found.both, replace(found.array, intent=None)
    steps, declared = flattened(found.body)
    plain, plain_declared = flattened(found.loop.body)
    kept = origins.numbers_in(found.body)
    copies = [
        step for step in plain if _stores(step) and kept.isdisjoint(origins.numbers_in((step,)))
    ]
    _require(len(copies) == 1 and len(_stores(copies[0])) == 1)
    flip = next(s for s in plain[plain.index(copies[0]) :] if array in walk.written_arrays((s,)))
    if found.margins:
        # They are copied once, which is right if no iteration stores anywhere else than its box.
        targets = [s.target for step in steps for s in _stores(step) if s.target.array is both]
        writes = [s for step in plain for s in _stores(step) if s.target.array is array]
        _require(len(writes) == 1 and all(target.indices[0] == build.ONE for target in targets))
        steps = [*_moved(found.margins, array, lambda at: ir.Load(both, (build.ZERO, *at))), *steps]

    buffered, margins, is_flipped = [_marked(found.copy_in, _COPY_IN)], list[Stmt](), False
    for step in steps:
        if step == found.flip:
            is_flipped = True
        elif not origins.numbers_in((step,)) and _stores(step):
            margins.append(_marked(step, _MARGINS - len(margins)))
            buffered.append(margins[-1])
        else:
            buffered += _leaving(step, found.copy_out(build.integer(int(is_flipped))))
    buffered.append(_marked(found.copy_out(build.ONE), _COPY_OUT))

    # Wherever the first copies a margin, the second copies those cells to themselves.
    idle = _moved(tuple(margins), both, lambda at: ir.Load(own, at[1:]))
    _require(all(store.target == store.value for step in idle for store in _stores(step)))
    expected = [_marked(_copy(own, array), _COPY_IN)]
    for step in plain:
        expected += _leaving(walk.replace_arrays((step,), {array: own})[0], _copy(array, own))
        expected += idle if step is flip else ()
    expected.append(_marked(_copy(array, own), _COPY_OUT))
    first = ir.Local((both, *declared), tuple(buffered))
    return _renumbered(first, ir.Local((own, *plain_declared), tuple(expected)), own)


def _moved(block: Block, array: ir.Array, cell: Callable[[tuple[Expr, ...]], Expr]) -> Block:
    return walk.rewrite_block(
        block, lambda e: cell(e.indices) if isinstance(e, ir.Load) and e.array is array else e
    )


def _copy(target: ir.Array, source: ir.Array) -> Stmt:
    view = build.whole(target)
    return build.loops_over(
        view.axes, view.shape, (ir.Store(view.cell, ir.Load(source, view.axes)),)
    )[0]


def _marked(copy: Stmt, number: int) -> Stmt:
    def mark(store: Stmt) -> Block:
        return (
            replace(store, origin=ir.Origin(number, ())) if isinstance(store, ir.Store) else store,
        )

    return walk.rewrite_statements((copy,), mark)[0]


def _leaving(step: Stmt, copy_out: Stmt) -> Block:
    """With the copy before each jump out of the loop."""
    labels = walk.escaping_labels((step,))

    def leave(jump: Stmt) -> Block:
        if not isinstance(jump, ir.Exit) or jump.label not in labels or not jump.origin:
            return (jump,)
        return _marked(walk.clone((copy_out,))[0], _AT_EXITS - jump.origin.number), jump

    return walk.rewrite_statements((step,), leave)


def _renumbered(buffered: ir.Local, plain: ir.Local, own: ir.Array) -> tuple[Block, Block]:
    """The copy that the pass has dropped only carries a cell of one plane."""

    def numbers(block: Block) -> list[int | None]:
        traceable = (s for s in walk.statements(block) if isinstance(s, ir.Traceable))
        return [s.origin.number if s.origin else None for s in traceable]

    new_numbers = {old: new for new, old in enumerate(numbers((buffered,)))}
    old_numbers, latest = iter(numbers((plain,))), -1

    def relabelled(statement: Stmt) -> Stmt:
        nonlocal latest
        if isinstance(statement, ir.Traceable) and (origin := statement.origin):
            if (number := new_numbers.get(next(old_numbers))) is not None:
                origin, latest = replace(origin, number=number), max(latest, number)
            else:
                assert isinstance(statement, ir.Store)
                cell = build.integer(int(statement.target.array is own)), *statement.target.indices
                origin = ir.Origin(latest + 1, _EARLIEST, (), buffered.arrays[0], cell)
            statement = replace(statement, origin=origin)
        return walk.map_blocks(statement, lambda inner: tuple(map(relabelled, inner)))

    return origins.traced((buffered,)), tuple(map(relabelled, origins.traced((plain,))))
