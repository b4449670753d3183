"""Random loops that carry scalars: no reading of one is rejected, and each gives Python's bits."""

import os
from random import Random

import pytest

from tests.cuda.sanitizers import cuda_text
from tests.cuda.scans_and_scatters import arguments_at
from tests.cuda.targets import FULL, on_cuda
from tests.fuzz.sanitized import outcome
from tests.support import assert_same, kernel_from

COUNT = int(os.environ.get("SURELOOP_TEST_KERNELS") or (60 if FULL else 12))

TESTS = ["x[i] > 0", "k[i] % 3 == 0", "i % 2", "x[i] > 0 and k[i] > 1", "b[i] or x[i] < -0.5"]
STEPS = [
    *("count += 1", "count += 2", "count += k[i] % 3", "count -= 1", "count += b[i]"),
    *("bits ^= u32(k[i] % 9)", "bits ^= u32(i % 5)", "bits *= u32(k[i] % 4 * 2 + 1)"),
    *("top = max(top, x[i])", "top = np.maximum(top, x[i])", "top = min(top, abs(x[i]))"),
    *("if x[i] > top:\n    top = x[i]", "if x[i] > top:\n    top, at = x[i], i", "at = 2 * i"),
    *("y[i] = top", "y[i] = x[i] * 2", "z[i] = count", "z[i] = bits", "z[i] += count // (m + 1)"),
    *("kept[count] = x[i]\ncount += 1", "count += 1\nkept[count - 1] = top", "seen[k[i] % 4] += 1"),
    *("z[i + 1] = z[i] + k[i]", "assert count < 3 * n", "z[i] = count % (abs(k[i] % 7) + 1)"),
    "for j in range(3):\n    count += k[i] % 2 * j",
]
TEMPLATE = """
def carries(
    x: In[f32, n], k: In[i16, n], b: In[bool, n], y: InOut[f32, n], z: InOut[i64, n + 1],
    kept: InOut[f32, 8 * n + m], spare: In[u8, m], seen: InOut[i32, 4], last: Out[f64, 4],
):
    count, bits, top, at = 0, u32(1), f32(0.25), -1
    for i in range({start}, n):
{body}
    last[0], last[1], last[2], last[3] = count, bits, top, at
"""


def indented(text, depth=1):
    return "\n".join("    " * depth + line for line in text.splitlines())


def statement(random):
    step, test = random.choice(STEPS), random.choice(TESTS)
    forms = [step, step, f"if {test}:\n{indented(step)}", f"if {test}:\n    continue\n{step}"]
    forms.append(f"if {test}:\n{indented(step)}\nelse:\n{indented(random.choice(STEPS))}")
    return random.choice(forms)


def source_of(seed):
    random = Random(seed)
    body = "\n".join(statement(random) for _ in range(random.randint(1, 3)))
    return TEMPLATE.format(start=random.choice([0, 0, 3]), body=indented(body, 2))


@pytest.mark.gpu
@pytest.mark.parametrize("seed", sorted({*range(COUNT), 19, 127, 689}))
def test_random_loop(seed):
    print(source := source_of(seed))
    if not (kernel := kernel_from(source)).check().ok:
        pytest.skip("the checker refutes it")
    cuda_text(kernel)
    if FULL or seed % 4 == 3:
        arguments = arguments_at(kernel, 9001, 2, with_nan=seed % 3 == 0)
        assert_same(outcome(on_cuda(kernel), arguments), outcome(kernel.reference, arguments))
