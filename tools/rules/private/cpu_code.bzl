"""Generates kernels for the target's processor, and compiles them with the user's toolchain."""

load("@rules_cc//cc:find_cc_toolchain.bzl", "find_cc_toolchain", "use_cc_toolchain")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")
load("@rules_cc//cc/common:cc_info.bzl", "CcInfo")
load("//tools/rules:flags.bzl", "ARCHITECTURE_FLAGS", "CPU_FLAGS", "FREESTANDING_FLAGS", "GCC_X86_FLAGS")
load(":kernel_sources.bzl", "EMIT_ATTRS", "emit")
load(":sureloop_toolchain.bzl", "TOOLCHAIN_TYPE")

_X86_SETS = ["sse2", "avx2", "avx512"]

PROCESSOR_ATTRS = {
    "_aarch64": attr.label(default = "@platforms//cpu:aarch64"),
    "_x86_64": attr.label(default = "@platforms//cpu:x86_64"),
}

CPU_ATTRS = EMIT_ATTRS | PROCESSOR_ATTRS | {
    "instruction_set": attr.string(
        doc = """By default x86-64 gets SSE2, AVX2 and AVX-512 versions, of which the widest that the
processor has is run, and AArch64 gets NEON. `"sse2"`, `"avx2"` or `"avx512"` builds that one alone,
which is quicker, and nothing then checks that the processor has it. AArch64 ignores these.""",
        values = [""] + list(ARCHITECTURE_FLAGS),
    ),
    "copts": attr.string_list(
        doc = "More options for the C++ compiler. Those that keep the numerics come after them.",
    ),
}

CPU_TOOLCHAINS = use_cc_toolchain() + [TOOLCHAIN_TYPE]

def instruction_set(ctx, on_x86 = "x86-64"):
    """For the target platform, as `sureloop emit` spells it.

    Args:
      ctx: The context of a rule with PROCESSOR_ATTRS and `instruction_set`.
      on_x86: The default there.

    Returns:
      The name.
    """
    if ctx.target_platform_has_constraint(ctx.attr._aarch64[platform_common.ConstraintValueInfo]):
        return "neon"
    if not ctx.target_platform_has_constraint(ctx.attr._x86_64[platform_common.ConstraintValueInfo]):
        fail("sureloop compiles for x86-64 and AArch64, and the target platform is neither")
    if ctx.attr.instruction_set == "neon":
        fail('instruction_set is "neon", and the target platform is x86-64')
    return ctx.attr.instruction_set or on_x86

def cc_tools(ctx):
    """The arguments that each function of cc_common starts with."""
    toolchain = find_cc_toolchain(ctx)
    features = cc_common.configure_features(
        ctx = ctx,
        cc_toolchain = toolchain,
        requested_features = ctx.features,
        unsupported_features = ctx.disabled_features,
    )
    return {"actions": ctx.actions, "cc_toolchain": toolchain, "feature_configuration": features}

def cpu_flags(ctx, each, freestanding):
    """What a generated source is compiled with, after the toolchain's own flags.

    Args:
      ctx: The context of a rule with `copts` and the C++ toolchain.
      each: The source's instruction set.
      freestanding: Whether it is for that profile.

    Returns:
      A list.
    """
    flags = ["-Wno-psabi"] + ctx.attr.copts + CPU_FLAGS + ARCHITECTURE_FLAGS[each]
    if each != "neon" and find_cc_toolchain(ctx).compiler == "gcc":
        flags += GCC_X86_FLAGS
    if freestanding:
        flags += FREESTANDING_FLAGS + (["-mno-outline-atomics"] if each == "neon" else [])
    return flags

def source_sets(chosen, split = False):
    """The instruction set of each source of a library, by its suffix.

    Args:
      chosen: The library's, as `sureloop emit` spells it.
      split: Whether each instruction set has a folder, with a file for each kernel.

    Returns:
      A dict, in which a folder's suffix ends with a slash.
    """
    sets = _X86_SETS if chosen == "x86-64" else [chosen]
    more = sets if split or len(sets) > 1 else []
    return {".cc": sets[0]} | {"." + each + ("/" if split else ".cc"): each for each in more}

def profile_options(freestanding, serial):
    return ["--freestanding"] * int(freestanding) + ["--serial"] * int(serial)

def compile_sources(ctx, sources, headers, flags, runtime):
    """Compiles each source with its own flags.

    Args:
      ctx: The context of a rule with the C++ toolchain.
      sources: Files and folders, by suffix.
      headers: The library's.
      flags: By suffix.
      runtime: The C++ library that the code needs.

    Returns:
      The compilation context, and the compilation outputs.
    """
    results = [
        cc_common.compile(
            name = ctx.label.name + suffix.replace(".", "_").rstrip("/"),
            srcs = [sources[suffix]],
            # Only these include them, and they change with every kernel.
            public_hdrs = headers if suffix in (".cc", ".module.cc") else [],
            user_compile_flags = own,
            compilation_contexts = [runtime[CcInfo].compilation_context],
            **cc_tools(ctx)
        )
        for suffix, own in flags.items()
    ]
    return results[0][0], cc_common.merge_compilation_outputs(compilation_outputs = [each for _, each in results])

def compile_kernels(ctx, runtime, freestanding = False, python_module = False, serial = False):
    """Registers the actions.

    Args:
      ctx: The context of a rule with CPU_ATTRS and CPU_TOOLCHAINS.
      runtime: The C++ library that the code needs.
      freestanding: Whether it is for that profile.
      python_module: Whether to add a Python module's source and stub.
      serial: Whether it is for that profile.

    Returns:
      What `emit` returned, the compilation context, and the compilation outputs.
    """
    chosen = instruction_set(ctx, "sse2" if freestanding else "x86-64")
    flags = {suffix: cpu_flags(ctx, each, freestanding) for suffix, each in source_sets(chosen, True).items()}
    options = ["--split", "--instruction-set", chosen] + profile_options(freestanding, serial)
    if python_module:
        options.append("--python-module")
        flags[".module.cc"] = cpu_flags(ctx, "neon" if chosen == "neon" else "sse2", False)
        flags = {suffix: own + ["-fvisibility=hidden"] for suffix, own in flags.items()}

    earlier = ctx.fragments.cpp.copts + ctx.fragments.cpp.cxxopts
    recorded = {suffix: earlier + own for suffix, own in flags.items()}
    emitted = emit(ctx, ctx.label.name, recorded, options, [".pyi"] * int(python_module))
    context, outputs = compile_sources(ctx, emitted.files, emitted.headers, flags, runtime)
    return emitted, context, outputs

def shared_object(ctx, outputs, runtime):
    """Links the compiled kernels with their runtime.

    Args:
      ctx: The context of a rule with the C++ toolchain.
      outputs: The compilation outputs.
      runtime: The C++ library that the code needs.

    Returns:
      The shared library's file.
    """

    # Bazel would put a folder's objects between --start-lib and --end-lib, which GNU ld lacks.
    archive, _ = cc_common.create_linking_context_from_compilation_outputs(
        name = ctx.label.name + "_objects",
        compilation_outputs = outputs,
        alwayslink = True,
        disallow_dynamic_library = True,
        **cc_tools(ctx)
    )
    libraries = [each for own in runtime[CcInfo].linking_context.linker_inputs.to_list() for each in own.libraries]
    hidden = [file.basename for each in libraries for file in (each.static_library, each.pic_static_library) if file]
    linked = cc_common.link(
        name = ctx.label.name + "_shared",
        linking_contexts = [archive, runtime[CcInfo].linking_context],
        output_type = "dynamic_library",
        # Otherwise it could bind to another copy of the runtime in the process.
        user_link_flags = ["-Wl,--exclude-libs," + name for name in hidden + ["libstdc++.a", "libgcc.a", "libgcc_eh.a"]],
        **cc_tools(ctx)
    ).library_to_link
    return linked.resolved_symlink_dynamic_library or linked.dynamic_library

def static_library(ctx, context, outputs, headers, runtime):
    """Archives the compiled kernels.

    Args:
      ctx: The context of a rule with the C++ toolchain.
      context: The compilation context.
      outputs: The compilation outputs.
      headers: The library's.
      runtime: The C++ library that the code needs.

    Returns:
      The providers of a C++ library.
    """
    linking_context, linked = cc_common.create_linking_context_from_compilation_outputs(
        name = ctx.label.name,
        compilation_outputs = outputs,
        linking_contexts = [runtime[CcInfo].linking_context],
        disallow_dynamic_library = True,
        **cc_tools(ctx)
    )
    archive = linked.library_to_link.static_library or linked.library_to_link.pic_static_library
    return [
        DefaultInfo(files = depset([archive] + headers)),
        CcInfo(compilation_context = context, linking_context = linking_context),
    ]
