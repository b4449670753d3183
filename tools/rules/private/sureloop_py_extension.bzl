"""Compiles Python kernels into an extension module for the user's interpreter."""

load("@rules_python//python:py_info.bzl", "PyInfo")
load(":cpu_code.bzl", "CPU_ATTRS", "CPU_TOOLCHAINS", "compile_kernels", "shared_object")

def _from_runfiles_root(ctx, folder):
    parts = [ctx.label.workspace_name or ctx.workspace_name]
    for part in ctx.label.package.split("/") + folder.split("/"):
        if part == ".." and len(parts) == 1:
            fail("{} in imports is outside the repository".format(repr(folder)))
        if part not in ("", "."):
            parts = parts[:-1] if part == ".." else parts + [part]
    return "/".join(parts)

def _sureloop_py_extension(ctx):
    emitted, _, outputs = compile_kernels(ctx, ctx.attr._runtime, python_module = True)
    module = ctx.actions.declare_file(ctx.label.name + ".so")
    ctx.actions.symlink(output = module, target_file = shared_object(ctx, outputs, ctx.attr._runtime))
    files = [module, emitted.files[".pyi"]]
    imports = depset([_from_runfiles_root(ctx, folder) for folder in ctx.attr.imports])
    return [
        DefaultInfo(files = depset(files), runfiles = ctx.runfiles(files)),
        PyInfo(transitive_sources = depset(), uses_shared_libraries = True, imports = imports),
        emitted.groups,
        emitted.kernels,
    ]

sureloop_py_extension = rule(
    implementation = _sureloop_py_extension,
    doc = """Builds the kernels in `srcs` into a nanobind module `NAME.so`, with the stub `NAME.pyi`.

A `py_library`, `py_binary` or `py_test` can depend on it. The module is for the interpreter of your
Python toolchain, and needs only NumPy 2 at run time. Its kernels are called as `@sl.kernel`
functions are, and use threads. The name must be a C identifier. The output groups are `sources`,
`ledger` and `receipt`.""",
    attrs = CPU_ATTRS | {
        "imports": attr.string_list(doc = "Folders to add to Python's path, as in `py_library`."),
        "_runtime": attr.label(default = "//py_bindings:extension"),
    },
    fragments = ["cpp"],
    provides = [PyInfo],
    toolchains = CPU_TOOLCHAINS,
)
