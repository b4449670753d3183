"""What each step of a hand-written schedule does to an outline. See docs/guides/schedules.md.

A step returns whether it found its loops, since they may be in another region. It checks nothing.
"""

import ast
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral.affine import is_affine
from sureloop.polyhedral.region import Statement
from sureloop.schedule.analyst import Analyst
from sureloop.schedule.by_hand.outline import Loop, Outline
from sureloop.schedule.nest import Axis
from sureloop.schedule.plan import Unbuildable

_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.FloorDiv: "floordiv",
    ast.Mod: "mod",
}


def split(outline: Outline, loop: str, size: int) -> bool:
    found = outline.named(loop)
    for old in found:
        tiles = {s: build.op("floordiv", value, size) for s, value in old.values.items()}
        points = {s: build.op("mod", value, size) for s, value in old.values.items()}
        outer = replace(old, name=f"{old.name}_outer", values=tiles, packs={}, computed=[])
        inner = replace(old, name=f"{old.name}_inner", values=points, accumulators=[], windows=[])
        untagged = (
            inner if old.tag.mode in (ir.Mode.THREADS, ir.Mode.GRID, ir.Mode.BLOCKS) else outer
        )
        untagged.tag = ir.Tag()
        for own in outline.loops.values():
            if old in own:
                own[own.index(old) : own.index(old) + 1] = outer, inner
    return bool(found)


def tile(outline: Outline, loops: Sequence[str], sizes: Sequence[int]) -> bool:
    """The loops over the tiles go outside all those within a tile."""
    if not any(all(_find(own, label) for label in loops) for own in outline.loops.values()):
        return False
    for label, size in zip(loops, sizes, strict=True):
        split(outline, label, size)
    parts = [_suffixed(label, part) for part in ("outer", "inner") for label in loops]
    return _reorder(outline, lambda own: [found for p in parts if (found := _find(own, p))])


def interchange(outline: Outline, first: str, second: str) -> bool:
    def swapped(own: list[Loop]) -> list[Loop]:
        pair = [loop for loop in own if loop in (_find(own, first), _find(own, second))]
        return pair[::-1] if len(pair) == 2 else []

    return _reorder(outline, swapped)


def _reorder(outline: Outline, arrange: Callable[[list[Loop]], list[Loop]]) -> bool:
    """Some loops change places. Namesakes that move out of one loop become one."""
    risen: dict[tuple[str, tuple[Loop, ...], Loop], Loop] = {}
    changed = False
    for statement, own in outline.loops.items():
        arranged, before = arrange(own), list(own)
        for place, loop in zip(sorted(map(own.index, arranged)), arranged, strict=True):
            own[place], changed = loop, True
            if place < before.index(loop):
                own[place] = risen.setdefault((loop.name, tuple(own[:place]), before[place]), loop)
                own[place].values[statement] = loop.values[statement]
    return changed


def skew(outline: Outline, loop: str, by: str, factor: int) -> bool:
    pairs = [
        (statement, skewed, other)
        for statement, own in outline.loops.items()
        if (skewed := _find(own, loop)) and (other := _find(own, by)) and other is not skewed
    ]
    for s, skewed, other in pairs:
        skewed.values[s] = build.add(skewed.values[s], build.scale(other.values[s], factor))
    return bool(pairs)


def shift(outline: Outline, loop: str, by: int) -> bool:
    return _revalue(outline, loop, lambda value: build.add(value, by))


def reverse(outline: Outline, loop: str) -> bool:
    return _revalue(outline, loop, lambda value: build.scale(value, -1))


def _revalue(outline: Outline, label: str, change: Callable[[Expr], Expr]) -> bool:
    for loop in (found := outline.named(label)):
        loop.values = {statement: change(value) for statement, value in loop.values.items()}
    return bool(found)


def remap(outline: Outline, loops: Sequence[str], to: Mapping[str, str | Sequence[str]]) -> bool:
    inside = [s for s, own in outline.loops.items() if all(_find(own, label) for label in loops)]
    made: dict[Loop, list[Loop]] = {}
    for number, statement in enumerate(inside):
        own = outline.loops[statement]
        old = [loop for loop in own if any(loop is _find(own, label) for label in loops)]
        names: dict[str, Expr] = {var.name: var for var in outline.setting.typical}
        names |= {loop.name: loop.values[statement] for loop in own}
        new = made.setdefault(old[0], [Loop(name, old[0].ordinal, {}) for name in to])
        for loop, texts in zip(new, to.values(), strict=True):
            if not isinstance(texts, str) and len(texts) != len(inside):
                raise Unbuildable(
                    f"{loop.name} has {len(texts)} values for {len(inside)} statements"
                )
            loop.values[statement] = _parse(
                texts if isinstance(texts, str) else texts[number], names
            )
        own[own.index(old[0]) : own.index(old[0])] = new
        own[:] = [loop for loop in own if loop not in old]
    return bool(inside)


def _parse(text: str, names: Mapping[str, Expr]) -> Expr:
    def value(node: ast.expr) -> Expr:
        match node:
            case ast.Constant(int(number)) if abs(number) < 1 << 31:
                return build.integer(int(number))
            case ast.Name(name) if name in names and names[name].type.is_integer:
                return build.as_int(names[name])
            case ast.UnaryOp(ast.USub(), operand):
                return build.scale(value(operand), -1)
            case ast.BinOp(left, operator, right) if type(operator) in _OPERATORS:
                return build.tidy(build.op(_OPERATORS[type(operator)], value(left), value(right)))
        raise Unbuildable(f"{ast.unparse(node)} is not a loop, a size or a small whole number")

    try:
        found = value(ast.parse(text.strip(), mode="eval").body)
    except (SyntaxError, ValueError):
        raise Unbuildable(f"{text!r} is not an expression") from None
    if not is_affine(found):
        raise Unbuildable(f"{text} is not affine: it may multiply and divide only by constants")
    return found


def fuse(outline: Outline, first: str, second: str, shift: int) -> bool:
    """With one name twice, each loop of that name joins the one before it."""
    changed, statements = False, list(outline.loops)
    for earlier, later in zip(statements, statements[1:], strict=False):
        pairs = zip(outline.loops[earlier], outline.loops[later], strict=False)
        kept, gone = next(((a, b) for a, b in pairs if a is not b), (None, None))
        if kept and gone and kept.matches(first) and gone.matches(second):
            for statement in outline.inside(gone):
                own = outline.loops[statement]
                own[own.index(gone)] = kept
                kept.values[statement] = build.add(gone.values[statement], shift)
            changed = True
    return changed


def distribute(outline: Outline, loop: str) -> bool:
    for old in (found := outline.named(loop)):
        parts: dict[Loop | Statement, Loop] = {}
        for statement in outline.inside(old):
            own = outline.loops[statement]
            place = own.index(old)
            part = own[place + 1] if place + 1 < len(own) else statement
            new = replace(old, name=f"{old.name}_{len(parts) + 1}", values=dict(old.values))
            own[place] = parts.setdefault(part, new)
    return bool(found)


def parallel(outline: Outline, loop: str) -> bool:
    return _tag(outline, loop, lambda _: ir.Tag(ir.Mode.THREADS))


def bind(outline: Outline, loop: str, to: str) -> bool:
    mode = {"grid": ir.Mode.GRID, "blocks": ir.Mode.BLOCKS, "threads": ir.Mode.TEAM}[to]
    return _tag(outline, loop, lambda _: ir.Tag(mode))


def unroll(outline: Outline, loop: str, copies: int) -> bool:
    return _tag(outline, loop, lambda _: ir.Tag(copies=copies))


def jam(outline: Outline, loop: str, copies: int) -> bool:
    return _tag(outline, loop, lambda _: ir.Tag(ir.Mode.JAM, copies=copies))


def vectorize(outline: Outline, loop: str, lanes: int | None, copies: int) -> bool:
    def tag(found: Loop) -> ir.Tag:
        moves = {
            s: [found.index, *(i for i in s.indices if i in walk.variables(found.values[s]))][-1]
            for s in outline.inside(found)
        }
        axis = Axis(found.index, found.values, moves, 1)
        natural = Analyst(outline.region, outline.setting).vector_tag(moves, axis, copies)
        return replace(natural, lanes=lanes or natural.lanes)

    return _tag(outline, loop, tag)


def _tag(outline: Outline, label: str, tag: Callable[[Loop], ir.Tag]) -> bool:
    for loop in (found := outline.named(label)):
        if loop.tag not in (ir.Tag(), tag(loop)):
            raise Unbuildable(f"the {loop.name} loop has a way to run already; split it first")
        loop.tag = tag(loop)
    return bool(found)


def pack(outline: Outline, array: str, at: str, order: Sequence[int]) -> bool:
    for loop, found in (uses := _uses(outline, array, at)):
        own = len(outline.region.temporaries.get(found, ()))
        _require_permutation(order or range(len(found.shape) - own), found, own)
        loop.packs = {
            **loop.packs,
            array: (*range(own), *(own + n for n in order)) if order else (),
        }
    return bool(uses)


def accumulate(outline: Outline, array: str, over: str) -> bool:
    for loop, found in (uses := _uses(outline, array, over)):
        if not any(statement.writes(found) for statement in outline.inside(loop)):
            raise Unbuildable(f"the {loop.name} loop does not write {array}; pack it instead")
        loop.accumulators = [*loop.accumulators, array]
    return bool(uses)


def compute_at(outline: Outline, array: str, at: str) -> bool:
    uses = _temporary_uses(outline, array, at)
    readers = [
        loop for loop, found in uses if not any(s.writes(found) for s in outline.inside(loop))
    ]
    # A nest that has moved already brings its own inputs along.
    readers += [loop for loop in outline.named(at) if loop.computed and outline.temporaries(array)]
    for loop in (readers := readers[-1:]):
        loop.computed = [*loop.computed, array]
    return bool(readers)


def window(outline: Outline, array: str, along: str) -> bool:
    for loop, found in (uses := _temporary_uses(outline, array, along)):
        users = [s for s in outline.loops if any(a.cell.array is found for a in s.accesses)]
        if not set(users) <= set(outline.inside(loop)):
            raise Unbuildable(f"{array} is also used outside the {loop.name} loop; fuse first")
        loop.windows = [*loop.windows, array]
    return bool(uses)


def layout(outline: Outline, array: str, order: Sequence[int]) -> bool:
    for found in (arrays := outline.temporaries(array)):
        _require_permutation(order, found, len(outline.region.temporaries[found]))
        outline.layouts[found] = tuple(order)
    return bool(arrays)


def _uses(outline: Outline, name: str, label: str) -> list[tuple[Loop, ir.Array]]:
    return [
        (loop, array)
        for loop in outline.named(label)
        for array in dict.fromkeys(a.cell.array for s in outline.inside(loop) for a in s.accesses)
        if array.name == name
    ]


def _temporary_uses(outline: Outline, name: str, label: str) -> list[tuple[Loop, ir.Array]]:
    uses = _uses(outline, name, label)
    if any(array not in outline.region.temporaries for _, array in uses):
        raise Unbuildable(
            f"{name} is not a temporary of these loops, so all its cells must be kept"
        )
    return uses


def _require_permutation(order: Sequence[int], array: ir.Array, hidden: int) -> None:
    if sorted(order) != list(range(rank := len(array.shape) - hidden)):
        raise Unbuildable(f"the order must name each of the {rank} axes of {array.name} once")


def _find(own: list[Loop], label: str) -> Loop | None:
    return next((loop for loop in reversed(own) if loop.matches(label)), None)


def _suffixed(label: str, suffix: str) -> str:
    name, mark, ordinal = label.partition("#")
    return f"{name}_{suffix}{mark}{ordinal}"


STEPS: dict[str, Callable[..., bool]] = {
    step.__name__: step
    for step in (
        *(split, tile, interchange, skew, shift, reverse, remap, fuse, distribute),
        *(parallel, bind, unroll, jam, vectorize, pack, accumulate, compute_at, window, layout),
    )
}
