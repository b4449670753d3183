"""`sureloop explain`'s costs and page, and what a notebook shows."""

import json
from html.parser import HTMLParser
from pathlib import Path

import pytest

from sureloop.cli.kernel_files import load_kernel

KERNELS = '''
@sl.kernel
def smooth(u: InOut[f64, n], steps: int):
    """</td><script>alert("é")</script>"""
    for t in range(steps):
        u[1:-1] = (u[:-2] + u[2:]) / 2

@sl.kernel
def settle(x: f64) -> f64:
    while x > 1:
        x /= 2
    return x

@sl.kernel
def past(x: InOut[f64, n]):
    x[n] = 0
'''


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.text = [], ""
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data

    def count(self, name):
        return sum(tag == name for tag, _ in self.tags)


def test_the_json_has_the_costs(sureloop, write):
    roofs = "--peak", "1", "--bandwidth", "1"
    words = "explain", write(KERNELS), "smooth", "--size", "n=12", "steps=3", "--json", *roofs
    found = json.loads(sureloop(*words).out)
    assert found["ops"] == {"add": 30, "div": 30}
    assert (found["depth"], found["class"], found["halo"]) == (3, "uniform", 1)
    assert found["bytes"] == 2 * 12 * 8
    assert found["roofline"]["seconds"] == pytest.approx((30 + 8 * 30) / 1e9)
    assert found["roofline"]["limit"] == "arithmetic"


def test_a_size_that_is_left_out_leaves_formulas(sureloop, write):
    found = json.loads(sureloop("explain", write(KERNELS), "smooth", "--json").out)
    assert (found["ops"]["add"], found["depth"], found["roofline"]) == (None, None, None)
    assert (found["formulas"]["add"], found["formulas"]["depth"]) == ("n·steps - 2·steps", "steps")


@pytest.mark.parametrize("target", ["cpu", "cuda"])
def test_the_page_is_whole_and_keeps_the_users_text_as_text(sureloop, write, target):
    file = write(KERNELS, "<b> & é/k.py")
    sizes = "--size", "n=6", "steps=2"
    assert sureloop("explain", file, "smooth", *sizes, "--target", target, "--html").status == 0
    page = Page(Path("smooth.html").read_text(encoding="utf-8"))
    assert (page.count("script"), page.count("b"), page.count("svg")) == (0, 0, 2)
    assert not any({"src", "href"} & set(attributes) for _, attributes in page.tags)
    for part in ('<script>alert("é")', "<b> & é/k.py", "tested agreement", "#include"):
        assert part in page.text
    # Two steps of four cells. Each of the second's reads its neighbours among the first's.
    assert page.count("rect") == 8
    assert sum("marker-end" in attributes for _, attributes in page.tags) == 6


def test_a_page_says_what_it_cannot_draw(sureloop, write):
    assert sureloop("explain", write(KERNELS), "settle", "--html", "a page.html").status == 0
    page = Page(Path("a page.html").read_text(encoding="utf-8"))
    assert page.count("svg") == 0
    assert "the data decide how long a while loop runs" in page.text


@pytest.mark.parametrize("path", ["k.py", "missing/page.html"])
def test_a_page_never_replaces_the_source(sureloop, write, path):
    before = write(KERNELS).read_text()
    result = sureloop("explain", "k.py", "smooth", "--html", path)
    assert (result.status, path in result.err, Path("k.py").read_text()) == (2, True, before)


def test_a_notebook_shows_a_kernel_and_a_ledger(write):
    file = write(KERNELS)
    smooth, past = load_kernel(file, "smooth"), load_kernel(file, "past")
    assert "for t in range(steps):" in Page(smooth._repr_html_()).text
    assert Page(smooth._repr_html_()).count("script") == 0
    for shown in (past, past.check()):
        assert "error[out-of-bounds]" in Page(shown._repr_html_()).text
