"""Compares the three ways to run a kernel: plain Python, the IR's interpreter and native code."""

import functools

import numpy as np

from sureloop.capture.arguments import bind_arguments
from sureloop.frontend.translate import translate
from sureloop.ir.interpreter import interpret
from sureloop.language.types import type_named
from sureloop.testing.samples import draw_arguments


def draw(kernel, seed=0, index_dtype=np.int64, **sizes):
    """Random arguments at these sizes, outputs included, as a list."""
    generator = np.random.default_rng(seed)
    return list(draw_arguments(kernel._snapshot.signature, sizes, generator, index_dtype).values())


_translated = functools.lru_cache(maxsize=4)(translate)


def run_interpreter(kernel, /, *arguments, **keywords):
    """Like a call, but with no checker: whatever goes wrong raises interpreter.Fault."""
    snapshot = kernel._snapshot
    call = bind_arguments(snapshot, arguments, keywords)
    indexes = [array for array in snapshot.signature.arrays if array.bound is not None]
    widths = tuple(type_named(call.arguments[array.name].dtype) for array in indexes)
    return call.results(interpret(_translated(snapshot, widths), call.sizes, call.arguments))


def assert_same(actual, expected, what="result", tolerance=None):
    """The same types and bits, where all NaNs count as one. `tolerance` is for floats alone."""
    if isinstance(expected, tuple | list):
        assert len(actual) == len(expected), what
        for number, pair in enumerate(zip(actual, expected, strict=True)):
            assert_same(*pair, f"{what}[{number}]", tolerance)
        return
    if expected is None:
        assert actual is None, what
        return
    actual, expected = np.asarray(actual), np.asarray(expected)
    type = type_named(expected.dtype)
    if type and (type.is_complex or type.is_narrow):
        assert actual.dtype == expected.dtype, what
        reals = [
            np.stack([cells.real, cells.imag]) if type.is_complex else cells.astype(np.float32)
            for cells in (actual, expected)
        ]
        assert_same(*reals, what, tolerance)
    elif expected.dtype.kind != "f":
        np.testing.assert_array_equal(actual, expected, what, strict=True)
    elif tolerance:
        np.testing.assert_allclose(
            actual, expected, tolerance, tolerance, err_msg=what, strict=True
        )
    else:
        np.testing.assert_array_equal(actual, expected, what, strict=True)
        signs = [np.signbit(cells) & (cells == 0) for cells in (actual, expected)]
        np.testing.assert_array_equal(*signs, f"{what}: the sign of a zero")


def assert_agrees(kernel, /, *arguments, tolerance=None, interpreted=True, **keywords):
    """Run each way on copies, compare results and arguments, and return the native result.

    Exact numerics are compared bit for bit, unless `tolerance` allows for exp, log and the like.
    """
    if tolerance is None and kernel._snapshot.options.fast:
        tolerance = 1e-4

    def outcome(run):
        copies = [np.copy(a) if isinstance(a, np.ndarray) else a for a in arguments]
        result = run(*copies, **keywords)
        return result, [copy for copy in copies if isinstance(copy, np.ndarray)]

    expected = outcome(kernel.reference)
    if interpreted:
        found = outcome(lambda *args, **named: run_interpreter(kernel, *args, **named))
        assert_same(found, expected, "the interpreter's (result, arrays)", tolerance)
    found = outcome(kernel)
    assert_same(found, expected, "native code's (result, arrays)", tolerance)
    return found[0]
