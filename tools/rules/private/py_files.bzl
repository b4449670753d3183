"""A Python library that asks for no toolchain."""

load("@rules_python//python:py_info.bzl", "PyInfo")

def _py_files(ctx):
    parts = [ctx.label.workspace_name or ctx.workspace_name, ctx.label.package, ctx.attr.root]
    deps = [dep[PyInfo] for dep in ctx.attr.deps]
    runfiles = ctx.runfiles(ctx.files.srcs + ctx.files.data)
    return [
        DefaultInfo(
            files = depset(ctx.files.srcs),
            runfiles = runfiles.merge_all([dep[DefaultInfo].default_runfiles for dep in ctx.attr.deps]),
        ),
        PyInfo(
            imports = depset(["/".join([part for part in parts if part])], transitive = [dep.imports for dep in deps]),
            transitive_sources = depset(ctx.files.srcs, order = "postorder", transitive = [dep.transitive_sources for dep in deps]),
        ),
    ]

py_files = rule(
    implementation = _py_files,
    doc = """A py_library resolves the Python toolchain of the user's module, and rules_python then
downloads an interpreter that the compiler would never run on.""",
    attrs = {
        "data": attr.label_list(doc = "Other files.", allow_files = True),
        "deps": attr.label_list(doc = "Libraries that it imports.", providers = [PyInfo]),
        "root": attr.string(doc = "The folder for Python's path, from this package."),
        "srcs": attr.label_list(doc = "Python files.", allow_files = [".py"]),
    },
    provides = [PyInfo],
)
