"""A pass that rewrites the source's loops is kept only if its validator accepts the result."""

import os
from collections import Counter
from dataclasses import replace
from random import Random

import pytest

from sureloop import pipeline
from sureloop.api.kernel import Kernel
from sureloop.capture.arguments import bind_arguments
from sureloop.ir import build, origins, walk
from sureloop.ir import nodes as ir
from sureloop.ir.instrumentation import Stage
from sureloop.rewrites import proposals
from sureloop.testing.bisection import first_change
from sureloop.transform import regions
from tests.schedule.faults import FAULTS, faults, without_validators
from tests.schedule.regions import scheduled
from tests.support import draw, kernel_from
from tests.support.interpreting import changing_pass

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"
SIZES = {"n": 9, "m": 11}


def drawn(kernel, seed=0, sizes=SIZES):
    own = {size: sizes[size] for size in map(str, kernel._snapshot.signature.sizes)}
    return draw(kernel, seed, **own)


def change_in(fault):
    kernel = Kernel(kernel_from(fault.source)._definition, "avx2")
    return changing_pass(kernel, drawn(kernel))


@pytest.mark.parametrize("fault", faults())
def test_a_planted_fault_is_rejected_and_changes_nothing(fault, monkeypatch):
    assert change_in(fault) is None
    fault.plant(monkeypatch)
    with pytest.warns(
        RuntimeWarning, match=f"{fault.proposal} is left out, as .*({fault.problem})"
    ):
        assert change_in(fault) is None


@pytest.mark.parametrize("fault", faults())
def test_without_its_validator_the_fault_changes_the_result(fault, monkeypatch):
    fault.plant(monkeypatch)
    without_validators(monkeypatch)
    assert change_in(fault)


MORE = (
    """
    def stages(a: In[f64, n + 2, m], u: InOut[f64, n, m], total: Out[f64, n]):
        t = a[2:] - a[:-2]
        u += t * t[::-1]
        u[0:1] = 0
        total[:] = (u * a[1:-1]).sum(1)
    """,
    """
    def steps(a: InOut[f64, n + 1, m], y: Out[f64, m]):
        y[:] = 0
        for k in range(n):
            row = a[k] * a[k + 1]
            if row.sum() > 3:
                break
            y += row
            a[k + 1] = y * 0.5
    """,
    """
    def work(a: In[f64, n, m + 1], y: Out[f64, n]):
        t = np.empty(m + 1)
        for i in range(n):
            for j in range(m + 1):
                t[j] = a[i, j] * a[i, (j + 1) % (m + 1)]
            y[i] = t[0] + t[m]
    """,
)


def mutant(block, random):
    """With one small change, of the kinds that a faulty pass might make."""
    chosen = random.choice(list(walk.statements(block)))
    parts = list(walk.subexpressions(*walk.expressions(chosen), *walk.targets(chosen)))
    indices = [s.index for s in walk.statements(block) if isinstance(s, ir.For)]
    part = random.choice([e for e in parts if e in indices] or [None])

    def in_block(inner):
        at = next((k for k, statement in enumerate(inner) if statement is chosen), None)
        if at is None:
            return tuple(walk.map_blocks(statement, in_block) for statement in inner)
        before, after, step = inner[:at], inner[at + 1 :], random.choice([-1, 1])
        options = [(*before, *after), (*before, chosen, chosen, *after)]
        options += [(*before, after[0], chosen, *after[1:])] * 4 if after else []
        if part:
            other = random.choice([build.add(part, step), build.ZERO])
            moved = walk.map_expressions(chosen, lambda e: walk.substitute(e, {part: other}))
            options += [(*before, moved, *after)] * 2
        if isinstance(chosen, ir.For):
            ends = {"start": build.add(chosen.start, step)}, {"stop": build.add(chosen.stop, step)}
            options += [(*before, replace(chosen, **end), *after) for end in ends]
            body = chosen.body[0].body if isinstance(chosen.body[0], ir.Local) else chosen.body
            if isinstance(local := chosen.body[0], ir.Local):
                hoisted = ir.Local(local.arrays, (replace(chosen, body=body + chosen.body[1:]),))
                options.append((*before, hoisted, *after))
            elif body[1:]:
                halves = replace(chosen, body=body[:1]), replace(chosen, body=body[1:])
                options += [(*before, *halves, *after)] * 3
            if after and isinstance(later := after[0], ir.For):
                body = walk.substitute_block(later.body, {later.index: chosen.index})
                options += [(*before, replace(chosen, body=chosen.body + body), *after[1:])] * 6
        if isinstance(chosen, ir.If | ir.Local):
            options.append((*before, *walk.blocks(chosen)[0], *after))
        return random.choice(options)

    return in_block(block)


@pytest.mark.parametrize("source", [*(fault.source for fault in FAULTS.values()), *MORE], ids=len)
def test_a_mutant_that_is_accepted_computes_the_same(source, monkeypatch):
    seen, kernel, real = [], kernel_from(source), proposals.is_accepted

    def note(name, validate, before, after):
        seen.append((validate, before, after))
        return real(name, validate, before, after)

    monkeypatch.setattr(proposals, "is_accepted", note)
    function, random, verdicts = scheduled(kernel, "avx2").function, Random(source), Counter()
    for validate, before, after in seen:
        for _ in range(400 if FULL else 40):
            changed = mutant(after, random)
            try:
                validate(before, changed)
            except proposals.Rejected:
                verdicts["rejected"] += 1
                continue
            stages = [Stage("", replace(function, body=body)) for body in (before, changed)]
            for seed, sizes in enumerate([{"n": 0, "m": 1}, {"n": 1, "m": 3}, {"n": 4, "m": 5}]):
                call = bind_arguments(kernel._snapshot, drawn(kernel, seed, sizes), {})
                assert first_change(stages, call.sizes, call.arguments) is None
    assert verdicts["rejected"] or not seen


def test_a_forwarded_value_must_reach_its_load():
    """No planted fault gets this far, since its store would have to vanish too."""
    kernel = kernel_from("""
        def f(x: In[f64, n], y: Out[f64, n]):
            for i in range(n):
                t = x[i]
                if x[i] > 0:
                    t = x[i] * 2
                y[i] = t
        """)
    before = origins.traced(scheduled(kernel).before["fuse"].body)
    stores = [s for s in walk.statements(before) if isinstance(s, ir.Store)]
    last = replace(stores[-1], value=stores[-2].value)
    after = walk.rewrite_statements(
        before, lambda s: (last,) if s is stores[-1] else () if s in stores else (s,)
    )
    with pytest.raises(proposals.Rejected, match="t may not have been stored"):
        pipeline.validate_dataflow(before, after)


@pytest.mark.parametrize("axis", [0, 1])
def test_a_sum_of_one_term_may_be_forwarded(axis):
    kernel = kernel_from(f"""
        def f(x: In[f64, {"1, n" if axis == 0 else "n, 1"}], y: Out[f64, n]):
            y[:] = x.std({axis})
        """)
    assert not walk.declared_arrays(scheduled(kernel).before["simplify_fused"].body)


def test_a_rejection_in_a_region_leaves_it_scheduled(monkeypatch):
    fault = FAULTS["if-conversion"]
    fault.plant(monkeypatch)
    with pytest.warns(RuntimeWarning):
        body = scheduled(kernel_from(fault.source)).body
    assert regions._has_vectors(body)
