"""Native code picks a version as Python's own tests would, and runs no Python to do so."""

import sys

import numpy as np
import pytest

import sureloop as sl
from tests.plain.comparing import assert_alike, assert_as_numpy
from tests.support import kernel_from


def python_frames(kernel, *arguments):
    names = []
    sys.setprofile(lambda frame, event, _: event == "call" and names.append(frame.f_code.co_name))
    try:
        kernel(*arguments)
    finally:
        sys.setprofile(None)
    return names


@pytest.mark.parametrize(
    "body",
    [
        "return x * scale",
        "return x[:n] + 1, x * n",
        "return x[n] if flag else x.sum()",
        "x[n] = scale",
        "x += 1\n    return x",
    ],
)
def test_a_repeated_call_runs_no_python(body):
    kernel = kernel_from(f"def f(x, n, scale, flag):\n    {body}")
    calls = [(np.arange(9, dtype=type), 3, 0.5, flag) for type in "fd" for flag in (True, False)]
    for call in calls * 2:
        assert_as_numpy(kernel, *call)
    for x, _, _, flag in calls:
        assert_as_numpy(kernel, x[1:], 4, 2.5, flag)
        assert python_frames(kernel, x[1:], 4, 2.5, flag) == []


def test_a_call_that_differs_in_any_way_gets_its_own_answer():
    kernel = kernel_from("def f(a, b, n):\n    return a[n:] + b[: len(a) - n] * (n // 2)")
    a = np.arange(12.0)
    calls = [(a, a, 2), (a, a[:10], 2), (a, a[:1], 11), (a[:3], a, 0), (a, a[:1], 3), (a, a, 12)]
    calls += [(a, a[:2], -2), (a, a, np.int32(2)), (a.reshape(4, 3),) * 2 + (1,)]
    calls += [(a.astype("q"), a.astype("l"), 1), (a.astype("l"), a.astype("q"), 1), (a[::2], a, 1)]
    for call in calls * 2:
        assert_as_numpy(kernel, *call)
        assert_alike([kernel(*call[:2], n=call[2])], [kernel.__wrapped__(*call)])
    for call in (a, a[:4], 2), (a, a, 2**70), (a.astype(">f8"), a, 2):
        with pytest.raises(sl.ContractError):
            kernel(*call)
    with pytest.raises(OverflowError):
        kernel(a, a, -(2**63))
    with pytest.raises(TypeError, match="missing"):
        kernel(a, a)


def test_a_changed_global_is_seen():
    kernel = kernel_from("def f(x):\n    return x * SCALE + TABLE[0]", SCALE=2.0, TABLE=np.ones(3))
    names = kernel.__wrapped__.__globals__
    for scale in 2.0, 2.0, 3.0, 3.0, 4.0, 4.0:
        names["SCALE"], names["TABLE"][0] = scale, -scale
        assert_as_numpy(kernel, np.arange(4.0))


def test_a_large_call_with_a_short_axis_gets_its_own_version():
    kernel = kernel_from("def f(p):\n    return p.sum(axis=1)")
    for shape, count in ((9, 3), 1), ((900, 70), 1), ((9000, 3), 2), ((9, 4), 2):
        assert_as_numpy(kernel, np.ones(shape))
        assert len(kernel._versions.attempts) == count


def test_lambdas_on_one_line_are_different_kernels():
    functions = lambda x: x + 1, lambda x: x * 3
    assert [sl.kernel(function)(5) for function in functions] == [6, 15]
    apply = kernel_from("def f(function, x):\n    return function(x)")
    assert [apply(function, 5) for function in functions] == [6, 15]
