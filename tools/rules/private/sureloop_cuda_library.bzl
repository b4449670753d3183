"""Compiles Python kernels into a CUDA library."""

load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//tools/rules:flags.bzl", "CUDA_FLAGS", "HOST_FLAGS")
load(":cuda_library.bzl", "cuda_library")
load(":kernel_sources.bzl", "CERTIFICATE_ATTRS", "EMIT_ATTRS", "LIBRARY_ATTRS", "emit")
load(":sureloop_toolchain.bzl", "TOOLCHAIN_TYPE")

_ARCHS = {"sm_80": ["sm_80", "sm_90"], "sm_90": ["sm_90a"]}

def _emit_cuda(ctx):
    options = ["--target", "cuda", "--instruction-set", ctx.attr.instruction_set]
    emitted = emit(ctx, ctx.attr.library, {".cu": ctx.attr.flags}, options)
    return [DefaultInfo(files = depset(emitted.files.values())), emitted.groups]

_cuda_sources = rule(
    implementation = _emit_cuda,
    attrs = EMIT_ATTRS | CERTIFICATE_ATTRS | LIBRARY_ATTRS | {
        "flags": attr.string_list(doc = "For the receipt."),
        "instruction_set": attr.string(doc = "Which GPU.", values = _ARCHS.keys()),
        "library": attr.string(doc = "Its name."),
    },
    toolchains = [TOOLCHAIN_TYPE],
)

def _with_groups(ctx):
    library = ctx.attr.library
    return [DefaultInfo(files = library[DefaultInfo].files), library[CcInfo], ctx.attr.sources[OutputGroupInfo]]

_library_with_groups = rule(
    implementation = _with_groups,
    attrs = {
        "library": attr.label(doc = "The compiled code.", providers = [CcInfo]),
        "sources": attr.label(doc = "What has the output groups."),
    },
)

def sureloop_cuda_library(
        name,
        srcs,
        deps = [],
        schedules = [],
        strict = False,
        instruction_set = "sm_80",
        copts = [],
        namespace = "",
        certificate = False,
        **kwargs):
    """Checks the kernels in `srcs`, and compiles them for a GPU into a library that provides `CcInfo`.

    It has the headers and output groups of `sureloop_cc_library`. Where there is no nvcc, `//...`
    skips the compilation, and `NAME_sources` still checks and generates.

    Args:
      name: The library's name, which must be a C identifier.
      srcs: As in `sureloop_cc_library`.
      deps: As in `sureloop_cc_library`.
      schedules: As in `sureloop_cc_library`.
      strict: As in `sureloop_cc_library`.
      instruction_set: `"sm_80"`, which runs on that GPU and all later ones, or `"sm_90"`, which is
        scheduled for Hopper and runs only there.
      copts: More options for nvcc. Those that keep the numerics come after them.
      namespace: As in `sureloop_cc_library`.
      certificate: As in `sureloop_cc_library`.
      **kwargs: The attributes that every rule has, such as `tags`, `testonly` and `visibility`.
    """
    if instruction_set not in _ARCHS:
        fail("instruction_set must be one of {}".format(_ARCHS.keys()))
    _cuda_sources(
        name = name + "_sources",
        srcs = srcs,
        deps = deps,
        schedules = schedules,
        strict = strict,
        instruction_set = instruction_set,
        flags = copts + CUDA_FLAGS + ["-Xcompiler=" + flag for flag in HOST_FLAGS],
        library = name,
        namespace = namespace,
        certificate = certificate,
        **kwargs
    )
    cuda_library(
        name = name + "_compiled",
        srcs = [name + "_sources"],
        hdrs = [name + "_sources"],
        archs = _ARCHS[instruction_set],
        copts = copts + CUDA_FLAGS,
        host_copts = HOST_FLAGS,
        deps = [Label("//runtime_cuda")],
        **(kwargs | {"visibility": ["//visibility:private"]})
    )
    _library_with_groups(name = name, library = name + "_compiled", sources = name + "_sources", **kwargs)
