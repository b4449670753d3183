"""The Python files that a rule takes its kernels from, and how the compiler is told of them."""

load("@rules_python//python:py_info.bzl", "PyInfo")

KernelFilesInfo = provider(
    "Where a target's kernels come from.",
    fields = {
        "arguments": "For the compiler in a build action.",
        "files": "A depset of all that it may read.",
        "test_arguments": "For the compiler in a test's runfiles.",
    },
)

KERNEL_FILE_ATTRS = {
    "srcs": attr.label_list(
        doc = "Python files. Every kernel that they define is taken, and some may hold only helpers.",
        allow_files = [".py"],
    ),
    "deps": attr.label_list(
        doc = """Python libraries that `srcs` import, with their data. They run on the compiler's
Python, so they must be plain Python. NumPy, SciPy, ml_dtypes and sureloop are always there.""",
        providers = [PyInfo],
    ),
    "schedules": attr.label_list(
        doc = """Files from `sureloop tune` or `Schedule.save`. Each applies to the kernel that it
names, and is checked again.""",
        allow_files = [".json"],
    ),
}

def kernel_files(ctx):
    """Reads the attributes above.

    Args:
      ctx: The rule's context.

    Returns:
      A KernelFilesInfo.
    """
    if not ctx.files.srcs:
        fail("srcs must name at least one Python file")
    deps = ctx.attr.deps
    repositories = [target.label.workspace_name or ctx.workspace_name for target in [ctx] + deps]
    imports = depset(repositories, transitive = [dep[PyInfo].imports for dep in deps]).to_list()

    in_action = []
    for folder in imports:
        repository, _, rest = folder.partition("/")
        root = "." if repository == ctx.workspace_name else "external/" + repository
        in_action += ["{}/{}".format(root, rest), "{}/{}/{}".format(ctx.bin_dir.path, root, rest)]

    def arguments(folders, path_of):
        words = ["./" + path_of(file) for file in ctx.files.srcs]
        words += ["--schedule=" + path_of(file) for file in ctx.files.schedules]
        return words + ["--import-path=" + folder for folder in folders]

    return KernelFilesInfo(
        arguments = arguments(in_action, lambda file: file.path),
        test_arguments = arguments(["../" + folder for folder in imports], lambda file: file.short_path),
        files = depset(
            ctx.files.srcs + ctx.files.schedules,
            transitive = [dep[PyInfo].transitive_sources for dep in deps] +
                         [dep[DefaultInfo].default_runfiles.files for dep in deps],
        ),
    )

def shell_words(words):
    return " ".join(["'{}'".format(word.replace("'", "'\\''")) for word in words])
