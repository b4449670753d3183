"""A kernel's parts, and what Lean says of them."""

import os
from concurrent.futures import ThreadPoolExecutor

from sureloop.api import compilation
from sureloop.api.proofs import claims_about
from sureloop.build.variants import contiguous_variant
from sureloop.certify.certificate import Certificate
from sureloop.certify.lean_certificates import as_lean
from sureloop.certify.lean_files import lean_file
from sureloop.certify.parts import scheduling_parts
from tests.support.lean import lean_or_skip

FULL = os.environ.get("SURELOOP_TEST_FULL") == "1"


def traced_schedule(kernel, instruction_set="avx2"):
    snapshot = kernel._snapshot
    variant = contiguous_variant(snapshot)
    return compilation.scheduled(snapshot, variant, instruction_set, kernel._steps, traced=True)


def outcomes(scheduled, parts=scheduling_parts):
    """The certificates, and why any other parts are outside the model."""
    found = [part.outcome for part in parts(scheduled)]
    reasons = [str(outcome) for outcome in found if not isinstance(outcome, Certificate)]
    return [outcome for outcome in found if isinstance(outcome, Certificate)], reasons


def objections(certificates):
    lean = lean_or_skip()
    texts = [lean_file(as_lean(each)) for each in certificates]
    with ThreadPoolExecutor(2) as pool:
        return [message for verdict in pool.map(lean.check, texts) for message in verdict.messages]


def complaints(kernel, instruction_set="avx2"):
    """Of all that `prove` checks: why parts are outside the model, and what Lean rejects."""
    claims, lean = claims_about(traced_schedule(kernel, instruction_set)), lean_or_skip()
    texts = [lean_file(claim.text) for claim in claims if claim.text]
    assert claims
    with ThreadPoolExecutor(2) as pool:
        messages = [
            message for verdict in pool.map(lean.check, texts) for message in verdict.messages
        ]
    return [str(claim.part.outcome) for claim in claims if not claim.text], messages


def assert_certified(kernel, instruction_set="avx2"):
    """Returns the certificates of its schedule."""
    found = complaints(kernel, instruction_set)
    assert found == ([], []), found
    return outcomes(traced_schedule(kernel, instruction_set))[0]
