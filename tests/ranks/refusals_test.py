"""A job of one rank refuses what a larger one would."""

import numpy as np
import pytest

import sureloop as sl
from examples import workloads
from sureloop.api.ranks import program
from tests.support import cases, kernel_from, marks

ranks = sl.Ranks()

REFUSED = cases("""
    def prefix_sum(u: InOut[f64, n]):
        for i in range(1, n):
            u[i] += u[i - 1]  # error: earlier

    def total(u: InOut[f64, n]) -> f64:
        s = 0.0
        for i in range(n):
            s += u[i]  # error: earlier
        return s

    def mirrored(u: InOut[f64, n]):
        for i in range(n):
            u[i] = u[n - 1 - i]  # error: earlier

    def sent_around(u: InOut[f64, n]):
        old = u.copy()
        for i in range(n):
            u[i] = old[i]
            old[(i + 1) % n] = 0  # error: distance

    def flux_that_is_read(u: InOut[f64, n + 1]):
        for i in range(n):
            u[i + 1] += 1
            u[i] *= u[i + 1]  # error: earlier

    def product(u: InOut[f64, n]) -> f64:
        return u.prod()  # error: earlier

    def looked_up(u: InOut[f64, n]):
        old = u.copy()
        for i in range(n):
            u[i] = old[int(old[i])]  # error: distance

    def chosen(u: InOut[f64, n]) -> f64:
        assert n > 0
        return u[int(u[0])]  # error: every

    def until_negative(u: InOut[f64, n]):
        for i in range(n):
            if u[i] < 0:
                break
            u[i] = 1.0  # error: next
""")


@pytest.mark.parametrize("source", REFUSED)
def test_a_kernel_is_refused_at_the_dependence(source):
    u = ranks.scatter(np.ones(8))
    with pytest.raises(sl.CompileError) as caught:
        ranks.compile(kernel_from(source))(u)
    (found,), ((line, _, word),) = caught.value.diagnostics, marks(source)
    assert (found.code, found.position.line) == ("cannot-split", line)
    assert word in found.message
    assert (u.local == 1).all()


def test_the_refusal_of_sor_names_two_iterations_and_the_cell():
    with pytest.raises(
        sl.CompileError, match=r"i = 1 writes u\[1, 1\] on line \d+, and i = 2 reads"
    ):
        ranks.compile(workloads.sor)(1, 1.5, ranks.zeros((8, 8)), ranks.zeros((8, 8)))


def test_time_along_an_axis_is_split_only_across():
    kernel = kernel_from("""
        def march(u: InOut[f64, n, m]):
            for t in range(1, n):
                for j in range(1, m - 1):
                    u[t, j] = u[t - 1, j - 1] + u[t - 1, j + 1]
    """)
    with pytest.raises(sl.CompileError, match="cannot-split"):
        ranks.compile(kernel)(ranks.zeros((4, 9)))
    whole = np.ones((4, 9))
    ranks.compile(kernel)(u := ranks.scatter(whole, axes=[1]))
    kernel.reference(whole)
    assert (u.local == whole).all()


def test_a_loop_that_needs_exchanges_inside_a_split_one_is_refused():
    kernel = kernel_from("""
        def rows(steps: int, u: InOut[f64, n, m]):
            for i in range(n):
                for t in range(steps):
                    for j in range(m - 1):
                        u[i, j] += u[i, j + 1]
    """)
    plane = sl.Ranks(grid=(1, 1))
    with pytest.raises(sl.CompileError, match="wider halo"):
        plane.compile(kernel)(2, plane.zeros((4, 9)))


def test_arguments_keep_the_contract():
    split, a = ranks.compile(workloads.jacobi2d), ranks.zeros((4, 4))
    for other, problem in [
        (a, "a and b overlap"),
        (ranks.zeros((5, 4)), r"b has shape \(5, 4\)"),
        (ranks.zeros((4, 4), np.float32), "b is float32"),
        (sl.Ranks().zeros((4, 4)), "another sl.Ranks"),
    ]:
        with pytest.raises(sl.ContractError, match=problem):
            split(1, a, other)
    with pytest.raises(sl.ContractError, match="no argument is split"):
        split(1, np.zeros((4, 4)), np.zeros((4, 4)))
    with pytest.raises(sl.CompileError, match=r"b\[i, j\] is on every rank"):
        split(1, a, np.zeros((4, 4)))


def test_a_precondition_is_checked_before_anything_is_written():
    kernel = kernel_from("""
        def ones(u: InOut[f64, n]):
            assert n > 9
            u[:] = 1
    """)
    with pytest.raises(sl.ContractError, match="n > 9"):
        ranks.compile(kernel)(u := ranks.zeros(4))
    assert not u.local.any()


def test_a_sum_overflows_in_any_of_its_steps():
    kernel = kernel_from("""
        def total(u: In[i64, n]) -> int:
            s = 0
            for i in range(n):
                s = s + max(int(u[i]), 1) - 1
            return s
    """)
    assert ranks.compile(kernel)(ranks.scatter(np.array([3, 4]))) == 5
    with pytest.raises(OverflowError):
        ranks.compile(kernel)(ranks.scatter(np.array([2**62] * 3)))


def test_a_plan_is_made_once(monkeypatch):
    kernel, u = kernel_from("def turn(u):\n    u[:] = np.roll(u, 1)"), ranks.scatter(np.arange(3))
    ranks.compile(kernel)(u)
    monkeypatch.delattr(program, "_best_plan")
    ranks.compile(kernel)(u)
    assert u.local.tolist() == [1, 2, 0]


def test_a_returned_view_is_refused():
    with pytest.raises(sl.ContractError, match="returns a view"):
        ranks.compile(kernel_from("def inner(u):\n    return u[1:-1]"))(ranks.zeros(4))


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: sl.Ranks(grid=(2,)),
        lambda: ranks.zeros(-1),
        lambda: ranks.zeros(()),
        lambda: ranks.zeros(4, object),
        lambda: ranks.zeros((4, 4), axes=(0, 1)),
        lambda: ranks.scatter(np.zeros(4), root=1),
        lambda: ranks.zeros(4).gather(root=1),
        lambda: ranks.compile(workloads.jacobi2d, steps_per_exchange=0),
        lambda: ranks.compile(sl.Schedule(workloads.jacobi2d).split("j", 4)),
    ],
)
def test_a_bad_option_is_a_value_error(mistake):
    with pytest.raises(ValueError):
        mistake()
