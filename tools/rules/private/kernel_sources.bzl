"""Checks Python kernels, and generates a library's sources, ledger and receipt."""

load(":kernel_files.bzl", "KERNEL_FILE_ATTRS", "kernel_files")
load(":sureloop_toolchain.bzl", "TOOLCHAIN_TYPE")

EMIT_ATTRS = KERNEL_FILE_ATTRS | {
    "strict": attr.bool(doc = "Whether a kernel that needs a run-time guard fails the build."),
}

LIBRARY_ATTRS = {
    "namespace": attr.string(
        doc = """The C++ namespace, in place of the target's name. With `"robot::arm"` a kernel is
`robot::arm::KERNEL` in C++, and `robot_arm_KERNEL` in C. Libraries may share one.""",
    ),
}

def emit(ctx, name, flags, options, more_suffixes = []):
    """Registers the one action that checks and generates, so no flag can skip the check.

    Args:
      ctx: The context of a rule with EMIT_ATTRS and the toolchain, and perhaps LIBRARY_ATTRS.
      name: The library's name.
      flags: For the suffix of each source, what it will be compiled with.
      options: More arguments for `sureloop emit`.
      more_suffixes: Of any other files that it writes.

    Returns:
      `files` by suffix, the `headers`, a KernelFilesInfo as `kernels`, and the output `groups`.
    """
    if not name.replace("_", "a").isalnum() or name[0].isdigit():
        fail("{} starts the names of C functions, so it must be a C identifier".format(repr(name)))
    kernels = kernel_files(ctx)
    files = {end: ctx.actions.declare_file(name + end) for end in [".h", ".hpp"] + flags.keys() + more_suffixes}
    ledger, receipt = [ctx.actions.declare_file("{}.{}.json".format(name, kind)) for kind in ("ledger", "receipt")]

    arguments = ctx.actions.args()
    arguments.add_all(["emit"] + kernels.arguments + options + ["--strict"] * int(ctx.attr.strict))
    arguments.add_all(["--out", ledger.dirname, "--name", name, "--ledger", ledger, "--receipt", receipt])
    if getattr(ctx.attr, "namespace", ""):
        arguments.add("--namespace=" + ctx.attr.namespace)
    for suffix, own in flags.items():
        arguments.add_all(own, format_each = "--compiled-with={}{}:%s".format(name, suffix))
    ctx.actions.run(
        executable = ctx.toolchains[TOOLCHAIN_TYPE].compiler,
        arguments = [arguments],
        inputs = kernels.files,
        outputs = files.values() + [ledger, receipt],
        # Schedules cache their verdicts, and a sandbox has no home folder to write to.
        env = {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "SURELOOP_CACHE": ledger.path + ".cache"},
        mnemonic = "SureloopEmit",
        progress_message = "Checking and compiling the kernels of %{label}",
        toolchain = TOOLCHAIN_TYPE,
    )
    return struct(
        files = files,
        headers = [files[".h"], files[".hpp"]],
        kernels = kernels,
        groups = OutputGroupInfo(sources = files.values(), ledger = [ledger], receipt = [receipt]),
    )
