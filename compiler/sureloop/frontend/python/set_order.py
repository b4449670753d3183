"""Says where a set may be looped over: only where the result cannot depend on the order.

Python's order is an accident of hashing. It cannot show through `sorted`, another set, `any`,
`all`, a sum of integers or an extreme, nor through a loop whose iterations commute.
"""

import ast

from sureloop.capture import schemas
from sureloop.capture.snapshot import assigned_names
from sureloop.frontend.building.tags import Words, form_on_heap, opaques_in, tag_of
from sureloop.frontend.building.values import NUMBERS, Choice, Value, views_in
from sureloop.frontend.frame import Frame
from sureloop.frontend.inference.liveness import mentioned
from sureloop.frontend.numbers import unions

CONSUMERS = {f"builtins.{name}" for name in ["sorted", "set", "any", "all", "sum", "min", "max"]}
_COMMUTING = ast.Add | ast.Sub | ast.Mult | ast.BitOr | ast.BitAnd | ast.BitXor


def permit(frame: Frame, items: ast.expr) -> None:
    """For the argument of one of the consumers."""
    while (
        isinstance(items, ast.Call)
        and frame.snapshot.outside.get(ast.unparse(items.func)) is list
        and items.args
    ):
        items = items.args[0]
    sources = [clause.iter for clause in getattr(items, "generators", ())]
    if not sources or not frame.may_store([items]):
        frame.unit.any_order.update(map(frame.snapshot.source.position, sources or [items]))


def confirm(frame: Frame, name: str, node: ast.Call, result: Value) -> None:
    """Of a sum or an extreme that has run over a set. Floats round, and two zeros tie."""
    types = (
        {own.type for _, own in unions.alternatives(result)}
        if isinstance(result, NUMBERS)
        else set()
    )
    is_whole = all(type.kind in "biu" for type in types)
    is_of_keys = name != "builtins.sum" and not hasattr(node.args[0], "generators")
    if not is_of_keys and not (types and is_whole):
        raise refused(frame, node)


def refused(frame: Frame, node: ast.AST) -> Exception:
    message = f"the result of {frame.at(node).text} may depend on the order of a set"
    return frame.refuse("set-order", message, node, "loop over sorted(...) of the set")


def iterations_commute(frame: Frame, loop: ast.For) -> bool:
    """Whether each only counts, sets flags and adds to sets, in places that none reads."""
    own = {*assigned_names([loop])} - frame.liveness.top[loop]
    updates: dict[str, set[str]] = {}
    read: list[ast.expr] = []

    def update(target: ast.expr, how: str, *operands: ast.expr) -> bool:
        if isinstance(target, ast.Subscript):
            operands, target = (*operands, target.slice), target.value
            if not views_in(frame.names.get(getattr(target, "id", ""), ())):
                return False
        read.extend(operands)
        return isinstance(target, ast.Name) and updates.setdefault(target.id, {how}) == {how}

    def visit(node: ast.stmt) -> bool:
        match node:
            case ast.Pass() | ast.Continue():
                return True
            case ast.If(test, body, orelse):
                read.append(test)
                return all(map(visit, body + orelse))
            case ast.For(target, items, body, []) if mentioned(target) <= own:
                read.append(items)
                return all(map(visit, body))
            case ast.Assign([target], value) if mentioned(target) <= own and not isinstance(
                target, ast.Subscript | ast.Attribute
            ):
                read.append(value)
                return True
            case ast.Assign([target], ast.Constant() as value):
                return update(target, ast.dump(value))
            case ast.Return(ast.Constant() as value):
                return update(ast.Name("return"), ast.dump(value))
            case ast.Assign(
                [ast.Name(name) as target],
                ast.Call(ast.Name("min" | "max" as how), [ast.Name(first), value], []),
            ) if first == name:
                return update(target, how, value)
            case ast.AugAssign(target, operator, value) if isinstance(operator, _COMMUTING):
                return update(
                    target,
                    "Add" if isinstance(operator, ast.Sub) else type(operator).__name__,
                    value,
                )
            case ast.Expr(
                ast.Call(
                    ast.Attribute(ast.Name(name) as target, "add" | "discard" as how), [value], []
                )
            ):
                return form_on_heap(frame.names.get(name)) == "set" and update(target, how, value)
        return False

    if not all(map(visit, loop.body)) or frame.may_store(read) or mentioned(loop.target) - own:
        return False
    if "return" in updates:
        return len(updates) == 1
    names = {name for part in (*read, loop.iter) for name in mentioned(part)}
    places = [_places(frame, name, is_deep=False) for name in updates]
    others = set().union(*(_places(frame, name, is_deep=True) for name in names))
    is_apart = sum(map(len, places)) == len(set().union(*places))
    return (
        names.isdisjoint(updates) and is_apart and all(others.isdisjoint(each) for each in places)
    )


def counts_exactly(frame: Frame, loop: ast.For) -> bool:
    """Once the loop is read: whether all that it has accumulated are integers."""
    steps = (
        s
        for s in ast.walk(loop)
        if isinstance(s, ast.AugAssign)
        or isinstance(s, ast.Assign)
        and isinstance(s.value, ast.Call)
    )
    targets = (s.target if isinstance(s, ast.AugAssign) else s.targets[0] for s in steps)
    names = {getattr(getattr(target, "value", target), "id", "") for target in targets}
    for value in (frame.names.get(name, ()) for name in names & frame.liveness.top[loop]):
        types = (
            [own.type for _, own in unions.alternatives(value)]
            if isinstance(value, NUMBERS)
            else [v.cell.type for v in views_in(value)]
        )
        if not types or any(type.kind in "fc" for type in types):
            return False
    return True


def _places(frame: Frame, name: str, is_deep: bool) -> set[object]:
    """The arrays and the classes that it refers to."""
    value, classes = frame.names.get(name, ()), frame.unit.typing.classes
    held = opaques_in(value.options if isinstance(value, Choice) else value)
    roots = [tag.schema for each in held if (tag := tag_of(each, Words))]
    own = [
        classes.root(s.target if isinstance(s, schemas.Pointer) else s.region)
        for s in roots
        if not isinstance(s, schemas.Symbols)
    ]
    return {
        *(frame.unit.owner(view.cell.array) for view in views_in(value)),
        *(classes.reached(roots) if is_deep else own),
    }
