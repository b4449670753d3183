"""The exceptions of Python's that a failed guard is an instance of."""

from sureloop.ir import nodes as ir

_BY_KIND = {
    "bounds": ("IndexError",),
    "division": ("ZeroDivisionError",),
    "overflow": ("OverflowError",),
    "conversion": ("OverflowError", "ValueError"),  # the second is for NaN
    **dict.fromkeys(("shape", "broadcast", "operand"), ("ValueError",)),
}


def errors_of(guard: ir.Guard) -> tuple[str, ...]:
    """By the names of capture/class_names.py."""
    return guard.errors or _BY_KIND.get(guard.kind, ())
