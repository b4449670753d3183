"""The derivative of everything in the table of functions, against differences of plain Python.

At a kink a central difference is the mean of the two sides, which is what sharing a tie gives.
"""

import os
import textwrap
import zlib

import numpy as np
import pytest

import sureloop as sl
from tests.gradients import catalogue
from tests.support import kernel_from, module_from

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"
CASES = catalogue.cases()


def sample(one_in, when_full=1):
    """A case's place in it depends on its text alone."""
    count = when_full if FULL else one_in
    chosen = (case for case in CASES if zlib.crc32(case.text.encode()) % count == 0)
    return [pytest.param(case, id=case.text.replace("\n", "; ")) for case in chosen]


class Trial:
    """A function of the case's arrays, and a seed for its result."""

    def __init__(self, case):
        self.case, self.random = case, np.random.default_rng(0)
        *self.steps, self.value = case.text.split("\n")
        source = self.source(case.arrays, f"return np.array({self.value}, ndmin=1)")
        self.function = module_from(source, **catalogue.MODULES).f
        self.arrays = list(case.arrays.values())
        self.seed = self.like(self.function(*self.arrays))

    def source(self, parameters, last):
        body = textwrap.indent("\n".join([*self.steps, last]), "    ")
        return f"def f({', '.join(parameters)}):\n{body}"

    def like(self, array):
        parts = self.random.uniform(0.5, 1.5, (2, *array.shape))
        return parts[0] + 1j * parts[1] if np.iscomplexobj(array) else parts[0]

    def declared(self):
        def typed(name, intent, array):
            type = "c128" if np.iscomplexobj(array) else "f64"
            return f"{name}: {intent}[{type}, {str(array.shape)[1:-1]}]"

        inputs = [typed(name, "In", array) for name, array in self.case.arrays.items()]
        source = self.source([*inputs, typed("out", "Out", self.seed)], f"out[:] = {self.value}")
        return self.taken(kernel_from(source, **catalogue.MODULES))

    def inferred(self):
        """A result whose length depends on the data could take no seed."""
        last = f"return np.zeros({self.seed.shape}) + ({self.value})"
        kernel = kernel_from(self.source(self.case.arrays, last), **catalogue.MODULES)
        return self.taken(kernel, *self.arrays)

    def taken(self, kernel, *arguments):
        """Only some elementwise functions take complex numbers in a kernel."""
        is_optional = not self.case.is_total and np.iscomplexobj(self.arrays[0])
        refusals = kernel.check(*arguments).diagnostics() if is_optional else []
        if [refusal.code for refusal in refusals] == ["wrong-type"]:
            pytest.skip("the kernel itself is refused")
        return kernel

    def outputs(self, arrays):
        try:
            return self.function(*arrays)
        except (ValueError, ArithmeticError):
            return np.full(self.seed.shape, np.nan)

    def differences(self, function, step):
        """The gradient of the function times the seed, in each array."""
        for number, array in enumerate(self.arrays):
            gradient = np.zeros_like(array)
            for at in np.ndindex(array.shape):
                for unit in (1, 1j) if np.iscomplexobj(array) else (1,):
                    ends = []
                    for move in (step, -step):
                        moved = [each.copy() for each in self.arrays]
                        moved[number][at] += move * unit
                        ends.append(function(moved))
                    rise = ends[0] - ends[1]
                    # An elementwise function's other cells may be at their own singularities.
                    place = ... if self.case.is_total else at
                    gradient[at] += unit * np.vdot(self.seed[place], rise[place]).real / (2 * step)
            yield gradient

    def slopes(self, step):
        return self.differences(self.outputs, step)

    def assert_first(self, adjoint):
        expected, exists = settled(self.slopes, 1e-6, 1e-6)
        assert exists.all() if self.case.is_total else exists.any()
        found = flat(adjoint(*self.arrays, self.seed))
        np.testing.assert_allclose(found[exists], expected[exists], 2e-6, 2e-6)


def flat(arrays):
    return np.hstack([*map(np.ravel, arrays)])


def settled(estimate, step, tolerance):
    """The estimate, and where two steps agree on it, as they do not at a jump or a pole."""
    with np.errstate(all="ignore"):
        coarse, fine = flat(estimate(step)), flat(estimate(step / 2))
        return fine, np.isfinite(fine) & np.isclose(coarse, fine, tolerance, tolerance)


def test_every_entry_of_the_table_has_inputs():
    covered = {name for case in CASES for name in case.called()}
    excused = {*catalogue.without_derivative(), *catalogue.REFUSED}
    assert catalogue.table() - covered - excused == set()
    assert {*catalogue.WITHOUT_DERIVATIVE.split(), *catalogue.REFUSED} <= catalogue.table()


@pytest.mark.parametrize("case", sample(one_in=9))
def test_a_derivative(case):
    trial = Trial(case)
    trial.assert_first(sl.vjp(trial.declared()).reference)


@pytest.mark.parametrize("case", sample(one_in=40))
def test_a_second_derivative(case):
    trial = Trial(case)
    directions = [trial.like(array) for array in trial.arrays]
    second = sl.vjp(sl.vjp(trial.declared()), wrt=case.arrays)
    if not case.has_second:
        assert {each.code for each in second.check().diagnostics()} == {"not-differentiable"}
        return

    def estimate(step):
        def along(arrays):
            pairs = list(zip(arrays, directions, strict=True))
            ends = [trial.outputs([a + h * d for a, d in pairs]) for h in (step, -step)]
            return (ends[0] - ends[1]) / (2 * step)

        return trial.differences(along, step)

    expected, exists = settled(estimate, 2e-4, 5e-5)
    exists &= settled(trial.slopes, 1e-6, 1e-6)[1]
    if not exists.any():
        pytest.skip("it is at a kink in every cell")
    found = flat(second.reference(*trial.arrays, trial.seed, *directions))
    np.testing.assert_allclose(found[exists], expected[exists], 1e-4, 1e-4)


@pytest.mark.parametrize("case", sample(one_in=120, when_full=6))
def test_a_compiled_derivative_of_plain_numpy(case):
    trial = Trial(case)
    trial.assert_first(sl.vjp(trial.inferred()))


@pytest.mark.parametrize("case", sample(one_in=90, when_full=2))
def test_the_checker_accepts_a_derivative_and_refutes_nothing(case):
    assert sl.vjp(Trial(case).declared()).check().diagnostics() == []
