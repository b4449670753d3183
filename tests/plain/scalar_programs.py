"""Random programs on numbers of mixed types, which are run both ways and compared bit for bit.

python -m tests.plain.scalar_programs COUNT SEED

They run in the IR's interpreter, and every tenth is also compiled.
"""

import math
import random
import re
import sys
import warnings
from collections import Counter
from functools import partial
from itertools import starmap

import numpy as np

import sureloop as sl
from tests.plain.comparing import leaves
from tests.plain.programs import choices, twins
from tests.support import module_from
from tests.support.interpreting import in_every_pass, interpreted, naming_the_pass

# In these, E is any expression, V a simple one, C a condition, N a name and I an index.
SIMPLE = """
    N; N; N; N; N; x[I]; x[I]; y[I]; y[I]; x[I]; k; w; s; I; len(x)
    0; 1; 10; -3; 200; 300; 0.0; 0.5; 0.1; -1.5; 1e-60; 1e60; np.inf; -np.inf; True; False
    np.uint8(7); np.float32(0.1); np.int64(5)
"""
EXPRESSIONS = """
    E + E; E + E; E - E; E - V; E * V; E * V; E / V; E // V; E % V; -E; abs(E); E & V; E ^ V; E >> 1
    min(E, E); max(E, E); max(V, V); min(V, V, V); min(max(E, V), V); C; E and E; E or E
    E if C else E; V if C else V; V if C else V; (V, V, V)[I % 3]; divmod(E, V)[1]
    float(E); int(E); np.float32(E); round(E); math.floor(E); math.sqrt(abs(E)); np.sqrt(abs(V))
    np.maximum(E, V); np.abs(V); np.sign(V); np.where(C, V, V) + 0; np.add(V, V); V.real
    clamp(E, V, V); first_above(x, V); bump(out, V); pair(V, V)[0]
    max(v for v in x); min(v + V for v in y); max(V if v > 1 else v for v in x)
    sum(v * V for v in x); sum([bump(out, v) for v in y], V); any([bump(out, V) > 2 for v in y])
    (x * V)[I]; (y + V).max(); np.array([V, V])[1]; np.full(2, V)[0]; np.maximum(x, V)[I]
    np.array([max(v, V) for v in x])[I]
"""
CONDITIONS = """
    E < E; V < V; V > V; V >= 1; V == V; V != V; V < V < V; not V; V > 0 and V < V; V < 0 or V > V
    I > 0; I % 2 == 0; k > 1; x[I] > 1; x[I] > N; y[I] < N
"""
STATEMENTS = """
    N = E; N = E; N = E; N = V; N = V; N += E; N += x[I]; N += y[I]; N -= V; N *= V; N, N = V, V
    SWAP; EXTREME; EXTREME; out[I] = E; out[I] += V; out[:] = V; out[x > V] = V; y[I] = V
    out[:] = x * V; out += V; N, N = pair(V, V)
"""
BLOCKS = """
    for J in range(len(x)):; for J in range(len(x)):; for J in range(min(k, len(x))):; if C:; if C:
    for J in range(1, len(x)):; WHILE; for N in (V, V):; for N in y:
"""
JUMPS = "if C: break; if C: continue; if C: return V"
HELPERS = """
def clamp(v, low, high):
    if v < low:
        return low
    return high if v > high else v
def first_above(x, limit):
    for v in x:
        if v > limit:
            return v
    return -1
def bump(out, v):
    out[0] += 1
    return v
def pair(a, b):
    return (a, b) if a < b else (b, a)
"""
DTYPES = [
    "f8",
    "f8",
    "f4",
    "f4",
    "f4",
    "f2",
    "i8",
    "i8",
    "i4",
    "i4",
    "i2",
    "i1",
    "u1",
    "u1",
    "u2",
    "u4",
    "u8",
    "?",
]
WORD = re.compile(r"(?<![\w.])[EVCNI]\b")
ERRORS = (sl.CompileError, sl.ContractError, sl.GuardError)


class Program:
    def __init__(self, seed):
        self.random = random.Random(seed)
        first = self.random.choice(DTYPES)
        self.dtypes = [self.random.choice([first, self.random.choice(DTYPES)]) for _ in range(3)]
        self.dtypes.append(self.random.choice(["f8", "f8", "f4", "i8", first]))
        self.arguments, self.indices = self.drawn(), []
        starts = [text for text in choices(SIMPLE) if not WORD.search(text)]
        self.lines = [f"{name} = {self.random.choice(starts)}" for name in "abc"]
        self.result = "a, b, c"
        for _ in range(self.random.randint(2, 5)):
            tries = (self.lines + self.block(2, False) for _ in range(30))
            self.lines = next(filter(self.runs, tries), self.lines)
        tries = (f"{self.spelt('N')}, {self.spelt('E')}" for _ in range(30))
        self.result = next((text for text in tries if self.runs(self.lines, text)), "a")

    def cells(self, dtype, count):
        dtype = np.dtype(dtype)
        values = [0, 1, 2, 3, 5, 100] + [-1, -4] * (dtype.kind in "if")
        if dtype.kind == "f":
            values += [0.1, 2.5, -0.0, 1 / 3] + [np.nan, np.inf] * (self.random.random() < 0.2)
        elif dtype.kind != "b" and self.random.random() < 0.3:
            values += [np.iinfo(dtype).max, np.iinfo(dtype).max - 1]
        return np.array(self.random.choices(values, k=count), dtype)

    def drawn(self, lengths=(1, 2, 3, 5, 19)):
        pick, count = self.random.choice, self.random.choice(lengths)
        x, y, s, out = (
            self.cells(d, n) for d, n in zip(self.dtypes, (count, count, 1, count), strict=True)
        )
        return x, y, out, pick([0, 1, 2, 3, -1, 400]), pick([0.0, 0.1, -2.5, 1e-50, 7.0]), s[0]

    def spelt(self, text, depth=2):
        pick = self.random.choice

        def drawn(options, depth):
            return f"({self.spelt(pick(choices(options)), depth)})"

        kinds = {
            "E": lambda: drawn(EXPRESSIONS if depth > 0 and pick([0, 1, 1]) else SIMPLE, depth - 1),
            "V": lambda: drawn(SIMPLE, 0),
            "C": lambda: drawn(CONDITIONS, depth - 1),
            "N": lambda: pick("abc"),
            "I": lambda: pick(self.indices[-2:] or ["0", "-1"]),
        }
        return WORD.sub(lambda found: kinds[found[0]](), text)

    def block(self, depth, in_loop):
        pick = self.random.choice
        if not depth or pick([0, 1] if depth < 2 else [0, 0, 1]):
            one, other = self.random.sample("abc", 2)
            whole = {
                "SWAP": f"{one}, {other} = {other}, {one}",
                "EXTREME": f"{one} = {pick(['min', 'max'])}({one}, {pick('xy')}[I])",
            }
            text = pick(choices(JUMPS if in_loop and self.random.random() < 0.1 else STATEMENTS))
            return [self.spelt(whole.get(text, text))]
        head, index, outer = pick(choices(BLOCKS)), f"i{depth}", self.indices
        lines = [self.spelt(head).replace("J", index)]
        if head == "WHILE":
            lines = [f"{index} = len(x)", f"while {index} > 0:", f"    {index} -= 1"]
        self.indices = outer + [index] * (head == "WHILE" or "J" in head)
        is_loop = not head.startswith("if")
        for side in range(1 if is_loop else pick([1, 2])):
            lines += ["else:"] * side
            for _ in range(pick([1, 1, 2])):
                lines += [f"    {line}" for line in self.block(depth - 1, in_loop or is_loop)]
        self.indices = outer
        return lines

    def source(self, lines=None, result=None):
        body = [*(lines or self.lines), f"return {result or self.result}"]
        return "def program(x, y, out, k, w, s):\n" + "".join(f"    {line}\n" for line in body)

    def runs(self, lines, result=None):
        names = {"np": np, "math": math}
        exec(HELPERS + self.source(lines, result), names)
        outcome, has_warned = in_python(names["program"], self.arguments)
        return not has_warned and not isinstance(outcome, Exception)


class Runaway(Exception):
    """An integer that is squared in a loop would keep Python busy for ever."""


def stop_runaways(frame, *_):
    if any(type(value) is int and value.bit_length() > 10_000 for value in frame.f_locals.values()):
        raise Runaway
    return stop_runaways


def in_python(function, arguments):
    """What it gives and leaves, or raises, and whether NumPy warned, as of an overflow."""
    own = twins(arguments)
    with warnings.catch_warnings(record=True, action="always") as said:
        before = sys.gettrace()
        sys.settrace(stop_runaways)
        try:
            outcome = function(*own), own
        except Exception as error:
            outcome = error
        finally:
            sys.settrace(before)
    return outcome, bool(said)


def is_same(found, expected):
    if isinstance(expected, np.ndarray):
        return found.dtype == expected.dtype and all(map(is_same, found, expected))
    if type(found) is not type(expected):
        return False
    ours, theirs = (v.item() if isinstance(v, np.generic) else v for v in (found, expected))
    return (ours != ours and theirs != theirs) or ours == theirs


def compare(seed):
    program = Program(seed)
    function = module_from(HELPERS + program.source()).program
    kernels = [interpreted(sl.kernel(function))] + [sl.kernel(function)] * (seed % 10 == 0)
    for arguments in (program.arguments, program.drawn(), program.drawn((0, 4))):
        expected, has_warned = in_python(function, arguments)
        if isinstance(expected, Runaway):
            continue
        shown = f"seed {seed}, {arguments}\n{program.source()}"
        for kernel in kernels:
            own = twins(arguments)
            try:
                found = kernel(*own), own
            except ERRORS as error:
                is_due = has_warned or isinstance(expected, Exception)
                yield "both raise" if is_due else f"refused: {error}\n{shown}"
                if isinstance(error, sl.CompileError):
                    return
                continue
            except Exception as error:
                raise AssertionError(shown) from error
            if isinstance(expected, ZeroDivisionError):
                yield "a float is divided by zero"
                continue
            with naming_the_pass(partial(in_every_pass, function, twins(arguments))):
                assert not isinstance(expected, Exception), f"Python raises {expected!r}: {shown}"
                pairs = zip(leaves(found), leaves(expected), strict=True)
                assert all(starmap(is_same, pairs)), f"{found}\nis not\n{expected}\n{shown}"
            yield "alike"


def fuzz(count, seed):
    return Counter(outcome for number in range(seed, seed + count) for outcome in compare(number))


if __name__ == "__main__":
    for outcome, times in fuzz(int(sys.argv[1]), int(sys.argv[2])).items():
        print(times, outcome)
