"""A library whose generated sources are checked in, so that it builds where the compiler cannot run."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load(":cpu_code.bzl", "PROCESSOR_ATTRS", "compile_sources", "cpu_flags", "instruction_set", "profile_options", "source_sets", "static_library")
load(":kernel_files.bzl", "shell_words")
load(":kernel_sources.bzl", "EMIT_ATTRS", "LIBRARY_ATTRS", "emit")
load(":sureloop_cc_library.bzl", "PROFILE_ATTRS", "runtime_of")
load(":sureloop_toolchain.bzl", "TOOLCHAIN_TYPE")

_PROCESSORS = ["aarch64", "x86_64"]

def _instruction_set(ctx, processor):
    if processor == "aarch64":
        return "neon"
    return ctx.attr.instruction_set or ("sse2" if ctx.attr.freestanding else "x86-64")

def _generate(ctx):
    files = []
    for processor in _PROCESSORS:
        chosen = _instruction_set(ctx, processor)
        options = ["--instruction-set", chosen] + profile_options(ctx.attr.freestanding, ctx.attr.serial)
        flags = {suffix: [] for suffix in source_sets(chosen)}
        folder = "{}/{}/".format(ctx.label.name, processor)
        files += emit(ctx, ctx.attr.library, flags, options, folder = folder).files.values()
    return [DefaultInfo(files = depset(files))]

_X86_ATTRS = {"instruction_set": attr.string(doc = "For x86-64.", values = ["", "sse2", "avx2", "avx512"])}

_fresh_sources = rule(
    implementation = _generate,
    attrs = EMIT_ATTRS | LIBRARY_ATTRS | _X86_ATTRS | {
        "freestanding": attr.bool(doc = "Whether they are for that profile."),
        "library": attr.string(doc = "Its name."),
        "serial": attr.bool(doc = "Whether they are for that profile."),
    },
    toolchains = [TOOLCHAIN_TYPE],
)

def _last_two(file):
    return "/".join(file.short_path.split("/")[-2:])

def _compile(ctx):
    chosen = instruction_set(ctx, _instruction_set(ctx, "x86_64"))
    stem = "{}/{}".format("aarch64" if chosen == "neon" else "x86_64", ctx.label.name)
    present = {_last_two(file): file for file in ctx.files.checked_in}
    flags = {suffix: cpu_flags(ctx, each, ctx.attr.freestanding) for suffix, each in source_sets(chosen).items()}
    links = {}
    for suffix in [".h", ".hpp"] + flags.keys():
        if stem + suffix not in present:
            fail("{} is not checked in. On Linux, run: bazel run //{}:{}_update".format(stem + suffix, ctx.label.package, ctx.label.name))

        # So the headers have the paths that those of sureloop_cc_library have.
        links[suffix] = ctx.actions.declare_file(ctx.label.name + suffix)
        ctx.actions.symlink(output = links[suffix], target_file = present[stem + suffix])
    headers = [links[".h"], links[".hpp"]]
    context, outputs = compile_sources(ctx, links, headers, flags, runtime_of(ctx))
    return static_library(ctx, context, outputs, headers, runtime_of(ctx))

_library = rule(
    implementation = _compile,
    attrs = PROCESSOR_ATTRS | PROFILE_ATTRS | _X86_ATTRS | {
        "checked_in": attr.label_list(doc = "The files of every processor.", allow_files = True),
        "copts": attr.string_list(doc = "More options for the C++ compiler."),
    },
    fragments = ["cpp"],
    provides = [CcInfo],
    toolchains = use_cc_toolchain(),
)

def _script(ctx):
    launcher = ctx.actions.declare_file(ctx.label.name + ".sh")
    fresh = ctx.files.fresh
    root = "../" + ctx.label.workspace_name if ctx.label.workspace_name else "."
    words = [
        ctx.attr.mode,
        "//{}:{}_update".format(ctx.label.package, ctx.attr.library),
        fresh[0].short_path.removesuffix(_last_two(fresh[0])),
        "/".join([part for part in (root, ctx.label.package, ctx.attr.folder) if part]),
    ]
    ctx.actions.expand_template(
        template = ctx.file._template,
        output = launcher,
        is_executable = True,
        substitutions = {"{arguments}": shell_words(words + [_last_two(file) for file in fresh])},
    )
    return [DefaultInfo(executable = launcher, runfiles = ctx.runfiles(fresh + ctx.files.checked_in))]

_SCRIPT_ATTRS = {
    "checked_in": attr.label_list(doc = "The files of every processor.", allow_files = True),
    "folder": attr.string(doc = "Where they are."),
    "fresh": attr.label(doc = "What they should be."),
    "library": attr.string(doc = "Its name."),
    "mode": attr.string(doc = "What to do.", values = ["compare", "update"]),
    "_template": attr.label(default = ":checked_in.sh.tpl", allow_single_file = True),
}

_update = rule(implementation = _script, attrs = _SCRIPT_ATTRS, executable = True)
_comparison_test = rule(implementation = _script, attrs = _SCRIPT_ATTRS, test = True)

def sureloop_checked_in_library(
        name,
        srcs,
        folder = "generated",
        deps = [],
        schedules = [],
        strict = False,
        instruction_set = "",
        copts = [],
        namespace = "",
        freestanding = False,
        serial = False,
        **kwargs):
    """A `sureloop_cc_library` that is built from generated sources which you check in.

    Building it takes only a C++ toolchain. `bazel run NAME_update` writes the sources for x86-64
    and AArch64, and the test `NAME_is_current` fails when they are stale. Those two run the
    compiler, so `//...` skips them except on Linux.

    Args:
      name: The library's name, which must be a C identifier.
      srcs: As in `sureloop_cc_library`.
      folder: Where the generated sources are, in this package. Libraries may share one.
      deps: As in `sureloop_cc_library`.
      schedules: As in `sureloop_cc_library`.
      strict: As in `sureloop_cc_library`.
      instruction_set: `"sse2"`, `"avx2"` or `"avx512"` builds that one alone for x86-64.
      copts: As in `sureloop_cc_library`.
      namespace: As in `sureloop_cc_library`.
      freestanding: As in `sureloop_cc_library`.
      serial: As in `sureloop_cc_library`.
      **kwargs: The library's common attributes, such as `visibility`.
    """
    profile = {"freestanding": freestanding, "instruction_set": instruction_set, "serial": serial}
    checked_in = native.glob(["{}/{}/{}.*".format(folder, each, name) for each in _PROCESSORS], allow_empty = True)
    _library(name = name, checked_in = checked_in, copts = copts, **(profile | kwargs))

    common = {key: kwargs[key] for key in ("tags", "testonly") if key in kwargs}
    common["target_compatible_with"] = [Label("@platforms//os:linux")]
    fresh = name + "_fresh"
    _fresh_sources(
        name = fresh,
        library = name,
        srcs = srcs,
        deps = deps,
        schedules = schedules,
        strict = strict,
        namespace = namespace,
        **(profile | common)
    )
    common |= {"folder": folder, "fresh": fresh, "library": name}
    _update(name = name + "_update", mode = "update", **common)
    common.pop("testonly", None)
    _comparison_test(name = name + "_is_current", mode = "compare", checked_in = checked_in, size = "small", **common)
