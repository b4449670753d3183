"""Runs AArch64 programs on x86-64, under the pinned qemu."""

_SCRIPT = """#!/bin/sh
runfiles=$0.runfiles
[ -d "$runfiles" ] || runfiles=${{RUNFILES_DIR:?cannot find the runfiles of $0}}
qemu=$runfiles/{qemu}
exec "$qemu" -L "${{qemu%/bin/*}}/aarch64-conda-linux-gnu/sysroot" {program} "$@"
"""

_QEMU_ATTRS = {
    "_files": attr.label(default = "@sureloop_qemu//:files"),
    "_qemu": attr.label(default = "@sureloop_qemu//:prefix/bin/qemu-execve-aarch64", allow_single_file = True),
}

def _launcher(ctx, programs):
    launcher = ctx.actions.declare_file(ctx.label.name)
    qemu = ctx.file._qemu.short_path.removeprefix("../")
    text = _SCRIPT.format(qemu = qemu, program = "".join([file.short_path for file in programs]))
    ctx.actions.write(launcher, text, is_executable = True)
    return [DefaultInfo(executable = launcher, runfiles = ctx.runfiles(ctx.files._files + programs))]

qemu_aarch64 = rule(
    implementation = lambda ctx: _launcher(ctx, []),
    doc = "A program for `--run_under`.",
    executable = True,
    attrs = _QEMU_ATTRS,
)

_PLATFORMS = "//command_line_option:platforms"

_for_aarch64 = transition(
    implementation = lambda _settings, _attr: {_PLATFORMS: [str(Label("//toolchains:linux_aarch64"))]},
    inputs = [],
    outputs = [_PLATFORMS],
)

aarch64_test = rule(
    implementation = lambda ctx: _launcher(ctx, [ctx.executable.program]),
    doc = "Builds a program for AArch64, and runs it.",
    test = True,
    attrs = _QEMU_ATTRS | {"program": attr.label(doc = "It needs no runfiles.", executable = True, cfg = _for_aarch64)},
)
