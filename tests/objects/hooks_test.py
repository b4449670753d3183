"""A class can change what almost any operation means. A kernel follows that, or is refused."""

import contextlib

import pytest

import sureloop as sl
from tests.objects.comparing import assert_as_python

DESCRIPTOR = """
class Twice:
    def __get__(self, owner, kind=None): return 2 * vars(owner)["v"] if owner else self
    def __set__(self, owner, v): vars(owner)["v"] = v + 1
class Halved(property):
    def __get__(self, owner, kind=None): return self.fget(owner) / 2 if owner else self
class Counting(type):
    def __call__(cls): return 5
"""
# The rest of the body of A, whose objects have v = 1, and an expression of such an object `a`.
CASES = [
    ("v = Twice()", "a.v"),
    ("v = Twice()", "A().v"),
    ("v = Twice()", "[a for _ in range(a.n)][0].v"),
    ("w = Halved(lambda self: 8)", "a.w"),
    ("w = functools.cached_property(lambda self: self.v + 1)", "a.w"),
    ("def __getattr__(self, k): return 9 if k == 'w' else super().__getattribute__(k)", "a.w"),
    ("def __getattribute__(self, k): return 9 if k == 'v' else super().__getattribute__(k)", "a.v"),
    ("def __setattr__(self, k, v): vars(self)[k] = 3", "A().v"),
    ("class B:\n        def __new__(cls): return 5", "A.B()"),
    ("class B(metaclass=Counting): pass", "A.B()"),
    ("def __ne__(self, other): return 7", "a != a, a == a, [a] == [a], a in [A()]"),
    ("def __eq__(self, other): return False", "a == a, a != a, [a] == [a], a in [a], (a,) != (a,)"),
    ("def __eq__(self, other): return True", "a == None, None == a, a in [None], a == 1"),
    ("def __add__(self, o): return NotImplemented\n    def __radd__(self, o): return 2", "a + A()"),
    ("def __lt__(self, other): return self.v", "a < a, a > a, max(a, A()) is a"),
    ("def __hash__(self): return self.v", "len({a, A(), a})"),
    ("def __len__(self): return 0", "bool(a), 1 if a else 2"),
    ("def __index__(self): return 1", "x[a], int(a), len(range(a))"),
    ("def __float__(self): return 2.5", "float(a), math.sqrt(a)"),
    ("def __getitem__(self, k): return [4, 5][k]", "list(a), 5 in a"),
    ("def __iter__(self): yield 1\n    def __reversed__(self): yield 2", "list(reversed(a))"),
    ("def __array__(self, dtype=None, copy=None): return x", "np.sum(a)"),
    ("def __radd__(self, o): return 2\n    __array_ufunc__ = None", "x + a, x[0] + a"),
    ("def __str__(self): return 'mine'", "print(a, f'{a}')"),
    ("def __copy__(self): return 5", "copy.copy(a)"),
    ("def __round__(self): return 5\n    def __abs__(self): return 6", "round(a), abs(a)"),
]
SOURCE = """
import copy
class A:
    n = 40
    def __init__(self): self.v = 1
    {}
def f(a): return {}
calls = [(A(),)]
"""
INHERITED = """
class A:
    def __add__(self, other): return 1
    def __lt__(self, other): return 2
    def __eq__(self, other): return 3
class B(A):
    def __radd__(self, other): return 4
    def __gt__(self, other): return 5
    def __eq__(self, other): return 6
def f(): return A() + B(), A() < B(), A() == B()
"""


@pytest.mark.parametrize(("members", "use"), CASES)
def test_a_hook_is_followed_or_refused(members, use):
    with contextlib.suppress(sl.CompileError, sl.ContractError):
        assert_as_python(DESCRIPTOR + SOURCE.format(members, use))


def test_a_subclass_on_the_right_goes_first():
    assert_as_python(INHERITED)
