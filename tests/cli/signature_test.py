"""The commands, on a kernel with no annotations."""

import textwrap

import numpy as np
import pytest

BODY = """
    for i in range(len(x)):
        y[i] += a * x[i]
    return y[1:] * 2, np.ones(count)
"""
KERNEL = "import numpy as np\n@sl.kernel\ndef f(x, y, count, a=2.0):" + BODY


@pytest.fixture(autouse=True)
def arrays(folder):
    np.save("x.npy", np.arange(3.0))
    np.savez("both.npz", x=np.arange(3.0), y=np.ones(4))


def test_the_signature_can_be_pasted_and_built(sureloop, write):
    result = sureloop("signature", write(KERNEL), "f", "both.npz", "2")
    assert result.status == 0 and "assert y_len >= x_len" in result.out
    pasted = write("import numpy as np\n" + result.out.rstrip() + BODY, "pasted.py")
    assert sureloop("emit", pasted, "--out", "made").status == 0
    assert sureloop("test", pasted).status == 0
    assert "[ 6. 10.  2.]" in sureloop("run", pasted, "f", "both.npz", "count=2").out


def test_a_call_in_the_file_serves(sureloop, write):
    file = write(KERNEL + "f(np.ones(2, 'f4'), np.ones(2, 'f4'), 1)\n")
    assert "y: sl.InOut[sl.f32, y_len]" in sureloop("signature", file, "f").out
    assert "len(y) >= len(x)" in sureloop("check", file).out
    assert sureloop("explain", file, "f").status == 0


def test_run(sureloop, write):
    result = sureloop("run", write(KERNEL), "f", "x.npy", "x.npy", "1", "a=1", "--out", "y=y.npy")
    assert result.status == 0 and np.load("y.npy").tolist() == [0, 2, 4]
    assert "return_0: float64 with shape (2,)\n[4. 8.]" in result.out


@pytest.mark.parametrize(
    ("words", "status", "shown"),
    [
        ("check k.py", 3, "no-signature"),
        ("emit k.py --out made", 1, "no-signature"),
        ("signature k.py f", 2, "nothing is given for x, y, count"),
        ("signature k.py f both.npz 1 2 3", 2, "too many"),
        ("signature k.py f y=x.npy x=both.npz:y 1", 1, "len(y) >= len(x)"),
    ],
)
def test_what_goes_wrong(sureloop, write, words, status, shown):
    write(textwrap.dedent(KERNEL))
    result = sureloop(*words.split())
    assert result.status == status and shown in result.out + result.err
