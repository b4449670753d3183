"""Reaching definitions: the one store whose value a load gets."""

from bisect import bisect_left
from dataclasses import dataclass

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral.affine import between, is_affine
from sureloop.polyhedral.sets import Points, intersection
from sureloop.rewrites.proposals import require
from sureloop.rewrites.sites import Instance, Loop, Site, Storage, are_equal


@dataclass(frozen=True, eq=False)
class Definition:
    """A guess that `writer` stores what `reader` finds at `indices`.

    Both are in terms of the loops around `within`, which is in the new code.
    """

    storage: Storage
    indices: tuple[Expr, ...]
    reader: Instance
    writer: Instance
    within: Site

    @property
    def store(self) -> ir.Store:
        assert isinstance(self.writer.site.statement, ir.Store)
        return self.writer.site.statement

    @property
    def own_loops(self) -> list[Loop]:
        """The writer's, that are not around the reader."""
        return _apart(self.writer.site, self.reader.site)


def definition_of(
    storage: Storage, indices: tuple[Expr, ...], reader: Instance, within: Site
) -> Definition | None:
    """By the last store before the reader in the text."""
    count = bisect_left(storage.writers, reader.site.number, key=lambda site: site.number)
    if not count or not isinstance(
        store := (site := storage.writers[count - 1]).statement, ir.Store
    ):
        return None
    own = _apart(site, reader.site)
    values = {**reader.values, **{loop.index: reader.value(loop.start) for loop in own}}
    for written, read in zip(store.target.indices, indices, strict=True):
        if found := _solved(written, own):
            index, sign, rest = found
            values[index] = build.scale(build.subtract(read, reader.value(rest)), sign)
    return Definition(storage, indices, reader, Instance(site, values), within)


def check_definition(found: Definition, is_in_bounds: bool) -> None:
    """Raises Rejected. A load of the old code is known to be in bounds."""
    writer, reader, name = found.writer.site, found.reader.site, found.storage.array.name
    controls = writer.scope.controls
    require(controls == reader.scope.controls[: len(controls)], f"{name} may not have been stored")
    solved = {one[0] for i in found.store.target.indices if (one := _solved(i, found.own_loops))}
    is_alone = all(loop.runs_once or loop.index in solved for loop in found.own_loops)
    require(is_alone, f"a cell of {name} is stored more than once")
    shared = len(writer.scope.all_loops) - len(found.own_loops)
    home = found.storage.scope
    require(home and len(home.all_loops) <= shared, f"{name} is not local")
    between_them = range(writer.number + 1, reader.number)
    repeated = [o.sites for o in (*found.own_loops, *_apart(reader, writer)) if not o.runs_once]
    for other in (other for other in found.storage.writers if other is not writer):
        is_apart = not any(other.number in sites for sites in (between_them, *repeated))
        require(is_apart, f"{name} is stored again before it is read")
    _check_cell(found, is_in_bounds)


def _check_cell(found: Definition, is_in_bounds: bool) -> None:
    name, at = found.storage.array.name, found.writer
    shape = map(found.reader.value, found.storage.array.shape)
    axes = list(zip(found.indices, shape, strict=True)) if is_in_bounds else []
    for written, read in zip(map(at.value, found.store.target.indices), found.indices, strict=True):
        is_only_cell = (read, build.ONE) in axes and are_equal(written, build.ZERO)
        require(is_only_cell or are_equal(written, read), f"another cell of {name} is used")
    for loop in found.own_loops:
        require(loop.stop, f"{name} is stored more than once")
        start, index, stop = at.value(loop.start), at.index(loop), at.value(loop.stop or loop.start)
        is_an_axis = any(are_equal(index, i) and are_equal(stop, n) for i, n in axes)
        if not (is_an_axis and start == build.ZERO) and not (loop.runs_once and index == start):
            is_known = is_affine(start, index, stop)
            is_stored = is_known and _reads(found, axes) <= between(start, index, stop)
            require(is_stored, f"a cell of {name} that is read is not stored")


def _reads(found: Definition, axes: list[tuple[Expr, Expr]]) -> Points:
    exists = (between(build.ZERO, index, n) for index, n in axes if is_affine(index, n))
    return found.within.scope.domain & intersection(exists)


def _apart(site: Site, other: Site) -> list[Loop]:
    return [loop for loop in site.scope.all_loops if other.number not in loop.sites]


def _solved(index: Expr, loops: list[Loop]) -> tuple[ir.Var, int, Expr] | None:
    """If the index is one of the loops' or its negative, plus a rest that has none of them."""
    terms, unknown = build.linear_terms(index), {loop.index for loop in loops}
    for var in unknown & terms.keys():
        sign = terms.pop(var)
        if abs(sign) == 1 and unknown.isdisjoint(walk.variables(*terms)):
            return var, sign, build.from_terms(terms)
        break
    return None
