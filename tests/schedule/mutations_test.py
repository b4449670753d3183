"""Damages the scheduler's own trees, one place at a time. The validator must notice each time."""

from dataclasses import replace

import pytest

from examples import classics, workloads
from sureloop.check.validator.placement import Invalid
from sureloop.ir import build
from sureloop.ir import nodes as ir
from sureloop.polyhedral import tree
from tests.schedule.regions import subject_of

KERNELS = [workloads.matmul, workloads.jacobi2d, workloads.sor, workloads.blur, classics.edges]


def swapped(node, old, new):
    if node is old:
        return new
    if isinstance(node, tree.Steps):
        return tree.Steps(tuple(swapped(step, old, new) for step in node.steps))
    parts = {name: getattr(node, name, None) for name in ("body", "fill", "drain")}
    return replace(node, **{name: swapped(part, old, new) for name, part in parts.items() if part})


def is_innermost(node):
    inside = list(tree.nodes(node))[1:]
    return isinstance(node, tree.Loop) and not any(isinstance(n, tree.Loop) for n in inside)


def shorter_loops(node):
    if is_innermost(node):
        yield replace(node, start=build.add(node.start, 1))
        yield replace(node, stop=build.subtract(node.stop, 1))


def longer_loops(node):
    if is_innermost(node):
        yield replace(node, stop=build.add(node.stop, 1))


def reversed_steps(node):
    # Versions exclude each other, and two plain statements may be independent.
    if isinstance(node, tree.Steps) and any(isinstance(step, tree.Loop) for step in node.steps):
        yield tree.Steps(node.steps[::-1])


def threaded_recurrences(node):
    if isinstance(node, tree.Loop) and node.index.name in ("p", "p_tile", "t", "phase", "diagonal"):
        yield replace(node, tag=ir.Tag(ir.Mode.THREADS))


def smaller_buffers(node):
    if isinstance(node, tree.Stage) and node.buffer.shape:
        first, *rest = node.buffer.shape
        yield replace(node, buffer=replace(node.buffer, shape=(build.subtract(first, 1), *rest)))


def lost_copies(node):
    if isinstance(node, tree.Stage) and node.fill:
        yield replace(node, fill=tree.Steps(()))
        if node.drain:
            yield replace(node, drain=None)


def shared_slots(node):
    if isinstance(node, tree.Stage) and node.slot:
        yield replace(node, slot=(build.ZERO, *node.slot[1:]))


def narrower_windows(node):
    if isinstance(node, tree.Stage) and node.slot and getattr(node.slot[0], "name", "") == "mod":
        yield replace(node, slot=(build.op("mod", node.slot[0].args[0], 2), *node.slot[1:]))


MUTATIONS = [
    narrower_windows,
    shorter_loops,
    longer_loops,
    reversed_steps,
    threaded_recurrences,
    smaller_buffers,
    lost_copies,
    shared_slots,
]


@pytest.fixture(scope="module")
def trees():
    subjects = [subject_of(kernel) for kernel in KERNELS]
    return [(subject, subject.automatic_tree()) for subject in subjects]


def test_the_trees_are_valid_as_they_are(trees):
    for subject, root in trees:
        subject.validate(root)


@pytest.mark.parametrize("mutation", MUTATIONS)
def test_a_mutation_is_caught(trees, mutation):
    count = 0
    for subject, root in trees:
        for node in tree.nodes(root):
            for changed in mutation(node):
                count += 1
                with pytest.raises(Invalid):
                    subject.validate(swapped(root, node, changed))
    assert count
