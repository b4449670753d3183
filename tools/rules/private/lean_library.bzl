"""Compiles and audits Lean modules, in one action each."""

LeanInfo = provider(
    doc = "Compiled Lean modules.",
    fields = {"modules": "A depset of structs: `path`, such as \"A/B\" for A.B, and `olean`."},
)

def _module_path(ctx, source):
    parts = ["..", ctx.label.workspace_name] if ctx.label.workspace_name else []
    parts += [ctx.label.package, ctx.attr.import_root.strip("/")]
    prefix = "".join([part + "/" for part in parts if part not in ("", ".")])
    if not source.short_path.startswith(prefix):
        fail("{} is not under the import root {}".format(source.short_path, prefix))
    return source.short_path.removeprefix(prefix).removesuffix(".lean")

def _compile(ctx, source, importable):
    path = _module_path(ctx, source)
    olean = ctx.actions.declare_file(source.basename.removesuffix("lean") + "olean", sibling = source)
    arguments = ctx.actions.args()
    arguments.add_all([ctx.executable._lean, ctx.file._audit, source, path, olean])
    for module in importable:
        arguments.add_all([module.path, module.olean])

    # The action that audits is the one that compiles, so no flag can skip the audit.
    ctx.actions.run(
        executable = ctx.executable._script,
        arguments = [arguments],
        inputs = [source, ctx.file._audit] + [module.olean for module in importable],
        tools = [ctx.attr._toolchain[DefaultInfo].files],
        outputs = [olean],
        env = {"PATH": "/bin:/usr/bin"},
        mnemonic = "Lean",
        progress_message = "Checking the Lean module " + path.replace("/", "."),
    )
    return struct(path = path, olean = olean)

def _lean_library(ctx):
    modules = depset(transitive = [dep[LeanInfo].modules for dep in ctx.attr.deps]).to_list()
    for source in ctx.files.srcs:
        modules.append(_compile(ctx, source, modules))
    oleans = [module.olean for module in modules]
    return [
        DefaultInfo(files = depset(oleans), runfiles = ctx.runfiles(oleans)),
        LeanInfo(modules = depset(modules)),
    ]

lean_library = rule(
    implementation = _lean_library,
    doc = """Compiles Lean modules on the pinned Lean, with `autoImplicit` off, and audits them.

A module fails on a warning, on declaring an axiom, and on depending on any but `propext`,
`Classical.choice` and `Quot.sound`. That rules out `sorry`, `native_decide` and `bv_decide`.

```starlark
lean_library(name = "lemmas", srcs = ["Solver/Lemmas.lean"], deps = ["@sureloop//proofs"])
```""",
    attrs = {
        "deps": attr.label_list(
            doc = "Libraries whose modules `srcs` may import, with those that they depend on.",
            providers = [LeanInfo],
        ),
        "import_root": attr.string(
            doc = "The folder, from this package, in which A/B.lean is the module A.B.",
            default = ".",
        ),
        "srcs": attr.label_list(
            doc = """Modules in this package. Each may import those before it, and is rebuilt when
they change; modules in targets of their own are rebuilt only when their `deps` do.""",
            allow_files = [".lean"],
        ),
        "_audit": attr.label(default = "//proofs:Audit.lean", allow_single_file = True),
        "_lean": attr.label(
            default = "@sureloop_lean//:lean",
            allow_single_file = True,
            executable = True,
            cfg = "exec",
        ),
        "_script": attr.label(
            default = ":lean_module.sh",
            allow_single_file = True,
            executable = True,
            cfg = "exec",
        ),
        "_toolchain": attr.label(default = "@sureloop_lean//:files", cfg = "exec"),
    },
    provides = [LeanInfo],
)
