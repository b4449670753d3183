"""What is outside the language is refused on its own line, and never with a traceback."""

import pytest

from tests.support import cases, kernel_from, marks, refusal_codes

CONTEXT = """
TABLE, CONFIG, twice = np.arange(3), {{}}, lambda v: 2 * v
def plain(v): return v
@sl.kernel
def callee(k: int, v: In[f64, n]): pass
def f(x: In[f64, n], a: InOut[f64, n, m], at: In[Index[n], n], k: int):
    total = 0.0
    for i in range(n):
        {}
"""
LINE = 8

STATEMENTS = {
    "unsupported": """
        x.tobytes(); np.poly(x); np.emath.sqrt(x); np.linalg.trace(a); total = b""
        import os; global z; yield i; plain(*x); [1].sorted(); print(plain); [x].append(range(k))
        plain(**CONFIG); np.random.zipf(2); k.sum(); np.pad(x, 1, "mean"); i is k; {x: 1}
        np.longdouble(1); x(0); x.view(f32); total = f"{x}"; {1}.pop(); f"{total:{k}}"; raise
    """,
    "wrong-type": """
        total = total + "a"; a[i, 0.5] = 0; x[i / 2]; x[True]; x[0.5:]; x[x]; math.exp(x)
        total = x[i] & 1; total = ~x[i]; range(x[i]); total + None; x + None; x @ 2; int(x)
        np.zeros(2.5); np.zeros_like(None); p, q = 1, 2, 3; len(k); x.sum(k); (1, 2)[:k]; x.imag
        total[0] = 1; del x[0]; max(a); min(); sum(k); a[i, 0] = x; np.zeros(x)
        total = CONFIG + 1; assert x; 0 < x < 1; (x[i] > 0) - True; (x[i] > 0) - (x[i] > 1)
        float("one"); np.zeros(1, "str"); np.sum({1: 2}); set()[0]; raise plain; next([1])
        a[i, 0] = 1j; a[:] = a * 1j; float(1j); math.sqrt(1j); 1j // 2; 1j < 2; max(1j, 2)
        np.sin(1j); (x * 1j).argmax(); math.fsum(a); math.fsum(x * 1j); np.sum(None); (1, 2) * k
        (1, 2) - 1; np.stack(k); np.iinfo(f32); np.finfo(int)
    """,
    "wrong-rank": f"""
        x[i, 0]; k[0]; np.empty({(1,) * 17}); x[:, :]; a[..., ...]; x.sum(1)
        a.sum((0, 0)); a.transpose(0); np.array([1, [2]]); np.triu(np.array(k))
        np.concatenate((a, x)); np.stack((x, x), 2); a[0][a > 0] = 0
    """,
    "read-only": "x[i] = 0; x[i] += 1; TABLE[0] = 1; x.T[i] = 0; x[x > 0] = 0; x[at] = 0; "
    "x.flags = 1",
    "set-order": "list({i, k}); sum({total, 1.5}); np.array([v for v in {i, k}])",
    "undefined-name": "total += typo; np.typo(i); typo(i)",
    "bad-call": """
        plain(); plain(1, 2); plain(w=1); abs(); round(total, 2); np.zeros(); range(); zip()
        np.exp(x, out=total); callee(1); callee(0.5, x); callee(1, a); callee(x, x); callee(1, at)
        callee(v=x); [1].append(); x.sum(out=k); np.einsum("ij", x); math.fsum()
    """,
    "integer-too-large": "k + 2**70; x[2**64]; total = i if k else 2**70",
    "varying-name": "np.array([len((x, a)[k - j]) for j in range(k)])",
    "out-of-bounds": "(1, 2)[2]; x.shape[1]",
}


@pytest.mark.parametrize(
    ("code", "statement"),
    [
        (code, statement.strip())
        for code, text in STATEMENTS.items()
        for statement in text.strip().replace("\n", ";").split(";")
    ],
)
def test_statements(code, statement):
    diagnostics = kernel_from(CONTEXT.format(statement)).check().diagnostics()
    assert {(d.code, d.position.line) for d in diagnostics} == {(code, LINE)}
    assert all(d.fix and "@" not in d.message.replace(" @ ", "") for d in diagnostics)


KERNELS = """
def no_annotation(x, y: In[f64, n]):  # error: bad-signature
    pass

def numpy_annotation(x: np.ndarray, y: In[f64, n]):  # error: bad-signature
    pass

def never_called(x):  # error: no-signature
    pass

def bare_intent(x: In):  # error: bad-signature
    pass

def no_element_type(x: In[n]):  # error: bad-signature
    pass

def string_for_a_size(x: In[f64, "n"]):  # error: bad-signature
    pass

def offsets_with_two_axes(x: Out[Offsets[m], n, 2]):  # error: bad-signature
    pass

def any_number_of_arguments(*x: int):  # error: bad-signature
    pass

def default_of_another_type(steps: int = 2.5):  # error: bad-signature
    pass

def size_as_a_parameter(n: int, x: In[f64, n]):  # error: bad-signature
    pass

def returns_an_array(x: In[f64, n]) -> np.ndarray:  # error: bad-signature
    return x

def undeclared_result(x: In[f64, 1]):
    return x[0]  # error: bad-signature

def returns_nothing() -> f64:
    return  # error: wrong-type

ITEMS = [1]
def changes_a_global_list(x: In[f64, n]):
    ITEMS.append(2)  # error: read-only

def used_up(x: In[f64, n], y: InOut[f64, n]):
    pairs = enumerate(x)
    for t in range(2):
        for i, v in pairs:  # error: varying-name
            y[i] += v

def clear(x):
    x[0] = 0
    return True
def precondition_writes(x: InOut[f64, 1]):  # error: read-only
    assert clear(x)

def each_fault_once(x: In[f64, n], y: Out[f64, n]):
    total = b''  # error: unsupported
    for i in range(n):
        for j in range(i):
            total += x[j]
            row = np.poly(x)  # error: unsupported
        y[i] = total + row[0]
    while total:
        total = typo
    y.tobytes()  # error: unsupported

def blocks(x: In[f64, n]):
    with x:  # error: unsupported
        pass
    class Inner:  # error: unsupported
        pass

def leaves_a_parallel_loop(x: In[f64, n]):
    for i in sl.parallel(n):  # error: race
        if x[i] > 0:
            break
"""


@pytest.mark.parametrize("source", cases(KERNELS))
def test_kernels(source):
    diagnostics = kernel_from(source).check().diagnostics()
    assert {(d.position.line, "error", d.code) for d in diagnostics} == marks(source)


def test_an_expression_too_deep_to_read():
    source = "def f(v: f64) -> f64:\n    return v" + " ** v" * 600
    assert refusal_codes(kernel_from(source)) == ["too-large"]
