"""Compares two kernels, for `sureloop equiv` and the servers."""

from sureloop.api import compilation
from sureloop.api.depth import within_depth
from sureloop.api.kernel import Kernel
from sureloop.equiv.counterexamples import Search, Side
from sureloop.equiv.unspecified import unspecified
from sureloop.equiv.verdicts import Verdict, decide


class SignaturesDiffer(ValueError):
    """The kernels do not take the same arguments."""


def compare_kernels(kernels: list[tuple[str, Kernel]], over_reals: bool = False) -> Verdict:
    """Raises a Refusal unless both compile."""
    names, snapshots = zip(
        *((n, k._declared("a comparison")._snapshot) for n, k in kernels), strict=True
    )
    first, second = (compilation.checked(snapshot, ()).function for snapshot in snapshots)
    if (ours := first.signature.spelling) != (theirs := second.signature.spelling):
        raise SignaturesDiffer(f"{names[0]} takes {ours}, but {names[1]} takes {theirs}")
    with within_depth(snapshots[0]):
        sides = [Side(name, kernel._snapshot, kernel) for name, kernel in kernels]
        search = Search(sides, over_reals, in_python=not over_reals)
        return decide(first, second, search, open_in=[] if over_reals else unspecified(*snapshots))
