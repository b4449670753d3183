"""A test that has Lean certify Python kernels."""

load(":cpu_code.bzl", "PROCESSOR_ATTRS", "instruction_set")
load(":kernel_files.bzl", "KERNEL_FILE_ATTRS", "kernel_files", "shell_words")

_INSTRUCTION_SETS = {"cpu": ["sse2", "avx2", "avx512", "neon"], "cuda": ["sm_80", "sm_90"]}

def _for_sources(ctx):
    known, kernels = _INSTRUCTION_SETS[ctx.attr.target], kernel_files(ctx)
    if ctx.attr.instruction_set not in [""] + known:
        fail("instruction_set must be one of {}".format(known))
    chosen = ctx.attr.instruction_set or (instruction_set(ctx) if ctx.attr.target == "cpu" else "sm_80")
    options = ["--all-layouts", "--target", ctx.attr.target, "--instruction-set", chosen]
    return kernels.test_arguments + options, kernels.files

def _for_library(ctx):
    groups = ctx.attr.library[OutputGroupInfo]
    if ctx.files.srcs:
        fail("give either library or srcs")
    if not getattr(groups, "certificate", None):
        fail("{} needs certificate = True".format(ctx.attr.library.label))
    files = depset(transitive = [groups.receipt, groups.certificate, groups.sources])
    return [groups.receipt.to_list()[0].short_path], files

def _sureloop_proof_test(ctx):
    words, files = _for_library(ctx) if ctx.attr.library else _for_sources(ctx)
    words = ["prove", "--strict"] + words
    launcher = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.expand_template(
        template = ctx.file._template,
        output = launcher,
        is_executable = True,
        substitutions = {
            "{compiler}": ctx.executable._compiler.short_path,
            "{setup}": 'export PATH="$PWD/{}:$PATH" SURELOOP_LEAN_PATH="$PWD/../{}/proofs"'.format(
                ctx.file._lean.short_path.removesuffix("/lean"),
                ctx.attr._proofs.label.workspace_name or ctx.workspace_name,
            ),
            "{arguments}": shell_words(words),
        },
    )
    runfiles = ctx.runfiles(ctx.files._toolchain, transitive_files = files).merge_all(
        [dep[DefaultInfo].default_runfiles for dep in (ctx.attr._compiler, ctx.attr._proofs)],
    )
    return [DefaultInfo(executable = launcher, runfiles = runfiles)]

sureloop_proof_test = rule(
    implementation = _sureloop_proof_test,
    doc = """Has the pinned Lean check the certificate of a `library`, or else certify the kernels in
`srcs` as a library would schedule them.

It runs `sureloop prove --strict` for every layout, so a part that is outside Lean's model fails it.""",
    test = True,
    attrs = KERNEL_FILE_ATTRS | PROCESSOR_ATTRS | {
        "instruction_set": attr.string(
            doc = """As in the library that you build, and with the same default. The schedule, and so
the certificate, depends on it.""",
        ),
        "library": attr.label(
            doc = "A `sureloop_cc_library` or `sureloop_cuda_library` with `certificate = True`.",
            providers = [OutputGroupInfo],
        ),
        "target": attr.string(doc = "Where the kernels run.", default = "cpu", values = _INSTRUCTION_SETS.keys()),
        "_compiler": attr.label(default = "//compiler:cli", executable = True, cfg = "target"),
        "_lean": attr.label(default = "@sureloop_lean//:lean", allow_single_file = True),
        "_proofs": attr.label(default = "//proofs"),
        "_template": attr.label(default = ":kernel_test.sh.tpl", allow_single_file = True),
        "_toolchain": attr.label(default = "@sureloop_lean//:files"),
    },
)
