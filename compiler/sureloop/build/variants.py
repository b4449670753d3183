"""Which layouts of its arguments a kernel is compiled for."""

import itertools
from collections.abc import Sequence

from sureloop.capture.snapshot import Snapshot
from sureloop.capture.watch import Hidden

# For each array parameter: its index width, or 0, and the axis whose stride is 1, if any.
Variant = tuple[tuple[int, int | None], ...]

# With more index arrays than this, a library takes them only all at one width.
_MIXED_WIDTH_LIMIT = 3


def contiguous_variant(kernel: Snapshot, index_bits: int = 64) -> Variant:
    assert kernel.signature
    return tuple(
        (0 if array.bound is None else index_bits, len(array.axes) - 1 if array.axes else None)
        for array in kernel.signature.arrays
    )


def contiguous_variants(kernel: Snapshot) -> list[Variant]:
    """One for each index width, if the kernel has index arrays."""
    return list(dict.fromkeys(contiguous_variant(kernel, bits) for bits in (32, 64)))


def library_variants(kernel: Snapshot) -> list[Variant]:
    """Contiguous arrays at each index width, then any strides at any mix of widths."""
    contiguous = contiguous_variants(kernel)
    widths = [[bits for bits, _ in variant] for variant in contiguous]
    if sum(map(bool, widths[0])) <= _MIXED_WIDTH_LIMIT:
        choices = [sorted({*options}) for options in zip(*widths, strict=True)]
        widths = [list(mix) for mix in itertools.product(*choices)]
    strided: list[Variant] = [tuple((bits, None) for bits in mix) for mix in widths]
    return list(dict.fromkeys(contiguous + strided))


def dense_variant(hidden: Sequence[Hidden]) -> Variant:
    shapes = (each.shape for each in hidden if each.shape is not None)
    return tuple((0, len(shape) - 1 if shape else None) for shape in shapes)
