"""Launches a box of GRID loops: the last along x, the one before along y, and the rest along z."""

from sureloop.errors import Position
from sureloop.ir import build, places
from sureloop.ir import nodes as ir
from sureloop.ir.loops import perfect_nest, total_trips
from sureloop.ir.nodes import Block, Expr
from sureloop.lower.gpu.dealing import Place, counts_along, deal_box
from sureloop.lower.guards import flatten_guards
from sureloop.schedule.gpu.launches import wanted_width


def launch_grid(nest: ir.For, at: Position) -> Block:
    *outer, x = loops = perfect_nest(nest)
    y, planes = (outer[-1], outer[:-1]) if outer else (None, [])
    depth, size, width, height = map(ir.Var, ("depth", "block_size", "width", "height"))
    columns, across = counts_along(x, width, is_along_x=True)
    rows, down = counts_along(y, height, is_along_x=False) if y else (build.ONE, build.ONE)
    counts = {
        ir.Var(f"{o.index.name}_blocks"): counts_along(o, build.ONE, False)[1] for o in planes
    }
    values: dict[ir.Var, Expr] = {
        **counts,
        depth: total_trips(counts, at),
        size: build.op("cuda_shapes::block_size", columns, rows, depth),
        width: build.op("cuda_shapes::block_width", size, columns, rows, wanted_width(y)),
        height: build.op("floordiv", size, width) if y else build.ONE,
    }
    own = [
        Place(plane, build.ONE, build.ZERO) for plane in build.digits(places.block(2), [*counts])
    ]
    own += (Place(places.block(n), places.threads(n), places.thread(n)) for n in (1, 0))
    name = "_".join(["over", *(o.index.name for o in loops)])
    body = deal_box(loops, own[-len(loops) :])
    launch = ir.Launch(name, (across, down, depth), (width, height), places.BLOCK_THREADS, body)
    return flatten_guards(build.with_values(values, (launch,)))
