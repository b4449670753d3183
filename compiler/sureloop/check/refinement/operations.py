"""What the solver knows of each operation. Of any other, only that it is a function.

Floats have an order, with one NaN and two infinities. Every question is linear and has no
quantifier, since Z3's count of steps does not bound the others. So laws come as instances.
"""

from itertools import product

from sureloop.check.refinement.solver import Solver, Term, number
from sureloop.ir import build, intervals
from sureloop.ir import nodes as ir
from sureloop.ir.operations import COMPARISONS
from sureloop.language.types import Type

_SIGNS = {"add": "+", "sub": "-", "neg": "-", "mul": "*", "floordiv": "div", "mod": "mod"}
_ON_BOOLS = {"and": "min", "both": "min", "or": "max", "either": "max", "xor": "ne"}
_SPECIAL = {"nan": "2", "inf": "1", "-inf": "(- 1)"}
_COMMUTATIVE = "and", "or", "xor", "add", "mul"


class Operations(Solver):
    def __init__(self) -> None:
        super().__init__()
        self.bases: list[tuple[Term, Type]] = []  # a fold may be regrouped to start from these
        self.tests: dict[Term, Term] = {"1": "true", "0": "false"}

    def constant(self, const: ir.Expr) -> Term:
        assert isinstance(const, ir.Const)
        if const.type.is_float:
            return _SPECIAL.get(const.spelling) or self.unknown(const.spelling)
        return number(int(const.value))

    def as_value(self, test: Term) -> Term:
        self.tests[value := self.choose(test, "1", "0")] = test
        return value

    def as_test(self, value: Term) -> Term:
        return self.tests.get(value) or self.test("distinct", value, "0")

    def fits(self, value: Term, type: Type) -> Term:
        if type.is_float:
            return "true"
        return self.between(number(type.lowest), value, number(type.highest + 1))

    def ranged(self, value: Term, type: Type) -> Term:
        self.assume(self.fits(value, type))
        return value

    def result(self, op: ir.Op, args: list[Term]) -> tuple[Term, Term]:
        """Its value, and when its guard would pass."""
        kind = op.args[-1].type
        name = _ON_BOOLS.get(op.name, op.name) if kind.is_bool else op.name
        if name == "select":
            return self.choose(self.as_test(args[0]), *args[1:]), "true"
        if name in COMPARISONS:
            return self.as_value(self.compare(name, args[0], args[1], kind)), "true"
        if name in ("min", "max", "minimum", "maximum"):
            return self.extreme(name, args[0], args[1], kind, op.loose), "true"
        if name == "not":
            return self.as_value(self.negate(self.as_test(args[0]))), "true"
        if name == "within":
            return args[0], self.all(
                *(self.test("<=", args[a], args[b]) for a, b in [(1, 0), (0, 2)])
            )
        if name == "nonzero" and not kind.is_float:
            return args[0], self.as_test(args[0])
        if not kind.is_float and op.type.is_integer and (found := self.arithmetic(op, args)):
            return found
        key = f"{name} {kind.strong} {op.type.strong}"
        return self.function(op, key, args), self.as_test(self.unknown(f"passes {key}", *args))

    def function(self, op: ir.Op, key: str, args: list[Term]) -> Term:
        is_free = op.loose or op.type.is_integer
        if is_free and op.name == "sub":
            add, negated = ir.Op("add", op.args, op.type, loose=True), self.unknown(key, args[1])
            return self.function(add, key.replace("sub", "add"), [args[0], negated])
        value = self.unknown(key := key + " loose" * op.loose, *args)
        if op.name in _COMMUTATIVE:
            self.assume(self.test("=", value, self.unknown(key, *args[::-1])))
            bases = (base for base, type in self.bases if is_free and type.strong == op.type.strong)
            for base, (first, second) in product(bases, (args, args[::-1])):
                regrouped = self.unknown(key, self.unknown(key, base, first), second)
                self.assume(self.test("=", self.unknown(key, base, value), regrouped))
        return self.ranged(value, op.type)

    def arithmetic(self, op: ir.Op, args: list[Term]) -> tuple[Term, Term] | None:
        """With no guard, signed arithmetic is exact, or where sums are regrouped it wraps."""
        name, type = op.name, op.type
        is_exact = op.guard.raises if op.guard else type.kind == "i" and name != "cast"
        is_exact &= bool(op.guard) or not self.bases
        size, low = number(1 << type.bits), number(type.lowest)
        if name == "cast":
            if is_exact or intervals.contains(*map(intervals.range_of, (type, op.args[0].type))):
                return args[0], self.fits(args[0], type)
            return self.apply("Int", "+", f"(mod (- {args[0]} {low}) {size})", low), "true"
        if name not in _SIGNS:
            return None
        if name in ("floordiv", "mod") and (build.constant_of(op.args[1]) or 0) <= 0:
            quotient, rest = (
                self.unknown(f"{n} {type.strong} {type.strong}", *args) for n in ("floordiv", "mod")
            )
            whole = self.apply("Int", "+", self.unknown("times", args[1], quotient), rest)
            facts = self.between("0", rest, args[1]), self.test("=", args[0], whole)
            self.assume(self.implies(self.test("<", "0", args[1]), self.all(*facts)))
            return None
        if name == "mul" and all(build.constant_of(arg) is None for arg in op.args):
            return None
        exact = self.apply("Int", _SIGNS[name], *args)
        if name in ("floordiv", "mod"):
            return exact, "true"
        if name == "mul" and (op.guard or not is_exact):
            value = self.function(op, f"mul {type.strong} {type.strong}", args)
            self.assume(self.implies(self.fits(exact, type), self.test("=", value, exact)))
            return value, self.fits(exact, type)
        if is_exact:
            return exact, self.fits(exact, type)
        wrapped = f"(ite (< {exact} {low}) (+ {exact} {size}) (- {exact} {size}))"
        return self.choose(self.fits(exact, type), exact, wrapped), "true"

    def compare(self, name: str, a: Term, b: Term, type: Type) -> Term:
        if name == "ne":
            return self.negate(self.compare("eq", a, b, type))
        relation = COMPARISONS[name].replace("==", "=")
        if not type.is_float:
            return self.test(relation, a, b)
        numbers = (self.test("distinct", code, _SPECIAL["nan"]) for code in (a, b))
        return self.all(*numbers, self.test(relation, self.rank(a), self.rank(b)))

    def rank(self, code: Term) -> Term:
        """Its place in the order. Two codes may have one, as zeros do."""
        rank, end = self.unknown("rank", code), 1 << 70
        self.assume(f"(<= (- {end}) {rank} {end})")
        for infinity, place in (("inf", end), ("-inf", -end)):
            self.assume(f"(= (= {rank} {number(place)}) (= {code} {_SPECIAL[infinity]}))")
        return rank

    def extreme(self, name: str, a: Term, b: Term, type: Type, is_loose: bool) -> Term:
        """Python's keeps the first of a tie. NumPy's, or a loose one, may keep either."""
        order = "lt" if name.startswith("min") else "gt"
        wins, spreads_nan = self.compare(order, b, a, type), name.endswith("imum")
        if type.is_float and (is_loose or spreads_nan):
            wins = self.any(wins, self.all(self.compare("eq", a, b, type), self.test("<", b, a)))
        if type.is_float and spreads_nan:
            wins = self.any(wins, self.test("=", b, _SPECIAL["nan"]))
        return self.choose(wins, b, a)
