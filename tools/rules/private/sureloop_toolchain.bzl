"""The compiler, as it runs on an execution platform."""

TOOLCHAIN_TYPE = Label("//:toolchain_type")

def _sureloop_toolchain(ctx):
    return [platform_common.ToolchainInfo(compiler = ctx.attr.compiler[DefaultInfo].files_to_run)]

sureloop_toolchain = rule(
    implementation = _sureloop_toolchain,
    doc = """Names the compiler for `@sureloop//:toolchain_type`.

The module registers one for x86-64 Linux, which brings its own Python. Register another to wrap
or replace it.""",
    attrs = {
        "compiler": attr.label(
            doc = "A program that takes the arguments of `sureloop`.",
            cfg = "exec",
            executable = True,
            mandatory = True,
        ),
    },
)
