"""Random NumPy programs with no annotations, which are run both ways and compared.

python -m tests.plain.programs COUNT SEED

A program grows by statements that NumPy accepts. Its numbers stay whole and small, so that the
order of a sum cannot matter. It runs in the IR's interpreter, and every fifth is also compiled.
"""

import copy
import itertools
import random
import re
import sys
import warnings
from collections import Counter
from functools import partial

import numpy as np

import sureloop as sl
from tests.plain.comparing import assert_alike
from tests.support import module_from
from tests.support.interpreting import in_every_pass, interpreted, naming_the_pass

# In these, A is an array, a a named one, S a slice, X an axis, K a small integer and T a dtype.
EXPRESSIONS = """
    A + A; A - A; A * A; A * K; -A; abs(A); A // 2; A % 3; np.maximum(A, A); np.minimum(A, K)
    A + A; A - A; a[S]; a[S]; a[S, S]; a[..., S]; a[K]; a[:, K]; A[None]; A[:, None]; A.T; a.T
    np.where(A > K, A, A); (A > A); (A == K) | (A < 0); np.clip(A, -1, 2); A.astype(T); A.copy()
    A.sum(X); A.sum(X, keepdims=True); A.sum(); A.max(X); A.min(X, keepdims=True); A.prod(X)
    A.argmax(X); A.argmin(); (A > 0).any(X); A.all(); A.cumsum(X); np.cumsum(A); np.diff(A, axis=X)
    A @ A; A @ A.T; np.dot(A, A); np.outer(A, A); np.add.outer(a[K], a[S])
    np.einsum("ij,kj->ik", A, A)
    np.einsum("...i,i", A, A); np.flip(A, X); np.roll(A, K, X); np.triu(A, K); np.tril(A)
    A.reshape(-1); A.flatten(); A.reshape(-1, 2); A.reshape(len(a), -1); np.swapaxes(A, 0, X)
    np.concatenate((A, A), X); np.stack((A, A), X); np.hstack((A, A)); np.pad(A, 1); np.tile(A, 2)
    np.repeat(A, 2, X); a[a > K]; a[A > 0]; a[:, A > 0]; a[index]; a[index, K]; a[..., index[S]]
    np.zeros_like(A); np.ones(a.shape, T); np.full(len(a), K); np.arange(len(a))
    np.eye(len(a), dtype=T); (A + 0).ravel()
    np.arange(k); a[k:]; a[:k]; A * k; a[k]; twice(A); first(a); np.diag(A); np.nonzero(A)[0]
    A * max(a.sum(), K); np.where(A > 0, A, min(a.sum(), 0.5)); A + (a.sum() if k > 1 else 2.0)
    np.full(2, max(a.sum(), K)); np.array([max(v, K) for v in a]); sum(v * K for v in a)
    A + bumped(a); bumped(a[S]) * a; a[a > bumped(a).sum()]; a[np.array(K)]
"""
STATEMENTS = """
    N = E; N = E; N = E; N = E; a = E; a[S] = E; a[S] = E; a[S, S] = E; a[...] = E
    a[K] = E; a[:, K] = E
    a += E; a -= E; a *= K; a[S] += E; a[1:] = a[:-1] + E; a[::-1] -= E; a.T[S] = E
    a[a > K] = K; a[A > 0] += 1; a[A > 0] = E; MASKED; a[index] = E; a[index] += E
    np.add.at(a, index, 1)
    np.add(A, A, out=a); np.negative(A, a[S]); a.fill(K); bump(a[S]); SWAP; REBIND; REBIND
    a[S] = bumped(a); a[a > K] = bumped(a).sum(); a += clear(a, K); BOTH; a[a > K] -= a.sum()
    HALVE; SHRINK; FILTER; GROW; COPIED
"""
BLOCKS = """
    for i in range(k):; for i in range(k):; for i in range(len(a)):; for i in (0, 1):; for row in a:
    for i in range(2):; if k > 1:; if a.sum() > 0:; if len(a) % 2:; WHILE
"""
RESULTS = "a; a; a; a; E; E; A.mean(); A.std(X); A.var(); np.linalg.norm(A); np.sqrt(abs(A)); A / 3"
HELPERS = """
def twice(v):
    return v + v
def first(v):
    return v[:1]
def bump(v):
    v += 1
def bumped(v):
    v += 1
    return v
def clear(v, limit):
    v[v > limit] = 0
    return v.sum()
"""
DTYPES = (
    "np.float64",
    "np.float64",
    "np.float32",
    "np.int64",
    "np.int32",
    "np.uint8",
    "np.complex128",
    "np.int8",
    "np.int16",
    "np.uint16",
    "np.bool",
)
LARGEST = 2000
WORD = re.compile(r"(?<![\w.])[aAESXKT]\b")


def choices(text):
    return [choice.strip() for line in text.strip().splitlines() for choice in line.split("; ")]


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        pick = self.random.choice
        self.shapes = {name: pick(["n", "n", "m", "nm", "nm", "nn", "mn", "nmn"]) for name in "xyz"}
        self.dtypes = {name: pick(DTYPES[: pick([1, len(DTYPES), len(DTYPES)])]) for name in "xyz"}
        self.arguments, self.lines = self.drawn(), []
        self.names, self.inside = list("xyz"), []
        for _ in range(self.random.randint(2, 7)):
            self.grow()
        self.result = "x"
        for _ in range(3):
            more = (f"{self.result}, {self.spelt(pick(choices(RESULTS)))}" for _ in range(20))
            self.result = next((text for text in more if self.runs(self.lines, text)), self.result)

    def drawn(self):
        pick = self.random.choice
        sizes = {name: pick([0, 1, 2, 3, 4, 4, 5, 6, 19]) for name in "nm"}
        numbers = np.random.default_rng(self.random.getrandbits(32))
        arrays = [
            numbers.integers(-3, 4, [sizes[axis] for axis in shape]).astype(eval(self.dtypes[name]))
            for name, shape in self.shapes.items()
        ]
        arrays = [pick([a, a, a, np.asfortranarray(a), a[::-1]]) for a in arrays]
        return *arrays, numbers.integers(-2, 2, sizes["m"]), pick([0, 1, 2, 3, 3, -1])

    def spelt(self, text, depth=2):
        pick = self.random.choice

        def bound():
            return pick(["", "", "", "1", "-1", "2", "-2", *self.inside])

        def expression():
            return f"({self.spelt(pick(choices(EXPRESSIONS)), depth - 1)})"

        kinds = {
            "a": lambda: pick(self.names),
            "A": lambda: expression() if depth > 0 and pick([0, 0, 1]) else pick(self.names),
            "E": expression,
            "S": lambda: f"{bound()}:{bound()}{pick(['', '', '', ':2', ':-1'])}",
            "X": lambda: pick(["0", "0", "1", "-1"]),
            "K": lambda: pick(["0", "1", "2", "-1", *self.inside]),
            "T": lambda: pick(DTYPES),
        }
        return WORD.sub(lambda found: kinds[found[0]](), text)

    def statement(self):
        text, (one, other) = (
            self.random.choice(choices(STATEMENTS)),
            self.random.sample(self.names, 2),
        )
        whole = {
            "SWAP": f"{one}, {other} = {other}, {one}",
            "REBIND": f"{one} = {one} + E",
            "BOTH": f"{one}[{one} > 1] = {other}[{one} > 1] = 0",
            "HALVE": f"{one} = {one}[::2] + {one}[1::2]",
            "SHRINK": f"{one} = {one}[1:] - {one}[:-1]",
            "FILTER": f"{one} = {one}[{one} != K]",
            "GROW": f"{one} = np.concatenate(({one}, {other}[:1]))",
            "COPIED": "kept = a[np.array(K)]; kept[...] = K",
            "MASKED": f"{one}[{one} > 0] = {one}[{one} > 0] * 2 - {other}[{one} > 0]",
        }
        return self.spelt(whole.get(text, text)).replace("N =", f"t{len(self.names)} =", 1)

    def grow(self):
        for _ in range(60):
            lines = [self.statement()]
            if self.random.random() < 0.3:
                head = self.spelt(self.random.choice(choices(BLOCKS)))
                self.inside = ["i"] * head.startswith("for i")
                body = self.several(head)
                lines, self.inside = self.block(head, body), []
                if not body:
                    continue
            if self.runs(self.lines + lines):
                self.lines += lines
                self.names += [f"t{len(self.names)}"] * lines[0].startswith(f"t{len(self.names)} =")
                return

    def block(self, head, body):
        if head == "WHILE":
            return [
                "left = k",
                "while left > 0:",
                "    left -= 1",
                *(f"    {line}" for line in body),
            ]
        return [head, *(f"    {line}" for line in body)]

    def several(self, head):
        body = []
        for _ in range(self.random.choice([6, 12])):
            line = self.statement()
            # What NumPy never runs must make sense too.
            forced = ["i = 0", *body, line]
            if self.runs(self.lines + forced) and self.runs(
                self.lines + self.block(head, [*body, line])
            ):
                body.append(line)
        return body[:3]

    def source(self, lines=None, result=None):
        body = [*(self.lines if lines is None else lines), f"return {result or self.result}"]
        return (
            HELPERS
            + "def program(x, y, z, index, k):\n"
            + "".join(f"    {line}\n" for line in body)
        )

    def runs(self, lines, result=None):
        names = {"np": np}
        exec(self.source(lines, result or ", ".join(self.names) + ", locals()"), names)
        outcome = in_numpy(names["program"], self.arguments)
        if isinstance(outcome, Exception):
            return False
        values = outcome[0] if result else outcome[0][-1].values()
        arrays = [v for v in values if isinstance(v, np.ndarray | np.generic)]
        named = () if result else outcome[0][:-1]
        is_tame = all(a.size < 3000 and a.ndim < 5 and not (abs(a) > LARGEST).any() for a in arrays)
        return is_tame and all(isinstance(value, np.ndarray) for value in named)


def twins(arguments):
    """Copies with the same strides."""

    def twin(value):
        if not isinstance(value, np.ndarray):
            return value
        return copy.copy(value[::-1])[::-1] if value.strides[0] < 0 else copy.copy(value)

    return [twin(value) for value in arguments]


def in_numpy(function, arguments):
    own = twins(arguments)
    try:
        with warnings.catch_warnings(action="error"):
            return function(*own), own
    except Exception as error:
        return error


def compare(seed, on_gpu=False):
    """Yields what became of each call. The second is at other sizes, which may not suit it."""
    program = Program(seed)
    function = module_from(program.source()).program
    kernels = [interpreted(sl.kernel(function), 20_000_000)] + [sl.kernel(function)] * (
        seed % 5 == 0
    )
    if on_gpu:
        kernels = [sl.kernel(function).compile(target="cuda", emulate=True)]
    calls = (True, program.arguments), (False, program.drawn())
    for (is_first, arguments), kernel in itertools.product(calls, kernels):
        expected, own = in_numpy(function, arguments), twins(arguments)
        shown = f"seed {seed}, {[np.shape(a) for a in arguments]}, k = {arguments[-1]}\n"
        shown += f"{program.dtypes}\n{program.source().removeprefix(HELPERS)}"
        if isinstance(expected, Warning):
            continue
        try:
            found = kernel(*own)
        except (sl.CompileError, sl.ContractError, sl.GuardError) as error:
            if isinstance(error, sl.ContractError):
                assert_alike(own, arguments, f"an input changed: {shown}")
            yield "both raise" if isinstance(expected, Exception) else f"refused: {error}\n{shown}"
            continue
        except Exception as error:
            raise AssertionError(shown) from error
        with naming_the_pass(partial(in_every_pass, function, twins(arguments))):
            assert not isinstance(expected, Exception), f"NumPy raises {expected!r}: {shown}"
            if is_first or all(np.all(abs(np.asarray(a)) <= LARGEST) for a in expected[0]):
                assert_alike((found, own), expected, shown)
                yield "alike"


def fuzz(count, seed):
    return Counter(outcome for number in range(seed, seed + count) for outcome in compare(number))


if __name__ == "__main__":
    for outcome, times in fuzz(int(sys.argv[1]), int(sys.argv[2])).items():
        print(times, outcome)
