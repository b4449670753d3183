"""The parameters of a kernel whose signature is inferred, and the checks of its preconditions."""

from itertools import count

from sureloop.capture.binding import Binding
from sureloop.capture.forms import (
    ArrayForm,
    Fixed,
    Form,
    GroupForm,
    HeapForm,
    ScalarForm,
    Unread,
    path_to,
    spellings,
)
from sureloop.capture.groups import Listed, OfClass, Structured, Timed, like, opaque
from sureloop.capture.schemas import columns
from sureloop.capture.snapshot import Unusable
from sureloop.frontend.building.conversions import convert, make
from sureloop.frontend.building.tags import Words, is_a
from sureloop.frontend.building.values import Static, Value, views_in
from sureloop.frontend.frame import Frame
from sureloop.frontend.python import outside
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.ir.extents import formula
from sureloop.ir.nodes import Expr
from sureloop.language.types import INT


def bind_parameters(
    frame: Frame, binding: Binding, scalars: list[ir.Var], objects: ir.Array
) -> dict[str, Value]:
    """So far the frame has a name for each array and scalar of the signature.

    It gives the arrays of records by their paths.
    """
    unit, received, places = frame.unit, frame.names, count(1)
    records: dict[str, Value] = {}
    unit.specialiser.inputs.update(unit.sizes.values(), (v for v in scalars if v.type.is_integer))

    def value_of(path: str, form: Form) -> Value:
        match form:
            case Fixed(frozen=frozen):
                return frame.thaw(frozen, path)
            case Unread(reason):
                return Static(Unusable(f"what a kernel cannot take ({reason})"))
            case HeapForm(_, schema):
                cells = [ir.Load(objects, (build.integer(next(places)),)) for _ in columns(schema)]
                words = [convert(cell, INT, frame.at(frame.statement)) for cell in cells]
                return frame.hold(opaque(Words(schema, unit.typing.classes), words))  # type: ignore[arg-type]
            case GroupForm(items, fields=fields, model=model):
                keys = zip(fields or range(len(items)), items, strict=True)
                group = like(model, [value_of(path_to(path, key), item) for key, item in keys])
                if is_a(group, Structured, Timed):
                    records[path] = group
                    for view in views_in(group):
                        del unit.places[view.cell.array]
                has_identity = isinstance(group, Listed) or is_a(group, OfClass)
                return group.having(origin=unit.typing.origin(path)) if has_identity else group  # type: ignore[attr-defined]
            case ScalarForm(type=type) if type.is_integer:
                return outside.integer(frame, binding, form)
            case ArrayForm(name):
                unit.places[views_in(received[name])[0].cell.array] = path
        return received[form.name]

    frame.names = {name: value_of(name, form) for name, form in binding.forms.items()}
    return records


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
