"""With the tables that tell what a run does, a model computes what Python does."""

from functools import partial

import numpy as np
import pytest

from sureloop.capture.arguments import bind_arguments
from sureloop.certify import program as model
from sureloop.ir import nodes as ir
from sureloop.ir import operations, walk
from sureloop.language.types import BOOL, INT
from tests.lean.certificates import outcomes, traced_schedule
from tests.support import cases, kernel_from

KERNELS = cases("""
    def exits(a: InOut[i64, n, n], out: InOut[i64, 2]):
        for i in range(n):
            for j in range(1, n):
                if a[i, j] < 2:
                    continue
                if a[i, j] == 8:
                    break
                if a[i, j] == a[0, 0]:
                    out[1] = i
                    return
                out[0] += a[i, j] * j
            a[i, 0] += 1
        out[1] = -1

    def halve(a: InOut[i64, n, n], out: InOut[i64, 2]):
        for i in range(n):
            for j in range(n):
                k = a[i, j]
                while k > 1:
                    k //= 2
                    if k == 3:
                        break
                    for _ in range(k):
                        out[0] += i - j
                a[i, j] = k

    def compact(a: InOut[i64, n, n], out: InOut[i64, 2]):
        for i in range(n):
            count = 0
            for j in range(n):
                out[a[i, j] % 2] += 1
                if a[i, j] > 4 and a[a[i, j] % n, j] > 1:
                    a[i, count] = a[i, max(j - 1, 0)]
                    count += 1

    def peeled(a: InOut[i64, n, n], out: InOut[i64, 2]):
        for j in range(n):
            if a[0, max(j - 1, 0)] == a[1, j]:
                break
            out[0] += j
    """)


class Wrong(Exception):
    """The tables have been corrected, and the run must start again."""


class Run:
    def __init__(self, values, foreseen):
        self.values, self.foreseen, self.memory = values, foreseen, {}

    def index(self, expr, loops):
        match expr:
            case ir.Const(value):
                return value
            case ir.Var():
                return loops[expr] if expr in loops else self.values[expr.name]
            case ir.Load():
                entry = self.entry(expr, loops)
                return entry if expr.array.name == "pairs" else self.foreseen.get(entry, -1)
        args = [self.index(arg, loops) for arg in expr.args]
        if expr.name == "pick":
            return args[2] if args[0] <= args[1] else args[3]
        return operations.unbounded(expr.name, args)

    def entry(self, load, loops):
        return load.array, *(self.index(index, loops) for index in load.indices)

    def place(self, cell, loops):
        return cell.buffer, tuple(self.index(index, loops) for index in cell.position)

    def value(self, value, loops):
        match value:
            case model.Number(index):
                return self.index(index, loops)
            case model.Cell():
                buffer, at = place = self.place(value, loops)
                is_given = place not in self.memory and buffer.name in self.values and buffer.shape
                return int(self.values[buffer.name][at]) if is_given else self.memory.get(place, 0)
            case model.Choose((test, chosen, other)):
                return self.value(chosen if self.value(test, loops) else other, loops)
        args = [self.value(operand, loops) for operand in value.operands]
        name = value.name.split()[0].rstrip("!")
        if name == "foreseen" and args[0] != args[1]:
            self.foreseen[self.entry(value.operands[1].index, loops)] = int(args[0])
            raise Wrong
        if not args:
            return {"True": True, "False": False}[name]
        if name in ("foreseen", "at_least", "at_most"):
            return args[0]
        return operations.apply(
            name, args, INT, BOOL if "bool" in value.name.split()[-1] else INT, False
        )

    def run(self, statement, loops):
        match statement:
            case model.When(test, model.Store(part=part)) if part < 0 and self.index(test, loops):
                self.correct_last(test, loops)
            case model.When(test, body) if self.index(test, loops):
                self.run(body, loops)
            case model.Loop(index, start, stop, body):
                for at in range(self.index(start, loops), self.index(stop, loops)):
                    self.run(body, loops | {index: at})
            case model.Store(_, target, value):
                self.memory[self.place(target, loops)] = self.value(value, loops)
            case model.Seq() | model.Staged():
                for inner in model.children(statement):
                    self.run(inner, loops)

    def correct_last(self, test, loops):
        """The loop ends in a later iteration than foreseen."""
        bounds = (e for e in walk.subexpressions(test) if isinstance(e, ir.Op) and e.name == "le")
        counted = next(e for e in bounds if list(loops)[-1] in e.args)
        last = self.entry(
            next(e for e in walk.subexpressions(counted) if isinstance(e, ir.Load)), loops
        )
        while self.index(test, loops):
            self.foreseen[last] = self.foreseen.get(last, -1) + 1
        raise Wrong


def final_arrays(program, arguments, values):
    foreseen = {}
    while True:
        try:
            (run := Run(values, foreseen)).run(program, {})
            break
        except Wrong:
            continue
    found = {buffer.name: values[buffer.name].copy() for buffer in arguments}
    for (buffer, at), value in run.memory.items():
        if buffer in arguments:
            found[buffer.name][at] = value
    return found


@pytest.mark.parametrize("source", KERNELS)
def test_both_programs_compute_what_python_does(source):
    kernel = kernel_from(source)
    (certificate,), reasons = outcomes(traced_schedule(kernel, "sse2"))
    assert certificate.has_prophecies and not reasons
    for seed in range(12):
        a = np.random.default_rng(seed).integers(0, 12, (2 + seed % 4,) * 2)
        call = bind_arguments(kernel._snapshot, [a, np.zeros(2, np.int64)], {})
        run = partial(
            final_arrays, arguments=certificate.arguments, values=call.sizes | call.arguments
        )
        found = [run(certificate.source), run(certificate.scheduled)]
        kernel.reference(**call.arguments)
        for arrays in found:
            np.testing.assert_equal(arrays, {name: call.arguments[name] for name in arrays})
