"""Past a limit the kernel is refused, and a temporary that is too large raises."""

import pytest

from tests.support import kernel_from, refusal_codes


def kernel(lines, before=""):
    body = "".join(f"    {line}\n" for line in lines)
    return kernel_from(f"{before}\ndef f(x: InOut[f64, 4]):\n{body}")


def nest(head, depth):
    return [" " * k + head.format(k) for k in range(depth)] + [" " * depth + "x[0] = 1"]


def tree(depth, decorator=""):
    """Each level calls both functions of the level below."""
    head = decorator + "def {}{}(x: InOut[f64, 4]):\n    {}\n"
    calls = ["x[0] += 1", *(f"g{k}(x); h{k}(x)" for k in range(depth))]
    return "".join(head.format(name, k, call) for k, call in enumerate(calls) for name in "gh")


TOO_LARGE = {
    "statements": (["x[0] += 1"] * 2001, ""),
    "loops": (nest("for i{} in range(2):", 17), ""),
    "blocks": (nest("if x[0] > {}:", 70), ""),
    "expression": (["x[0] = " + "x[1] + (" * 160 + "1" + ")" * 160], ""),
    "plain calls that stay in place": (["g30(x)"], tree(30).replace("+= 1", "+= n")),
    "kernel calls": (["g30(x)"], tree(30, "@sl.kernel\n")),
    "chain": (["g900(x)"], tree(900).replace("; h", "; # h")),
    "tuples": (["t = 1", *["t = t, t"] * 60], ""),
}


@pytest.mark.parametrize("name", TOO_LARGE)
def test_too_large(name):
    assert refusal_codes(kernel(*TOO_LARGE[name])) == ["too-large"]


def test_what_is_within_the_limits_is_checked():
    assert kernel(nest("for i{} in range(2):", 16)).check().ok
    assert kernel(nest("if x[0] > {}:", 60)).check().ok
    assert kernel(["x[0] = " + " + ".join(["x[1]"] * 140)]).check().ok
    assert kernel(["g4(x)"], tree(4)).check().ok
    assert kernel(["g30(x)"], tree(30)).check().ok


def test_a_temporary_that_is_too_large_raises_memory_error():
    huge = kernel_from("""
        def f(a: int, b: int) -> f64:
            assert a > 0 and b > 0
            t = np.empty((a, b))
            for i in range(2):
                t[i * (a - 1), b - 1] = i
            return t[a - 1, b - 1]
    """)
    for shape in [(2**40, 2**6), (2**47, 2**47), (2**61, 1), (2**32, 2**32), (2**63 - 1, 3)]:
        with pytest.raises(MemoryError):
            huge(*shape)
    assert huge(3, 3) == 1
