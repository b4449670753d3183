"""Compiles Python sources ahead of time, since no action or test may keep its own bytecode."""

_PROGRAM = """
import py_compile, sys
mode = py_compile.PycInvalidationMode.CHECKED_HASH
for source, output, name in zip(*[iter(sys.argv[1:])] * 3):
    py_compile.compile(source, output, name, doraise=True, invalidation_mode=mode)
"""

def _bytecode(ctx):
    outputs, arguments = [], ctx.actions.args()
    for source in ctx.attr.srcs:
        folder, _, name = source.label.name.removesuffix(".py").rpartition("/")
        outputs.append(ctx.actions.declare_file("{}/__pycache__/{}.{}.pyc".format(folder, name, ctx.attr.tag)))
        arguments.add_all([source.files.to_list()[0], outputs[-1], source.label.name])
    ctx.actions.run(
        executable = ctx.file._interpreter,
        arguments = ["-B", "-s", "-P", "-c", _PROGRAM, arguments],
        inputs = ctx.files.srcs + ctx.files._python,
        outputs = outputs,
        env = {"PYTHONHASHSEED": "0"},
        mnemonic = "PyBytecode",
    )
    return [DefaultInfo(files = depset(outputs), runfiles = ctx.runfiles(outputs))]

bytecode = rule(
    implementation = _bytecode,
    doc = "Python ignores a file whose source has changed, and so does any other version of it.",
    attrs = {
        "srcs": attr.label_list(doc = "Files in folders of this package.", allow_files = [".py"]),
        "tag": attr.string(doc = "The pinned interpreter's cache tag.", default = "cpython-312"),
        "_interpreter": attr.label(default = "@sureloop_python//:interpreter", allow_single_file = True),
        "_python": attr.label(default = "@sureloop_python//:files"),
    },
)
