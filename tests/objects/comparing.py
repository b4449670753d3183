"""Compares a kernel with plain Python: in results, in arguments, in prints and in exceptions."""

import contextlib
import copy
import enum
import io
import re
from collections import deque

import numpy as np

import sureloop as sl
from tests.support import module_from

IMPORTS = """
import bisect, collections, dataclasses, enum, functools, heapq, itertools, operator, typing
from collections import deque, namedtuple
from dataclasses import dataclass, field
from typing import NamedTuple
x = np.random.default_rng(0).random(40)
ints = np.random.default_rng(1).integers(0, 10, 40)
"""
CONTAINERS = tuple | list | deque | dict | set


def program(source):
    """Its last function, and the arguments in its `calls`."""
    names = {"np": np}
    exec(IMPORTS, names)
    module = module_from(source, **names)
    name = re.findall(r"^def (\w+)", source, re.MULTILINE)[-1]
    return getattr(module, name), getattr(module, "calls", [()])


def picture(value, seen):
    """Equal for values of the same types, contents and sharing."""
    if isinstance(value, np.ndarray):
        arrays = [other for other in seen.values() if isinstance(other, np.ndarray)]
        shared = [k for k, other in enumerate(arrays) if np.shares_memory(other, value)]
        seen[len(seen), 0] = value
        return type(value), value.dtype, value.shape, shared, picture(value.tolist(), {})
    if isinstance(value, float | np.floating):
        return type(value), f"{value:.5g}" if isinstance(value, np.float32) else f"{value:.11g}"
    if isinstance(value, complex):
        return type(value), f"{value:.11g}"
    if isinstance(value, np.void):
        return value.dtype, picture(value.tolist(), {})
    if isinstance(value, enum.Enum) or not (
        isinstance(value, CONTAINERS) or hasattr(value, "__dict__")
    ):
        return type(value), repr(value)
    is_frozen = getattr(getattr(value, "__dataclass_params__", None), "frozen", False)
    if not isinstance(value, tuple) and not is_frozen:
        if id(value) in seen:
            return "again", list(seen).index(id(value))
        seen[id(value)] = value
    if isinstance(value, dict | set):
        items = value.items() if isinstance(value, dict) else sorted(value, key=repr)
    else:
        items = value if isinstance(value, CONTAINERS) else sorted(vars(value).items())
    return type(value), [picture(item, seen) for item in items]


def difference(found, expected):
    if (
        isinstance(found, tuple | list)
        and type(found) is type(expected)
        and len(found) == len(expected)
    ):
        return next(difference(a, b) for a, b in zip(found, expected, strict=True) if a != b)
    return found, expected


def outcome(function, arguments):
    arguments, printed = copy.deepcopy(arguments), io.StringIO()
    with contextlib.redirect_stdout(printed), np.errstate(all="ignore"):
        try:
            result = function(*arguments)
        except Exception as error:
            return None, printed.getvalue(), error
    return picture((arguments, result), {}), printed.getvalue(), None


def assert_as_python(source, run=lambda kernel: kernel):
    function, calls = program(source)
    kernel = function if isinstance(function, sl.Kernel) else sl.kernel(function)
    for arguments in calls:
        *expected, wanted = outcome(kernel.__wrapped__, arguments)
        *found, raised = outcome(run(kernel), arguments)
        is_ours = isinstance(raised, sl.GuardError | sl.ContractError)
        if raised and not (is_ours and isinstance(raised, type(wanted))):
            raise raised
        assert found == expected, (wanted, difference(found, expected))
        if isinstance(wanted, KeyError) or f"raise {type(wanted).__name__}" in source:
            assert raised.args == wanted.args
    return kernel
