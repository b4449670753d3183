"""Gives a vector loop across short rows, such as points or pixels, a version for dense ones.

    for i vector:               ->  if stride == 3:
      y[i] = p[i * stride + 1]        for i vector: y[i] = p[i * 3 + 1]
                                    else:
                                      for i: y[i] = p[i * stride + 1]

A constant stride lets it load whole vectors and shuffle them.
"""

from dataclasses import replace

from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Stmt
from sureloop.ir.targets import Setting

_NODE_LIMIT = 1500


def assume_dense_rows(flat: ir.Function, setting: Setting) -> Block:
    assert flat.strides is not None
    arrays = {array.name: array for array in setting.unit_axes}
    dense = {
        stride: build.integer(length)
        for stride, (name, axis) in flat.strides.items()
        if name in arrays and axis == len(arrays[name].shape) - 2
        if (length := setting.short_row(arrays[name]))
    }

    def versions(loop: Stmt) -> Block:
        if not isinstance(loop, ir.For) or loop.tag.mode is not ir.Mode.VECTOR:
            return (loop,)
        parts = list(walk.subexpressions(*walk.cells(loop.body)))
        products = [part.args for part in parts if isinstance(part, ir.Op) and part.name == "mul"]
        used = {
            stride: dense[stride]
            for row, stride in products
            if isinstance(stride, ir.Var) and stride in dense and loop.index in walk.variables(row)
        }
        if not used or len(parts) > _NODE_LIMIT:
            return (loop,)
        is_dense = build.all_of(build.compare("eq", *pair) for pair in used.items())
        # Lane by lane is as fast for the rest, and quick to compile. A sum must keep its order.
        steps = tuple(step for step in loop.body if not isinstance(step, ir.Prefetch))
        other = loop if loop.reductions else replace(loop, tag=ir.Tag(), body=steps)
        return (ir.If(is_dense, walk.substitute_block(walk.clone((loop,)), used), (other,)),)

    return walk.rewrite_statements(flat.body, versions) if dense else flat.body
