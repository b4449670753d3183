"""Each rule of the validator, with a legal plan beside an illegal one."""

from dataclasses import replace

import pytest

from sureloop.check.validator.placement import Invalid
from sureloop.check.validator.trees import check_arithmetic
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.polyhedral import tree
from sureloop.polyhedral.affine import relation
from sureloop.polyhedral.region import Surroundings
from sureloop.schedule.plan import Leaf, Sequence, Staged
from tests.schedule.regions import subject_of
from tests.support import kernel_from

THREADS, VECTOR = ir.Tag(ir.Mode.THREADS), ir.Tag(ir.Mode.VECTOR, 4)
JAM = ir.Tag(ir.Mode.JAM, copies=4)


def sweep(read):
    source = f"""
    def sweep(a: InOut[f64, n, m]):
        for i in range(1, n - 1):
            for j in range(1, m - 1):
                a[i, j] = a[{read}] + 1
    """
    subject = subject_of(kernel_from(source))
    nest = subject.nest
    return subject, nest.leaves(), *nest.common


def test_interchange_needs_dependences_that_run_forward():
    subject, body, i, j = sweep("i - 1, j - 1")
    subject.validate_plan(j.band(i.band(body)))
    subject, body, i, j = sweep("i - 1, j + 1")
    with pytest.raises(
        Invalid, match=r"\(i = 1, j = 2\) would run after iteration \(i = 2, j = 1\)"
    ):
        subject.validate_plan(j.band(i.band(body)))


@pytest.mark.parametrize("tag", [THREADS, VECTOR, JAM])
def test_no_dependence_crosses_iterations_that_run_together(tag):
    subject, body, i, j = sweep("i - 1, j")
    subject.validate_plan(j.band(i.band(body), tag))
    with pytest.raises(Invalid, match="at the same time as"):
        subject.validate_plan(i.band(j.band(body), tag))


def test_every_instance_runs_once():
    subject, body, i, j = sweep("i, j")

    def parts(*tests):
        index = body.statement.indices[0]
        leaves = [Leaf(body.statement, relation(name, index, 5)) for name in tests]
        return Sequence(tuple(i.band(j.band(leaf)) for leaf in leaves))

    subject.validate_plan(parts("lt", "ge"))
    with pytest.raises(Invalid, match="leaves out"):
        subject.validate_plan(parts("lt", "gt"))
    with pytest.raises(Invalid, match="twice"):
        subject.validate_plan(parts("le", "ge"))


def test_a_false_hint_proves_nothing():
    subject, body, *_ = sweep("i, j")
    statement, i, j = body.statement, ir.Var("i"), ir.Var("j")
    rows, columns = statement.loops
    hints = (i, build.add(j, 1)), (j, build.add(i, 1))  # no values satisfy both
    run = tree.Run(statement, (i, j), hints)
    inner = tree.Loop(j, columns.start, columns.stop, run)
    subject.validate(tree.Loop(i, rows.start, rows.stop, inner))
    with pytest.raises(Invalid, match="leaves out"):
        subject.validate(tree.Loop(i, build.add(rows.start, 1), rows.stop, inner))


def total(numerics):
    source = f"""
    @sl.kernel(numerics="{numerics}")
    def total(x: In[f64, n], y: InOut[f64, 1]):
        for i in range(n):
            y[0] += x[i]
    """
    subject = subject_of(kernel_from(source))
    nest = subject.nest
    (update,) = [access for access in nest.statements[0].accesses if access.writes]
    return subject, nest.first.band(nest.leaves(), VECTOR), update


def test_only_a_fast_sum_may_have_partial_results():
    def plan(band, update):
        return Staged(update.cell.array, frozenset([update]), replace(band, reductions=(update,)))

    subject, band, update = total("fast")
    subject.validate_plan(plan(band, update))
    with pytest.raises(Invalid, match="at the same time as"):
        subject.validate_plan(band)
    with pytest.raises(Invalid, match="not a scalar"):
        subject.validate_plan(replace(band, reductions=(update,)))
    subject, band, update = total("exact")
    with pytest.raises(Invalid, match="at the same time as"):
        subject.validate_plan(plan(band, update))


def staged_update(statement):
    source = f"""
    def update(a: InOut[f64, n]):
        for i in range(n):
            for j in range(n):
                {statement}
    """
    subject = subject_of(kernel_from(source))
    nest = subject.nest
    (i, j), accesses = nest.common, nest.statements[0].accesses
    (write,) = [access for access in accesses if access.writes]
    return subject, i.band(Staged(write.cell.array, frozenset([write]), j.band(nest.leaves())))


def test_a_buffer_hides_no_cell_from_another_access():
    subject, plan = staged_update("if j != i: a[i] += a[j]")
    subject.validate_plan(plan)
    subject, plan = staged_update("a[i] += a[j]")
    with pytest.raises(Invalid, match="hides a cell"):
        subject.validate_plan(plan)


def test_a_buffer_writes_back_only_what_is_surely_written():
    subject, plan = staged_update("if a[i] > 0: a[i] -= 1")
    with pytest.raises(Invalid, match="only sometimes"):
        subject.validate_plan(plan)


def test_bounds_that_may_overflow_are_refused():
    size, index = ir.Var("size"), ir.Var("i")
    loop = tree.Loop(index, build.ZERO, build.scale(size, 1 << 20), tree.Steps(()))
    check_arithmetic(loop, Surroundings().ranging({size: (0, 1 << 40)}))
    with pytest.raises(Invalid, match="overflow"):
        check_arithmetic(loop, Surroundings().ranging({size: (0, 1 << 48)}))
