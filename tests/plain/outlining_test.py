"""A helper that is called often is checked, scheduled and emitted once for each signature."""

import ast
import os
from collections import namedtuple

import numpy as np
import pytest

import sureloop as sl
from sureloop.api import compilation
from sureloop.api.proofs import claims_of
from sureloop.build.variants import contiguous_variant
from sureloop.frontend import limits
from sureloop.frontend.python import outlining
from tests.plain import programs, scalar_programs
from tests.plain.comparing import assert_alike, assert_as_numpy
from tests.support import cases, kernel_from, module_from, refusal_codes
from tests.support.interpreting import interpreted

IS_FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"

# Each paragraph has a helper, and ends with a statement that the kernel repeats.
OUTLINED = """
    def h(v, s):
        e = np.abs(v - v.max()) + s
        return e / e.max()
    def returns_an_array(x, a, k):
        x = h(x, 0.5) + h(a[k], x[0]).sum()

    def h(v, by):
        for i in range(1, len(v)):
            v[i] = (v[i] + v[i - 1]) * by
    def stores_through_strides(x, a, k):
        h(x[::-1], 0.5), h(a[:, k], 0.4), h(a[k, 1:], 0.3)

    def h(v, floor):
        best, at = floor, -1
        for i in range(len(v)):
            if v[i] > best:
                best, at = v[i], i
        return best, at, v > best / 2
    def returns_numbers_of_several_types(x, a, k):
        best, at, mask = h(x.astype(np.float32), max(x[0], 0.9)); x[at] = best / 3 + mask.sum()

    def h(pair, axis, f):
        return f(pair[0]).sum(axis) + len(pair[1])
    def takes_constants_and_functions(x, a, k):
        a[0] = h((a, x), 0, np.cos); a[:, 0] = h((a, x), 1, np.sin)

    def h(v):
        kept, count = np.empty(len(v)), 0
        for each in v:
            if each > 0.5:
                kept[count] = each
                count += 1
        return kept, count
    def returns_a_buffer_with_room(x, a, k):
        kept, count = h(x); x[k] = kept[:count].mean() * 0.99

    def inner(v):
        return np.cumsum(v) * np.array([0.5, 0.25])[len(v) % 2]
    def h(m, v):
        for row in m:
            row[:] = inner(row) + inner(v)[: len(row)]
    def calls_another_in_a_loop(x, a, k):
        h(a, x)

    def h(v, n):
        made = np.zeros((len(v), 2))
        made[:, 0] = v**n
        return made
    def reshapes_what_it_returns(x, a, k):
        t = h(x, 2); t.reshape(-1)[1] = k; x += t[0, 1] - h(x, 0)[:, 0] - h(x, 1)[0, 1] - t[0, 1]

    def h(m, v):
        return m * 0.5 + v
    def broadcasts(x, a, k):
        a = h(a, x[: a.shape[1]]); a = h(a, a[:1])
"""
IN_PLACE = """
    def h(u, v):
        u[1:] = v[:-1] + 1
    def overlaps(x, a, k):
        h(x, x)

    def h(v):
        v *= 0.5
        return v[::-1]
    def returns_a_view(x, a, k):
        x = h(x); x[0] = k

    def h(v, out):
        out[:3] = v[:3] / v.sum()
    def fills_part_of_an_empty_array(x, a, k):
        t = np.empty(5); h(x, t); x[k] = t[2]

    def h(v):
        for i in sl.parallel(len(v)):
            v[i] += i
    def claims_a_parallel_loop(x, a, k):
        h(x)

    def h(v, s):
        return v * s + 1
    def is_small(x, a, k):
        x[k] = h(x[0], 0.5)

    def h(v):
        v -= v.mean() / 2
    def takes_a_row_in_a_loop(x, a, k):
        for i in range(len(a)): h(a[i])
"""


@pytest.fixture(autouse=True)
def _fewer_calls_count_as_often(monkeypatch):
    monkeypatch.setattr(limits, "_OFTEN", 8)


def repeated(source, count=8):
    *head, last = source.splitlines()
    return kernel_from("\n".join([*head, *[last] * count, "    return x, a"]))


def arguments():
    random = np.random.default_rng(0)
    return random.random(40), random.random((7, 9)), 2


def callees(kernel):
    return [entry.name for entry in kernel.check().kernels[1:]]


@pytest.mark.parametrize("source", cases(OUTLINED))
@pytest.mark.one_in(3)
def test_as_numpy_when_outlined(source):
    kernel = assert_as_numpy(repeated(source), *arguments())
    assert 0 < len(callees(kernel)) <= 6
    ours, theirs = arguments(), arguments()
    found = interpreted(kernel, 5_000_000, "avx2")(*ours)
    assert_alike((found, ours), (kernel.__wrapped__(*theirs), theirs))


@pytest.mark.parametrize("source", cases(IN_PLACE))
def test_as_numpy_when_left_in_place(source):
    kernel, ours, theirs = repeated(source), arguments(), arguments()
    assert_alike((interpreted(kernel)(*ours), ours), (kernel.__wrapped__(*theirs), theirs))
    assert callees(kernel) == []


def test_calls_that_differ_share_no_function():
    source = "def h(p, e):\n    return p.a * p.b[e] - p.b\ndef f(x, ab, ba):\n"
    source += "".join(f"    x = x + h(ab, {e}) + 3 * h(ba, {e})\n" for e in (1, 2, 3, -1))
    x = np.arange(4.0)
    pairs = (namedtuple("Pair", names)(x + 1, x * x) for names in ("a b", "b a"))
    assert callees(assert_as_numpy(source + "    return x", x, *pairs))


def test_a_few_calls_stay_in_place():
    kernel = repeated(cases(OUTLINED)[0].values[0], 3)
    assert kernel.check(*arguments()).ok and callees(kernel) == []


def tree(depth, signature="x", decorator=""):
    """Makes 2 ** depth calls."""
    source = "def h0(v, k):\n    for i in range(len(v)):\n        v[i] += v[k]\n"
    for level in range(depth):
        source += f"def h{level + 1}(v, k):\n    h{level}(v, k)\n    h{level}(v, k)\n"
    return kernel_from(f"{source}{decorator}def f({signature}, k: int):\n    h{depth}(x, k)")


@pytest.mark.parametrize("signature", ["x", "x: InOut[f64, n]"])
def test_the_limits_are_those_of_one_function(signature):
    kernel = assert_as_numpy(tree(12, signature), np.array([0.0, 1, 0]), 2)
    snapshot = kernel._version()._snapshot
    source = compilation.just_in_time_source(snapshot, contiguous_variant(snapshot), "sse2")
    assert source.count("for (") < 10


def test_a_callee_keeps_its_guards_and_shows_its_effects():
    kernel = tree(12, "x: InOut[f64, n]")
    with pytest.raises(sl.GuardError, match=r"v\[k\] is in bounds"):
        kernel(np.ones(3), 3)
    effects = kernel.check().kernels[0].effects
    assert (effects.reads, effects.writes, effects.may_fail) == (("x",), ("x",), ("GuardError",))


def test_what_needs_the_calls_in_place_is_refused_quickly():
    kernel = tree(25, "x: InOut[f64, n]")
    assert kernel.check().ok
    assert refusal_codes(sl.vjp(kernel)) == ["too-large"]
    with pytest.raises(sl.CompileError, match="too-large"):
        compilation.scheduled(kernel._snapshot, contiguous_variant(kernel._snapshot), "sm_80")
    strict = tree(25, "x: InOut[f64, n]", "@sl.kernel(strict=True)\n")
    assert refusal_codes(strict) == ["too-large"]


def test_a_helper_has_certificates_of_its_own():
    snapshot = tree(12, "x: InOut[f64, n]")._snapshot
    claims = claims_of(snapshot, [contiguous_variant(snapshot)], "sse2", None)
    assert claims and all(claim.text for claim in claims)


def test_the_gradient_goes_through_calls():
    source = "def h(v):\n    return np.sin(v) * v.sum() / 3\ndef f(x):\n" + "    x = h(x)\n" * 8
    kernel, x = kernel_from(source + "    return x.sum()"), np.array([1.0, 1.5, 2.0])
    kernel.check(x)
    assert callees(kernel)
    steps, f = np.eye(3) * 1e-6, kernel.__wrapped__
    slopes = [(f(x + step) - f(x - step)) / 2e-6 for step in steps]
    np.testing.assert_allclose(sl.grad(kernel)(x)[0], slopes, rtol=1e-5, atol=1e-9)


def test_a_helper_sees_a_global_change():
    module = module_from(
        "GAIN = 0.5\ndef h(v):\n    v *= GAIN\n@sl.kernel\ndef f(x):\n" + "    h(x)\n" * 8
    )
    for module.GAIN in (0.5, 2.0, 3.0):
        assert_as_numpy(module.f, np.ones(5))


def with_a_helper_for_each_statement(source):
    """The last function of the source is the program."""
    *others, program = ast.parse(source).body
    bound, helpers = {argument.arg for argument in program.args.args}, []
    for number, statement in enumerate(program.body):
        parts = list(ast.walk(statement))
        if any(isinstance(part, ast.Return) for part in parts):
            continue
        names = [part for part in parts if isinstance(part, ast.Name)]
        given = ", ".join(sorted(bound & {name.id for name in names}))
        stored = {name.id for name in names if isinstance(name.ctx, ast.Store)}
        if isinstance(statement, ast.Assign):
            bound |= {
                n.id for t in statement.targets for n in getattr(t, "elts", [t]) if n in names
            }
        made = "".join(f"{name}, " for name in sorted(stored & bound))
        helpers += ast.parse(f"def part{number}({given}): return ({made})").body
        helpers[-1].body.insert(0, statement)
        (program.body[number],) = ast.parse(f"({made}) = part{number}({given})").body
    return "\n".join(map(ast.unparse, [*others, *helpers, program]))


def outline_everything(patch):
    patch.setattr(limits, "_LARGE", 0)
    patch.setattr(outlining, "_SMALL", 0)
    for fuzzer in (programs, scalar_programs):
        patch.setattr(
            fuzzer, "module_from", lambda text: module_from(with_a_helper_for_each_statement(text))
        )


def test_readings_may_differ_on_which_outputs_are_mostly_zeros(monkeypatch):
    outline_everything(monkeypatch)
    assert "alike" in list(programs.compare(4))


@pytest.mark.parametrize(
    ("fuzzer", "count"),
    [(programs, 30 if IS_FULL else 2), (scalar_programs, 100 if IS_FULL else 10)],
)
def test_random_programs_with_every_statement_outlined(fuzzer, count, monkeypatch):
    calls = []

    def counted(*given, real=outlining._emit):
        calls.append(result := real(*given))
        return result

    outline_everything(monkeypatch)
    monkeypatch.setattr(outlining, "_emit", counted)
    assert fuzzer.fuzz(count, 1)["alike"] >= count and len(calls) >= count
