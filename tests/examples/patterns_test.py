"""Each pattern against a closed form, and its reference against its compiled code."""

import copy

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from examples.patterns import control, estimation, networks, relaxation, signals
from sureloop.analysis.costs import costs_of
from sureloop.api import compilation
from sureloop.build.variants import contiguous_variant


@pytest.fixture
def normal():
    return np.random.default_rng(0).standard_normal


def run(kernel, *arguments, orders=0):
    """Calls it, and checks that its reference gives the same bits."""
    references = [kernel.reference, *(kernel.shuffled(seed) for seed in range(orders))]
    copies = [copy.deepcopy(arguments) for _ in references]
    result = kernel(*arguments)
    for reference, own in zip(references, copies, strict=True):
        np.testing.assert_equal((reference(*own), own), (result, arguments))
    return result


def costs(kernel, **sizes):
    snapshot = kernel._snapshot
    return costs_of(compilation.checked(snapshot, contiguous_variant(snapshot)).function, sizes)


def test_a_perceptron(normal):
    first, second, x = normal((7, 5)), normal((3, 7)), normal(5)
    y = run(networks.perceptron, first, second, x, orders=20)
    assert_allclose(y, second @ np.maximum(first @ x, 0), 1e-12)
    ops = costs(networks.perceptron).ops
    assert ops["mul"].formula == ops["add"].formula == "hidden·inputs + hidden·outputs"


def test_a_convolution_of_an_impulse_is_each_filter(normal):
    weights, impulse = normal((4, 3, 3)), np.zeros((5, 5))
    impulse[2, 2] = 1
    assert_array_equal(run(networks.convolve, weights, impulse, orders=20), weights)


def test_a_filter_runs_on_from_block_to_block(normal):
    taps, x, past = normal(signals.TAPS), normal(100), np.zeros(signals.TAPS - 1)
    blocks = [run(signals.fir, taps, part, past, orders=20) for part in np.split(x, [5, 5, 80])]
    assert_allclose(np.concatenate(blocks), np.convolve(x, taps)[:100], 0, 1e-12)
    assert costs(signals.fir, n=100).ops["mul"].number == 63 * 100


def test_a_windowed_constant_has_three_lines():
    windowed = signals.hann(np.ones(16))
    assert_allclose(windowed, signals.hann.reference(np.ones(16)), 0, 1e-15)
    assert_allclose(np.fft.fft(windowed), [8, -4, *[0] * 13, -4], 0, 1e-12)


def test_a_fourier_transform(normal):
    x, roots = normal(32) + 1j * normal(32), np.exp(-1j * np.pi * np.arange(16) / 16)
    matrix = np.exp(-2j * np.pi * np.outer(range(32), range(32)) / 32)
    assert_allclose(run(signals.fft, 5, roots, x, orders=20), matrix @ x, 0, 1e-12)
    found = costs(signals.fft, stages=10, half=512)
    # A butterfly has one complex product.
    assert (found.ops["mul"].number, found.kind) == (4 * (1024 // 2) * 10, "non-affine")


@pytest.mark.parametrize("share", [1, 0.4], ids=["jacobi", "heat"])
@pytest.mark.parametrize(("kernel", "rank"), [(relaxation.heat2d, 2), (relaxation.heat3d, 3)])
def test_the_lowest_mode_decays_by_its_factor(kernel, rank, share):
    n = 4
    line = np.sin(np.pi * np.arange(1, n + 1) / (n + 1))
    mode = np.outer(line, line) if rank == 2 else np.pad(np.einsum("i,j,k", line, line, line), 1)
    u = mode.copy()
    run(kernel, share / (2 * rank), u, orders=20)
    assert_allclose(u, (1 - share * (1 - np.cos(np.pi / (n + 1)))) * mode, 0, 1e-14)
    found = costs(kernel)
    assert (found.halo, found.kind, found.depth.number) == (1, "uniform", 1)
    assert all(read.cell.startswith("u.old[") for read in found.reads)


def sweep(order, omega, u):
    """By the splitting of the Laplacian's matrix, with the unknowns in that order."""
    line = 2 * np.eye(len(u)) - np.eye(len(u), k=1) - np.eye(len(u), k=-1)
    matrix = (np.kron(line, np.eye(len(u))) + np.kron(np.eye(len(u)), line))[np.ix_(order, order)]
    new, lower = u.flatten(), np.tril(matrix, -1) + np.eye(u.size) * 4 / omega
    new[order] -= np.linalg.solve(lower, matrix @ new[order])
    return new.reshape(u.shape)


@pytest.mark.parametrize(
    ("name", "depth"),
    [("sor", 2 * 8 + 1), ("ssor", 2 * (2 * 8 + 1)), ("red_black_sor", 2), ("red_black_ssor", 4)],
)
def test_over_relaxation(normal, name, depth):
    kernel, start, border = getattr(relaxation, name), normal((9, 9)), int("red" in name)
    order = np.argsort(np.add.outer(range(9), range(9)).ravel() % 2 * border, kind="stable")
    expected = sweep(order, 1.4, start)
    expected = sweep(order[::-1], 1.4, expected) if "ssor" in name else expected
    u = np.pad(start, border)
    run(kernel, 1.4, u, orders=20 * (name == "sor"))
    assert_allclose(u, np.pad(expected, border), 0, 1e-12)
    assert costs(kernel, n=9).depth.number == depth


def test_householder_and_least_squares(normal):
    a, b = normal((9, 5)), normal(9)
    factored, q = a.copy(), np.eye(9)
    diagonal = run(estimation.householder, factored)
    for row in q:
        run(estimation.apply_q_transposed, factored, row)
    assert_allclose(q.T @ q, np.eye(9), 0, 1e-12)
    assert_allclose(q[:, :5] @ (np.triu(factored[:5], 1) + np.diag(diagonal)), a, 0, 1e-12)
    x = run(estimation.least_squares, a, b)
    assert_allclose(x, np.linalg.solve(a.T @ a, a.T @ b), 0, 1e-12)
    m, n = 3 * 10**6, 10**6
    ops = costs(estimation.householder, m=m, n=n).ops
    assert ops["add"].number + ops["mul"].number == pytest.approx(2 * m * n**2 - 2 / 3 * n**3, 1e-5)


@pytest.mark.parametrize("fixes", [0, 1, 4])
def test_a_kalman_filter_agrees_with_the_information_form(normal, fixes):
    motion, rows, seen, x = normal((3, 3)), normal((4, 3)), normal(4), normal(3)
    drift, noise, p = np.eye(3) / 10, np.array([0.5, 1, 2, 0.1]), np.eye(3)
    prior, weighted = np.linalg.inv(motion @ motion.T + drift), rows[:fixes].T / noise[:fixes]
    spread = np.linalg.inv(prior + weighted @ rows[:fixes])
    mean = spread @ (prior @ motion @ x + weighted @ seen[:fixes])
    run(estimation.kalman, fixes, motion, drift, rows, noise, seen, x, p, orders=20)
    assert_allclose(p, spread, 0, 1e-12)
    assert_allclose(x, mean, 0, 1e-12)


def steps(graph, inputs):
    compiled, reference = graph.start(), graph.start(reference=True)
    found = [compiled.step(**given) for given in inputs]
    np.testing.assert_equal([reference.step(**given) for given in inputs], found)
    return found


def test_a_pid_loops_step_response():
    p, i, d = control.GAINS
    keep, push = 1 - control.DT / control.LAG, control.DT / control.LAG
    # The loop's transfer function, as polynomials in a delay of one step.
    forward = push * np.array(
        [p + i * control.DT + d / control.DT, -p - 2 * d / control.DT, d / control.DT]
    )
    loop = np.append(np.convolve([1, -keep], [1, -1]), 0) + np.append(0, forward)
    poles, ticks = np.roots(loop), np.arange(200)
    residues = [
        np.polyval(forward, z) * z / ((z - 1) * np.polyval(np.polyder(loop), z)) for z in poles
    ]
    expected = 1 + sum(r * z**ticks for r, z in zip(residues, poles, strict=True)).real
    found = [out["speed"] for out in steps(control.cruise, [{"goal": 1.0}] * len(ticks))]
    assert_allclose(found, expected, 0, 1e-12)


def test_an_attitude_filter_keeps_a_unit_norm_and_follows_a_spin():
    spin = {"imu": {"gyro": [0, 0, 0.5], "accel": [0, 0, 9.8]}}
    found = np.array([out["attitude"] for out in steps(control.attitude, [spin] * 400)])
    assert control.attitude.hz == 400
    assert_allclose(np.linalg.norm(found, axis=1), 1, 0, 1e-12)
    half = 400 * np.arctan(0.5 / 400 / 2)
    assert_allclose(found[-1], [np.cos(half), 0, 0, np.sin(half)], 0, 1e-12)


def test_an_attitude_filter_finds_a_tilt():
    run, tilted = control.attitude.start(), [0, np.sin(0.3), np.cos(0.3)]
    found = [run.step(imu={"gyro": [0, 0, 0], "accel": tilted})["attitude"] for _ in range(8000)]
    assert_allclose(np.linalg.norm(found, axis=1), 1, 0, 1e-12)
    assert_allclose(found[-1], [np.cos(0.15), np.sin(0.15), 0, 0], 0, 1e-9)
