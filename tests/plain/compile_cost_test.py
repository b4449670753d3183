"""Programs that would keep the compiler busy for many seconds, were it to take them naively."""

import numpy as np

from sureloop.api import inference
from sureloop.check.safety import presburger
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.polyhedral.affine import between
from tests.plain.comparing import assert_as_numpy
from tests.support import assert_same, kernel_from

TWO_HOPS = """
    def two_hops(starts, targets, weights):
        reach = np.zeros(len(starts) - 1)
        for node in range(len(starts) - 1):
            first = slice(starts[node], starts[node + 1])
            for near, w in zip(targets[first], weights[first]):
                second = slice(starts[near], starts[near + 1])
                for far, v in zip(targets[second], weights[second]):
                    reach[far] += w * v
        return reach
"""


def test_slices_by_data_make_small_sets_and_stay_proved(monkeypatch):
    sizes = []

    def counted(condition, real=presburger.points):
        sizes.append((found := real(condition)).raw.n_basic_set())
        return found

    monkeypatch.setattr(presburger, "points", counted)
    arguments = np.array([0, 2, -1]), np.array([0, 1, 0, 1]), np.arange(4.0)
    facts = assert_as_numpy(TWO_HOPS, *arguments).check(*arguments).facts
    assert 0 < max(sizes) <= 16
    guarded = {f.statement.split()[0] for f in facts if (f.kind, f.status) == ("bounds", "guarded")}
    assert guarded == {"starts[near]", "starts[near", "reach[far]"}


def test_only_pieces_that_are_tiled_alike_get_the_exact_hull():
    i, j, first, second = map(ir.Var, ("i", "j", "first", "second"))

    def tile(number, shift=0):
        start = build.add(build.scale(number, 64), shift)
        return between(start, i, build.add(start, 64)) & between(
            build.integer(shift), j, build.integer(shift + 2)
        )

    alike, unlike = tile(first) | tile(first, 5), tile(first) | tile(second, 5)
    assert alike <= alike.tight_hull() and not alike.hull() <= alike.tight_hull()
    assert unlike.tight_hull().raw.is_equal(unlike.hull().raw)


def test_a_chain_of_slices_takes_few_readings(monkeypatch):
    readings = []

    def counted(*arguments, real=inference.translate, **options):
        readings.append(None)
        return real(*arguments, **options)

    monkeypatch.setattr(inference, "translate", counted)
    source = "def f(x):\n" + "    x = 0.5 * (x[1:] + x[:-1])\n" * 16 + "    return x"
    kernel = assert_as_numpy(source, np.arange(40.0) ** 2)
    assert 0 < len(readings) <= 6
    assert_as_numpy(kernel, np.arange(9.0))


def test_a_long_sum_keeps_its_order_and_its_types():
    terms = " ".join(f"{'+-'[k % 2]} x[{k % 7}] * {k}.1" for k in range(600))
    kernel = kernel_from(f"def f(x, k):\n    return k {terms}, x" + " + x" * 70)
    x = np.random.default_rng(0).random(7, np.float32)
    assert_same(kernel(x, 3), kernel.__wrapped__(x, 3))
