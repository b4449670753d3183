"""Compiles CUDA sources with the machine's nvcc, or the pinned one."""

load("@rules_cc//cc:cc_library.bzl", "cc_library")
load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")

_SOURCES = ["cc", "cpp", "cu"]
_HEADERS = ["cuh", "h", "hpp", "inl"]

def _targets(archs):
    """Machine code for each, and PTX of the last for later devices."""
    flags = []
    for arch in archs:
        if not arch.startswith("sm_") or not arch[3:].rstrip("af").isdigit():
            fail("{} is not an architecture such as sm_80".format(repr(arch)))
        codes = arch + (",compute_" + arch[3:] if arch == archs[-1] and arch[3:].isdigit() else "")
        flags.append("-gencode=arch=compute_{},code=[{}]".format(arch[3:], codes))
    return flags

def _compile(ctx):
    toolchain = find_cc_toolchain(ctx)
    context = ctx.attr.headers[CcInfo].compilation_context
    options = ctx.actions.args()
    options.add_all(["-x", "cu", "-c", "-std=c++20", "-Xcompiler=-fPIC"])
    options.add("-g" if ctx.var["COMPILATION_MODE"] == "dbg" else "-O2")
    options.add("-ccbin", toolchain.compiler_executable)
    options.add_all(_targets(ctx.attr.archs))
    options.add_all(context.defines, format_each = "-D%s")
    for folders in (context.quote_includes, context.includes, context.system_includes):
        options.add_all(folders, format_each = "-I%s")
    options.add_all(ctx.attr.options)

    private_headers = [file for file in ctx.files.srcs if file.extension in _HEADERS]
    objects = []
    for number, source in enumerate([file for file in ctx.files.srcs if file.extension in _SOURCES]):
        output = ctx.actions.declare_file("{}/{}_{}.o".format(ctx.label.name, number, source.basename))
        ctx.actions.run(
            executable = ctx.file.nvcc,
            arguments = [options, source.path, "-o", output.path],
            inputs = depset([source] + private_headers + ctx.files.toolkit, transitive = [context.headers, toolchain.all_files]),
            outputs = [output],
            mnemonic = "CudaCompile",
            progress_message = "Compiling {} with nvcc".format(source.short_path),
            use_default_shell_env = True,
        )
        objects.append(output)
    return [DefaultInfo(files = depset(objects))]

_cuda_objects = rule(
    implementation = _compile,
    attrs = {
        "archs": attr.string_list(doc = "The architectures.", allow_empty = False),
        "headers": attr.label(doc = "What the sources may include.", providers = [CcInfo]),
        "nvcc": attr.label(doc = "The compiler.", allow_single_file = True),
        "toolkit": attr.label(doc = "The files that nvcc reads."),
        "options": attr.string_list(doc = "More options for nvcc."),
        "srcs": attr.label_list(
            doc = "Sources and private headers.",
            allow_files = ["." + extension for extension in _SOURCES + _HEADERS],
        ),
    },
    toolchains = use_cc_toolchain(),
)

def cuda_library(
        name,
        srcs = [],
        hdrs = [],
        deps = [],
        includes = [],
        copts = [],
        defines = [],
        local_defines = [],
        ptxasopts = [],
        host_copts = [],
        host_linkopts = [],
        archs = ["sm_80", "sm_90"],
        alwayslink = False,
        **kwargs):
    """Compiles `srcs` as CUDA and C++20, into a library that provides CcInfo.

    It links the static CUDA runtime. Where there is no nvcc, `//...` skips it and its dependents.
    Except for `archs`, the attributes are named as in rules_cuda. There is no `rdc`.

    Args:
      name: The library's name.
      srcs: Sources and private headers. Device code cannot call into another source.
      hdrs: Headers that dependents may include.
      deps: C++ and CUDA libraries.
      includes: Folders to search for headers, here and in dependents.
      copts: More options for nvcc.
      defines: Macros, here and in dependents.
      local_defines: Macros for `srcs` alone.
      ptxasopts: More options for ptxas.
      host_copts: More options for the host's compiler.
      host_linkopts: More options for linking a dependent.
      archs: The GPUs to build machine code for. Later ones run the PTX of the last, unless it is
        of one device alone, as "sm_90a" is.
      alwayslink: Whether dependents link even the objects that they do not refer to.
      **kwargs: The attributes that every rule has, such as `tags`, `testonly` and `visibility`.
    """
    private = kwargs | {"visibility": ["//visibility:private"]}
    interface = {
        "defines": defines,
        "deps": deps + [Label("//tools/toolchain:cuda_runtime")],
        "hdrs": hdrs,
        "includes": includes,
    }
    cc_library(name = name + "_headers", **(interface | private))
    _cuda_objects(
        name = name + "_objects",
        srcs = srcs,
        archs = archs,
        headers = name + "_headers",
        nvcc = Label("//tools/toolchain:cuda_nvcc"),
        toolkit = Label("//tools/toolchain:cuda_files"),
        options = ["-D" + macro for macro in local_defines] +
                  ["-Xptxas=" + option for option in ptxasopts] +
                  # nvcc would take a bare comma to start another option.
                  ["-Xcompiler=" + option.replace(",", "\\,") for option in host_copts] +
                  copts,
        **private
    )
    cc_library(
        name = name,
        srcs = [name + "_objects"] if srcs else [],
        alwayslink = alwayslink,
        linkopts = host_linkopts,
        # A shared library of it would hold a second copy of the static runtime.
        linkstatic = True,
        **(interface | kwargs)
    )
