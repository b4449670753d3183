"""`sl.torch_operator`: a kernel as a pure PyTorch operator, whose backward pass is its adjoint."""

from typing import Any

from sureloop.api.inferring import Inferring
from sureloop.api.kernel import Kernel
from sureloop.api.operators.declared import declared_operator
from sureloop.api.operators.inferred import inferred_operator


def torch_operator(kernel: Kernel, name: str) -> Any:
    """Registers `torch.ops.space.name` for the name "space::name", and returns what calls it.

    That takes the inputs, and then any size that their shapes do not determine. It writes none of
    them, but returns the kernel's results and then a new tensor for each array that it writes.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(f"expected a function marked with @sl.kernel, not {kernel!r}")
    if isinstance(kernel, Inferring):
        return inferred_operator(kernel, name)
    return declared_operator(kernel, name)
