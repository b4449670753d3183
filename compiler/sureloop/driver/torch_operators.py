"""`sl.torch_operator`: a kernel as a pure PyTorch operator, whose backward pass is its adjoint."""

import functools
from dataclasses import replace
from typing import Any

from sureloop.driver.derivatives import vjp
from sureloop.driver.kernel import Kernel
from sureloop.errors import ContractError
from sureloop.language.annotations import Intent
from sureloop.language.arguments import bind_sizes, shape_of
from sureloop.language.derivatives import is_differentiable
from sureloop.language.signature import Parameter
from sureloop.language.types import Type

_SCALARS = {"b": "bool", "i": "SymInt", "u": "SymInt", "f": "float", "c": "Scalar"}


def torch_operator(kernel: Kernel, name: str) -> Any:
    """Registers `torch.ops.space.name` for the name "space::name", and returns it.

    It takes the inputs, and then any size that their shapes do not determine. It writes none of
    them, but returns the kernel's result and then a new tensor for each `InOut` and `Out` array.
    """
    if not isinstance(kernel, Kernel):
        raise TypeError(f"expected a function marked with @sl.kernel, not {kernel!r}")
    return _Operator(kernel._declared("a PyTorch operator")._as_signed(), name).registered


class _Operator:
    """The scalars in `seeds` are passed as tensors, so that they too have gradients."""

    def __init__(self, kernel: Kernel, name: str, seeds: tuple[str, ...] = ()) -> None:
        import torch

        signature = kernel._snapshot.signature
        assert signature
        self.kernel, self.name, self.signature = kernel, name, signature
        self.inputs = [p for p in signature.parameters if p.intent is not Intent.OUT]
        self.written = [p for p in signature.parameters if p.is_written]
        self.tensors, self.seeds = (
            [p.name for p in self.inputs if p.intent or p.name in seeds],
            seeds,
        )
        self.sizes = replace(signature, parameters=tuple(self.inputs)).free_sizes
        self.names = [*(p.name for p in self.inputs), *self.sizes]
        if not self.tensors or not (self.written or signature.result):
            raise ValueError("a PyTorch operator takes an array, and has a result")
        self.on = functools.cache(lambda target: kernel._for_target(target, emulate=False))
        self.adjoint = functools.cache(self._adjoint)
        self.registered: Any = torch.library.custom_op(
            name, self._run, mutates_args=(), device_types=("cpu", "cuda"), schema=self._schema()
        )
        self.registered.register_fake(lambda *values: _packed(self._empty(*self._bound(values))))
        self.registered.register_autograd(self._backward, setup_context=self._save)

    def _schema(self) -> str:
        def declared(p: Parameter) -> str:
            rest = self.inputs[self.inputs.index(p) :]
            has_default = not self.sizes and all(
                type(q.default) in (bool, int, float) for q in rest
            )
            default = f"={p.type.python.constructor(p.default)}" if has_default else ""
            kind = "Tensor" if p.name in self.tensors else _SCALARS[p.type.kind]
            return f"{kind} {p.name}{default}"

        parameters = [*map(declared, self.inputs), *(f"SymInt {size}" for size in self.sizes)]
        results = ["Tensor"] * (len(self.written) + bool(self.signature.result))
        returned = results[0] if len(results) == 1 else f"({', '.join(results)})"
        return f"({', '.join(parameters)}) -> {returned}"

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

    def _run(self, *values: Any) -> Any:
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
        return _packed(outputs)

    def _save(self, ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        given, ctx.sizes = self._bound(inputs)
        ctx.save_for_backward(*map(given.pop, self.tensors))
        ctx.scalars = given

    def _backward(self, ctx: Any, *seeds: Any) -> Any:
        needs = dict(zip(self.names, ctx.needs_input_grad, strict=False))
        wrt, has_result = tuple(filter(needs.get, needs)), bool(self.signature.result)
        adjoint = self.adjoint(wrt)
        named = ctx.scalars | dict(zip(self.tensors, ctx.saved_tensors, strict=True))
        given = [named[p.name] for p in self.inputs]
        pairs = zip(self.written, seeds[has_result:], strict=True)
        given += [seed.contiguous() for p, seed in pairs if is_differentiable(p.type)]
        given += seeds[: len(adjoint.inputs) - len(given)]
        made = adjoint.registered(*given, *(ctx.sizes[size] for size in adjoint.sizes))
        gradients = dict(zip(wrt, made if len(wrt) > 1 else [made], strict=True))
        return tuple(map(gradients.get, needs))

    def _adjoint(self, wrt: tuple[str, ...]) -> "_Operator":
        adjoint = vjp(self.kernel, wrt)._as_signed()
        assert adjoint._snapshot.signature
        added = adjoint._snapshot.signature.parameters[len(self.inputs) :]
        seeds = (*self.seeds, *(p.name for p in added if not p.intent))
        numbers = "_".join(str(self.names.index(name)) for name in wrt)
        return _Operator(adjoint, f"{self.name}_vjp_{numbers}", seeds)


def _dtype(type: Type) -> Any:
    import torch

    return getattr(torch, type.dtype.name)


def _packed(outputs: list[Any]) -> Any:
    return tuple(outputs) if len(outputs) > 1 else outputs[0]
