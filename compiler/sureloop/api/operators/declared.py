"""A kernel with a signature as a PyTorch operator, whose schema is that signature."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import Any

from sureloop.api.derivatives import vjp
from sureloop.api.kernel import Kernel
from sureloop.capture.arguments import bind_sizes, shape_of
from sureloop.capture.derivatives import is_differentiable
from sureloop.capture.signature import Parameter
from sureloop.errors import ContractError
from sureloop.language.annotations import Intent
from sureloop.language.types import Type

_SCALARS = {"b": "bool", "i": "SymInt", "u": "SymInt", "f": "float", "c": "Scalar"}


def declared_operator(kernel: Kernel, name: str) -> Any:
    return _Operator(kernel._declared("a PyTorch operator")._as_signed(), name).register()


class _Operator:
    """A kernel on tensors. The scalars in `seeds` are tensors too, so that they have gradients."""

    def __init__(self, kernel: Kernel, name: str, seeds: tuple[str, ...] = ()) -> None:
        signature = kernel._snapshot.signature
        assert signature
        self.kernel, self.name, self.signature, self.seeds = kernel, name, signature, seeds
        self.inputs = [p for p in signature.parameters if p.intent is not Intent.OUT]
        self.written = [p for p in signature.parameters if p.is_written]
        self.tensors = [p.name for p in self.inputs if p.intent or p.name in seeds]
        self.sizes = replace(signature, parameters=tuple(self.inputs)).free_sizes
        self.names = [*(p.name for p in self.inputs), *self.sizes]
        if not self.tensors or not (self.written or signature.result):
            raise ValueError("a PyTorch operator takes an array, and has a result")
        self.on = functools.cache(lambda target: kernel._for_target(target, emulate=False))
        self.gradient = _Gradient(self)

    def register(self) -> Any:
        def default(p: Parameter) -> str:
            rest = self.inputs[self.inputs.index(p) :]
            if self.sizes or not all(type(q.default) in (bool, int, float) for q in rest):
                return ""
            return f"={p.type.python.constructor(p.default)}"

        parameters = [f"{self.kind(p)} {p.name}{default(p)}" for p in self.inputs]
        parameters += (f"SymInt {size}" for size in self.sizes)
        count = len(self.written) + bool(self.signature.result)
        return _register(self.name, parameters, count, self)

    def kind(self, p: Parameter) -> str:
        return "Tensor" if p.name in self.tensors else _SCALARS[p.type.kind]

    def _bound(self, values: tuple[Any, ...]) -> tuple[dict[str, Any], dict[str, int]]:
        """PyTorch leaves off the last arguments, where they equal their defaults."""
        given: dict[str, Any] = {p.name: p.default for p in self.inputs}
        given.update(zip(self.names, values, strict=False))
        sizes = {size: given.pop(size) for size in self.sizes}
        shapes = [(p, tuple(given[p.name].shape)) for p in self.inputs if p.intent]
        for array, shape in shapes:
            if len(shape) != len(array.axes):
                raise ContractError(
                    f"{array.name} has shape {shape}, but is declared {array.declared}"
                )
        bind_sizes(self.signature, shapes, sizes)
        return given, sizes

    def _empty(self, given: dict[str, Any], sizes: dict[str, int]) -> list[Any]:
        like = given[self.tensors[0]]

        def made(p: Parameter) -> Any:
            dtype = given[p.name].dtype if p.name in given else _dtype(p.type)
            return (like.new_zeros if p.domain else like.new_empty)(shape_of(p, sizes), dtype=dtype)

        result = self.signature.result
        first = [like.new_empty((), dtype=_dtype(result))] if result else []
        return [*first, *map(made, self.written)]

    def fake(self, *values: Any) -> list[Any]:
        return self._empty(*self._bound(values))

    def run(self, *values: Any) -> list[Any]:
        given, sizes = self._bound(values)
        outputs = self._empty(given, sizes)
        for name in self.tensors:
            plain = given[name].detach().resolve_conj().resolve_neg()
            given[name] = plain.item() if name in self.seeds else plain
        for p, output in zip(self.written, outputs[bool(self.signature.result) :], strict=True):
            given[p.name] = output.copy_(given[p.name]) if p.name in given else output
        result = self.on(outputs[0].device.type)(**given, **sizes)
        if self.signature.result:
            outputs[0].fill_(self.signature.result.python.constructor(result))
        return outputs

    def save(self, ctx: Any, inputs: tuple[Any, ...]) -> None:
        given, ctx.sizes = self._bound(inputs)
        ctx.save_for_backward(*map(given.pop, self.tensors))
        ctx.scalars = given

    def backward(self, ctx: Any, needs: Sequence[bool], seeds: Sequence[Any]) -> list[Any]:
        """A gradient or None for each of `needs`, which has the inputs that the call gave."""
        names = self.names[: len(needs)]
        wrt = tuple(compress(names, needs))
        named = ctx.scalars | dict(zip(self.tensors, ctx.saved_tensors, strict=True))
        made = self.gradient(named, seeds, ctx.sizes, wrt)
        return [made[name] if name in wrt else None for name in names]


class _Gradient:
    """The operator `name_vjp`, which is the backward pass for any choice of inputs.

    It is registered with its primal, since a graph from torch.compile's cache names it before any
    backward pass has run. As in PyTorch's own, a mask says which gradients are wanted, and the
    others are empty. It takes the inputs, the seeds, every size and then the mask.
    """

    def __init__(self, primal: _Operator) -> None:
        self.primal, signature = primal, primal.signature
        self.names = [
            p.name for p in primal.inputs if p.name in primal.tensors and is_differentiable(p.type)
        ]
        types = [*[signature.result] * bool(signature.result), *(p.type for p in primal.written)]
        # An adjoint takes the seed of the result last, where the operator returns it first.
        order = sorted(range(len(types)), key=lambda k: k < bool(signature.result))
        self.seeded = [k for k in order if (type := types[k]) and is_differentiable(type)]
        kinds = [*map(primal.kind, primal.inputs), *["Tensor"] * len(self.seeded)]
        self.count = len(kinds)
        kinds += [*["SymInt"] * len(signature.sizes), "bool[]"]
        self.adjoint = functools.cache(self._adjoint)
        if self.names and self.seeded:
            parameters = [f"{kind} a{k}" for k, kind in enumerate(kinds)]
            self.registered = _register(f"{primal.name}_vjp", parameters, len(self.names), self)

    def __call__(
        self,
        named: dict[str, Any],
        seeds: Sequence[Any],
        sizes: dict[str, int],
        wrt: tuple[str, ...],
    ) -> dict[str, Any]:
        self.adjoint(wrt)  # It raises if there is none, and then no operator may be registered.
        made = self.registered(
            *(named[p.name] for p in self.primal.inputs),
            *(seeds[k].contiguous() for k in self.seeded),
            *(sizes[size] for size in self.primal.signature.sizes),
            [name in wrt for name in self.names],
        )
        return dict(zip(self.names, made if len(self.names) > 1 else [made], strict=True))

    def fake(self, *values: Any) -> list[Any]:
        adjoint, given = self._chosen(values)
        return self._spread(adjoint.fake(*given), values[-1])

    def run(self, *values: Any) -> list[Any]:
        adjoint, given = self._chosen(values)
        return self._spread(adjoint.run(*given), values[-1])

    def save(self, ctx: Any, inputs: tuple[Any, ...]) -> None:
        (adjoint, given), ctx.mask = self._chosen(inputs), inputs[-1]
        adjoint.save(ctx, given)

    def backward(self, ctx: Any, needs: Sequence[bool], seeds: Sequence[Any]) -> list[Any]:
        wanted = list(compress(seeds, ctx.mask))
        found = self._masked(ctx.mask).backward(ctx, needs[: self.count], wanted)
        return [*found, *[None] * (len(needs) - self.count)]

    def _masked(self, mask: Sequence[bool]) -> _Operator:
        return self.adjoint(tuple(compress(self.names, mask)))

    def _chosen(self, values: tuple[Any, ...]) -> tuple[_Operator, tuple[Any, ...]]:
        adjoint = self._masked(values[-1])
        sizes = dict(zip(self.primal.signature.sizes, values[self.count : -1], strict=True))
        return adjoint, (*values[: self.count], *(sizes[size] for size in adjoint.sizes))

    def _spread(self, made: list[Any], mask: Sequence[bool]) -> list[Any]:
        left = iter(made)
        return [next(left) if is_wanted else made[0].new_empty(0) for is_wanted in mask]

    def _adjoint(self, wrt: tuple[str, ...]) -> _Operator:
        primal = self.primal
        adjoint = vjp(primal.kernel, wrt)._as_signed()
        assert adjoint._snapshot.signature
        added = adjoint._snapshot.signature.parameters[len(primal.inputs) :]
        seeds = (*primal.seeds, *(p.name for p in added if not p.intent))
        bits = "".join(str(int(name in wrt)) for name in self.names)
        return _Operator(adjoint, f"{primal.name}_vjp_{bits}", seeds)


def _register(name: str, parameters: list[str], count: int, body: _Operator | _Gradient) -> Any:
    """An operator that returns `count` tensors."""
    import torch

    returned = "Tensor" if count == 1 else f"({', '.join(['Tensor'] * count)})"
    operator: Any = torch.library.custom_op(
        name,
        lambda *values: _packed(body.run(*values)),
        mutates_args=(),
        device_types=("cpu", "cuda"),
        schema=f"({', '.join(parameters)}) -> {returned}",
    )
    operator.register_fake(lambda *values: _packed(body.fake(*values)))
    operator.register_autograd(
        lambda ctx, *seeds: tuple(body.backward(ctx, ctx.needs_input_grad, seeds)),
        setup_context=lambda ctx, inputs, output: body.save(ctx, inputs),
    )
    refuse_forward_mode(name, operator._lib)
    return operator


def refuse_forward_mode(name: str, library: Any) -> None:
    """PyTorch gives a custom operator's results a tangent of zero, and has no hook to change that.

    Only an autograd kernel sees the tangents at every level of nested `torch.func` transforms.
    """
    import torch
    from torch.autograd.forward_ad import unpack_dual

    def checked(usual: Any, keys: Any, *values: Any) -> Any:
        flat = (each for value in values for each in (value if type(value) is list else [value]))
        tensors = (value for value in flat if isinstance(value, torch.Tensor))
        if any(unpack_dual(tensor).tangent is not None for tensor in tensors):
            raise NotImplementedError(f"{name} has no forward-mode derivative; use reverse mode")
        return usual.call_boxed(keys, *values)

    for key in "AutogradCPU", "AutogradCUDA":
        kernel = functools.partial(checked, torch.library.get_kernel(name, key))
        library.impl(name.partition("::")[2], kernel, key, with_keyset=True)


def _dtype(type: Type) -> Any:
    import torch

    return getattr(torch, type.dtype.name)


def _packed(outputs: list[Any]) -> Any:
    return tuple(outputs) if len(outputs) > 1 else outputs[0]
