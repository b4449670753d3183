"""Programs whose questions would keep isl busy for many seconds, if they were asked whole."""

import numpy as np

from sureloop.check.safety import presburger
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.polyhedral.affine import between
from tests.plain.comparing import assert_as_numpy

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
