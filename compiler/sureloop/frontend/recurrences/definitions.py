"""Checks that equations define each output's cell once, and every cell that they read."""

import itertools

from sureloop.capture.equations import OLD
from sureloop.frontend.recurrences.model import Model, Rule
from sureloop.polyhedral import sets
from sureloop.polyhedral.affine import equal
from sureloop.polyhedral.dependences import primes
from sureloop.polyhedral.sets import Points


def check_definitions(model: Model) -> None:
    for first, second in itertools.combinations_with_replacement(model.rules, 2):
        if first.target.name == second.target.name:
            _check_apart(model, first, second)
    defined = {name: _defined(model, name) for name in model.system.variables}
    for name, cells in defined.items():
        if name not in model.system.declarations and (
            left := (model.box(name) & model.facts) - cells
        ):
            values = left.smallest([*model.sizes, *model.axes_of(name)])
            message, at = (
                f"no equation defines {model.cell(name, values)}",
                model.kernel.source.definition,
            )
            fix = "add one for the cells that are left, such as the boundary"
            raise model.refusal(
                "never-defined", message, at, fix, {n: values[n] for n in model.sizes}
            )
    for rule in model.rules:
        for read in rule.reads:
            # The checker proves or guards what is left: the inputs, and reads that are not exact.
            if (
                read.is_exact
                and not read.name.endswith(OLD)
                and (left := read.cells - defined[read.name])
            ):
                shown = [*model.sizes, *rule.indices]
                values = left.smallest([*shown, *model.axes_of(read.name)])
                cell = model.cell(read.name, values)
                message = f"{model.text(read.node)} reads {cell}, which no equation defines"
                fix = "add a boundary value for it, or narrow this equation's domain"
                raise model.refusal(
                    "undefined-read", message, read.node, fix, {v: values[v] for v in shown}
                )


def _defined(model: Model, name: str) -> Points:
    rules = (rule for rule in model.rules if rule.target.name == name)
    return sets.union(rule.target.cells.for_some(rule.indices) for rule in rules)


def _check_apart(model: Model, first: Rule, second: Rule) -> None:
    others = primes(first.indices)
    both = first.target.cells.rename(others) & second.target.cells
    if first is second:
        both -= equal(first.indices, list(others.values()))
    if both:
        name, shown = first.target.name, [*model.sizes, *second.indices]
        values = both.smallest([*shown, *others.values(), *model.axes_of(name)])
        where = ", ".join(f"{index.name} = {values[other]}" for index, other in others.items())
        note = f"the other is on line {first.equation.statement.lineno}" + f", at {where}" * bool(
            where
        )
        message, fix = f"{model.cell(name, values)} is defined twice", "keep their domains apart"
        witness = {var: values[var] for var in shown}
        raise model.refusal("defined-twice", message, second.target.node, fix, witness, (note,))
