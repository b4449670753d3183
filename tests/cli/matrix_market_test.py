import bz2
import gzip
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse

from sureloop.cli.matrix_market import read_matrix
from sureloop.cli.status import UsageError

CLEAN = "%%MatrixMarket matrix coordinate real general\n% note\n2 3 2\n1 1 1.5\n2 3 -2e1\n"
CELLS = [[1.5, 0, 0], [0, 0, -20]]


def matrix(kind, *lines):
    return "\n".join([f"%%MatrixMarket matrix {kind}", *map(str, lines)])


def read(content, name="a.mtx"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_matrix(Path(name))


@pytest.mark.parametrize("kind", [np.array, scipy.sparse.coo_array])
@pytest.mark.parametrize("unit", [1, 0.1, 0.1 + 3j])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
def test_it_reads_what_scipy_writes(kind, unit, symmetry):
    a = np.random.default_rng(0).integers(-2, 3, (5, 5)) * unit
    forms = {"symmetric": a + a.T, "skew-symmetric": a - a.T, "hermitian": a + a.T.conj()}
    a = forms.get(symmetry, a[:3])
    scipy.io.mmwrite("a.mtx", kind(a), symmetry=symmetry)
    found = read_matrix(Path("a.mtx"))
    np.testing.assert_array_equal(found if kind is np.array else found.toarray(), a, strict=True)


def test_extreme_entries_are_kept():
    infinite = matrix("array real general", "2 1", "-Infinity", "inf % a remark")
    assert read(infinite).tolist() == [[-np.inf], [np.inf]]
    unsigned = matrix("coordinate unsigned-integer general", "1 1 2", f"1 1 {2**63}", "1 1 1")
    assert read(unsigned).toarray().tolist() == [[2**63 + 1]]


def test_patterns_repeats_and_empty_matrices():
    pattern = "%%MatrixMarket matrix coordinate pattern symmetric\n2 2 3\n1 1\n2 1\n1 1\n"
    assert read(pattern).toarray().tolist() == [[2, 1], [1, 0]]
    assert read("%%MatrixMarket matrix array real general\n0 2\n").shape == (0, 2)
    assert read("%%MatrixMarket matrix coordinate real general\n2 2 0\n").nnz == 0


@pytest.mark.parametrize(
    ("content", "name"),
    [
        (CLEAN.encode("utf-8-sig"), "a.mtx"),
        (CLEAN.replace("\n", "\r\n"), "a.mtx"),
        (CLEAN.replace("\n", "\r"), "a.mtx"),
        (CLEAN.replace(" ", "\t").rstrip(), "a.mtx"),
        ("\n" + CLEAN.replace("\n", "  \n\n ") + "% end", "a.mtx"),
        (CLEAN.upper().replace("1.5", "+1.5"), "a.mtx"),
        (CLEAN.replace("note", "été").encode("latin-1"), "l'été 1.mtx"),
        (gzip.compress(CLEAN.encode(), mtime=0), "a.mtx.gz"),
        (bz2.compress(CLEAN.encode()), "a.mtx.bz2"),
        (CLEAN.replace("-2e1", "-0.2D+02").replace("1.5", "+15d-1"), "a.mtx"),
        (CLEAN.removeprefix("%"), "a.mtx"),
    ],
    ids=["bom", "crlf", "cr", "tabs", "blanks", "capitals", "latin-1", "gzip", "bzip2", "D", "%"],
)
def test_a_file_as_users_save_it(content, name):
    assert read(content, name).toarray().tolist() == CELLS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "must start like"),
        (CLEAN.encode("utf-16"), "in UTF-8"),
        (CLEAN.replace("real", "quaternion"), "must start like"),
        (CLEAN.partition("2 3 2")[0], "size is missing"),
        (CLEAN.replace("2 3 2", "2 3"), "line 3, '2 3', is not of the form"),
        (CLEAN.replace("2 3 2", "-2 3 2"), "line 3: sizes must be"),
        (CLEAN.replace("2 3 2", "2 3 99999999999999"), "promises 99999999999999 entries"),
        (CLEAN.replace("2 3 2", "99999999999999 3 2"), "does not fit in memory"),
        (CLEAN + "1 2 3\n", "promises 2 entries, but it has 3"),
        (CLEAN.replace("1.5", "1,5"), "line 4, '1 1 1,5', is not of the form"),
        (CLEAN.replace("1.5", "1.5%"), "line 4, '1 1 1.5%', is not of the form"),
        (CLEAN.replace("1.5", "1.5 %"), "line 4, '1 1 1.5 %', is not of the form"),
        (CLEAN.replace("1.5", "1e999"), "line 4, '1 1 1e999', has a number that is too large"),
        (matrix("array complex general", "1 1", "inf 1e999"), "too large"),
        (matrix("array unsigned-integer general", "1 1", -1), "not of the form UNSIGNED"),
        (matrix("array unsigned-integer skew-symmetric", "2 2", 1), "entry, -1, does not fit"),
        (matrix("array integer skew-symmetric", "2 2", -(2**63)), "a mirrored entry"),
        (
            matrix("coordinate integer general", "1 1 2", f"1 1 {2**62}", f"1 1 {2**62}"),
            f"the sum of repeated entries, {2**63}, does not fit",
        ),
        (CLEAN.replace("-2e1", "-2D"), "line 5"),
        (CLEAN.replace("-2e1", "1D999"), "too large"),
        (CLEAN.replace("-2e1", "1 2"), "line 5"),
        (CLEAN.replace("1 1 1.5", "1 1.5 2"), "line 4"),
        (CLEAN.replace("real", "integer"), "line 4"),
        (CLEAN.replace("1 1 1.5", "0 1 1.5"), "line 4, '0 1 1.5', is outside"),
        (CLEAN.replace("2 3 -", "2 4 -"), "line 5, '2 4 -2e1', is outside"),
        (CLEAN.replace("general", "symmetric"), "its shape is 2 x 3"),
        ("%%MatrixMarket matrix array real symmetric\n2 2\n1\n", "promises 3 entries"),
        ("%%MatrixMarket matrix coordinate pattern symmetric\n2 2 2\n1 2\n2 1", "both triangles"),
    ],
)
def test_a_malformed_file_is_explained(content, message):
    with pytest.raises(UsageError, match=message):
        read(content)


@pytest.mark.parametrize("content", [CLEAN, gzip.compress(CLEAN.encode(), mtime=0)[:-9]])
def test_a_damaged_archive(content):
    with pytest.raises(UsageError, match="cannot read"):
        read(content, "a.mtx.gz")
