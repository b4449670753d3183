"""Compiles Python kernels into a C++ library."""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load(":cpu_code.bzl", "CPU_ATTRS", "CPU_TOOLCHAINS", "compile_kernels", "static_library")
load(":kernel_sources.bzl", "CERTIFICATE_ATTRS", "LIBRARY_ATTRS")

CompiledKernelsInfo = provider(
    "What sureloop_test needs of a library.",
    fields = {"name": "In C.", "outputs": "Its objects.", "runtime": "The target that they need."},
)

PROFILE_ATTRS = {
    "freestanding": attr.bool(
        doc = """Whether the library must do without a heap, threads and the C library. A kernel
that cannot is refused. It has one instruction set, by default the plainest.""",
    ),
    "serial": attr.bool(
        doc = """Whether the library must start no thread, and allocate nothing once it has its
scratch. It may use the C library. A kernel that cannot is refused.""",
    ),
    "_freestanding": attr.label(default = "//runtime_cc:freestanding"),
    "_runtime": attr.label(default = "//runtime_cc"),
    "_serial": attr.label(default = "//runtime_cc:serial"),
}

def runtime_of(ctx):
    if ctx.attr.freestanding:
        return ctx.attr._freestanding
    return ctx.attr._serial if ctx.attr.serial else ctx.attr._runtime

def _sureloop_cc_library(ctx):
    runtime = runtime_of(ctx)
    emitted, context, outputs = compile_kernels(ctx, runtime, ctx.attr.freestanding, serial = ctx.attr.serial)
    return static_library(ctx, context, outputs, emitted.headers, runtime) + [
        CompiledKernelsInfo(name = ctx.label.name, outputs = outputs, runtime = runtime),
        emitted.groups,
        emitted.kernels,
    ]

sureloop_cc_library = rule(
    implementation = _sureloop_cc_library,
    doc = """Checks the kernels in `srcs`, and compiles them into a library that provides `CcInfo`.

A refuted fact fails the build, with the compiler's refusal as the error. The name must be a C
identifier. `PACKAGE/NAME.h` declares a C function `NAME_KERNEL` for each kernel, and
`PACKAGE/NAME.hpp` a typed C++ function `NAME::KERNEL`. The output groups are `sources`, `ledger`
and `receipt`.""",
    attrs = CPU_ATTRS | CERTIFICATE_ATTRS | LIBRARY_ATTRS | PROFILE_ATTRS,
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = CPU_TOOLCHAINS,
)
