"""The IR's rules refuse what a faulty pass could make, and the IR prints as it is."""

from dataclasses import replace

import pytest

from sureloop.errors import InternalError
from sureloop.frontend.translate import translate
from sureloop.ir import build, slots
from sureloop.ir import nodes as ir
from sureloop.ir.printer import show_function
from sureloop.ir.wellformed import check_wellformed
from sureloop.language.types import F64
from tests.support import kernel_from

FUNCTION = translate(
    kernel_from("""
        def f(x: In[f64, n], y: Out[f64, n]):
            for i in range(n):
                v = x[i]
                y[i] = v * v
    """)._snapshot
)
X, Y = (ir.Load(array, (build.ZERO,)) for array in FUNCTION.arrays)
SLOT, AT = slots.new_slot("s"), FUNCTION.position
CELLS, AGAIN = (ir.Array("cells", F64, (build.ONE,)) for _ in range(2))
BROKEN = {
    "a move to what is no slot": slots.move(Y, None, AT),
    "a loan from what is no slot": ir.Borrow(CELLS, Y, ()),
    "a move of what is not a local": ir.Local((SLOT.array,), (slots.move(SLOT, Y.array, AT),)),
    "a move of a loan": ir.Local(
        (SLOT.array,), (ir.Borrow(CELLS, SLOT, (slots.move(SLOT, CELLS, AT),)),)
    ),
    "two loans of one slot": ir.Local(
        (SLOT.array,), (ir.Borrow(CELLS, SLOT, (ir.Borrow(AGAIN, SLOT, ()),)),)
    ),
    "a store to an input": ir.Store(X, Y),
    "a store of another type": ir.Store(Y, build.ONE),
    "a var out of scope": ir.Store(ir.Load(Y.array, (ir.Var("j"),)), X),
    "an array out of scope": ir.Store(Y, ir.Load(ir.Array("t", F64))),
    "the wrong number of indices": ir.Store(ir.Load(Y.array), X),
    "mixed types": ir.Store(Y, ir.Op("add", (X, build.ONE), F64)),
    "an unknown operation": ir.Store(Y, ir.Op("shl", (X, X), F64)),
    "a condition that is not a bool": ir.If(X, ()),
    "an exit from outside its block": ir.Exit(ir.Label("done")),
    "a name is declared twice": ir.For(FUNCTION.sizes[0], build.ZERO, build.ONE, ()),
}


@pytest.mark.parametrize("problem", BROKEN)
def test_refuses(problem):
    with pytest.raises(InternalError, match=problem):
        check_wellformed(replace(FUNCTION, body=(BROKEN[problem],)))


def test_a_scalar_is_private_to_its_iteration_and_each_index_is_guarded():
    assert show_function(FUNCTION).splitlines() == [
        "def f(n: int, x: f64[n], y: f64[n]):",
        "  for i in 0..n:",
        "    local v: f64:",
        "      v = x[within!(i, 0, n - 1)]",
        "      y[within!(i, 0, n - 1)] = v * v",
    ]
