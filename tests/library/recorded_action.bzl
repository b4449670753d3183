"""Lets a test repeat a build action that must fail, which no test could depend on."""

def _record(target, _ctx):
    return [_ActionsInfo(actions = target.actions)]

_ActionsInfo = provider("The actions that a target registers.", fields = ["actions"])
_recorder = aspect(implementation = _record)

def _recorded_action(ctx):
    action = ctx.attr.target[_ActionsInfo].actions[0]
    record = ctx.actions.declare_file(ctx.label.name + ".json")
    outputs = [file.path for file in action.outputs.to_list()]
    ctx.actions.write(record, json.encode({"argv": action.argv, "outputs": outputs}))
    return [DefaultInfo(files = depset([record]))]

recorded_action = rule(
    implementation = _recorded_action,
    doc = "Writes NAME.json, with the command and the outputs of a target's first action.",
    attrs = {"target": attr.label(doc = "It is analysed, and not built.", aspects = [_recorder])},
)
