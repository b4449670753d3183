"""What real and complex arithmetic share at one place in the source."""

from dataclasses import dataclass

from sureloop.capture.snapshot import Options
from sureloop.errors import Position, Refusal, refusal
from sureloop.frontend.building.conversions import convert
from sureloop.frontend.building.draft import Builder
from sureloop.ir.nodes import Expr
from sureloop.language.types import Type


@dataclass(frozen=True)
class Operands:
    builder: Builder
    options: Options
    at: Position

    def convert(self, value: Expr, to: Type) -> Expr:
        return convert(value, to, self.at)

    def mistyped(self, problem: str) -> Refusal:
        fix = "convert the operands first, with int(), i64(), f32() or the like"
        return refusal("wrong-type", f"{self.at.text} {problem}", self.at, fix)
