"""A test that has Lean certify Python kernels."""

# The first of each is what the library rules compile for by default.
_INSTRUCTION_SETS = {"cpu": ["sse2", "avx2", "avx512"], "cuda": ["sm_80", "sm_90"]}

def _quoted(word):
    return "'{}'".format(word.replace("'", "'\\''"))

def _sureloop_proof_test(ctx):
    known = _INSTRUCTION_SETS[ctx.attr.target]
    instruction_set = ctx.attr.instruction_set or known[0]
    if instruction_set not in known:
        fail("instruction_set must be one of {}".format(known))
    arguments = [source.short_path for source in ctx.files.srcs]
    arguments += ["--strict", "--all-layouts", "--target", ctx.attr.target, "--instruction-set", instruction_set]
    launcher = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.expand_template(
        template = ctx.file._template,
        output = launcher,
        is_executable = True,
        substitutions = {
            "{compiler}": ctx.executable._compiler.short_path,
            "{lean_folder}": ctx.file._lean.short_path.removesuffix("/lean"),
            "{modules}": "../{}/proofs".format(ctx.attr._proofs.label.workspace_name or ctx.workspace_name),
            "{arguments}": " ".join([_quoted(word) for word in arguments]),
        },
    )
    runfiles = ctx.runfiles(ctx.files.srcs + ctx.files._toolchain).merge_all(
        [dep[DefaultInfo].default_runfiles for dep in (ctx.attr._compiler, ctx.attr._proofs)],
    )
    return [DefaultInfo(executable = launcher, runfiles = runfiles)]

sureloop_proof_test = rule(
    implementation = _sureloop_proof_test,
    doc = """Runs `sureloop prove --strict` on the pinned Lean, with the library that Bazel built.

```starlark
sureloop_proof_test(name = "spmv_proof", srcs = ["spmv.py"])
```""",
    test = True,
    attrs = {
        "instruction_set": attr.string(
            doc = """Whose schedules are certified: that of the sureloop_cc_library or
sureloop_cuda_library. As there, it is "sse2" or "sm_80" by default.""",
        ),
        "srcs": attr.label_list(
            doc = "Python files, with the helpers that they import. Every kernel in them is certified.",
            allow_empty = False,
            allow_files = [".py"],
            mandatory = True,
        ),
        "target": attr.string(
            doc = "Where the kernels run.",
            default = "cpu",
            values = _INSTRUCTION_SETS.keys(),
        ),
        "_compiler": attr.label(default = "//compiler:cli", executable = True, cfg = "target"),
        "_lean": attr.label(default = "@sureloop_lean//:lean", allow_single_file = True),
        "_proofs": attr.label(default = "//proofs"),
        "_template": attr.label(default = ":proof_test.sh.tpl", allow_single_file = True),
        "_toolchain": attr.label(default = "@sureloop_lean//:files"),
    },
)
