"""Writes terms as linear integer arithmetic in SMT-LIB.

Z3's own nonlinear procedures can run far past its resource limit. So each product, quotient and
bit operation becomes an unknown here, and a bounded number of true facts relate the unknowns.
"""

from collections import deque
from itertools import combinations, product
from typing import TypeAlias

from sureloop.check.safety import terms
from sureloop.check.safety.terms import Lemma, Symbol
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Expr
from sureloop.ir.polynomials import Polynomial, combine, multiply

NODE_LIMIT = 4000
_PRODUCT_LIMIT, _DEGREE_LIMIT, _LENGTH_LIMIT, _POWER_LIMIT = 800, 4, 24, 6
_SMALL = 1 << 30
_SPELLING = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "=", "ne": "distinct"}

Sum: TypeAlias = Polynomial[str, int]  # over the script's names
_ONE: Sum = {(): 1}


def _multiply(left: Sum, right: Sum) -> Sum:
    return multiply(left, right, str)


def _number(value: int) -> str:
    return str(value) if value >= 0 else f"(- {-value})"


class Script:
    """Lemmas are unfolded nearest first, until the script has `NODE_LIMIT` nodes."""

    def __init__(self) -> None:
        self.declarations: dict[str, str] = {}
        self.assertions: list[str] = []
        self.flags: dict[Symbol, str] = {}
        self.sums: dict[int, tuple[Expr, Sum]] = {}
        self.unknowns: dict[object, Sum] = {}
        self.ranges: dict[str, tuple[int, int]] = {}
        self.products: dict[tuple[str, ...], None] = {}
        self.tests: dict[object, Sum] = {}  # each is compared with 0 somewhere
        self.equations: dict[object, Sum] = {}
        self.folded: deque[Lemma] = deque()
        self.conjunctions: list[tuple[Expr, Expr, Expr]] = []
        self.powers: list[tuple[Expr, Expr]] = []
        self.round_numbers: set[int] = set()
        self.nodes = 0

    def assume(self, condition: Expr) -> None:
        self.assertions.append(self.formula(condition))

    def named(self, condition: Expr) -> str:
        name = self.declare("Bool")
        self.assertions.append(f"(= {name} {self.formula(condition)})")
        return name

    def unfold(self) -> None:
        while self.folded and self.nodes < NODE_LIMIT:
            lemma = self.folded.popleft()
            for part in lemma.parts:
                self.assertions.append(f"(=> {self.flags[lemma]} {self.formula(part)})")

    def text(self) -> str:
        self.unfold()
        self.bound_bits()
        self.relate_products(self.tests)
        # An equation hands a product on from one name of a value to another.
        self.relate_products(self.equations)
        lines = [f"(declare-const {name} {sort})" for name, sort in self.declarations.items()]
        return "\n".join(lines + [f"(assert {assertion})" for assertion in self.assertions])

    def declare(self, sort: str) -> str:
        name = f"v{len(self.declarations)}"
        self.declarations[name] = sort
        return name

    def spell(self, total: Sum) -> str:
        parts = []
        for names, coefficient in total.items():
            name = "*".join(names) or "1"
            if len(names) > 1 and name not in self.declarations:
                self.declarations[name], self.products[names] = "Int", None
                ends = [1]
                for factor in names:
                    ends = [a * b for a in (min(ends), max(ends)) for b in self.ranges[factor]]
                self.assertions.append(f"(<= {_number(min(ends))} {name} {_number(max(ends))})")
            parts.append(f"(* {_number(coefficient)} {name})")
        return f"(+ 0 {' '.join(parts)})" if parts else "0"

    def formula(self, term: Expr) -> str:
        self.nodes += 1
        match term:
            case ir.Const(value):
                return "true" if value else "false"
            case Symbol():
                if term not in self.flags:
                    self.flags[term] = self.declare("Bool")
                    self.folded += [term] if isinstance(term, Lemma) else []
                return self.flags[term]
            case ir.Op(name, (left, right)) if name in _SPELLING:
                gap = combine((1, self.integer(left)), (-1, self.integer(right)))
                for test in {"lt": (1,), "ge": (1,), "le": (-1,), "gt": (-1,)}.get(name, (1, -1)):
                    self.note_test(self.tests, combine((test, gap)))
                    if name == "eq" and len(gap) == 2 and () not in gap:
                        self.note_test(self.equations, combine((test, gap)))
                return f"({_SPELLING[name]} {self.spell(gap)} 0)"
        assert isinstance(term, ir.Op)
        word = {"both": "and", "either": "or", "not": "not", "select": "ite"}[term.name]
        return f"({word} {' '.join(map(self.formula, term.args))})"

    def note_test(self, tests: dict[object, Sum], test: Sum) -> None:
        if test.keys() - {()} and abs(test.get((), 0)) < _SMALL:
            tests[frozenset(test.items())] = test

    def unknown(self, key: object, term: Expr) -> Sum:
        name = self.declare("Int")
        low, high = self.ranges[name] = terms.interval(term)
        if max(-low, high) < terms.HUGE:
            self.assertions.append(f"(<= {_number(low)} {name} {_number(high)})")
        self.unknowns[key] = {(name,): 1}
        return self.unknowns[key]

    def integer(self, term: Expr) -> Sum:
        if id(term) not in self.sums:
            self.nodes += 1
            self.sums[id(term)] = term, self.compute(term)
        return self.sums[id(term)][1]

    def compute(self, term: Expr) -> Sum:
        if isinstance(term, ir.Const):
            value = int(term.value)
            self.round_numbers.update(n for n in (value, value + 1) if n.bit_count() == 1 < n)
            return combine((value, _ONE))
        if not isinstance(term, ir.Op):
            return self.unknowns.get(term) or self.unknown(term, term)
        if term.name == "select":
            return self.unknowns.get(term) or self.define(term, term)
        parts = list(map(self.integer, term.args))
        a, b = term.args[0], term.args[-1]
        match term.name:
            case "add" | "sub":
                return combine((1, parts[0]), (1 if term.name == "add" else -1, parts[1]))
            case "neg":
                return combine((-1, parts[0]))
            case "mul" if len(parts[0]) * len(parts[1]) <= _LENGTH_LIMIT:
                if max(map(len, found := _multiply(*parts)), default=0) <= _DEGREE_LIMIT:
                    return found
            case "shl" | "shr":
                power = build.op("shl", 1, b)
                if a != build.ONE or term.name == "shr":
                    return self.integer(
                        build.op("mul" if term.name == "shl" else "floordiv", a, power)
                    )
        key = term.name, *(frozenset(part.items()) for part in parts)
        return self.unknowns.get(key) or self.define(key, term)

    def define(self, key: object, term: ir.Op) -> Sum:
        value = self.unknown(key, term)
        self.sums[id(term)] = term, value
        a, b = term.args[0], term.args[-1]
        if term.name == "and":
            self.conjunctions.append((a, b, term))
        if term.name == "shl":
            for count, power in self.powers[-_POWER_LIMIT:]:
                self.assume(_ordered_powers(b, term, count, power))
                self.assume(_ordered_powers(count, power, b, term))
            self.powers.append((b, term))
        before = set(self.round_numbers)
        for fact in _definition(term, a, b):
            self.assume(fact)
        if term.name == "shl":
            self.round_numbers = before  # its table has them all
        return value

    def bound_bits(self) -> None:
        """Numbers below a power of two have no bit above it."""
        limits = [build.integer(n) for n in sorted(self.round_numbers)[:_POWER_LIMIT]]
        limits += [power for _, power in self.powers[-_POWER_LIMIT:]]
        for (a, b, common), limit in product(list(self.conjunctions), limits):
            either = build.op("sub", build.op("add", a, b), common)
            small = build.all_of(build.compare("lt", x, limit) for x in (a, b))
            self.assume(terms.implies(small, build.compare("lt", either, limit)))

    def relate_products(self, tests: dict[object, Sum]) -> None:
        """Multiply each comparison by each factor that gives products that are already there."""
        factors = dict.fromkeys(
            part for names in self.products for n in range(1, 5) for part in combinations(names, n)
        )
        for names in (names for names in factors if len(names) == 1):
            low, high = self.ranges[names[0]]
            for least in (0, 1, low, high + 1):
                self.note_test(self.tests, combine((1, {names: 1}), (-least, _ONE)))
        found = []
        for test, names in product(tests.values(), factors):
            made = [tuple(sorted(key + names)) for key in test if key]
            new = sum(key not in factors for key in made)
            if new < min(2, len(made)) and max(map(len, made)) <= _DEGREE_LIMIT:
                found.append((new, test, names))
        for _, test, names in sorted(found, key=lambda entry: entry[0])[:_PRODUCT_LIMIT]:
            t, m, tm = map(self.spell, (test, {names: 1}, _multiply(test, {names: 1})))
            self.assertions += [
                f"(=> (>= {m} 0) (ite (>= {t} 0) (>= {tm} 0) (<= (+ {tm} {m}) 0)))",
                f"(=> (<= {m} 0) (ite (>= {t} 0) (<= {tm} 0) (>= (+ {tm} {m}) 0)))",
                f"(=> (>= {m} 1) (ite (>= {t} 0) (>= {tm} {t}) (<= (+ {tm} {m}) (+ {t} 1))))",
            ]


def _is(left: Expr, right: Expr | int) -> Expr:
    return build.compare("eq", left, right)


def _ordered_powers(count: Expr, power: Expr, larger: Expr, other: Expr) -> Expr:
    twice = build.op("mul", 2, power)
    plain = build.all_of([terms.inside(count, 0, 128), terms.inside(larger, 0, 128)])
    consequences = [
        terms.implies(_is(count, larger), _is(power, other)),
        terms.implies(_is(build.op("add", count, 1), larger), _is(twice, other)),
        terms.implies(build.compare("lt", count, larger), build.compare("le", twice, other)),
    ]
    return terms.implies(plain, build.all_of(consequences))


def _definition(term: ir.Op, a: Expr, b: Expr) -> list[Expr]:
    """Facts that hold of an operation for all operands."""
    implies, inside, compare, op = terms.implies, terms.inside, build.compare, build.op
    match term.name:
        case "select":
            return [implies(a, _is(term, term.args[1])), implies(build.negate(a), _is(term, b))]
        case "min" | "max":
            bounds = [compare("le" if term.name == "min" else "ge", term, x) for x in (a, b)]
            return [*bounds, build.any_of([_is(term, a), _is(term, b)])]
        case "abs":
            return [_is(term, op("max", a, op("neg", a)))]
        case "mod":
            exact = _is(term, op("sub", a, op("mul", op("floordiv", a, b), b)))
            return [implies(compare("ne", b, 0), exact)]
        case "floordiv":
            rest, positive = op("sub", a, op("mul", term, b)), compare("gt", b, 0)
            facts = [
                implies(positive, inside(rest, 0, op("sub", b, 1))),
                implies(compare("lt", b, 0), inside(rest, op("add", b, 1), 0)),
            ]
            if not isinstance(b, ir.Const):
                facts.append(
                    implies(build.all_of([positive, compare("ge", a, 0)]), inside(term, 0, a))
                )
                for whole in (-1, 0, 1):
                    near = inside(op("sub", a, op("mul", whole, b)), 0, op("sub", b, 1))
                    facts.append(implies(near, _is(term, whole)))
            return facts
        case "or" | "xor":
            shared = op("mul", 1 if term.name == "or" else 2, op("and", a, b))
            return [_is(term, op("sub", op("add", a, b), shared))]
        case "and":
            kept = [implies(compare("ge", x, 0), inside(term, 0, x)) for x in (a, b)]
            sign = compare("lt", op("add", a, b), term)
            return kept + [implies(compare("lt", x, 0), sign) for x in (a, b)]
        case "shl":
            low, high = terms.interval(b)
            counts = range(max(low, 0), min(high, 63) + 1)
            beyond = implies(compare("gt", b, 63), compare("gt", term, 1 << 63))
            return [beyond, *(implies(_is(b, n), _is(term, 1 << n)) for n in counts)]
    return []
