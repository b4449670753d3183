"""An inferred signature, as the text that declares it."""

import ast

from sureloop.capture import binding as recipes
from sureloop.capture.binding import Binding, Condition
from sureloop.capture.forms import ArrayForm, ScalarForm
from sureloop.capture.snapshot import Snapshot
from sureloop.language.annotations import Intent
from sureloop.language.sizes import Size, size_names
from sureloop.language.types import Type


def pasted_signature(kernel: Snapshot) -> str:
    """Everything down to the preconditions. The body follows unchanged."""
    binding, source = kernel.binding, kernel.source
    assert binding and kernel.options
    signature, arguments = binding.signature, source.definition.args
    declared = {parameter.name: parameter for parameter in signature.parameters}
    in_axes = {
        name for array in signature.arrays for axis in array.axes for name in size_names(axis)
    }
    parameters, notes = [], []
    for node in (*arguments.posonlyargs, *arguments.args, *arguments.kwonlyargs):
        name, form = node.arg, binding.forms[node.arg]
        if isinstance(form, ArrayForm):
            array = declared[name]
            parameters.append(f"{name}: {_array(array.intent, array.type, *array.axes)}")
        elif not isinstance(form, ScalarForm):
            message = f"{name} is neither an array nor a number, and so has no annotation"
            fix = "make it a global, or pass its items one by one"
            raise source.refusal("bad-signature", message, node, fix)
        elif name in in_axes:
            notes.append(
                f"# {name} is now a size. Pass it by keyword, unless an array determines it."
            )
        else:
            default = kernel.defaults.get(name)
            has_default = name in kernel.defaults and default is not None
            parameters += ["*"] * (node in arguments.kwonlyargs and "*" not in parameters)
            parameters.append(f"{name}: {_type(form.type)}" + f" = {default}" * has_default)
    counts = [name for name in binding.counts if name not in in_axes]
    sizes = [name for name in signature.sizes if name not in counts]
    values = binding.assumed.values
    tied = [Condition(Size(n), "==", v) for n, v in values.items() if n in binding.forms]
    natural = [Condition(Size(name), ">=", 0) for name in counts if name not in values]
    options = kernel.options
    words = {'numerics="fast"': options.fast, 'overflow="wrap"': options.wrap}
    decorator = ", ".join(
        w for w, is_set in (words | {"strict=True": options.strict}).items() if is_set
    )
    return "\n".join(
        [
            *[f'{", ".join(sizes)} = sl.sizes("{" ".join(sizes)}")', "", ""] * bool(sizes),
            *notes,
            f"@sl.kernel({decorator})" if decorator else "@sl.kernel",
            f"def {kernel.name}(",
            *(f"    {parameter}," for parameter in parameters),
            f"){_result(kernel, binding)}:",
            *(f"    assert {c.spelt({})}" for c in (*natural, *tied, *binding.assumed.conditions)),
        ]
    )


def _type(type: Type) -> str:
    return str(type) if type.weak or type.is_bool else f"sl.{type}"


def _array(intent: Intent | None, type: Type, *axes: object) -> str:
    assert intent
    return f"sl.{intent.value}[{', '.join([_type(type), *map(str, axes)])}]"


def _result(kernel: Snapshot, binding: Binding) -> str:
    returns = binding.assumed.returns
    if returns.scalar:
        return f" -> {_type(returns.scalar)}"
    if set(returns.exits) <= {recipes.Constant(None)}:
        return ""
    first = returns.exits[0]
    items = first.items if isinstance(first, recipes.Several) else (first,)
    names = [getattr(item, "name", "") for item in items]
    arrays = {array.name: array for array in binding.signature.arrays}
    if returns.exits[1:] or returns.rooms or not set(names) <= arrays.keys():
        node = next(n for n in ast.walk(kernel.source.definition) if isinstance(n, ast.Return))
        message = f"no annotation describes what {kernel.name} returns"
        fix = "return new arrays whose shapes follow from the arguments', or store into parameters"
        raise kernel.source.refusal("bad-signature", message, node, fix)
    texts = [_array(Intent.OUT, arrays[n].type, *arrays[n].axes) for n in names]
    return (
        f" -> tuple[{', '.join(texts)}]"
        if isinstance(first, recipes.Several)
        else f" -> {texts[0]}"
    )
