"""The compiler, as it runs on an execution platform."""

TOOLCHAIN_TYPE = Label("//:toolchain_type")

def _sureloop_toolchain(ctx):
    return [platform_common.ToolchainInfo(
        compiler = ctx.attr.compiler[DefaultInfo].files_to_run,
        is_worker = ctx.attr.is_worker,
    )]

sureloop_toolchain = rule(
    implementation = _sureloop_toolchain,
    doc = """Names the compiler for `@sureloop//:toolchain_type`.

The module registers one for Linux on x86-64 and AArch64, which brings its own Python. Register another to wrap
or replace it.""",
    attrs = {
        "compiler": attr.label(
            doc = "A program that takes the arguments of `sureloop`.",
            cfg = "exec",
            executable = True,
            mandatory = True,
        ),
        "is_worker": attr.bool(
            doc = """Whether it may run as a persistent worker, as sureloop's own does. An edit then
does not check and schedule the other kernels again.""",
        ),
    },
)
