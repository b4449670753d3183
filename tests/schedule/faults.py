"""Faults to plant in the passes that are proposals, each with a kernel that it would break."""

from dataclasses import dataclass, replace

import pytest

from sureloop.fusion import (
    blending,
    blocks,
    forwarding,
    in_place,
    inlining,
    layouts,
    merging,
    reshapes,
    scalars,
    shifting,
)
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.rewrites import proposals
from sureloop.transform import (
    delinearisation,
    if_conversion,
    peeling,
    privatisation,
    realise,
    regions,
)


@dataclass
class Fault:
    """`name` in `owner` becomes what `wrong` makes of it. The validator then says `problem`."""

    proposal: str
    problem: str
    source: str
    owner: object
    name: str
    wrong: object

    def plant(self, monkeypatch):
        monkeypatch.setattr(self.owner, self.name, self.wrong(getattr(self.owner, self.name)))


def without_validators(monkeypatch):
    for module in proposals, regions:
        monkeypatch.setattr(module, "is_accepted", lambda *_: True)


def always(answer):
    return lambda real: lambda *_: answer


def then(change):
    return lambda real: lambda *given: change(real(*given))


def swapping_sides(block):
    def swap(e):
        is_choice = isinstance(e, ir.Op) and e.name in ("select", "blend")
        return replace(e, args=(e.args[0], e.args[2], e.args[1])) if is_choice else e

    return walk.rewrite_block(block, swap)


def blending_the_others(real):
    return lambda s: swapping_sides((real(s),))[0] if isinstance(s, ir.If) else real(s)


def forwarding_past_a_store(real):
    def forward(scalar, block):
        first, second, *rest = (*block, None, None)[: max(len(block), 2)]
        return real(scalar, (second, first, *rest)) if rest else real(scalar, block)

    return forward


def reading_ahead(found):
    return found and (found[0], walk.substitute(found[1], {found[0][0]: build.add(found[0][0], 1)}))


def reading_as_before(real):
    def transposed(store):
        is_fill = isinstance(store, ir.Store) and store.target.array.former_axes
        indices = store.target.indices[::-1] if is_fill else ()
        return (
            replace(store, target=replace(store.target, indices=indices)) if is_fill else store,
        )

    def with_layout(local, *more):
        new = real(local, *more)
        return local if new is local else walk.rewrite_statements((new,), transposed)[0]

    return with_layout


def shifting_only_the_body(real):
    return lambda loop, outer: replace(real(loop, outer), stop=loop.stop)


FAULTS = {
    "merging": Fault(
        "fuse",
        "a store to a changes places",
        """
        def mirror(x: In[f64, n], a: InOut[f64, n], b: InOut[f64, n]):
            a[:] = 2 * x
            b[:] = a[::-1]
        """,
        *(merging, "own_axis", always(0)),
    ),
    "inlining": Fault(
        "fuse",
        "computes something else",
        """
        def twice(x: In[f64, n + 1], y: Out[f64, n]):
            t = x[:-1] + 1
            y[:] = 2 * t
        """,
        *(inlining, "_formula", then(reading_ahead)),
    ),
    "forwarding": Fault(
        "fuse",
        "a store to a changes places",
        """
        def swap(a: InOut[f64, n], b: InOut[f64, n]):
            for i in range(n):
                t = a[i] * 2
                a[i] = b[i]
                b[i] = t
        """,
        *(forwarding, "_forward", forwarding_past_a_store),
    ),
    "propagation": Fault(
        "fuse",
        "a store to a changes places",
        """
        def scale(a: InOut[f64, n + 1]):
            t = a[0]
            a *= t
        """,
        *(scalars, "_may_change", always(False)),
    ),
    "update in place": Fault(
        "fuse",
        "a store to d changes places",
        """
        def relax(d: InOut[f64, n + 1, m + 1]):
            d[:] = d + d[0] * d[:, :1]
        """,
        in_place,
        "is_same_shape",
        lambda real: lambda a, b: real(a, b) or (a[1:] == (build.ZERO,)),
    ),
    "contraction": Fault(
        "fuse",
        "an iteration may read what another stored|share their storage",
        """
        def rows(a: In[f64, n, m + 1], y: Out[f64, n, m]):
            t = np.exp(a)
            y[:] = t[:, 1:] + t[:, :-1]
        """,
        *(blocks, "own_axis", lambda real: lambda cells, *more: len(cells[0].indices) - 1),
    ),
    "layout": Fault(
        "choose_layouts",
        "computes something else",
        """
        def turned(a: In[f64, n, n], y: Out[f64, n, n]):
            t = np.exp(a.T)
            y[:] = t[::-1] + t
        """,
        *(layouts, "_with_layout", reading_as_before),
    ),
    "blending": Fault(
        "blend",
        "a branch stores something else",
        """
        def clipped(x: In[f64, n], y: Out[f64, n]):
            y[:] = 0
            is_positive = x > 0
            y[is_positive] = x[is_positive]
        """,
        *(blending, "_in_body", blending_the_others),
    ),
    "splitting": Fault(
        "split_merged_axes",
        "a loop runs other iterations",
        """
        def flat(a: In[f64, n, 8], y: InOut[f64, 8 * n]):
            y += a[::-1].reshape(-1)
        """,
        *(reshapes, "_lengths", then(lambda both: both and (build.add(both[0], -1), both[1]))),
    ),
    "privatisation": Fault(
        "privatise",
        "an iteration may read what another stored",
        """
        def carry(a: In[f64, n, m], y: Out[f64, n, m]):
            t = np.empty(m)
            for i in range(n):
                for j in range(m):
                    if i == 0:
                        t[j] = a[i, j]
                    y[i, j] = t[j]
        """,
        *(privatisation, "_is_filled_first", always(True)),
    ),
    "shifting": Fault(
        "peel_loops",
        "a loop runs other iterations",
        """
        def below(a: InOut[f64, n, n]):
            for k in range(n):
                a[k:, k] *= 2
        """,
        *(shifting, "_shifted", shifting_only_the_body),
    ),
    "peeling": Fault(
        "peel_loops",
        "computes something else",
        """
        def edge(x: In[f64, n], y: Out[f64, n]):
            for i in range(n):
                y[i] = x[max(i - 1, 0)]
        """,
        *(peeling._Interior, "reach", then(lambda ends: ends and (ends[0] + 1, ends[1]))),
    ),
    "delinearisation": Fault(
        "delinearise",
        "computes something else",
        """
        def onward(a: InOut[f64, n * m], shape: In[f64, n, m]):
            for i in range(n - 1):
                for j in range(m):
                    a[i * m + j + 1] += a[i * m + j]
        """,
        *(delinearisation, "_is_within", always(True)),
    ),
    "if-conversion": Fault(
        "if_convert",
        "a branch stores something else",
        """
        def either(x: In[f64, n], w: In[f64, n], y: Out[f64, n]):
            for i in range(n):
                if x[i] > 0:
                    y[i] = x[i]
                else:
                    y[i] = w[i]
        """,
        *(if_conversion, "_eager", then(swapping_sides)),
    ),
    "speculation": Fault(
        "if_convert",
        "the side that is not taken may fail",
        """
        def before(x: In[f64, n], y: Out[f64, n]):
            for i in range(n):
                if i > 0 and x[i] > 0:
                    y[i] = x[i - 1]
                else:
                    y[i] = 0
        """,
        *(realise, "always_exists", always(True)),
    ),
}


def faults(*without):
    return [pytest.param(fault, id=name) for name, fault in FAULTS.items() if name not in without]
