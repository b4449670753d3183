"""Lean covers the passes before scheduling, and rejects their faults with no validator's help."""

import pytest

from sureloop.certify.parts import parts_of, trusted_rewrites
from tests.lean.certificates import FULL, assert_certified, objections, outcomes, traced_schedule
from tests.schedule.faults import FAULTS, faults, without_validators
from tests.support import kernel_from

SAMPLED = "merging", "inlining", "privatisation", "speculation"
CHOSEN = faults(*(name for name in FAULTS if not FULL and name not in SAMPLED))


@pytest.mark.parametrize("fault", CHOSEN)
def test_a_planted_fault_is_rejected(fault, monkeypatch):
    fault.plant(monkeypatch)
    without_validators(monkeypatch)
    certificates, reasons = outcomes(traced_schedule(kernel_from(fault.source)), parts_of)
    assert not reasons
    assert any(message.startswith("not refuted") for message in objections(certificates))


@pytest.mark.parametrize("fault", CHOSEN if FULL else CHOSEN[:1])
def test_without_the_fault_it_is_certified(fault):
    assert_certified(kernel_from(fault.source))


def test_a_pass_with_no_certificate_is_named():
    kernel = kernel_from("""
        def smooth(u: InOut[f64, n + 2], steps: int):
            for _ in range(steps):
                u[1:-1] = u[:-2] + u[2:]
        """)
    assert trusted_rewrites(traced_schedule(kernel)) == ["double_buffer"]
