"""Lambda lifting: the globals that are not compiled in become a checked function's last parameters.

    def f(x: In[f64, n]):              def f(x: In[f64, n], TABLE: In[f64, 1000], DT: f64):
        ... TABLE[i] * DT[0]               ... TABLE[i] * DT

Until then each is a table whose contents are unknown, so no proof rests on its values.
"""

from collections.abc import Sequence
from dataclasses import replace

from sureloop import pipeline
from sureloop.api import compilation
from sureloop.api.depth import within_depth
from sureloop.build.toolchain import CUDA_INSTRUCTION_SETS
from sureloop.build.variants import Variant, contiguous_variant, dense_variant
from sureloop.capture.snapshot import Snapshot
from sureloop.capture.watch import Hidden, with_hidden
from sureloop.emit.files import loadable_source
from sureloop.frontend.finishing import storage
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.ir.targets import MACHINES
from sureloop.language.steps import Steps


def names_read(
    kernel: Snapshot, hidden: Sequence[Hidden], instruction_set: str, steps: Steps
) -> set[str]:
    """It raises if the kernel, or a step of its schedule, needs to know their values."""
    variant = contiguous_variant(kernel)
    cells = walk.cells(compilation.checked(kernel, variant).outlined.body)
    names = {cell.array.name for cell in cells if cell.array.is_hidden}
    if names and (steps or instruction_set in CUDA_INSTRUCTION_SETS):
        read = [each for each in hidden if each.name in names]
        source(kernel, read, variant + dense_variant(read), instruction_set, steps)
    return names


def source(
    kernel: Snapshot, hidden: Sequence[Hidden], variant: Variant, instruction_set: str, steps: Steps
) -> str:
    """The variant ends with the layouts of the hidden arrays."""
    with within_depth(kernel):
        function = _lifted(compilation.checked(kernel, variant).outlined, hidden)
        unit_axes = tuple(axis for _, axis in variant)
        scheduled = pipeline.schedule(function, MACHINES[instruction_set], unit_axes, steps)
        return loadable_source(pipeline.lower(scheduled))


def _lifted(function: ir.Function, hidden: Sequence[Hidden]) -> ir.Function:
    signature = with_hidden(function.signature, hidden)
    arrays: dict[str, ir.Array] = {}
    scalars: dict[str, list[ir.Var]] = {}
    for each, p in zip(hidden, signature.parameters[-len(hidden) :], strict=True):
        if each.shape is None:
            scalars[each.name], _ = storage.parameter(p.name, p.type)
        else:
            shape = tuple(map(build.integer, each.shape))
            array = ir.Array(p.name, p.type, shape, p.intent, position=function.position)
            arrays[each.name] = storage.Storage().array(array)

    def passed(expr: Expr) -> Expr:
        if not isinstance(expr, ir.Load) or not expr.array.is_hidden:
            return expr
        if array := arrays.get(expr.array.name):
            # An array with no axes was read as a table of one cell.
            return ir.Load(
                array, expr.indices[len(expr.indices) - len(array.shape) :], expr.position
            )
        # The last index of a complex number is its part.
        return scalars[expr.array.name][build.constant_of(expr.indices[-1]) or 0]

    given = len(function.signature.arrays)
    return replace(
        function,
        signature=signature,
        scalars=(*function.scalars, *(var for parts in scalars.values() for var in parts)),
        arrays=(*function.arrays[:given], *arrays.values(), *function.arrays[given:]),
        body=walk.rewrite_block(function.body, passed),
    )
