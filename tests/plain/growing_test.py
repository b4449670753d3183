"""Arrays as values: a name holds arrays whose shapes only the run can tell."""

import os
import textwrap
from dataclasses import replace

import numpy as np
import pytest

import sureloop as sl
from sureloop.api import compilation
from sureloop.api.proofs import claims_of
from sureloop.build.variants import contiguous_variant
from sureloop.check.checker import check_function
from sureloop.frontend.translate import translate
from sureloop.ir import nodes as ir
from sureloop.ir import walk
from sureloop.ir.interpreter import Fault, interpret
from sureloop.language.types import F64
from tests.plain import growing_programs
from tests.plain.comparing import assert_alike, assert_as_numpy
from tests.support import cases, kernel_from, refusal_codes
from tests.support.interpreting import interpreted

IS_FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"
PROGRAMS = """
    def doubled_by_joining(x, picks):
        kept, count = np.empty(4), 0
        for v in x:
            if v > 0.3:
                if count == len(kept):
                    kept = np.concatenate((kept, np.empty(count)))
                kept[count] = v
                count += 1
        return kept[:count]

    def doubled_by_copying(x, picks):
        rows, count = np.empty((1, 3), np.float32), 0
        for i, v in enumerate(x):
            if count + 2 > len(rows):
                wider = np.empty((2 * len(rows) + 2, 3), rows.dtype)
                wider[: len(rows)] = rows
                rows = wider
            rows[count] = v, i, 1
            count += 1
        a, b, c = rows[0] if count else rows.sum(0) * 0 + 1
        return rows[:count], c

    def doubled_by_a_helper(x, picks):
        flags, numbers, m, n = np.zeros(1, np.bool), np.zeros(1, np.complex128), 0, 0
        for i in range(len(x)):
            if x[i] > 0.5:
                flags = with_room(flags, m)
                flags[m] = picks[i] > 0
                m += 1
            else:
                numbers = with_room(numbers, n)
                numbers[n] = x[i] * 1j + picks[i]
                n += 1
        return flags[:m], numbers[:n]

    def four_buffers(x, picks):
        a, b, c, d = np.zeros(0), np.zeros(0), np.zeros(0), np.zeros(0)
        for v in x:
            if v < 0.5:
                a = np.append(a, v)
            if v > 0.2:
                b = np.append(b, v)
            if v < 0.8:
                c = np.append(c, a.sum())
            if v > 0.6:
                d = np.append(d, len(b))
        return a, b, c, d

    def padded_on_one_path(x, picks):
        total = 0.0
        for margin in picks:
            if margin > 0:
                wide = np.zeros(len(x) + 2 * margin)
                wide[margin:-margin] = x
            else:
                wide = x
            wide[0] += 1
            total += wide.sum()
        return total

    def halved(x, picks):
        while len(x) > 1:
            half = len(x) // 2
            x = x[:half] + x[half : 2 * half]
        return x

    def every_other_cell_of_an_argument(x, picks):
        while len(x) > 2:
            x = x[1::2]
            x[0] += 1
        return x

    def grown_by_a_helper_that_stores(x, picks):
        return counted(x).sum() + counted(x[::-1])[1:].sum() if len(x) else None

    def previous_and_next(x, picks):
        older = newer = np.ones(1)
        for k in picks:
            older, newer = newer, np.concatenate((newer[: 5 + k], older[:k]))
            older[0] += 1
        return older, newer

    def a_view_and_its_array(x, picks):
        whole = np.zeros(3)
        tail = whole[1:]
        for k in picks:
            if k:
                whole = np.arange(2.0 + k)
                tail = whole[k:]
            tail += 1
        return whole, tail

    def left_by_a_break(x, picks):
        out = np.zeros(1)
        for k in picks:
            out = np.ones(k + 2) * out.sum()
            if out[0] > 50:
                break
            if k == 1:
                continue
            out[1] = 0
        else:
            out = out[::-1]
        return out

    def nested(x, picks):
        sums = np.zeros(len(x))
        for i in sl.parallel(len(x)):
            own = np.ones(1)
            while len(own) < picks[i] * 3:
                own = np.concatenate((own, own * x[i]))
            sums[i] = own.sum()
        return sums

    def frontier(x, picks):
        seen, level = np.zeros(len(x), np.bool), 0
        front = np.arange(min(len(x), 1))
        while len(front):
            seen[front] = True
            near = np.concatenate((front + 1, front + 2 + picks[front]))
            near = near[near < len(x)]
            front = near[~seen[near]][:5]
            level += 1
        return seen, level

    def halved_on_two_axes(x, picks):
        image = np.outer(x, picks[:19])
        while min(image.shape) > 2:
            rows, columns = image.shape[0] // 2, image.shape[1] // 2
            image = image[: 2 * rows : 2, :columns] + image[1 : 2 * rows : 2, -columns:]
        return image

    def none_at_first(x, picks):
        best = None
        for k in picks:
            own = x[x > k / 4 + 0.3]
            if best is None or len(own) > len(best):
                best = own
        return best

    def chosen_range(x, picks):
        total = 0.0
        for lag in picks:
            if lag == 1:
                span, part = range(len(x) - lag), slice(lag, None)
            elif lag:
                span, part = range(len(x) - 1, lag, -lag), slice(2 * lag, None)
            else:
                span, part = range(1, len(x)), slice(1, None)
            for i in span:
                total += x[i] * i + x[part][:2].sum()
        return total

    def tuple_at_an_index_from_data(x, picks):
        own = np.zeros(3), x, np.ones(2)
        for k in picks:
            own[k][0] += own[k - 1][-1]
        return own

    def choice_inside_an_expression(x, picks):
        for k in picks:
            (x if k else x[::-1])[0] += (x[1:] if k > 1 else picks).sum()
            x[k] += np.sum((x if k else x > 0.5) + (x + 1 if k > 1 else 0))
"""
HELPERS = """
def counted(values):
    found = np.zeros(1)
    while values[0] < 3:
        values[0] += 0.4
        found = np.append(found, values[0])
    return found
def with_room(buffer, count):
    if count < len(buffer):
        return buffer
    grown = np.empty(2 * count, buffer.dtype)
    grown[:count] = buffer[:count]
    return grown
"""


def inputs(count):
    random = np.random.default_rng(count)
    return random.random(count), random.integers(0, 3, count)


def function_of(source):
    return kernel_from(HELPERS + source).__wrapped__


def assert_agrees(run, function, count):
    ours, theirs = inputs(count), inputs(count)
    assert_alike((run(*ours), ours), (function(*theirs), theirs))


@pytest.mark.parametrize("source", cases(PROGRAMS))
def test_as_numpy_interpreted(source):
    """A few iterations are unrolled, and so take another way through the frontend."""
    function = function_of(source)
    run = interpreted(sl.kernel(function), 5_000_000, "avx2" if IS_FULL else None)
    for count in (40, 47, 3, 0) if IS_FULL else (40,):
        assert_agrees(run, function, count)


@pytest.mark.parametrize("source", cases(PROGRAMS)[:: 1 if IS_FULL else 2])
def test_as_numpy_compiled(source):
    function = function_of(source)
    kernel = sl.kernel(function)
    for count in (100, 300):
        assert_agrees(kernel, function, count)


def test_random_programs_do_what_numpy_does():
    count = 60 if IS_FULL else 4
    assert growing_programs.fuzz(count, 1)["alike"] >= 3 * count


HALVES = """
    def halves(x: In[f64, n], k: int) -> f64:
        y = x + 1
        while len(y) > 2:
            {}
        return y[k]
"""


def test_an_index_is_held_to_the_length_that_the_array_has_by_then():
    kernel, x = kernel_from(HALVES.format("y = np.full(int(y[0]), 2.0)")), np.full(9, 4.0)
    assert kernel(x, 1) == 2
    with pytest.raises(sl.GuardError, match="index = 2, length = 2"):
        kernel(x, 2)


@pytest.mark.parametrize(("step", "has_threads"), [("sums[i] =", True), ("total +=", False)])
def test_a_parallel_loop_with_its_own_arrays_gets_threads(step, has_threads):
    source = f"""
    def f(x: In[f64, n], sums: InOut[f64, n]) -> i64:
        total = np.int64(0)
        for i in sl.parallel(len(x)):
            own = np.ones(1)
            while len(own) < x[i]:
                own = np.concatenate((own, own * 2))
            {step} int(own.sum()) % 256
        return total
    """
    kernel = kernel_from("@sl.kernel(overflow='wrap')\n" + textwrap.dedent(source).lstrip())
    assert_as_numpy(kernel, np.arange(5000.0) % 300, np.zeros(5000))
    body = compilation.scheduled(
        kernel._snapshot, contiguous_variant(kernel._snapshot), "sse2"
    ).body
    loop = next(s for s in walk.statements(body) if isinstance(s, ir.For))
    assert (loop.tag.mode is ir.Mode.THREADS) == has_threads


def test_iterations_that_share_a_growing_array_race():
    source = """
    def f(x: In[f64, n]) -> f64:
        y = np.zeros(0)
        for i in sl.parallel(n):
            y = np.append(y, x[i])
        return y.sum()
    """
    assert "race" in refusal_codes(kernel_from(source))


def test_a_move_of_unwritten_cells_is_caught():
    function = translate(kernel_from(HALVES.format("y = np.zeros(int(y[0]))"))._snapshot)
    body = walk.rewrite_statements(
        function.body,
        lambda s: () if isinstance(s, ir.Store) and s.value == ir.Const(0.0, F64) else (s,),
    )
    faulty, given = replace(function, body=body), {"x": np.ones(3), "k": 0}
    with pytest.raises(Fault, match="init") as unguarded:
        interpret(faulty, {"n": 3}, given)
    with pytest.raises(Fault, match="init") as guarded:
        interpret(check_function(faulty).function, {"n": 3}, given)
    assert guarded.value.guard and not unguarded.value.guard


def test_what_needs_fixed_shapes_says_so():
    kernel = kernel_from(HALVES.format("y = np.full(int(y[0]), 2.0)"))
    snapshot, why = kernel._snapshot, "the shape of y changes at run time"
    variant = contiguous_variant(snapshot)
    for needs_them in (
        lambda: sl.grad(kernel)(np.ones(2), 0),
        lambda: compilation.scheduled(snapshot, variant, "sm_80"),
        lambda: compilation.transparent(snapshot, variant, "splitting it"),
    ):
        with pytest.raises(sl.CompileError, match=why):
            needs_them()
    (claim,) = claims_of(snapshot, [variant], "sm_80", None)
    assert claim.text is None and why in str(claim.part.outcome)


def test_rebinding_under_many_branches_makes_code_in_proportion():
    def size(count):
        lines = "".join(f"    x = x * 2 if p[{k}] else x\n" for k in range(count))
        source = f"def f(x: In[f64, n], p: In[bool, 99]) -> f64:\n{lines}    return x.sum()"
        return len(list(walk.statements(translate(kernel_from(source)._snapshot).body)))

    assert size(40) < 5 * size(10)
