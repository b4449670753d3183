"""How Bazel calls a pinned GCC."""

load("@rules_cc//cc:action_names.bzl", "ALL_CC_COMPILE_ACTION_NAMES", "ALL_CC_LINK_ACTION_NAMES")
load("@rules_cc//cc:cc_toolchain_config_lib.bzl", "feature", "flag_group", "flag_set", "tool_path")
load("@rules_cc//cc/common:cc_common.bzl", "cc_common")

_COMPILE = ["-Wall", "-Wno-free-nonheap-object", "-fno-omit-frame-pointer"]
_NO_DATES = ["-Wno-builtin-macro-redefined"] + ['-D__{}__="redacted"'.format(name) for name in ("DATE", "TIME", "TIMESTAMP")]

# Programs then need nothing of this compiler's, and only glibc 2.28 of the system's.
_LINK = ["-static-libasan", "-static-libtsan", "-static-libubsan", "-Wl,-z,relro,-z,now"]
_LIBRARIES = ["-l:libstdc++.a", "-Wl,--exclude-libs,libstdc++.a", "-Wl,--as-needed", "-ldl", "-lm", "-pthread"]

def _flags(name, enabled, compile = [], link = []):
    pairs = [(ALL_CC_COMPILE_ACTION_NAMES, compile), (ALL_CC_LINK_ACTION_NAMES, link)]
    sets = [flag_set(actions = actions, flag_groups = [flag_group(flags = flags)]) for actions, flags in pairs if flags]
    return feature(name = name, enabled = enabled, flag_sets = sets)

def _gcc_config(ctx):
    triple = ctx.attr.processor + "-conda-linux-gnu"
    tools = {name: "prefix/bin/{}-{}".format(triple, name) for name in ("ar", "nm", "objcopy", "strip")}
    tools |= {name: "gcc" for name in ("cpp", "gcc", "ld", "objdump")}
    static_unwinder = ["-static-libgcc"] if ctx.attr.processor == "aarch64" else []
    return cc_common.create_cc_toolchain_config_info(
        ctx = ctx,
        toolchain_identifier = triple,
        compiler = "gcc",
        target_cpu = {"x86_64": "k8"}.get(ctx.attr.processor, ctx.attr.processor),
        target_libc = "glibc_2.28",
        target_system_name = triple,
        tool_paths = [tool_path(name = name, path = path) for name, path in tools.items()],
        features = [
            _flags("default_compile_flags", True, compile = _COMPILE + _NO_DATES),
            _flags("dbg", False, compile = ["-g"]),
            _flags("opt", False, compile = ["-O2", "-DNDEBUG", "-ffunction-sections"], link = ["-Wl,--gc-sections"]),
            _flags("libraries", True, link = _LINK + static_unwinder + _LIBRARIES),
            feature(name = "supports_pic", enabled = True),
        ],
    )

gcc_config = rule(
    implementation = _gcc_config,
    attrs = {"processor": attr.string(doc = "As in @platforms//cpu.", values = ["aarch64", "x86_64"])},
)
