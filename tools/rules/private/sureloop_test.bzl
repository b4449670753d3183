"""A test that compares compiled kernels with their Python bodies."""

load(":cpu_code.bzl", "CPU_ATTRS", "CPU_TOOLCHAINS", "compile_kernels", "shared_object")
load(":kernel_files.bzl", "KernelFilesInfo", "shell_words")
load(":sureloop_cc_library.bzl", "CompiledKernelsInfo")

def _sureloop_test(ctx):
    library = ctx.attr.library
    if not library:
        emitted, _, outputs = compile_kernels(ctx, ctx.attr._runtime)
        kernels, name, runtime = emitted.kernels, ctx.label.name, ctx.attr._runtime
    elif any([getattr(ctx.attr, key) for key in CPU_ATTRS if not key.startswith("_")]):
        fail("with `library`, what to compile and how is the library's to say")
    else:
        compiled, kernels = library[CompiledKernelsInfo], library[KernelFilesInfo]
        outputs, name, runtime = compiled.outputs, compiled.name, compiled.runtime
    linked = shared_object(ctx, outputs, runtime)

    words = ["test"] + kernels.test_arguments + ["--linked", linked.short_path, name]
    words += ["--size={}={}".format(*pair) for pair in ctx.attr.sizes.items()]
    words += ["--tolerance=" + ctx.attr.tolerance] if ctx.attr.tolerance else []
    launcher = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.expand_template(
        template = ctx.file._template,
        output = launcher,
        is_executable = True,
        substitutions = {
            "{compiler}": ctx.executable._compiler.short_path,
            "{setup}": "",
            "{arguments}": shell_words(words),
        },
    )
    runfiles = ctx.runfiles([linked], transitive_files = kernels.files)
    return [DefaultInfo(
        executable = launcher,
        runfiles = runfiles.merge(ctx.attr._compiler[DefaultInfo].default_runfiles),
    )]

sureloop_test = rule(
    implementation = _sureloop_test,
    doc = """Compares each compiled kernel with its Python body, on inputs drawn from its types.

It runs every version that the processor has, on contiguous and strided arrays, and on both widths
of index. Exact kernels must match bit for bit. It fails too if no input meets a kernel's
preconditions. Give it a `library`, or else `srcs`, which it compiles as `sureloop_cc_library` does.""",
    test = True,
    attrs = CPU_ATTRS | {
        "library": attr.label(
            doc = "A `sureloop_cc_library`, whose own objects are tested.",
            providers = [CompiledKernelsInfo],
        ),
        "sizes": attr.string_dict(
            doc = 'Fixes sizes or integer arguments, in the kernels that have them: `{"n": "256"}`.',
        ),
        "tolerance": attr.string(
            doc = """For kernels with fast numerics or approximate functions: the largest error, as a
share of an array's largest value. By default `1e-9` for f64, and `1e-3` if there is an f32.""",
        ),
        "_compiler": attr.label(default = "//compiler:cli", executable = True, cfg = "target"),
        "_runtime": attr.label(default = "//runtime_cc"),
        "_template": attr.label(default = ":kernel_test.sh.tpl", allow_single_file = True),
    },
    fragments = ["cpp"],
    toolchains = CPU_TOOLCHAINS,
)
