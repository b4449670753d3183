"""Small random calls that one version of a kernel with no signature may take."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from sureloop.capture.binding import Binding, Returns
from sureloop.capture.class_names import name_of
from sureloop.capture.decoding import grouped
from sureloop.capture.forms import Fixed, Form, GroupForm, HeapForm, ScalarForm, Unread, leaves
from sureloop.capture.groups import Listed, Structured, Timed
from sureloop.language.sizes import evaluate
from sureloop.testing.samples import NoSample, draw_arguments

_TRIALS = 300
_LONGEST = 3, 4, 8, 16


def example_sizes(binding: Binding, shortest: int = 1) -> Iterator[dict[str, int]]:
    """Values of the sizes and the integer arguments that meet the preconditions."""
    generator, assumed = np.random.default_rng(0), binding.assumed
    scalars = (form for form in leaves(*binding.forms.values()) if isinstance(form, ScalarForm))
    signed = [form.name for form in scalars if form.type.kind == "i" and not form.is_size]
    unsigned = [p.name for p in binding.signature.parameters if not p.intent and p.type.kind == "u"]
    for trial in range(_TRIALS):
        longest = _LONGEST[trial * len(_LONGEST) // _TRIALS]
        natural = (*binding.signature.sizes, *unsigned)
        values = {name: int(generator.integers(longest)) + shortest for name in natural}
        values |= {name: int(generator.integers(-longest, longest)) for name in signed}
        values |= {name: evaluate(value, values) for name, value in assumed.values.items()}
        is_natural = all(value >= 0 for name, value in values.items() if name not in signed)
        if is_natural and all(condition.holds(values) for condition in assumed.conditions):
            yield values


def example_call(
    binding: Binding,
    values: Mapping[str, int],
    seed: int,
    change: Callable[[Any], Any] = lambda value: value,
) -> list[Any]:
    """The arguments in order. `change` gets each array or number that no precondition fixes."""
    inputs = replace(binding, assumed=replace(binding.assumed, returns=Returns())).signature
    drawn = draw_arguments(inputs, values, np.random.default_rng(seed))

    def argument(form: Form) -> Any:
        if isinstance(form, Fixed):
            return form.given
        if isinstance(form, HeapForm | Unread):
            raise NoSample
        if isinstance(form, GroupForm):
            items = list(map(argument, form.items))
            if isinstance(form.tag, Structured | Timed):
                raise NoSample
            name = "list" if isinstance(form.model, Listed) else name_of(form.kind)
            return grouped(name, form.fields, [items])[0]
        if isinstance(form, ScalarForm) and form.name in values:
            return form.type.constructor(values[form.name])
        return change(drawn[form.name])

    return list(map(argument, binding.forms.values()))
