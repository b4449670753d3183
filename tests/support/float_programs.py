"""Random programs on floats, with gathers, jumps and `while`. They run on complex numbers too."""

import random

HEAD = "def f(s: f64, at: In[Index[n + 1], n + 1], x: In[f64, n + 1], a: InOut[f64, n + 1]) -> f64:"


class Writer:
    def __init__(self, seed):
        self.random, self.count = random.Random(seed), 0

    def index(self, loops):
        plain = self.random.choice([*loops, *loops, "0", "n"])
        return self.random.choice([plain, plain, plain, f"n - {plain}", f"at[{plain}]"])

    def leaf(self, loops, arrays="xat", scalars="suv"):
        if self.random.random() < 0.4:
            return self.random.choice(scalars)
        return f"{self.random.choice(arrays)}[{self.index(loops)}]"

    def value(self, loops, depth=2):
        if not depth or self.random.random() < 0.2:
            return self.leaf(loops)
        p, q = (self.value(loops, depth - 1) for _ in "pq")
        forms = [f"({p} * {q})"] * 2 + [
            f"({p} - {q})",
            f"np.sin({p})",
            f"({p} / (2 + np.cos({q})))",
        ]
        return self.random.choice([*forms, f"({p} if {self.test(loops)} else {q})"])

    def test(self, loops):
        return f"{self.leaf(loops)}.real > {self.random.uniform(-0.5, 0.5):.3f}"

    def block(self, loops, depth, in_loop):
        parts = [self.statement(loops, depth, in_loop) for _ in range(self.random.randint(1, 3))]
        return [f"    {line}" for part in parts for line in part]

    def statement(self, loops, depth, in_loop):
        self.count += 1
        kinds = ["store"] * 4 + ["for", "for", "for", "if", "while", "jump"] * bool(depth)
        kind, name = self.random.choice(kinds), f"k{self.count}"
        if kind == "store":
            target = self.leaf(loops, "at", "uv")
            return [
                f"{target} {self.random.choice(['=', '+=', '*='])} np.tanh({self.value(loops)})"
            ]
        if kind == "jump":
            jumps = ["break", "continue"] * in_loop + [f"return {self.value(loops)}"]
            return [f"if {self.test(loops)}:", f"    {self.random.choice(jumps)}"]
        if kind == "if":
            then, otherwise = (self.block(loops, depth - 1, in_loop) for _ in "ab")
            return [f"if {self.test(loops)}:", *then, "else:", *otherwise]
        if kind == "while":
            head = f"while {name} < 3 and {self.test(loops)}:"
            return [f"{name} = 0", head, f"    {name} += 1", *self.block(loops, depth - 1, True)]
        ends = self.random.choice(["n + 1", "n, -1, -1", "0, n, 2", self.index(loops)])
        return [f"for {name} in range({ends}):", *self.block([*loops, name], depth - 1, True)]

    def source(self):
        start = ["    u, v, t = s, x[0], x * a"]
        body = self.block([], 3, False) + self.block([], 2, False)
        return "\n".join([HEAD, *start, *body, "    return u * v + t[n]"])
