"""The IR as text that reads like Python. `op!` marks a guard, and `op~` a loose operation."""

from sureloop.ir import nodes as ir
from sureloop.ir.nodes import Block, Expr, Stmt
from sureloop.ir.operations import CASTS, COMPARISONS

_INFIX = {
    **COMPARISONS,
    **{"add": "+", "sub": "-", "mul": "*", "div": "/", "floordiv": "//", "mod": "%"},
    **{"both": "and", "either": "or"},
}


def show(expr: Expr, nested: bool = False) -> str:
    match expr:
        case ir.Const():
            return expr.spelling
        case ir.Var():
            return expr.name
        case ir.Load(array, indices):
            return f"{array.name}[{', '.join(map(show, indices))}]" if indices else array.name
    mark = "!" * bool(expr.guard) + "~" * expr.loose
    if expr.name in _INFIX:
        text = f" {_INFIX[expr.name]}{mark} ".join(show(arg, nested=True) for arg in expr.args)
        return f"({text})" if nested else text
    name = str(expr.type) if expr.name in CASTS else expr.name
    return f"{name}{mark}({', '.join(map(show, expr.args))})"


def show_array(array: ir.Array) -> str:
    shape = f"[{', '.join(map(show, array.shape))}]" if array.shape else ""
    return f"{array.name}: {array.type}{shape}"


def show_tag(tag: ir.Tag) -> str:
    if tag.mode is ir.Mode.SERIAL:
        return ""
    lanes = f" {tag.lanes}" * (tag.lanes > 1) + f" x{tag.copies}" * (tag.copies > 1)
    return f" {tag.mode.value}{lanes}"


def show_role(role: object) -> str:
    return role.value if isinstance(role, ir.Role) else type(role).__name__.lower()


def show_block(block: Block) -> list[str]:
    return [line for statement in block for line in _lines(statement)]


def show_function(function: ir.Function) -> str:
    parameters = [f"{var.name}: {var.type}" for var in function.sizes + function.scalars]
    parameters += map(show_array, function.arrays)
    head = f"def {function.name}({', '.join(parameters)})"
    return "\n".join(_suite(head, function.entry + function.body))


def _suite(head: str, body: Block) -> list[str]:
    return [f"{head}:", *(f"  {line}" for line in show_block(body))]


def _lines(statement: Stmt) -> list[str]:
    match statement:
        case ir.Store(target, value):
            return [f"{show(target)} = {show(value)}"]
        case ir.Atomic(name, cell, operands, old, guard):
            call = f"atomic_{name}{'!' * bool(guard)}({', '.join(map(show, (cell, *operands)))})"
            return [f"{show(old)} = {call}" if old else call]
        case ir.Check(condition, guard):
            return [f"check {guard.kind} {show(condition)}"]
        case ir.If(condition, then, otherwise):
            rest = _suite("else", otherwise) if otherwise else []
            return _suite(f"if {show(condition)}", then) + rest
        case ir.For(index, start, stop, body, tag):
            step = f" by {statement.step}" * (statement.step > 1)
            how = f" {show_role(statement.role)}" if statement.role else show_tag(tag)
            how += f" ({statement.operation.value})" if statement.operation else ""
            return _suite(f"for {index.name} in {show(start)}..{show(stop)}{step}{how}", body)
        case ir.Forever(body):
            return _suite("forever", body)
        case ir.Labelled(label, body):
            return _suite(f"block {label.name}", body)
        case ir.Prefetch(cell):
            return [f"prefetch {show(cell)}"]
        case ir.Launch(name, blocks, threads, _, body):
            grid, block = (" x ".join(map(show, shape)) for shape in (blocks, threads))
            return _suite(f"launch {name}, {grid} blocks of {block}", body)
        case ir.Intrinsic(name, args):
            return [f"{name}({', '.join(map(show, args))})"]
        case ir.Exit(label):
            return [f"exit {label.name}"]
        case ir.Let(var, value, body):
            return _suite(f"let {var.name} = {show(value)}", body)
        case ir.Local(arrays, body):
            return _suite(f"local {', '.join(map(show_array, arrays))}", body)
        case ir.Move(slot, source):
            return [f"move {show(slot)} <- {source.array.name if source else 'nothing'}"]
        case ir.HeapOp(name, operands, result=result):
            call = f"{name}({', '.join(map(show, operands))})"
            return [f"{show(result)} = {call}" if result else call]
        case ir.Borrow(array, slot, body):
            return _suite(f"borrow {show_array(array)} from {show(slot)}", body)
    arguments = [*map(show, statement.values), *(show(view.cell) for view in statement.views)]
    return [f"call {statement.callee.name}({', '.join(arguments)})"]
