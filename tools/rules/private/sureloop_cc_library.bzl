"""Compiles Python kernels into a C++ library."""

load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load(":cpu_code.bzl", "CPU_ATTRS", "CPU_TOOLCHAINS", "cc_tools", "compile_kernels")
load(":kernel_sources.bzl", "LIBRARY_ATTRS")

CompiledKernelsInfo = provider(
    "What sureloop_test needs of a library.",
    fields = {"name": "In C.", "outputs": "Its objects.", "runtime": "The target that they need."},
)

def _sureloop_cc_library(ctx):
    runtime = ctx.attr._freestanding if ctx.attr.freestanding else ctx.attr._runtime
    emitted, context, outputs = compile_kernels(ctx, runtime, freestanding = ctx.attr.freestanding)
    linking_context, linked = cc_common.create_linking_context_from_compilation_outputs(
        name = ctx.label.name,
        compilation_outputs = outputs,
        linking_contexts = [runtime[CcInfo].linking_context],
        disallow_dynamic_library = True,
        **cc_tools(ctx)
    )
    archive = linked.library_to_link.static_library or linked.library_to_link.pic_static_library
    return [
        DefaultInfo(files = depset([archive] + emitted.headers)),
        CcInfo(compilation_context = context, linking_context = linking_context),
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
    attrs = CPU_ATTRS | LIBRARY_ATTRS | {
        "freestanding": attr.bool(
            doc = """Whether the library must do without a heap, threads and the C library. A kernel
that cannot is refused. It has one instruction set, by default the plainest.""",
        ),
        "_freestanding": attr.label(default = "//runtime_cc:freestanding"),
        "_runtime": attr.label(default = "//runtime_cc"),
    },
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = CPU_TOOLCHAINS,
)
