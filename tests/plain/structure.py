"""What the compiler makes of a kernel with no annotations, for AVX-512."""

from sureloop import passes, pipeline
from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from sureloop.ir import nodes as ir
from sureloop.ir import walk


def _snapshot(kernel, arguments):
    return kernel._version_for(kernel._plain(kernel._in_order(*arguments)))._snapshot


def source_of(kernel, *arguments):
    version = _snapshot(kernel, arguments)
    return compilation.just_in_time_source(version, contiguous_variant(version), "avx512")


def scheduled(kernel, *arguments, variant=None):
    version = _snapshot(kernel, arguments)
    return compilation.scheduled(version, variant or contiguous_variant(version), "avx512")


def after(name, kernel, *arguments):
    """The body after a pass of lowering."""
    stages = passes.run(pipeline.CPU_LOWERING, scheduled(kernel, *arguments))
    return next(unit.body for own, unit in stages if own == name)


def loops(block, mode=None):
    found = (s for s in walk.statements(block) if isinstance(s, ir.For))
    return [loop for loop in found if mode in (None, loop.tag.mode)]


def innermost(block):
    return [loop for loop in loops(block) if not walk.contains_loop(loop.body)]


def guards(block):
    """The kinds of those that raise."""
    parts = (e for e in walk.all_expressions(block) if isinstance(e, ir.Op) and e.guard)
    return {part.guard.kind for part in parts if part.guard.raises}


def register_tiles(block):
    """The jammed loops with vectors inside them, and a sum inside those."""
    return [
        rows
        for rows in loops(block, ir.Mode.JAM)
        if any(walk.contains_loop(lanes.body) for lanes in loops(rows.body, ir.Mode.VECTOR))
    ]
