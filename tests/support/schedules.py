"""The loops that a kernel ends up with."""

from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant
from sureloop.ir.printer import show_block


def schedule_text(kernel):
    snapshot = kernel._snapshot
    scheduled = compilation.scheduled(snapshot, contiguous_variant(snapshot), "avx512")
    return "\n".join(show_block(scheduled.function.body))
