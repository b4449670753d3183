import json

KERNELS = """
@sl.kernel
def é(x: In[f64, n]) -> f64:
    return x[n]

@sl.kernel
def pick(at: In[i64, 1], x: In[f64, n]) -> f64:
    return x[at[0]]
"""


def test_refusals_are_errors_and_guards_are_notes(sureloop, write):
    result = sureloop("check", write(KERNELS, "my kernels.py"), "--format", "sarif")
    (run,) = json.loads(result.out)["runs"]
    refusal, guard = run["results"]
    assert result.status == 1 and "when n = 0" in refusal["message"]["text"]
    assert [(each["ruleId"], each["level"]) for each in (refusal, guard)] == [
        ("out-of-bounds", "error"),
        ("guarded-bounds", "note"),
    ]
    assert refusal["locations"][0]["physicalLocation"] == {
        "artifactLocation": {"uri": "my%20kernels.py"},
        "region": {"startLine": 7, "startColumn": 12, "endColumn": 16},
    }
