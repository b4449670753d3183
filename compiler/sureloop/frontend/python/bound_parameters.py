"""The parameters of a kernel whose signature is inferred, and the checks of its preconditions."""

from sureloop.capture.binding import Binding
from sureloop.capture.forms import Fixed, Form, GroupForm, ScalarForm, spellings
from sureloop.capture.groups import Listed, like
from sureloop.frontend.building.conversions import make
from sureloop.frontend.building.values import Value
from sureloop.frontend.frame import Frame
from sureloop.frontend.python import outside
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.extents import formula
from sureloop.ir.nodes import Expr
from sureloop.language.types import INT


def bind_parameters(frame: Frame, binding: Binding, scalars: list[ir.Var]) -> None:
    """So far the frame has a name for each array and scalar of the signature."""
    received, sizes = frame.names, frame.unit.sizes
    frame.unit.specialiser.inputs.update(sizes.values(), (v for v in scalars if v.type.is_integer))

    def value_of(name: str, form: Form) -> Value:
        match form:
            case Fixed(frozen=frozen):
                return outside.thaw(frame, frozen, name, build.op)
            case GroupForm(items, is_list=is_list):
                values = [value_of(name, item) for item in items]
                return Listed(values) if is_list else like(form, values)
            case ScalarForm(type=type) if type.is_integer:
                return outside.integer(frame, binding, form)
        return received[form.name]

    frame.names = {name: value_of(name, form) for name, form in binding.forms.items()}


def check_preconditions(frame: Frame, binding: Binding) -> None:
    definition, names = frame.snapshot.source.definition, spellings(binding.forms)
    inputs: dict[str, Expr] = {var.name: build.as_int(var) for var in frame.unit.specialiser.inputs}
    for condition in binding.assumed.conditions:
        guard = ir.Guard("precondition", condition.spelt(names), frame.at(definition))

        def combine(name: str, left: Expr, right: Expr, guard: ir.Guard = guard) -> Expr:
            return make(name, (left, right), INT, None if name == "floordiv" else guard)

        left, right = (formula(e, inputs, combine) for e in (condition.left, condition.right))
        holds = build.compare("gt" if condition.relation == ">" else "ge", left, right)
        frame.builder.emit(ir.Check(holds, guard))
        frame.builder.facts.learn(holds)
