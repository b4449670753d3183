"""Checks Python kernels, and generates a library's sources, ledger and receipt."""

load(":kernel_files.bzl", "KERNEL_FILE_ATTRS", "kernel_files")
load(":sureloop_toolchain.bzl", "TOOLCHAIN_TYPE")

EMIT_ATTRS = KERNEL_FILE_ATTRS | {
    "strict": attr.bool(doc = "Whether a kernel that needs a run-time guard fails the build."),
}

CERTIFICATE_ATTRS = {
    "certificate": attr.bool(
        doc = """Whether the action that makes the code also writes its certificate, `NAME.lean`, whose
hash the receipt holds. A `sureloop_proof_test` checks it.""",
    ),
}

LIBRARY_ATTRS = {
    "namespace": attr.string(
        doc = """The C++ namespace, in place of the target's name. With `"robot::arm"` a kernel is
`robot::arm::KERNEL` in C++, and `robot_arm_KERNEL` in C. Libraries may share one.""",
    ),
}

_WORKER = {"requires-worker-protocol": "json", "supports-workers": "1"}

def emit(ctx, name, flags, options, more_suffixes = [], folder = ""):
    """Registers the one action that checks and generates, so no flag can skip the check.

    Args:
      ctx: The context of a rule with EMIT_ATTRS and the toolchain, and perhaps LIBRARY_ATTRS.
      name: The library's name.
      flags: For the suffix of each source, or folder of sources, what it will be compiled with.
      options: More arguments for `sureloop emit`.
      more_suffixes: Of any other files that it writes.
      folder: Where they go in the package, with a slash at its end.

    Returns:
      `files` by suffix, the `headers`, a KernelFilesInfo as `kernels`, and the output `groups`.
    """
    if not name.replace("_", "a").isalnum() or name[0].isdigit():
        fail("{} starts the names of C functions, so it must be a C identifier".format(repr(name)))
    kernels = kernel_files(ctx)
    files = {
        end: (ctx.actions.declare_directory if end.endswith("/") else ctx.actions.declare_file)(folder + name + end.rstrip("/"))
        for end in [".h", ".hpp"] + flags.keys() + more_suffixes
    }
    ledger, receipt = [ctx.actions.declare_file("{}{}.{}.json".format(folder, name, kind)) for kind in ("ledger", "receipt")]

    is_certified = getattr(ctx.attr, "certificate", False)
    certificates = [ctx.actions.declare_file(folder + name + ".lean")] if is_certified else []

    toolchain = ctx.toolchains[TOOLCHAIN_TYPE]
    arguments, environment = ctx.actions.args(), {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1"}
    if toolchain.is_worker:
        arguments.use_param_file("@%s", use_always = True).set_param_file_format("multiline")
    else:
        # Schedules cache their verdicts, and a sandbox has no home folder to write to.
        environment["SURELOOP_CACHE"] = ledger.path + ".cache"
    arguments.add_all(["emit"] + kernels.arguments + options + ["--strict"] * int(ctx.attr.strict))
    arguments.add_all(["--out", ledger.dirname, "--name", name, "--ledger", ledger, "--receipt", receipt])
    arguments.add_all(["--certificate"] if is_certified else [])
    if getattr(ctx.attr, "namespace", ""):
        arguments.add("--namespace=" + ctx.attr.namespace)
    for suffix, own in flags.items():
        arguments.add_all(own, format_each = "--compiled-with={}{}:%s".format(name, suffix.rstrip("/")))
    ctx.actions.run(
        executable = toolchain.compiler,
        arguments = ["bazel"] * int(toolchain.is_worker) + [arguments],
        inputs = kernels.files,
        outputs = files.values() + [ledger, receipt] + certificates,
        env = environment,
        execution_requirements = _WORKER if toolchain.is_worker else {},
        mnemonic = "SureloopEmit",
        progress_message = "Checking and compiling the kernels of %{label}",
        toolchain = TOOLCHAIN_TYPE,
    )
    return struct(
        files = files,
        headers = [files[".h"], files[".hpp"]],
        kernels = kernels,
        groups = OutputGroupInfo(sources = files.values(), ledger = [ledger], receipt = [receipt], certificate = certificates),
    )
