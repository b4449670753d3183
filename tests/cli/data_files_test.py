"""`sureloop run` changes no value on its way from a file or to one."""

from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import scipy.io

KERNELS = """
@sl.kernel
def copy(h: InOut[sl.bf16, n], e: InOut[sl.f8_e5m2, n], z: InOut[c64, n], u: InOut[u64, n],
         b: InOut[np.bool_, n], x: InOut[f64, n]):
    pass

@sl.kernel
def take(i: In[i64, n], x: In[f64, n], z: In[c64, n], by: f32 = 1.0) -> int:
    return n

@sl.kernel
def plain(x):
    return x + 1, "done"
"""
VALUES = {
    "h": [0.5, -1.75, np.nan, 2.0**100],
    "e": [1.5, -0.0, np.inf, 2.0**-16],
    "z": [1 + 2j, complex(np.nan, 1), complex(0, -np.inf), float(np.float32(0.1))],
    "u": np.uint64([0, 1, 2**63, 2**64 - 1]),
    "b": [True, False, False, True],
    "x": [0.1, 5e-324, -np.inf, 1.7976931348623157e308],
}


@pytest.fixture
def run(sureloop, write):
    write(KERNELS)
    np.save("one.npy", [1])
    return lambda line: sureloop("run", "k.py", *line.split())


def column(field, *entries):
    lines = [f"%%MatrixMarket matrix array {field} general", f"{len(entries)} 1", *entries]
    return "\n".join(map(str, lines))


@pytest.mark.parametrize(("suffix", "load"), [("npy", np.load), ("mtx", scipy.io.mmread)])
def test_every_kind_of_number_is_saved_and_read_back(run, suffix, load):
    np.savez("given.npz", **VALUES)
    outputs = " ".join(f"--out {name}={name}.{suffix}" for name in VALUES)
    assert f"saved in h.{suffix} as float32" in run(f"copy given.npz {outputs}").out
    inputs = " ".join(f"{name}={name}.{suffix}" for name in VALUES)
    assert run(f"copy {inputs} --out again.npz").status == 0
    for name, values in VALUES.items():
        for found in load(f"{name}.{suffix}").ravel(), np.load("again.npz")[name]:
            np.testing.assert_array_equal(found, values)
    again = np.load("again.npz")
    assert np.signbit(again["e"][1]) and again["z"][1].imag == 1


def test_decimals_round_to_a_narrow_float(run):
    np.savez("given.npz", **VALUES)
    Path("h.mtx").write_text(column("real", 0.1, 0.2, 0.3, "nan"))
    assert run("copy h=h.mtx given.npz --out h=h.npy").status == 0
    expected = np.array([0.1, 0.2, 0.3, np.nan], ml_dtypes.bfloat16).astype(np.float32)
    np.testing.assert_array_equal(np.load("h.npy"), expected, strict=True)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("i", column("real", 2**53 + 1), "may have been rounded as it was read"),
        ("x", column("integer", 2**53 + 1), f"cannot hold {2**53 + 1}"),
        ("z", column("complex", "1 1e39"), "cannot hold"),
        ("x", [2**63 - 1], f"cannot hold {2**63 - 1}"),
        ("i", [2.0**63], "cannot hold 9.2"),
        ("i", [np.nan], "cannot hold nan"),
        ("z", [complex(np.nan, 0.1)], "cannot hold"),
        ("by", 1e39, "by is f32, which cannot hold 1e+39"),
    ],
)
def test_a_value_that_would_change_is_refused(run, name, content, message):
    path = "a.mtx" if isinstance(content, str) else "a.npy"
    Path(path).write_text(content) if isinstance(content, str) else np.save(path, content)
    given = dict.fromkeys("ixz", "one.npy") | {name: path}
    result = run("take " + " ".join(f"{name}={path}" for name, path in given.items()))
    assert result.status == 2 and message in result.err


@pytest.mark.parametrize(("word", "message"), [("1e39", "cannot hold"), ("1e999", "too large")])
def test_a_finite_word_does_not_become_infinite(run, word, message):
    result = run(f"take one.npy one.npy one.npy by={word}")
    assert result.status == 2 and message in result.err


def test_a_second_array_in_a_npy_file_is_not_ignored(run):
    Path("two.npy").write_bytes(2 * Path("one.npy").read_bytes())
    assert "two.npy goes on after its first array" in run("take two.npy one.npy one.npy").err


def test_a_kernel_with_no_signature_takes_any_byte_order_and_saves_only_numbers(run):
    np.save("x.npy", np.array([1.5], ">f8"))
    assert run("plain x.npy --out return_0=y.npy").status == 0
    assert np.load("y.npy").tolist() == [2.5]
    assert "not made of numbers" in run("plain x.npy --out return_1=z.mtx").err
    assert not Path("z.mtx").exists()
