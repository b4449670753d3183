"""The class of each read: uniform, affine or non-affine."""

from collections.abc import Iterator
from dataclasses import dataclass

from sureloop.analysis.sites import Site
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.ir.printer import show
from sureloop.polyhedral.affine import is_affine

CLASSES = ("uniform", "affine", "non-affine")


@dataclass(frozen=True)
class Read:
    cell: str
    line: int | None
    kind: str


def classify(sites: list[Site]) -> list[Read]:
    found: dict[tuple[str, int | None], str] = {}
    for site, cell, kind in _classes(sites):
        if not _only_copies(site) or kind != "uniform":
            key = cell.position.text if cell.position else show(cell), _line_of(cell)
            found[key] = max(kind, found.get(key, kind), key=CLASSES.index)
    return [Read(*key, kind) for key, kind in found.items()]


def _only_copies(site: Site) -> bool:
    """To or from an array that the user never named."""
    is_copy = isinstance(site.statement, ir.Store) and isinstance(site.statement.value, ir.Load)
    return is_copy and any(cell.array.is_artificial for cell in (*site.reads, *site.writes))


def _line_of(cell: ir.Load) -> int | None:
    return cell.position.line if cell.position else None


def _classes(sites: list[Site]) -> Iterator[tuple[Site, ir.Load, str]]:
    for number, site in enumerate(sites):
        result = result_of(sites, number, same_loops=True)
        loops = [loop.index for loop in site.place.loops]
        for cell in site.reads:
            anchor = moving(result, loops) if result else _indexing(site, sites)
            indices = moving(cell, loops)
            if not is_affine(*cell.indices) or _is_steered(cell, site):
                yield site, cell, "non-affine"
            elif len(indices) == len(anchor) and all(map(_is_shift, indices, anchor)):
                yield site, cell, "uniform"
            else:
                yield site, cell, "affine"


def result_of(sites: list[Site], number: int, same_loops: bool) -> ir.Load | None:
    """The array cell that a statement writes, or else the next one that its loops write."""
    loops = [loop.index for loop in sites[number].place.loops]
    for later in sites[number:]:
        own = [loop.index for loop in later.place.loops]
        if own[:1] != loops[:1] or (same_loops and own[: len(loops)] != loops):
            break
        if later.writes and own == loops[: len(own)]:
            return later.writes[0]
    return None


def moving(cell: ir.Load, loops: list[ir.Var]) -> list[Expr]:
    return [index for index in cell.indices if not set(walk.variables(index)).isdisjoint(loops)]


def _indexing(site: Site, sites: list[Site]) -> list[Expr]:
    """The indices of its loops, but for those such as time, which no cell's place depends on."""
    cells = (cell for other in sites for cell in (*other.reads, *other.writes))
    used = set(walk.variables(*cells))
    return [loop.index for loop in site.place.loops if loop.index in used]


def _is_steered(cell: ir.Load, site: Site) -> bool:
    """Whether an index comes from a loop whose own bounds are not affine."""
    modelled = (*site.place.counted, *site.place.merged)
    steered = {loop.index for loop in site.place.loops if loop.index not in modelled}
    return not steered.isdisjoint(walk.variables(cell))


def _is_shift(index: Expr, anchor: Expr) -> bool:
    return build.constant_of(build.subtract(index, anchor)) is not None
