"""One kernel in C++: a namespace per variant, and the table that describes it to the runtime."""

from collections.abc import Sequence

from sureloop.capture.signature import Parameter, Signature
from sureloop.emit.cuda import CudaStatements
from sureloop.emit.polls import PollingStatements
from sureloop.emit.spelling import string, type_name
from sureloop.emit.statements import Statements, braces, inputs_of, listed
from sureloop.ir import nodes as ir
from sureloop.language.annotations import Intent
from sureloop.language.sizes import Combination, Extent, Size
from sureloop.language.types import Type
from sureloop.passes import Lowered

_ROLES = {None: "kScalar", Intent.IN: "kIn", Intent.OUT: "kOut", Intent.INOUT: "kInOut"}


def kernel_source(
    declaration: str, variants: Sequence[Lowered], is_linked: bool = False, polls: bool = False
) -> tuple[list[str], list[str]]:
    """The variants' code, and the definition of the table under the given declaration.

    Code that `polls` can be stopped by a signal's handler in Python.
    """
    function = variants[0].function
    signature = function.signature
    code, entries = [], []
    for number, variant in enumerate(variants):
        space = f"variant{number}"
        code += [
            f"namespace {space} {{",
            "",
            *_variant(variant, polls),
            f"}}  // namespace {space}",
            "",
        ]
        entries.append(f"{{{{{', '.join(_layouts(variant))}}}, {space}::body}},")
    fields = [
        f".name = {string(function.name)},",
        f".sizes = {{{', '.join(map(string, signature.sizes))}}},",
        *braces(".parameters =", [_parameter(p, signature) for p in signature.parameters], ","),
    ]
    if result := signature.result:
        fields.append(f".result = {{{dtype_name(result)}, {str(result.weak).lower()}}},")
    fields += braces(".variants =", entries, ",")
    if variants[0].on_gpu:
        fields.append(".device = &sl::cuda::kDevice,")
    if is_linked:
        fields.append(".resets_float_environment = true,")
    return code, braces(f"{declaration} =", fields, ";")


def _variant(variant: Lowered, polls: bool) -> list[str]:
    kind = CudaStatements if variant.on_gpu else PollingStatements if polls else Statements
    function, printer = variant.function, kind()
    inputs = inputs_of(function.body)
    declared: list[ir.Var | ir.Array] = [*function.sizes, *function.scalars, *function.arrays]
    for thing in declared:
        printer.name(thing)  # so that the user's own names get their own spelling
    printer.tables(function.body)
    printer.function("run", [], inputs, function.body)

    arguments = ["ctx", *(_argument(thing, variant) for thing in inputs)]
    lines = listed("return run", arguments, ";")
    if result := function.signature.result:
        lines = [
            f"{type_name(result.stored)} result{'[2]' * result.is_complex}{{}};",
            *listed("const sl_status status = run", arguments, ";"),
            "if (status == SL_OK) frame.set_result(result);",
            "return status;",
        ]
    # Link-time optimisation must not move its arithmetic to a caller, which has other flags.
    head = "sl_status body(sl::Context* ctx, [[maybe_unused]] const sl::Frame& frame)"
    body = ["[[gnu::noinline]]", *braces(head, lines)]
    return [line for definition in (*printer.definitions, body) for line in (*definition, "")]


def _argument(thing: ir.Var | ir.Array, variant: Lowered) -> str:
    function = variant.function
    positions = {p.name: number for number, p in enumerate(function.signature.parameters)}
    if isinstance(thing, ir.Array):
        if function.signature.result and thing is function.arrays[-1]:
            return "result" if thing.interleaved else "&result"
        return f"frame.data<{type_name(thing.type)}>({positions[thing.name]})"
    if function.strides and thing in function.strides:
        name, axis = function.strides[thing]
        return f"frame.stride({positions[name]}, {axis})"
    if thing in function.sizes:
        return f"frame.size({function.sizes.index(thing)})"
    name, _, part = thing.name.partition(".")
    if part:
        return f"frame.scalar<sl_c{2 * thing.type.bits}>({positions[name]}).{part}"
    return f"frame.scalar<{type_name(thing.type)}>({positions[thing.name]})"


def _layouts(variant: Lowered) -> list[str]:
    widths = [0 if array.bound is None else array.type.bits for array in variant.function.arrays]
    axes = ["sl::kNoAxis" if axis is None else axis for axis in variant.unit_axes]
    return [f"{{{bits}, {axis}}}" for bits, axis in zip(widths, axes, strict=False)]


def dtype_name(type: Type) -> str:
    return "SL_BOOL" if type.is_bool else f"SL_{str(type.strong).upper()}"


def _parameter(parameter: Parameter, signature: Signature) -> str:
    element = dtype_name(parameter.type)
    if parameter.bound is not None:
        kind = "offsets_up_to" if parameter.offsets else "index_below"
        element = f"sl::{kind}({_formula(parameter.bound, signature)})"
    axes = ", ".join(_formula(axis, signature) for axis in parameter.axes)
    names = f"{string(parameter.name)}, {string(parameter.declared)}"
    return f"{{{names}, sl::Role::{_ROLES[parameter.intent]}, {element}, {{{axes}}}}},"


def _formula(extent: Extent, signature: Signature) -> str:
    if isinstance(extent, Combination):
        left, right = _formula(extent.left, signature), _formula(extent.right, signature)
        return f"({left} {extent.operator[0]} {right})"
    if isinstance(extent, Size):
        return f"sl::size({signature.sizes.index(extent.name)})"
    return str(extent)
