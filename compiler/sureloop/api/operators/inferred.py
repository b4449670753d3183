"""A kernel with no signature as a PyTorch operator.

A schema is fixed when it is registered, so these operators take their arguments in lists: the
tensors, the integers and the floats, and then a letter for each argument that says where it is.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache, partial
from itertools import compress
from typing import Any

import numpy as np

from sureloop.api.derivatives import vjp
from sureloop.api.inferring import Inferring
from sureloop.api.operators.declared import refuse_forward_mode
from sureloop.capture import binding as recipes
from sureloop.capture.binding import Binding
from sureloop.capture.derivatives import is_differentiable
from sureloop.capture.forms import ArrayForm, ScalarForm
from sureloop.capture.gpu_arrays import stand_in
from sureloop.capture.signature import Parameter
from sureloop.capture.versions import MISS, attempt_for
from sureloop.language.annotations import Intent
from sureloop.language.sizes import evaluate

_ARGUMENTS = "Tensor[] tensors, SymInt[] integers, float[] floats, str kinds"
_CONSTANTS = {"T": True, "F": False, "N": None}
_VERSION_LIMIT = 64


def inferred_operator(kernel: Inferring, name: str) -> Callable[..., Any]:
    import torch

    operator, parameters = _Operator(kernel, name).registered, kernel._parameters
    names = tuple(parameters)
    defaults = {n: p.default for n, p in parameters.items() if p.default is not p.empty}
    if any(p.kind is inspect.Parameter.VAR_POSITIONAL for p in parameters.values()):
        raise ValueError("a PyTorch operator takes no * parameter")

    def call(*positional: Any, **keywords: Any) -> Any:
        """torch.compile traces this, so it keeps to simple Python."""
        rest = names[len(positional) :]
        given = {**defaults, **keywords}
        if len(positional) > len(names) or any(key not in rest for key in keywords):
            raise TypeError(f"{name} takes the arguments {names}")
        if any(key not in given for key in rest):
            raise TypeError(f"{name} takes the arguments {names}")
        tensors, integers, floats, kinds = [], [], [], ""
        for value in (*positional, *(given[key] for key in rest)):
            if value is None or isinstance(value, bool):
                kinds += "N" if value is None else "T" if value else "F"
            elif isinstance(value, torch.Tensor):
                tensors.append(value)
                kinds += "t"
            elif isinstance(value, (int, torch.SymInt)):
                integers.append(value)
                kinds += "i"
            elif isinstance(value, float):
                floats.append(value)
                kinds += "f"
            else:
                raise TypeError(f"{name} takes tensors, numbers and None, not {type(value)}")
        if not tensors:
            raise TypeError(f"{name} takes at least one tensor")
        made = operator(tensors, integers, floats, kinds)
        return made[0] if len(made) == 1 else tuple(made)

    return call


@dataclass(frozen=True)
class _Version:
    """`results` has what is new in the kernel's result, by place. It changes `written`."""

    binding: Binding
    takes: Callable[..., object]
    results: dict[int, Parameter]
    written: tuple[str, ...]


class _Operator:
    def __init__(self, kernel: Inferring, name: str) -> None:
        import torch

        self.kernel, self.versions = kernel, list[_Version]()
        self.adjoint = cache(partial(vjp, kernel))
        define = partial(torch.library.custom_op, mutates_args=(), device_types=("cpu", "cuda"))
        self.registered: Any = define(name, self.run, schema=f"({_ARGUMENTS}) -> Tensor[]")
        self.registered.register_fake(self.fake)
        self.registered.register_autograd(self.backward, setup_context=self.save)
        refuse_forward_mode(name, self.registered._lib)
        # A graph from torch.compile's cache names this before any backward pass has run.
        schema = f"({_ARGUMENTS}, Tensor[] seeds, bool[] mask) -> Tensor[]"
        self.reverse: Any = define(f"{name}_vjp", self.run_reverse, schema=schema)
        self.reverse.register_fake(
            lambda tensors, *rest: [t.new_empty(t.shape) for t in compress(tensors, rest[-1])]
        )

    def named(self, tensors: Any, integers: Any, floats: Any, kinds: str) -> dict[str, Any]:
        lists = {"t": iter(tensors), "i": iter(integers), "f": iter(floats)}
        values = (next(lists[kind]) if kind in lists else _CONSTANTS[kind] for kind in kinds)
        return dict(zip(self.kernel._names, values, strict=True))

    def version(self, named: dict[str, Any]) -> _Version:
        samples = {name: _sample(value) for name, value in named.items()}
        for version in self.versions:
            if version.takes(*samples.values()) is not MISS:
                return version
        snapshot = self.kernel._version_for(samples, avoids_heap=True)._snapshot
        assert (binding := snapshot.binding)
        results, written = (
            _results(binding),
            tuple(n for n in named if n in binding.assumed.intents),
        )
        if results is None or not (results or written):
            message = f"{snapshot.name} returns no new array, or one whose shape its run decides"
            source, fix = snapshot.source, "return new arrays and numbers, from one place"
            raise source.refusal("bad-signature", message, source.definition, fix)
        version = _Version(binding, attempt_for(binding, None), results, written)
        self.versions = [version, *self.versions[:_VERSION_LIMIT]]
        return version

    def fake(self, *given: Any) -> list[Any]:
        version = self.version(named := self.named(*given))
        sizes, assumed = _sizes(version.binding, named), version.binding.assumed
        # Each test of a symbolic size becomes one of torch.compile's guards.
        tests = [sizes[name] == evaluate(value, sizes) for name, value in assumed.values.items()]
        tests += (condition.holds(sizes) for condition in assumed.conditions)
        tests += (sizes[name] >= 0 for name in version.binding.counts)
        if not all(tests):
            raise RuntimeError("a kernel was traced with sizes that have since changed")
        made = [
            given[0][0].new_empty([evaluate(n, sizes) for n in p.axes], dtype=_dtype(p.type.dtype))
            for p in version.results.values()
        ]
        return [*made, *(named[name].new_empty(named[name].shape) for name in version.written)]

    def run(self, *given: Any) -> list[Any]:
        import torch

        version = self.version(named := self.named([*map(_plain, given[0])], *given[1:]))
        for name in version.written:
            named[name] = named[name].clone(memory_format=torch.contiguous_format)
        found = self.call(self.kernel, named)
        values = found if isinstance(found, tuple | list) else [found]
        made = [
            _tensor(values[place], given[0][0], _dtype(output.type.dtype))
            for place, output in version.results.items()
        ]
        return [*made, *(named[name] for name in version.written)]

    def call(self, kernel: Callable[..., Any], named: dict[str, Any], *seeds: Any) -> Any:
        count = self.kernel.__wrapped__.__code__.co_argcount
        return kernel(*[*named.values()][:count], *seeds, **dict([*named.items()][count:]))

    def save(self, ctx: Any, inputs: tuple[Any, ...], output: object) -> None:
        ctx.save_for_backward(*inputs[0])
        ctx.rest = inputs[1:]

    def backward(self, ctx: Any, seeds: Sequence[Any]) -> tuple[Any, ...]:
        mask, *others = ctx.needs_input_grad
        made = iter(self.reverse([*ctx.saved_tensors], *ctx.rest, [*seeds], mask))
        # PyTorch takes an empty list for one of tensors, and wants the same shape back.
        nothing: Any = ([] if each == [] else None for each in others)
        return [next(made) if is_wanted else None for is_wanted in mask], *nothing

    def run_reverse(self, tensors: Any, *rest: Any) -> list[Any]:
        *others, seeds, mask = rest
        version = self.version(named := self.named([*map(_plain, tensors)], *others))
        names = [name for name, kind in zip(named, others[-1], strict=True) if kind == "t"]
        returned = *(p.name for p in version.results.values()), *version.written
        seed_of = dict(zip(returned, seeds, strict=True))
        signature = version.binding.signature
        wanted = [
            p.name for p in signature.parameters if p.is_written and is_differentiable(p.type)
        ]
        given = [_plain(seed_of[name]).contiguous() for name in wanted]
        if signature.result and is_differentiable(signature.result):
            given.append(seed_of[recipes.SCALAR].item())
        wrt = tuple(compress(names, mask))
        found = self.call(self.adjoint(wrt), named, *given)
        return [_tensor(g, named[n], named[n].dtype) for g, n in zip(found, wrt, strict=True)]


def _results(binding: Binding) -> dict[int, Parameter] | None:
    returns = binding.assumed.returns
    if returns.scalar:
        return {0: Parameter(recipes.SCALAR, returns.scalar, Intent.OUT)}
    outputs, found = {output.name: output for output in returns.outputs}, {}
    known = recipes.Constant(None), *map(recipes.Whole, binding.assumed.intents)
    for place, part in enumerate(
        p for exit in returns.exits for p in getattr(exit, "items", [exit])
    ):
        if isinstance(part, recipes.Whole | recipes.Number) and part.name in outputs:
            found[place] = outputs.pop(part.name)
        elif part not in known:
            return None
    return None if returns.exits[1:] else found


def _sizes(binding: Binding, named: dict[str, Any]) -> dict[str, Any]:
    sizes: dict[str, Any] = {}
    for name, value in named.items():
        if isinstance(form := binding.forms[name], ArrayForm):
            sizes.update(zip(form.axes, value.shape, strict=True))
        elif isinstance(form, ScalarForm):
            sizes[form.name] = value
    return sizes


def _sample(value: Any) -> Any:
    """Of the same type and shape. A symbolic size gives the value that it is traced with."""
    import torch

    if isinstance(value, torch.Tensor):
        name = str(value.dtype).removeprefix("torch.")
        return stand_in(tuple(map(_sample, value.shape)), np.dtype(name))
    if isinstance(value, torch.SymInt):
        return int(value) if value.node.hint is None else value.node.hint
    return value


def _plain(tensor: Any) -> Any:
    return tensor.detach().resolve_conj().resolve_neg()


def _dtype(dtype: np.dtype[Any]) -> Any:
    import torch

    return getattr(torch, dtype.name)


def _tensor(value: Any, like: Any, dtype: Any) -> Any:
    """Contiguous, as the traced result is."""
    import torch

    if isinstance(value, np.ndarray) and value.dtype.kind == "V":  # one of ml_dtypes'
        value = torch.from_numpy(value.view(f"i{value.itemsize}")).view(dtype)
    value = value.item() if isinstance(value, np.generic) else value
    return torch.as_tensor(value, dtype=dtype, device=like.device).contiguous()
