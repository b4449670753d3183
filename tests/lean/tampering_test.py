"""Lean rejects the certificate of a loop tree that a faulty compiler could have made."""

from dataclasses import replace

import pytest

import sureloop as sl
from sureloop.certify.certificate import certificate_of
from sureloop.certify.rebuilt import rebuilt_statements
from sureloop.ir import build, walk
from sureloop.ir import nodes as ir
from sureloop.transform import by_hand
from tests.lean.certificates import assert_certified, objections, outcomes, traced_schedule
from tests.support import kernel_from

ADD = """
def add(a: In[f64, n, m], b: InOut[f64, n, m]):
    for i in range(n):
        for j in range(m):
            b[i, j] += a[i, j]
"""
SLANT = """
def slant(a: InOut[f64, n, m]):
    for i in range(1, n):
        for j in range(m - 1):
            a[i, j] = a[i - 1, j + 1] * 2
"""
BLUR = """
def blur(a: In[f64, n + 2, m], b: Out[f64, n, m]):
    t = np.empty((n + 2, m), f64)
    for i in range(n + 2):
        for j in range(m):
            t[i, j] = a[i, j] * 2
    for y in range(n):
        for x in range(m):
            b[y, x] = t[y, x] + t[y + 1, x] + t[y + 2, x]
"""
PRODUCT = """
def product(a: In[f32, n, nnz], b: In[f32, nnz, m], c: Out[f32, n, m]):
    for i in range(n):
        for j in range(m):
            total = f32(0)
            for p in range(nnz):
                total += a[i, p] * b[p, j]
            c[i, j] = total
"""


def by_steps(source):
    return sl.Schedule(kernel_from(source))


def assert_rejected(kernel, why, tamper=lambda loops: loops):
    scheduled = traced_schedule(kernel)
    certificates, reasons = outcomes(replace(scheduled, loops=tamper(scheduled.loops)))
    assert not reasons
    (message,) = objections(certificates)
    assert message.startswith("not refuted") and why in message


def in_loop(name, change):
    def rule(loop):
        return change(loop) if isinstance(loop, ir.For) and loop.index.name == name else (loop,)

    return lambda loops: walk.rewrite_statements(loops, rule)


def with_fewer_rows(loops, name, rows):
    """The array is a ring, which is left with that many rows."""

    def shrunk(expr):
        if isinstance(expr, ir.Load) and expr.array.name == name:
            row = expr.indices[0].args[0]
            return ir.Load(expr.array, (build.op("mod", row, rows), *expr.indices[1:]))
        return expr

    return walk.rewrite_block(loops, shrunk)


@pytest.fixture(scope="module")
def tiled():
    kernel = by_steps(ADD).tile("i", "j", 4, 8)
    assert_certified(kernel)
    return kernel


@pytest.mark.parametrize("name", ["i_outer", "j_inner"])
def test_a_dropped_iteration(tiled, name):
    shorter = in_loop(name, lambda loop: (replace(loop, stop=build.subtract(loop.stop, 1)),))
    assert_rejected(tiled, "is left out", shorter)


def test_an_iteration_that_is_dropped_only_at_a_large_size(tiled):
    def skipping(loop):
        return (replace(loop, body=(ir.If(build.compare("ne", loop.index, 12345), loop.body),)),)

    assert_rejected(tiled, "is left out", in_loop("j_outer", skipping))


def test_a_repeated_iteration(tiled):
    def with_first_again(loop):
        stop = build.op("min", loop.stop, build.add(loop.start, 1))
        return loop, *walk.clone((replace(loop, stop=stop),))

    assert_rejected(tiled, "does not follow it", in_loop("j_inner", with_first_again))


def test_an_iteration_past_the_end(tiled):
    longer = in_loop("j_inner", lambda loop: (replace(loop, stop=build.add(loop.stop, 1)),))
    assert_rejected(tiled, "out of bounds", longer)


def test_a_cell_of_the_box_that_is_outside_the_domain():
    kernel = kernel_from("""
    LOWER = sl.domain((n, n), lambda i, j: j <= i)
    def triangle(a: InOut[f64, LOWER]):
        for i in range(n):
            for j in range(i + 1):
                a[i, j] *= 2
    """)
    scheduled = traced_schedule(kernel)
    whole_rows = in_loop("j", lambda loop: (replace(loop, stop=scheduled.function.sizes[0]),))
    source = whole_rows(scheduled.source)
    (message,) = objections([certificate_of(source, source, ())])
    assert "out of bounds" in message


def test_an_illegal_tile(monkeypatch):
    assert_certified(by_steps(SLANT).skew("j", "i", 1).tile("i", "j", 4, 8))
    with pytest.raises(sl.IllegalSchedule):
        by_steps(SLANT).tile("i", "j", 4, 8)
    monkeypatch.setattr(by_hand, "validate", lambda *_, **__: [])
    assert_rejected(by_steps(SLANT).tile("i", "j", 4, 8), "does not follow it")


@pytest.mark.parametrize("mode", [ir.Mode.THREADS, ir.Mode.GRID])
def test_a_racing_parallel_loop(mode):
    kernel = by_steps(SLANT).parallel("j")
    assert_certified(kernel)
    assert_rejected(kernel, "races", in_loop("i", lambda loop: (replace(loop, tag=ir.Tag(mode)),)))


def test_a_window_too_small():
    kernel = by_steps(BLUR).fuse("i", "y", 2).window("t", "i")
    assert_certified(kernel)
    assert_rejected(kernel, "does not follow it", lambda loops: with_fewer_rows(loops, "t", 2))


def test_a_packed_copy_that_is_not_filled_to_the_end():
    kernel = by_steps(ADD).pack("a", "i")
    assert_certified(kernel)

    def shorter_fill(local):
        if not isinstance(local, ir.Local):
            return (local,)
        fill, *rest = local.body
        return (replace(local, body=(replace(fill, stop=build.subtract(fill.stop, 1)), *rest)),)

    assert_rejected(kernel, "fill", lambda loops: walk.rewrite_statements(loops, shorter_fill))


def test_a_ring_in_shared_memory_that_is_too_small():
    ((*_, tile),) = rebuilt_statements(
        traced_schedule(kernel_from(PRODUCT), "sm_80")
    ).tiles.values()
    loops = with_fewer_rows(tile.loops, "a_slices", 3)
    (message,) = objections([certificate_of(tile.source, loops, tile.known)])
    assert message.startswith("not refuted") and "races" in message
