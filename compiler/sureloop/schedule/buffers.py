"""Lays out a stage's buffer: how long each axis is, and which slot a cell gets."""

from dataclasses import dataclass, field, replace

from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.polyhedral import bounds
from sureloop.polyhedral.accesses import cell_variables
from sureloop.polyhedral.affine import is_affine
from sureloop.polyhedral.region import Region
from sureloop.polyhedral.sets import Points, union
from sureloop.schedule.boxes import padded, side_of
from sureloop.schedule.instances import instances
from sureloop.schedule.plan import Band, Staged, Unbuildable, leaves


@dataclass(frozen=True)
class Storage:
    """`layouts` orders the declared axes of some temporaries. Buffers grow by hand or on a GPU."""

    layouts: dict[ir.Array, tuple[int, ...]] = field(default_factory=dict)
    may_grow: bool = False


@dataclass(frozen=True)
class Layout:
    """`fixed` has the index along each axis that the buffer does without."""

    slot: tuple[Expr, ...]
    shape: tuple[Expr, ...]
    fixed: dict[int, Expr]


@dataclass(frozen=True)
class Site:
    """A stage, with the bands around it and what holds there."""

    staged: Staged
    around: tuple[Band, ...]
    context: Points

    def cells(self, writes_only: bool = False) -> Points:
        return union(
            (instances(leaf, bands) & access.cells & self.context).for_some(
                [*leaf.statement.indices, *(band.index for band in bands[len(self.around) :])]
            )
            for leaf, bands in leaves(self.staged.body, self.around)
            for access in leaf.statement.accesses
            if access in self.staged.accesses and (access.writes or not writes_only)
        )

    def layout(self, region: Region, storage: Storage) -> Layout:
        staged, array = self.staged, self.staged.array
        axes = cell_variables(array)
        leading = region.temporaries[array] if staged.owner else axes
        declared = range(len(leading), len(axes))
        slots: dict[int, tuple[Expr, Expr]] = {n: (axes[n], array.shape[n]) for n in declared}
        boxed = [n for n, index in enumerate(leading) if not self._is_fixed(index)]
        if self._is_one_tile():
            boxed += [n for n in declared if not isinstance(array.shape[n], ir.Const)]
        touched, fixed = self.cells() if boxed else self.context, {}
        for n in boxed:
            others = [axis for axis in axes if axis is not axes[n]]
            if side := side_of(touched, axes[n], others, self.context):
                slots[n] = build.subtract(axes[n], side.start), build.integer(side.length)
                if side.length == 1:
                    fixed[n] = side.start
            elif n not in declared and storage.may_grow:
                along = touched.for_some([*others, *(band.index for band in self.around)])
                start, stop = bounds.limits(along, axes[n], region.surroundings.facts)
                length = build.op("max", build.subtract(stop, start), 0)
                slots[n] = build.subtract(axes[n], start), length
            elif n not in declared:
                raise Unbuildable(f"a buffer for {array.name} would grow with the arrays")
        for n, cells in self._window().items():
            length = build.integer(cells)
            if storage.may_grow and n in declared:
                length = build.op("min", array.shape[n], cells)
            slots[n] = build.op("mod", axes[n], cells), length
        order = staged.order or sorted(slots, key=lambda n: (n == staged.innermost, n))
        if staged.owner and array in storage.layouts:
            order = (*range(len(leading)), *(declared[n] for n in storage.layouts[array]))
        kept = [n for n in order if n in slots and n not in fixed and slots[n][1] != build.ONE]
        shape = [slots[n][1] for n in kept]
        if len(kept) > 1 and kept[-1] in boxed and (row := build.constant_of(shape[-1])):
            shape[-1] = build.integer(padded(row, array.type.bytes))
        return Layout(tuple(slots[n][0] for n in kept), tuple(shape), fixed)

    def _is_fixed(self, index: ir.Var) -> bool:
        uses = (leaf.statement for leaf, _ in leaves(self.staged.body))
        statement = next(s for s in uses if self.staged.accesses.intersection(s.accesses))
        return any(band.values.get(statement) is index for band in self.around)

    def _is_one_tile(self) -> bool:
        """Whether the storage is for one tile of a temporary, and all its cells are known."""
        statements = [leaf.statement for leaf, _ in leaves(self.staged.body)]
        tiled = any(s not in band.values for band in self.around for s in statements)
        return tiled and all(is_affine(*access.cell.indices) for access in self.staged.accesses)

    def _window(self) -> dict[int, int]:
        """The axis along which a temporary slides, and the cells that one iteration spans."""
        staged, band = self.staged, self.staged.body
        while isinstance(band, Staged):
            band = band.body
        if not staged.owner or not isinstance(band, Band) or staged.array not in band.windows:
            return {}
        touched = Site(replace(staged, body=band.body), (*self.around, band), self.context).cells()
        axes = cell_variables(staged.array)
        for n, axis in enumerate(axes):
            others = [other for other in axes if other is not axis]
            side = side_of(touched, axis, others, self.context)
            if side and touched.for_some(others).couples(axis, band.index):
                return {n: 1 << (side.length - 1).bit_length()}
        raise Unbuildable(f"no window of constant size holds what is needed of {staged.array.name}")
