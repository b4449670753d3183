"""Holds a ledger to the remarks in a kernel's source, and to what happens when the kernel runs."""

import itertools
import re

import numpy as np
import pytest

import sureloop as sl
from sureloop.ir.interpreter import Fault
from sureloop.testing.samples import NoSample
from tests.support.agreement import assert_agrees, assert_same, draw, run_interpreter

_LENGTHS = (0, 1, 2, 5)


def open_facts(kernel):
    """The line, status and kind of each fact that is not proved."""
    facts = [fact for fact in kernel.check().facts if fact.kind not in ("call", "agreement")]
    return {(fact.line, fact.status, fact.kind) for fact in facts if fact.status != "proved"}


def assert_witness_fails(kernel, fact):
    """Replay a refuted fact's witness in the interpreter, which knows nothing of the checker."""
    signature = kernel._snapshot.signature
    sizes = {name: fact.witness.get(name, 3) for name in signature.sizes}
    names = [parameter.name for parameter in signature.parameters]
    arguments = dict(zip(names, draw(kernel, **sizes), strict=True))
    for name, value in fact.witness.items():
        if cell := re.fullmatch(r"(\w+)\[([\d, ]+)\]", name):
            arguments[cell[1]][tuple(map(int, cell[2].split(",")))] = value
        elif name in arguments:
            arguments[name] = value
    with pytest.raises(Fault) as caught:
        run_interpreter(kernel, **arguments, **sizes)
    assert caught.value.kind == fact.kind
    assert fact.kind == "race" or caught.value.position.line == fact.line


def run_samples(kernel, native, repeats=8):
    """No proved fact may fail. Returns the kinds of the guards that did."""
    guarded = {(line, kind) for line, status, kind in open_facts(kernel) if status == "guarded"}
    names, failed, passed = kernel._snapshot.signature.sizes, set(), 0
    choices = itertools.product(_LENGTHS, repeat=len(names))
    for seed, lengths in enumerate([lengths for lengths in choices for _ in range(repeats)]):
        sizes = dict(zip(names, lengths, strict=True))
        try:
            run_interpreter(kernel, *draw(kernel, seed, **sizes), **sizes)
        except NoSample:
            continue
        except Fault as fault:
            error = sl.ContractError if fault.kind == "precondition" else sl.GuardError
            if error is sl.GuardError:
                assert (fault.position.line, fault.kind) in guarded, f"{fault}, with {sizes}"
                failed.add(fault.kind)
            if native:
                with pytest.raises(error):
                    kernel(*draw(kernel, seed, **sizes), **sizes)
        else:
            passed += 1
            if native:
                with np.errstate(all="ignore"):
                    assert_agrees(kernel, *draw(kernel, seed, **sizes), **sizes)
    assert passed, "no sample ran to the end"
    return failed


def assert_verdicts(kernel, expected):
    """Exactly these facts are open, each witness is real, and each guard fails on some input."""
    assert open_facts(kernel) == expected
    for fact in (ledger := kernel.check()).facts:
        if fact.status == "refuted" and fact.kind != "call":
            assert_witness_fails(kernel, fact)
    if ledger.ok:
        repeats = max(32 >> 2 * len(kernel._snapshot.signature.sizes), 1)
        assert run_samples(kernel, True, repeats) == {kind for _, _, kind in expected}


def assert_strides_do_not_matter(kernel, arguments):
    """Each array is passed as every other cell of a larger one, backwards."""
    views = [np.zeros(np.multiply(a.shape, 2), a.dtype)[(np.s_[::-2],) * a.ndim] for a in arguments]
    for view, array in zip(views, arguments, strict=True):
        view[...] = array
    assert_same((kernel(*views), views), (kernel.reference(*arguments), arguments))
