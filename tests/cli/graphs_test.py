"""Graphs: their timing, their refusals, their canonical form, and their step function in C."""

import ctypes
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest

import sureloop as sl
from sureloop import Port, f32, f64
from tests.support import kernel_from, module_from
from tests.support.building import compiler, freestanding_library

OPERATORS = """
@sl.kernel
def mix(pair_a: In[f64, n], pair_b: In[f64, n], weight: f64, y: Out[f64, n]):
    y[:] = pair_a + weight * pair_b

@sl.kernel
def count(seen: InOut[i32, 2, 2], copy: Out[i32, 2, 2]) -> int:
    seen += 1
    copy[:] = seen.T
    return seen[0, 0]

@sl.kernel
def doubled(x: In[f64, n], /) -> Out[f64, n]:
    return 2 * x
"""
OPS = module_from(OPERATORS)
PAIR = {"a": Port(f64, 2), "b": Port(f64, 2)}


@pytest.mark.parametrize("reference", [False, True])
@pytest.mark.parametrize(("first", "second"), [(6, 4), (0.5, 1.5)])
def test_edges_hold_accumulate_and_carry(first, second, reference):
    graph = sl.Graph()
    source, sink = graph.region("source", hz=first), graph.region("sink", hz=second)
    x = source.input("x", Port(f64))
    once, twice = source.carried("once", Port(f64)), source.carried("twice", Port(f64))
    source.close(once, x)
    source.close(twice, once)
    sink.output("held", sink.hold({"now": x, "late": twice}))
    sink.output("sum", sink.accumulate(x))
    run, fired, pending = graph.start(reference=reference), [0, 0], 0
    for tick in range(25):
        if (tick / graph.hz * Fraction(first)).denominator == 1:
            fired.append(2.0**tick)
            pending += fired[-1]
        if (tick / graph.hz * Fraction(second)).denominator == 1:
            expected, pending = {"held": {"now": fired[-1], "late": fired[-3]}, "sum": pending}, 0
        assert run.step(x=2.0**tick) == expected


def test_operators_have_records_constants_and_states_of_their_own():
    graph = sl.Graph()
    region = graph.region("main", hz=1)
    mixed = region.add(OPS.mix, pair=region.input("pair", PAIR), weight=10)
    region.output("y", region.add(OPS.doubled, x=mixed))
    region.output("fresh", region.add(OPS.count))
    region.output(
        "later", region.add(OPS.count, seen=np.arange(4, dtype="i4").reshape(2, 2))["copy"]
    )
    for run in (graph.start(), graph.start(), graph.start(reference=True)):
        run.step(pair={"a": [1, 2], "b": [3, 4]})
        found = run.step()
        assert (found["y"].tolist(), found["later"].tolist()) == ([62, 84], [[2, 4], [3, 5]])
        assert found["fresh"]["return"] == 2
    for wrong in ({"a": [1]}, {"c": [1, 2]}, {"a": [1j, 2]}):
        with pytest.raises(sl.ContractError):
            run.step(pair=wrong)


@pytest.mark.parametrize(
    ("wiring", "words"),
    [
        ("r.add(mix, pair={'a': two, 'b': three}, weight=1)", "mismatched ports"),
        ("r.add(mix, pair={'a': two, 'b': single}, weight=1)", "pair_b is float32"),
        ("r.add(mix, pair={'a': two}, weight=1)", "pair_b"),
        ("r.add(mix, pair={'a': two, 'b': two, 'c': two}, weight=1)", "pair_c"),
        ("r.add(mix, pair={'a': two, 'b': two}, pair_a=two, weight=1)", "wired twice"),
        ("r.add(mix, pair_a=two, pair_b=two, weight=two)", r"weight is f64, not f64\[2\]"),
        ("r.add(mix, pair_a=two, pair_b=two, weight=1, y=two)", "y is an output"),
        ("r.add(count, seen=two)", "seen is state"),
        ("other.add(doubled, x=two)", "hold or accumulate"),
        ("r.hold(two)", "only another region"),
        ("sl.Graph().region('r', hz=1).hold(two)", "its own graph"),
        ("r.carried('loose', Port(f64))", "loose is never closed"),
        ("e = r.carried('e', two.port); r.close(e, two); r.close(e, two)", "e is closed twice"),
        ("r.close(r.carried('e', two.port), three)", "mismatched ports"),
        ("r.close(r.carried('e', {'a': two.port}), {'b': two})", "mismatched ports"),
        ("r.close(r.carried('e', Port(f64, 2, unit=True)), two)", r"is unit f64\[2\], not f64"),
        ("r.close(two, two)", "not a carried edge"),
        ("r.input('two', Port(f64))", "already"),
        ("r.output('a\"]-->b', two)", "identifier"),
    ],
)
def test_bad_wiring_is_refused(wiring, words):
    graph = sl.Graph()
    r, other = graph.region("r", hz=2), graph.region("other", hz=1)
    ports = {"two": Port(f64, 2), "three": Port(f64, 3), "single": Port(f32, 2)}
    names = vars(OPS) | {name: r.input(name, port) for name, port in ports.items()}
    r.output("out", names["two"])
    graph.canonical()
    with pytest.raises(sl.CompileError, match=words):
        exec(f"{wiring}\ngraph.start()", names | {"r": r, "other": other, "graph": graph})


def test_a_unit_input_is_normalised_or_fails():
    graph = sl.Graph()
    region = graph.region("main", hz=1)
    region.output("u", region.input("u", Port(f64, 2, unit=True)))
    assert graph.start().step(u=[3, 4])["u"].tolist() == [0.6, 0.8]
    with pytest.raises(sl.GuardError):
        graph.start().step(u=[0, 0])


def wired(order="ab", hz=1, weight=1.0, doubled=OPS.doubled):
    graph = sl.Graph()
    region = graph.region("main", hz=hz)
    pair = {name: region.add(doubled, x=region.input(name, Port(f64, 2))) for name in order}
    region.output("y", region.add(OPS.mix, pair=pair, weight=weight))
    return graph


def test_the_hash_follows_the_meaning_and_not_the_spelling():
    head = "\n\ndef other(x: In[f64, n], /) -> Out[f64, n]:\n    'Words.'\n    return "
    same = [wired(), wired("ba"), wired(weight=1), wired(doubled=kernel_from(head + "(2*x)  # c"))]
    assert len({graph.hash() for graph in same}) == 1
    assert len({graph.mermaid() for graph in same[:2]}) == 1
    others = [wired(), wired(hz=2), wired(weight=2), wired(doubled=kernel_from(head + "3 * x"))]
    assert len({graph.hash() for graph in others}) == len(others)


def test_a_graph_draws_itself():
    lines = [line.strip() for line in wired().mermaid().splitlines()]
    assert lines[:3] == ["flowchart LR", 'subgraph r0 ["main, 1 Hz"]', 'n0(["a"])']
    assert {'n4["mix"]', 'n3 -->|"pair_b: f64[2]"| n4', 'n4 -->|"f64[2]"| o0(["y"])'} <= set(lines)


GRAPH = """
plant = sl.Graph()
fast, slow = plant.region("fast", hz=2), plant.region("slow", hz=1)
y = fast.add(mix, pair=fast.input("int", {"a": Port(f64, 2), "b": Port(f64, 2)}), weight=10)
slow.output("sum", slow.accumulate(y))
slow.output("counts", slow.add(count, seen=np.arange(4, dtype="i4").reshape(2, 2)))
"""
CALLER = """
#include "k.h"
extern "C" double three_steps() {
  static k_plant_state state;
  const k_plant_inputs inputs = {{{1, 2}, {3, 4}}};
  k_plant_outputs outputs;
  for (int tick = 0; tick < 3; tick++)
    if (k_plant_step(nullptr, &state, &inputs, &outputs) != SL_OK) return -1;
  return outputs.sum[1] * 10 + outputs.counts.copy[0][1];
}
"""


def test_the_step_function_links_with_no_allocator(sureloop, write):
    file = write(OPERATORS + GRAPH)
    assert sureloop("emit", file, "--out", ".", "--freestanding", "--runtime").status == 0
    Path("caller.cc").write_text(CALLER)
    as_c = compiler("-xc", "-std=c99", "-pedantic", "-fsyntax-only", "k.h")
    assert (as_c.returncode, "k.h" in as_c.stderr) == (0, False)
    three_steps = freestanding_library("k.cc", "caller.cc").three_steps
    three_steps.restype = ctypes.c_double
    assert three_steps() == 2 * (2 + 10 * 4) * 10 + (2 + 2)


VARYING = """
@sl.kernel
def near(points: In[f64, n, 2], reach: f64) -> Out[f64, up_to(n), 2]:
    return points[np.abs(points[:, 0]) < reach]

@sl.kernel
def ranges(points: In[f64, n, 2], weights: In[f64, n], y: Out[f64, n]) -> int:
    y[:] = points.sum(axis=1) * weights
    return n

@sl.kernel
def firsts(points: In[f64, n, 2]) -> Out[f64, n]:
    return points[:, 0].copy()

sensor = sl.Graph()
fast = sensor.region("fast", hz=2)
kept = fast.add(near, points=fast.input("points", Port(f64, up_to(3), 2)), reach=5.0)
before = fast.carried("before", Port(f64, up_to(3), 2))
fast.close(before, kept)
fast.output("before", before)
fast.output("now", fast.add(ranges, points=kept, weights=fast.add(firsts, points=kept))["y"])
"""


@pytest.mark.parametrize("reference", [False, True])
def test_each_firing_sets_the_length_of_a_port(reference):
    run, before = module_from(VARYING).sensor.start(reference=reference), []
    for points in [[1, 2], [9, 9], [3, 4]], np.empty((0, 2)), [[2, 2]]:
        kept = [point for point in points if point[0] < 5]
        found = {key: value.tolist() for key, value in run.step(points=points).items()}
        assert found == {"before": before, "now": [(a + b) * a for a, b in kept]}
        before = kept
    with pytest.raises(sl.ContractError, match=r"points is f64\[up_to\(3\), 2\]"):
        run.step(points=np.ones((4, 2)))


def test_lengths_that_vary_must_agree_and_stay_on_the_first_axis():
    ops, graph = module_from(VARYING), sl.Graph()
    region = graph.region("only", hz=1)
    points = region.input("points", Port(f64, sl.up_to(3), 2))
    with pytest.raises(sl.CompileError, match="weights is In.f64, n., but a length that varies"):
        region.add(ops.ranges, points=points, weights=np.ones(3))
    weights = region.input("weights", Port(f64, sl.up_to(3)))
    region.output("y", region.add(ops.ranges, points=points, weights=weights)["y"])
    with pytest.raises(sl.GuardError):
        graph.start().step(points=np.ones((2, 2)), weights=np.ones(1))


def test_in_c_a_length_is_a_field_and_is_checked(sureloop, write):
    assert sureloop("emit", write(VARYING), "--out", ".", "--freestanding", "--runtime").status == 0
    Path("use.cc").write_text("""
#include "k.h"
extern "C" double last_range(int length) {
  static k_sensor_state state;
  static char scratch[1 << 14];
  static sl_context context = {sizeof context, NULL, NULL, scratch, sizeof scratch};
  static k_sensor_inputs inputs = {{{1, 2}, {9, 9}, {3, 4}}, 0};
  static k_sensor_outputs outputs;
  inputs.points_length = length;
  if (k_sensor_step(&context, &state, &inputs, &outputs) != SL_OK) return -1;
  return outputs.now[outputs.now_length - 1];
}
""")
    last_range = freestanding_library("k.cc", "use.cc").last_range
    last_range.restype = ctypes.c_double
    assert [last_range(length) for length in (3, 2, 4, -1)] == [21, 3, -1, -1]
