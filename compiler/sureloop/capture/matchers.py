"""Describes a version's tests to native code, which then picks it without running Python.

Only the commonest kind of version has such a description. Its attempt in versions.py stays the
rule for any call that native code is unsure of.
"""

from collections.abc import Mapping

from sureloop._native import Matcher
from sureloop.capture import binding as recipes
from sureloop.capture.binding import Binding, Returns
from sureloop.capture.forms import ArrayForm, Fixed, ScalarForm
from sureloop.capture.snapshot import Snapshot
from sureloop.capture.versions import LARGE_CALL, constant_limits
from sureloop.language.annotations import Intent
from sureloop.language.sizes import SIZE_LIMIT, Combination, Extent, Size
from sureloop.language.types import INT

Step = tuple[str, int]


def matcher_for(binding: Binding) -> tuple[Matcher, list[object]] | None:
    """With the objects that it compares by address, which must outlive it."""
    assumed, forms = binding.assumed, list(binding.forms.values())
    transposed = (is_so for _, leaders in assumed.returns.leaders for _, is_so in leaders)
    if binding.gives_zeros or any(transposed) or not _is_plain(assumed.returns):
        return None
    in_rows = {*assumed.contiguous, *(n for _, own in assumed.returns.leaders for n, _ in own)}
    tests: list[tuple[str, object, int]] = []
    numbers: list[str] = []  # the lengths and integers, in the order in which a call has them
    places: dict[str, int] = {}
    for place, form in enumerate(forms):
        match form:
            case ArrayForm(name, type, axes):
                tests.append(("rows" if name in in_rows else "array", type.dtype, len(axes)))
                numbers += axes
                places[name] = place
            case ScalarForm(name, type):
                tests.append(("integer" if type.is_integer else "number", type.constructor, 0))
                numbers += [name] * type.is_integer
                places[name] = place
            case Fixed(given=given, frozen=frozen) if not isinstance(frozen, Snapshot):
                tests.append(("fixed", given, 0))
            case _:
                return None
    gaps: list[Extent] = [
        gap
        for name, value in assumed.values.items()
        for gap in (Size(name) - value, value - Size(name))
    ]
    gaps += (c.left - c.right - int(c.relation == ">") for c in assumed.conditions)
    gaps += (gap for name in binding.counts for gap in (Size(name), SIZE_LIMIT - 1 - Size(name)))
    slots, signature = {name: slot for slot, name in enumerate(numbers)}, binding.signature
    limits = constant_limits(binding, assumed.longest_constant)
    returned = assumed.returns.exits[0] if assumed.returns.exits else None
    matcher = Matcher(
        tests,
        [_postfix(gap, slots) for gap in gaps],
        [(slots[axis], most) for axis, most in limits.items() if axis not in assumed.values],
        LARGE_CALL,
        [places[each.name] for each in signature.parameters if each.name in places],
        [(name, places[name]) for name in binding.counts if name in signature.sizes],
        places.get(returned.name, -1) if isinstance(returned, recipes.Whole) else -1,
    )
    return matcher, [expected for _, expected, _ in tests]


def _is_plain(returns: Returns) -> bool:
    """Whether it returns an argument, or just what a declared kernel would."""
    if returns.rooms or returns.retyped or returns.heap or returns.exits[1:]:
        return False
    if any(output.intent is not Intent.OUT or not output.axes for output in returns.outputs):
        return False
    made = tuple(recipes.Whole(output.name) for output in returns.outputs)
    if returns.scalar or not returns.exits:
        return not made
    if not made:
        return returns.exits[0] == recipes.Constant(None) or type(returns.exits[0]) is recipes.Whole
    return returns.exits[0] == (recipes.Several(made) if made[1:] else made[0])


def _postfix(extent: Extent, slots: Mapping[str, int]) -> list[Step]:
    if isinstance(extent, Combination):
        operands = _postfix(extent.left, slots) + _postfix(extent.right, slots)
        return [*operands, (extent.operator[0], 0)]
    if isinstance(extent, Size):
        return [("s", slots[extent.name])]
    assert isinstance(extent, int)
    return [("c", extent) if INT.lowest <= extent <= INT.highest else ("?", 0)]
